"""Calls libraries that thunderc compiled, on torch tensors or NumPy arrays.

Importing it does not import torch. The subpackages do, so they are imported when first used.
"""

import os
import sysconfig
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if sysconfig.get_config_var("Py_GIL_DISABLED"):
    # It would find the native module, whose stable ABI it does not have, and crash.
    raise ImportError("thunderc does not work in a free-threaded Python; use a build with the GIL")

from ._errors import (
    ArgumentError,
    AssertionFailedError,
    BusyError,
    CompileError,
    DeviceError,
    DivisionByZeroError,
    Error,
    GuardError,
    IncompleteCallError,
    IndexOutOfRangeError,
    LoadError,
    OperatorError,
    OutOfMemoryError,
    SpeculationError,
    TraceError,
    UnsupportedMachineError,
)
from ._fallbacks import Fallback, fallbacks
from ._native import Function
from ._pickling import Origin
from ._signature import TensorSpec

if TYPE_CHECKING:
    from torch.export import ExportedProgram

    from ._frontends.compiled import Compiled
    from ._speculation.function import Speculation

__all__ = [
    "ArgumentError",
    "AssertionFailedError",
    "BusyError",
    "CompileError",
    "DeviceError",
    "DivisionByZeroError",
    "Error",
    "Fallback",
    "Function",
    "GuardError",
    "IncompleteCallError",
    "IndexOutOfRangeError",
    "LoadError",
    "OperatorError",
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
    path: str | os.PathLike[str],
    *,
    threads: int = 0,
    weights: str | os.PathLike[str] | None = None,
    verify: bool = True,
    operators: Mapping[str, Callable[..., Any]] | None = None,
) -> Function:
    """Opens the library at `path`, and returns its program as a function.

    The function takes its arguments by position, nested and ordered as in the trace, and returns what
    the trace returns. It runs on `threads` threads; with 0, on as many as PyTorch or OpenMP is set to.
    `weights` names a file of external weights, to use instead of the one beside the library.
    With `verify`, the weights are read once now, and checked against their checksum.
    `operators` has functions for custom operators, by names such as "mylib::scale". Any other is looked
    for in `torch.ops`. The function can be pickled, for a process that sees the same files.
    """
    return Origin(path, weights, threads, verify, dict(operators or {})).load()


def save(program: "ExportedProgram", folder: str | os.PathLike[str]) -> tuple[Path, Path]:
    """Writes `model.trace` and `weights.safetensors` into `folder`, and returns their paths.

    The trace has the program's ranges, guards, constant arguments and writes. The weights are its parameters,
    buffers and constant tensors, under the trace's names for them. What the compiler would refuse raises
    CompileError.
    """
    from ._frontends.saving import save_program

    return save_program(program, Path(folder))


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
    from ._frontends.options import Options
    from ._speculation.function import Speculation

    return Speculation(function, recompile, every, Options(flags))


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
    quantize: str | None = None,
    calibration: Iterable[Sequence[Any]] = (),
) -> "Compiled":
    """Exports a module or a function for these example arguments, compiles it whole, and loads it.

    The result is called as `model` is, without gradients. `dynamic_shapes` is as for `torch.export.export`.
    With `weights`, the parameters and buffers that the program only reads are compiled in; without, each call
    reads them from `model`. `save` names a folder for the trace, the weights and the library.
    `quantize` is "int8" or "int4". `calibration` has sample inputs for it, each a tuple like `args`, and a
    dict like `kwargs` as its last item if there are any.
    """
    if not isinstance(args, tuple | list):
        raise TypeError(f"args is a {type(args).__name__}, expected a tuple of example arguments")
    from ._frontends.compiled import Compiled
    from ._frontends.options import Options
    from ._frontends.quantization import Quantization

    examples, folder = (tuple(args), dict(kwargs or {})), None if save is None else Path(save)
    options = Options(flags, threads, quantization=Quantization.of(quantize, calibration, examples, weights))
    return Compiled(model, examples, dynamic_shapes, options, weights, folder)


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
