"""A recipe applied to one file: what is read, what is written, and what may be replaced."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from napari_restore import io
from napari_restore.api import Result, run
from napari_restore.attachments import Picture
from napari_restore.contract import Map, Measure, Row
from napari_restore.params import Attachment, RestoreError
from napari_restore.pipeline.advice import Adviser
from napari_restore.pipeline.axes import Spacing, checked_axes, spacing_of, steps_of
from napari_restore.recipes import Recipe
from napari_restore.tables import write_csv

Progress = Callable[[float], None]

COMPANIONS = {"kernel": "_kernel.tif", "labels": "_labels.tif", "table": "_table.csv"}


@dataclass(frozen=True, kw_only=True)
class Options:
    """How files are read and written, and where the work is done.

    Parameters
    ----------
    axes, spacing
        In place of those that the files state.
    dtype
        An integer type to round the results to.
    overwrite
        Whether existing results may be replaced.
    threads, scheduler
        As in `napari_restore.run`.
    """

    axes: str | None = None
    spacing: Spacing | None = None
    dtype: str | None = None
    overwrite: bool = False
    threads: int | None = None
    scheduler: str | None = None


@dataclass(frozen=True)
class Done:
    """A finished job: its recipe and table, the files, and how many values were clipped."""

    recipe: dict[str, Any]
    rows: Sequence[Row]
    written: list[Path]
    clipped: int


@dataclass(frozen=True)
class Job:
    """One image of a file, and the place for its result."""

    recipe: Recipe
    source: Path
    series: int | None
    output: Path
    options: Options

    @cached_property
    def outputs(self) -> dict[str, Path]:
        """The files that the job may write."""
        methods, (stem, _) = self.recipe.methods, io.split_name(self.output)
        expected = {
            "kernel": any(m.gives_kernel or isinstance(m, Adviser) for m in methods),
            "labels": any(m.gives_labels for m in methods),
            "table": any(isinstance(m, Map | Measure) for m in methods),
        }
        beside = {
            k: self.output.with_name(stem + end) for k, end in COMPANIONS.items() if expected[k]
        }
        return beside | {"image": self.output}

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that decides the result. It gives away nothing of the input's name."""
        states = [(s.st_size, s.st_mtime_ns) for s in map(Path.stat, io.files_of(self.source))]
        options = self.options
        return digest(
            [self.recipe, options.axes, options.spacing, options.dtype],
            [str(self.source.resolve()), self.series, states],
        )

    def owns(self, kind: str) -> bool:
        """Return whether one of the `outputs` exists, and came from this very job."""
        path = self.outputs["labels" if kind == "table" else kind]
        try:
            return path.exists() and (io.read_recipe(path) or {}).get("job") == self.fingerprint
        except RestoreError:
            return False

    def check_outputs(self, inputs: Sequence[Path], resuming: bool) -> None:
        """Raise `RestoreError` if an output is an input, or exists and may not be replaced."""
        if self.source.is_file() and any(path.exists() for path in self.outputs.values()):
            inputs = [*inputs, *io.files_of(self.source)]
        for kind, path in self.outputs.items():
            for each in inputs:
                if path.exists() and (
                    path.samefile(each) or path.resolve() in each.resolve().parents
                ):
                    raise RestoreError(f"{path} is the input; choose another name for the result.")
            if path.exists() and not (self.options.overwrite or (resuming and self.owns(kind))):
                origin = ", from another recipe or input" * resuming
                raise RestoreError(
                    f"{path} exists{origin}; choose another name, or add --overwrite."
                )

    def opened(self) -> tuple[Any, io.Header]:
        """Read the input, with the axes and the spacing that the run will use."""
        pixels, header = io.read(self.source, self.series)
        if not self.options.axes and self.recipe.contradicts(header.axes):
            raise RestoreError(
                f"{self.source} has the axes {header.axes}, but the recipe was made with "
                f"{self.recipe.axes}; say which is right with --axes."
            )
        axes = checked_axes(self.options.axes or self.recipe.axes_for(header.axes), pixels.shape)
        usual, given = (
            steps_of(s, axes) for s in (self.recipe.spacing_for(axes), self.options.spacing)
        )
        return pixels, replace(header, axes=axes, steps={**usual, **header.steps, **given})

    def result(self, pixels: Any, header: io.Header, out: Any, progress: Progress) -> Result:
        """Run the recipe."""
        return run(
            pixels,
            self.recipe.methods,
            axes=header.axes,
            spacing=spacing_of(header.steps, header.axes),
            progress=progress,
            threads=self.options.threads,
            out=out,
            scheduler=self.options.scheduler,
        )

    def restore(self, progress: Progress) -> Done:
        """Run the recipe and write the files, the image last, so that it marks them complete."""
        pixels, header = self.opened()
        shape = tuple(n for n, a in zip(header.shape, header.axes, strict=True) if a != "S")
        grey = replace(header, shape=shape, axes=header.axes.replace("S", ""), dtype=np.float32)
        is_map = any(isinstance(each, Map) for each in self.recipe.methods)
        with io.drafting(self.output, grey if is_map else header, self.options.dtype) as draft:
            result = self.result(pixels, header, draft.pixels, progress)
            recipe, written = result.recipe | {"job": self.fingerprint}, []
            if result.kernel is not None and result.kernel_axes is not None:
                written.append(self.outputs["kernel"])
                about = io.Header(result.kernel.shape, result.kernel_axes, steps=header.steps)
                io.write(written[-1], result.kernel, about, recipe)
            if result.labels is not None:
                written.append(self.outputs["labels"])
                io.write(written[-1], result.labels, replace(grey, dtype=np.uint8), recipe)
            if result.rows:
                written.append(self.outputs["table"])
                write_csv(written[-1], result.rows)
            clipped = draft.finish(recipe)
        return Done(result.recipe, result.rows, [self.output, *written], clipped)


def digest(*facts: Any) -> str:
    """Return a short digest of JSON data and recipes."""

    def plain(recipe: Recipe) -> Any:
        return [[(m.name, m.as_json()) for m in recipe.methods], recipe.axes, recipe.spacing]

    return hashlib.sha256(json.dumps(facts, default=plain).encode()).hexdigest()[:24]


def attachment_from(path: Path, kind: type[Attachment]) -> Attachment:
    """Read a PSF, a region or weights from a file."""
    if not issubclass(kind, Picture):
        return kind.of(path)
    pixels, header = io.read(path)
    return kind.labelled(np.asarray(pixels), header.axes, header.steps)
