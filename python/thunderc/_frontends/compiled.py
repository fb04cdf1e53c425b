"""Calling a model's library as one would call the model."""

import contextlib
import functools
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree

from .._errors import ArgumentError, CompileError, GuardError
from .contract import print_program
from .decomposing import offer
from .model import LiveTensors, Model, identify
from .nodes import CPU, tensors_of, why_no_device
from .options import Options
from .saving import keep
from .small_sizes import SmallSizes
from .weights import State, state_of, weights_of, write_safetensors

_MOST_VARIANTS = 16
"""How many further exports the calls with sizes of 0 and 1 may cause, for each choice of such sizes."""


def _device_of(program: ExportedProgram) -> torch.device:
    # A library takes arguments from the host, but makes all of its results in one place.
    results = tensors_of(*program.graph.output_node().all_input_nodes)
    if reason := why_no_device(results, "results"):
        raise CompileError(f"cannot compile the program: {reason}")
    return results[0].device if results else CPU


class _Variant:
    """The library of one export. `freeze` picks the values to compile in, from those that could be."""

    def __init__(
        self,
        program: ExportedProgram,
        model: Model,
        options: Options,
        freeze: Callable[[State], State] | None,
        folder: Path | None = None,
    ) -> None:
        # Sizes of 1 get an export of their own here, but not where the saved files go.
        self.trace, device = print_program(program, takes_ones=not folder), _device_of(program)
        self.weights = freeze(weights_of(program, lambda: options.load(self.trace, device))) if freeze else {}
        with tempfile.TemporaryDirectory(prefix="thunderc-") as scratch:
            file = Path(scratch, "weights.safetensors")
            write_safetensors(self.weights, file)
            self.library = options.load(
                self.trace, device, file if self.weights else None, folder and folder / "model.so"
            )
            if folder:
                keep(self.trace, file, folder)

        signature, state, arguments = program.graph_signature, state_of(program), self.library.arguments
        given = sum(spec.kind == InputKind.USER_INPUT for spec in signature.input_specs)
        self.live = [spec.name for spec in arguments[: max(len(arguments) - given, 0)]]
        self.state = LiveTensors(model, [state[name] for name in self.live])
        self._structure = program.call_spec.out_spec

    def takes(self, given: Sequence[Any]) -> bool:
        with contextlib.suppress(ArgumentError, GuardError):
            return self.library.workspace_size_for(*self.state(), *given) >= 0
        return False

    def run(self, arguments: list[Any]) -> Any:
        return pytree.tree_unflatten(self.library(*arguments), self._structure)


def _keys_of(model: Model, tensors: State) -> dict[str, str]:
    """Names that hold from one export to the next: a place in the model, or else an address."""
    keys = {}
    for (name, tensor), places in zip(tensors.items(), model.places_of(list(tensors.values())), strict=True):
        keys[name] = f"{id(places[0][0])}.{places[0][1]}" if places else str(identify(tensor))
    return keys


class Compiled:
    """What `thunderc.compile` returns. `library` is the compiled `trace`, with flat arguments and results."""

    def __init__(
        self,
        model: Callable[..., Any],
        examples: Any,
        dynamic_shapes: Any,
        options: Options,
        weights: bool,
        folder: Path | None,
    ) -> None:
        self._model, self._options = Model(model), options
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        with self._model.as_it_was():
            program = self._model.export(examples, dynamic_shapes)
            freeze = (lambda state: state) if weights else None
            self._main = offer(program, lambda each: _Variant(each, self._model, options, freeze, folder))
        self.trace, self.library = self._main.trace, self._main.library
        self._structure, self._keywords = program.call_spec.in_spec, list(examples[1])

        self._small = SmallSizes(program, pytree.tree_leaves(examples))
        self._classify = functools.lru_cache(1024)(self._small.classify)
        self._variants: dict[tuple[int, ...], list[_Variant]] = {}
        self._chosen: dict[tuple[int, ...], _Variant] = {}
        # While it is exported, the model holds fake tensors.
        self._lock = threading.Lock()
        self._frozen: Any = self._remember_weights() if weights and self._small.are_possible else None
        # Only a tensor that lives keeps its address.
        self._main.weights = self._main.weights if self._frozen else {}

    def _remember_weights(self) -> Any:
        """A later export needs the same values, whatever has become of the model's. They wait on disk."""
        frozen = {name: each for name, each in self._main.weights.items() if name not in self._main.live}
        file = tempfile.TemporaryFile(prefix="thunderc-")  # noqa: SIM115
        weakref.finalize(self, file.close)
        keys = _keys_of(self._model, frozen)
        torch.save({key: frozen[name].detach().as_subclass(torch.Tensor) for name, key in keys.items()}, file)
        return file

    def _freeze_again(self, state: State) -> State:
        self._frozen.seek(0)
        values, keys = torch.load(self._frozen, "cpu", weights_only=True), _keys_of(self._model, state)
        return {name: values[key] for name, key in keys.items() if key in values}

    def _export_for(self, given: Sequence[Any]) -> _Variant:
        with self._model.as_it_was():
            try:
                program = self._model.export(*self._small.examples_like(given))
            except Exception as error:
                raise ArgumentError(f"the model fails at these sizes: {error}") from error
            freeze = self._freeze_again if self._frozen else None
            variant = offer(program, lambda each: _Variant(each, self._model, self._options, freeze))
        if written := variant.weights.keys() & variant.live:
            raise GuardError(f"at these sizes the model writes to '{min(written)}', which is compiled in")
        variant.weights = {}
        return variant

    def _choose(self, given: Sequence[Any]) -> _Variant:
        sizes = self._small.sizes_in(given) if self._small.are_possible else None
        # The library says what is wrong with arguments that do not fit.
        if sizes is None or (kind := self._classify(sizes)) is None or not self._small.fit(given):
            return self._main
        if sizes not in self._chosen:
            variants = self._variants.setdefault(kind, [])
            if not (variant := next((each for each in variants if each.takes(given)), None)):
                if len(variants) == _MOST_VARIANTS:
                    raise GuardError(f"the model has taken {_MOST_VARIANTS} other ways at such small sizes")
                variants.append(variant := self._export_for(given))
            self._chosen[sizes] = variant
        return self._chosen[sizes]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        ordered = {name: kwargs[name] for name in self._keywords if name in kwargs} | kwargs
        given, structure = pytree.tree_flatten((args, ordered))
        if structure != self._structure:
            expected = pytree.treespec_pprint(self._structure)
            raise ArgumentError(f"(args, kwargs) is {pytree.treespec_pprint(structure)}, expected {expected}")
        with self._lock:
            variant = self._choose(given)
            state = variant.state()
        return variant.run([*state, *given])
