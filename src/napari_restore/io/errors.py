"""Failures of libraries and disks as one line that names the file, the cause and the remedy."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_restore.params import RestoreError

_LONGEST_CAUSE = 160


@contextmanager
def while_reading(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong into a `RestoreError` about reading `path`."""
    try:
        yield
    except RestoreError:
        raise
    except PermissionError as error:
        raise RestoreError(f"{path} may not be read; check its permissions.") from error
    except MemoryError as error:
        raise RestoreError(
            f"{path} does not fit in memory; convert it to OME-Zarr, which is read in pieces."
        ) from error
    except Exception as error:  # decoders raise every kind of error on a damaged file
        raise RestoreError(
            f"{path} cannot be read ({_cause(error)}); check that it is a complete image."
        ) from error


@contextmanager
def while_writing(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong into a `RestoreError` about writing `path`."""
    try:
        yield
    except RestoreError:
        raise
    except Exception as error:
        is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        remedy = "free some space" if is_full else "check the folder's permissions and free space"
        raise RestoreError(
            f"{path} cannot be written ({_cause(error)}); {remedy}, or choose another folder."
        ) from error


def _cause(error: Exception) -> str:
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return " ".join(text.split())[:_LONGEST_CAUSE].rstrip(".")
