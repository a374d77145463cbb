"""Small files that appear whole or not at all."""

from pathlib import Path
from tempfile import TemporaryDirectory


def write_whole(path: Path, content: bytes) -> None:
    """Write a draft beside `path`, and rename it."""
    with TemporaryDirectory(dir=path.parent, prefix=".restoring-") as folder:
        draft = Path(folder, "draft")
        draft.write_bytes(content)
        draft.replace(path)
