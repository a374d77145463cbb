"""The pictures that examples are made from."""

from dataclasses import dataclass

import numpy as np

from napari_restore.contract import Pixels, Task
from napari_restore.numerics.planes import local_mean
from napari_restore.training.imaging import grey, softened
from napari_restore.training.pictures import Picture, read_masked, read_pictures, split
from napari_restore.training.settings import TrainingSettings
from napari_restore.training.specimens import specimen

_SPECIMEN_SIDE = 448
_SPECIMENS_PER_PICTURE = 0.75
_LEAST_SPECIMENS = 150  # a network would learn fewer by heart, and forget other microscopy
_CRISP_RATIO = 0.1  # of fine to coarse energy, at an edge that a Gaussian of 1 pixel has blurred
_FLAT_ENERGY = 0.006**2
_LEAST_TRUST = 0.3  # smooth structure is as often a cloud or a shadow as it is defocus


@dataclass(frozen=True)
class Sources:
    """Pictures of each kind.

    Attributes
    ----------
    masked
        Real blur. The last channel is 1 where the image is blurred.
    photographs
        Mostly sharp. The last channel says how far that can be trusted, from 0 to 1.
    micrographs
        In focus.
    specimens
        Generated, and not yet seen through a microscope.
    """

    masked: list[Picture]
    photographs: list[Picture]
    micrographs: list[Picture]
    specimens: list[Picture]


def load(settings: TrainingSettings, task: Task) -> tuple[Sources, Sources]:
    """Return the sources to train on, and those to validate on."""
    tasks = task.split([4, 1, 1, 6])
    masked = read_masked(settings.masked, tasks[0]) if settings.masked else []
    photographs = [_with_trust(p) for p in read_pictures(settings.photographs, tasks[1])]
    micrographs = read_pictures(settings.micrographs, tasks[2])

    def generated(number: int, _: Task) -> Picture:
        rng = np.random.default_rng([settings.seed, number, 1])
        return specimen(_SPECIMEN_SIDE, rng).astype(np.float16)

    count = 2 + int(_SPECIMENS_PER_PICTURE * len(masked + photographs + micrographs))
    specimens = list(tasks[3].map(generated, range(max(count, _LEAST_SPECIMENS))))
    kept, held = zip(*map(split, (masked, photographs, micrographs, specimens)), strict=True)
    return Sources(*kept), Sources(*held)


def _with_trust(picture: Picture) -> Picture:
    """Find where a photograph is sharp: many have a defocused background."""
    plane = grey(picture.astype(np.float32))
    fine = local_mean((plane - softened(plane, 1)) ** 2, 15)
    coarse = local_mean((softened(plane, 1.5) - softened(plane, 4)) ** 2, 15)
    has_structure, is_crisp = coarse > _FLAT_ENERGY, fine > _CRISP_RATIO * coarse

    def share(region: np.ndarray, side: int) -> Pixels:
        return local_mean(region.astype(np.float32), side)

    near_detail = np.minimum(4 * share(has_structure & is_crisp, 49), 1)
    far_from_blur = share(has_structure & ~is_crisp, 129) < 0.12
    # Simulated blur counts in full on flat parts. If they counted less when sharp, flat would
    # come to mean blurred.
    trust = np.maximum(near_detail, np.maximum(far_from_blur, _LEAST_TRUST))
    return np.concatenate([picture, trust], dtype=np.float16)
