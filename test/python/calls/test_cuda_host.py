"""CUDA libraries as a whole, on machines that lack something and on the stand-in. See also test/gpu."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from conftest import ROOT

RUN = ROOT / "build/bin/thunderc-run"
STAND_IN = ROOT / "build/stand-in"
NVIDIAS_CUBLAS = "/usr/local/cuda/lib64/libcublas.so"


@pytest.fixture(scope="module")
def cuda_library_of(library_of):
    flags = ["--target", "cuda", "--gpu-arch", "sm_80"]
    probe = [ROOT / "build/bin/thunderc", ROOT / "examples/softmax.trace", "-o", os.devnull, *flags]
    if "needs the CUDA Toolkit" in subprocess.run(probe, capture_output=True, text=True).stderr:
        pytest.skip("needs the CUDA Toolkit")
    return lambda *program, more=(): library_of(*program, flags=[*flags, *more])


@pytest.fixture(scope="module")
def product(cuda_library_of):
    return cuda_library_of(lambda a, b: (a @ b).relu(), torch.ones(64, 64), torch.ones(64, 64))


def run(*command, libraries=STAND_IN, **settings):
    environment = {f"STANDIN_{name.upper()}": str(value) for name, value in settings.items()}
    environment |= {"LD_LIBRARY_PATH": str(libraries), "PYTHONPATH": str(ROOT / "build/python")}
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def is_installed(*names):
    scripts = [f"import ctypes; ctypes.CDLL('{name}')" for name in names]
    return any(run(sys.executable, "-c", script, libraries="").returncode == 0 for script in scripts)


def failure(*command, **settings):
    done = run(*command, **settings)
    assert done.returncode == 1
    return done.stderr


@pytest.mark.skipif(is_installed("libcuda.so.1"), reason="this machine has a driver")
def test_no_driver(product):
    assert "device: cuda\n" in run(RUN, product, libraries="").stdout
    assert "there is no NVIDIA driver (libcuda.so.1: " in failure(RUN, product, "--random", libraries="")
    load = f"import thunderc; thunderc.load('{product}')"
    assert "UnsupportedMachineError: this library runs on" in failure(
        sys.executable, "-c", load, libraries=""
    )


def test_a_driver_that_lacks_a_function(product, tmp_path):
    shutil.copy(product, tmp_path / "libcuda.so.1")
    assert "driver is too old: it lacks cu" in failure(RUN, product, "--random", libraries=tmp_path)


def test_a_cublas_that_lacks_a_function(product, tmp_path):
    shutil.copy(STAND_IN / "libcuda.so.1", tmp_path)
    shutil.copy(product, tmp_path / "libcublas.so.13")
    assert "cuBLAS is too old: it lacks cublas" in failure(RUN, product, "--random", libraries=tmp_path)


def test_the_next_cublas_is_tried(product, tmp_path):
    for name in "libcuda.so.1", "libcublas.so.12":
        shutil.copy(STAND_IN / name, tmp_path)
    shutil.copy(product, tmp_path / "libcublas.so.13")
    run(RUN, product, "--random", libraries=tmp_path).check_returncode()


@pytest.mark.skipif(not is_installed(NVIDIAS_CUBLAS), reason="needs NVIDIA's cuBLAS")
def test_a_loaded_cublas_that_cannot_start_is_passed_over(product):
    script = f"""
import ctypes, numpy, thunderc
ctypes.CDLL('{NVIDIAS_CUBLAS}')
x = numpy.ones((64, 64), 'float32')
assert (thunderc.load('{product}')(x, x) == 64).all()"""
    run(sys.executable, "-c", script).check_returncode()


def test_libraries_share_one_cublas_handle(product, tmp_path):
    copies = [str(shutil.copy(product, tmp_path / f"{k}.so")) for k in range(3)]
    script = f"""
import ctypes, numpy, thunderc
count = ctypes.CDLL('libcuda.so.1').standInCount
x = numpy.ones((64, 64), 'float32')
library = None
for path in {copies}:
    library, older = thunderc.load(path), library
    library(x, x)
    del older
    assert (library(x, x) == 64).all()
assert count(b'handles') == 1
del library
assert count(b'bytes') == 0"""
    done = run(sys.executable, "-c", script)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.skipif(
    is_installed("libcublas.so.13", "libcublas.so.12", NVIDIAS_CUBLAS),
    reason="this machine has cuBLAS",
)
def test_no_cublas(product, tmp_path):
    shutil.copy(STAND_IN / "libcuda.so.1", tmp_path)
    assert "this library needs cuBLAS" in failure(RUN, product, "--random", libraries=tmp_path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"devices": 0}, "the NVIDIA driver finds none"),
        ({"capability": 75}, "cuda:0 is too old: it is sm_75, and this library needs sm_80 or newer"),
        ({"memory": 1000}, "cannot allocate 49152 bytes on cuda:0: out of memory"),
    ],
)
def test_a_machine_that_will_not_do(product, settings, message):
    assert message in failure(RUN, product, "--random", **settings)


def test_products_are_in_full_f32_unless_tf32_is_allowed(cuda_library_of, product, tmp_path):
    # TF32 keeps ten bits of the fraction.
    a = np.full((64, 64), 1 + 2**-15, "float32")
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", np.eye(64, dtype="float32"))
    rounding = cuda_library_of(torch.mm, torch.ones(64, 64), torch.ones(64, 64), more=["--allow-tf32"])
    for library, expected in (product, a), (rounding, np.ones_like(a)):
        run(RUN, library, tmp_path / "a.npy", tmp_path / "b.npy", "-o", tmp_path).check_returncode()
        np.testing.assert_array_equal(np.load(tmp_path / "result0.npy"), expected)


def test_times_say_that_they_include_copies(product):
    assert "includes copying" in run(RUN, product, "--time", "--seconds", "0", "-q").stdout


def test_python_with_cuda_tensors(cuda_library_of, product, tmp_path):
    factory = cuda_library_of(lambda: torch.arange(3.0))
    (tmp_path / "calls.py").write_text(f"""
import ctypes, pytest, thunderc, torch
product, factory = thunderc.load('{product}'), thunderc.load('{factory}')
assert product.target == 'cuda'
x = torch.ones(64, 64).to('cuda:0')
product(x, x)

count = ctypes.CDLL('libcuda.so.1').standInCount
waits = count(b'synchronizations')
assert product(x, x).is_cuda and count(b'synchronizations') == waits

assert not factory().is_cuda
with torch.device('cuda:0'):
    assert factory().is_cuda

class Foreign:
    def __dlpack__(self):
        return torch.utils.dlpack.to_dlpack(x)
with pytest.raises(thunderc.ArgumentError, match='torch.from_dlpack'):
    product(x, Foreign())
""")
    done = run(sys.executable, ROOT / "test/python/stand_in/torch_cuda.py", tmp_path / "calls.py")
    assert (done.returncode, done.stderr) == (0, "")
