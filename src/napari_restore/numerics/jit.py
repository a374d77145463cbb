"""Compilation settings for all numba kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])


def kernel(function: FunctionT) -> FunctionT:
    """Compile a serial kernel that releases the GIL, so that threads can run it side by side.

    numba's own parallel mode is not used: its default layer aborts the process when two threads
    enter it. The cache notices edits to a kernel's own file only; after editing a function that
    kernels in other files call, run ``make clean``.
    """
    options: dict[str, Any] = {
        "nogil": True,
        "fastmath": {"contract", "reassoc", "nsz", "arcp"},
        "error_model": "numpy",
    }
    try:
        return cast(FunctionT, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no writable cache folder
        return cast(FunctionT, numba.njit(**options)(function))
