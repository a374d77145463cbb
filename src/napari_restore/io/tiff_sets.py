"""Opening a TIFF image whose planes, or whose description, are spread over several files."""

from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

from tifffile import TiffFile

_COMPANIONS = (".ome", ".xml")


def open_tiff(path: Path) -> TiffFile:
    """Open the whole image that a file holds, or holds a part of."""
    with ExitStack() as opened:
        tiff = opened.enter_context(TiffFile(path))
        master = _master(tiff, path)
        if master is None and not _is_appended(tiff):
            opened.pop_all()
            return tiff
    if master is None:
        return TiffFile(path, is_shaped=False)
    if master.suffix.lower() in _COMPANIONS:
        return TiffFile(path, omexml=_description(master))
    return TiffFile(master)


def files_of(path: Path) -> set[Path]:
    """Return the files that hold the planes of a file's images."""
    with open_tiff(path) as tiff:
        pages = [p for s in tiff.series for p in (s if s.is_multifile else [s.keyframe]) if p]
        return {Path(page.parent.filehandle.path) for page in pages}


def missing_files(tiff: TiffFile) -> list[str]:
    """Return the names that OME's description gives to other files, where there are none."""
    root = ome_root(tiff)
    if root is None:
        return []
    others = (e for e in root.iterfind(".//{*}UUID[@FileName]") if e.text != root.get("UUID"))
    names = dict.fromkeys(element.attrib["FileName"] for element in others)
    return [name for name in names if not Path(tiff.filehandle.dirname, name).exists()]


def ome_root(tiff: TiffFile) -> ElementTree.Element | None:
    """Return OME's description, if the file has one that can be parsed."""
    try:
        return ElementTree.fromstring(tiff.ome_metadata or "")
    except ElementTree.ParseError:
        return None


def _master(tiff: TiffFile, path: Path) -> Path | None:
    """Find the file that describes this one, which tifffile does not look for."""
    root = ome_root(tiff) if "BinaryOnly" in (tiff.ome_metadata or "") else None
    link = None if root is None else root.find("{*}BinaryOnly")
    master = None if link is None else path.parent / Path(link.get("MetadataFile", "")).name
    if master is None or not master.is_file():
        return None
    # An edited copy may have kept the link, without being one of the set.
    root = ElementTree.fromstring(_description(master) or "<OME/>")
    names = {Path(each.attrib["FileName"]).name for each in root.iterfind(".//{*}UUID[@FileName]")}
    return master if path.name in names else None


def _description(master: Path) -> str | None:
    if master.suffix.lower() in _COMPANIONS:
        return master.read_text("utf-8")
    with TiffFile(master) as tiff:
        return tiff.ome_metadata


def _is_appended(tiff: TiffFile) -> bool:
    """Tell whether a script wrote a stack plane by plane, of which tifffile makes a series each."""
    if not tiff.is_shaped or len(tiff.series) < 2:
        return False
    first = tiff.series[0]
    return all(facts.keys() == {"shape"} for facts in tiff.shaped_metadata or ()) and all(
        (series.shape, series.dtype) == (first.keyframe.shape, first.dtype)
        and series.keyframe.resolution == first.keyframe.resolution
        for series in tiff.series
    )
