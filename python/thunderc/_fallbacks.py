"""The record of what was left to eager PyTorch."""

import collections
import logging
from typing import NamedTuple

_log = logging.getLogger("thunderc")


class Fallback(NamedTuple):
    """An operation that runs in eager PyTorch, between compiled regions."""

    operation: str
    reason: str
    graph: str
    """`inference`, `forward` or `backward`; from Thunder, `forward` or `backward`."""
    source: str
    """The file and line that called it, or empty if that is unknown."""

    def __str__(self) -> str:
        place = f"{self.source}: " if self.source else ""
        return f"{place}{self.operation} runs in eager ({self.graph}): {self.reason}"


_noted: collections.deque[Fallback] = collections.deque(maxlen=10_000)


def note(fallback: Fallback) -> None:
    _log.info("%s", fallback)
    _noted.append(fallback)


def fallbacks(*, clear: bool = False) -> list[Fallback]:
    """What the torch.compile backend and the Thunder executor have left to eager PyTorch so far, and why."""
    found = list(_noted)
    if clear:
        _noted.clear()
    return found
