"""Loops and branches against eager: carries, layouts, writes and errors."""

import pytest
import thunderc
import torch
from torch._higher_order_ops.map import map_impl
from torch._higher_order_ops.scan import scan_op as scan
from torch.testing import assert_close

while_loop = torch.ops.higher_order.while_loop
cond = torch.ops.higher_order.cond

COUNTS = [0, 1, 2, 5]


def repeat(n, body, carried, additional=()):
    """Runs `body(i, *carried, *additional)` n times, and gives the carries."""
    return while_loop(
        lambda i, *rest: i < rest[-1],
        lambda i, *rest: (i + 1, *body(i, *rest[:-1])),
        (torch.zeros((), dtype=torch.int64), *carried),
        (*additional, n),
    )[1:]


def swaps(n, x, y):
    return repeat(n, lambda _, a, b, c: (b.clone(), c.clone(), a + b), (x, y, x))


def reads_other_positions(n, x, y):
    return repeat(n, lambda _, a, b: (b.flip(0) * 0.5, (a.t() + b).contiguous()), (x, y))


def multiplies(n, x, y):
    start = x.sin()
    (result,) = repeat(n, lambda _, a, w: ((a @ w.t().exp() / 8).tanh(),), (start,), (y,))
    return result, start + 1


def fills_a_cache(n, x, y):
    def step(i, cache, total, y):
        row = cache.index_select(0, i[None]) + y[0]
        cache = cache.index_copy(0, i[None] + 1, row)
        return cache, total + cache.sum(0)

    return repeat(n, step, (x * 2, y[1].clone()), (y,))


def needs_the_old_cache(n, x, y):
    def step(i, cache, total, y):
        return cache.index_copy(0, i[None], y[:1]), total + cache

    return repeat(n, step, (x, y), (y,))


def updates_in_one_branch(n, x, y):
    def step(i, cache, y):
        def update(i, cache, y):
            return (cache.index_copy(0, i[None], y[:1]),)

        return cond(i % 2 == 0, update, lambda i, cache, y: (cache.clone(),), (i, cache, y))

    return repeat(n, step, (x,), (y,))


def nests(n, x, y):
    def outer(i, a, y):
        return repeat(i, lambda _, b, y: (b.roll(1, 0) * 0.5 + y.exp().sum(0),), (a.flip(1),), (y,))

    return repeat(n, outer, (x,), (y,))


def carries_complex_numbers(n, x, y):
    def step(i, z, c):
        return cond(i > 0, lambda z, c: (z * z / 8 + c,), lambda z, c: (z - c,), (z, c))

    return repeat(n, step, (torch.complex(x, y),), (torch.complex(y, x) / 8,))


def scans_and_maps(n, x, y):
    def step(total, row, weights):
        (scaled,) = map_impl(lambda w, row: (w * row.sum(),), [weights], [row])
        return [total + row, scaled, total.amax()]

    return scan(step, [x[0] * n], [x.t()], (y,))


def writes_to_a_closure(n, x, y):
    def step(i, total, x, y):
        x[1:].mul_(0.5)
        return (total + x + y,)

    before = y[0] * 2
    return *repeat(n, step, (y * 3,), (x, y)), before, x.t()


def writes_in_a_branch(n, x, y):
    def write(x, t):
        x.add_(t)
        t[0].zero_()
        return (x * 2,)

    t = y.neg()
    return *cond(n > 1, write, lambda x, t: (x + t,), (x, t)), t + x + y


def writes_to_a_carry(n, x, y):
    return repeat(n, lambda _, a: (a.add_(1) * 2,), (x,))


def writes_to_rows(n, x, y):
    return map_impl(lambda row, n: (row.mul_(n).sum(),), [x], [n])


def is_written_afterwards(n, x, y):
    (result,) = repeat(n, lambda i, a, y: (a.index_add(0, i[None], y[:1]),), (x,), (y,))
    x.copy_(result)
    return (result.add_(y),)


WRITERS = [writes_to_a_closure, writes_in_a_branch, writes_to_a_carry, writes_to_rows, is_written_afterwards]
PROGRAMS = [swaps, reads_other_positions, multiplies, fills_a_cache, needs_the_old_cache]
PROGRAMS += [updates_in_one_branch, nests, carries_complex_numbers, scans_and_maps, *WRITERS]


def operands(count, shared=False):
    x, y = torch.randn(2, 19, 19, generator=torch.Generator().manual_seed(count))
    return torch.tensor(count), x, x if shared else y


@pytest.mark.parametrize("program", PROGRAMS)
def test_agrees_with_eager(library_of, program):
    compiled = thunderc.load(library_of(program, *operands(2)))
    for shared in [False, True][: 1 + (program in WRITERS and program is not writes_to_a_carry)]:
        for count in COUNTS:
            ours, theirs = operands(count, shared), operands(count, shared)
            got, expected = compiled(*ours), program(*theirs)
            assert_close((list(got), ours), (list(expected), theirs), rtol=1e-4, atol=1e-4)


def test_a_result_has_the_strides_that_its_carry_settles_in(library_of):
    text = """
class GraphModule(torch.nn.Module):
    def forward(self, n: "i64[][]cpu", x: "f32[3, 4][0, 1]cpu", y: "f32[3, 4][1, 3]cpu"):
        return torch.ops.higher_order.while_loop(self.test, self.body, (0, x, x), (n, y))
    class test(torch.nn.Module):
        def forward(self, i, a, b, n, y):
            return i < n
    class body(torch.nn.Module):
        def forward(self, i, a, b, n, y):
            return (i + 1, b, y + a)
"""
    compiled = thunderc.load(library_of(text))
    x, y = torch.arange(4.0).expand(3, 4), torch.arange(12.0).view(4, 3).t()
    a, b = x, x
    for count in range(4):
        got = compiled(torch.tensor(count), x, y)
        assert_close(got, (count, a, b))
        assert got[1].stride() == got[2].stride() == (1, 3)
        a, b = b, y + a


def test_only_checks_that_are_reached_can_fail(library_of):
    def program(n, x, index):
        def step(i, total, x, index):
            return cond(i > 0, lambda x, k: (x[k],), lambda x, k: (x[:1] * 2,), (x, index))

        return repeat(n, step, (x[:1].clone(),), (x, index))

    x, outside = torch.arange(4.0), torch.tensor([7])
    compiled = thunderc.load(library_of(program, torch.tensor(1), x, torch.tensor([0])))
    for count in (0, 1):
        assert_close(compiled(torch.tensor(count), x, outside), program(torch.tensor(count), x, outside))
    with pytest.raises(IndexError, match="7"):
        compiled(torch.tensor(2), x, outside)


SIZES = """
class GraphModule(torch.nn.Module):
    def forward(self, p: "b8[][]cpu", x: "f32[s0, 3][3, 1]cpu"):
        total = torch.ops.aten.sum.dim_IntList(x, [0])
        loop = torch.ops.higher_order.while_loop(self.test, self.body, (0, total), (x,))
        rows = torch.ops.higher_order.cond(p, self.tail, self.twice, (x,))
        scanned = torch.ops.higher_order.scan(self.step, [loop[1]], [rows[0]], ())
        return (rows[0], scanned[0], scanned[1])
    class test(torch.nn.Module):
        def forward(self, i, total, x):
            return i < torch.ops.aten.sym_size.int(x, 0)
    class body(torch.nn.Module):
        def forward(self, i, total, x):
            head = torch.ops.aten.slice.Tensor(torch.ops.aten.exp.default(x), 0, 0, i)
            weights = torch.ops.aten.softmax.int(head, 0)
            return (i + 1, total + torch.ops.aten.sum.dim_IntList(weights * head, [0]))
    class tail(torch.nn.Module):
        def forward(self, x):
            return (torch.ops.aten.slice.Tensor(x, 0, 1) * 2,)
    class twice(torch.nn.Module):
        def forward(self, x):
            return (torch.ops.aten.cat.default([x, x]),)
    class step(torch.nn.Module):
        def forward(self, total, row):
            return [total + row, total * row]
"""


def test_sizes_that_depend_on_the_call_the_iteration_and_the_branch(library_of):
    compiled = thunderc.load(library_of(SIZES))
    for length in COUNTS:
        x = torch.randn(length, 3, generator=torch.Generator().manual_seed(length))
        total = x.sum(0) + sum((x[:i].exp().softmax(0) * x[:i].exp()).sum(0) for i in range(length))
        for predicate, rows in [(True, x[1:] * 2), (False, torch.cat([x, x]))]:
            before = total + rows.cumsum(0) - rows
            expected = (rows, total + rows.sum(0), before * rows)
            assert_close(compiled(torch.tensor(predicate), x), expected, rtol=1e-4, atol=1e-4)
