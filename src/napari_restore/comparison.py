"""A table that sets results against their source, and against a truth if there is one."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from napari_restore.api import Result, checked_input
from napari_restore.contract import Row, Task, Window
from napari_restore.params import RestoreError
from napari_restore.pipeline.axes import Position, Spacing, spread
from napari_restore.pipeline.execute import Input
from napari_restore.pipeline.missing import with_nan
from napari_restore.pipeline.threads import running
from napari_restore.pipeline.tiles import grid

if TYPE_CHECKING:
    import pandas

_BLOCK = 4096
_MIDDLE = 768
_MOST_DIAGNOSED = 3  # planes of a channel
_STRUCTURE = 0.02  # of the area

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Candidate:
    """An image to compare, with the recipe that made it, if any."""

    name: str
    image: Any
    recipe: Mapping[str, Any] | None = None


def compare(
    images: Mapping[str, Any],
    reference: Any = None,
    *,
    axes: str | None = None,
    spacing: Spacing | None = None,
    fit: bool = False,
) -> "pandas.DataFrame":
    """Measure images of one shape.

    Parameters
    ----------
    images
        Arrays or results, by name. The first is the source that the others were made from.
    reference
        The truth, for PSNR, SSIM and NRMSE.
    axes, spacing
        As in `napari_restore.run`.
    fit
        Whether to fit each image's shift, gain and offset to the reference first.

    Returns
    -------
    pandas.DataFrame
        A row for each image and channel.
    """
    import pandas

    candidates = [
        Candidate(name, each.image, each.recipe)
        if isinstance(each, Result)
        else Candidate(name, each)
        for name, each in images.items()
    ]
    return pandas.DataFrame(comparison_rows(candidates, reference, axes, spacing, fit, None))


def comparison_rows(
    candidates: Sequence[Candidate],
    reference: Any,
    axes: str | None,
    spacing: Spacing | None,
    fit: bool,
    progress: Callable[[float], None] | None,
) -> list[Row]:
    """Return the rows of `compare`."""
    if not candidates:
        raise RestoreError("There is nothing to compare; give at least one image.")
    source = checked_input(candidates[0].image, axes, spacing)
    inputs = [_like(source, each.image, each.name) for each in candidates]
    truth = None if reference is None else _like(source, reference, "The reference")
    channels = source.layout.channels()

    def row(place: tuple[int, ...], task: Task) -> Row:
        n, channel = place
        planes, given = channels[channel], inputs[n]
        found: Row = {"image": candidates[n].name} | ({"C": channel} if len(channels) > 1 else {})
        if truth is not None:
            found |= _against_truth(given, truth, planes, fit, task.part(0, 0.6))
        found |= _diagnostics(given, source if n else None, planes, task.part(0.6, 1))
        return found | _provenance(candidates[n].recipe)

    with running(progress, None) as task:
        return list(task.map(row, list(np.ndindex(len(inputs), len(channels)))))


def _like(source: Input, image: Any, name: str) -> Input:
    if (shape := np.shape(image)) != source.layout.shape:
        raise RestoreError(
            f"{name} has shape {shape}, but the first image has {source.layout.shape}; "
            "compare images of one shape."
        )
    return Input(checked_input(image, source.layout.axes, None).array, source.layout, source.steps)


def _read(given: Input, position: Position, window: Window) -> Floats:
    block = np.asarray(given.array[given.layout.index(position, window)], np.float64)
    return with_nan(given.layout.arranged(block))


def _blocks(given: Input, planes: list[Position], task: Task) -> Iterator[tuple[Position, Window]]:
    windows = grid([given.layout.length(a) for a in "YX"], (_BLOCK, _BLOCK))
    for n, position in enumerate(planes):
        for window in windows:
            task.report(n / len(planes))
            yield position, window


def _middle(given: Input) -> Window:
    lengths = (given.layout.length(a) for a in "YX")
    return tuple(slice(max(n - _MIDDLE, 0) // 2, min((n + _MIDDLE) // 2, n)) for n in lengths)


def _against_truth(
    given: Input, truth: Input, planes: list[Position], fit: bool, task: Task
) -> Row:
    from napari_restore.numerics.alignment import shift_between, shifted
    from napari_restore.numerics.metrics import Agreement

    shift = np.zeros(2)
    if fit:
        pair = (_read(each, planes[len(planes) // 2], _middle(given)) for each in (given, truth))
        shift = shift_between(*(colours.mean(axis=0) for colours in pair))

    def pairs(task: Task) -> Iterator[tuple[Floats, Floats]]:
        for place in _blocks(given, planes, task):
            yield shifted(_read(given, *place), shift), _read(truth, *place)

    agreement = Agreement.of(pairs(task.part(0, 0.2)), fit)
    scores = agreement.scores(pairs(task.part(0.2, 1)))
    if fit:
        scores |= {"shift_y": shift[0], "shift_x": shift[1]}
        scores |= {"gain": agreement.gain, "offset": agreement.offset}
    return {name: _rounded(value) for name, value in scores.items()}


def _diagnostics(given: Input, source: Input | None, planes: list[Position], task: Task) -> Row:
    from napari_restore.numerics import diagnostics
    from napari_restore.numerics.noise.estimate import noise_model

    noise, sharpness, periods, structure = [], [], [], []
    for position in spread(planes, _MOST_DIAGNOSED):
        task.report(0)
        sample, middle = given.source(position), _middle(given)
        noise.append(noise_model(sample).sigma * sample.scale)
        sharpness.append(diagnostics.sharpness(sample.crops()))
        periods.append(diagnostics.resolution(_read(given, position, middle).mean(axis=0)))
        if source is not None:
            before = source.source(position)
            after = (_read(given, position, middle) - before.offset) / before.scale
            pair = [before.read(middle)], [after.astype(np.float32)]
            structure.append(diagnostics.removed_structure(*pair, noise_model(before)))
    unit, step = ("um", given.steps["X"]) if "X" in given.steps else ("px", 1.0)
    row = {"noise": _median(noise), "sharpness": _median(sharpness)}
    row[f"resolution_{unit}"] = _median([period and period * step for period in periods])
    if source is None:
        return row
    changes, totals = 0.0, 0.0
    for place in _blocks(given, planes, task):
        old = _read(source, *place)
        change = _read(given, *place) - old
        changes, totals = changes + np.nansum(change), totals + np.sum(old, where=~np.isnan(change))
    share = float(np.mean(structure))
    return row | {
        "intensity_change_%": round(float(100 * changes / abs(totals)), 3) + 0 if totals else None,
        "residual": "structure" if share > _STRUCTURE else "noise",
        "structure_%": round(100 * share, 1),
    }


def _provenance(recipe: Mapping[str, Any] | None) -> Row:
    steps = (recipe or {}).get("steps")
    if not steps:
        return {}
    times = [step.get("seconds") for step in steps]
    settings = (
        f"{name}={value}"
        for step in steps
        for name, value in step["parameters"].items()
        if value is not None and not isinstance(value, dict)
    )
    return {
        "method": ", ".join(step["method"] for step in steps),
        "seconds": None if None in times else round(sum(times), 3),
        "parameters": ", ".join(settings),
    }


def _median(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return _rounded(float(np.median(known))) if known else None


def _rounded(value: float) -> float | None:
    return None if math.isnan(value) else float(f"{value:.5g}")
