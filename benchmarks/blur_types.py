"""The blur classifier: the paper's experiment, and the shipped model on unseen images."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import imageio.v3 as iio
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import affine_transform
from scipy.signal import fftconvolve

import napari_restore as nr
from benchmarks.common import Image, Row, centre, grey, median_seconds, unseen_images
from napari_restore.algorithms.blur_classifier.features import paper_features
from napari_restore.numerics import blurs, degradations

_PAPER_CLASSES = ("motion", "defocus", "joint")
_CLASSES = ("sharp", *_PAPER_CLASSES)
Limits = tuple[float, float]
Ranges = tuple[Limits, Limits]  # of the length and of the radius
_NARROW, _WIDE = ((9, 21), (2.5, 6)), ((5, 25), (2, 10))
# The ranges, the side of the image's centre that is transformed, and the bits after blurring.
_QR_SETTINGS = (
    (_NARROW, 128, None),
    (_WIDE, 128, None),
    (_NARROW, 256, None),
    (_NARROW, 128, 8),
    (_NARROW, 256, 8),
)


def qr_codes(data: Path) -> list[Row]:
    """Give the confusion matrices of the paper's 18-10-3 network, on codes that it has not seen."""
    # The `shadows` photographs show codes of both groups, so they are left out.
    training, test = (
        [grey(path) for prefix in prefixes for path in sorted(data.glob(f"qr/{prefix}_*"))]
        for prefixes in (["nominal"], ["noncompliant", "perspective", "rotations"])
    )
    rng = np.random.default_rng(1)
    varied = training + [_reposed(code, rng) for code in training * 29]
    rows = []
    for ranges, side, bits in _QR_SETTINGS:
        rng = np.random.default_rng(0)
        known, unseen = (_blurred_codes(codes, ranges, bits, rng) for codes in (varied, test * 4))
        predict = _paper_network(*_features_and_classes(known, side))
        features, classes = _features_and_classes(unseen, side)
        names = np.array(_PAPER_CLASSES)
        pairs = list(zip(names[classes], names[predict(features)], strict=True))
        rows.append(_qr_row(f"paper's, {side}²", ranges, bits, pairs))
    for ranges in (_NARROW, _WIDE):
        unseen = _blurred_codes(test * 4, ranges, 8, np.random.default_rng(0))
        pairs = [(k, nr.run(code, nr.BlurClassifier()).rows[0]["blur_type"]) for k, code in unseen]
        rows.append(_qr_row("shipped, 256²", ranges, 8, pairs))
    return rows


def four_classes(data: Path) -> list[Row]:
    """Give the shipped model's confusion matrices."""
    return [
        {"images": name} | row
        for name, images in unseen_images(data).items()
        for row in _confusion(
            [(truth["blur_type"], found["blur_type"]) for truth, found in trials(images)],
            (*_CLASSES, "undetermined"),
        )
    ]


def blur_measures(data: Path) -> list[Row]:
    """Give the accuracy, the calibration and the median errors, by images and by kind of trial."""
    variants: dict[str, dict[str, Any]] = {
        "whole": {},
        "256²": {"side": 256},
        "128²": {"side": 128},
        "curved shake": {"curved": True},
        "JPEG 85": {"quality": 85},
    }
    return [
        {"images": name, "trial": variant} | scores(list(trials(images, **options)))
        for name, images in unseen_images(data).items()
        for variant, options in variants.items()
    ]


def real_blur_types(data: Path) -> list[Row]:
    """Give the verdicts on photographs that were shot sharp, defocused and shaken."""
    return [
        {"photograph": path.stem, "shot": path.parent.name}
        | nr.run(iio.imread(path), nr.BlurClassifier(), axes="YXS").rows[0]
        for path in sorted(data.glob("blur-types/*/*"))
    ]


def classifier_speed(data: Path) -> list[Row]:
    """Give the milliseconds for a 512² plane. A wide blur is looked at twice."""
    sharp, rows = grey(data / "set12" / "10_boat.png"), []
    for name, image in (
        ("sharp", sharp),
        ("wide blur", degradations.blurred(sharp, blurs.disc(12))),
    ):
        plane = np.rint(255 * image).astype(np.uint8)
        seconds = median_seconds(lambda plane=plane: nr.run(plane, nr.BlurClassifier()), 50)
        rows.append({"plane": name, "ms": round(1000 * seconds, 1)})
    return rows


def trials(
    images: Sequence[Image],
    side: int | None = None,
    curved: bool = False,
    quality: int | None = None,
    repeats: int = 8,
) -> Iterator[tuple[Row, Row]]:
    """Yield the truth and the verdict for 8-bit images of each class, with noise of 0 to 1 %."""
    rng = np.random.default_rng(0)
    for image in list(images) * repeats:
        for kind in _CLASSES:
            kernel, truth = _random_blur(kind, *_NARROW, rng, curved)
            seen = degradations.blurred(image, kernel)
            if side:
                top, left = (rng.integers(n - side + 1) for n in seen.shape)
                seen = seen[top : top + side, left : left + side]
            seen = degradations.with_gaussian_noise(seen, rng.uniform(0, 0.01), rng)
            seen = degradations.jpeg_compressed(seen[None], quality)[0] if quality else seen
            yield truth, nr.run(degradations.quantised(seen, 8), nr.BlurClassifier()).rows[0]


def scores(pairs: Sequence[tuple[Row, Row]]) -> Row:
    """Sum up trials. Errors count wherever the verdict names the measure."""

    def median_error(key: str) -> float | str:
        known = [(t[key], f[key]) for t, f in pairs if key in t and f[key] is not None]
        if not known:
            return ""
        true, found = np.transpose(known)
        is_angle = key == "motion_angle"
        errors = (found - true + 90) % 180 - 90 if is_angle else 100 * (found / true - 1)
        return round(float(np.median(np.abs(errors))), 1)

    return {
        "right %": round(100 * fmean([t["blur_type"] == f["blur_type"] for t, f in pairs]), 1),
        "mean confidence %": round(100 * fmean([f["confidence"] for _, f in pairs]), 1),
        "angle °": median_error("motion_angle"),
        "length %": median_error("motion_length"),
        "radius %": median_error("defocus_radius"),
    }


def _random_blur(
    kind: str, lengths: Limits, radii: Limits, rng: np.random.Generator, curved: bool = False
) -> tuple[Image, Row]:
    kernel, truth = np.ones((1, 1), np.float32), {"blur_type": kind}
    length, degrees, radius = rng.uniform(*lengths), rng.uniform(0, 180), rng.uniform(*radii)
    if kind in ("motion", "joint"):
        kernel = blurs.shake(round(length), rng) if curved else blurs.line(length, degrees)
        truth |= {} if curved else {"motion_length": length, "motion_angle": degrees}
    if kind in ("defocus", "joint"):
        kernel, truth = fftconvolve(kernel, blurs.disc(radius)), truth | {"defocus_radius": radius}
    return kernel, truth


def _confusion(pairs: Sequence[tuple[str, str]], answers: Sequence[str]) -> list[Row]:
    counts, totals = Counter(pairs), Counter(truth for truth, _ in pairs)
    return [
        {"truth": truth}
        | {answer: counts[truth, answer] for answer in answers}
        | {"right %": round(100 * counts[truth, truth] / total, 1)}
        for truth, total in totals.items()
    ]


def _reposed(code: Image, rng: np.random.Generator) -> Image:
    """Turn, slant, zoom and expose a code anew, since the training set holds only about twenty."""
    slant = np.diag([1, 1 / rng.uniform(0.4, 1) ** rng.integers(2)])
    before, after = (
        _turn(rng.uniform(0, 2 * np.pi)),
        _turn(rng.uniform(0, 2 * np.pi) * rng.integers(2)),
    )
    matrix, middle = (
        before @ slant @ after * np.exp(rng.uniform(-0.5, 0.4)),
        np.divide(code.shape, 2),
    )
    posed = affine_transform(code, matrix, middle - matrix @ middle, order=1, mode="reflect")
    return degradations.with_gaussian_noise(
        posed ** rng.uniform(0.6, 1.6), rng.uniform(0, 0.01), rng
    )


def _turn(angle: float) -> NDArray[np.float64]:
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def _qr_row(network: str, ranges: Ranges, bits: int | None, pairs: list[tuple[str, str]]) -> Row:
    return {
        "network, pixels": network,
        "length; radius px": "; ".join(f"{low} to {high}" for low, high in ranges),
        "values": f"{bits}-bit" if bits else "float",
    } | {
        row["truth"]: f"{row['right %']} ({' / '.join(str(row[kind]) for kind in _PAPER_CLASSES)})"
        for row in _confusion(pairs, _PAPER_CLASSES)
    }


def _blurred_codes(
    codes: Sequence[Image], ranges: Ranges, bits: int | None, rng: np.random.Generator
) -> Iterator[tuple[str, Image]]:
    for code in codes:
        for kind in _PAPER_CLASSES:
            seen = degradations.blurred(code, _random_blur(kind, *ranges, rng)[0])
            yield kind, degradations.quantised(seen, bits) if bits else seen


def _features_and_classes(
    codes: Iterator[tuple[str, Image]], side: int
) -> tuple[Image, NDArray[np.int64]]:
    rows = [
        (paper_features(centre(code, side)), _PAPER_CLASSES.index(kind)) for kind, code in codes
    ]
    features, classes = map(np.array, zip(*rows, strict=True))
    return features, classes


def _paper_network(features: Image, truths: NDArray[np.int64]) -> Any:
    """Train the 18-10-3 network on features scaled to 0..1, and return its prediction."""
    import torch

    torch.manual_seed(0)
    low, span = features.min(axis=0), np.ptp(features, axis=0)
    layers = torch.nn.Sequential(torch.nn.Linear(18, 10), torch.nn.Tanh(), torch.nn.Linear(10, 3))

    def logits(values: Image) -> torch.Tensor:
        return layers(torch.from_numpy((values - low) / span))

    def loss() -> torch.Tensor:
        layers.zero_grad()
        total = torch.nn.functional.cross_entropy(logits(features), torch.from_numpy(truths))
        total = total + 1e-5 * sum(p.square().sum() for p in layers.parameters())
        total.backward()
        return total

    torch.optim.LBFGS(layers.parameters(), max_iter=1000, line_search_fn="strong_wolfe").step(loss)
    return lambda values: logits(values).argmax(1).numpy()
