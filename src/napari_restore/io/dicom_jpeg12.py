"""A pydicom plugin for 12-bit lossy JPEG, for which pydicom's only decoder is under the GPL."""

import imagecodecs
from pydicom.pixels.decoders.base import DecodeRunner, JPEGExtended12BitDecoder
from pydicom.uid import JPEGExtended12Bit

DECODER_DEPENDENCIES = {JPEGExtended12Bit: ("imagecodecs",)}


def register() -> None:
    """Have pydicom try this decoder after its own."""
    JPEGExtended12BitDecoder.add_plugin("napari-restore", (__name__, "decode_frame"))


def is_available(uid: str) -> bool:
    """Tell pydicom which transfer syntax this decodes."""
    return uid in DECODER_DEPENDENCIES


def decode_frame(source: bytes, runner: DecodeRunner) -> bytes:
    """Return the values of a frame."""
    return imagecodecs.jpeg8_decode(source).tobytes()
