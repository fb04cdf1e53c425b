"""Running a function on tensors that have no data."""

import contextlib
import inspect
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode

from .._errors import TraceError

_LIBRARY_FOLDERS = tuple(
    os.path.dirname(file) + os.sep for file in (torch.__file__, os.path.dirname(__file__))
)
_VENDORS_LOCK = threading.RLock()


class Layout(NamedTuple):
    """All of a tensor but its data."""

    shape: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device
    strides: tuple[int, ...]
    offset: int = 0
    conjugated: bool = False
    negated: bool = False

    @staticmethod
    def of_input(tensor: torch.Tensor) -> "Layout":
        """The library sees to an input's offset and sign bits."""
        return Layout(tuple(tensor.shape), tensor.dtype, tensor.device, tensor.stride())

    @staticmethod
    def of(tensor: torch.Tensor) -> "Layout":
        return Layout(
            *Layout.of_input(tensor)[:4], int(tensor.storage_offset()), tensor.is_conj(), tensor.is_neg()
        )

    def __str__(self) -> str:
        return f"{str(self.dtype).removeprefix('torch.')}{list(self.shape)} on {self.device}"


class Settings(NamedTuple):
    """What a library has compiled in of PyTorch's settings, and no operation shows."""

    default_dtype: torch.dtype
    product_precision: str
    convolution_precision: str

    @staticmethod
    def current() -> "Settings":
        backends: Any = torch.backends
        precisions = backends.cuda.matmul.fp32_precision, backends.cudnn.conv.fp32_precision
        return Settings(torch.get_default_dtype(), *precisions)


class Shadow(torch.Tensor):
    """A meta tensor that reports a real device, so that a function branches as it would in eager."""

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @staticmethod
    def make(layout: Layout, requires_grad: bool = False) -> torch.Tensor:
        shadow = torch.Tensor._make_wrapper_subclass(
            Shadow,
            layout.shape,
            layout.strides,
            layout.offset,
            dtype=layout.dtype,
            device=layout.device,
            requires_grad=requires_grad,
        )
        if layout.conjugated or layout.negated:
            torch._C._set_conj(shadow, layout.conjugated)
            torch._C._set_neg(shadow, layout.negated)
        return shadow

    @staticmethod
    def of_input(tensor: torch.Tensor) -> torch.Tensor:
        """The function is run outside inference mode, where it could not write to an inference tensor."""
        with torch.inference_mode(False):
            return Shadow.make(Layout.of_input(tensor), tensor.requires_grad)

    @classmethod
    def __torch_dispatch__(cls, *_: Any, **__: Any) -> Any:
        raise escaped()

    def __repr__(self) -> str:  # type: ignore[override]
        return f"tensor(<no data: {Layout.of_input(self)}>)"


def escaped() -> TraceError:
    return TraceError(
        f"{place()}: this tensor has no data: a speculated function kept it from an earlier call"
    )


def place() -> str:
    """The line of the user's that is running."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_filename.startswith(_LIBRARY_FOLDERS):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "an unknown place"


class Call:
    """The arguments of one call."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        leaves, self._structure = pytree.tree_flatten_with_path((args, kwargs))
        self._leaves = leaves
        self.tensors = {path: leaf for path, leaf in leaves if isinstance(leaf, torch.Tensor)}

    @staticmethod
    def name(path: Any) -> str:
        return ("args", "kwargs")[path[0].idx] + pytree.keystr(path[1:])

    def summary(self) -> list[Any]:
        """All that the function can learn from the arguments, other than from inside an object."""
        first: dict[int, int] = {}
        return [
            [path, Layout.of_input(leaf), leaf.requires_grad, first.setdefault(id(leaf), len(first))]
            if isinstance(leaf, torch.Tensor)
            else [path, leaf]
            for path, leaf in self._leaves
        ] + [[self._structure, Settings.current()]]

    def with_tensors(self, tensors: dict[Any, torch.Tensor]) -> Any:
        return pytree.tree_unflatten(
            [tensors.get(path, leaf) for path, leaf in self._leaves], self._structure
        )


@contextlib.contextmanager
def _plain_modes() -> Iterator[None]:
    """Inference mode would change which operations are seen, and autocast's cache would hide some."""
    cached = torch.is_autocast_cache_enabled()
    torch.set_autocast_cache_enabled(False)
    try:
        with torch.inference_mode(False), torch.no_grad():
            yield
    finally:
        torch.set_autocast_cache_enabled(cached)


@contextlib.contextmanager
def _no_vendor_operators() -> Iterator[None]:
    """The compiler knows neither oneDNN's operators nor cuDNN's."""
    with _VENDORS_LOCK:
        before = torch._C._get_mkldnn_enabled(), torch._C._get_cudnn_enabled()
        torch._C._set_mkldnn_enabled(False)
        torch._C._set_cudnn_enabled(False)
        try:
            yield
        finally:
            torch._C._set_mkldnn_enabled(before[0])
            torch._C._set_cudnn_enabled(before[1])


class _HiddenValues(TorchFunctionMode):
    """Refuses what goes round the dispatcher. Under it, torch.nn also avoids its fused CPU-only operators."""

    REFUSED = frozenset(["numpy", "tolist", "__array__", "__dlpack__"])
    OF_VENDORS = frozenset(["lstm", "gru", "rnn_tanh", "rnn_relu", "batch_norm", "instance_norm"])

    def __init__(self, run: "DryRun") -> None:
        self._run = run

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if name in self.REFUSED:
            raise self._run.needs_values(f"Tensor.{name}")
        if name == "__set__" and func.__self__.__name__ == "data":
            raise self._run.fail(TraceError(f"{place()}: a speculated function cannot assign to Tensor.data"))
        if isinstance(func, torch._ops.HigherOrderOperator):
            raise self._run.fail(TraceError(f"{place()}: a speculated function cannot call {func}"))
        with _no_vendor_operators() if name in self.OF_VENDORS else contextlib.nullcontext():
            return func(*args, **(kwargs or {}))


class DryRun(TorchDispatchMode):
    """Sees each operation in place of PyTorch's kernels, even those on real tensors: nothing is written."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._failure: Exception | None = None
        self._default_dtype = torch.get_default_dtype()

    @staticmethod
    def is_active() -> bool:
        return isinstance(_get_current_dispatch_mode(), DryRun)

    def fail(self, failure: Exception) -> Exception:
        """Makes `run` raise this, even if the function catches it."""
        self._failure = self._failure or failure
        return self._failure

    def check_default_dtype(self) -> None:
        if torch.get_default_dtype() != self._default_dtype:
            raise self.fail(TraceError(f"{place()}: a speculated function cannot change the default dtype"))

    def needs_values(self, what: object) -> Exception:
        return self.fail(TraceError(f"{place()}: {what} needs a tensor's values, which are not known yet"))

    def run(self, function: Callable[..., Any], call: Call, shadows: dict[Any, torch.Tensor]) -> Any:
        args, kwargs = call.with_tensors(shadows)
        try:
            with _plain_modes(), _HiddenValues(self), self:
                return function(*args, **kwargs)
        finally:
            if self._failure:
                raise self._failure

    @staticmethod
    def restride(shadow: torch.Tensor, layout: Layout) -> None:
        """What `squeeze_` and the like do."""
        with torch._C._DisableTorchDispatch(), torch._C._PreserveDispatchKeyGuard():
            torch._C._set_meta_in_tls_dispatch_include(True)
            shadow.as_strided_(layout.shape, layout.strides, layout.offset)
