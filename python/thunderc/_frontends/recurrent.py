"""Exporting recurrent layers with a dynamic length.

Export keeps such a layer as one operator, but finds the sizes of its results by a Python loop over the steps,
which fixes their number. One step tells as much.
"""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.fx.experimental.proxy_tensor import get_proxy_mode

_LAYERS = [getattr(torch.ops.aten, name).input for name in ("lstm", "gru", "rnn_tanh", "rnn_relu")]
_KEY = torch._C.DispatchKey.CompositeImplicitAutograd
_exporting = threading.local()


def _by_one_step(decomposition: Callable[..., Any], sequence: torch.Tensor, *options: Any) -> Any:
    batch_first = int(options[-1])
    steps = sequence.shape[batch_first]
    # What is being traced needs its values too.
    if not getattr(_exporting, "now", False) or isinstance(steps, int) or get_proxy_mode():
        return decomposition(sequence, *options)
    first, *states = decomposition(sequence.narrow(batch_first, 0, 1), *options)
    outputs = first.new_empty(steps, sequence.shape[1 - batch_first], first.shape[2])
    return outputs.transpose(0, batch_first), *states


@functools.cache
def _install() -> None:
    for layer in _LAYERS:
        layer.py_kernels[_KEY] = functools.partial(_by_one_step, layer.py_kernels[_KEY])
        layer._dispatch_cache.clear()


@contextlib.contextmanager
def dynamic_lengths() -> Iterator[None]:
    """It holds for this thread only."""
    _install()
    before, _exporting.now = getattr(_exporting, "now", False), True
    try:
        yield
    finally:
        _exporting.now = before
