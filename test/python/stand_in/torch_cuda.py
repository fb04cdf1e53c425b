"""Gives a CPU build of PyTorch CUDA tensors, whose memory and streams are the stand-in driver's.

    scripts/emulate-cuda scripts/python test/python/stand_in/torch_cuda.py SCRIPT|pytest [ARGUMENT...]

An operation copies its operands to the host, runs there, and copies its results back. That is enough to test
how thunderc's Python package treats CUDA tensors. It says nothing about PyTorch's real CUDA back end.
"""

import contextlib
import ctypes
import functools
import runpy
import sys
import threading
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
driver = ctypes.CDLL("libcuda.so.1")
CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
current = threading.local()


def call(gpu, name, *arguments):
    """Calls the driver in the primary context of `gpu`."""
    context = c_void_p()
    assert driver.cuDevicePrimaryCtxRetain(byref(context), gpu) == 0
    assert driver.cuCtxPushCurrent_v2(context) == 0
    status = getattr(driver, name)(*arguments)
    driver.cuCtxPopCurrent_v2(byref(context))
    assert status == 0, f"{name} returned {status}"


def create(gpu, name, *arguments):
    handle = c_void_p()
    call(gpu, name, byref(handle), *arguments)
    return handle


class Stream:
    def __init__(self, gpu=0, handle=None):
        self.gpu, self.handle = gpu, handle or create(gpu, "cuStreamCreate", 1)
        self.cuda_stream = self.handle.value

    def synchronize(self):
        call(self.gpu, "cuStreamSynchronize", self.handle)

    def wait_stream(self, other):
        other.synchronize()


def current_stream(gpu=0):
    chosen = getattr(current, "stream", None)
    return chosen if chosen and chosen.gpu == gpu else Stream(gpu, c_void_p(1))


@contextlib.contextmanager
def stream(chosen):
    before, current.stream = getattr(current, "stream", None), chosen
    try:
        yield
    finally:
        current.stream = before


class CUDAGraph:
    def replay(self):
        call(0, "cuGraphLaunch", self.executable, current_stream().handle)


@contextlib.contextmanager
def graph(target):
    side, captured = Stream(), c_void_p()
    # Like PyTorch's allocator, this has memory at hand during a capture.
    current.pool = create(0, "cuMemAlloc_v2", c_size_t(1 << 22)).value
    call(0, "cuStreamBeginCapture_v2", side.handle, 0)
    try:
        with stream(side):
            yield
    finally:
        current.pool = None
        call(0, "cuStreamEndCapture", side.handle, byref(captured))
    target.executable = create(0, "cuGraphInstantiateWithFlags", captured, c_size_t(0))


def wrap(address, nbytes, gpu):
    """The bytes at `address` as a tensor."""
    on_host = torch.empty(0, dtype=torch.uint8, device="cpu")
    capsule = torch.utils.dlpack.to_dlpack(on_host)
    get = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    # A DLTensor starts with its data, its device's type and its device's ordinal.
    tensor = get(capsule, b"dltensor")
    c_void_p.from_address(tensor).value = address
    (ctypes.c_int * 2).from_address(tensor + 8)[:] = 2, gpu
    shape = (ctypes.c_int64 * 1)(nbytes)
    c_void_p.from_address(tensor + 24).value = ctypes.addressof(shape)
    return torch._C._from_dlpack(capsule)


def as_tensor(data, *rest, otherwise=torch.as_tensor, **options):
    if (bytes_on_gpu := getattr(data, "__cuda_array_interface__", None)) is None:
        return otherwise(data, *rest, **options)
    return wrap(bytes_on_gpu["data"][0], bytes_on_gpu["shape"][0], 0)


def empty_strided(size, stride, dtype=None, device=None, **_):
    """Nothing is ever freed."""
    layout = torch.empty_strided(size, stride, dtype=dtype, device="meta")
    gpu, nbytes = device.index or 0, max(layout.untyped_storage().nbytes(), layout.itemsize)
    if address := getattr(current, "pool", None):
        current.pool += -(-nbytes // 512) * 512
    else:
        address = create(gpu, "cuMemAlloc_v2", c_size_t(nbytes)).value
    return wrap(address, nbytes, gpu).view(layout.dtype).as_strided(size, stride)


def empty(size, dtype=None, device=None, memory_format=None, **_):
    strides = torch.empty(size, device="meta", memory_format=memory_format).stride()
    return empty_strided(size, strides, dtype, device)


def transfer(name, gpu, target, source):
    queue = current_stream(gpu)
    addresses = c_void_p(target.data_ptr()), c_void_p(source.data_ptr())
    call(gpu, name, *addresses, c_size_t(source.nbytes()), queue.handle)
    queue.synchronize()


def download(tensor):
    """A copy of the whole storage, viewed in the same way."""
    if not tensor.is_cuda:
        return tensor
    storage = torch.UntypedStorage(tensor.untyped_storage().nbytes())
    transfer("cuMemcpyDtoHAsync_v2", tensor.device.index, storage, tensor.untyped_storage())
    copy = torch.empty(0, dtype=tensor.dtype, device="cpu")
    copy.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
    torch._C._set_neg(copy, tensor.is_neg())
    torch._C._set_conj(copy, tensor.is_conj())
    return copy


def store(tensor, copy):
    if tensor.is_cuda and tensor.numel():
        transfer(
            "cuMemcpyHtoDAsync_v2", tensor.device.index, tensor.untyped_storage(), copy.untyped_storage()
        )
    return tensor


def copy_(target, source, non_blocking=False):
    return store(target, download(target).copy_(download(source)))


def run_on_host(operation, *args, **kwargs):
    if operation.is_view or operation.overloadpacket is aten.set_:
        return operation.redispatch(CPU, *args, **kwargs)
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    device = kwargs.pop("device", None) or next(tensor.device for tensor in tensors if tensor.is_cuda)
    copies = {id(tensor): download(tensor) for tensor in tensors}
    args, kwargs = tree_map_only(torch.Tensor, lambda tensor: copies[id(tensor)], (args, kwargs))

    def deliver(result):
        written = [
            tensor for tensor in tensors if copies[id(tensor)] is result and operation._schema.is_mutable
        ]
        if written and written[0].shape == result.shape:
            return store(written[0], result)
        fresh = copy_(empty_strided(result.shape, result.stride(), result.dtype, device), result)
        return written[0].set_(fresh.untyped_storage(), 0, fresh.shape, fresh.stride()) if written else fresh

    return tree_map_only(torch.Tensor, deliver, operation(*args, **kwargs))


def install():
    count = ctypes.c_int()
    assert driver.cuInit(0) == 0 and driver.cuDeviceGetCount(byref(count)) == 0
    # CUDA takes the CPU's device guard, which does nothing.
    c10 = ctypes.CDLL("libc10.so")
    guards = (c_void_p * 2).in_dll(c10, "_ZN3c104impl26device_guard_impl_registryE")
    guards[1] = guards[0]
    library, fallback = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
    for name, kernel in {
        "empty_strided": empty_strided,
        "empty.memory_format": empty,
        "copy_": copy_,
    }.items():
        library.impl(name, kernel, "CUDA")
    # Left alone, it would choose among kernels that exist only for CUDA.
    library.impl("convolution", functools.partial(run_on_host, aten.convolution.default), "CUDA")
    fallback.fallback(run_on_host, "CUDA")
    vars(torch.cuda).update(
        {each.__name__: each for each in (Stream, current_stream, stream, CUDAGraph, graph)},
        _lazy_init=lambda: None,
        device_count=lambda: count.value,
        synchronize=lambda gpu=0: call(gpu, "cuCtxSynchronize"),
        get_device_name=lambda gpu=0: "the stand-in, which is not a GPU",
    )
    torch.as_tensor = as_tensor
    return library, fallback


if __name__ == "__main__":
    registrations = install()
    del sys.argv[0]
    if sys.argv[0] == "pytest":
        runpy.run_module("pytest", run_name="__main__")
    sys.path[0] = str(Path(sys.argv[0]).parent)
    runpy.run_path(sys.argv[0], run_name="__main__")
