"""The units that files name, as micrometres and seconds."""

import math
from collections.abc import Mapping

_MICROMETRES = {
    **dict.fromkeys(("pm", "picometer"), 1e-6),
    **dict.fromkeys(("å", "angstrom"), 1e-4),
    **dict.fromkeys(("nm", "nanometer"), 1e-3),
    **dict.fromkeys(("µm", "μm", "um", "\\u00b5m", "micron", "micrometer"), 1.0),
    **dict.fromkeys(("mm", "millimeter"), 1e3),
    **dict.fromkeys(("cm", "centimeter"), 1e4),
    **dict.fromkeys(("in", "inch"), 25400.0),
    **dict.fromkeys(("m", "meter"), 1e6),
}
_SECONDS = {
    **dict.fromkeys(("ns", "nanosecond"), 1e-9),
    **dict.fromkeys(("µs", "μs", "us", "usec", "microsecond"), 1e-6),
    **dict.fromkeys(("ms", "msec", "millisecond"), 1e-3),
    **dict.fromkeys(("s", "sec", "second"), 1.0),
    **dict.fromkeys(("min", "minute"), 60.0),
    **dict.fromkeys(("h", "hr", "hour"), 3600.0),
    **dict.fromkeys(("d", "day"), 86400.0),
}


def converted(letter: str, value: float | str | None, unit: str | None) -> float:
    """Return seconds for axis T and micrometres for any other; 0 if either part is unknown."""
    factors = _SECONDS if letter == "T" else _MICROMETRES
    name = str(unit).lower().replace("metre", "meter")
    return float(value or 0) * factors.get(name, factors.get(name.removesuffix("s"), 0))


def known_steps(steps: Mapping[str, float]) -> dict[str, float]:
    """Leave out the steps that a file gives as 0 or as no number."""
    return {a: abs(float(step)) for a, step in steps.items() if 0 < abs(step) < math.inf}
