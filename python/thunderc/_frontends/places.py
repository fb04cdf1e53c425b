"""Where a model keeps its tensors, so that a call can look there again.

An export has the tensors themselves, and not the ways by which the model came to them. So this follows what
the model's code could: the items of containers, the variables of functions, and the attributes that any of
those functions names. It runs none of the model's code.
"""

import collections
import contextlib
import dis
import functools
import operator
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import nn

from .._errors import GuardError

_PLAIN = torch.Tensor.__torch_dispatch__
_ATOMS = {type(None), bool, int, float, complex, str, bytes}
_TABLES = ("_modules", "_parameters", "_buffers")
_IMPLIED = ("__call__", "__getattr__", "__getitem__", "__iter__")
"""The methods that code uses without naming them."""
_WRAPPED = {
    types.MethodType: ("__func__", "__self__"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget",),
    functools.partial: ("func", "args", "keywords"),
    types.FunctionType: ("__defaults__", "__kwdefaults__"),
    type: ("__bases__",),
}


class _Step(NamedTuple):
    """`get(owner, key)` gives the next object on a path."""

    get: Callable[[Any, Any], Any]
    key: Any

    def __str__(self) -> str:
        if self.get is _item:
            return f"[{self.key[0]}]"
        return f"[{self.key!r}]" if self.get is operator.getitem else f".{self.key}"


def _registered(module: Any, name: str) -> Any:
    """As `getattr`, but quicker for what a module has registered."""
    for table in (module._modules, module._parameters, module._buffers):
        if name in table:
            return table[name]
    return getattr(module, name)


def _declared(cls: type, name: str) -> Any:
    return vars(cls)[name]


def _item(sequence: Any, place: tuple[int, int]) -> Any:
    """In a sequence of another length, it is not known whether the model counts from the start or the end."""
    if len(sequence) != place[1]:
        raise LookupError
    return sequence[place[0]]


def _variable(function: Any, name: str) -> Any:
    free = function.__code__.co_freevars
    return (
        function.__closure__[free.index(name)].cell_contents if name in free else function.__globals__[name]
    )


def _is_library(module: Any) -> bool:
    """The globals of these hold no model's tensors, and lead to nearly everything."""
    package = str(module).partition(".")[0]
    return package in ("torch", "numpy") or package in sys.stdlib_module_names


def _with_nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for each in code.co_consts:
        if isinstance(each, types.CodeType):
            yield from _with_nested(each)


def _names_in(function: types.FunctionType) -> Iterator[str]:
    """Its strings count too, for `getattr`."""
    for code in _with_nested(function.__code__):
        yield from code.co_names
        yield from (each for each in code.co_consts if isinstance(each, str))


@functools.lru_cache(4096)
def _globals_in(code: types.CodeType) -> list[str]:
    loads = (step for each in _with_nested(code) for step in dis.get_instructions(each))
    return list(dict.fromkeys(step.argval for step in loads if step.opname == "LOAD_GLOBAL"))


def _contents(value: Any) -> Iterator[tuple[_Step, Any]]:
    """What the model may reach from `value` without naming an attribute."""
    kind, steps = type(value), []
    if issubclass(kind, dict):
        yield from ((_Step(operator.getitem, key), item) for key, item in list(dict.items(value)))
    elif issubclass(kind, list | tuple | collections.deque):
        yield from ((_Step(_item, (k, len(value))), item) for k, item in enumerate(value))
    elif issubclass(kind, nn.Module):
        steps = [_Step(_registered, name) for table in _TABLES for name in vars(value).get(table, ())]
    elif kind is types.FunctionType:
        read = [] if _is_library(value.__globals__.get("__name__")) else _globals_in(value.__code__)
        steps = [_Step(_variable, name) for name in (*value.__code__.co_freevars, *read)]
    steps += [_Step(getattr, name) for base in kind.__mro__ for name in _WRAPPED.get(base, ())]
    for step in steps:
        # A global may be a builtin, and a cell may be empty.
        with contextlib.suppress(KeyError, ValueError):
            yield step, step.get(value, step.key)


class _Search:
    """All that a model can reach. `ways` has the steps that lead to each of `objects` from the others."""

    def __init__(self, root: Any) -> None:
        self.objects: list[Any] = [root]
        self.ways: list[list[tuple[int, _Step]]] = [[]]
        self._indices = {id(root): 0}
        self._named = set(_IMPLIED)
        self._unnamed: dict[str, list[tuple[int, _Step, Any]]] = collections.defaultdict(list)
        self._inherited: dict[type, dict[str, Any]] = {}
        for index, value in enumerate(self.objects):
            self._visit(index, value)

    def _follow(self, owner: int, step: _Step, value: Any) -> None:
        if type(value) in _ATOMS:
            return
        index = self._indices.setdefault(id(value), len(self.objects))
        if index == len(self.objects):
            self.objects.append(value)
            self.ways.append([])
        self.ways[index].append((owner, step))

    def _visit(self, index: int, value: Any) -> None:
        for step, each in _contents(value):
            self._follow(index, step, each)
        if type(value) is types.FunctionType:
            for name in _names_in(value):
                self._named.add(name)
                for waiting in self._unnamed.pop(name, ()):
                    self._follow(*waiting)
        # A module may compute the names of its tensors.
        is_module = issubclass(type(value), nn.Module)
        for step, each in self._attributes(value):
            is_tensor = issubclass(type(each), torch.Tensor)
            if step.key in self._named or step.key == "__class__" or (is_module and is_tensor):
                self._follow(index, step, each)
            elif type(each) not in _ATOMS:
                self._unnamed[step.key].append((index, step, each))

    def _attributes(self, value: Any) -> Iterator[tuple[_Step, Any]]:
        kind = type(value)
        if issubclass(kind, type):
            # The constructor has run. What it read, the model need not.
            yield from ((_Step(_declared, k), each) for k, each in vars(value).items() if k != "__init__")
            return
        if issubclass(kind, types.ModuleType) and _is_library(value.__name__):
            return
        found = dict(self._data_of(kind))
        with contextlib.suppress(AttributeError):
            found |= object.__getattribute__(value, "__dict__")
        for name, each in found.items():
            # A slot may be empty.
            with contextlib.suppress(AttributeError):
                if name not in _TABLES:
                    is_slot = type(each) is types.MemberDescriptorType
                    yield _Step(getattr, name), each.__get__(value) if is_slot else each
        yield _Step(getattr, "__class__"), kind

    def _data_of(self, kind: type) -> dict[str, Any]:
        """The slots that a class gives its instances, and those of its attributes that are no methods."""
        if kind not in self._inherited:
            every = {name: each for base in reversed(kind.__mro__) for name, each in vars(base).items()}
            self._inherited[kind] = {
                name: each
                for name, each in every.items()
                if not str(name).startswith("__")
                and (type(each) is types.MemberDescriptorType or not hasattr(type(each), "__get__"))
            }
        return self._inherited[kind]


def identify(tensor: torch.Tensor) -> Any:
    return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()


class Places:
    """The objects that a model can reach now, by number. Each comes after the first that leads to it."""

    def __init__(self, model: Any) -> None:
        search = _Search(model)
        self.objects, self.ways = search.objects, search.ways
        self._tensors: dict[Any, list[int]] = collections.defaultdict(list)
        for index, each in enumerate(self.objects):
            # Sparse and fake tensors have no address.
            if issubclass(type(each), torch.Tensor) and type(each).__torch_dispatch__ is _PLAIN:
                with contextlib.suppress(RuntimeError, ValueError):
                    self._tensors[identify(each)].append(index)

    def modules(self) -> list[nn.Module]:
        return [each for each in self.objects if issubclass(type(each), nn.Module)]

    def of(self, tensor: torch.Tensor) -> list[int]:
        """A tied weight may be several objects, and a literal is none."""
        return self._tensors.get(identify(tensor), [])

    def path_to(self, index: int) -> str:
        steps = []
        while index:
            index, step = self.ways[index][0]
            steps.append(str(step))
        return "".join(reversed(steps))


class LiveTensors:
    """Gives, in place of some tensors of a model's, those that it has there now."""

    def __init__(self, places: Places, tensors: Sequence[torch.Tensor]) -> None:
        found = [places.of(each) for each in tensors]
        needed, waiting = {0}, [index for indices in found for index in indices]
        while waiting:
            if (index := waiting.pop()) not in needed:
                needed.add(index)
                waiting += [owner for owner, _ in places.ways[index]]

        # Each step adds to a list that starts with the model and the literals.
        literals = [None if indices else each for each, indices in zip(tensors, found, strict=True)]
        self._start = [places.objects[0], *literals]
        self._steps: list[tuple[int, Callable[[Any, Any], Any], Any]] = []
        self._paths = [""] * len(self._start)
        slots = {0: 0}

        def take(owner: int, step: _Step) -> int:
            self._steps.append((slots[owner], *step))
            self._paths.append(f"{self._paths[slots[owner]]}{step}".lstrip("."))
            return len(self._paths) - 1

        order = sorted(needed - {0})
        for index in order:
            slots[index] = take(*places.ways[index][0])
        self._wanted = [slots[indices[0]] if indices else 1 + k for k, indices in enumerate(found)]
        # The export does not say which of several ways the model took, so all have to agree.
        self._ties = [(slots[index], take(*way)) for index in order for way in places.ways[index][1:]]
        self._ties += [(slots[indices[0]], slots[other]) for indices in found for other in indices[1:]]

    def __call__(self) -> list[Any]:
        values: list[Any] = self._start.copy()
        try:
            for owner, get, key in self._steps:
                values.append(get(values[owner], key))
        except (AttributeError, LookupError, TypeError, ValueError):
            path, (_, get, key) = self._paths[len(values)], self._steps[len(values) - len(self._start)]
            within = f" in a sequence of {key[1]}" if get is _item else ""
            raise GuardError(f"the model no longer has '{path}'{within}") from None
        for a, b in self._ties:
            if values[a] is not values[b] and not _are_equal(values[a], values[b]):
                kind = "tensor" if isinstance(values[a], torch.Tensor) else "object"
                raise GuardError(f"'{self._paths[a]}' and '{self._paths[b]}' were one {kind}, but now differ")
        return [values[index] for index in self._wanted]


def _are_equal(a: Any, b: Any) -> bool:
    are_tensors = isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor)
    return are_tensors and (identify(a) == identify(b) or torch.equal(a, b))
