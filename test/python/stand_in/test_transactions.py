"""Checks the stand-in's counts of bank conflicts and of sectors on patterns whose cost is well known."""

import pytest

from .gpu import emulate, kernel
from .transactions import read_profile

V2, V4 = "{%r1, %r2}", "{%r1, %r2, %r3, %r4}"
LDMATRIX = f"ldmatrix.sync.aligned.m8n8.x4.shared.b16 {V4}, [%d0];"


def profile(body, tmp_path):
    def scenario(gpu):
        gpu.launch(gpu.load(kernel(body)), gpu.allocate(8192), threads=32, shared=8192)
        gpu.cuCtxSynchronize()

    emulate(scenario, profile=tmp_path / "profile")
    return read_profile(tmp_path / "profile")


def shared(stride):
    return f"mov.b64 %d0, pool; mad.wide.u32 %d0, %t, {stride}, %d0;"


def spread(stride):
    return f"mad.wide.u32 %d1, %t, {stride}, %base;"


SWIZZLE = "and.b32 %r0, %t, 7; mad.wide.u32 %d0, %r0, 16, %d0;"
CASES = {
    "consecutive words": (shared(4) + "ld.shared.b32 %r1, [%d0];", {"shared": (1, 1)}),
    "broadcast": (shared(0) + "ld.shared.b32 %r1, [%d0];", {"shared": (1, 1)}),
    "bytes of a word": (shared(1) + "st.shared.b8 [%d0], 0;", {"shared": (1, 1)}),
    "every other word": (shared(8) + "st.shared.b32 [%d0], 0;", {"shared": (2, 1)}),
    "column": (shared(128) + "ld.shared.b32 %r1, [%d0];", {"shared": (32, 1)}),
    "padded column": (shared(132) + "ld.shared.b32 %r1, [%d0];", {"shared": (1, 1)}),
    "generic column": (shared(128) + "cvta.shared.u64 %d0, %d0; ld.b32 %r1, [%d0];", {"shared": (32, 1)}),
    "pairs": (shared(8) + f"ld.shared.v2.b32 {V2}, [%d0];", {"shared": (2, 2)}),
    "spaced pairs": (shared(16) + f"ld.shared.v2.b32 {V2}, [%d0];", {"shared": (4, 2)}),
    "quads": (shared(16) + f"ld.shared.v4.b32 {V4}, [%d0];", {"shared": (4, 4)}),
    "matrix rows": (shared(128) + LDMATRIX, {"shared": (32, 4)}),
    "swizzled matrix rows": (shared(128) + SWIZZLE + LDMATRIX, {"shared": (4, 4)}),
    "coalesced": (spread(4) + "ld.global.b32 %r1, [%d1];", {"global": (4, 4)}),
    "shifted": (spread(4) + "ld.b32 %r1, [%d1+4];", {"global": (5, 4)}),
    "strided": (spread(64) + "ld.global.b32 %r1, [%d1];", {"global": (32, 4)}),
    "one address": ("ld.global.b32 %r1, [%base];", {"global": (1, 1)}),
    "copy": (
        shared(32) + spread(32) + "cp.async.cg.shared.global [%d0], [%d1], 16;",
        {"shared": (8, 4), "global": (32, 16)},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_transactions_against_those_needed(name, tmp_path):
    body, expected = CASES[name]
    assert {each.space: (each.transactions, each.needed) for each in profile(body, tmp_path)} == expected


def test_loop_is_told_from_set_up(tmp_path):
    body = """st.global.b32 [%mine], 0; mov.b32 %r0, 0;
        again: ld.shared.b32 %r1, [%slot];
        add.s32 %r0, %r0, 1; setp.lt.s32 %p0, %r0, 3; @%p0 bra again;"""
    found = [(each.line, each.kind, each.executions, each.is_in_loop) for each in profile(body, tmp_path)]
    assert found == [(5, "store", 1, False), (6, "load", 3, True)]
