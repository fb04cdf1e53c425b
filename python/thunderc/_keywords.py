"""Saying what is wrong with a call's keyword arguments. The native module uses it too."""

from collections.abc import Collection

from ._errors import ArgumentError


def check_keywords(given: Collection[str], expected: Collection[str]) -> None:
    if unexpected := [name for name in given if name not in expected]:
        advice = (
            f"pass {', '.join(map(repr, expected))} by keyword, and any other argument by position"
            if expected
            else "pass all arguments by position"
        )
        raise ArgumentError(f"unexpected keyword argument {unexpected[0]!r}; {advice}")
    if missing := [name for name in expected if name not in given]:
        raise ArgumentError(f"missing keyword argument {missing[0]!r}")
