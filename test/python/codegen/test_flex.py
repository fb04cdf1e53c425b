"""flex_attention, whose functions run inside the fused kernel."""

import pytest
import thunderc
import torch
from torch.export import Dim
from torch.nn.attention.flex_attention import AuxRequest, create_block_mask, flex_attention
from torch.testing import assert_close

pytestmark = [pytest.mark.usefixtures("fresh_model"), pytest.mark.filterwarnings("ignore")]
SLOPES, TABLE = torch.tensor([0.5, 0.25, 0.1, 0.01]), torch.linspace(-2, 2, 400).sin()
DOCUMENTS = torch.arange(200) // 37
SCORES = {
    "none": None,
    "alibi": lambda score, b, h, q, k: score + SLOPES[h] * (k - q),
    "capped": lambda score, b, h, q, k: 3 * torch.tanh(score / 3) * (b + 1),
    "table": lambda score, b, h, q, k: score + TABLE[q - k],
    "ignored": lambda score, b, h, q, k: (q % 3 * k).to(score.dtype) / 100,
}
MASKS = {
    "causal": lambda b, h, q, k: q >= k,
    "window": lambda b, h, q, k: (q - k).abs() < 20 + h,
    "documents": lambda b, h, q, k: DOCUMENTS[q] == DOCUMENTS[k],
    "empty rows": lambda b, h, q, k: (q % 2 == 0) & (k > 140),
}


def operands(rows, keys, shared=4, dtype=torch.float32):
    return tuple(
        torch.randn(2, *sizes, 32, dtype=dtype) for sizes in [(4, rows), (shared, keys), (shared, keys)]
    )


@pytest.fixture
def compile(pytestconfig, compilations):
    def build(function, examples, flags=(), **options):
        return thunderc.compile(
            function, examples, flags=[*pytestconfig.getoption("flags"), *flags], **options
        )

    return build


@pytest.mark.parametrize("rows", [1, 150])
@pytest.mark.parametrize(("score", "mask"), list(zip(SCORES, [*MASKS, "causal"], strict=True)))
def test_follows_eager(compile, score, mask, rows):
    blocks = create_block_mask(MASKS[mask], 2, 4, rows, 199, "cpu")

    def function(q, k, v):
        return flex_attention(q, k, v, SCORES[score], blocks, enable_gqa=True)

    arguments = operands(rows, 199, shared=2)
    assert_close(compile(function, arguments)(*arguments), function(*arguments), check_stride=True)


@pytest.mark.parametrize("flags", [[], ["-O0"]])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_symbolic_lengths(compile, dtype, flags):
    def function(q, k, v):
        return flex_attention(q, k, v, SCORES["alibi"], scale=0.3)

    ours = compile(function, operands(9, 11, dtype=dtype), flags, dynamic_shapes=[{2: Dim.DYNAMIC}] * 3)
    for rows, keys in [(2, 300), (70, 33)]:
        arguments = operands(rows, keys, dtype=dtype)
        expected = function(*(x.double() for x in arguments)).to(dtype)
        assert_close(ours(*arguments), expected, rtol=0, atol=1e-4 if dtype == torch.float32 else 3e-3)


def test_a_mask_that_is_made_from_an_argument(compile):
    def function(lengths, q, k, v):
        blocks = create_block_mask(lambda b, h, q, k: k < lengths[b], 2, None, 20, 30, "cpu")
        return flex_attention(q, k, v, block_mask=blocks)

    arguments = torch.tensor([7, 30]), *operands(20, 30)
    assert_close(compile(function, arguments)(*arguments), function(*arguments))


def test_the_logarithm_of_the_sum(compile):
    def function(q, k, v):
        result, more = flex_attention(q, k, v, SCORES["capped"], return_aux=AuxRequest(lse=True))
        return result, more.lse

    arguments = operands(20, 30)
    assert_close(compile(function, arguments)(*arguments), function(*arguments))


def test_an_index_out_of_range_is_an_error(compile):
    def function(q, k, v):
        return flex_attention(q, k, v, SCORES["table"])

    ours = compile(function, operands(9, 11), dynamic_shapes=[{2: Dim.DYNAMIC}] * 3)
    with pytest.raises(IndexError):
        ours(*operands(401, 5))
