"""Results whose size depends on data, and what follows them."""

import pytest
import thunderc
import torch
from model_files import export
from torch.testing import assert_close

pytestmark = [pytest.mark.usefixtures("fresh_model"), pytest.mark.filterwarnings("ignore")]


def assigned(x):
    y = x.clone()
    y[x > 3] = x[x > 3] * 2
    return y


def twice(x):
    rows = x[x[:, 0] > 2]
    return rows[rows[:, 1] < 5].cumsum(0)


FUNCTIONS = {
    "nonzero": lambda x: (x.nonzero(), x.T.nonzero(as_tuple=True), torch.where(x[:, 0] > 3)),
    "masks": lambda x: (x[x > 3] * 2 + 1, x.masked_select(x[0] > 2), x[:, x[0] > 3], x[x[:, 0] > 3, 1:]),
    "reductions": lambda x: (x[x > 3].sum(), x[x > 3].mean(), x[x > 3].median(), x[x[:, 0] > 3].softmax(0)),
    "products": lambda x: x[x[:, 0] > 3] @ x[:2].T,
    "joins": lambda x: torch.cat([x[x > 3], x[0], x[x < 2]]).sort().values,
    "item": lambda x: x.new_ones((x > 3).sum().item()),
    "assigned": assigned,
    "twice": twice,
    "unique": lambda x: x.unique(return_inverse=True, return_counts=True),
    "unique rows": lambda x: (x // 3).unique(dim=0, return_inverse=True, return_counts=True),
    "runs": lambda x: (x // 3).unique_consecutive(return_inverse=True, return_counts=True),
    "bincount": lambda x: (x[:, 0].long().bincount(), x[:, 1].long().bincount(x[:, 2], minlength=4)),
    "repeats": lambda x: x.repeat_interleave(x[:, 0].long(), 0) + 1,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_follows_eager(from_archive, name):
    function = FUNCTIONS[name]
    library = from_archive(export(function, torch.ones(5, 3), dynamic=True))
    cases = [torch.randint(7, (rows, 3)).float() for rows in (2, 9, 100, 7001)]
    for x in [*cases, torch.zeros(4, 3), torch.full((4, 3), 5.0)]:
        assert_close(library(x), function(x), equal_nan=True, rtol=1e-4, atol=1e-5)


def test_nan_is_true_and_unlike_itself(from_archive):
    def function(x):
        return x.nonzero(), x.unique_consecutive(), x.unique(return_counts=True)

    x = torch.tensor([1, torch.nan, torch.nan, 0, 0, 1, -torch.inf])
    assert_close(from_archive(export(function, x))(x), function(x), equal_nan=True)


@pytest.mark.parametrize("count", [2**44, 2**62])
def test_a_size_that_cannot_be_allocated_is_a_status(from_archive, count):
    library = from_archive(export(lambda x: x.bincount(), torch.arange(3)))
    with pytest.raises(thunderc.OutOfMemoryError):
        library(torch.tensor([0, count, 1]))
    assert library(torch.tensor([0, 2, 2])).tolist() == [1, 0, 2]


@pytest.mark.parametrize("function", [lambda x: x.bincount(), lambda x: x.repeat_interleave(x)])
def test_negative_counts_are_errors(from_archive, function):
    with pytest.raises(thunderc.Error, match="but one is -2"):
        from_archive(export(function, torch.arange(3)))(torch.tensor([3, -2, 1]))
