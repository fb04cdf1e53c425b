"""Proves the stand-in's tensor-core layouts on kernels that nvcc makes from NVIDIA's CuTe.

docs/testing.md says how to get the headers.
"""

import importlib.util
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from .gpu import emulate

SOURCE = Path(__file__).with_name("cute_products.cu")
NVCC = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "bin/nvcc"
CUTLASS = importlib.util.find_spec("cutlass_library")

pytestmark = pytest.mark.skipif(not (CUTLASS and NVCC.exists()), reason="needs nvcc and nvidia-cutlass")

ENCODINGS = {
    "f16": lambda x: x.astype(np.float16),
    "bf16": lambda x: (x.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16),
    # The low 13 bits must not count.
    "tf32": lambda x: x.astype(np.float32).view(np.uint32) | 0x1FFF,
    "s8": lambda x: x.astype(np.int8),
    "u8": lambda x: x.astype(np.uint8),
}


@pytest.fixture(scope="module")
def ptx():
    headers = Path(CUTLASS.origin).parent / "source/include"
    flags = ["-std=c++17", "--expt-relaxed-constexpr", "-DNDEBUG", "-arch=sm_90a", "-ptx", "-I", headers]
    return subprocess.check_output([NVCC, *flags, SOURCE, "-o", "/dev/stdout"], text=True)


@pytest.mark.parametrize("name", re.findall(r"^KERNEL\((\w+)", SOURCE.read_text(), re.MULTILINE))
def test_product(name, ptx):
    kind = name.rpartition("_")[2]
    encode = ENCODINGS[kind]
    depth = 128 // encode(np.zeros(1)).itemsize
    # Whole numbers, so that the sums are exact in any order.
    a, b = np.random.default_rng(0).integers(-128, 128, (2, 64, depth)) + (128 if kind == "u8" else 0)

    def scenario(gpu):
        c = gpu.allocate(4 * 64 * 64)
        factors = gpu.upload(encode(a)), gpu.upload(encode(b))
        gpu.launch(gpu.load(ptx), *factors, c, name=name, threads=128, shared=2 * 64 * 128)
        return gpu.download(c, 64 * 64, np.int32 if kind.endswith("8") else np.float32)

    np.testing.assert_array_equal(emulate(scenario, capability=90).reshape(64, 64), a @ b.T)
