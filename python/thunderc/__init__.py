"""Calls libraries that thunderc compiled, on torch tensors or NumPy arrays.

Importing it does not import torch. The subpackages do, so they are imported when first used.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ._errors import (
    ArgumentError,
    AssertionFailedError,
    CompileError,
    DeviceError,
    DivisionByZeroError,
    Error,
    GuardError,
    IndexOutOfRangeError,
    LoadError,
    OutOfMemoryError,
    SpeculationError,
    TraceError,
    UnsupportedMachineError,
)
from ._fallbacks import Fallback, fallbacks
from ._native import Function
from ._saving import save
from ._signature import TensorSpec

if TYPE_CHECKING:
    from ._frontends.exporting import Compiled
    from ._speculation.function import Speculation

__all__ = [
    "ArgumentError",
    "AssertionFailedError",
    "CompileError",
    "DeviceError",
    "DivisionByZeroError",
    "Error",
    "Fallback",
    "Function",
    "GuardError",
    "IndexOutOfRangeError",
    "LoadError",
    "OutOfMemoryError",
    "SpeculationError",
    "TensorSpec",
    "TraceError",
    "UnsupportedMachineError",
    "compile",
    "fallbacks",
    "load",
    "register_backend",
    "save",
    "speculate",
    "thunder_executor",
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


def speculate(
    function: Callable[..., Any], *, recompile: bool = False, every: int = 1, flags: Sequence[str] = ()
) -> "Speculation":
    """Returns a function that traces and compiles `function` on its first call, and then runs the library.

    Before a later call runs, `function` is replayed on tensors with no data, and compared with the trace. A
    difference raises SpeculationError, or with `recompile`, leads to a new trace. With `every=N`, only one
    call in N is validated, and any whose arguments differ by more than their data. `flags` go to thunderc.
    """
    if every < 1:
        raise ValueError(f"every is {every}, expected 1 or more")
    from ._speculation.function import Speculation

    return Speculation(function, recompile, every, flags)


def compile(
    model: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    weights: bool = True,
    save: str | os.PathLike[str] | None = None,
    flags: Sequence[str] = (),
    threads: int = 0,
) -> "Compiled":
    """Exports a module or a function for these example arguments, compiles it whole, and loads it.

    The result is called as `model` is, without gradients. `dynamic_shapes` is as for `torch.export.export`.
    With `weights`, the parameters and buffers that the program only reads are compiled in; without, each call
    reads them from `model`. `save` names a folder for the trace, the weights and the library.
    """
    from ._frontends.exporting import export_and_load
    from ._frontends.options import Options

    return export_and_load(
        model, (args, kwargs or {}), dynamic_shapes, Options(flags, threads), weights, save
    )


def register_backend() -> None:
    """Makes `torch.compile(model, backend="thunderc")` work where this package is not installed."""
    from ._frontends.backend import register

    register()


def thunder_executor(*, flags: Sequence[str] = (), threads: int = 0, fallback: bool = True) -> Any:
    """Returns an executor for `thunder.jit(function, executors=[...])`.

    Without `fallback`, an operation that would run in eager PyTorch raises CompileError.
    """
    from ._frontends.options import Options
    from ._frontends.thunder import Executor

    return Executor(Options(flags, threads, fallback))
