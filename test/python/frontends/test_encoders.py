"""thunderc.compile follows the fast paths that eager's transformers take in inference."""

import pytest
import thunderc
import torch
from torch import nn
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings(
    "ignore:The PyTorch API of nested tensors",
    "ignore:enable_nested_tensor is True",
    "ignore:Support for mismatched",
)


@pytest.mark.parametrize("norm", [None, nn.LayerNorm(8)], ids=["plain", "normed"])
def test_an_encoder_leaves_out_its_padding_as_eager_does(norm):
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    model, x = nn.TransformerEncoder(layer, 2, norm).eval(), torch.randn(3, 5, 8)
    at_ends = torch.arange(5) >= torch.tensor([[5], [2], [1]])
    compiled = thunderc.compile(model, (x, None, at_ends))
    for given, padding in (
        (x, at_ends),
        (x, at_ends.flip(1)),
        (x.masked_fill(at_ends[..., None], torch.nan), at_ends),
    ):
        with torch.no_grad():
            assert_close(compiled(given, None, padding), model(given, None, padding))


class Derived(nn.TransformerEncoder):
    def forward(self, x, mask, padding):
        return super().forward(x, mask, padding, is_causal=False) + 1


@pytest.mark.parametrize("kind", ["plain", "unchecked", "norm first", "odd heads", "hooked", "two masks"])
def test_an_encoder_reads_float_masks_as_eager_does(kind):
    torch.manual_seed(0)
    heads = 1 if kind == "odd heads" else 2
    layer = nn.TransformerEncoderLayer(8, heads, 16, batch_first=True, norm_first=kind == "norm first")
    model, x = Derived(layer, 2, mask_check=kind != "unchecked").eval(), torch.randn(2, 5, 8)
    if kind == "hooked":
        model.layers[0].linear1.register_forward_hook(lambda *_: None)
    mask = torch.eye(5) if kind == "two masks" else None
    at_ends = -(torch.arange(5) >= torch.tensor([[4], [2]])).float()
    compiled = thunderc.compile(model, (x, mask, at_ends))
    for padding in at_ends, at_ends.flip(1):
        with torch.no_grad():
            assert_close(compiled(x, mask, padding), model(x, mask, padding))


def test_an_encoders_layer_by_itself_computes_the_padding():
    class Both(nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2)

        def forward(self, x, padding):
            return self.encoder(x, src_key_padding_mask=padding), self.encoder.layers[-1](x)

    torch.manual_seed(0)
    model, arguments = Both().eval(), (torch.randn(2, 5, 8), torch.arange(5) >= torch.tensor([[5], [2]]))
    with torch.no_grad():
        assert_close(thunderc.compile(model, arguments)(*arguments), model(*arguments))


CAUSAL = torch.ones(5, 5, dtype=torch.bool).triu(1)
# Its first row is padded on the left, and all of its second is padding.
PADDING = torch.arange(5) < torch.tensor([[2], [5], [0]])
# Only one head of one row has a position with no key.
BY_HEAD = CAUSAL.repeat(6, 1, 1).index_put((torch.tensor(3), torch.tensor(2)), torch.tensor(True))


def make_layer(kind=nn.TransformerEncoderLayer, heads=2, **options):
    return kind(8, heads, 16, batch_first=True, **options)


# Each has a function that makes the module, and one that calls it.
MODULES = {
    "layer": (make_layer, lambda m, *arguments: m(*arguments)),
    "slow layer": (lambda: make_layer(activation=torch.tanh), lambda m, *arguments: m(*arguments)),
    "encoder": (lambda: nn.TransformerEncoder(make_layer(), 2), lambda m, *arguments: m(*arguments)),
    "attention": (
        lambda: nn.MultiheadAttention(8, 2, batch_first=True),
        lambda m, x, mask, padding, hint: m(x, x, x, padding, False, mask, is_causal=hint)[0],
    ),
    "attention with weights": (
        lambda: nn.MultiheadAttention(8, 2, batch_first=True),
        lambda m, x, mask, padding, hint: m(x, x, x, padding, True, mask, is_causal=hint),
    ),
    "cross attention": (
        lambda: nn.MultiheadAttention(8, 2, batch_first=True),
        lambda m, x, mask, padding, hint: m(x, x + 1, x, padding, False, mask, is_causal=hint)[0],
    ),
}
MASKS = {
    "padding": (None, PADDING, False),
    "causal and padding": (CAUSAL, PADDING, True),
    "floats": (CAUSAL.float(), PADDING, False),
    "by head": (BY_HEAD, None, False),
    "wrong hint": (CAUSAL.T, None, True),
}


class Caller(nn.Module):
    def __init__(self, name):
        super().__init__()
        torch.manual_seed(0)
        make, self.call = MODULES[name]
        self.module = make()
        self.eval()

    def forward(self, x, mask, padding, hint):
        return self.call(self.module, x, mask, padding, hint)


def assert_as_eager(compiled, model, *arguments):
    with torch.no_grad():
        assert_close(compiled(*arguments), model(*arguments), equal_nan=True)


@pytest.mark.parametrize(
    ("module", "masks"),
    [
        *((module, masks) for module in ("layer", "attention") for masks in MASKS),
        *((module, "causal and padding") for module in MODULES if module not in ("layer", "attention")),
        ("encoder", "padding"),
        ("encoder", "wrong hint"),
        ("slow layer", "wrong hint"),
    ],
)
def test_hidden_keys_and_hints(module, masks):
    model, arguments = Caller(module), (torch.randn(3, 5, 8), *MASKS[masks])
    assert_as_eager(thunderc.compile(model, arguments), model, *arguments)


@pytest.mark.parametrize(("module", "mask", "hint"), [("layer", None, True), ("encoder", CAUSAL, None)])
def test_a_hint_and_a_mask_need_not_come_together(module, mask, hint):
    model, arguments = Caller(module), (torch.randn(3, 5, 8), mask, None, hint)
    assert_as_eager(thunderc.compile(model, arguments), model, *arguments)


def test_hidden_keys_with_symbolic_sizes():
    model, x = Caller("layer"), torch.randn(3, 5, 8)
    batch, length = torch.export.dims("batch", "length", max=16)
    sizes = {0: batch, 1: length}, {0: length, 1: length}, {0: batch, 1: length}, None
    compiled = thunderc.compile(model, (x, CAUSAL, PADDING, True), dynamic_shapes=sizes)
    assert_as_eager(compiled, model, x[:2, :4], CAUSAL[:4, :4], PADDING[::2, :4], True)


def test_quantised_weights_keep_a_layer_on_the_slow_path():
    quantization = pytest.importorskip("torchao.quantization")
    model, arguments = Caller("layer"), (torch.randn(3, 5, 8), *MASKS["floats"])
    quantization.quantize_(model, quantization.Int8WeightOnlyConfig())
    assert_as_eager(thunderc.compile(model, arguments), model, *arguments)
