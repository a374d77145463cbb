"""Looking through folders."""

import re
from collections.abc import Callable
from functools import lru_cache, wraps
from pathlib import Path
from typing import TypeVar

_Found = TypeVar("_Found")

_ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")
_MOST_REMEMBERED = 2**14


def visible_entries(folder: Path) -> list[Path]:
    """List a folder with 2 before 10, and without the names that start with a dot, as drafts do."""
    entries = [entry for entry in sorted(folder.iterdir()) if not entry.name.startswith(".")]
    return sorted(entries, key=lambda e: re.sub(r"\d+", lambda n: n[0].zfill(20), e.name))


def is_zarr(path: Path) -> bool:
    """Tell whether a path is a Zarr array or group, whatever its name."""
    return any((path / marker).is_file() for marker in _ZARR_MARKERS)


def remembered(inspect: Callable[[Path], _Found]) -> Callable[[Path], _Found]:
    """Keep what a function finds out about a path until the path changes.

    Opening one series means looking at all of them, and a batch opens each in turn.
    """

    @lru_cache(_MOST_REMEMBERED)
    def inspect_version(path: Path, version: tuple[int, ...]) -> _Found:
        return inspect(path)

    @wraps(inspect)
    def inspect_once(path: Path) -> _Found:
        state = path.stat()
        version = state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns
        return inspect_version(path.absolute(), version)

    return inspect_once
