"""Exporting a module or a function, and calling its library as one would call it."""

import contextlib
import inspect
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from torch.utils import _pytree as pytree

from .._cache import load_cached
from .._compiler import Refusal
from .._constants import is_same_constant
from .._errors import ArgumentError, CompileError, GuardError
from .._native import Function
from .._saving import write_safetensors
from .graphs import print_program
from .layouts import recorded_layouts
from .nodes import CPU, source_of, tensors_of, why_no_device, why_unprintable
from .options import Options
from .size_guards import SizeGuards

State = dict[str, torch.Tensor]
"""Parameters, buffers and constant tensors, by the trace's names for them."""


def _as_module(model: Callable[..., Any]) -> Any:
    if isinstance(model, torch.nn.Module):
        return model
    # Export reads the signature, which a builtin such as torch.sin lacks.
    forward = (lambda *args, **kwargs: model(*args, **kwargs)) if inspect.isbuiltin(model) else model
    return type("Function", (torch.nn.Module,), {"forward": staticmethod(forward)})()


def _kept_apart(examples: Any) -> Any:
    """Export would take one tensor that is given twice for one argument."""
    seen: set[int] = set()

    def own(tensor: torch.Tensor) -> torch.Tensor:
        is_new = id(tensor) not in seen
        seen.add(id(tensor))
        return tensor if is_new else tensor.clone()

    return pytree.tree_map_only(torch.Tensor, own, examples)


def _device_of(program: ExportedProgram) -> torch.device:
    for node in program.graph.nodes:
        if node.op == "call_function" and (reason := why_unprintable(node)):
            raise CompileError(f"{source_of(node) or 'the program'}: cannot compile {node.target}: {reason}")
    # A library takes arguments from the host, but makes all of its results in one place.
    results = tensors_of(*program.graph.output_node().all_input_nodes)
    if reason := why_no_device(results, "results"):
        raise CompileError(f"cannot compile the program: {reason}")
    return results[0].device if results else CPU


def _apart_from(state: State, written: set[str]) -> State:
    """What shares no memory with a tensor that the program writes to."""
    storages = {state[name].untyped_storage().data_ptr() for name in written if name in state}
    return {name: each for name, each in state.items() if each.untyped_storage().data_ptr() not in storages}


def _may_overlap(*tensors: Any) -> bool:
    if not all(isinstance(each, torch.Tensor) and each.numel() for each in tensors):
        return False
    last = (each[(-1,) * each.dim()].data_ptr() + each.element_size() for each in tensors)
    return bool(max(each.data_ptr() for each in tensors) < min(last))


class Compiled:
    """What `thunderc.compile` returns. `library` is the compiled `trace`, with flat arguments and results."""

    def __init__(
        self, program: ExportedProgram, options: Options, weights: bool, folder: Path | None
    ) -> None:
        inputs, outputs = program.graph_signature.input_specs, program.graph_signature.output_specs
        tensors = {**program.state_dict, **program.constants}
        state = {spec.arg.name: tensors[spec.target] for spec in inputs if spec.target in tensors}
        # A decomposed program does not write, but returns the new values before its results.
        names = {spec.target or spec.arg.name: spec.arg.name for spec in inputs}
        updated = [names[spec.target or ""] for spec in outputs if spec.kind != OutputKind.USER_OUTPUT]

        self.trace, self._guards = print_program(program.graph_module), SizeGuards(program)
        self._flags = [*self._guards.flags, *options.flags_for(_device_of(program))]
        self._threads = options.threads
        bound = _apart_from(state, set(updated)) if weights else {}
        try:
            self.library = self._load(bound, folder)
        except Refusal:
            if not bound:
                raise
            # Perhaps the program writes to one of them.
            specs = self._load({}, None).arguments
            bound = _apart_from(state, {*updated, *(s.name for s in specs if getattr(s, "written", False))})
            self.library = self._load(bound, folder)

        self._state = [tensor for name, tensor in state.items() if name not in bound]
        arguments = [spec.arg.name for spec in inputs if spec.arg.name not in bound]
        self._updated = list(map(arguments.index, updated))
        given = [spec.arg for spec in inputs if spec.kind == InputKind.USER_INPUT]
        self._constants = [(k, arg) for k, arg in enumerate(given) if isinstance(arg, ConstantArgument)]
        self._in_spec, self._out_spec = program.call_spec
        self._keywords = list(pytree.tree_unflatten(given, self._in_spec)[1])

    def _load(self, weights: State, folder: Path | None) -> Function:
        with tempfile.TemporaryDirectory(prefix="thunderc-") as scratch:
            file = Path(scratch, "weights.safetensors")
            write_safetensors(weights, file)
            flags = [*self._flags, "--weights", str(file)] if weights else self._flags
            library = load_cached(self.trace, flags, self._threads, folder and folder / "model.so")
            if folder:
                (folder / "model.trace").write_text(self.trace, encoding="utf-8")
                shutil.move(file, folder / file.name)
        return library

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        ordered = {name: kwargs[name] for name in self._keywords if name in kwargs} | kwargs
        given, spec = pytree.tree_flatten((args, ordered))
        if spec != self._in_spec:
            expected = pytree.treespec_pprint(self._in_spec)
            raise ArgumentError(f"(args, kwargs) is {pytree.treespec_pprint(spec)}, expected {expected}")
        for k, constant in self._constants:
            if not is_same_constant(given[k], constant.value):
                raise GuardError(f"{constant.name}: value is {given[k]!r}, expected {constant.value!r}")
        self._guards.check(given)
        arguments = [*self._state, *given]
        for k in self._updated:
            if any(_may_overlap(arguments[k], other) for other in arguments[:k] + arguments[k + 1 :]):
                raise ArgumentError("a decomposed program's written argument may share memory with no other")
        results = self.library(*arguments)
        for k, value in zip(self._updated, results, strict=False):
            arguments[k].detach().copy_(value)
        return pytree.tree_unflatten(results[len(self._updated) :], self._out_spec)


def export_and_load(
    model: Callable[..., Any],
    examples: tuple[Sequence[Any], Mapping[str, Any]],
    dynamic_shapes: Any,
    options: Options,
    weights: bool,
    save: str | os.PathLike[str] | None,
) -> Compiled:
    if not isinstance(examples[0], tuple | list):
        raise TypeError(f"args is a {type(examples[0]).__name__}, expected a tuple of example arguments")
    if folder := None if save is None else Path(save):
        folder.mkdir(parents=True, exist_ok=True)
    args, kwargs = _kept_apart((tuple(examples[0]), dict(examples[1])))
    with torch.no_grad():
        module = _as_module(model)
        with recorded_layouts(module):
            program = torch.export.export(module, args, kwargs, dynamic_shapes=dynamic_shapes)
        # Only decomposing spells out the casts of autocast, or a composite operation that the compiler lacks.
        if not any(map(torch.is_autocast_enabled, ("cpu", "cuda"))):
            with contextlib.suppress(Refusal):
                return Compiled(program, options, weights, folder)
        return Compiled(program.run_decompositions({}), options, weights, folder)
