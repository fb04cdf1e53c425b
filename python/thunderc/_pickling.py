"""Sending a loaded library to another process.

A pickle names the files, so that all processes map the same weights, and holds a copy of the state. It also
has the files' digests: a name may have been given to other weights by the time that it is read.
"""

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable, Mapping
from typing import Any

from ._errors import LoadError
from ._native import Function

# Of the arguments of `_restore`. Stored pickles name that function, so it may not move.
_VERSION = 1

_Path = str | os.PathLike[str]
_Stamp = tuple[int, ...]


def _stamp(file: str) -> _Stamp:
    status = os.stat(file)
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


@functools.lru_cache(64)
def _digest(path: str, stamp: _Stamp) -> bytes:
    """The stamp keeps the digests of a path's successive files apart."""
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.digest()


class Origin:
    """The arguments of a `thunderc.load`, and the files that they named at that time."""

    def __init__(
        self,
        path: _Path,
        weights: _Path | None,
        threads: int,
        verify: bool,
        operators: Mapping[str, Callable[..., Any]],
    ) -> None:
        self.given, self.options = (path, weights), (threads, verify, operators)
        self.path = os.path.realpath(os.fsdecode(path))
        self.weights = os.path.realpath(os.fsdecode(weights)) if weights else None
        self.stamps: dict[str, _Stamp] = {}
        for file in self.path, self.weights or self.path + ".weights":
            # If the library needs a file that is missing, loading it fails.
            with contextlib.suppress(OSError):
                self.stamps[file] = _stamp(file)

    def load(self) -> Function:
        (path, weights), (threads, verify, operators) = self.given, self.options
        function = Function(path, threads, os.fsencode(weights or ""), verify, operators, self)
        if not function._has_weights_file:
            self.stamps.pop(self.path + ".weights", None)
        return function

    def digests(self) -> dict[str, bytes]:
        digests = {file: _digest(file, stamp) for file, stamp in self.stamps.items()}
        # The stamps are from before loading, so this also finds a file that was replaced during it.
        for file, stamp in self.stamps.items():
            if _stamp(file) != stamp:
                raise LoadError(f"{file} has changed since it was loaded; load it again")
        return digests


def _restore(version: int, *contents: Any) -> Function:
    if version > _VERSION:
        raise LoadError(
            f"this pickle has version {version}, but only {_VERSION} is known; it needs a newer thunderc"
        )
    return _load(*contents)


def _load(
    arguments: tuple[Any, ...], digests: dict[str, bytes], entry: str | None, state: dict[str, Any]
) -> Function:
    origin = Origin(*arguments)
    function = origin.load()
    found = origin.digests()
    for file, digest in digests.items():
        if found.get(file) != digest:
            raise LoadError(f"{file} is not the file that the pickled function was loaded from")
    if entry is not None and len(function.entries) > 1:
        function = function.entries[entry].instance()
    for name, tensor in function.state.items():
        # It is an array of NumPy's unless this process uses torch.
        tensor[...] = tensor.new_tensor(state[name]) if _needs_torch(tensor, state[name]) else state[name]
    return function


def _needs_torch(tensor: Any, value: Any) -> bool:
    return hasattr(tensor, "new_tensor") and not hasattr(value, "new_tensor")


def _portable(tensor: Any) -> Any:
    """An array of NumPy's if that has the dtype, so that the receiver needs no torch."""
    if not hasattr(tensor, "cpu"):
        return tensor
    try:
        return tensor.cpu().numpy()
    except (TypeError, RuntimeError):
        return tensor.cpu()


def reduce(
    function: Function, origin: Origin | None, entry: str | None, generator: tuple[int, int] | None
) -> tuple[Any, ...]:
    if origin is None:
        raise TypeError("only what thunderc.load returns can be pickled; save the library, and load that")
    # A fork is taken between calls, and nothing writes to it afterwards.
    tensors = function.fork().state if function.state else {}
    state = {name: _portable(each) for name, each in tensors.items()}
    arguments = origin.path, origin.weights, *origin.options
    return _restore, (_VERSION, arguments, origin.digests(), entry, state), generator
