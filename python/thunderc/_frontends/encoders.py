"""Exporting `nn.TransformerEncoder`, its layers and `nn.MultiheadAttention` as eager runs them in inference.

Eager then takes a fast path, and export does not. The two differ in what a mask means:

- The fast encoder leaves out the positions that pad the end of each row, and gives zeros for them.
- The fast layer masks wherever a float mask is not 0. The slow one adds the mask to the scores.
- The fast layer and the fast attention ignore the hint `is_causal`, and give NaN for a position whose keys
  are all hidden. The slow ones trust the hint, and give such a position finite values.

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
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

_Forward = Callable[..., Any]


def _may_be_fast(module: nn.Module, x: Tensor) -> bool:
    return (
        torch.backends.mha.get_fastpath_enabled()
        and x.dim() == 3
        and not (module.training or torch.is_autocast_enabled())
        # Tensor subclasses, such as torchao's quantised weights.
        and not any(map(is_traceable_wrapper_subclass, module.parameters()))
    )


def _has_fast_form(attention: nn.MultiheadAttention) -> bool:
    return bool(
        attention.batch_first
        and attention.in_proj_bias is not None
        and attention._qkv_same_embed_dim
        and attention.num_heads % 2 == 0
    )


def _is_fast(layer: nn.TransformerEncoderLayer, src: Tensor) -> bool:
    return bool(
        _may_be_fast(layer, src)
        and _has_fast_form(layer.self_attn)
        and layer.activation_relu_or_gelu
        and layer.norm1.eps == layer.norm2.eps
        and not any(each._forward_hooks or each._forward_pre_hooks for each in layer.modules())
    )


def _is_float(mask: Tensor | None) -> bool:
    return mask is not None and mask.is_floating_point()


def _nan_without_keys(result: Tensor, mask: Tensor | None, padding: Tensor | None) -> Tensor:
    """Puts NaN at each position for which these masks of bools hide all keys from some head."""
    # Each broadcasts to [batch, heads, queries, keys].
    masks = [] if padding is None else [padding[:, None, None]]
    if mask is not None:
        masks.append(mask[None, None] if mask.dim() == 2 else mask.unflatten(0, (result.shape[0], -1)))
    if not masks:
        return result
    hidden = functools.reduce(torch.logical_or, masks)
    return result.masked_fill(hidden.all(-1, keepdim=True).any(1), torch.nan)


def _attention(
    slow: _Forward,
    attention: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> Any:
    is_fast = (
        _may_be_fast(attention, query)
        and _has_fast_form(attention)
        and query is key is value
        and attention.bias_k is None
        and not (attention.add_zero_attn or _is_float(attn_mask) or _is_float(key_padding_mask))
    )
    options = key_padding_mask, need_weights, attn_mask, average_attn_weights, is_causal and not is_fast
    result, weights = slow(attention, query, key, value, *options)
    return _nan_without_keys(result, attn_mask, key_padding_mask) if is_fast else result, weights


def _layer(
    slow: _Forward,
    layer: Any,
    src: Tensor,
    src_mask: Any = None,
    src_key_padding_mask: Any = None,
    is_causal: bool = False,
) -> Any:
    masks = [src_mask, src_key_padding_mask]
    if not _is_fast(layer, src):
        return slow(layer, src, *masks, is_causal)
    if all(map(_is_float, masks)):
        # Eager adds them first, so they may cancel.
        merged, _ = layer.self_attn.merge_masks(*masks, src)
        masks = [merged.flatten(0, 1), None]
    masks = [each != 0 if _is_float(each) else each for each in masks]
    return _nan_without_keys(slow(layer, src, *masks, False), *masks)


def _encoder(
    slow: _Forward,
    encoder: Any,
    src: Tensor,
    mask: Tensor | None = None,
    src_key_padding_mask: Any = None,
    is_causal: bool | None = None,
) -> Any:
    padding = src_key_padding_mask
    plain = nn.TransformerEncoderLayer.forward
    if all(type(layer).forward is plain and _is_fast(layer, src) for layer in encoder.layers):
        # No layer reads the hint. For None, the encoder would look at the mask's values, which export cannot.
        is_causal = False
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
    with (
        _replaced(nn.TransformerEncoder, _encoder),
        _replaced(nn.TransformerEncoderLayer, _layer),
        _replaced(nn.MultiheadAttention, _attention),
    ):
        yield
