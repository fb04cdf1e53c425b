"""Serves the custom operators that a library calls. The native module calls `run`."""

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any

from ._errors import OperatorError

Operators = Mapping[str, Callable[..., Any]]
Values = list[tuple[str, bool, Any]]
"""Each has its keyword or "", whether it is to be written, and itself. A list is `Values` again."""


def _find(given: Operators | None, name: str) -> Any:
    if given and name in given:
        return given[name]
    path = name.replace("::", ".").split(".")
    try:
        return functools.reduce(getattr, [*path, "default"][:3], sys.modules["torch"].ops)
    except (KeyError, AttributeError):
        raise OperatorError(f"the operator {name} is not bound: pass it to load in `operators`") from None


def _unwrap(value: Any, is_written: bool, copies: list[tuple[Any, Any]]) -> Any:
    """The function gets tensors of its own, since it may keep them, or write to any."""
    if isinstance(value, list):
        return [_unwrap(item, writes, copies) for _, writes, item in value]
    if not hasattr(value, "shape"):
        return value
    copy = value.clone() if hasattr(value, "clone") else value.copy()
    if is_written:
        copies.append((value, copy))
    return copy


def _for_torch(schema: Any, values: Values, arguments: list[Any]) -> None:
    """Restores what a library passes as strings, and sees that it knows of each write."""
    torch, by_name = sys.modules["torch"], {each.name: each for each in schema.arguments}
    for k, (keyword, is_written, value) in enumerate(values):
        parameter = by_name[keyword] if keyword else schema.arguments[k]
        items = value if isinstance(value, list) else [(keyword, is_written, value)]
        if parameter.is_write and any(hasattr(x, "shape") and not writes for _, writes, x in items):
            raise OperatorError(
                f"{schema.name} writes to '{parameter.name}', so give --custom its whole schema"
            )
        if isinstance(value, str) and "str" not in str(parameter.type):
            devices = (each.device for each in arguments if hasattr(each, "device"))
            arguments[k] = getattr(torch, value[6:]) if value.startswith("torch.") else next(devices, "cpu")


def _store(name: str, target: Any, result: Any) -> None:
    if isinstance(target, list):
        if not isinstance(result, list | tuple) or len(result) < len(target):
            raise OperatorError(f"{name} has to return {len(target)} results")
        for (_, _, item), each in zip(target, result, strict=False):
            _store(name, item, each)
    elif target is not None:
        # NumPy and PyTorch differ in how they spell the same dtype.
        got, wanted = (
            (str(getattr(x, "dtype", type(x))).removeprefix("torch."), list(getattr(x, "shape", ())))
            for x in (result, target)
        )
        if got != wanted:
            raise OperatorError(f"{name} returned {got[0]}{got[1]}, but the trace has {wanted[0]}{wanted[1]}")
        target[...] = result


def run(given: Operators | None, name: str, values: Values, results: Values) -> None:
    function = _find(given, name)
    copies: list[tuple[Any, Any]] = []
    arguments = [_unwrap(value, is_written, copies) for _, is_written, value in values]
    if schema := getattr(function, "_schema", None):
        _for_torch(schema, values, arguments)
    named = list(zip((keyword for keyword, _, _ in values), arguments, strict=True))
    try:
        returned = function(*(x for key, x in named if not key), **{key: x for key, x in named if key})
    except Exception as error:
        raise OperatorError(f"{name} raised {type(error).__name__}: {error}") from error
    for target, copy in copies:
        target[...] = copy
    _store(name, results, returned if isinstance(returned, list | tuple) else [returned])
