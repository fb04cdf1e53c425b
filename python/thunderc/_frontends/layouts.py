"""Keeping in an exported graph what a model asks of its tensors' layouts.

Python answers `x.stride()`, and `x.contiguous()` of a contiguous tensor, without calling an operator.
The graph would then hold for the example's layout alone, and not say so.
"""

import contextlib
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

aten = torch.ops.aten

_TARGETS = "to type cpu cuda bool byte char short int long half bfloat16 float double cfloat cdouble"
_CONVERSIONS = [getattr(torch.Tensor, name) for name in _TARGETS.split()]
"""These return their operand if it already has the dtype, the device and the memory format."""


def _is_tracer(frame: FrameType) -> bool:
    """Another mode only passes the model's calls on."""
    module = frame.f_globals.get("__name__", "")
    return module.startswith("torch.fx.") and frame.f_code.co_name != "__torch_function__"


class _Recorder(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        # flex_attention has the tracer look at its operands. Those are not the model's questions.
        if not torch.compiler.is_dynamo_compiling() and _is_tracer(sys._getframe(1)):
            return func(*args, **kwargs)
        # Were the result the operand itself, the graph would use it in the operand's place from then on.
        if func is torch.Tensor.contiguous:
            return aten.contiguous.default(aten.alias.default(args[0]), *args[1:], **kwargs)
        if func in _CONVERSIONS and "memory_format" in kwargs:
            args = (aten.alias.default(args[0]), *args[1:])
        if func in (torch.Tensor.stride, torch.Tensor.is_contiguous, torch.Tensor.dim_order):
            aten._assert_tensor_metadata.default(args[0], None, args[0].stride())
        if func is torch.Tensor.storage_offset:
            # A view at that offset is refused if the offset is an input's.
            x = args[0]
            view = aten.as_strided.default(x, x.shape, x.stride(), x.storage_offset())
            aten._assert_tensor_metadata.default(view, None, x.stride())
        return func(*args, **kwargs)


@contextlib.contextmanager
def recorded_layouts(module: torch.nn.Module) -> Iterator[None]:
    """For the time of an export. Only the module's own calls are seen, and not the tracer's."""
    call: Callable[..., Any] = module._call_impl

    # Not hooks, since export runs none after an exception.
    def recorded(*args: Any, **kwargs: Any) -> Any:
        with _Recorder():
            return call(*args, **kwargs)

    vars(module)["_call_impl"] = recorded
    try:
        yield
    finally:
        del vars(module)["_call_impl"]
