"""PM-Net: real photographs with masks, simulated partial blur, real defocus series, and speed."""

import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import imageio.v3 as iio
import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

import napari_restore as nr
from benchmarks.common import Image, Row, median_seconds, unseen_images
from napari_restore.numerics import blurs, degradations

Mask = NDArray[np.bool_]


def cuhk(data: Path) -> list[Row]:
    """Score the test photographs of Shi et al., and two variants of them."""
    paths = sorted(data.glob("cuhk/test/image/*"))
    variants: dict[str, Callable[[Pillow.Image], Pillow.Image]] = {
        "as they are": lambda picture: picture.convert("RGB"),
        "half size": lambda picture: picture.convert("RGB").resize(
            (picture.width // 2, picture.height // 2), Pillow.Resampling.LANCZOS
        ),
        "grey": lambda picture: picture.convert("L"),
    }
    rows = []
    for name, varied in variants.items():
        cases = []
        for path in paths:
            picture = varied(Pillow.open(path))
            mask = Pillow.open(data / "cuhk/test/mask" / f"{path.stem}.png").convert("L")
            cases.append((_run(np.array(picture)).image, np.array(mask.resize(picture.size)) > 127))
        rows.append({"photographs": name} | scores(cases))
    baseline = scores((np.ones(mask.shape, np.float32), mask) for _, mask in cases)
    return [*rows, {"photographs": 'the answer "all blurred"'} | baseline]


def partial_blur(data: Path) -> list[Row]:
    """Blur half of each unseen image, along a line through its centre, or an ellipse in it."""
    images, rng = unseen_images(data), np.random.default_rng(0)
    kinds: dict[str, tuple[str, Callable[[], Image]]] = {
        "motion, 9 to 21 px": ("photographs", lambda: blurs.line(*rng.uniform((9, 0), (21, 180)))),
        "shake, 9 to 21 px": ("photographs", lambda: blurs.shake(int(rng.integers(9, 22)), rng)),
        "defocus, radius 2.5 to 6 px": ("photographs", lambda: blurs.disc(rng.uniform(2.5, 6))),
        "defocus, radius 4 to 10 px": ("microscopy", lambda: blurs.pupil(2, rng.uniform(4, 10))),
        "defocus, radius 2.5 to 4 px": ("microscopy", lambda: blurs.disc(rng.uniform(2.5, 4))),
    }
    rows = []
    for kind, (source, kernel) in kinds.items():
        for noise in (0.01, 0.05):
            cases, judged = [], []
            for n, image in enumerate(images[source] * 2):
                mask = _region(image.shape, n < len(images[source]), rng)
                seen = np.where(mask, degradations.blurred(image, kernel()), image)
                seen = degradations.quantised(degradations.with_gaussian_noise(seen, noise, rng), 8)
                result = _run(seen)
                cases.append((result.image, mask))
                judged.append((result.image[result.labels > 0], mask[result.labels > 0]))
            rows.append(
                {"images": source, "blur": kind, "noise %": round(100 * noise)}
                | scores(cases)
                | {"F1, halves only": scores(cases[: len(cases) // 2])["F1"]}
                | {"F1 where not empty": scores(judged)["F1"]}
            )
    return rows


def real_focus(data: Path) -> list[Row]:
    """Judge real fields in and out of focus, and find the best plane of a focus series."""
    fields = sorted([*data.glob("focus/nuclei/*/*"), *data.glob("focus/histology/*")])
    series = sorted(data.glob("focus/wafer/*"), key=lambda path: float(path.stem[1:]))
    found = [_run(iio.imread(path)).rows[0] | {"best_focus": False} for path in fields]
    found += nr.run(np.stack([iio.imread(path) for path in series]), nr.PMNet(), axes="ZYX").rows
    return [
        {
            "image": path.relative_to(data / "focus").with_suffix("").as_posix(),
            "sharp fraction": round(row["sharp_fraction"], 2),
            "empty fraction": round(row["empty_fraction"], 2),
            "fine detail": round(row["fine_detail"], 3),
            "": "best" if row["best_focus"] else "bad" if row["bad_frame"] else "",
        }
        for path, row in zip(fields + series, found, strict=True)
    ]


def map_speed(data: Path) -> list[Row]:
    """Time a 640×512 photograph beside `blur-detector`, which takes it in grey."""
    import blur_detector

    colour = iio.imread(data / "kodak" / "kodim21.png")[:512, :640]
    plane = np.array(Pillow.fromarray(colour).convert("L"))
    with warnings.catch_warnings(action="ignore"):
        peer = median_seconds(lambda: blur_detector.detectBlur(plane, show_progress=False), 3)
    times = {
        "blur-detector": peer,
        "PM-Net, colour": median_seconds(lambda: _run(colour), 30),
        "PM-Net, grey": median_seconds(lambda: _run(plane), 30),
        "PM-Net, colour, one thread": median_seconds(lambda: _run(colour, threads=1), 30),
    }
    return [
        {"method": name, "ms": round(1000 * seconds), "times as fast": round(peer / seconds)}
        for name, seconds in times.items()
    ]


def scores(cases: Iterable[tuple[Image, Mask]]) -> Row:
    """Average over images, with blurred as the positive class and a threshold of 0.5."""
    rows = []
    for probability, mask in cases:
        found = probability > 0.5
        hits = np.count_nonzero(found & mask)
        measures = [(1 + b) * hits / (b * mask.sum() + found.sum()) for b in (0.3, 1)]
        rows.append([np.abs(probability - mask).mean(), *measures])
    return dict(zip(("MAE", "F (β² = 0.3)", "F1"), np.mean(rows, 0).round(3).tolist(), strict=True))


def _run(image: NDArray[Any], **options: Any) -> nr.Result:
    return nr.run(image, nr.PMNet(device="cpu"), axes="YXS"[: image.ndim], **options)


def _region(shape: tuple[int, ...], is_half: bool, rng: np.random.Generator) -> Mask:
    y, x = np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    if is_half:
        angle = rng.uniform(0, 2 * np.pi)
        return y * np.sin(angle) + x * np.cos(angle) > 0
    (row, column), (height, width) = rng.uniform(-0.25, 0.25, 2), rng.uniform(0.5, 0.8, 2)
    return np.hypot((y - row) / height, (x - column) / width) < 1
