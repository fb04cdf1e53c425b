"""Programs that are past the sizes at which the compiler takes another way, to keep its cost linear."""

import pytest
import thunderc
import torch
from torch.testing import assert_close


def view_chain(x):
    view, seen = x, []
    for step in range(12):
        view = view.transpose(0, 1)[:, step % 2 :].unsqueeze(1).squeeze(1)
        view.add_(step)
        seen.append(view * 2)
    return *seen, view, view.expand(2, -1, -1), x.sum(0)


@pytest.mark.parametrize("mode", ["fake", "symbolic"])
@pytest.mark.parametrize("layout", [lambda x: x[:11], lambda x: x.t(), lambda x: x[1::2, 2:]])
def test_writes_through_a_long_chain_of_views(library_of, layout, mode):
    ours, theirs = (torch.arange(22.0 * 13).view(22, 13) for _ in range(2))
    library = library_of(view_chain, layout(torch.empty_like(ours)), tracing_mode=mode)
    assert_close((thunderc.load(library)(layout(ours)), ours), (view_chain(layout(theirs)), theirs))


def test_a_wide_tree_of_sums(library_of):
    def tree(x):
        level = [x * k for k in range(300)]
        for k in range(299):
            level.append(level[2 * k] + level[2 * k + 1])
        return level[-1]

    x = torch.arange(35).view(5, 7)
    assert_close(thunderc.load(library_of(tree, x))(x), tree(x))


def test_many_steps_with_many_tensors_alive(library_of):
    def saving(x):
        saved = [x]
        for step in range(250):
            saved.append((saved[-1].cumsum(0) % 7).repeat(3)[: 8 + step * 5 % 16])
        return sum(tensor.sum() * k for k, tensor in enumerate(reversed(saved)))

    x = torch.arange(8)
    assert_close(thunderc.load(library_of(saving, x))(x), saving(x))


def test_rows_that_each_demand_a_larger_size(library_of):
    def rows(x):
        return torch.stack([x[k] for k in range(40)]).sum(0)

    x = torch.arange(150).view(50, 3)
    function = thunderc.load(library_of(rows, x, tracing_mode="symbolic"))
    assert_close(function(x[:40]), rows(x))
    with pytest.raises(thunderc.ArgumentError, match="must be at least 40"):
        function(x[:39])
