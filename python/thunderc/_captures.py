"""Reading the values that a prologue reaches from a function, a module or an argument's attributes."""

import functools
import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ._errors import ArgumentError, GuardError, LoadError
from ._native import Function

_ROOTS = ("fn", "args", "kwargs")
_STRING = r"'(?:[^'\\]|\\.)*'"
_STEP = re.compile(rf"\.(\w+|{_STRING})|\[(-?\d+|{_STRING})\]")
_ESCAPE = re.compile(r"\\(?:x(..)|(.))")


class _Walk(NamedTuple):
    """Each step adds to a list that starts with the roots. Paths share the steps that they start with."""

    steps: list[tuple[Callable[[Any, Any], Any], int, Any]]
    """How to look, in which earlier value, and for what."""
    paths: list[str]
    wanted: list[int]
    needs_source: bool


def _unquote(text: str) -> str:
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else escape[2], text[1:-1])


@functools.lru_cache(64)
def _plan(captures: tuple[str, ...]) -> _Walk:
    """A path is parsed, and never evaluated."""
    places = {root: index for index, root in enumerate(_ROOTS)}
    steps: list[tuple[Callable[[Any, Any], Any], int, Any]] = []
    for path in captures:
        done = next((root for root in _ROOTS if path.startswith(root)), "")
        while done != path:
            step = _STEP.match(path, len(done))
            if not done or not step:
                raise LoadError(f"the library names an argument {path!r}, which is no path")
            if path[: step.end()] not in places:
                places[path[: step.end()]] = len(places)
                text = step[1] or step[2]
                key = _unquote(text) if text[0] == "'" else step[1] or int(text)
                steps.append((getattr if step[1] else operator.getitem, places[done], key))
            done = path[: step.end()]
    needs_source = any(start == places["fn"] for _, start, _ in steps)
    return _Walk(steps, list(places), [places[path] for path in captures], needs_source)


def bind(function: Function, source: object, positional: int) -> Callable[..., Any]:
    steps, paths, wanted, needs_source = _plan(function.captures)
    if source is None and needs_source:
        path = next(path for path in function.captures if path.startswith("fn"))
        raise ArgumentError(
            f"the library also takes values of the traced function's, such as {path}: call .bind(fn) first, "
            f"or pass all {len(wanted)} of .captures after the arguments"
        )

    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) != positional:
            raise GuardError(f"args: length is {len(args)}, expected {positional}")
        values: list[Any] = [source, args, kwargs]
        try:
            for look, start, key in steps:
                values.append(look(values[start], key))
        # An empty cell raises ValueError, and a function with no closure leads to TypeError.
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise GuardError(f"{paths[len(values)]} is missing: {type(error).__name__}: {error}") from None
        return function(*args, *[values[index] for index in wanted], **kwargs)

    return call
