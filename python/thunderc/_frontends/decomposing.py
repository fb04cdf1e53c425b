"""Offering an exported program to the compiler, decomposed if need be.

Only decomposing spells out the casts within composite operations, the strides that `vmap` gives, and
composite operations that the compiler lacks.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import torch
from torch._guards import detect_fake_mode
from torch.export import ExportedProgram
from torch.fx.node import map_arg
from torch.utils import _pytree as pytree

from .._compiler import Refusal
from .modes import Modes
from .nodes import tensors_of, value_of

T = TypeVar("T")


def _dtypes(value: Any) -> list[torch.dtype]:
    return [each.dtype for each in pytree.tree_leaves(value) if isinstance(each, torch.Tensor)]


def _gives_its_dtypes(program: ExportedProgram) -> bool:
    """Whether each operator, run on fake tensors in the present modes, gives the dtypes that it did."""
    for node in program.graph.nodes:
        if not isinstance(node.target, torch._ops.OpOverload) or not (results := tensors_of(node)):
            continue
        args, kwargs = map_arg((node.args, node.kwargs), value_of)
        mode: Any = detect_fake_mode(results)
        # The former would change the examples.
        if torch.Tag.inplace_view in node.target.tags or not (mode and mode.shape_env):
            continue
        try:
            with mode, mode.shape_env.suppress_guards(), mode.shape_env.ignore_fresh_unbacked_symbols():
                if _dtypes(node.target(*args, **kwargs)) != _dtypes(results):
                    return False
        except RuntimeError:
            continue
    return True


def _likely_modes(program: ExportedProgram) -> Iterator[Modes]:
    """A program may be saved after the autocast or the default dtype that it was exported under has ended."""
    yield (now := Modes.current())
    tensors = [each for each in tensors_of(*program.graph.nodes) if each.is_floating_point()]
    for device, dtype in dict.fromkeys((each.device.type, each.dtype) for each in tensors):
        if dtype.itemsize == 2:
            yield now._replace(autocast=((device, dtype),))
        yield now._replace(default_dtype=dtype)


def _modes_of(program: ExportedProgram) -> Modes:
    for modes in _likely_modes(program):
        with modes.entered():
            if _gives_its_dtypes(program):
                return modes
    return Modes.current()


def _has_modes(program: ExportedProgram) -> bool:
    """Whether it has a region under autocast, or a `vmap`."""
    return any(
        getattr(node.target, "__name__", "") == "_add_batch_dim"
        or (node.target is torch.ops.higher_order.wrap_with_autocast and node.args[2])
        for node in program.graph.nodes
    )


def offer(program: ExportedProgram, build: Callable[[ExportedProgram], T]) -> T:
    """Gives what `build` does for the program, or if the compiler refuses that, for its decomposition."""
    refusal = None
    if not Modes.current().autocast and not _has_modes(program):
        try:
            return build(program)
        except Refusal as error:
            refusal = error
    with torch.no_grad(), _modes_of(program).entered():
        try:
            decomposed = program.run_decompositions({})
        except Exception as error:
            raise refusal or Refusal(f"PyTorch cannot decompose the program: {error}") from error
        return build(decomposed)
