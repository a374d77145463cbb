"""The hidden folder beside a result in which it is made, and the step that puts it in place."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from napari_restore.io.errors import while_writing
from napari_restore.params import RestoreError

# Whoever clears a draft removes this file first, so a run that is still going can tell.
_INTACT = "intact"


@contextmanager
def draft_folder(path: Path) -> Iterator[Path]:
    """Give an empty folder for the draft of `path`, after clearing those of killed runs."""
    with while_writing(path):
        for stale in _drafts(path):
            _remove(stale)
        folder = Path(mkdtemp(prefix=_prefix(path), dir=path.parent)).absolute()
    try:
        with while_writing(path):
            (folder / _INTACT).touch()
        yield folder
    finally:
        _remove(folder)


def stale_bytes(path: Path) -> int:
    """Return the room that clearing the drafts of `path` will free."""
    total = 0
    with suppress(FileNotFoundError):
        for folder in _drafts(path):
            total += sum(file.stat().st_size for file in folder.rglob("*"))
    return total


def put_in_place(made: Path, path: Path) -> None:
    """Move a finished file or store from its draft folder to `path`, replacing what is there."""
    if not (made.parent / _INTACT).exists():
        raise RestoreError(f"Another run began to write {path}; give each run its own output.")
    if made.is_file():
        with made.open("rb+") as file:
            os.fsync(file.fileno())  # network disks report that they are full only now
        made.replace(path)
    elif not path.exists():
        made.rename(path)
    else:  # no portable call swaps folders, so for an instant there is no store at all
        old = path.rename(made.with_name("replaced"))
        try:
            made.rename(path)
        except BaseException:
            old.rename(path)
            raise


def _prefix(path: Path) -> str:
    # A digest, since the name itself may be as long as a name can be.
    return f".restoring-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}-"


def _drafts(path: Path) -> list[Path]:
    return list(path.parent.glob(f"{_prefix(path)}*"))


def _remove(folder: Path) -> None:
    with suppress(OSError):
        (folder / _INTACT).unlink()
    shutil.rmtree(folder, ignore_errors=True)
