"""Arguments that the code was not compiled for: other layouts, shared memory and lazy sign bits."""

import numpy as np
import pytest
import thunderc
import torch
from torch.testing import assert_close

LAYOUTS = {
    "plain": lambda memory: memory[:24].view(4, 6),
    "shifted": lambda memory: memory[3:27].view(4, 6),
    "transposed": lambda memory: memory[:24].view(6, 4).t(),
    "gapped": lambda memory: memory[1:97].view(8, 12)[::2, ::2],
    "negated": lambda memory: memory[:24].view(4, 6)._neg_view(),
    "apart": lambda memory: memory[100:124].view(4, 6),
}


def update(x, y):
    before = y * 2
    x.add_(before)
    y[1:].mul_(3)
    x.sub_(y.flip(0))
    return before, x + y, x.t()[1:5:2], y[2]


@pytest.fixture(scope="module")
def compiled(library_of):
    return thunderc.load(library_of(update, torch.ones(4, 6), torch.ones(4, 6)))


@pytest.mark.parametrize("first", LAYOUTS)
@pytest.mark.parametrize("second", LAYOUTS)
def test_any_two_views_of_one_memory(compiled, first, second):
    ours, theirs = torch.arange(128.0), torch.arange(128.0)
    got = compiled(LAYOUTS[first](ours), LAYOUTS[second](ours))
    want = update(LAYOUTS[first](theirs), LAYOUTS[second](theirs))
    assert_close((got, ours), (want, theirs))
    if "negated" not in (first, second):
        for view, eagers in zip(got[2:], want[2:], strict=True):
            assert view._base is ours
            assert (view.storage_offset(), view.stride()) == (eagers.storage_offset(), eagers.stride())


def test_overlaps_among_many_arguments(library_of):
    def step(*tensors):
        for target, source in zip(tensors[::2], tensors[1::2], strict=True):
            target.add_(source.flip(0))
        return [each * 2 for each in tensors]

    function = thunderc.load(library_of(lambda *x: step(*x), *(torch.ones(3) for _ in range(40))))
    generator = torch.Generator().manual_seed(0)
    for _ in range(10):
        starts = torch.randint(200, (40,), generator=generator).tolist()
        ours, theirs = torch.arange(203.0), torch.arange(203.0)
        got, expected = (
            run(*(x[k : k + 3] for k in starts)) for run, x in ((function, ours), (step, theirs))
        )
        assert_close((list(got), ours), (expected, theirs))


def test_numpy_views_alias_their_arguments(compiled):
    x, y = np.ones((4, 6), "float32")[::-1], np.ones((4, 6), "float32")
    view = compiled(x, y)[2]
    x[...] = np.arange(24).reshape(4, 6)
    np.testing.assert_array_equal(view, x.T[1:5:2])
    y.flags.writeable = False
    with pytest.raises(thunderc.ArgumentError, match="y_1: is read-only"):
        compiled(x, y)


def test_a_view_of_another_packages_tensor_is_a_copy(compiled):
    x = np.ones((4, 6), "float32")
    assert_close(compiled(x, torch.ones(4, 6))[2], torch.from_numpy(x.T[1:5:2]))


def test_autograd_notices_a_write(compiled):
    weight, x = torch.ones(4, 6, requires_grad=True), torch.ones(4, 6)
    loss = (weight * x).sum()
    assert not compiled(x, torch.nn.Parameter(torch.ones(4, 6)))[3].requires_grad
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_broadcast_argument_cannot_be_written(compiled):
    with pytest.raises(thunderc.ArgumentError, match="single memory location"):
        compiled(torch.ones(6).expand(4, 6), torch.ones(4, 6))


def test_results_that_are_views_of_each_other(library_of):
    def program(x):
        doubled = x * 2
        return doubled, doubled[1:], x[:0], x.view(-1)

    x = torch.randn(3, 2)
    function = thunderc.load(library_of(program, x))
    got = function(x)
    assert_close(got, program(x))
    assert got[0][1].data_ptr() == got[1][0].data_ptr()
    permuted = x.t().contiguous().t()
    assert_close(function(permuted), program(x))


def test_lazy_conjugates_and_negations(library_of):
    def program(z, w):
        z.mul_(2j)
        return z + w

    function = thunderc.load(library_of(program, torch.ones(3) * 1j, torch.ones(3) * 1j))
    for lazy in torch.conj, torch._neg_view, lambda z: z.conj()._neg_view():
        ours = torch.randn(3, dtype=torch.complex64)
        theirs = ours.clone()
        assert_close((function(lazy(ours), ours), ours), (program(lazy(theirs), theirs), theirs))

    function = thunderc.load(library_of(lambda x: x + 1, torch.arange(3)))
    with pytest.raises(thunderc.ArgumentError, match="lazily negated"):
        function(torch.arange(3)._neg_view())
