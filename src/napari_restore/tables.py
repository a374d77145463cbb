"""Tables as CSV files that a spreadsheet reads as they were meant."""

import csv
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from napari_restore.contract import Row

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def columns(rows: Sequence[Row]) -> list[str]:
    """Return the keys of all rows, in the order in which they first appear."""
    return list(dict.fromkeys(key for row in rows for key in row))


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    """Write rows, whole or not at all. Text that would run as a formula gets a leading ``'``."""
    with TemporaryDirectory(dir=path.parent, prefix=".restoring-") as folder:
        draft = Path(folder, "draft")
        # The mark tells Excel that this is UTF-8. A file name need not be valid in it.
        with draft.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as file:
            writer = csv.DictWriter(file, columns(rows))
            writer.writeheader()
            writer.writerows({key: _as_text(value) for key, value in row.items()} for row in rows)
        draft.replace(path)


def read_csv(path: Path) -> list[Row]:
    """Return the rows of a file that `write_csv` wrote, as text."""
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        return list(csv.DictReader(file))


def _as_text(value: object) -> object:
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value
