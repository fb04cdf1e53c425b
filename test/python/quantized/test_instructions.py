"""The integer instructions that this CPU may lack. scripts/check-vnni runs them on an emulator."""

import re
import subprocess

import pytest
import torch
from conftest import COMPILER, ROOT
from torch import nn

X = torch.arange(512.0).view(8, 64) % 7
"""What print_result.c passes."""

# The bits of the weights' codes, how many share a scale, and the activations' zero point.
CASES = {
    "bytes": (8, 64, 0),
    "groups": (8, 32, 0),
    "nibbles": (4, 32, 0),
    "wide": (8, 64, 99),
    "both": (4, 16, 99),
    "unsigned": (8, 64, -128),
    "unsigned_nibbles": (4, 32, -128),
}
X86 = {"skylake-avx512": "avx512bw", "cascadelake": "avx512_vnni", "alderlake": "avx_vnni"}


class Product(nn.Module):
    """Its scales are powers of 2 and its sums below 2^24, so floats give the exact result too."""

    def __init__(self, bits, group, zero):
        super().__init__()
        torch.manual_seed(0)
        codes = torch.randint(-(2 ** (bits - 1)), 2 ** (bits - 1), (90, 64), dtype=torch.int8)
        codes[0], codes[1] = codes.min(), codes.max()
        self.register_buffer("codes", codes)
        self.register_buffer("scales", 2.0 ** torch.randint(2, (90, 64 // group, 1)))
        self.zero = zero

    def forward(self, x):
        weight = (self.codes.unflatten(1, (self.scales.shape[1], -1)).float() * self.scales).flatten(1)
        return ((x * 42 - 128).to(torch.int8).int() - self.zero).float() * 0.5 @ weight.T


def build(folder, case, *flags, portable=False):
    """Makes the program `run` in the folder. Returns what it should print, and the kernels."""

    def run(*command):
        return subprocess.check_output(command, cwd=folder, text=True)

    model = Product(*CASES[case])
    torch.export.save(torch.export.export(model, (X,)), folder / "model.pt2")
    kernels = run(COMPILER, "model.pt2", *flags[:-1], flags[-1].split(",")[-1], "--emit=kernels")
    if portable:
        older = re.sub(r"isa = \w+, features = \[.*?]", "isa = avx2", kernels.replace(flags[-1], "x86-64-v3"))
        (folder / "older.mlir").write_text(older)
        run(COMPILER, "older.mlir", "--weights", "model.pt2", "--cpu", "x86-64-v3", "-o", "model.so")
    else:
        run(COMPILER, "model.pt2", *flags, "-o", "model.so")
    target = ["--target=aarch64-linux-gnu"] if "--triple" in flags else []
    source = ROOT / "test/python/print_result.c"
    run("clang-22", *target, "-fuse-ld=lld", f"-I{ROOT}/include", source, "./model.so", "-o", "run")
    return "".join(f"{value:.9g}\n" for value in model(X).flatten().tolist()), kernels


@pytest.mark.parametrize("cpu", X86)
@pytest.mark.parametrize("case", CASES)
def test_x86(case, cpu, tmp_path):
    with open("/proc/cpuinfo") as file:
        is_at_hand = X86[cpu] in file.read().split() and cpu != "alderlake"
    expected, kernels = build(tmp_path, case, "--cpu", cpu, portable=not is_at_hand)
    assert ('"vpmadd' if cpu == "skylake-avx512" else '"vpdp') in kernels
    assert subprocess.check_output("./run", cwd=tmp_path, text=True) == expected


@pytest.mark.parametrize("case", CASES)
def test_arm_takes_its_dot_product_where_it_has_one(case, tmp_path):
    expected, kernels = build(
        tmp_path, case, "--triple", "aarch64-linux-gnu", "--cpu", "generic,dotprod,i8mm"
    )
    assert ('"smmla"' in kernels) == (CASES[case][2] == 0)
    # With both instructions, with sdot, and with neither.
    for cpu in ("max", "neoverse-n1", "cortex-a72"):
        emulator = ["qemu-aarch64", "-cpu", cpu, "-L", "/usr/aarch64-linux-gnu"]
        assert subprocess.check_output([*emulator, "./run"], cwd=tmp_path, text=True) == expected
