"""A recipe applied to many files."""

import os
import time
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from napari_restore import io
from napari_restore.contract import Cancelled, Measure, Row, Task
from napari_restore.estimates import describe
from napari_restore.jobs import COMPANIONS, Job, Options, Progress, digest
from napari_restore.params import RestoreError
from napari_restore.recipes import Recipe
from napari_restore.tables import read_csv, write_csv

FORMATS = ("auto", "ome.tif", "ome.zarr", "nii.gz", "png")

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Summary:
    """How a batch went.

    Attributes
    ----------
    rows
        For each image: its ``file``, and a ``status`` of ``done``, ``skipped`` (it was done
        before) or ``failed``, with a ``message``.
    path
        The CSV file that holds the rows.
    """

    path: Path
    rows: list[Row] = field(default_factory=list)

    @property
    def failures(self) -> list[str]:
        """A message for each image that failed."""
        return [row["message"] for row in self.rows if row["status"] == "failed"]

    def __str__(self) -> str:
        counts = Counter(status for *_, status in {_identity(row) for row in self.rows})
        told = ", ".join(f"{counts[s]} {s}" for s in ("done", "skipped", "failed") if counts[s])
        clipped = sum(int(row.get("clipped") or 0) for row in self.rows)
        return (
            f"{told}. " + f"{clipped} values were clipped. " * bool(clipped) + f"Wrote {self.path}"
        )


def run_batch(
    recipe: Recipe,
    inputs: Iterable[PathLike],
    output: PathLike,
    *,
    series: int | None = None,
    format: str = "auto",
    options: Options = Options(),  # noqa: B008
    progress: Progress | None = None,
) -> Summary:
    """Apply a recipe to files, and go on past those that fail. Run it again to resume.

    Parameters
    ----------
    recipe
        What to do.
    inputs
        Image files, and folders of them.
    output
        The folder for the results and the summary. A recipe that only measures writes one table,
        and also takes the name of a ``.csv`` file.
    series
        Which image of each file to take. By default, all of them.
    format
        The results' suffix. ``auto`` keeps NIfTI and Zarr, and writes OME-TIFF for the rest.
    options
        How files are read and written, and where the work is done.
    progress
        As in `napari_restore.run`.
    """
    if format not in FORMATS:
        raise RestoreError(f"format is {format!r}; it must be one of {', '.join(FORMATS)}.")
    output, only_measures = Path(output), measures_only(recipe)
    is_table = only_measures and output.suffix.lower() == ".csv"
    folder, sources = output.parent if is_table else output, _sources(inputs)
    if not only_measures:
        _check_apart(folder, inputs, sources)
        # A pattern such as *.tif also catches what an earlier run wrote beside its inputs.
        sources = [path for path in sources if not _is_result_in(folder, path)] or sources
    if is_table and output.exists() and not options.overwrite:
        raise RestoreError(f"{output} exists; choose another name, or add --overwrite.")
    folder.mkdir(parents=True, exist_ok=True)
    images = [(path, n) for path in io.distinct_images(sources) for n in _series(path, series)]
    jobs = [
        Job(recipe, path, n, folder / (name + _suffix(path, format)), options)
        for (path, n), name in zip(images, _names(images), strict=True)
    ]
    # Each batch has its own summary, so that batches can share a folder.
    name = f"summary-{digest(recipe, [str(job.output.name) for job in jobs])[:8]}.csv"
    summary = Summary(output if is_table else folder / name)
    task = Task(progress) if progress else Task()
    work = _measure if only_measures else _restorer(sources, summary.path)
    try:
        for job, part in zip(jobs, task.split([1] * len(jobs)), strict=True):
            part.report(0)
            summary.rows.extend(_attempt(work, job, part.report))
    except (Cancelled, KeyboardInterrupt):
        if summary.rows and not only_measures:
            write_csv(summary.path, summary.rows)
        raise
    write_csv(summary.path, summary.rows)
    task.report(1)
    return summary


def measures_only(recipe: Recipe) -> bool:
    """Return whether a recipe gives a table and no image."""
    return bool(recipe.methods) and all(isinstance(each, Measure) for each in recipe.methods)


def _identity(row: Row) -> tuple[object, ...]:
    return row["file"], row.get("series"), row["status"]


def _sources(inputs: Iterable[PathLike]) -> list[Path]:
    found: dict[Path, Path] = {}
    for given in map(Path, inputs):
        for path in io.images_in(given) if given.is_dir() else [given]:
            found.setdefault(path.resolve(), path)
    if not found:
        raise RestoreError("There are no images among the inputs; check the folder.")
    return list(found.values())


def _check_apart(folder: Path, inputs: Iterable[PathLike], sources: list[Path]) -> None:
    if folder.resolve() in {path.resolve() for path in (*map(Path, inputs), *sources)}:
        raise RestoreError(
            f"{folder} is an input, so its results would be taken for inputs next time; "
            "choose another folder, such as one inside it."
        )


def _is_result_in(folder: Path, path: Path) -> bool:
    try:
        return path.resolve().parent == folder.resolve() and "job" in (io.read_recipe(path) or ())
    except (RestoreError, OSError):
        return False


def _series(path: Path, chosen: int | None) -> Sequence[int | None]:
    if chosen is not None:
        return [chosen]
    try:
        count = io.series_count(path)
    except (RestoreError, OSError):  # the job will fail with the same message
        return [None]
    return range(count) if count > 1 else [None]


def _names(images: list[tuple[Path, int | None]]) -> list[str]:
    """Return the stems of the results. Those that would collide get a digest of their path."""
    stems = [io.split_name(p.resolve())[0] + ("" if n is None else f"_s{n}") for p, n in images]
    # Some file systems tell neither cases nor the two ways to write an accent apart.
    folded = [unicodedata.normalize("NFC", stem).casefold() for stem in stems]
    ends = ["", *(io.split_name(Path(end))[0] for end in COMPANIONS.values())]
    taken = Counter(stem + end for stem in folded for end in ends)
    return [
        stem if taken[key] == 1 else f"{stem}-{digest(str(path.resolve()))[:6]}"
        for stem, key, (path, _) in zip(stems, folded, images, strict=True)
    ]


def _suffix(source: Path, format: str) -> str:
    if format != "auto":
        return f".{format}"
    own = io.split_name(source)[1].lower()
    return ".nii.gz" if ".nii" in own else ".ome.zarr" if ".zarr" in own else ".ome.tif"


def _attempt(work: Callable[[Job, Progress], list[Row]], job: Job, progress: Progress) -> list[Row]:
    start: Row = {"file": str(job.source)} | ({} if job.series is None else {"series": job.series})
    try:
        return [start | row for row in work(job, progress)]
    except Cancelled:
        raise
    except Exception as error:  # whatever one file does, the others are still to be done
        message = str(error) or type(error).__name__
        named = message if job.source.name in message else f"{job.source}: {message}"
        return [start | {"status": "failed", "message": named}]


def _measure(job: Job, progress: Progress) -> list[Row]:
    return [row | {"status": "done"} for row in job.result(*job.opened(), None, progress).rows]


def _restorer(inputs: list[Path], summary: Path) -> Callable[[Job, Progress], list[Row]]:
    earlier = {row.get("output"): row for row in read_csv(summary)} if summary.exists() else {}

    def restore(job: Job, progress: Progress) -> list[Row]:
        row: Row = {"output": job.output.name}
        if not job.options.overwrite and job.owns("image"):
            before = earlier.get(job.output.name) or earlier.get(f"'{job.output.name}", {})
            kept = {key: before.get(key) for key in ("message", "axes", "clipped", "seconds")}
            return [row | {"status": "skipped"} | kept]
        job.check_outputs(inputs, resuming=True)
        began = time.perf_counter()
        done = job.restore(progress)
        recipe = done.recipe
        found = [*recipe.get("diagnosis", ()), *(x for s in recipe["steps"] for x in describe(s))]
        row |= {"status": "done", "message": "; ".join(found), "axes": recipe["axes"]}
        return [row | {"clipped": done.clipped, "seconds": round(time.perf_counter() - began, 2)}]

    return restore
