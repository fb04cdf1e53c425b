"""Comparing a value with the one that was traced."""

from typing import Any


def is_same_constant(a: Any, b: Any) -> bool:
    """Unlike `==`, it tells 1 from 1.0 and 0.0 from -0.0, and finds NaN equal to itself."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, list):
        return len(a) == len(b) and all(map(is_same_constant, a, b))
    # An array's `==` gives no bool.
    return repr(a) == repr(b) if isinstance(a, (float, complex)) else (a == b) is True
