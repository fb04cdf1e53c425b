"""The settings of PyTorch that change what a graph computes, though the graph does not show them."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import torch

_DEVICES = ("cpu", "cuda")


class Modes(NamedTuple):
    default_dtype: torch.dtype
    autocast: tuple[tuple[str, torch.dtype], ...]
    """The kinds of device for which it is on, each with its dtype."""

    @staticmethod
    def current() -> "Modes":
        enabled = filter(torch.is_autocast_enabled, _DEVICES)
        return Modes(torch.get_default_dtype(), tuple((d, torch.get_autocast_dtype(d)) for d in enabled))

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        before, dtypes = Modes.current(), dict(self.autocast)
        with contextlib.ExitStack() as stack:
            for device in dtypes | dict(before.autocast):
                stack.enter_context(torch.autocast(device, dtypes.get(device), enabled=device in dtypes))
            # It is the whole process's, so it is left alone if it can be.
            if self.default_dtype != before.default_dtype:
                stack.callback(torch.set_default_dtype, before.default_dtype)
                torch.set_default_dtype(self.default_dtype)
            yield
