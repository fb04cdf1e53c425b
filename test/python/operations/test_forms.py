"""`out=`, autocast, vmap and the wrapping operators, as torch.export leaves them."""

import pytest
import thunderc
import torch
import torch.nn.functional as F
from torch._higher_order_ops.associative_scan import associative_scan
from torch._higher_order_ops.hints_wrap import hints_wrapper
from torch._higher_order_ops.out_dtype import out_dtype
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, y):
        return self.function(x, y)


def operands(rows):
    return torch.randn(rows, 6), torch.randn(rows, 6)


def export(function, **options):
    sizes = [{0: torch.export.Dim.AUTO}] * 2
    return torch.export.export(Module(function), operands(5), dynamic_shapes=sizes, **options)


def test_outs_are_cast_and_resized(from_archive):
    def function(x, y):
        values, places, total = x.new_empty(0), x.new_empty(0, dtype=torch.long), x.new_empty(0).double()
        torch.max(x, 0, out=(values, places))
        torch.add(x.T, y.T, out=total)
        rows = torch.zeros(2, 6)
        torch.aminmax(y, dim=0, out=(rows[1], rows[0]))
        return values + 1, places, total, rows

    x, y = operands(5)
    program = torch.export.export(Module(function), (x, y))
    assert_close(from_archive(program)(x, y), function(x, y), check_stride=True)


def test_regions_of_autocast(from_archive):
    def function(x, y):
        with torch.autocast("cpu"):
            low = x.T @ y
            with torch.autocast("cpu", enabled=False):
                high = x.T @ y
            return low, high, F.mse_loss(low, low.T), torch.einsum("ij,ik->jk", x, y), low.prod(0)

    x, y = operands(9)
    assert_close(from_archive(export(function))(x, y), function(x, y))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_whole_program_under_autocast(from_archive, dtype):
    def function(x, y):
        z = F.linear(x, y)
        return z, F.l1_loss(z, z.T), z.exp()

    x, y = operands(9)
    with torch.autocast("cpu", dtype):
        program, expected = export(function), function(x, y)
    assert_close(from_archive(program)(x, y), expected)


def test_casts_within_an_operator_are_refused(from_archive):
    def function(x, y):
        with torch.autocast("cpu"):
            return F.bilinear(x, y, torch.ones(2, 6, 6), torch.ones(2))

    with pytest.raises(ValueError, match="under autocast it is not supported"):
        from_archive(export(function))


def test_an_associative_scan(from_archive):
    def function(x, y):
        def step(a, b):
            return a[0] * b[0], a[1] * b[0] + b[1]

        return associative_scan(step, (x.sigmoid(), y), 0)

    ours = from_archive(export(function))
    for rows in (2, 5, 64, 77):
        x, y = operands(rows)
        assert_close(ours(x, y), function(x, y))


def written(a, b):
    a = a.clone()
    a[1:3] += b[:2]
    return a.index_add(0, b.argsort()[:2], b[4:])


MAPPED = {
    "layers": torch.vmap(lambda a, b: F.layer_norm(torch.outer(a, b) @ b, [6]).softmax(0)),
    "moves": torch.vmap(lambda a, b: F.pad(torch.cat([a.flip(0), b.cumsum(0)]).view(3, 4).T, (1, 2))),
    "indices": torch.vmap(lambda a, b: a[b.argsort()]),
    "writes": torch.vmap(written),
    "constant": torch.vmap(lambda a, b: torch.ones(2)),
}


@pytest.mark.parametrize("name", MAPPED)
def test_vmap(from_archive, name):
    x, y = operands(5)
    assert_close(from_archive(export(MAPPED[name]))(x, y), MAPPED[name](x, y))


def test_wrappers(library_of):
    region = torch.compiler.nested_compile_region(lambda a, b: a * b)

    def function(x, y):
        z = hints_wrapper(lambda a, b: a + b, (region(x, y), y), {}, hints={"outer": True})
        return z, out_dtype(torch.ops.aten.mm.default, torch.int32, (x * 30).char().T, (y * 30).char())

    x, y = operands(5)
    program = torch.export.export(Module(function), (x, y), strict=True)
    text = program.graph_module.print_readable(print_output=False)
    assert_close(thunderc.load(library_of(text))(x, y), function(x, y))
