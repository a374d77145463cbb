"""Tables as CSV files that a spreadsheet reads as they were meant."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from napari_restore.atomic import write_whole
from napari_restore.contract import Row

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def columns(rows: Sequence[Row]) -> list[str]:
    """Return the keys of all rows, in the order in which they first appear."""
    return list(dict.fromkeys(key for row in rows for key in row))


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    """Write rows, whole or not at all. Text that would run as a formula gets a leading ``'``."""
    text = io.StringIO(newline="")
    writer = csv.DictWriter(text, columns(rows))
    writer.writeheader()
    writer.writerows({key: _as_text(value) for key, value in row.items()} for row in rows)
    # The mark tells Excel that this is UTF-8. A file name need not be valid in it.
    write_whole(path, text.getvalue().encode("utf-8-sig", "backslashreplace"))


def read_csv(path: Path) -> list[Row]:
    """Return the rows of a file that `write_csv` wrote, as text."""
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        return list(csv.DictReader(file))


def _as_text(value: object) -> object:
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value
