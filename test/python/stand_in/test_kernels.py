"""Plants faults in kernels, and sees the stand-in catch them and pass the mended versions."""

import subprocess
import sys

import numpy as np
import pytest

from .gpu import ROOT, DriverError, emulate, kernel, run_kernel

ORDERS = ["forward", "backward", "shuffled"]
NEIGHBOUR = "xor.b32 %r0, %t, {}; mov.b64 %d0, tile; mad.wide.u32 %d0, %r0, 4, %d0;"
WRITE, READ = "st.shared.b32 [%slot], %t;", "ld.shared.b32 %r1, [%d0];"
KEEP = "st.global.b32 [%mine], %r1;"
ODD = "and.b32 %r0, %t, 1; setp.eq.b32 %p0, %r0, 1;"

FAULTS = {
    "past the end": ("st.global.b32 [%mine+4], 0;", "4 bytes at offset 256 of an allocation of 256"),
    "before the start": ("ld.global.b8 %r0, [%mine+-1];", "at offset -1 of an allocation"),
    "null": ("mov.b64 %d0, 0; ld.b32 %r0, [%d0];", "is not a device address"),
    "past shared": ("ld.shared.b32 %r0, [%slot+4];", "at offset 256 of tile"),
    "past local": ("st.local.b32 [stack+8], 0;", "at offset 8 of stack"),
    "shared without cvta": ("ld.b32 %r0, [%slot];", "is not a device address"),
    "wrong space": ("ld.local.b32 %r0, [%slot];", "tile is in another state space"),
    "written parameter": ("st.param.b32 [data], 0;", "data is read-only"),
    "misaligned word": ("ld.global.b32 %r0, [%base+2];", "misaligned: 4 bytes"),
    "misaligned vector": ("st.global.v4.b32 [%base+8], {0, 0, 0, 0};", "misaligned: 16 bytes"),
    "underaligned variable": ("ld.local.b64 %d0, [stack];", "misaligned: 8 bytes"),
    "read after write": (NEIGHBOUR.format(32) + WRITE + READ, "race in shared memory"),
    "race within a warp": (NEIGHBOUR.format(1) + WRITE + READ, "wrote it at line 5"),
    "write after read": (NEIGHBOUR.format(1) + READ + WRITE, "read it at line 5"),
    "write after many reads": (
        "ld.shared.b32 %r1, [tile]; bar.warp.sync -1; setp.eq.b32 %p0, %t, 63; @%p0 st.shared.b32 [tile], 0;",
        "race in shared memory",
    ),
    "two writes": ("st.shared.b32 [tile], %t;", "race in shared memory"),
    "warp barrier between warps": (NEIGHBOUR.format(32) + WRITE + "bar.warp.sync -1;" + READ, "race in"),
    "skipped barrier": ("setp.lt.u32 %p0, %t, 32; @%p0 bar.sync 0;", "32 of 64 threads arrive"),
    "two barriers": (ODD + "@%p0 bra other; bar.sync 0; ret; other: bar.sync 0;", "divergent barrier"),
    "exited source": (ODD + "@%p0 ret; shfl.sync.bfly.b32 %r1, %t, 1, 31, -1;", "which is absent"),
    "foreign mask": ("shfl.sync.idx.b32 %r1, %t, 0, 31, 1;", "not in its own mask"),
    "divergent shuffle": (ODD + "@%p0 shfl.sync.idx.b32 %r1, %t, 1, 31, -1; bar.sync 0;", "never arrive"),
    "trap": ("trap;", "trap"),
    "unknown instruction": ("wmma.load.b32 %r0;", "unknown instruction wmma.load.b32"),
    "unknown modifier": ("add.sat.s32 %r0, %t, %t;", "unknown instruction add.sat.s32"),
    "unknown name": ("mov.b32 %r0, %clock;", "unknown name %clock"),
    "missing function": ("call.uni __nv_expf, ();", "call of __nv_expf, which is not defined"),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("name", FAULTS)
def test_fault_names_kernel_and_line(name, order, capfd):
    body, message = FAULTS[name]
    with pytest.raises(DriverError):
        run_kernel(body, order=order)
    report = capfd.readouterr().err
    assert message in report
    assert "kernel planted" in report
    assert "PTX line 5" in report


def shuffle(mode, selector, bounds):
    return f"shfl.sync.{mode}.b32 %r1, %t, {selector}, {bounds}, -1;"


SOUND = {
    "barrier": (NEIGHBOUR.format(32) + WRITE + "bar.sync 0;" + READ, lambda t: t ^ 32),
    "warp barrier": (NEIGHBOUR.format(1) + WRITE + "bar.warp.sync -1;" + READ, lambda t: t ^ 1),
    "generic address": (WRITE + "cvta.shared.u64 %d0, %slot; ld.b32 %r1, [%d0];", lambda t: t),
    "shared atomics": (
        "red.shared.add.u32 [tile], 1; bar.sync 0; ld.shared.b32 %r1, [tile];",
        lambda t: 64 - 1,
    ),
    "butterfly": (shuffle("bfly", 5, 31), lambda t: t ^ 5),
    "up": (shuffle("up", 3, 0), lambda t: t - 3 if t % 32 >= 3 else t),
    "down in segments": (shuffle("down", 3, 0x181F), lambda t: t + 3 if t % 8 < 5 else t),
    "index in segments": (shuffle("idx", 2, 0x101F), lambda t: t // 16 * 16 + 2),
    "ballot": (ODD + "vote.sync.ballot.b32 %r1, %p0, -1;", lambda t: -0x55555556),
    "meeting at an earlier line": (
        ODD + "@%p0 bra late; back:" + shuffle("bfly", 1, 31) + KEEP + "ret; late: bra back;",
        lambda t: t ^ 1,
    ),
    "loop of each length": (
        "mov.b32 %r1, 0; again: add.s32 %r1, %r1, 2; setp.le.s32 %p0, %r1, %t; @%p0 bra again;",
        lambda t: t // 2 * 2 + 2,
    ),
    "jump table": (
        ODD
        + "table: .branchtargets a, b; brx.idx %r0, table;"
        + "b: mov.b32 %r1, 7; bra end; a: mov.b32 %r1, 9; end:",
        lambda t: 7 if t % 2 else 9,
    ),
    "poisoned global": ("ld.global.b32 %r1, [%mine]; add.s32 %r1, %r1, 2;", lambda t: 1),
    "poisoned shared": ("ld.shared.b32 %r1, [%slot]; add.s32 %r1, %r1, 2;", lambda t: 1),
    "poisoned local": (
        "ld.local.b32 %r1, [stack]; st.local.b32 [stack], 0; add.s32 %r1, %r1, 2;",
        lambda t: 1,
    ),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("name", SOUND)
def test_sound_kernel(name, order):
    body, expected = SOUND[name]
    assert run_kernel(body + KEEP, order=order) == [expected(t) for t in range(64)]


def test_orders_of_blocks_warps_and_lanes():
    def arrivals(gpu):
        data = gpu.upload(np.zeros(8 * 64 + 1, np.int32))
        body = "atom.global.add.u32 %r1, [%base+2048], 1; mad.wide.u32 %mine, %ctaid.x, 256, %mine;" + KEEP
        gpu.launch(gpu.load(kernel(body)), data, grid=(8, 1, 1))
        return gpu.download(data, 8 * 64).tolist()

    forward, backward, shuffled = (emulate(arrivals, order=order) for order in ORDERS)
    assert forward == backward[::-1] == sorted(shuffled) == list(range(8 * 64))
    assert shuffled not in (forward, backward, emulate(arrivals, seed=1))


@pytest.mark.parametrize(
    ("ptx", "shape", "message"),
    [
        (kernel(""), dict(grid=(0, 1, 1)), "the grid of planted has x = 0"),
        (kernel(""), dict(grid=(2**31, 1, 1)), "x = 2147483648"),
        (kernel(""), dict(grid=(1, 65536, 1)), "y = 65536"),
        (kernel(""), dict(threads=1025), "the block of planted has x = 1025"),
        (kernel("", ".maxntid 32"), {}, "64 threads, where planted allows 32"),
        (kernel("", ".reqntid 128, 1, 1"), {}, "not the one that planted requires"),
        (kernel(".shared .b8 large[48897];"), {}, "49153 bytes of static shared memory"),
    ],
    ids=range(7),
)
def test_launch_limits(ptx, shape, message, capfd):
    with pytest.raises(DriverError):
        emulate(lambda gpu: gpu.launch(gpu.load(ptx), 0, **shape))
    assert message in capfd.readouterr().err


@pytest.mark.parametrize(("call", "status"), [("cuInit(0)", 0), ("cuCtxSynchronize()", 1)])
def test_script_fails_on_a_fault_that_the_command_hides(call, status):
    code = f"import ctypes, os; os.close(2); ctypes.CDLL('libcuda.so.1').{call}"
    run = subprocess.run(
        [ROOT / "scripts/emulate-cuda", sys.executable, "-c", code], capture_output=True, text=True
    )
    assert run.returncode == status
    assert ("fault in cuCtxSynchronize" in run.stderr) == bool(status)
