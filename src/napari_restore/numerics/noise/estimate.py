"""Finding the noise model of an image."""

from dataclasses import replace

import numpy as np

from napari_restore.contract import Pixels, Sample
from napari_restore.numerics.noise import curve, spectrum
from napari_restore.numerics.noise.bins import bins_of
from napari_restore.numerics.noise.blocks import Floats, cut_blocks
from napari_restore.numerics.noise.curve import Curve
from napari_restore.numerics.noise.model import NoiseModel
from napari_restore.numerics.noise.padding import Padding
from napari_restore.numerics.noise.stabiliser import Stabiliser
from napari_restore.numerics.planes import gaussian, local_mean

_MOST_PADDING = 0.6
_CURVE_BLOCKS = 3000
_SPECTRUM_BLOCKS = 1500
# Against an image range of 1. Beyond these, squares would leave the range of float32.
_LEAST_SIGMA, _MOST_SIGMA = 1e-9, 1e9


def noise_model(sample: Sample, sigma: float | None = None, planar: bool = False) -> NoiseModel:
    """Estimate the noise of an image.

    Parameters
    ----------
    sample
        The image.
    sigma
        If given, the noise is taken as white with this standard deviation, in the user's units.
    planar
        Whether to do without the correlation between slices.
    """
    model = sample.remembered(("noise", sigma), lambda: _estimated(sample, sigma))
    if planar or sigma is not None or "Z" not in sample.axes or not model.stabilisers:
        return model
    between = sample.remembered("slice noise", lambda: _slice_correlation(model, sample))
    return replace(model, slice_correlation=between)


def outside(sample: Sample) -> Padding | None:
    """Return the padding around the field of view, for solvers that must not see it.

    Where most pixels have it, it is the dark ground of sparse photons instead.
    """
    if (padding := noise_model(sample, planar=True).padding) is None:
        return None
    share = np.mean([np.mean(padding.mask(crop)) for crop in sample.crops()])
    return padding if share < _MOST_PADDING else None


def _estimated(sample: Sample, sigma: float | None) -> NoiseModel:
    colours = sample.shape[0]
    crops = sample.crops() if sigma is None or colours > 1 else []
    padding = None if sigma is not None else Padding.by_rim(crops)
    inside = padding.hidden(crops) if padding else crops
    if sigma is None:
        found = [_measure([crop[n] for crop in inside]) for n in range(colours)]
        curves = tuple(each for each, _ in found)
    else:
        curves = (Curve.uniform(min(sigma / sample.scale, _MOST_SIGMA) ** 2),) * colours
    if NoiseModel(curves).sigma < _LEAST_SIGMA:
        return NoiseModel(curves if sigma else ())
    if sigma is not None:
        stabilisers = (Stabiliser.of(curves[0]),) * colours
        model = NoiseModel(curves, stabilisers, np.eye(colours), (spectrum.WHITE,) * colours)
        return _with_components(model, crops) if crops else model

    # An empty colour still has to be divided by something.
    least = Curve.uniform(_LEAST_SIGMA**2)
    stabilisers = tuple(
        Stabiliser.of(c if c.variances.min() > _LEAST_SIGMA**2 else least) for c in curves
    )
    model = NoiseModel(curves, stabilisers, np.eye(colours), tuple(c for _, c in found))
    model = replace(model, padding=Padding.by_gap(crops, model.sigma) or padding)
    if colours > 1:
        model = _with_component_noise(_with_components(model, inside), inside)
    return model


def _measure(planes: list[Pixels]) -> tuple[Curve, Floats]:
    """Return the variance curve and the autocorrelation of one colour."""
    small = cut_blocks(planes, curve.SIDE, _CURVE_BLOCKS)
    if len(small.means) == 0:
        return Curve.uniform(0), spectrum.WHITE
    bins, large = bins_of(small), cut_blocks(planes, spectrum.SIDE, _SPECTRUM_BLOCKS)
    correlation: Floats | None = spectrum.WHITE
    if len(large.means) * large.independence >= 3:
        correlation = spectrum.autocorrelation(
            large, curve.rough_variance(small, bins, large.means)
        )
    if correlation is None:
        return curve.measure_curve(small, bins, spectrum.WHITE, hidden=True), spectrum.WHITE
    return curve.measure_curve(small, bins, correlation, hidden=False), correlation


def _with_components(model: NoiseModel, crops: list[Pixels]) -> NoiseModel:
    """Rotate the colours into the principal components of their local differences."""
    moments = np.zeros_like(model.rotation)
    for stable in map(model.components, crops):
        for steps in (
            stable[:, 3::2, ::2] - stable[:, :-3:2, ::2],
            stable[:, ::2, 3::2] - stable[:, ::2, :-3:2],
        ):
            differences = np.nan_to_num(steps.reshape(len(steps), -1)).astype(np.float64)
            moments += differences @ differences.T
    return replace(model, rotation=np.linalg.eigh(moments)[1].T[::-1])


def _with_component_noise(model: NoiseModel, crops: list[Pixels]) -> NoiseModel:
    """Measure how the noise divides among the components: unevenly, if colours share it."""
    rotated = [model.components(crop) for crop in crops]
    found = [_measure(list(planes)) for planes in zip(*rotated, strict=True)]
    variances = np.array([each.mean_variance for each, _ in found]) + 1e-4
    shares = variances / variances.mean()
    return replace(model, covariances=tuple(s * c for s, (_, c) in zip(shares, found, strict=True)))


def _slice_correlation(model: NoiseModel, sample: Sample) -> float:
    """Correlate the finest detail of neighbouring slices, where they hold no structure."""
    *outer, depth, height, width = sample.shape[1:]
    middle = [slice(max(n // 2 - 96, 0), n // 2 + 96) for n in (height, width)]
    products = squares = 0.0
    for z in np.unique(np.linspace(0, depth - 2, 5)[1:-1].astype(int)):
        pair = sample.read((*[slice(1)] * len(outer), slice(z, z + 2), *middle))
        white = model.whitened(model.components(pair)[:1]).reshape(2, *pair.shape[-2:])
        soft = gaussian(white, 0.8, 3)
        fine = (white - soft).astype(np.float64)
        coarse = (soft - gaussian(soft, 2.5, 10)).mean(axis=0)
        structure = local_mean(coarse**2, 9)
        noisy = local_mean(np.square(fine).mean(axis=0), 9) > 0.02  # not padding
        if noisy.any():
            flat = noisy & (structure <= np.quantile(structure[noisy], 0.4))
            products += (fine[0] * fine[1])[flat].sum()
            squares += np.square(fine[:, flat]).sum() / 2
    correlation = products / squares if squares > 100 else 0.0
    return float(min(correlation, 0.9)) if correlation > 0.15 else 0.0
