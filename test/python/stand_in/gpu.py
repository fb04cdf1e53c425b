"""Drives the stand-in for NVIDIA's driver directly, with no compiled library in between."""

import ctypes
import multiprocessing
import os
import struct
from concurrent.futures import ProcessPoolExecutor
from ctypes import byref, c_uint64
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[3]


class DriverError(Exception):
    pass


class Gpu:
    """Calls of `cuName` are attributes, which pass every integer in 64 bits."""

    def __init__(self):
        self.library = ctypes.CDLL(str(ROOT / "build/stand-in/libcublas.so.13"))
        self.cuInit(0)
        self.use(0)

    def __getattr__(self, name):
        def call(*arguments):
            if status := self.library[name](*(c_uint64(a) if isinstance(a, int) else a for a in arguments)):
                raise DriverError(status)

        return call

    def make(self, name, *arguments):
        """Calls a function whose first parameter is its result."""
        result = c_uint64()
        getattr(self, name)(byref(result), *arguments)
        return result.value

    def use(self, device):
        self.cuCtxPushCurrent_v2(self.make("cuDevicePrimaryCtxRetain", device))

    def count(self, name):
        return self.library.standInCount(name.encode())

    def allocate(self, size):
        return self.make("cuMemAlloc_v2", size)

    def stream(self, blocking=False):
        return self.make("cuStreamCreate", int(not blocking))

    def upload(self, array):
        address = self.allocate(array.nbytes)
        self.cuMemcpyHtoD_v2(address, array.ctypes, array.nbytes)
        self.cuCtxSynchronize()
        return address

    def download(self, address, count, dtype=np.int32):
        array = np.zeros(count, dtype)
        self.cuMemcpyDtoH_v2(array.ctypes, address, array.nbytes)
        return array

    def load(self, ptx):
        return self.make("cuModuleLoadData", ptx.encode())

    def launch(
        self, module, *values, name="planted", grid=(1, 1, 1), threads=64, stream=0, shared=0, early=False
    ):
        """With `early`, the kernel may start before the one ahead of it has ended."""
        function = self.make("cuModuleGetFunction", module, name.encode())
        pointers = (ctypes.POINTER(c_uint64) * len(values))(*(ctypes.pointer(c_uint64(v)) for v in values))
        if not early:
            return self.cuLaunchKernel(function, *grid, threads, 1, 1, shared, stream, pointers, 0)
        attribute = ctypes.create_string_buffer(struct.pack("i4xi60x", 6, 1))
        config = struct.pack("7IPPI", *grid, threads, 1, 1, shared, stream, ctypes.addressof(attribute), 1)
        self.cuLaunchKernelEx(config, function, pointers, 0)

    def allow_shared(self, module, size, name="planted"):
        self.cuFuncSetAttribute(self.make("cuModuleGetFunction", module, name.encode()), 8, size)


def kernel(body, bounds="", target="sm_80"):
    """Wraps statements, which start on line 5.

    They find the thread's index in %t, and its word of the parameter, and of `tile`, at %mine and %slot.
    `pool` is dynamic shared memory.
    """
    return (
        f".version 8.0\n.target {target}\n.address_size 64\n.extern .shared .align 1024 .b8 pool[];"
        f".entry planted(.param .u64 data) {bounds} {{"
        " .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %t, %r<5>; .reg .b64 %base, %mine, %slot, %d<4>;"
        " .shared .align 16 .b8 tile[256]; .local .align 4 .b8 stack[8];"
        " mov.u32 %t, %tid.x; ld.param.b64 %base, [data]; mad.wide.u32 %mine, %t, 4, %base;"
        f" mov.b64 %slot, tile; mad.wide.u32 %slot, %t, 4, %slot;\n{body}\nret; }}"
    )


def _run_scenario():
    os.environ.update({f"STANDIN_{name.upper()}": str(value) for name, value in _settings.items()})
    return _scenario(Gpu())


def emulate(scenario, **settings):
    """Returns `scenario(Gpu())` from a child process, so that the stand-in is never loaded into this one."""
    global _scenario, _settings
    _scenario, _settings = scenario, settings
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(_run_scenario).result()


def run_kernel(body, words=64, **settings):
    """Runs one block of 64 threads on fresh memory, and returns that."""

    def scenario(gpu):
        data = gpu.allocate(4 * words)
        gpu.launch(gpu.load(kernel(body)), data)
        return gpu.download(data, words).tolist()

    return emulate(scenario, **settings)
