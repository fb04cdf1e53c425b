"""Misuses the stand-in's contexts, memory, streams and cuBLAS."""

import ctypes
import faulthandler
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from ctypes import byref, c_float, c_uint64

import numpy as np
import pytest

from .gpu import DriverError, emulate, kernel

STORE = kernel("st.global.b32 [%mine], %t;")
F32, F16, COMPUTE_32, COMPUTE_TF32 = 0, 2, 68, 77


def run(gpu, data, module=None):
    gpu.launch(module or gpu.load(STORE), data)
    gpu.cuCtxSynchronize()


def capturing(gpu, blocking=False):
    stream = gpu.stream(blocking)
    gpu.cuStreamBeginCapture_v2(stream, 0)
    return stream


def multiply(gpu, a, b, c, leading=2, kind=F32, compute=COMPUTE_32):
    """Of 2 x 2 matrices, with A transposed."""
    one, zero, handle = byref(c_float(1)), byref(c_float(0)), gpu.make("cublasCreate_v2")
    gpu.cublasGemmEx(handle, 1, 0, 2, 2, 2, one, a, kind, leading, b, F32, 2, zero, c, F32, 2, compute, -1)
    return gpu.download(c, 4, np.float32)


def use_after_free(gpu, data):
    gpu.cuMemFree_v2(data)
    run(gpu, data)


def memory_of_another_device(gpu, data):
    gpu.use(1)
    run(gpu, data)


def module_of_another_device(gpu, data):
    module = gpu.load(STORE)
    gpu.use(1)
    run(gpu, gpu.allocate(256), module)


def stream_of_another_device(gpu, data):
    stream = gpu.stream()
    gpu.use(1)
    gpu.cuStreamSynchronize(stream)


def capture_waits_for_earlier_work(gpu, data):
    event = gpu.make("cuEventCreate", 0)
    gpu.cuEventRecord(event, 0)
    gpu.cuStreamWaitEvent(capturing(gpu), event, 0)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (use_after_free, "access to freed memory"),
        (memory_of_another_device, "device 1 accesses memory of device 0"),
        (module_of_another_device, "planted belongs to another context"),
        (stream_of_another_device, "not a stream of the current context"),
        (capture_waits_for_earlier_work, "waits for work outside the capture"),
        (lambda gpu, data: run(gpu, np.zeros(64).ctypes.data), "is not a device address"),
        (lambda gpu, data: gpu.download(data, 65), "out of bounds"),
        (lambda gpu, data: gpu.cuMemFree_v2(data + 4), "not the start of a live allocation"),
        (lambda gpu, data: gpu.cuMemcpyDtoDAsync_v2(data, data + 4, 8, 0), "the ranges overlap"),
        (lambda gpu, data: gpu.allocate(0), "allocating no bytes"),
        (lambda gpu, data: ThreadPoolExecutor().submit(gpu.allocate, 4).result(), "no context is current"),
        (lambda gpu, data: (capturing(gpu), gpu.allocate(4)), "allocating during stream capture"),
        (lambda gpu, data: gpu.cuStreamSynchronize(capturing(gpu)), "synchronising during stream capture"),
        (lambda gpu, data: (capturing(gpu, True), run(gpu, data)), "while a blocking stream captures"),
        (lambda gpu, data: multiply(gpu, data, data, data + 64, leading=1), "leading dimension of A is 1"),
        (lambda gpu, data: multiply(gpu, data, data, data + 64, kind=F16), "unsupported types"),
        (lambda gpu, data: multiply(gpu, data + 2, data, data + 64), "A is misaligned"),
        (lambda gpu, data: multiply(gpu, data, data + 244, data + 64), "out of bounds"),
        (lambda gpu, data: multiply(gpu, data, data + 64, data + 64), "C overlaps B"),
    ],
)
def test_misuse(misuse, message, capfd):
    with pytest.raises(DriverError):
        emulate(lambda gpu: misuse(gpu, gpu.allocate(256)), devices=2)
    assert message in capfd.readouterr().err


def test_host_cannot_read_device_memory():
    def scenario(gpu):
        faulthandler.disable()
        ctypes.string_at(gpu.allocate(4), 4)

    with pytest.raises(BrokenProcessPool):
        emulate(scenario)


def test_fault_poisons_the_context():
    def scenario(gpu):
        with pytest.raises(DriverError):
            run(gpu, 0)
        gpu.allocate(4)

    with pytest.raises(DriverError, match="700"):
        emulate(scenario)


@pytest.mark.parametrize(
    ("settings", "status"), [(dict(devices=0), "100"), (dict(capability=75), "209"), (dict(memory=255), "2")]
)
def test_poor_machine_is_no_fault(settings, status, capfd):
    with pytest.raises(DriverError, match=f"^{status}$"):
        emulate(lambda gpu: run(gpu, gpu.allocate(256)), **settings)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("link", ["none", "blocking", "event", "synchronize"])
def test_stream_runs_only_when_waited_for(link):
    def scenario(gpu):
        data, stream = gpu.allocate(256), gpu.stream(blocking=link == "blocking")
        gpu.launch(gpu.load(STORE), data, stream=stream)
        if link == "event":
            event = gpu.make("cuEventCreate", 0)
            gpu.cuEventRecord(event, stream)
            gpu.cuStreamWaitEvent(0, event, 0)
        if link == "synchronize":
            gpu.cuStreamSynchronize(stream)
        return gpu.download(data, 64).tolist()

    assert emulate(scenario) == ([-1] * 64 if link == "none" else list(range(64)))


def test_graph_replays_what_was_captured():
    def scenario(gpu):
        data, module = gpu.upload(np.zeros(1, np.int32)), gpu.load(kernel("red.global.add.u32 [%base], 1;"))
        stream, graph = capturing(gpu), c_uint64()
        gpu.launch(module, data, stream=stream)
        gpu.cuStreamEndCapture(stream, byref(graph))
        executable = gpu.make("cuGraphInstantiateWithFlags", graph, 0)
        for _ in range(3):
            gpu.cuGraphLaunch(executable, 0)
        return gpu.download(data, 1)[0]

    assert emulate(scenario) == 3 * 64


def test_counters():
    def scenario(gpu):
        gpu.cuMemFree_v2(gpu.allocate(8))
        run(gpu, gpu.allocate(256))
        return [
            gpu.count(name) for name in ("allocations", "bytes", "modules", "launches", "synchronizations")
        ]

    assert emulate(scenario) == [2, 256, 1, 1, 1]


@pytest.mark.parametrize(("compute", "kept"), [(COMPUTE_32, 2**-12), (COMPUTE_TF32, 0)])
def test_only_tf32_loses_precision(compute, kept):
    def scenario(gpu):
        a, b = gpu.upload(np.float32([1 + 2**-12, 2, 0, 3, 4])), gpu.upload(np.float32([1, 0, 0, 2]))
        return multiply(gpu, a, b, gpu.allocate(16), leading=3, compute=compute).tolist()

    assert emulate(scenario) == [1 + kept, 3, 4, 8]
