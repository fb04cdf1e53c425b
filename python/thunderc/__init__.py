"""Calls libraries that thunderc compiled, on torch tensors or NumPy arrays."""

import os

from ._errors import (
    ArgumentError,
    AssertionFailedError,
    DeviceError,
    DivisionByZeroError,
    Error,
    GuardError,
    IndexOutOfRangeError,
    LoadError,
    OutOfMemoryError,
    UnsupportedMachineError,
)
from ._native import Function
from ._signature import TensorSpec

__all__ = [
    "ArgumentError",
    "AssertionFailedError",
    "DeviceError",
    "DivisionByZeroError",
    "Error",
    "Function",
    "GuardError",
    "IndexOutOfRangeError",
    "LoadError",
    "OutOfMemoryError",
    "TensorSpec",
    "UnsupportedMachineError",
    "load",
]


def load(
    path: str | os.PathLike[str], *, threads: int = 0, weights: str | os.PathLike[str] | None = None
) -> Function:
    """Opens the library at `path`, and returns its program as a function.

    The function takes its arguments by position, nested and ordered as in the trace, and returns what
    the trace returns. It runs on `threads` threads; with 0, on as many as PyTorch or OpenMP is set to.
    `weights` names a file of external weights, to use instead of the one beside the library.
    """
    return Function(path, threads, os.fsencode(weights or ""))
