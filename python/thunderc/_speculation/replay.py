"""Checking that a function still does what was recorded."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _pytree as pytree

from .._constants import is_same_constant
from .._errors import SpeculationError
from .recording import Origin, Recording, Step
from .shadows import Call, DryRun, Layout, Settings, Shadow, place


def replay(recording: Recording, function: Callable[..., Any], call: Call) -> None:
    """Raises SpeculationError at the first difference."""
    _Replayer(recording, function).check(call)


class _Replayer(DryRun):
    """While the operands are as recorded, so are the results' layouts: no kernel has to work them out."""

    def __init__(self, recording: Recording, function: Callable[..., Any]) -> None:
        super().__init__()
        self._recording, self._function = recording, function
        self._done = 0
        self._tensors: dict[Origin, torch.Tensor] = {}

    def _differs(self, difference: str, then: Step | None = None) -> Exception:
        name = getattr(self._function, "__name__", type(self._function).__name__)
        traced_at = f" (traced at {then.place})" if then else ""
        return self.fail(
            SpeculationError(f"{place()}: {name} differs from its trace: {difference}{traced_at}")
        )

    def check(self, call: Call) -> None:
        recording = self._recording
        for name, now, then in zip(Settings._fields, Settings.current(), recording.settings, strict=True):
            if now != then:
                raise self._differs(f"the {name.replace('_', ' ')} is {now}, but was {then}")
        returned = self.run(self._function, call, self._bind_inputs(call))
        if self._done < len(recording.steps):
            step = recording.steps[self._done]
            raise self._differs(f"it returns before operation {self._done + 1}, {step.operator}", step)
        results, structure = pytree.tree_flatten(returned)
        if structure != recording.structure:
            now, then = (
                pytree.tree_unflatten([...] * each.num_leaves, each)
                for each in (structure, recording.structure)
            )
            raise self._differs(f"it returns {now}, but returned {then}".replace("Ellipsis", "_"))
        for index, (result, expected) in enumerate(zip(results, recording.results, strict=True)):
            if not self._matches(result, expected):
                raise self._differs(f"result {index} {self._contrast(result, expected)}")

    def _bind_inputs(self, call: Call) -> dict[Any, torch.Tensor]:
        shadows: dict[Any, torch.Tensor] = {}
        by_tensor: dict[torch.Tensor, torch.Tensor] = {}
        for origin in self._recording.inputs:
            if origin.literal is not None:
                continue
            tensor = origin.captured if origin.path is None else call.tensors.get(origin.path)
            if tensor is None:
                raise self._differs(f"{origin.name} is no longer a tensor")
            self._check_layout(origin, tensor)
            if origin.path is not None:
                if tensor not in by_tensor:
                    by_tensor[tensor] = Shadow.of_input(tensor)
                tensor = shadows[origin.path] = by_tensor[tensor]
            self._tensors[origin] = tensor
        for path in call.tensors.keys() - shadows.keys():
            raise self._differs(f"{Call.name(path)} is a tensor, but was not")
        return shadows

    def _check_layout(self, origin: Origin, tensor: torch.Tensor) -> None:
        now, then = Layout.of_input(tensor), origin.layout
        if now == then:
            return
        if now[:3] != then[:3]:
            raise self._differs(f"{origin.name} is {now}, but was {then}")
        # The library copies a tensor with other strides. But whether a write reaches it can depend on them.
        moved = any(
            size > 1 and a != b for size, a, b in zip(now.shape, now.strides, then.strides, strict=True)
        )
        if moved and (self._recording.writes or 0 in then.strides):
            raise self._differs(f"{origin.name} has strides {now.strides}, but had {then.strides}")

    def _matches(self, given: Any, expected: Any) -> bool:
        if isinstance(expected, (list, tuple)):
            return (
                isinstance(given, (list, tuple))
                and len(given) == len(expected)
                and all(map(self._matches, given, expected))
            )
        if not isinstance(expected, Origin):
            return is_same_constant(given, expected)
        if expected.literal is None:
            return expected in self._tensors and given is self._tensors[expected]
        return (
            type(given) is torch.Tensor
            and Layout.of_input(given) == expected.layout
            and torch.equal(*(each.reshape(-1).view(torch.uint8) for each in (given, expected.literal)))
        )

    def _describe(self, value: Any) -> str:
        if isinstance(value, (list, tuple)):
            return f"[{', '.join(map(self._describe, value))}]"
        if isinstance(value, torch.Tensor):
            known = (origin.name for origin, tensor in self._tensors.items() if tensor is value)
            return next(known, f"another {Layout.of_input(value)}")
        return value.name if isinstance(value, Origin) else repr(value)

    def _contrast(self, given: Any, expected: Any) -> str:
        now = repr(given) if getattr(expected, "literal", None) is not None else self._describe(given)
        then = self._describe(expected)
        return f"is {'another tensor than before' if now == then else now}, but was {then}"

    def _produce(self, result: Any) -> Any:
        if isinstance(result, (list, tuple)):
            return type(result)(map(self._produce, result))
        if not isinstance(result, Origin):
            return result
        if result not in self._tensors:
            self._tensors[result] = Shadow.make(result.layout)
        return self._tensors[result]

    def _check_operands(self, step: Step, args: Any, kwargs: dict[str, Any]) -> None:
        if self._matches(args, step.args) and not kwargs and not step.kwargs:
            return
        # The dispatcher leaves out arguments that have their default values.
        for index, parameter in enumerate(step.operator._schema.arguments):
            given, expected = (
                positional[index]
                if index < len(positional)
                else named.get(parameter.name, parameter.default_value)
                for positional, named in ((args, kwargs), (step.args, step.kwargs))
            )
            if not self._matches(given, expected):
                operand = f"in operation {self._done}, {step.operator}, '{parameter.name}'"
                raise self._differs(f"{operand} {self._contrast(given, expected)}", step)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.check_default_dtype()
        steps = self._recording.steps
        self._done += 1
        if self._done > len(steps):
            raise self._differs(f"operation {self._done} is {func}, but the trace ends before it")
        step = steps[self._done - 1]
        if func is not step.operator:
            raise self._differs(f"operation {self._done} is {func}, but was {step.operator}", step)
        self._check_operands(step, args, kwargs or {})
        if step.new_layout:
            self.restride(args[0], step.new_layout)
        return self._produce(step.result)
