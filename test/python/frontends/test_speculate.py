"""thunderc.speculate, against eager PyTorch."""

import inspect
import re
import shutil

import pytest
import thunderc
import torch
from torch import nn
from torch.testing import assert_close

WEIGHT, TWIN = torch.ones(3), torch.ones(3)
ARRAY = torch.ones(3).numpy()


@pytest.fixture(autouse=True)
def fresh(compilations):
    torch.manual_seed(0)


@pytest.fixture
def speculate(pytestconfig):
    return lambda function, **options: thunderc.speculate(
        function, flags=pytestconfig.getoption("flags"), **options
    )


class Switch:
    """Runs `before` until `after` is put in its place."""

    def __init__(self, before):
        self.body, self.calls = before, 0

    def __call__(self, *args):
        self.calls += 1
        return self.body(*args)


def test_a_module_sees_its_parameters_change(speculate):
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    fast = speculate(layer)
    for _ in range(2):
        x = torch.randn(2, 5, 8)
        with torch.no_grad():
            assert_close(fast(x), layer(x))
            layer.linear1.weight.mul_(2)
    with torch.inference_mode():
        assert_close(fast(x.mT.contiguous().mT), layer(x))
    assert fast.traces == 1


def test_structures_constants_and_in_place_views(speculate):
    def function(batch, *, scale, bias):
        values, indices = (batch["x"] * scale).topk(2)
        column = (batch["x"] @ torch.tensor([1.0, 2.0, 3.0]).add_(bias)).unsqueeze_(1)
        return {"top": [values, indices], "rest": (*column.split(2), None, 7), "same": batch["x"]}

    fast = speculate(function)
    for x in (torch.randn(4, 3), torch.randn(4, 3)):
        got = fast({"x": x}, bias=WEIGHT, scale=2)
        assert_close(got, function({"x": x}, scale=2, bias=WEIGHT))
        assert got["same"] is x
    fast({"x": x}, scale=2, bias=TWIN)


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        (lambda a, b: a + b, lambda a, b: a * b, "operation 1 is aten.mul.Tensor, but was aten.add.Tensor"),
        (lambda a, b: a + b, lambda a, b: b + a, "'self' is args[1], but was args[0]"),
        (lambda a, b: a + b, lambda a, b: a.add(b, alpha=2), "'alpha' is 2, but was 1"),
        (
            lambda a, b: a + b,
            lambda a, b: (a + b).sin(),
            "operation 2 is aten.sin.default, but the trace ends",
        ),
        (lambda a, b: a + b, lambda a, b: a, "it returns before operation 1, aten.add.Tensor"),
        (lambda a, b: a + b, lambda a, b: [a + b], "it returns [_], but returned _"),
        (
            lambda a, b: a + b,
            lambda a, b: [a + b, a][1],
            "result 0 is args[0], but was the result of operation 1",
        ),
        (lambda a, b: a * 0.0, lambda a, b: a * -0.0, "'other' is -0.0, but was 0.0"),
        (lambda a, b: a * 0.0, lambda a, b: a * 0, "'other' is 0, but was 0.0"),
        (
            lambda a, b: a * WEIGHT,
            lambda a, b: a * TWIN,
            "'other' is another float32[3] on cpu, but was a captured",
        ),
        (
            lambda a, b: a * torch.tensor(2),
            lambda a, b: a * torch.tensor(3),
            "is tensor(3), but was tensor(2)",
        ),
        (
            lambda a, b: -a.sort()[0],
            lambda a, b: -a.sort()[1],
            "is result 1 of operation 1 (aten.sort.default)",
        ),
        (lambda a, b: a.half(), lambda a, b: a.double(), "'dtype' is torch.float64, but was torch.float16"),
        (lambda a, b: (a, 1), lambda a, b: (a, 2), "result 1 is 2, but was 1"),
    ],
)
def test_a_difference_is_named(speculate, before, after, message):
    function, a, b = Switch(before), torch.randn(3), torch.randn(3)
    fast = speculate(function)
    assert_close(fast(a, b), before(a, b))
    function.body = after
    with pytest.raises(thunderc.SpeculationError, match=re.escape(message)):
        fast(a, b)
    function.body = before
    assert_close(fast(b, a), before(b, a))


def test_nothing_is_written_before_validation_has_passed(speculate):
    total, multiplies = torch.zeros(3), False

    def step(x):
        total.add_(x.add_(1))
        try:
            return x * 2 if multiplies else x + 2
        except RuntimeError:
            return x + 2

    fast, x = speculate(step), torch.zeros(3)
    fast(x)
    fast(x)
    multiplies = True
    place = f"{__file__}:{inspect.getsourcelines(step)[1] + 3}"
    with pytest.raises(thunderc.GuardError, match=re.escape(f"{place}: step differs from its trace")):
        fast(x)
    assert x.tolist() == [2] * 3 and total.tolist() == [3] * 3


def test_other_inputs_are_a_difference(speculate):
    weight = torch.ones(2, 2)
    fast = speculate(lambda x, y=None: x.contiguous().mul_(weight))
    fast(torch.ones(2, 2))
    for args, message in [
        ((torch.ones(3),), "args[0] is float32[3] on cpu, but was float32[2, 2] on cpu"),
        ((torch.ones(2, 2).t(),), "args[0] has strides (1, 2), but had (2, 1)"),
        ((1.0,), "args[0] is no longer a tensor"),
        ((torch.ones(2, 2), weight), "args[1] is a tensor, but was not"),
    ]:
        with pytest.raises(thunderc.SpeculationError, match=re.escape(message)):
            fast(*args)
    weight.data = torch.ones(2)
    with pytest.raises(thunderc.SpeculationError, match=r"a captured .* is float32.2. on"):
        fast(torch.ones(2, 2))


def test_recompile_traces_again(speculate):
    function = Switch(lambda x: x + x)
    fast, x = speculate(function, recompile=True), torch.randn(3)
    fast(x)
    function.body = lambda x: x * x
    assert_close(fast(x), x * x)
    assert_close(fast(x[:2]), x[:2] * x[:2])
    fast(x[1:])
    assert fast.traces == 3


@pytest.mark.parametrize("every", [1, 5])
def test_the_default_dtype_is_compared(speculate, every):
    fast, x = speculate(lambda x: x / 3, recompile=True, every=every), torch.arange(3)
    fast(x)
    torch.set_default_dtype(torch.float64)
    try:
        assert_close(fast(x), x / 3)
        with pytest.raises(thunderc.TraceError, match="cannot change the default dtype"):
            speculate(lambda x: (torch.set_default_dtype(torch.float32), x / 3))(x)
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_write_in_inference_mode(speculate):
    with torch.inference_mode():
        fast, x = speculate(lambda x: x.mul_(2) + 1), torch.ones(2)
        assert [fast(x).tolist() for _ in range(2)] == [[3, 3], [5, 5]]


def test_the_cache_is_shared(speculate, compilations):
    for _ in range(2):
        speculate(torch.sin)(torch.ones(2))
    assert compilations() == 1


def test_every_nth_call_is_validated(speculate):
    function, x = Switch(lambda x, n: x * n), torch.randn(3)
    fast = speculate(function, every=3)
    for _ in range(7):
        assert_close(fast(torch.ones(3), 2), torch.full((3,), 2.0))
    assert function.calls == 3
    with pytest.raises(thunderc.SpeculationError, match="is 3, but was 2"):
        fast(x, 3)
    with pytest.raises(ValueError, match="every is 0"):
        speculate(function, every=0)


def test_one_tensor_passed_twice(speculate):
    fast, x, y = speculate(lambda a, b: a.add_(1) * b), torch.ones(3), torch.ones(3)
    assert fast(x, x).tolist() == [4] * 3
    assert fast(x, y).tolist() == [3] * 3
    tells = speculate(lambda a, b: a + b if a is b else a - b)
    assert_close(tells(x, x), x + x)
    with pytest.raises(thunderc.SpeculationError):
        tells(x, y)


def test_a_branch_on_what_no_input_decides(speculate):
    def function(x):
        positions = torch.arange(len(x)) * torch.tensor(2)
        positions[1:] -= 1
        return lstm(x * positions[:, None])[0] if positions.sum() == 4 else x

    lstm, x = nn.LSTM(2, 2), torch.randn(3, 2)
    fast = speculate(function)
    for _ in range(2):
        assert_close(fast(x), function(x))


def test_methods_and_nesting(speculate):
    class Model:
        @speculate
        def inner(self, x):
            return x.sin() if x.device.type == "cpu" else x

    x = torch.randn(3)
    assert_close(speculate(lambda x: Model().inner(x) + 1)(x), x.sin() + 1)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: x if x.sum() > 0 else -x, thunderc.TraceError, "needs a tensor's values"),
        (lambda x: x[x > 0], thunderc.TraceError, "needs a tensor's values"),
        (lambda x: x * WEIGHT.numpy()[0], thunderc.TraceError, "needs a tensor's values"),
        (lambda x: x * WEIGHT.tolist()[0], thunderc.TraceError, "needs a tensor's values"),
        (lambda x: WEIGHT.unsqueeze_(0), thunderc.TraceError, "changes the layout of an input"),
        (lambda x: setattr(WEIGHT, "data", x), thunderc.TraceError, "cannot assign to Tensor.data"),
        (lambda x: torch.from_numpy(ARRAY)[1:].add_(1), thunderc.TraceError, "writes to a NumPy array"),
        (lambda x: torch.zeros(3).add_(x)[0].item(), thunderc.TraceError, "needs a tensor's values"),
        (lambda x: torch.ops.higher_order.cond(True, abs, abs, (x,)), thunderc.TraceError, "cannot call"),
        (lambda x: iter([x]), thunderc.TraceError, "returns an object of type list_iterator"),
        (lambda x: torch.rand_like(x), thunderc.CompileError, "it is random"),
        (
            lambda x: torch.linalg.eigvals(x.new_ones(2, 2)),
            thunderc.CompileError,
            "unsupported operation 'aten.*linalg_eig",
        ),
    ],
)
def test_what_cannot_be_traced(speculate, function, error, message):
    with pytest.raises(error, match=message):
        speculate(function)(torch.ones(3))


def test_a_tensor_that_is_kept_has_no_data(speculate):
    kept = []
    speculate(lambda x: kept.append(x + 1))(torch.ones(3))
    with pytest.raises(thunderc.TraceError, match="kept it from an earlier call"):
        kept[0] + 1


def test_the_compiler_can_be_chosen(speculate, monkeypatch):
    for compiler, message in [("/nowhere", "cannot find the compiler"), (shutil.which("false"), "status 1")]:
        monkeypatch.setenv("THUNDERC", compiler)
        with pytest.raises(thunderc.CompileError, match=message):
            speculate(torch.neg)(torch.ones(3))
