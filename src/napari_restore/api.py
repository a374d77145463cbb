"""The one call that Python, the widgets and the command line all make."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from napari_restore.contract import Filter, Labels, Map, Measure, Method, Pixels, Row, Task
from napari_restore.params import RestoreError
from napari_restore.pipeline.advice import Adviser
from napari_restore.pipeline.axes import (
    Layout,
    Spacing,
    checked_axes,
    spacing_of,
    steps_of,
)
from napari_restore.pipeline.cluster import workers
from napari_restore.pipeline.execute import Input, Outcome, Report, copied, filtered, measured
from napari_restore.pipeline.source import Array
from napari_restore.pipeline.threads import running

if TYPE_CHECKING:
    import pandas

RECIPE_FORMAT = 1
_ADVICE_SHARE = 0.4  # of the progress bar


@dataclass(frozen=True)
class Result:
    """What a run gives.

    Attributes
    ----------
    image
        The restored image: float32, in the input's shape and units. A blur map gives
        probabilities instead, without the RGB(A) axis, and the blur classifier gives None.
    recipe
        Methods, parameters, estimates and versions, as JSON data.
    kernel
        The estimated blur kernel, if a method estimated one. Its last two axes are Y and X. A
        stack gives one kernel for each plane, along leading axes in the input's order.
    kernel_axes
        The axes of `kernel`.
    labels
        Labels, if a method gave any: uint8, in the input's shape without its RGB(A) axis.
    rows, tile_rows
        The rows of `table` and of `tile_table`, as dictionaries.
    pictures
        For each row of the blur classifier, the spectrum that it looked at.
    """

    image: Pixels
    recipe: dict[str, Any]
    kernel: Pixels | None = None
    kernel_axes: str | None = None
    labels: Labels | None = None
    rows: Sequence[Row] = ()
    tile_rows: Sequence[Row] = ()
    pictures: Sequence[NDArray[np.uint8]] = ()

    @cached_property
    def table(self) -> "pandas.DataFrame | None":
        """A row for each plane, if a method measured any. The first columns give its position."""
        return _data_frame(self.rows)

    @cached_property
    def tile_table(self) -> "pandas.DataFrame | None":
        """A row for each tile that the blur classifier judged, with its features."""
        return _data_frame(self.tile_rows)


def run(
    image: Any,
    method: Method | Sequence[Method],
    *,
    axes: str | None = None,
    spacing: Spacing | None = None,
    progress: Callable[[float], None] | None = None,
    threads: int | None = None,
    out: Any = None,
    scheduler: str | None = None,
    announce: Callable[[list[str]], None] | None = None,
) -> Result:
    """Restore an image.

    Parameters
    ----------
    image
        A NumPy, dask or zarr array of any real dtype, or a napari layer's multiscale data, of
        which the finest level is used. It is never changed.
    method
        A method such as ``LPGPCA()``, or a list of them to apply in turn.
    axes
        A letter for each dimension: T (time), C (channel), Z, Y, X, and S for RGB(A) samples.
        Any other letter marks an axis to take plane by plane. Needed above two dimensions.
    spacing
        Pixel size in micrometres for each of Z, Y and X, in the order of `axes`. That of Z may
        be None.
    progress
        Called with the fraction done, from any of the run's threads but one at a time. Raise
        `Cancelled` in it to stop the run.
    threads
        How many threads to use; one for each core by default. The result does not depend on it.
    out
        A floating-point NumPy or zarr array of the result's shape, to be filled tile by tile.
        Without it, a large result of a lazy input is a `numpy.memmap` of a temporary file.
    scheduler
        The address of a dask.distributed scheduler whose workers are to do the work.
    announce
        Called with the sentences of `AutoRestore`'s diagnosis, before it is acted on.

    Returns
    -------
    Result
        The restored image, the recipe, and any kernel, labels or table.

    Raises
    ------
    RestoreError
        If the input cannot be processed.

    Examples
    --------
    >>> noisy = np.random.default_rng(0).normal(100, 5, (64, 64))
    >>> from napari_restore import LPGPCA
    >>> bool(run(noisy, LPGPCA()).image.std() < 1)
    True
    """
    methods = list(method) if isinstance(method, Sequence) else [method]
    if not all(isinstance(each, Method) for each in methods):
        raise RestoreError(f"{method!r} is not a method; pass one such as LPGPCA(), or a list.")
    if any(isinstance(each, Map) for each in methods[:-1]):
        raise RestoreError("A blur map is not an image to restore; put it last in the list.")
    given = checked_input(image, axes, spacing)
    if out is not None and _overlap(out, image):
        raise RestoreError("out is the input, which tiles still have to read; give another array.")
    recipe = bare_recipe([], given.layout.axes, spacing_of(given.steps, given.layout.axes))
    yields: dict[str, Any] = {"image": None}
    with workers(scheduler) as crew, running(progress, crew.slots or threads) as task:
        if any(isinstance(each, Adviser) for each in methods):
            methods, recipe["diagnosis"] = _advised(methods, given, task.part(0, _ADVICE_SHARE))
            task = task.part(_ADVICE_SHARE, 1)
            if announce is not None:
                announce(recipe["diagnosis"])
        if not methods:
            return Result(copied(given, out), recipe)
        last_filter = max((n for n, m in enumerate(methods) if isinstance(m, Filter)), default=0)
        for n, (each, part) in enumerate(zip(methods, task.split([1] * len(methods)), strict=True)):
            seen, began = given.seen_by(each), time.perf_counter()
            if isinstance(each, Filter):
                outcome = filtered(each, seen, out if n == last_filter else None, crew, part)
                given = Input(cast(Array, outcome.image), given.layout, given.steps)
            else:
                outcome = measured(cast(Measure, each), seen, crew, part)
            step = _step(each, seen.layout, outcome.reports)
            if seen.layout.axes != given.layout.axes:
                step["assumed_axes"] = seen.layout.axes
            recipe["steps"].append(step | {"seconds": round(time.perf_counter() - began, 3)})
            yields |= _yields(each, seen.layout, outcome)
    return Result(recipe=recipe, **yields)


def checked_input(image: Any, axes: str | None, spacing: Spacing | None) -> Input:
    """Return the first arguments of `run` as the pipeline takes them."""
    array = _real_array(image)
    axes = checked_axes(axes, array.shape)
    return Input(array, Layout(axes, tuple(array.shape)), steps_of(spacing, axes))


def bare_recipe(
    methods: Sequence[Method], axes: str | None, spacing: Spacing | None
) -> dict[str, Any]:
    """Return a recipe without any estimates."""
    return {
        "format": RECIPE_FORMAT,
        "versions": dict(_versions()),
        "axes": axes,
        "spacing": spacing and list(spacing),
        "steps": [{"method": each.name, "parameters": each.as_json()} for each in methods],
    }


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("napari-restore", "numpy", "scipy", "numba", "torch")}


def _overlap(out: Any, image: Any) -> bool:
    are_in_memory = isinstance(out, np.ndarray) and isinstance(image, np.ndarray)
    return out is image or (are_in_memory and np.may_share_memory(out, image))


def _advised(methods: list[Method], given: Input, task: Task) -> tuple[list[Method], list[str]]:
    adviser, *rest = methods
    if not isinstance(adviser, Adviser) or any(isinstance(each, Adviser) for each in rest):
        raise RestoreError("Auto restore diagnoses the input; put it first in the list, once.")
    advice, sentences = adviser.advise(given, task)
    return [*advice, *rest], sentences


def _yields(method: Method, layout: Layout, outcome: Outcome) -> dict[str, Any]:
    found: dict[str, Any] = {"image": outcome.image, "labels": outcome.labels}
    if outcome.rows:
        found |= {"rows": outcome.rows, "tile_rows": outcome.tile_rows}
        found["pictures"] = outcome.pictures
    if method.gives_kernel:
        found["kernel"], found["kernel_axes"] = _stacked_kernels(layout, outcome.reports)
    return {name: value for name, value in found.items() if value is not None}


def _data_frame(rows: Sequence[Row]) -> "pandas.DataFrame | None":
    if not rows:
        return None
    import pandas

    return pandas.DataFrame(list(rows))


def _real_array(image: Any) -> Array:
    if hasattr(image, "shapes"):  # napari's multiscale data converts to its coarsest level
        image = image[0]
    if isinstance(image, np.ma.MaskedArray):
        image = np.where(image.mask, np.nan, image.data)
    has_dtype = isinstance(getattr(image, "dtype", None), np.dtype)
    array: Array = image if has_dtype else np.asarray(image)
    if array.dtype.kind not in "biuf":
        raise RestoreError(
            f"Values of type {array.dtype} cannot be restored; pass an array of real numbers."
        )
    return array


def _step(method: Method, layout: Layout, reports: list[Report]) -> dict[str, Any]:
    return {
        "method": method.name,
        "parameters": method.as_json(),
        "looped_axes": "".join(layout.axes[n] for n in layout.looped),
        "estimates": [
            {"position": list(report.position), "tile": list(report.tile)}
            | report.findings.estimates
            for report in reports
        ],
    }


def _stacked_kernels(layout: Layout, reports: list[Report]) -> tuple[Pixels, str]:
    kernels = [r.findings.kernel for r in reports if r.findings.kernel is not None]
    rank = max(kernel.ndim for kernel in kernels)
    kernels = [kernel.reshape((1,) * (rank - kernel.ndim) + kernel.shape) for kernel in kernels]
    largest = np.max([kernel.shape for kernel in kernels], axis=0)
    padded = [np.pad(k, [(margin,) * 2 for margin in (largest - k.shape) // 2]) for k in kernels]
    leading = [layout.shape[n] for n in layout.looped]
    axes = "".join(layout.axes[n] for n in layout.looped) + "ZYX"[-rank:]
    return np.stack(padded).reshape(*leading, *largest).astype(np.float32), axes
