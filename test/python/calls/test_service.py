"""A library inside a long-lived Python process. test/Runtime/service.test does the same from C."""

import ctypes
import gc
import multiprocessing
import os
import struct
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import thunderc
import torch
from conftest import ROOT

PICK = 'def f(x: "f32[4, 2]", i: "i64[1]"):\n  return (aten.index_select(x, 0, i), aten.t(x))\n'


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_beside_pytorchs_pool_and_after_a_fork(library_of):
    x = torch.randn(300, 3000)
    path = library_of(lambda x: x.softmax(1), x)
    function, expected = thunderc.load(path), thunderc.load(path, threads=1)(x)
    x.exp(), function(x)
    threads = len(os.listdir("/proc/self/task"))
    for _ in range(10):
        x.exp()
        assert torch.equal(function(x), expected)
    assert len(os.listdir("/proc/self/task")) <= threads

    def child():
        os._exit(not all(np.array_equal(each(x), expected) for each in (function, thunderc.load(path))))

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0


def test_a_function_that_is_dropped_is_unloaded(library_of):
    path = library_of(PICK)
    x = torch.arange(8.0).view(4, 2)
    for _ in range(3):
        row, view = thunderc.load(path)(x, torch.tensor([1]))
        assert str(path) not in Path("/proc/self/maps").read_text()
        assert row.tolist() == [[2, 3]] and torch.equal(view, x.T)


def memory_in_use():
    """The bytes that malloc has handed out, and Python's own blocks."""
    libc = ctypes.CDLL(None)
    fields = [(f"field{index}", ctypes.c_size_t) for index in range(10)]
    libc.mallinfo2.restype = type("Mallinfo", (ctypes.Structure,), {"_fields_": fields})
    gc.collect()
    # It keeps up to thousands of names of attributes alive.
    sys._clear_type_cache()
    usage = libc.mallinfo2()
    return np.array([usage.field7 + usage.field4, sys.getallocatedblocks()])


@pytest.mark.parametrize("convert", [np.array, torch.tensor], ids=["numpy", "torch"])
def test_calls_leak_nothing(library_of, convert, pytestconfig):
    functions = [thunderc.load(library_of(text)) for text in (PICK, PICK.replace("4, 2", "s0, 2"))]
    x, good, bad = convert(np.ones((4, 2), "float32")), convert([1]), convert([9])

    def call(times):
        for turn in range(times // 4):
            function = functions[turn % 2]
            function(x, good), function(x, good)
            for wrong in bad, "text":
                try:  # noqa: SIM105
                    function(x, wrong)
                except thunderc.Error:
                    pass

    call(1000)
    before, references = memory_in_use(), sys.getrefcount(x)
    call(pytestconfig.getoption("calls"))
    assert (memory_in_use() - before < [30_000, 500]).all() and sys.getrefcount(x) == references


class Tally(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.ones(4))

    def forward(self, x):
        return x + self.total.add_(x.sum(0)), x[x[:, 0] > 0]


def footprint():
    """Bytes from malloc, Python's blocks, resident bytes, mappings, files and threads."""
    process = Path("/proc/self")
    resident = int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    mappings = (process / "maps").read_text().count("\n")
    return np.array(
        [*memory_in_use(), resident, mappings, *(len(os.listdir(process / name)) for name in ("fd", "task"))]
    )


def test_instances_leak_nothing(from_archive, pytestconfig):
    rows = {0: torch.export.Dim("rows", max=64)}
    library = from_archive(torch.export.export(Tally(), (torch.ones(2, 4),), dynamic_shapes=[rows]))
    inputs = [
        ones((rows, 4), dtype=dtype)
        for rows in range(1, 32)
        for ones, dtype in ((np.ones, "f"), (torch.ones, torch.float32))
    ]

    def call(times):
        for turn in range(times // 4):
            x, y = inputs[turn % len(inputs)], inputs[turn * 7 % len(inputs)]
            first = library.instance()
            first(x)
            second = first.fork()
            first.reset()
            first(y), second(y), second(x)
            if turn % 10 == 0:
                assert second.state["total"][0] == 1 + 2 * len(x) + len(y)

    call(2000), footprint()
    before = footprint()
    call(pytestconfig.getoption("calls"))
    after = footprint()
    print(f"before: {before}, after: {after}")
    assert (after - before <= [30_000, 500, 4 << 20, 0, 0, 0]).all()


def lets_others_run(call):
    """Whether another thread ran during some call, though nothing made this one give up the GIL."""
    gate, ran = threading.Lock(), []
    gate.acquire()
    other = threading.Thread(target=lambda: ran.append(gate.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        gate.release()
        return any(call() is not None and bool(ran) for _ in range(200))
    finally:
        sys.setswitchinterval(interval)
        other.join()


LOOP = """
class GraphModule(torch.nn.Module):
    def forward(self, x: "i64[]"):
        return torch.ops.higher_order.while_loop(self.test, self.body, (x,), ())
    class test(torch.nn.Module):
        def forward(self, x: "i64[]"):
            return torch.ops.aten.gt.Scalar(x, 0)
    class body(torch.nn.Module):
        def forward(self, x: "i64[]"):
            return (torch.ops.aten.sub.Tensor(x, 1),)
"""
SUM = 'def f(x: "i64[]"):\n  return aten.sum(aten.sin(aten.add(aten.arange({}), x)))\n'


@pytest.mark.parametrize(
    "text", [LOOP, SUM.format(10**6), SUM.format("aten.item(x)")], ids=["loop", "sum", "sized"]
)
def test_a_long_call_on_little_data_releases_the_gil(library_of, text):
    function = thunderc.load(library_of(text), threads=1)
    for _ in range(5):
        function(np.array(0))
    many = np.array(10**6)
    assert lets_others_run(lambda: function(many))


def test_the_signature_tells_of_a_loop(library_of):
    def flags(text):
        get = ctypes.CDLL(library_of(text)).thunderc_get_library
        get.restype = ctypes.POINTER(ctypes.POINTER(ctypes.c_uint64))
        return get(1)[2][9]

    assert [flags(text) for text in (LOOP, SUM.format("aten.item(x)"), SUM.format(9))] == [2, 2, 0]


def test_a_file_that_will_not_do_gets_a_message(library_of, tmp_path):
    def shared_library(source):
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "c.so"]
        subprocess.run(command, input=source, text=True, check=True)
        return (tmp_path / "c.so").read_bytes()

    ours = library_of(PICK).read_bytes()
    without_sections = ours[:40] + bytes(8) + ours[48:60] + bytes(4) + ours[64:]
    files = [
        (b"", "not a shared library"),
        (PICK.encode(), "not a shared library"),
        (ours[:16] + struct.pack("<H", 1) + ours[18:], "not a shared library"),
        (ours[:18] + struct.pack("<H", 183) + ours[20:], "compiled for another architecture"),
        *((ours[:length], "cut short") for length in (20, 64, 5000, -1)),
        (without_sections[:5000], "cut short"),
        (shared_library("int other;"), "not written by thunderc"),
        (shared_library("void *thunderc_get_library(int version) { return 0; }"), "by a newer thunderc"),
    ]
    for index, (contents, message) in enumerate(files):
        path = tmp_path / f"{index}.so"
        path.write_bytes(contents)
        with pytest.raises(thunderc.LoadError, match=message):
            thunderc.load(path)
        result = subprocess.run(
            [ROOT / "build/bin/thunderc-run", path], capture_output=True, text=True, check=False
        )
        assert result.returncode == 1 and message in result.stderr


def test_one_large_call_does_not_keep_its_workspace(library_of):
    text = (
        'def f(x: "f32[s0, 64]"):\n  return aten.sum(aten.mul(aten.cumsum(x, 0), aten.flip(x, [0])), [0])\n'
    )
    function, small = thunderc.load(library_of(text)), torch.ones(8, 64)
    large = torch.ones(1 << 17, 64)
    assert function.workspace_size_for(large) >= large.nbytes

    def allocated():
        return memory_in_use()[0]

    function(small)
    before = allocated()
    function(large)
    assert allocated() > before + large.nbytes // 2
    for _ in range(20):
        assert torch.equal(function(small), torch.full((64,), 36.0))
    assert allocated() < before + large.nbytes // 8
