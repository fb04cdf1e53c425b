"""What the native module needs of PyTorch and NumPy, other than on every call.

Each class is made when a call first needs it, so neither package has to be installed.
"""

import ctypes
import functools
import importlib.util
import sys
import types
from collections.abc import Callable
from typing import Any

from ._errors import ArgumentError
from ._signature import TensorSpec

Allocator = tuple[Callable[..., Any], tuple[Any, ...]]
"""A function and its arguments, which make an uninitialised tensor."""

_ALIGNMENT = 64
_HOST = -1
"""In place of the ordinal of a GPU."""


def prefers_torch() -> bool:
    """Decides for a call that has no tensor among its arguments."""
    return "torch" in sys.modules or importlib.util.find_spec("numpy") is None


def capsule_of(array: Any) -> Any:
    """Only a versioned capsule can say that an array is read-only, and older producers have none."""
    try:
        return array.__dlpack__(max_version=(1, 0))
    except TypeError:
        return array.__dlpack__()


def _host_bytes(owner: object, address: int, length: int) -> Any:
    """A buffer over another object's memory, which keeps that object alive."""
    memory: Any = (ctypes.c_uint8 * length).from_address(address)
    memory.owner = owner
    return memory


class Torch:
    def __init__(self) -> None:
        self.torch: Any = importlib.import_module("torch")
        self.tensor_type = self.torch.Tensor
        self.known_by_name = (self.torch.device, self.torch.dtype)
        self.is_neg = self.torch.Tensor.is_neg
        self.example = self.torch.empty(0, device="cpu")
        self.parameter_type = self.torch.nn.Parameter
        self.forward_ad = self.torch.autograd.forward_ad
        self.is_conj = self.torch.Tensor.is_conj
        self.exchange_api = getattr(self.torch.Tensor, "__dlpack_c_exchange_api__", None)
        # Unlike Tensor.__dlpack__, this is native code, and takes a tensor that requires grad.
        self.to_dlpack = self.torch.utils.dlpack.to_dlpack
        # What Inductor asks with. It makes no Stream object.
        self.stream_of = getattr(self.torch._C, "_cuda_getCurrentRawStream", self._stream_of)

    def _stream_of(self, gpu: int) -> Any:
        return self.torch.cuda.current_stream(gpu).cuda_stream

    def default_gpu(self) -> int:
        """Decides for a call of a CUDA library that has no tensor among its arguments."""
        device = self.torch.empty(0).device
        return int(device.index) if device.type == "cuda" else _HOST

    def allocator(self, spec: TensorSpec) -> Allocator:
        dtype = getattr(self.torch, spec.dtype)
        try:
            # What Inductor allocates with. It skips the dispatcher, and so takes half the time.
            return self.torch._C._dynamo.guards._empty_strided_cpu, (spec.shape, spec.strides, dtype)
        except AttributeError:
            empty = functools.partial(self.torch.empty_strided, dtype=dtype, device="cpu")
            return empty, (spec.shape, spec.strides)

    def gpu_allocator(self, spec: TensorSpec, gpu: int) -> Allocator:
        dtype, device = getattr(self.torch, spec.dtype), self.torch.device("cuda", gpu)
        return functools.partial(self.torch.empty_strided, dtype=dtype, device=device), (
            spec.shape,
            spec.strides,
        )

    def copy_on_gpu(self, memory: Any, spec: TensorSpec) -> Any:
        """Copies a result out of a DLPack capsule of bytes that the library is about to free."""
        copy = self.torch.utils.dlpack.from_dlpack(memory).clone()
        self.torch.cuda.current_stream(copy.device.index).synchronize()
        return self.view(copy, spec, 0)

    def view(self, base: Any, spec: TensorSpec, byte_offset: int) -> Any:
        dtype = getattr(self.torch, spec.dtype)
        base = base.detach() if base.requires_grad else base
        offset = (base.storage_offset() * base.element_size() + byte_offset) // dtype.itemsize
        if dtype == base.dtype:
            return base.as_strided(spec.shape, spec.strides, offset)
        return base.new_empty(0, dtype=dtype).set_(base.untyped_storage(), offset, spec.shape, spec.strides)

    def borrow(self, owner: object, address: int, spec: TensorSpec, on_gpu: bool) -> Any:
        """A tensor in the memory of `owner`, which it keeps alive."""
        if spec.nbytes == 0:
            device = "cuda" if on_gpu else "cpu"
            return self.torch.empty(spec.shape, dtype=getattr(self.torch, spec.dtype), device=device)
        if on_gpu:
            described = {"version": 2, "data": (address, False), "typestr": "|u1", "shape": (spec.nbytes,)}
            memory = self.torch.as_tensor(
                types.SimpleNamespace(owner=owner, __cuda_array_interface__=described)
            )
        else:
            memory = self.torch.frombuffer(_host_bytes(owner, address, spec.nbytes), dtype=self.torch.uint8)
        return self.view(memory, spec, 0)

    def draw_seed(self) -> int:
        """From the default generator, so that `torch.manual_seed` fixes a library's numbers too."""
        return int(self.torch.randint(2**63 - 1, (), device="cpu"))

    def check_plain(self, tensor: Any) -> None:
        """Raises if a tensor's memory does not hold all that eager would compute with."""
        if type(tensor).__torch_dispatch__ is not self.tensor_type.__torch_dispatch__:
            raise ArgumentError(f"a {type(tensor).__name__} has operators of its own")
        if tensor.numel() and not tensor.untyped_storage().data_ptr():
            raise ArgumentError("the tensor has no memory")
        if self.forward_ad.unpack_dual(tensor).tangent is not None:
            raise ArgumentError("the tensor has a forward-mode tangent")

    def check_writable(self, tensors: list[Any]) -> None:
        if not self.torch.is_inference_mode_enabled() and any(map(self.tensor_type.is_inference, tensors)):
            raise ArgumentError("the program writes to an inference tensor, which needs torch.inference_mode")

    def mark_written(self, tensors: list[Any]) -> None:
        """Lets autograd notice that a tensor which it saved has changed."""
        self.torch.autograd.graph.increment_version(tensors)


class NumPy:
    def __init__(self) -> None:
        self.numpy: Any = importlib.import_module("numpy")
        self.tensor_type = self.numpy.ndarray

    def default_gpu(self) -> int:
        return _HOST

    def allocator(self, spec: TensorSpec) -> Allocator:
        dtype = self.numpy.dtype(spec.dtype)
        strides = tuple(stride * dtype.itemsize for stride in spec.strides)
        # Aligning costs more than the copy that a small, misaligned result may need.
        if 0 < spec.nbytes <= 1 << 14 and self.numpy.empty(spec.shape, dtype).strides == strides:
            return self.numpy.empty, (spec.shape, dtype)
        return self._aligned, (spec, dtype, strides)

    def _aligned(self, spec: TensorSpec, dtype: Any, strides: tuple[int, ...]) -> Any:
        memory = self.numpy.empty(spec.nbytes + _ALIGNMENT, "uint8")
        return self.numpy.ndarray(spec.shape, dtype, memory, -memory.ctypes.data % _ALIGNMENT, strides)

    def view(self, base: Any, spec: TensorSpec, byte_offset: int) -> Any:
        return self.numpy.asarray(_Window(base, spec, self.numpy.dtype(spec.dtype), byte_offset))

    def borrow(self, owner: object, address: int, spec: TensorSpec, on_gpu: bool) -> Any:
        return self.view(self.numpy.frombuffer(_host_bytes(owner, address, spec.nbytes), "uint8"), spec, 0)


class _Window:
    """Shows NumPy a part of an array's memory, and keeps that array alive."""

    def __init__(self, base: Any, spec: TensorSpec, dtype: Any, byte_offset: int) -> None:
        self.base = base
        address, read_only = base.__array_interface__["data"]
        self.__array_interface__ = {
            "version": 3,
            "data": (address + byte_offset, read_only),
            "typestr": dtype.str,
            "shape": spec.shape,
            "strides": tuple(stride * dtype.itemsize for stride in spec.strides),
        }
