"""Offering an exported program to the compiler, decomposed if need be.

Only decomposing spells out the strides that `vmap` gives, composite operations that the compiler lacks,
and those of which autocast casts only some steps.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import torch
from torch._guards import detect_fake_mode
from torch.export import ExportedProgram
from torch.export._remove_effect_tokens_pass import _remove_effect_tokens
from torch.export.graph_signature import OutputKind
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


def _has_vmap(program: ExportedProgram) -> bool:
    return any(getattr(node.target, "__name__", "") == "_add_batch_dim" for node in program.graph.nodes)


def _result_dtypes(program: ExportedProgram) -> list[torch.dtype]:
    specs, results = program.graph_signature.output_specs, program.graph.output_node().args[0]
    pairs = zip(specs, map_arg(results, value_of), strict=True)
    return _dtypes([value for spec, value in pairs if spec.kind == OutputKind.USER_OUTPUT])


def offer(program: ExportedProgram, build: Callable[[ExportedProgram], T]) -> T:
    """Gives what `build` does for the program, or if the compiler refuses that, for its decomposition."""
    refusal = None
    if not _has_vmap(program):
        try:
            return build(program)
        except Refusal as error:
            refusal = error
    with torch.no_grad(), _modes_of(program).entered():
        try:
            decomposed = _remove_effect_tokens(program.run_decompositions({}))
        except Exception as error:
            raise refusal or Refusal(f"PyTorch cannot decompose the program: {error}") from error
        if _result_dtypes(decomposed) != _result_dtypes(program):
            raise refusal or Refusal("PyTorch loses autocast's casts when it decomposes the program")
        return build(decomposed)
