"""Exporting an `nn.TransformerEncoder` that has a padding mask.

In inference, eager leaves out the positions that pad the end of each row, and gives zeros for them. Export
takes the other path, which computes them. These hooks put the zeros back.
"""

import contextlib
import inspect
import threading
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import nn


def _left_out(encoder: nn.TransformerEncoder, args: Any, kwargs: Any) -> torch.Tensor | None:
    """The positions that eager would leave out, or None if it would take export's path."""
    given = inspect.signature(encoder.forward).bind(*args, **kwargs).arguments
    padding = given.get("src_key_padding_mask")
    if (
        padding is None
        or given.get("mask") is not None
        or given["src"].dim() != 3
        or encoder.layers[0].training
        or torch.is_autocast_enabled()
        or not (encoder.use_nested_tensor and torch.backends.mha.get_fastpath_enabled())
    ):
        return None
    padding = padding != 0
    is_at_ends = (padding.cumsum(1).bool() == padding).all()
    left_out: torch.Tensor = (padding & is_at_ends)[..., None]
    return left_out


def _hook(encoder: nn.TransformerEncoder, stack: contextlib.ExitStack) -> None:
    thread, left_out = threading.get_ident(), None

    def before(_: nn.Module, args: Any, kwargs: Any) -> Any:
        nonlocal left_out
        if threading.get_ident() != thread or (left_out := _left_out(encoder, args, kwargs)) is None:
            return None
        # A NaN in the padding would otherwise reach the other positions.
        if args:
            return (args[0].masked_fill(left_out, 0), *args[1:]), kwargs
        return args, kwargs | {"src": kwargs["src"].masked_fill(left_out, 0)}

    def after(_: nn.Module, args: Any, result: torch.Tensor) -> torch.Tensor | None:
        nonlocal left_out
        if left_out is None or threading.get_ident() != thread:
            return None
        # The layer may also be called by itself.
        result, left_out = result.masked_fill(left_out, 0), None
        return result

    stack.enter_context(encoder.register_forward_pre_hook(before, with_kwargs=True))
    stack.enter_context(encoder.layers[-1].register_forward_hook(after))


@contextlib.contextmanager
def padding_left_out(modules: Iterable[nn.Module]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for module in modules:
            if (
                isinstance(module, nn.TransformerEncoder)
                and type(module).forward is nn.TransformerEncoder.forward
            ):
                _hook(module, stack)
        yield
