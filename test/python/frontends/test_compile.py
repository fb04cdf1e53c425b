"""thunderc.compile, beside eager."""

import copy
import dataclasses
import functools
import subprocess
import sys
import types

import pytest
import thunderc
import torch
from conftest import ROOT
from model_files import model_of
from torch import nn
from torch.export import Dim
from torch.testing import assert_close


@pytest.fixture(autouse=True)
def fresh(compilations):
    torch.manual_seed(0)


def test_a_module_with_dynamic_shapes(compilations, tmp_path):
    model = nn.Sequential(nn.Linear(4, 8), nn.GELU(), nn.Linear(8, 2)).eval()

    def build(**options):
        shapes = ({0: Dim("batch", max=40)},)
        return thunderc.compile(model, (torch.randn(3, 4),), dynamic_shapes=shapes, **options)

    ours = build()
    for batch in (2, 40):
        x = torch.randn(batch, 4)
        assert_close(ours(x), model(x))
    with pytest.raises(thunderc.ArgumentError, match="batch must be at most 40"):
        ours(torch.randn(41, 4))

    build(save=tmp_path / "saved")
    assert compilations() == 1
    assert_close(thunderc.load(tmp_path / "saved/model.so")(x), (model(x),))
    command = [
        ROOT / "build/bin/thunderc",
        "model.trace",
        "--weights",
        "weights.safetensors",
        "-o",
        "again.so",
    ]
    subprocess.run(command, cwd=tmp_path / "saved", check=True)
    assert_close(thunderc.load(tmp_path / "saved/again.so")(x), (model(x),))

    live, before = build(weights=False), model(x)
    model[0].weight.data += 1
    assert_close((ours(x), live(x), build()(x)), (before, model(x), model(x)))
    assert_close((ours(x[:1]), live(x[:1]), ours(x[:0])), (before[:1], model(x[:1]), before[:0]))


def test_a_function_keeps_its_way_of_being_called():
    offset = torch.randn(3)

    def function(pair, mode, *, scale, bias):
        return {"sum": (pair[0] - 2 * pair[1]) * scale + bias + offset, "rest": [mode, None]}

    x, y = torch.randn(2, 3)
    ours = thunderc.compile(function, ([x, x], "fast"), dict(scale=2.0, bias=y))
    result = ours([x, y], "fast", bias=x, scale=2.0)
    assert_close(result["sum"], function([x, y], "fast", scale=2.0, bias=x)["sum"])
    assert result["rest"] == ["fast", None]
    with pytest.raises(thunderc.GuardError, match=r"scale: value is 3, expected 2"):
        ours([x, y], "fast", scale=3.0, bias=x)
    with pytest.raises(thunderc.ArgumentError, match="missing keyword argument 'bias'"):
        ours([x, y], "fast", scale=2.0)
    with pytest.raises(thunderc.ArgumentError, match=r"\(args, kwargs\) is .*, expected"):
        ours([x], "fast", scale=2.0, bias=x)
    with pytest.raises(thunderc.ArgumentError, match="unexpected keyword argument 'scal'"):
        ours([x, y], "fast", scal=2.0)


@pytest.mark.parametrize("autocast", [False, True])
def test_buffers_that_are_written_stay_the_models(autocast):
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3))
    twin = copy.deepcopy(model)
    with torch.autocast("cpu", enabled=autocast):
        ours = thunderc.compile(model, (torch.randn(5, 3),))
        for x in torch.randn(2, 5, 3):
            assert_close(ours(x), twin(x))
    assert_close(model.state_dict(), twin.state_dict())


def test_autocast_inside():
    def function(x):
        with torch.autocast("cpu"):
            x += 1
            return x @ x

    x, y = torch.eye(3), torch.eye(3)
    assert_close((thunderc.compile(function, (torch.ones(3, 3),))(x), x), (function(y), y))


def test_autocast_reaches_composite_operators():
    def function(x):
        with torch.autocast("cpu"):
            return torch.einsum("ij,kj->ik", x, x), nn.functional.pad(x.bfloat16(), (1, 1), "reflect")

    x = torch.randn(3, 4)
    assert_close(thunderc.compile(function, (x,))(x), function(x))


def test_decomposed_checks_of_linear_algebra(from_archive):
    invert, x = torch.vmap(torch.linalg.inv), torch.randn(3, 5, 5) + 5 * torch.eye(5)
    program = torch.export.export(model_of(lambda x: invert(x)), (x,)).run_decompositions()
    for ours in (thunderc.compile(lambda x: invert(x), (x,)), from_archive(program)):
        assert_close(ours(x), invert(x))
        with pytest.raises(thunderc.Error, match="singular"):
            ours(x * 0)


def test_one_seed_serves_the_libraries_of_all_sizes():
    ours = thunderc.compile(lambda x: torch.rand_like(x), (torch.ones(4),), dynamic_shapes=[{0: Dim.AUTO}])
    runs = []
    for _ in range(2):
        ours.library.seed(7)
        runs.append(torch.cat([ours(torch.ones(size)) for size in (1, 4, 1)]))
    assert torch.equal(*runs) and runs[0].unique().numel() == 6


def test_a_model_may_not_choose_its_own_numbers():
    generator = torch.Generator()

    def reseeding(x):
        torch.manual_seed(123)
        return torch.rand_like(x)

    def forking(x):
        with torch.random.fork_rng():
            first = torch.rand_like(x)
        return first - torch.rand_like(x)

    # The second time, the seed is 123 already.
    for function in (reseeding, reseeding, forking, lambda x: torch.multinomial(x, 1, generator=generator)):
        with pytest.raises(thunderc.CompileError, match=r"library\.seed"):
            thunderc.compile(function, (torch.ones(3),))


def test_a_decomposed_write_refuses_shared_memory():
    def function(x, y):
        x += 1
        return torch.vmap(torch.dot)(x, y)

    ours = thunderc.compile(function, (torch.ones(3, 3), torch.ones(3, 3)))
    rows = torch.zeros(6, 3)
    assert ours(rows[:3], rows[3:]).count_nonzero() == 0
    with pytest.raises(thunderc.ArgumentError, match="share memory"):
        ours(rows[:3], rows[2:5])


def test_a_guard_beside_a_size_that_is_a_square():
    def function(x, y):
        square = x + torch.outer(y, y).flatten()
        return square * 2 if y.shape[0] % 2 else square

    ours = thunderc.compile(function, (torch.ones(9), torch.ones(3)), dynamic_shapes=[{0: Dim.AUTO}] * 2)
    assert_close(ours(torch.ones(25), torch.ones(5)), torch.full((25,), 4.0))


def test_a_branch_on_sizes_is_guarded():
    def function(x, y):
        return x + 1 if x.shape[0] > y.shape[0] > 3 else x - 1

    ours = thunderc.compile(function, (torch.ones(9), torch.ones(5)), dynamic_shapes=[{0: Dim.AUTO}] * 2)
    assert_close(ours(torch.ones(7), torch.ones(6)), torch.full((7,), 2.0))
    for sizes in ((6, 7), (7, 3)):
        with pytest.raises(thunderc.GuardError, match="exported for sizes with"):
            ours(*map(torch.ones, sizes))


def test_another_default_dtype():
    def function(x):
        return x / 3, x == 2.0**24 + 1, torch.ones(2), torch.arange(0.5, 2), x * 1j, x.sqrt()

    x = torch.tensor([2**24, 2**24 + 1])
    torch.set_default_dtype(torch.float64)
    try:
        ours, expected = thunderc.compile(function, (x,), dynamic_shapes=({0: Dim("n")},)), function(x)
    finally:
        torch.set_default_dtype(torch.float32)
    assert_close(ours(x), expected)
    assert_close(ours(x[:1])[:2], (expected[0][:1], expected[1][:1]))


@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: m.forward, lambda m: lambda x: m(x)])
def test_replaced_tensors_are_seen(wrap):
    def make():
        return nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3)).eval()

    model, x = make(), torch.randn(2, 3)
    ours = thunderc.compile(wrap(model), (x,), weights=False)
    model.load_state_dict(make().state_dict(), assign=True)
    model[1].running_mean = torch.randn(3)
    assert_close(ours(x), model(x))
    model[0] = nn.Linear(3, 3)
    assert_close(ours(x), model(x))
    model[0] = nn.Identity()
    with pytest.raises(thunderc.GuardError, match=r"no longer has '(\w+\.)?0\.weight'"):
        ours(x)


class Counter(nn.Module):
    """`last` is a view of a buffer that is written."""

    def __init__(self):
        super().__init__()
        self.counts = nn.Buffer(torch.zeros(3))
        self.last, self.step = nn.Buffer(self.counts[2:]), torch.ones(3)

    def forward(self, x):
        self.counts.add_(self.step)
        return x + self.last


def test_a_replaced_buffer_is_written_beside_weights_that_are_compiled_in():
    model, x = Counter(), torch.zeros(1)
    ours = thunderc.compile(model, (x,))
    assert [ours(x).item() for _ in range(2)] == [1, 2]
    model.counts = torch.zeros(3)
    model.last = model.counts[2:]
    assert ours(x).item() == 1 and model.counts.tolist() == [1] * 3


def test_tied_weights_that_come_apart():
    model, x = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3)), torch.randn(3)
    model[1].weight = model[0].weight
    ours = thunderc.compile(model, (x,), weights=False)
    model.load_state_dict({key: each * 2 for key, each in model.state_dict().items()}, assign=True)
    assert_close(ours(x), model(x))
    model[0].weight = nn.Parameter(torch.randn(3, 3))
    with pytest.raises(thunderc.GuardError, match="were one tensor, but now differ"):
        ours(x)


def test_branches_at_small_sizes(compilations):
    def function(x, n):
        if x.shape[0] == 1 and x.shape[1] > 6:
            return -x
        return x + 1 if x.shape[0] > 1 and n >= 0 else x * x[:2].shape[0] - n

    shapes = {0: Dim("rows"), 1: Dim("columns")}, Dim.DYNAMIC
    ours = thunderc.compile(function, (torch.ones(4, 3), 5), dynamic_shapes=shapes)
    for rows, columns, n in (3, 4, 2), (1, 4, 2), (1, 5, 7), (1, 9, 2), (0, 4, 2), (3, 4, -2), (1, 3, 0):
        assert_close(ours(x := torch.randn(rows, columns), n), function(x, n))
    assert compilations() == 5
    with pytest.raises(thunderc.ArgumentError, match="dtype is float64"):
        ours(torch.ones(1, 4).double(), 2)


def test_a_derived_size_of_one():
    def function(x, y):
        return (x.view(2, -1) * y).sum(0)[1:] * 2

    ours = thunderc.compile(function, (torch.ones(8), torch.ones(4)), dynamic_shapes=[{0: Dim.AUTO}] * 2)
    for n in (1, 2, 5):
        assert_close(ours(*(args := (torch.randn(2 * n), torch.randn(n)))), function(*args))


def test_small_sizes_keep_the_modes_and_the_errors():
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3))
    x, shapes = torch.randn(4, 3), ({0: Dim("n")},)
    training = thunderc.compile(copy.deepcopy(model), (x,), dynamic_shapes=shapes)
    with pytest.raises(thunderc.ArgumentError, match="more than 1 value per channel"):
        training(x[:1])
    ours, expected = thunderc.compile(model.eval(), (x,), dynamic_shapes=shapes), model(x[:1])
    model.train()
    with torch.autocast("cpu"):
        assert_close(ours(x[:1]), expected)
    assert model[1].training


def test_a_small_size_may_not_write_to_a_weight():
    class Model(Counter):
        def forward(self, x):
            return x + (self.step.add_(1) if len(x.shape) == 1 and x.shape[0] == 1 else self.step).sum()

    ours = thunderc.compile(Model(), (torch.ones(3),), dynamic_shapes=({0: Dim("n")},))
    with pytest.raises(thunderc.GuardError, match="writes to 'c_step', which is compiled in"):
        ours(torch.ones(1))


def test_refusals():
    with pytest.raises(thunderc.CompileError, match=r"unsupported operation 'aten.linalg_eig"):
        thunderc.compile(torch.linalg.eigvals, (torch.ones(2, 2),))
    with pytest.raises(thunderc.CompileError, match="results are on meta"):
        thunderc.compile(lambda x: x + 1, (torch.ones(2, device="meta"),))
    with pytest.raises(thunderc.CompileError, match=r"not a plain tensor|unsupported operation"):
        thunderc.compile(lambda x: torch.func.grad(lambda y: y.sin().sum())(x), (torch.ones(2),))
    with pytest.raises(TypeError, match="expected a tuple"):
        thunderc.compile(torch.sin, torch.ones(2))
    with pytest.raises(TypeError, match="expected a list"):
        thunderc.compile(torch.sin, (torch.ones(2),), flags="-O0")


@pytest.mark.parametrize("start", [0, 2])
def test_reading_an_inputs_storage_offset_is_refused(start):
    class Shifted(nn.Module):
        def forward(self, x):
            return x + x.storage_offset()

    with pytest.raises(thunderc.CompileError, match="lies in its storage"):
        thunderc.compile(Shifted(), (torch.arange(9.0)[start:],))


SCALE = torch.ones(3)
SETTINGS = types.ModuleType("settings")


def scaled(x):
    return x * SCALE


def by_a_closure():
    scale = torch.ones(3)

    def replace(new):
        nonlocal scale
        scale = new

    return lambda x: x * scale, replace


def by_a_container():
    table = {"rows": [torch.zeros(3), (torch.ones(3),)]}
    return lambda x: x * table["rows"][1][0], lambda new: table.update(rows=[None, (new,)])


def by_a_helper():
    return lambda x: torch.no_grad()(scaled)(x), functools.partial(setattr, sys.modules[__name__], "SCALE")


def by_a_base_class():
    class Base(nn.Module):
        def forward(self, x):
            return sum(x * SCALE for _ in range(2))

    class Derived(Base):
        def forward(self, x):
            return super().forward(x) + 1

    return nn.Sequential(Derived(), Derived()), by_a_helper()[1]


def by_a_class():
    class Model(nn.Module):
        scale = torch.ones(3)

        @property
        def doubled(self):
            return self.scale * 2

        def forward(self, x):
            return x * self.doubled

    return Model(), functools.partial(setattr, Model, "scale")


def by_an_object():
    @dataclasses.dataclass(slots=True)
    class Options:
        scale: torch.Tensor

    class Model(nn.Module):
        def forward(self, x):
            return x * self.options.scale

    model = Model()
    model.options = Options(torch.ones(3))
    return model, lambda new: setattr(model, "options", Options(new))


def by_a_python_module():
    SETTINGS.scale = torch.ones(3)
    return lambda x: x * SETTINGS.scale, functools.partial(setattr, SETTINGS, "scale")


def by_a_hook():
    model, (function, replace) = nn.Tanh(), by_a_closure()
    model.register_forward_hook(lambda module, args, result: function(result))
    return nn.Sequential(model), replace


def by_a_partial():
    model = nn.Identity()
    model.step = functools.partial(torch.mul, other=torch.ones(3))
    return lambda x: model.step(x), lambda new: setattr(
        model, "step", functools.partial(torch.mul, other=new)
    )


def by_a_list_of_modules():
    layers = [nn.Tanh(), nn.LayerNorm(3)]
    return lambda x: layers[1](x), lambda new: setattr(layers[1], "weight", nn.Parameter(new))


@pytest.mark.parametrize("way", [each for name, each in globals().items() if name.startswith("by_")])
def test_a_tensor_is_followed_wherever_it_is_kept(way):
    (model, replace), x = way(), torch.randn(3)
    fast, before = thunderc.compile(model, (x,), weights=False), model(x)
    assert_close(fast(x), before)
    replace(before + 2)
    assert not torch.equal(model(x), before)
    assert_close(fast(x), model(x))


def test_what_the_model_does_not_read_may_keep_the_old_tensor():
    weight = torch.ones(3)

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(weight)
            self.optimizer = torch.optim.SGD(self.parameters())

        def forward(self, x):
            return x * self.weight + torch.tensor([1.0, 2, 3])[[2, 1, 0]]

    model, x = Model(), torch.randn(3)
    fast = thunderc.compile(model, (x,), weights=False)
    model.weight = nn.Parameter(torch.randn(3))
    assert_close(fast(x), model(x))


def test_ways_to_a_tensor_that_become_unclear():
    history = [torch.ones(3)]
    backup, x = history, torch.randn(3)
    fast = thunderc.compile(lambda x: x * history[-1] + backup[0], (x,), weights=False)
    backup = [torch.zeros(3)]
    with pytest.raises(thunderc.GuardError, match="'backup' and 'history' were one object, but now differ"):
        fast(x)
    backup = history
    history.append(torch.zeros(3))
    with pytest.raises(thunderc.GuardError, match=r"no longer has 'backup\[0\]' in a sequence of 1"):
        fast(x)


def test_a_tensor_that_cannot_be_followed_is_refused():
    table, x = functools.cache(lambda: torch.ones(3)), torch.randn(3)
    table()
    assert_close(thunderc.compile(lambda x: x * table(), (x,))(x), x)
    for function, weights in (lambda x: x * table(), False), (lambda x: table().add_(x), True):
        with pytest.raises(thunderc.CompileError, match="cannot find where the model keeps a tensor"):
            thunderc.compile(function, (x,), weights=weights)


@pytest.mark.parametrize("weights", [True, False])
def test_the_library_too_asks_the_model_at_small_sizes(weights):
    first, second = torch.randn(2, 3).unbind()

    def function(x, first, second):
        return x * first - second if x.shape[0] > 1 else x * second + first

    x, shapes = torch.randn(4, 3), ({0: Dim("n")},)
    library = thunderc.compile(
        lambda x: function(x, first, second), (x,), dynamic_shapes=shapes, weights=weights
    ).library
    own = [] if weights else [*torch.randn(2, 3)]
    assert len(library.arguments) == len(own) + 1
    for rows in x, x[:1]:
        assert_close(library(*own, rows), (function(rows, *(own or (first, second))),))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.float(memory_format=torch.channels_last).mul_(2) + x,
        lambda x: x + x.dim_order()[1],
    ],
)
def test_other_questions_about_a_layout_are_kept(function):
    x = torch.randn(2, 3, 4, 5)
    fast = thunderc.compile(function, (last := x.contiguous(memory_format=torch.channels_last),))
    assert_close(fast(last.clone()), function(last.clone()))
    with pytest.raises(thunderc.ArgumentError, match="on which the program's results depend"):
        fast(x)
