"""Recipes: checked, stored, run again, and written out as Python or as a command."""

import difflib
import json
import os
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from napari_restore.api import RECIPE_FORMAT, Result, bare_recipe, run
from napari_restore.atomic import write_whole
from napari_restore.attachments import Picture, Weights
from napari_restore.auto import METHODS
from napari_restore.contract import Measure, Method
from napari_restore.params import Attachment, RestoreError, parameters
from napari_restore.pipeline.axes import (
    Spacing,
    checked_axes,
    spatial_axes,
    steps_of,
    unnamed,
)

_KEYS = ("format", "versions", "axes", "spacing", "steps", "diagnosis", "job", "earlier")
_STEP_KEYS = ("method", "parameters", "looped_axes", "assumed_axes", "estimates", "seconds")
_MOST_BYTES = 2**29


@dataclass(frozen=True)
class Recipe:
    """Methods to apply in turn, and the axes and spacing that they were chosen with.

    Parameters
    ----------
    methods
        The methods.
    axes, spacing
        As in `napari_restore.run`. They serve for images that do not state their own.
    """

    methods: Sequence[Method]
    axes: str | None = None
    spacing: Spacing | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "methods", tuple(self.methods))
        object.__setattr__(self, "spacing", None if self.spacing is None else tuple(self.spacing))

    @classmethod
    def load(
        cls,
        source: Mapping[str, Any] | str | os.PathLike[str],
        *,
        earlier: bool = True,
        **attachments: Any,
    ) -> Self:
        """Read and check a recipe.

        Parameters
        ----------
        source
            ``result.recipe``, or the path of a ``.json`` recipe or of a result file.
        earlier
            Whether to start with the steps that made the result's source, if napari made it.
        **attachments
            A ``psf``, ``region`` or ``weights``, in place of those in the recipe. Weights are
            otherwise looked for beside the file, by name.

        Raises
        ------
        RestoreError
            With the name of the field that is wrong.
        """
        if isinstance(source, Mapping):
            return cls._checked(source, Path(), attachments, earlier)
        path = Path(source)
        data = _read(path)
        try:
            return cls._checked(data, path.parent, attachments, earlier)
        except RestoreError as error:
            raise RestoreError(f"{path}: {error}") from None

    @classmethod
    def _checked(
        cls, data: Any, folder: Path, attachments: Mapping[str, Any], earlier: bool
    ) -> Self:
        _check_keys(data, "the recipe", _KEYS, ("format", "steps"))
        if data["format"] != RECIPE_FORMAT or isinstance(data["format"], bool):
            raise RestoreError(
                f"format is {data['format']!r}, but this version reads the number {RECIPE_FORMAT}; "
                "a recipe with a higher number needs a newer napari-restore."
            )
        methods = []
        for key in ("earlier", "steps") if earlier else ("steps",):
            if not isinstance(steps := data.get(key, []), list):
                raise RestoreError(f"{key} must be a list, in square brackets.")
            methods += [
                _method(step, f"{key}[{n}]", folder, attachments) for n, step in enumerate(steps)
            ]
        axes, spacing = data.get("axes"), data.get("spacing")
        if axes is not None:
            if not (isinstance(axes, str) and axes.isascii() and axes.isalpha()):
                raise RestoreError(f'axes is {axes!r}; it must be letters such as "ZYX", or null.')
            axes = checked_axes(axes, (1,) * max(len(axes), 2))
        if spacing is not None:
            if not isinstance(spacing, list) or {type(step) for step in spacing} - {
                int,
                float,
                type(None),
            }:
                raise RestoreError(f"spacing is {spacing!r}; it must be a list of numbers.")
            steps_of(spacing, axes or "ZYX"[-len(spacing) :])
        return cls(methods, axes, spacing)

    def as_json(self) -> dict[str, Any]:
        """Return the recipe as JSON data. A large PSF or region is only named, by its digest."""
        return bare_recipe(self.methods, self.axes, self.spacing)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a ``.json`` file that holds any PSF or region. Weights are copied beside it."""
        path, data = Path(path), self.as_json()
        for method, step in zip(self.methods, data["steps"], strict=True):
            for name, value in _attached(method).items():
                if isinstance(value, Picture):
                    step["parameters"][name] |= {"values": value.packed()}
                elif isinstance(value, Weights):
                    _keep_beside(value, path)
        write_whole(path, json.dumps(data, indent=2).encode() + b"\n")

    def run(self, image: Any, **options: Any) -> Result:
        """Restore an image. The options are those of `napari_restore.run`."""
        axes = options.pop("axes", self.axes)
        options.setdefault("spacing", self.spacing_for(axes))
        return run(image, self.methods, axes=axes, **options)

    def axes_for(self, stated: str) -> str:
        """Return a file's axes, with the recipe's roles for those that the file does not name."""
        own = self.axes or ""
        if len(own) != len(stated):
            return stated
        agrees = all(a == b or unnamed(a) for a, b in zip(stated, own, strict=True))
        return own if agrees else stated

    def contradicts(self, stated: str) -> bool:
        """Return whether a file has a Z axis where the recipe has none, or a T where it has Z.

        ImageJ calls any stack Z, so the recipe may be a correction, or be for other images.
        """
        pairs = zip(stated, self.axes or "", strict=False)
        return len(stated) == len(self.axes or "") and any(
            (theirs == "Z" and ours not in "ZYX") or (theirs, ours) == ("T", "Z")
            for theirs, ours in pairs
        )

    def spacing_for(self, axes: str | None) -> Spacing | None:
        """Return the spacing if it fits these axes."""
        own = spatial_axes(self.axes or "ZYX"[-len(self.spacing or "YX") :])
        fits = self.spacing and own == spatial_axes((axes or "YX").upper())
        return tuple(self.spacing or ()) if fits else None

    def as_python(self) -> str:
        """Return code that restores ``image``. A PSF, region or weights is a variable too."""
        calls = [
            f"nr.{type(method).__name__}("
            + ", ".join(
                f"{name}={name if isinstance(value, Attachment) else repr(value)}"
                for name, value in _changed(method).items()
            )
            + ")"
            for method in self.methods
        ]
        arguments = ["image", calls[0] if len(calls) == 1 else f"[{', '.join(calls)}]"]
        arguments += [
            f"{k}={v!r}" for k, v in (("axes", self.axes), ("spacing", self.spacing)) if v
        ]
        return f"import napari_restore as nr\n\nresult = nr.run({', '.join(arguments)})\n"

    def as_command(self) -> str:
        """Return a command, with capitals where file names go. Several steps need a file."""
        if len(self.methods) != 1:
            return "napari-restore replay RECIPE.json IN -o OUT.tif"
        (method,) = self.methods
        words = [
            "napari-restore",
            method.name,
            "IN",
            "-o",
            "OUT.csv" if isinstance(method, Measure) else "OUT.tif",
        ]
        for name, value in (
            {"axes": self.axes, "spacing": self.spacing} | _changed(method)
        ).items():
            flag = name.replace("_", "-")
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            elif isinstance(value, tuple):
                if None in value:  # the file says as much as the recipe
                    continue
                words += [f"--{flag}", *map(str, value)]
            elif value is not None:
                words.append(f"--{flag}={name.upper() if isinstance(value, Attachment) else value}")
        return shlex.join(words)


def _changed(method: Method) -> dict[str, Any]:
    values = ((p, getattr(method, p.name)) for p in method.declared)
    return {p.name: value for p, value in values if value != p.default}


def _attached(method: Method) -> dict[str, Attachment]:
    return {k: v for k, v in _changed(method).items() if isinstance(v, Attachment)}


def _read(path: Path) -> Any:
    from napari_restore import io

    if not path.exists():
        raise RestoreError(f"{path} does not exist; check the path.")
    if path.suffix.lower() != ".json":
        if (found := io.read_recipe(path)) is None:
            raise RestoreError(f"{path} holds no recipe; choose a result or a .json recipe.")
        return found
    if path.stat().st_size > _MOST_BYTES:
        raise RestoreError(f"{path} is over 512 MB, which no recipe is.")
    return parsed(path.read_bytes(), str(path))


def parsed(text: str | bytes, origin: str) -> Any:
    """Return JSON data, or raise `RestoreError` with the place of the fault."""
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise RestoreError(f"{origin} is not a valid recipe: {error}.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    if len(set(names)) < len(names):
        raise ValueError(f"{max(names, key=names.count)} is given twice")
    return dict(pairs)


def _keep_beside(weights: Weights, recipe: Path) -> None:
    path = recipe.with_name(weights.name)
    if not path.exists():
        write_whole(path, weights.content)
    elif path.read_bytes() != weights.content:
        raise RestoreError(f"{path} holds other weights; save the recipe in another folder.")


def _check_keys(data: Any, where: str, allowed: Collection[str], needed: Iterable[str]) -> None:
    if not isinstance(data, Mapping):
        raise RestoreError(f"{where} must be an object, in curly brackets.")
    for key in data:
        if key not in allowed:
            raise RestoreError(f"{where} has no field {key!r}; {_suggestion(key, allowed)}")
    for key in needed:
        if key not in data:
            raise RestoreError(f"{where} lacks the field {key!r}.")


def _suggestion(wrong: Any, allowed: Collection[str]) -> str:
    near = difflib.get_close_matches(str(wrong).lower(), allowed, 1)
    return f"did you mean {near[0]!r}?" if near else f"there are {', '.join(allowed) or 'none'}."


def _method(step: Any, where: str, folder: Path, attachments: Mapping[str, Any]) -> Method:
    _check_keys(step, where, _STEP_KEYS, ("method",))
    kinds, name = {kind.name: kind for kind in METHODS}, step["method"]
    if not isinstance(name, str) or name not in kinds:
        raise RestoreError(f"{where}.method is {name!r}; {_suggestion(name, kinds)}")
    kind: type = kinds[name]
    declared = {p.name: p for p in parameters(kind)}
    given = {k: v for k, v in attachments.items() if k in declared and v is not None}
    needed = [p.name for p in declared.values() if p.required and p.name not in given]
    _check_keys(step.get("parameters", {}), f"{where}.parameters", declared, needed)
    values = {**step.get("parameters", {}), **given}
    try:
        for key in values.keys() - given.keys():
            if declared[key].kind is Weights and not isinstance(values[key], Weights | None):
                values[key] = _named_weights(values[key], folder)
        method: Method = kind(**values)
    except RestoreError as error:
        raise RestoreError(f"{where}.parameters: {error}") from None
    return method


def _named_weights(entry: Any, folder: Path) -> Weights:
    _check_keys(entry, "weights", ("name", "sha256"), ("name", "sha256"))
    path = folder / Path(str(entry["name"])).name
    if not path.is_file() or (weights := Weights.of(path)).as_json() != entry:
        raise RestoreError(
            f"the weights {path.name} are missing or have changed; put them beside the recipe."
        )
    return weights
