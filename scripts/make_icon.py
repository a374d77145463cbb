"""Draw the plugin's icon, a ring that comes into focus: ``python scripts/make_icon.py``."""

from pathlib import Path

import numpy as np
from PIL import Image

y, x = np.mgrid[-1:1:128j, -1:1:128j]
softness = np.where(x < 0, 0.13, 0.012)
ring = 1 / (1 + np.exp((abs(np.hypot(y, x) - 0.52) - 0.13) / softness))
colours = np.outer(1 - ring, (28, 32, 48)) + np.outer(ring, (64, 224, 176))
alpha = 255 * np.clip((0.98 - (x**6 + y**6) ** (1 / 6)) * 64, 0, 1)
picture = np.dstack([colours.reshape(128, 128, 3), alpha]).astype(np.uint8)
Image.fromarray(picture).save(Path(__file__).parents[1] / "src" / "napari_restore" / "icon.png")
