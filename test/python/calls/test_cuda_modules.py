"""Which module of a CUDA library each GPU gets."""

import re
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT
from test_cuda_host import RUN, cuda_library_of, run  # noqa: F401

COMPILER = ROOT / "build/bin/thunderc"
pytestmark = pytest.mark.usefixtures("cuda_library_of")


def compile_to(output, source, *flags):
    subprocess.run([COMPILER, source, "-o", output, "--target", "cuda", *flags], check=True)
    return output


def asking(folder, use):
    """A program whose result is `%answer`, which `use` computes from `%arch`."""
    (folder / "add.trace").write_text('def f(x: "i32[1]"):\n  return x + 12345\n')
    text = compile_to(folder / "add.mlir", folder / "add.trace", "--emit=loops").read_text()
    # The kernel's own questions are taken out.
    text = text.replace("llvm.call @thunderc_gpu_arch() : () -> i32", "arith.constant 80 : i32")
    text = text.replace(
        "%c12345_i32 = arith.constant 12345 : i32",
        f"%arch = llvm.call @thunderc_gpu_arch() : () -> i32\n{use}",
    )
    (folder / "add.mlir").write_text(text.replace("%c12345_i32", "%answer"))
    return folder / "add.mlir"


def comparison(predicate, bound):
    return f"""%bound = arith.constant {bound} : i32
        %holds = arith.cmpi {predicate}, %arch, %bound : i32
        %answer = arith.extui %holds : i1 to i32"""


@pytest.mark.parametrize(
    ("archs", "answers"),
    [
        ("sm_80,sm_90", {86: 80, 90: 90, 100: 80}),
        ("sm_75,sm_90a,sm_100", {75: 75, 86: 75, 90: 90, 120: 100}),
        # No toolkit knows it, so it has only PTX.
        ("sm_990", {80: 80, 990: 100}),
    ],
)
def test_a_gpu_gets_the_best_module(archs, answers, tmp_path):
    source = asking(tmp_path, "%answer = arith.maxsi %arch, %arch : i32")
    library = compile_to(tmp_path / "add.so", source, "--gpu-arch", archs)
    np.save(tmp_path / "zero.npy", np.zeros(1, "int32"))
    for capability, answer in answers.items():
        run(RUN, library, tmp_path / "zero.npy", "-o", tmp_path, capability=capability).check_returncode()
        assert np.load(tmp_path / "result0.npy") == [answer]


@pytest.mark.parametrize(
    ("use", "targets"),
    [
        (comparison("sge", 80), ["sm_80"]),
        (comparison("sge", 90), ["sm_90", "sm_80"]),
        (comparison("eq", 90), ["sm_90a", "sm_80"]),
    ],
)
def test_equal_modules_are_compiled_once(use, targets, tmp_path):
    flags = "--emit=ptx", "--gpu-arch", "sm_80,sm_89,sm_90,sm_100"
    ptx = compile_to(tmp_path / "add.ptx", asking(tmp_path, use), *flags).read_text()
    assert re.findall(r"\.target (\w+)", ptx) == targets


def test_many_kernels_are_compiled_in_parts(tmp_path):
    sizes = range(100, 160)
    sums = ", ".join(f"torch.sum(torch.narrow(x, 0, 0, {size}) + 1)" for size in sizes)
    (tmp_path / "sums.trace").write_text(f'def f(x: "f32[200]"):\n  return {sums}\n')
    assert (
        compile_to(tmp_path / "a.ptx", tmp_path / "sums.trace", "--emit=ptx")
        .read_text()
        .count(".target sm_80")
        > 1
    )
    first, second = (compile_to(tmp_path / name, tmp_path / "sums.trace") for name in ("a.so", "b.so"))
    assert first.read_bytes() == second.read_bytes()
    np.save(tmp_path / "x.npy", np.ones(200, "float32"))
    run(RUN, first, tmp_path / "x.npy", "-o", tmp_path).check_returncode()
    got = [np.load(tmp_path / f"result{k}.npy") for k in range(len(sizes))]
    np.testing.assert_allclose(got, 2 * np.array(sizes), rtol=1e-6)


def test_libdevice_takes_precise_square_roots(tmp_path):
    (tmp_path / "a.trace").write_text('def f(x: "f32[1]"):\n  return torch.hypot(x, x)\n')
    ptx = compile_to(tmp_path / "a.ptx", tmp_path / "a.trace", "--emit=ptx").read_text()
    assert "sqrt.rn.f32" in ptx and not re.search(r"\bsqrt\.approx", ptx)


def sum_of_sizes(folder, count):
    """A program with one kernel, which has a parameter for each size and one for its result."""
    names = [f"s{k}" for k in range(count)]
    parameters = ", ".join(f'{name}: "Sym({name})"' for name in names)
    sums = "".join(f"  total = total + {name}\n" for name in names)
    (folder / "a.trace").write_text(
        f"def f({parameters}):\n  total = 0\n{sums}  return torch.full([1], total)\n"
    )
    return folder / "a.trace"


def test_a_kernel_may_have_more_than_4_kb_of_parameters(tmp_path):
    library = compile_to(tmp_path / "a.so", sum_of_sizes(tmp_path, 520))
    script = f"import thunderc; assert thunderc.load('{library}')(*range(2, 522)) == sum(range(2, 522))"
    run(sys.executable, "-c", script).check_returncode()


def test_too_many_parameters_are_refused(tmp_path):
    source = asking(tmp_path, comparison("eq", 90))
    more = "".join(f", %more{k}: i64" for k in range(4094))
    source.write_text(re.sub(r"(llvm.func @kernel\w+\([^)]*)", rf"\1{more}", source.read_text()))
    done = run(COMPILER, source, "--target", "cuda", "-o", tmp_path / "a.so")
    assert "needs 4096 tensors and sizes, but a GPU's kernel takes at most 4095" in done.stderr
