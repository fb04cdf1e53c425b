"""Running a library in place of a function, for as long as the function agrees with it."""

import functools
import types
from collections.abc import Callable
from typing import Any

from torch.utils import _pytree as pytree

from .._constants import is_same_constant
from .._errors import SpeculationError
from .._frontends.graphs import print_graph
from .._frontends.nodes import CPU
from .._frontends.options import Options
from .._native import Function
from .recording import Origin, Recording, record
from .replay import replay
from .shadows import Call, DryRun, Shadow

_LIBRARIES_KEPT = 16


def _run(recording: Recording, library: Function, call: Call) -> Any:
    inputs = {
        origin: call.tensors.get(origin.path, origin.captured) if origin.literal is None else origin.literal
        for origin in recording.inputs
    }
    computed = iter(library(*inputs.values()))

    def deliver(result: Any) -> Any:
        if not isinstance(result, Origin):
            return result
        tensor = next(computed)
        # As in eager, an input that is returned is the very same object.
        return inputs[result] if result in inputs else tensor.to(result.layout.device)

    return pytree.tree_unflatten(list(map(deliver, recording.results)), recording.structure)


class Speculation:
    """What `thunderc.speculate` returns. `traces` counts how often the function has been traced."""

    def __init__(self, function: Callable[..., Any], recompile: bool, every: int, options: Options) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._recompile, self._every = function, recompile, every
        # A function that goes back to what it did before is traced again, but not compiled again.
        self._compile = functools.lru_cache(_LIBRARIES_KEPT)(
            lambda trace, device, _: options.load(trace, device, ["--no-random"])
        )
        self._guess: tuple[Recording, Function] | None = None
        self._validated_for: list[Any] | None = None
        self._calls_on_trust = 0
        self.traces = 0

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if DryRun.is_active():
            return self._function(*args, **kwargs)
        call = Call(args, kwargs)
        summary = call.summary() if self._every > 1 else None
        guess, validated_for = self._guess, self._validated_for
        if guess and self._calls_on_trust > 0 and is_same_constant(summary, validated_for):
            self._calls_on_trust -= 1
        else:
            # A guess that has failed is not trusted again until it passes.
            self._calls_on_trust = 0
            guess = self._guess = self._validate(guess, call) if guess else self._trace(call)
            self._validated_for, self._calls_on_trust = summary, self._every - 1
        return _run(*guess, call)

    def _validate(self, guess: tuple[Recording, Function], call: Call) -> tuple[Recording, Function]:
        try:
            replay(guess[0], self._function, call)
            return guess
        except SpeculationError:
            if not self._recompile:
                raise
        return self._trace(call)

    def _record(self, call: Call) -> Recording:
        """Keeps two arguments apart even if they are one tensor now, unless the function can tell."""
        shadows = {path: Shadow.of_input(each) for path, each in call.tensors.items()}
        recording = record(self._function, call, shadows)
        shared = {tensor: shadows[path] for path, tensor in call.tensors.items()}
        try:
            if len(shared) < len(shadows):
                replay(recording, self._function, call)
            return recording
        except SpeculationError:
            return record(self._function, call, {path: shared[each] for path, each in call.tensors.items()})

    def _trace(self, call: Call) -> tuple[Recording, Function]:
        recording = self._record(call)
        origins = [*recording.inputs, *(each for each in recording.results if isinstance(each, Origin))]
        device = next((each.layout.device for each in origins if each.layout.device.type == "cuda"), CPU)
        library = self._compile(print_graph(recording.graph), device, recording.settings)
        self.traces += 1
        return recording, library
