"""Plants faults in dynamic shared memory, asynchronous copies and products, and in early starts."""

from contextlib import nullcontext

import numpy as np
import pytest

from .gpu import DriverError, emulate, kernel

THREADS, SHARED = 128, 8192
# A thread's 16 bytes of the data and of the pool are at %d1 and %r0, and its neighbour's of the pool at %r2.
PLACES = (
    "mad.wide.u32 %d1, %t, 16, %base; mov.b32 %r0, pool; xor.b32 %r2, %t, 32;"
    "mad.lo.s32 %r2, %r2, 16, %r0; mad.lo.s32 %r0, %t, 16, %r0;"
)
COPY = "cp.async.cg.shared.global.L2::128B [%r0], [%d1], 16, 16;"
LATER = "cp.async.ca.shared.global [%r0+2048], [%d1], 16;"
COMMIT, BARRIER, PROXY = "cp.async.commit_group;", "bar.sync 0;", "fence.proxy.async.shared::cta;"
OWN, OTHER, STORE = "ld.shared.b32 %r1, [%r0];", "ld.shared.b32 %r1, [%r2];", "st.shared.b32 [%r0], 0;"
KEEP = "st.global.b32 [%d1], %r1;"
FENCE, RETIRE = (
    "wgmma.fence.sync.aligned;",
    "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned {};",
)
# Both factors are the start of the pool, with the 128-byte swizzle.
DESCRIBE = "mov.b64 %d2, pool; bfe.u64 %d2, %d2, 4, 14; or.b64 %d2, %d2, 0x4000004000000000;"
PRODUCT = (
    "{ .reg .pred p; .reg .b32 s<3>; setp.ne.b32 p, 0, 0;"
    " wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {%r1, s0, s1, s2}, %d2, %d2, p; }"
)
MULTIPLY = DESCRIBE + FENCE + PRODUCT
MMA = (
    "mma.sync.aligned.m16n8k{}.row.col.s32.s8.s8.s32"
    " {{%r1, %r2, %r3, %r4}}, {{0, 0, 0, 0}}, {{0, 0}}, {{0, 0, 0, 0}};"
)


def wait(pending):
    return f"cp.async.wait_group {pending};"


def run(body, order="shuffled", target="sm_90a", capability=90, threads=THREADS, **launch):
    """Returns each thread's first word of the data, where word i starts as i."""

    def scenario(gpu):
        data = gpu.upload(np.arange(4 * THREADS, dtype=np.int32))
        module = gpu.load(kernel(PLACES + body, target=target))
        gpu.launch(module, data, threads=threads, **{"shared": SHARED, **launch})
        return gpu.download(data, 4 * THREADS)[::4].tolist()

    return emulate(scenario, order=order, capability=capability)


FAULTS = {
    "past the pool": ("ld.shared.b32 %r1, [pool+8192];", "at offset 8192 of pool, which has 8192"),
    "no wait": (COPY + COMMIT + BARRIER + OWN, "has not waited for its cp.async at line 5"),
    "no commit": (COPY + wait(0) + OWN, "has not waited"),
    "wait for too few": (LATER + COMMIT + COPY + COMMIT + wait(1) + OWN, "has not waited"),
    "no barrier after the wait": (COPY + COMMIT + BARRIER + wait(0) + OTHER, "race in shared memory"),
    "copy over what is being read": (OTHER + COPY + COMMIT + wait(0), "race in shared memory"),
    "two copies": (COPY + COPY, "has not waited"),
    "copy past the source": (COPY.replace("%d1", "%d1+16"), "at offset 2048 of an allocation"),
    "misaligned copy": (COPY.replace("%r0", "%r0+8"), "misaligned: 16 bytes"),
    "long source": (COPY.replace("16;", "17;"), "a source of 17 bytes for a copy of 16"),
    "short uncached copy": (COPY.replace("16, 16", "8"), "unknown instruction cp.async.cg"),
    "variable wait": (wait("%t"), "operand 1 of cp.async.wait_group is not a number"),
    "matrix before the barrier": (
        STORE + "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r1}, [%r2];",
        "race in",
    ),
    "part of a warp": ("setp.eq.b32 %p0, %t, 3; @%p0 ret;" + MMA.format(32), "only 31 lanes"),
    "wrong shape": (MMA.format(16), "unknown instruction mma"),
    "no wgmma fence": (DESCRIBE + PRODUCT, "no wgmma.fence"),
    "no proxy fence": (STORE + BARRIER + MULTIPLY, "no fence.proxy.async since thread"),
    "product before the barrier": (STORE + PROXY + MULTIPLY + RETIRE.format(0), "race in shared memory"),
    "product of a pending copy": (COPY + COMMIT + PROXY + BARRIER + MULTIPLY, "has not waited"),
    "copy under a product": (MULTIPLY + RETIRE.format(1) + BARRIER + COPY, "may still be reading it"),
    "no barrier after a product": (MULTIPLY + BARRIER + RETIRE.format(0) + COPY, "race in shared memory"),
    "matrix past the pool": (DESCRIBE + "add.s64 %d2, %d2, 64;" + FENCE + PRODUCT, "a matrix reaches offset"),
    "wild descriptor": ("mov.b64 %d2, 0x3000;" + FENCE + PRODUCT, "points to no shared variable"),
    "varying descriptor": ("mov.b64 %d2, %mine;" + FENCE + PRODUCT, "descriptors differ"),
    "base offset": ("mov.b64 %d2, 0x2000000000000;" + FENCE + PRODUCT, "no matrix base offset"),
}


@pytest.mark.parametrize("order", ["forward", "backward"])
@pytest.mark.parametrize("name", FAULTS)
def test_fault(name, order, capfd):
    body, message = FAULTS[name]
    with pytest.raises(DriverError):
        run(body, order)
    assert message in capfd.readouterr().err


ONES = "".join(f"st.shared.v2.b64 [%r0+{at}], {{%d3, %d3}};" for at in range(0, SHARED, 2048))
SOUND = {
    "own copy": (COPY + COMMIT + wait(0) + OWN, lambda t: 4 * t),
    "two stages": (COPY + COMMIT + LATER + COMMIT + wait(1) + BARRIER + OTHER, lambda t: 4 * (t ^ 32)),
    "empty group": (COPY + COMMIT + COMMIT + wait(1) + OWN, lambda t: 4 * t),
    "no source": ("cp.async.cg.shared.global [%r0], [0], 16, 0; cp.async.wait_all;" + OWN, lambda t: 0),
    "short source": (COPY.replace("16;", "1;") + "cp.async.wait_all;" + OWN, lambda t: 4 * t % 256),
    "32-bit address": (
        "add.u32 %r0, %r0, 0xFFFFFFF0; st.shared.b32 [%r0+16], 7; ld.shared.b32 %r1, [%r0+16];",
        lambda t: 7,
    ),
    "static beside dynamic": (STORE + "ld.shared.b32 %r1, [tile];", lambda t: -1),
    "hints": (
        "prefetch.global.L2 [0]; fence.acq_rel.gpu; ld.global.nc.L1::no_allocate.L2::128B.b32 %r1, [%d1+4];",
        lambda t: 4 * t + 1,
    ),
    "product, then the next stage": (
        "mov.b64 %d3, 0x0101010101010101;"
        + ONES
        + PROXY
        + BARRIER
        + MULTIPLY
        + RETIRE.format(0)
        + BARRIER
        + COPY,
        lambda t: 32,
    ),
    "stored matrix": (
        "stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%r0], {0, %t}; bar.warp.sync -1;"
        "ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%r3, %r1}, [%r0];",
        lambda t: t,
    ),
}


@pytest.mark.parametrize("name", SOUND)
def test_sound_kernel(name):
    body, expected = SOUND[name]
    assert run(body + KEEP) == [expected(t) for t in range(THREADS)]


@pytest.mark.parametrize(
    ("body", "settings", "message"),
    [
        (COPY, dict(target="sm_75"), "needs .target sm_80"),
        ("griddepcontrol.wait;", dict(target="sm_80"), "needs .target sm_90"),
        (FENCE, dict(target="sm_90"), "wgmma needs .target sm_90a"),
        (MULTIPLY, dict(threads=96), "not in a group of four"),
        ("", dict(shared=48 << 10), "49152 bytes of dynamic shared memory, where planted allows 48128"),
        ("", dict(target="sm_80", capability=89, early=True), "needs compute capability 9.0"),
    ],
    ids=range(6),
)
def test_what_the_target_lacks(body, settings, message, capfd):
    with pytest.raises(DriverError):
        run(body, **settings)
    assert message in capfd.readouterr().err


def test_hopper_module_runs_on_no_later_device():
    run("", target="sm_90", capability=100)
    with pytest.raises(DriverError, match="209"):
        run("", capability=100)


@pytest.mark.parametrize(("capability", "kilobytes"), [(75, 64), (80, 163), (86, 99), (89, 99), (90, 227)])
def test_most_shared_memory(capability, kilobytes, capfd):
    # The static tile, and the padding after it, take the first kilobyte.
    size = (kilobytes - 1) << 10

    def scenario(gpu):
        module = gpu.load(kernel(f"ld.shared.b32 %r1, [pool+{size - 4}];", target="sm_75"))
        gpu.allow_shared(module, size)
        gpu.launch(module, 0, shared=size)
        gpu.cuCtxSynchronize()
        with pytest.raises(DriverError):
            gpu.allow_shared(module, size + 1)

    emulate(scenario, capability=capability)
    assert f"where the device allows {kilobytes << 10}" in capfd.readouterr().err


WAIT, GO = "griddepcontrol.wait;", "griddepcontrol.launch_dependents;"
PRODUCE, CONSUME = "st.global.b32 [%mine], 1;", "ld.global.b32 %r1, [%mine];"
EARLY_STARTS = {
    "wait first": ([PRODUCE, WAIT + CONSUME + PRODUCE], None),
    "other data first": ([PRODUCE, "ld.global.b32 %r1, [%mine+256];" + WAIT], None),
    "shielded by a wait": ([PRODUCE, WAIT + GO, CONSUME + WAIT], None),
    "read first": ([PRODUCE, CONSUME + WAIT], "its result is read before griddepcontrol.wait"),
    "write first": ([CONSUME, PRODUCE + WAIT], "a write before griddepcontrol.wait"),
    "two ahead": ([PRODUCE, GO + WAIT, CONSUME + WAIT], "its result is read before"),
}


@pytest.mark.parametrize("name", EARLY_STARTS)
def test_early_start(name, capfd):
    bodies, message = EARLY_STARTS[name]

    def scenario(gpu):
        data = gpu.allocate(512)
        for index, body in enumerate(bodies):
            gpu.launch(gpu.load(kernel(body, target="sm_90")), data, early=index > 0)
        gpu.cuCtxSynchronize()

    with pytest.raises(DriverError) if message else nullcontext():
        emulate(scenario, capability=90)
    assert (message or "") in capfd.readouterr().err
