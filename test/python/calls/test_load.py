"""thunderc.load: opening libraries, converting arguments and results, and errors."""

import collections
import gc
import os
import re
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import thunderc
import torch
from torch.testing import assert_close

NESTED = """
def backward_fn(saved, cotangents):
  # saved: "Collection"
  # cotangents: "Collection"
  C0, _, = saved
  # C0: "Collection"
  a, b, = C0
  # a: "cpu f32[3]"
  # b: "cpu f32[3]"
  g, = cotangents
  # g: "cpu f32[3]"
  t0 = prims.mul(a, g)
  t1 = prims.mul(b, g)
  return {'output': (t0, None), 'more': [t1, t0, 2, 0.5, True, 'text']}
"""


@pytest.fixture(scope="module")
def axpy_path(library_of):
    return library_of(lambda x, y: (2 * x + y,), torch.ones(2, 3), torch.ones(2, 3))


@pytest.fixture(scope="module")
def compiled(axpy_path):
    return thunderc.load(axpy_path)


def run_python(script, *args):
    command = [sys.executable, "-c", script, *args]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.check_output(command, env=environment, text=True, timeout=100).strip()


def test_torch_in_gives_ordinary_tensors_out(compiled):
    x, y = torch.nn.Parameter(torch.randn(2, 3)), torch.randn(2, 3)
    (result,) = compiled(x, y.numpy())
    assert_close(result, 2 * x.detach() + y)
    assert type(result) is torch.Tensor and not result.requires_grad
    assert result.resize_(100).shape == (100,)


def test_numpy_in_gives_numpy_out(compiled):
    x = np.arange(12, dtype="float32").reshape(4, 3)[::-2]
    y = np.broadcast_to(np.float32(1), (2, 3))
    (result,) = compiled(x, y)
    np.testing.assert_array_equal(result, 2 * x + y, strict=True)


def test_any_dlpack_producer_will_do(compiled):
    class Foreign:
        def __dlpack__(self):
            return np.ones((2, 3), "float32").__dlpack__()

    np.testing.assert_array_equal(compiled(Foreign(), Foreign())[0], np.full((2, 3), 3))


@pytest.mark.parametrize("dtype", "bool uint8 int16 int64 float16 float64 complex64".split())
def test_numpy_results_have_eagers_dtype_and_strides(library_of, dtype):
    x = torch.arange(6000).reshape(60, 100).t().to(getattr(torch, dtype))
    (result,) = thunderc.load(library_of(lambda x: (x + x,), x))(x.numpy())
    np.testing.assert_array_equal(result, (x + x).numpy(), strict=True)
    assert result.strides == x.numpy().strides


def test_numpy_cannot_take_a_bfloat16_result(library_of):
    function = thunderc.load(library_of(lambda x: x.bfloat16(), torch.ones(2)))
    with pytest.raises(thunderc.ArgumentError, match="NumPy does not have"):
        function(np.ones(2, "float32"))


def test_it_needs_no_torch(library_of, axpy_path):
    script = """
import sys, numpy, thunderc
x = numpy.ones((2, 3), "float32")
print(thunderc.load(sys.argv[1])(x, x)[0].sum(), repr(thunderc.load(sys.argv[2])()), "torch" in sys.modules)
"""
    counting = library_of(lambda: torch.arange(3))
    assert run_python(script, axpy_path, counting) == "18.0 array([0, 1, 2]) False"
    assert_close(thunderc.load(counting)(), torch.arange(3))


def test_a_torch_without_its_fast_paths_works_too(axpy_path):
    script = """
import sys, torch, thunderc
torch.Tensor.__dlpack_c_exchange_api__ = None
torch.Tensor.is_neg = lambda self: torch._C.TensorBase.is_neg(self)
del torch._C._dynamo.guards._empty_strided_cpu
x = torch.ones(3, 2, requires_grad=True).t()
print(thunderc.load(sys.argv[1])(x, x._neg_view())[0].sum())
"""
    assert run_python(script, axpy_path) == "tensor(6.)"


def test_nested_arguments_and_results(library_of):
    function = thunderc.load(library_of(NESTED))
    a, b, g = torch.randn(3, 3)
    endless = []
    endless += [endless, endless]
    result = function([collections.namedtuple("Pair", "a b")(a, b), endless], (g,))
    assert list(result) == ["output", "more"]
    assert_close(result["output"], (a * g, None))
    assert_close(result["more"][0], b * g)
    assert result["more"][1].data_ptr() == result["output"][0].data_ptr()
    assert repr(result["more"][2:]) == "[2, 0.5, True, 'text']"
    with pytest.raises(thunderc.ArgumentError, match=re.escape("saved[0][1] (b): rank is 0, expected 1")):
        function([(a, b[0]), None], (g,))

    spec = thunderc.TensorSpec("g", "float32", (3,), (1,), nbytes=12, written=False, view=False)
    assert function.arguments[1][0] == spec
    assert function.arguments[0][1] is ...
    assert function.results["output"][1] is None


@pytest.mark.parametrize("value", [True, -7, 0.25])
def test_number_results(library_of, value):
    x = torch.tensor(value)
    dtype = {torch.bool: "b8", torch.int64: "i64", torch.float32: "f32"}[x.dtype]
    text = f'def computation(x):\n  # x: "cpu {dtype}[]"\n  n = prims.item(x)\n  return (n,)\n'
    function = thunderc.load(library_of(text))
    assert repr(function(x)) == repr((value,))
    assert function.results == (type(value),)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (torch.ones(2, 4), "dimension 1 is 4, expected 3"),
        (torch.ones(2, 3).bool(), "dtype is bool, expected float32"),
        (torch.ones(2, 3, device="meta"), "cannot be read (Cannot pack tensors on meta)"),
        (torch.ones(2, 3).to_sparse(), "cannot be read"),
        (np.ones((2, 3), ">f4"), "an array of dtype >f4"),
        (np.ones((2, 3), object), "an array of dtype object"),
        (np.ones((2, 3), "f4,u1")["f0"], "strides are not whole elements"),
        (None, "value is None, expected a tensor"),
        (True, "a bool"),
        (2**63, "an int,"),
        (2**64, "an int of more than 64 bits"),
        (1.0, "a float"),
        (1j, "a complex number"),
        ("x", "a string"),
        (slice(1), "a slice"),
        ({1: 2}, "a dict"),
        ({1}, "an object of type set"),
    ],
)
def test_a_wrong_argument_is_named(compiled, wrong, message):
    with pytest.raises(thunderc.ArgumentError, match=f"^y_1: .*{re.escape(message)}"):
        compiled(torch.ones(2, 3), wrong)


def test_a_read_only_dlpack_producer(library_of, compiled):
    class Foreign:
        def __dlpack__(self, **options):
            return array.__dlpack__(**options)

    array = np.ones((2, 3), "float32")
    array.flags.writeable = False
    assert (compiled(Foreign(), Foreign())[0] == 3).all()
    with pytest.raises(thunderc.ArgumentError, match="read-only"):
        thunderc.load(library_of(lambda x: x.add_(1), torch.ones(2, 3)))(Foreign())


def test_what_memory_does_not_express_is_refused(compiled):
    x, freed = torch.ones(2, 3), torch.ones(4, 3)[2:]
    freed.untyped_storage().resize_(0)
    with torch._subclasses.FakeTensorMode():
        fake = torch.ones(4, 3)[2:]
    for wrong, message in [
        (np.ma.masked_less(x.numpy(), 0), "a masked array"),
        (fake, "FakeTensor has operators of its own"),
        (freed, "has no memory"),
    ]:
        with pytest.raises(thunderc.ArgumentError, match=message):
            compiled(wrong, x)
    with torch.autograd.forward_ad.dual_level():
        assert_close(compiled(x, x), (3 * x,))
        with pytest.raises(thunderc.ArgumentError, match="forward-mode tangent"):
            compiled(torch.autograd.forward_ad.make_dual(x, x), x)


def test_an_inference_tensor_is_written_only_in_inference_mode(library_of):
    increment = thunderc.load(library_of(lambda x: x.add_(1), torch.ones(2)))
    with torch.inference_mode():
        increment(x := torch.zeros(2))
    with pytest.raises(thunderc.ArgumentError, match="inference tensor"):
        increment(x)
    assert x.tolist() == [1, 1]


def test_running_out_of_memory_after_a_write_is_told_apart(library_of):
    trace = """
class GraphModule(torch.nn.Module):
    def forward(self, x: "f32[2]", n: "i64[]"):
        torch.ops.aten.add_.Tensor(x, 1)
        return torch.ops.aten.ones.default([torch.ops.aten.item.default(n)])
"""
    with pytest.raises(thunderc.IncompleteCallError, match="cannot allocate"):
        thunderc.load(library_of(trace))(torch.ones(2), torch.tensor(1 << 50))


def test_the_thread_count_holds_in_other_threads(library_of):
    script = """
import os, sys, threading, thunderc, torch
torch.set_num_threads(1)
function, x = thunderc.load(sys.argv[1]), torch.ones(1024, 1024)
def serve():
    before = len(os.listdir("/proc/self/task"))
    function(x)
    print(len(os.listdir("/proc/self/task")) - before)
threading.Thread(target=serve).start()
"""
    assert run_python(script, library_of(torch.exp, torch.ones(1024, 1024))) == "0"


def test_a_free_threaded_python_is_told():
    script = """
import sysconfig
sysconfig.get_config_vars()["Py_GIL_DISABLED"] = 1
try:
    import thunderc
except ImportError as error:
    print(error)
"""
    assert "free-threaded" in run_python(script)


def test_arguments_are_counted_and_positional(compiled):
    with pytest.raises(TypeError, match="number of arguments is 0, expected 2"):
        compiled()
    with pytest.raises(TypeError, match="by position"):
        compiled(x_1=1)


@pytest.mark.parametrize(
    ("program", "errors", "message"),
    [
        (lambda x: x[x], (thunderc.IndexOutOfRangeError, IndexError), "index 5 is out of"),
        (lambda x: x % (x - 5), (thunderc.DivisionByZeroError, ZeroDivisionError), "[Zz]ero"),
        (
            lambda x: torch._assert_async(x[1] < 5, "too big") or x,
            (thunderc.AssertionFailedError, AssertionError),
            "too big",
        ),
    ],
)
def test_an_error_in_the_data_has_its_own_class(library_of, program, errors, message):
    good = torch.tensor([1, 0])
    function = thunderc.load(library_of(program, good))
    with pytest.raises(errors[0], match=message) as raised:
        function(torch.tensor([1, 5]))
    assert isinstance(raised.value, errors[1])
    assert_close(function(good), program(good))


def test_running_out_of_memory(library_of):
    text = 'def computation(x):\n  # x: "cpu f32[1125899906842624]"\n  return (x,)\n'
    with pytest.raises(thunderc.OutOfMemoryError, match="cannot allocate"):
        thunderc.load(library_of(text))(torch.ones(1).expand(2**50))


def test_calls_keep_no_references(compiled):
    x, y = torch.ones(2, 3), np.ones((2, 3), "float32")
    references = [
        weakref.ref(x),
        weakref.ref(y),
        weakref.ref(compiled(x, y)[0]),
        weakref.ref(compiled(y, y)[0]),
    ]
    with pytest.raises(thunderc.ArgumentError):
        compiled(x, [y])
    del x, y
    gc.collect()
    assert [reference() for reference in references] == [None] * 4


def test_threads_change_no_bit(library_of):
    x = torch.randn(300, 5000)
    path = library_of(lambda x: (x.sum(0), x.exp().sum(), x.softmax(1)), x)
    functions = [thunderc.load(path, threads=threads) for threads in (1, 2, 3, 0)]
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(lambda function: function(x), functions * 3)
    for other in others:
        assert_close(other, first, rtol=0, atol=0)
    with pytest.raises(thunderc.ArgumentError, match="threads is -1"):
        thunderc.load(path, threads=-1)


def test_loading_sees_a_replaced_file(library_of, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    functions = []
    for step in range(3):
        os.replace(library_of(lambda x: x + step, torch.ones(())), "same.so")  # noqa: B023
        functions.append(thunderc.load("same.so"))
    assert [function(torch.zeros(())) for function in functions] == [0, 1, 2]


def test_a_file_that_is_no_library(axpy_path, tmp_path):
    path = tmp_path / "bad.so"
    with pytest.raises(FileNotFoundError, match=r"bad\.so"):
        thunderc.load(path)
    for contents, message in (b"text", "not a shared library"), (axpy_path.read_bytes()[:5000], "cut short"):
        path.write_bytes(contents)
        with pytest.raises(thunderc.LoadError, match=message):
            thunderc.load(path)
    with pytest.raises(thunderc.LoadError, match="not written by thunderc"):
        thunderc.load(thunderc._native.__file__)


def test_a_library_for_another_cpu(library_of):
    # Only AMD's Bulldozer family had xop.
    with pytest.raises(thunderc.UnsupportedMachineError, match=r"lacks .*xop"):
        thunderc.load(library_of(lambda x: -x, torch.ones(2), flags=["--cpu", "bdver4"]))
