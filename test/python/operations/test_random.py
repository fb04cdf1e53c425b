"""Random operations have eager's distributions, and numbers that only the seed decides."""

import math

import pytest
import thunderc
import torch
import torch.nn.functional as F
from model_files import export
from torch._higher_order_ops import while_loop
from torch.testing import assert_close

pytestmark = [pytest.mark.usefixtures("fresh_model"), pytest.mark.filterwarnings("ignore")]
COUNT = 40_000
WEIGHTS = [0.1, 0.0, 2.0, 0.7, 0.2]


def categories(x):
    return torch.tensor(WEIGHTS) * x[:, None]


def attention_weights(x):
    zeros = x.view(-1, 1, 4, 1) * 0
    return F.scaled_dot_product_attention(zeros, zeros, zeros + 1, dropout_p=0.3)


# Each takes COUNT ones.
DRAWS = {
    "rand": lambda x: torch.rand(x.shape),
    "rand in f64": lambda x: torch.rand_like(x, dtype=torch.float64),
    "rand in bf16": lambda x: torch.rand_like(x, dtype=torch.bfloat16),
    "randn": torch.randn_like,
    "randn in f64": lambda x: torch.randn(x.shape, dtype=torch.float64),
    "complex randn": lambda x: torch.randn(x.shape, dtype=torch.complex64).abs(),
    "two draws": lambda x: torch.rand_like(x) - torch.rand_like(x),
    "neighbours": lambda x: torch.randn_like(x).view(-1, 2).prod(1),
    "normal": lambda x: torch.normal(x * 3, x * 2),
    "normal_": lambda x: x.clone().normal_(-1, 0.5),
    "uniform_": lambda x: x.clone().uniform_(-3, 5),
    "randint": lambda x: torch.randint(-3, 8, x.shape),
    "wide randint": lambda x: torch.randint(2**50, x.shape),
    "random_": lambda x: x.char().random_(),
    "bernoulli": lambda x: torch.bernoulli(x * 0.3),
    "bernoulli_": lambda x: x.bool().bernoulli_(0.9),
    "exponential_": lambda x: x.clone().exponential_(2),
    "cauchy_": lambda x: x.clone().cauchy_(1, 2),
    "log_normal_": lambda x: x.clone().log_normal_(0.5, 1),
    "geometric_": lambda x: x.clone().geometric_(0.2),
    "small poisson": lambda x: torch.poisson(x * 3),
    "large poisson": lambda x: torch.poisson(x * 40),
    "binomial": lambda x: torch.binomial(x * 30, x * 0.2),
    "small gamma": lambda x: torch._standard_gamma(x * 0.4),
    "large gamma": lambda x: torch._standard_gamma(x * 5),
    "dirichlet": lambda x: torch._sample_dirichlet(categories(x) + 0.5)[:, 2],
    "multinomial": lambda x: torch.multinomial(categories(x), 1),
    "with replacement": lambda x: torch.multinomial(torch.tensor(WEIGHTS), COUNT, True),
    "without replacement": lambda x: (torch.multinomial(categories(x), 2) * torch.tensor([5, 1])).sum(1),
    "randperm": lambda x: torch.randperm(COUNT).diff()[::2],
    "dropout": lambda x: F.dropout(x, 0.3),
    "dropout in place": lambda x: F.dropout(x.clone(), 0.6, inplace=True),
    "dropout2d": lambda x: F.dropout2d(x.view(100, -1, 2, 2), 0.3).sum((2, 3)),
    "alpha_dropout": lambda x: F.alpha_dropout(x, 0.2, True),
    "attention's dropout": attention_weights,
    "rrelu": lambda x: F.rrelu(-x, training=True),
    "gumbel_softmax": lambda x: F.gumbel_softmax(categories(x))[:, 2],
}


def distance(first, second):
    """Kolmogorov and Smirnov's statistic for two samples of one size."""
    first, second = (x.flatten().double().round(decimals=5).sort().values for x in (first, second))
    points = torch.cat([first, second])
    gaps = torch.searchsorted(first, points, right=True) - torch.searchsorted(second, points, right=True)
    return gaps.abs().max().item() / math.sqrt(2 * len(first))


@pytest.mark.parametrize("name", DRAWS)
def test_the_distribution_is_eagers(from_archive, name):
    x = torch.ones(COUNT)
    library = from_archive(export(DRAWS[name], x))
    library.seed(0)
    ours, theirs = library(x), DRAWS[name](x)
    assert (ours.shape, ours.stride(), ours.dtype) == (theirs.shape, theirs.stride(), theirs.dtype)
    # Equal distributions are further apart once in 6,000 seeds.
    assert distance(ours, theirs) < 2.17


def test_the_statistic_sees_a_small_shift():
    assert distance(torch.randn(COUNT), torch.randn(COUNT) + 0.06) > 2.17


def test_permutations_are_whole_and_equally_likely(from_archive):
    library = from_archive(export(lambda x: torch.randperm(x.shape[0]), torch.ones(5), dynamic=True))
    library.seed(0)
    assert_close(library(torch.ones(1000)).sort().values, torch.arange(1000))
    orders, counts = torch.stack([library(torch.ones(3)) for _ in range(600)]).unique(
        dim=0, return_counts=True
    )
    assert len(orders) == 6 and counts.min() > 65


def test_integers_that_are_rounded_stay_in_their_range(from_archive):
    x = torch.ones(COUNT, dtype=torch.bfloat16)
    drawn = from_archive(export(lambda x: torch.randint_like(x, 1000), x))(x)
    assert (drawn.min(), drawn.max()) == (0, 996)


def test_only_the_seed_decides(from_archive):
    program, x = (
        export(lambda x: F.dropout(x + torch.randn_like(x)), torch.ones(5), dynamic=True),
        torch.ones(300_000),
    )
    runs = []
    for threads, seed in [(1, 7), (3, 7), (1, 8)]:
        library = from_archive(program, threads=threads)
        library.seed(seed)
        runs.append(torch.stack([library(x), library(x), library.instance()(x), library.fork()(x)]))
    assert torch.equal(runs[0], runs[1])
    assert (torch.cat(runs[1:]).corrcoef() - torch.eye(8)).abs().max() < 0.01


def test_torch_seeds_a_library_that_has_no_seed():
    noisy, x = thunderc.compile(torch.randn_like, (torch.ones(100),)), torch.ones(100)
    torch.manual_seed(5)
    first, second = noisy(x), noisy(x)
    torch.manual_seed(5)
    assert torch.equal(noisy(x), first) and not torch.equal(first, second)


def test_each_iteration_draws_anew(from_archive):
    def walk(x):
        steps = torch.zeros((), dtype=torch.int64)
        return while_loop(lambda k, x: k < 25, lambda k, x: (k + 1, x + torch.randn_like(x)), (steps, x))[1]

    x = torch.zeros(COUNT)
    assert distance(from_archive(export(walk, x))(x), torch.randn(COUNT) * 5) < 2.17


def test_a_draw_is_the_same_wherever_it_is_read(from_archive):
    def function(x):
        noise = torch.randn_like(x)
        return noise, noise.T @ noise, noise.softmax(0), noise.flip(0)

    x = torch.ones(70, 50)
    noise, *rest = from_archive(export(function, x))(x)
    assert_close(rest, [noise.T @ noise, noise.softmax(0), noise.flip(0)], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("function", "bad", "message"),
    [
        (torch.bernoulli, -0.5, "between 0 and 1"),
        (torch.bernoulli, math.nan, "between 0 and 1"),
        (torch.poisson, -1, "non-negative"),
        (lambda x: torch.normal(x, x), -1, "std >= 0"),
        (lambda x: torch.multinomial(x, 1), -1, "element < 0"),
        (lambda x: torch.multinomial(x, 2), math.inf, "element < 0"),
        (lambda x: torch.multinomial(x, 1), 0, "sum of probabilities"),
    ],
)
def test_bad_parameters_are_errors(from_archive, function, bad, message):
    library, x = from_archive(export(function, torch.ones(3))), torch.tensor([0.0, bad, 0.0])
    with pytest.raises(RuntimeError):
        function(x)
    with pytest.raises(thunderc.Error, match=message):
        library(x)
