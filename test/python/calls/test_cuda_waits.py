"""What a CUDA library's checks wait for, as the stand-in counts it."""

import sys

import pytest
from conftest import ROOT
from test_cuda_host import cuda_library_of, run  # noqa: F401
from test_cuda_modules import compile_to

pytestmark = pytest.mark.usefixtures("cuda_library_of")

PRELUDE = """
import ctypes, pytest, thunderc, torch
count = ctypes.CDLL('libcuda.so.1').standInCount
x, i = torch.ones(9, 40).to('cuda:0'), torch.tensor([1, 8]).to('cuda:0')
"""
HEAD = 'def f(x: "f32[9, 40]", i: "i64[2]"):\n'

PROGRAMS = {
    "lookup": HEAD
    + "  x = torch.index_select(x, 0, i)\n"
    + "  x = torch.softmax(torch.cumsum(x, 0), 1)\n" * 3
    + "  return x\n",
    # More checks than one launch takes. Those from 131 on fail for an index of 8.
    "checks": HEAD
    + "  y = 0\n"
    + "".join(f"  y = y + torch.index_select(x, 0, i + (i * {k}) // 1048)\n" for k in range(1, 141))
    + "  return y\n",
    # It ends only by its failed check.
    "endless": """
class GraphModule(torch.nn.Module):
    def forward(self, x: "f32[9, 40]", i: "i64[2]"):
        return torch.ops.higher_order.while_loop(self.test, self.body, (i, aten.sum(x)), (x,))
    class test(torch.nn.Module):
        def forward(self, i, total, x):
            return aten.sum(i) > 0
    class body(torch.nn.Module):
        def forward(self, i, total, x):
            return (i + 1, aten.sum(aten.index_select(x, 0, i)))
""",
    # It reads nothing back, and fills several lists of launches.
    "counted": """
class GraphModule(torch.nn.Module):
    def forward(self, x: "f32[9, 40]", rows: "i64[1000, 2]"):
        return torch.ops.higher_order.scan(self.step, [aten.sum(x)], [rows], (x,))
    class step(torch.nn.Module):
        def forward(self, total, i, x):
            return [total + aten.sum(aten.index_select(x, 0, i))]
""",
}

SCRIPT = """
# The call returns with the verdict, while its later kernels have yet to run.
for _ in range(3):
    waits = count(b'synchronizations')
    result = lookup(x, i)
    assert count(b'synchronizations') == waits and count(b'pending') > 0
    assert (result.cpu() == 1 / 40).all()
assert count(b'replays') == 2

with pytest.raises(thunderc.IndexOutOfRangeError, match='index 9 '):
    checks(x, i)
assert (checks(x, i * 0).cpu() == 140).all()

with pytest.raises(thunderc.IndexOutOfRangeError, match='index 9 '):
    endless(x, i)

rows = torch.arange(2000).view(1000, 2)
good, bad = (rows % 9).to('cuda:0'), rows.to('cuda:0')
for _ in range(2):
    waits = count(b'synchronizations')
    [total] = counted(x, good)
    assert count(b'synchronizations') == waits
    assert total.item() == 360 + 1000 * 80
with pytest.raises(thunderc.IndexOutOfRangeError, match='index 9 '):
    counted(x, bad)
"""


def test_checks_and_loops(tmp_path):
    loads = ""
    for name, text in PROGRAMS.items():
        (tmp_path / "a.trace").write_text(text)
        library = compile_to(tmp_path / f"{name}.so", tmp_path / "a.trace", "--gpu-arch", "sm_80")
        loads += f"{name} = thunderc.load('{library}')\n"
    (tmp_path / "calls.py").write_text(PRELUDE + loads + SCRIPT)
    done = run(sys.executable, ROOT / "test/python/stand_in/torch_cuda.py", tmp_path / "calls.py")
    assert done.returncode == 0 and not done.stderr, done.stderr


@pytest.mark.parametrize("last", ["torch.cumsum(x, 1)", "torch.mm(x, torch.t(x))"])
def test_all_kernels_but_the_first_start_early(last, tmp_path):
    """In single launches, in a new graph, and in one that was updated. With cuBLAS, the graph is captured."""
    (tmp_path / "a.trace").write_text(f"""def f(x: "f64[64, 64]", i: "i64[64]", y: "f64[s0]"):
  x = torch.softmax(torch.cumsum(torch.index_select(x, 0, i), 0), 1)
  return torch.cumsum({last}, 0), y * 2
""")
    library = compile_to(tmp_path / "a.so", tmp_path / "a.trace")
    script = f"""
import ctypes, thunderc, torch
count = ctypes.CDLL('libcuda.so.1').standInCount
f = thunderc.load('{library}')
for k, length in enumerate([900, 900, 900, 500, 7]):
    x, y = torch.randn(64, 64, dtype=torch.float64), torch.randn(length, dtype=torch.float64)
    before = count(b'early')
    got = f(x, torch.arange(64), y)
    x = x.cumsum(0).softmax(1)
    torch.testing.assert_close(got, ({last}.cumsum(0), y * 2))
    kernels = count(b'launches') if k == 0 else kernels
    print(kernels - (count(b'early') - before), count(b'replays'), count(b'updates') > 0, count(b'products'))
"""
    done = run(sys.executable, "-c", script, capability=90)
    expected = [f"1 {k} {k > 2} {min(k + 1, 2) if 'mm' in last else 0}" for k in range(5)]
    assert done.stdout.splitlines() == expected, done.stderr


@pytest.mark.parametrize(
    ("setting", "version", "counts"),
    [("", 12030, "True True"), ("off", 12030, "False True"), ("", 12020, "False False")],
)
def test_graphs_need_a_recent_driver_and_can_be_turned_off(setting, version, counts, tmp_path, monkeypatch):
    (tmp_path / "a.trace").write_text(PROGRAMS["lookup"])
    script = f"""
import ctypes, numpy, thunderc
count = ctypes.CDLL('libcuda.so.1').standInCount
lookup = thunderc.load('{compile_to(tmp_path / "a.so", tmp_path / "a.trace")}')
for _ in range(3):
    assert numpy.allclose(lookup(numpy.ones((9, 40), 'float32'), numpy.array([1, 8])), 1 / 40)
print(count(b'replays') > 0, count(b'early') > 0)
"""
    monkeypatch.setenv("THUNDERC_CUDA_GRAPHS", setting)
    done = run(sys.executable, "-c", script, capability=90, version=version)
    assert done.stdout.strip() == counts, done.stderr
