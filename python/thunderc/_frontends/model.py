"""A user's module or function: exporting it, and finding the tensors that it has now."""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from .._errors import GuardError
from .layouts import recorded_layouts
from .modes import Modes

Place = tuple[nn.Module, str]
"""A module, and a dotted path from it."""


def _as_module(model: Callable[..., Any]) -> Any:
    if isinstance(model, nn.Module):
        return model
    # Export reads the signature, which a builtin such as torch.sin lacks.
    forward = (lambda *args, **kwargs: model(*args, **kwargs)) if inspect.isbuiltin(model) else model
    return type("Function", (nn.Module,), {"forward": staticmethod(forward)})()


class _Variables(Mapping[str, Any]):
    """The present values of some variables that a function reads from outside."""

    def __init__(self, function: Any, names: list[str]) -> None:
        self._names, self._globals = names, function.__globals__
        self._cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))

    def __getitem__(self, name: str) -> Any:
        return self._cells[name].cell_contents if name in self._cells else self._globals[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _modules_of(model: Callable[..., Any]) -> list[nn.Module]:
    """It, or those that a function belongs to or names. The tensors that it names are buffers of another."""
    found = [model, getattr(model, "__self__", None)]
    if inspect.isfunction(model):
        # A cell may still be empty.
        with contextlib.suppress(ValueError):
            names = inspect.getclosurevars(model)
            values, holder = {**names.globals, **names.nonlocals}, nn.Module()
            tensors = [name for name, value in values.items() if isinstance(value, torch.Tensor)]
            vars(holder)["_buffers"] = _Variables(model, tensors)
            found += [*values.values(), holder]
    return [each for each in found if isinstance(each, nn.Module)]


def _kept_apart(examples: Any) -> Any:
    """Export would take one tensor that is given twice for one argument."""
    seen: set[int] = set()

    def own(tensor: torch.Tensor) -> torch.Tensor:
        is_new = id(tensor) not in seen
        seen.add(id(tensor))
        return tensor if is_new else tensor.clone()

    return pytree.tree_map_only(torch.Tensor, own, examples)


def identify(tensor: torch.Tensor) -> Any:
    return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()


def _look_up(value: Any, name: str) -> Any:
    """As `getattr`, but quicker for what a module has registered."""
    for table in (value._modules, value._parameters, value._buffers):
        if name in table:
            return table[name]
    return getattr(value, name)


class Model:
    """It remembers the modes that it was made in, training mode included."""

    def __init__(self, model: Callable[..., Any]) -> None:
        self._module, self._roots, self._modes = _as_module(model), _modules_of(model), Modes.current()
        self._training = {each: each.training for root in self._roots for each in root.modules()}

    @contextlib.contextmanager
    def as_it_was(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack, torch.no_grad(), self._modes.entered():
            for module, training in self._training.items():
                stack.callback(setattr, module, "training", module.training)
                module.training = training
            yield

    def export(self, examples: Any, dynamic_shapes: Any) -> ExportedProgram:
        args, kwargs = _kept_apart(examples)
        with recorded_layouts(self._module):
            return torch.export.export(self._module, args, kwargs, dynamic_shapes=dynamic_shapes)

    def places_of(self, tensors: Sequence[torch.Tensor]) -> list[list[Place]]:
        """Where the model has each of them. A tied weight has several places, and a literal none."""
        places: dict[Any, list[Place]] = {}
        for root in self._roots:
            for path, module in root.named_modules(remove_duplicate=False):
                for name, value in {**vars(module), **module._parameters, **module._buffers}.items():
                    if isinstance(value, torch.Tensor) and value.layout == torch.strided:
                        places.setdefault(identify(value), []).append((root, f"{path}.{name}".lstrip(".")))
        return [places.get(identify(each), []) for each in tensors]


class LiveTensors:
    """Gives, in place of some tensors of a model's, those that it has there now."""

    def __init__(self, model: Model, tensors: Sequence[torch.Tensor]) -> None:
        # Each step adds to a list that starts with these. Paths share the steps that they start with.
        found = model.places_of(tensors)
        roots = list({root: None for places in found for root, _ in places})
        self._start = [
            *roots,
            *(None if places else each for each, places in zip(tensors, found, strict=True)),
        ]
        self._steps: list[tuple[int, str]] = []
        self._paths = [""] * len(self._start)
        indices = {(root, ""): k for k, root in enumerate(roots)}

        def index_of(place: Place) -> int:
            if place not in indices:
                owner, _, name = place[1].rpartition(".")
                self._steps.append((index_of((place[0], owner)), name))
                indices[place] = len(self._paths)
                self._paths.append(place[1])
            return indices[place]

        self._wanted = [index_of(places[0]) if places else len(roots) + k for k, places in enumerate(found)]
        self._ties = {(index_of(places[0]), index_of(other)) for places in found for other in places[1:]}

    def __call__(self) -> list[Any]:
        values: list[Any] = self._start.copy()
        try:
            for start, name in self._steps:
                values.append(_look_up(values[start], name))
        except AttributeError:
            raise GuardError(f"the model no longer has '{self._paths[len(values)]}'") from None
        for a, b in self._ties:
            # Export reads a tied weight under only one of its names.
            if values[a] is not values[b] and not _are_equal(values[a], values[b]):
                raise GuardError(f"'{self._paths[a]}' and '{self._paths[b]}' were one tensor, but now differ")
        return [values[index] for index in self._wanted]


def _are_equal(a: Any, b: Any) -> bool:
    are_tensors = isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor)
    return are_tensors and (identify(a) == identify(b) or torch.equal(a, b))
