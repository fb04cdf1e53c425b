"""Fast paths, losses, gradients and special functions, in the cases that OpInfo's samples leave out."""

import math
import re
from functools import partial

import pytest
import thunderc
import torch
from opinfo.running import Failure, compile_and_call
from test_layers import Call, aten, calls, check, forward
from torch import nn, ones, rand, randint, randn, special, tensor
from torch.export import Dim
from torch.nn import functional
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore")
WEIGHTS = [ones(12, 4), ones(12), ones(4, 4), ones(4)]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_transformer_fast_paths():
    x, projections = randn(2, 5, 8), [randn(24, 8) / 3, randn(24), randn(8, 8) / 3, randn(8)]
    rest = [*randn(4, 8).unbind(), randn(6, 8), randn(6), randn(8, 6), randn(8)]
    padding = tensor([[False, False, False, True, True], [True] * 5])
    attend = partial(forward, aten._native_multi_head_attention, x, x.flip(0), x.flip(1), 8, 2, *projections)
    layer = partial(forward, aten._transformer_encoder_layer_fwd, x, 8, 2, *projections)
    check(
        attend(),
        attend(padding, False, True, 1),
        attend(ones(5, 5).triu(1).bool(), True, False, 0),
        layer(True, True, 1e-5, *rest),
        layer(False, False, 1e-5, *rest, rand(2, 2, 5, 5) > 0.8, 2),
        forward(aten._transform_bias_rescale_qkv, randn(2, 3, 24), randn(24), 2),
        forward(aten._masked_softmax, x, x > 0, 1, 2),
    )


@pytest.mark.parametrize("order", [1, 2])
def test_a_central_difference_skips_its_middle_sample(order):
    x = tensor([[1, 2, 4, math.inf, 3, 5, 9], [1, 2, 4, 1e30, 3, 5, 9], [math.inf, 2, 4, 7, 3, 5, -math.inf]])
    gradient = partial(forward, torch.gradient, x, dim=1, edge_order=order)
    check(gradient(spacing=0.5), gradient(spacing=[tensor([0, 1, 3, 3.5, 6, 7, 9])]))


def test_the_gradient_of_dropout_promotes():
    mask = rand(3, 2) > 0.5
    grads = [mask.flip(0), randint(9, (2, 3)).t(), randn(3, 2).half(), randn(2, dtype=torch.cfloat)]
    check(*(forward(aten.native_dropout_backward, grad, mask, 1.1) for grad in grads))


def test_a_batch_norm_of_no_elements():
    def norm(x, *parameters):
        return forward(aten.batch_norm, x, *parameters, True, 0.1, 1e-5, False)

    check(norm(ones(0), None, None, None, None), norm(ones(0, 3), ones(5), ones(4), ones(2), ones(1)))


def test_ctc_loss():
    def loss(x, *others, **options):
        return functional.ctc_loss(x.log_softmax(-1), *others, **options)

    x, targets = randn(7, 3, 4), tensor([[1, 1, 2], [3, 2, 1], [2, 2, 2]])
    check(
        calls(loss, x, targets, tensor([7, 5, 0]), tensor([3, 1, 0])),
        calls(loss, x, targets, [7, 6, 3], [3, 0, 3], reduction="none", zero_infinity=True),
        calls(loss, x, tensor([0, 1, 1, 0, 0]), [7, 2, 2], [2, 1, 2], blank=3, reduction="sum"),
        forward(loss, x[:, 0], targets[0], tensor(6), tensor(3), reduction="none"),
    )


def test_margin_losses():
    labels = tensor([[3, 0, -1, 1], [1, 1, 2, 0], [-1, 0, 0, 0]])
    check(
        calls(functional.multilabel_margin_loss, randn(3, 4), labels, reduction="none"),
        calls(partial(functional.multi_margin_loss, p=2, weight=rand(4)), randn(3, 4), tensor([3, 0, 1])),
    )


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_gradients_of_bags(mode):
    indices, offsets = tensor([1, 2, 4, 2, 0, 3, 3]), tensor([0, 3, 3, 4, 7])
    bags = partial(calls, functional.embedding_bag, indices, randn(5, 3), offsets, forms=["backward"])
    scales = rand(7) if mode == "sum" else None
    check(
        bags(mode=mode, scale_grad_by_freq=mode != "max"),
        bags(mode=mode, padding_idx=2, include_last_offset=True, per_sample_weights=scales),
    )


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_gradients_of_grids(mode):
    sample = partial(calls, functional.grid_sample, randn(2, 2, 3, 4), 2 * randn(2, 3, 3, 2), mode)
    check(sample("reflection", False, forms=["backward"]), sample("border", True, forms=["backward"]))


def test_composites():
    x, pieces = randn(3, 6), [randn(3, 2), randn(5, 2), randn(0, 2)]
    check(
        forward(torch.cov, x, fweights=randint(1, 4, (6,)), aweights=rand(6)),
        forward(torch.corrcoef, randn(3, 5, dtype=torch.complex64)),
        forward(torch.gradient, x, spacing=[rand(3).cumsum(0), rand(6).cumsum(0)], edge_order=2),
        forward(torch.gradient, randint(9, (4, 2)), spacing=0.3),
        forward(torch.vander, x[0], 4),
        forward(torch.linalg.vander, randint(5, (2, 3), dtype=torch.int8)),
        forward(torch.combinations, x[0], 3),
        forward(torch.combinations, x[0], 4, with_replacement=True),
        forward(torch.combinations, x[0], 8),
        forward(torch.kaiser_window, 9, False, 5.0),
        forward(nn.utils.rnn.pad_sequence, pieces, padding_value=2.0, padding_side="left"),
        forward(torch.norm_except_dim, x, 2, 1),
        forward(torch._shape_as_tensor, x),
        forward(torch._dim_arange, x, 1),
    )


def test_special_functions_over_their_range():
    x = torch.cat([torch.logspace(-30, 2, 200), torch.linspace(-30, 30, 601)]).double()
    names = [f"{scaled}modified_bessel_k{n}" for scaled in ("", "scaled_") for n in (0, 1)]
    degrees = tensor([-1, 0, 1, 2.5, 7, 40, math.nan]).double().unsqueeze(1)
    check(
        *(forward(getattr(special, name), x) for name in names),
        # Eager's is off by 3e-6 from -2.5 to -2.1.
        forward(special.airy_ai, x[(x + 2.3).abs() > 0.25]),
        forward(special.bessel_y0, x.float()),
        forward(special.bessel_y1, x.float()),
        forward(special.shifted_chebyshev_polynomial_v, x[200:], degrees),
        forward(special.laguerre_polynomial_l, x, degrees),
    )


def test_symbolic_sizes():
    class Model(nn.Module):
        def forward(self, x):
            rows = x[:, 0]
            return (
                torch.combinations(rows[:, 0]),
                special.legendre_polynomial_p(rows.tanh(), 5),
            )

    compiled = thunderc.compile(Model(), (randn(9, 2, 4),), dynamic_shapes=[{0: Dim.AUTO, 1: Dim.AUTO}])
    x = randn(40, 5, 4)
    assert_close(compiled(x), Model()(x))


def attention(heads=2, **options):
    return partial(aten._native_multi_head_attention, *ones(3, 1, 2, 4), 4, heads, *WEIGHTS, **options)


def ctc(x=None, targets=((1, 1),), durations=(3,), lengths=(2,), blank=0):
    x = ones(3, 1, 2) if x is None else x
    return partial(aten.ctc_loss, x, tensor(targets), tensor(durations), tensor(lengths), blank)


def segments(how="sum", **options):
    return partial(aten.segment_reduce, ones(3), how, **{k: tensor(v) for k, v in options.items()})


def bag_gradient(grad, sparse=False):
    saved = [tensor([0])] * 5
    return partial(aten._embedding_bag_backward, grad, *saved, 2, False, 0, sparse, None)


ERRORS = {
    "heads do not divide": attention(3),
    "needs a mask_type": attention(mask=ones(2, 2).bool()),
    "log_probs must not be empty": ctc(ones(0, 1, 2)),
    "not implemented for dtype": ctc(ones(3, 1, 2).half()),
    "blank must be one of": ctc(blank=2),
    "expected 1 input_lengths": ctc(durations=(3, 3)),
    "target_lengths must not be negative": ctc(lengths=(-1,)),
    "input length of 4 exceeds": ctc(durations=(4,)),
    "target length of 3 exceeds": ctc(lengths=(3,)),
    "must add up to the length": ctc(targets=(1, 1, 1)),
    "at least one class": partial(aten.multi_margin_loss, ones(1, 0), tensor([0])),
    "target of dtype": partial(aten.multi_margin_loss, ones(2), ones(1)),
    "p must be 1 or 2": partial(aten.multi_margin_loss, ones(2), tensor(0), 3),
    "index -2 is out of bounds": partial(aten.multilabel_margin_loss, ones(2), tensor([0, -2])),
    "grad_output to have 1": partial(aten.multi_margin_loss_backward, ones(2), ones(2), tensor(0), 1, 1),
    "sparse gradients": bag_gradient(ones(1, 2), sparse=True),
    "grad must be 2-d": bag_gradient(ones(2)),
    "does not suit indices": partial(
        aten._embedding_bag_per_sample_weights_backward, ones(2), ones(2, 2), *[tensor([0])] * 3, 0
    ),
    "do not fit": partial(aten.fractional_max_pool2d, ones(1, 3, 3), [2, 2], [3, 3], rand(1, 1, 2)),
    "and an output_size of 2": partial(aten.fractional_max_pool2d, ones(1, 3, 3), [2] * 3, [1, 1], ones(1)),
    "reduce must be": segments("median", lengths=[3]),
    "either lengths or offsets": segments(),
    "given by indices": segments(indices=[3]),
    "do not suit axis": segments(lengths=[[3]]),
    "offsets must not be empty": partial(aten.segment_reduce, ones(3), "sum", offsets=ones(0).long()),
    "negative length": segments(offsets=[2, 1]),
    "outside the data": segments(offsets=[0, 4]),
    "must add up to the size": segments(lengths=[2]),
    "at least 2 dimensions": partial(aten.histogramdd, ones(3), [2]),
    "bins for 2 coordinates": partial(aten.histogramdd, ones(3, 2), [2]),
    "bins must be positive": partial(aten.histogram, ones(3), 0),
    "a range of 2 numbers": partial(aten.histogram, ones(3), range=[1.0]),
    "finite range": partial(aten.histogram, ones(3), range=[1.0, 0.0]),
    "values is not finite": partial(aten.histogram, tensor([math.nan])),
    "at least 2 edges": partial(aten.histogram, ones(3), ones(1)),
    "aweights must not be negative": partial(aten.cov, ones(2), aweights=-ones(2)),
    "add up to zero": partial(aten.cov, ones(2), fweights=tensor([0, 0])),
    "needs more than 1": partial(aten.gradient, ones(1)),
    "edge_order must be": partial(aten.gradient, ones(5), edge_order=3),
    "a spacing for each": partial(aten.gradient, ones(5), spacing=[1, 2]),
    "N must not be negative": partial(aten.vander, ones(2), -1),
    "N must be greater": partial(aten.linalg_vander, ones(1)),
    "r must not be negative": partial(aten.combinations, ones(2), -1),
    "power of r = 35 are too many": partial(aten.combinations, ones(70), 35),
    "padding_side must be": partial(aten.pad_sequence, [ones(1)], False, 0.0, "top"),
    "at least one dimension": partial(aten.pad_sequence, [ones(())]),
    "num_chunks must be": partial(aten._chunk_cat, [ones(1)], 0, 0),
    "agree before it": partial(aten._chunk_cat, [ones(1, 2), ones(2, 2)], 1, 2),
    "mode must be 0": partial(aten.hash_tensor, ones(1), mode=1),
    "cannot hash an empty": partial(aten.hash_tensor, ones(0)),
}


@pytest.mark.parametrize("message", ERRORS)
def test_errors(message):
    call = ERRORS[message]
    with pytest.raises(Failure) as failure:
        compile_and_call([Call(call.func, call.args, call.keywords, "whole").record()], [])
    assert re.search(message, failure.value.reason)
