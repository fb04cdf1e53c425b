"""Calling a model's library as one would call the model."""

import contextlib
import functools
import tempfile
import threading
import weakref
from collections.abc import Callable, Container, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree

from .._errors import ArgumentError, CompileError, GuardError
from .._keywords import check_keywords
from .._native import Function
from .contract import print_program
from .decomposing import offer
from .graphs import declare_operators
from .model import Model
from .nodes import CPU, source_of, tensors_of, why_no_device
from .options import Options
from .places import LiveTensors, Places, identify
from .saving import keep
from .small_sizes import SmallSizes
from .weights import State, state_of, weights_of, write_safetensors

_MAX_VARIANTS = 16
"""How many further exports the calls with sizes of 0 and 1 may cause, for each choice of such sizes."""

Freeze = Callable[[State, Mapping[str, str]], State]
"""Picks the values to compile in, from the tensors that could be and their keys."""


def _device_of(program: ExportedProgram) -> torch.device:
    # A library takes arguments from the host, but makes all of its results in one place.
    results = tensors_of(*program.graph.output_node().all_input_nodes)
    if reason := why_no_device(results, "results"):
        raise CompileError(f"cannot compile the program: {reason}")
    return results[0].device if results else CPU


def _keys_of(places: Places, tensors: State) -> dict[str, str]:
    """Names that hold from one export to the next: a place in the model, or else an address."""
    return {
        name: places.path_to(found[0]) if (found := places.of(tensor)) else str(identify(tensor))
        for name, tensor in tensors.items()
    }


def _require_places(program: ExportedProgram, places: Places, names: Container[str]) -> None:
    """A call has to find these tensors anew, unless the program makes them, as with `torch.tensor`."""
    state = state_of(program)
    for node in program.graph.find_nodes(op="placeholder"):
        users = [each for each in node.users if each.target is not torch.ops.aten.lift_fresh_copy.default]
        if users and node.name in names and not places.of(tensor := state[node.name]):
            raise CompileError(
                f"{source_of(users[0]) or 'the program'}: cannot find where the model keeps a tensor "
                f"of shape {list(tensor.shape)}, so a call would not see it replaced; make it a buffer"
            )


class _Variant:
    """The library of one export. `live` names the model's tensors that are its first arguments."""

    def __init__(
        self,
        program: ExportedProgram,
        places: Places,
        options: Options,
        freeze: Freeze | None,
        folder: Path | None = None,
    ) -> None:
        # Sizes of 1 get an export of their own here, but not where the saved files go.
        self.trace, device = print_program(program, takes_ones=not folder), _device_of(program)
        state = state_of(program)
        self.keys, self.weights = _keys_of(places, state), State()
        flags = declare_operators(program.graph_module)
        if freeze:
            self.weights = freeze(
                weights_of(program, lambda: options.load(self.trace, device, flags)), self.keys
            )
        with tempfile.TemporaryDirectory(prefix="thunderc-") as scratch, contextlib.ExitStack() as stack:
            file = Path(scratch, "weights.safetensors")
            write_safetensors(self.weights, file)
            flags += ["--weights", str(file)] if self.weights else []
            if self.weights and options.quantization:
                flags += stack.enter_context(options.quantization.flags_for(program))
            self.library = options.load(self.trace, device, flags, folder and folder / "model.so")
            if folder:
                keep(self.trace, file, folder)

        signature, arguments = program.graph_signature, self.library.arguments
        given = sum(spec.kind == InputKind.USER_INPUT for spec in signature.input_specs)
        self.live = [spec.name for spec in arguments[: max(len(arguments) - given, 0)]]
        self.state = LiveTensors(places, [state[name] for name in self.live])
        self._structure = program.call_spec.out_spec

    def takes(self, given: Sequence[Any]) -> bool:
        with contextlib.suppress(ArgumentError, GuardError):
            return self.library.workspace_size_for(*self.state(), *given) >= 0
        return False

    def run(self, arguments: list[Any]) -> Any:
        return pytree.tree_unflatten(self.library(*arguments), self._structure)


class _Libraries:
    """Stands for a library, but leaves its calls to a function."""

    def __init__(self, library: Function, call: Callable[..., Any], seed: Callable[[int], None]) -> None:
        self._library, self._call, self.seed = library, call, seed

    def __getattr__(self, name: str) -> Any:
        return getattr(self._library, name)

    def __call__(self, *arguments: Any) -> Any:
        return self._call(*arguments)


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
            self._main = self._build(program, (lambda state, _: state) if weights else None, folder)
        self.trace = self._main.trace
        self._structure, self._keywords = program.call_spec.in_spec, list(examples[1])

        self._small = SmallSizes(program, pytree.tree_leaves(examples))
        self._classify = functools.lru_cache(1024)(self._small.classify)
        self._variants: dict[tuple[int, ...], list[_Variant]] = {}
        self._chosen: dict[tuple[int, ...], _Variant] = {}
        self._seed: int | None = None
        # While it is exported, the model holds fake tensors.
        self._lock = threading.Lock()
        self._frozen: Any = self._remember_weights() if weights and self._small.are_possible else None
        # Only a tensor that lives keeps its address.
        self._main.weights = self._main.weights if self._frozen else {}

    @property
    def library(self) -> Any:
        library = self._main.library
        return _Libraries(library, self._call_flat, self._reseed) if self._small.are_possible else library

    def _reseed(self, seed: int) -> None:
        with self._lock:
            self._seed = seed
            self._main.library.seed(seed)
            for kind, variants in self._variants.items():
                for variant in variants:
                    self._seed_variant(kind, variant)

    def _seed_variant(self, kind: tuple[int, ...], variant: _Variant) -> None:
        """Each gets other numbers."""
        if self._seed is not None:
            variant.library.seed(hash((self._seed, kind, self._variants[kind].index(variant))))

    def _build(self, program: ExportedProgram, freeze: Freeze | None, folder: Path | None = None) -> _Variant:
        places = self._model.places()

        def build(each: ExportedProgram) -> _Variant:
            # Without weights it is known at once which tensors stay arguments, before any file is written.
            _require_places(each, places, () if freeze else state_of(each))
            variant = _Variant(each, places, self._options, freeze, folder)
            _require_places(each, places, variant.live)
            return variant

        return offer(program, build)

    def _remember_weights(self) -> Any:
        """A later export needs the same values, whatever has become of the model's. They wait on disk."""
        main, file = self._main, tempfile.TemporaryFile(prefix="thunderc-")  # noqa: SIM115
        weakref.finalize(self, file.close)
        frozen = {main.keys[name]: each for name, each in main.weights.items() if name not in main.live}
        torch.save({key: each.detach().as_subclass(torch.Tensor) for key, each in frozen.items()}, file)
        return file

    def _freeze_again(self, state: State, keys: Mapping[str, str]) -> State:
        self._frozen.seek(0)
        values = torch.load(self._frozen, "cpu", weights_only=True)
        return {name: values[keys[name]] for name in state if keys[name] in values}

    def _export_for(self, given: Sequence[Any]) -> _Variant:
        with self._model.as_it_was():
            try:
                program = self._model.export(*self._small.examples_like(given))
            except Exception as error:
                raise ArgumentError(f"the model fails at these sizes: {error}") from error
            variant = self._build(program, self._freeze_again if self._frozen else None)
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
                if len(variants) == _MAX_VARIANTS:
                    raise GuardError(f"the model has taken {_MAX_VARIANTS} other ways at such small sizes")
                variants.append(variant := self._export_for(given))
                self._seed_variant(kind, variant)
            self._chosen[sizes] = variant
        return self._chosen[sizes]

    def _call_flat(self, *arguments: Any) -> Any:
        """Another export may read other tensors of the model's than the first, or in another order."""
        main = self._main
        given = arguments[len(main.live) :]
        with self._lock:
            if (variant := self._choose(given)) is not main:
                passed = dict(zip(map(main.keys.get, main.live), arguments, strict=False))
                keys = map(variant.keys.get, variant.live)
                arguments = (*map(passed.get, keys, variant.state()), *given)
        return variant.library(*arguments)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        ordered = {name: kwargs[name] for name in self._keywords if name in kwargs} | kwargs
        given, structure = pytree.tree_flatten((args, ordered))
        if structure != self._structure:
            check_keywords(kwargs, self._keywords)
            expected = pytree.treespec_pprint(self._structure)
            raise ArgumentError(f"(args, kwargs) is {pytree.treespec_pprint(structure)}, expected {expected}")
        with self._lock:
            variant = self._choose(given)
            state = variant.state()
        return variant.run([*state, *given])
