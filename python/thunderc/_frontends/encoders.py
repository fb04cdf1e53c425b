"""Exporting `nn.TransformerEncoder` and its layers as eager runs them in inference.

Eager then takes a fast path, and export does not. The two differ in what a mask means:

- The fast encoder leaves out the positions that pad the end of each row, and gives zeros for them.
- The fast layer masks wherever a float mask is not 0. The slow one adds the mask to the scores.

So for the time of an export, each `forward` is replaced by one that has the fast path's values.
"""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn

_Forward = Callable[..., Tensor]


def _may_be_fast(layer: nn.Module, src: Tensor) -> bool:
    return (
        torch.backends.mha.get_fastpath_enabled()
        and src.dim() == 3
        and not (layer.training or torch.is_autocast_enabled())
    )


def _is_fast(layer: nn.TransformerEncoderLayer, src: Tensor) -> bool:
    attention = layer.self_attn
    return bool(
        _may_be_fast(layer, src)
        and attention.batch_first
        and attention.in_proj_bias is not None
        and attention._qkv_same_embed_dim
        and attention.num_heads % 2 == 0
        and layer.activation_relu_or_gelu
        and layer.norm1.eps == layer.norm2.eps
        and not any(each._forward_hooks or each._forward_pre_hooks for each in layer.modules())
    )


def _is_float(mask: Tensor | None) -> bool:
    return mask is not None and mask.is_floating_point()


def _layer(
    slow: _Forward,
    layer: Any,
    src: Tensor,
    src_mask: Any = None,
    src_key_padding_mask: Any = None,
    is_causal: bool = False,
) -> Tensor:
    masks = [src_mask, src_key_padding_mask]
    if any(map(_is_float, masks)) and _is_fast(layer, src):
        if all(map(_is_float, masks)):
            # Eager adds them first, so they may cancel.
            merged, _ = layer.self_attn.merge_masks(*masks, src)
            masks, is_causal = [merged.flatten(0, 1), None], False
        masks = [each != 0 if _is_float(each) else each for each in masks]
    return slow(layer, src, *masks, is_causal)


def _encoder(
    slow: _Forward,
    encoder: Any,
    src: Tensor,
    mask: Tensor | None = None,
    src_key_padding_mask: Any = None,
    is_causal: bool | None = None,
) -> Tensor:
    padding = src_key_padding_mask
    if not (
        getattr(encoder, "use_nested_tensor", False)
        and _may_be_fast(encoder.layers[0], src)
        and mask is None
        and (_is_float(padding) or getattr(padding, "dtype", None) == torch.bool)
        and padding.shape == src.shape[:2]
    ):
        return slow(encoder, src, mask, padding, is_causal)

    # Eager only counts the positions to keep in each row. With `mask_check`, they have to come first.
    lengths = (padding == 0).sum(1, keepdim=True)
    left_out = torch.arange(src.shape[1], device=src.device) >= lengths
    if getattr(encoder, "mask_check", True):
        left_out = left_out & (left_out == (padding != 0)).all()
        padding = padding.masked_fill(left_out, -torch.inf if _is_float(padding) else True)
    else:
        padding = left_out
    # A NaN in the padding would otherwise reach the other positions.
    x = src.masked_fill(left_out[..., None], 0)
    for layer in encoder.layers:
        x = layer(x, src_mask=None, is_causal=False, src_key_padding_mask=padding)
    x = x.masked_fill(left_out[..., None], 0)
    return x if encoder.norm is None else encoder.norm(x)


def _replaced(module: type[nn.Module], fast: _Forward) -> contextlib.AbstractContextManager[Any]:
    slow, thread = module.forward, threading.get_ident()

    @functools.wraps(slow)
    def choose(*args: Any, **kwargs: Any) -> Any:
        return fast(slow, *args, **kwargs) if threading.get_ident() == thread else slow(*args, **kwargs)

    return mock.patch.object(module, "forward", choose)


@contextlib.contextmanager
def fast_paths() -> Iterator[None]:
    """It holds for this thread only."""
    with _replaced(nn.TransformerEncoder, _encoder), _replaced(nn.TransformerEncoderLayer, _layer):
        yield
