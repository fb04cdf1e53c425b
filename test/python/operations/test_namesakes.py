"""Python's functions whose parameters are not those of ATen's operator of the same name."""

import pytest
import thunderc
import torch


@pytest.mark.parametrize(
    "call",
    [
        "F.unfold(x, 2, 1, 1)",
        "F.unfold(x, [2, 3], stride=2)",
        "F.fold(aten.view(x, [2, 12, 4]), [3, 3], 2)",
        "F.adaptive_max_pool2d(x, 2)",
        "F.adaptive_max_pool2d(x, [2, 1], True)",
        "F.mse_loss(x, aten.neg(x), None, None, 'sum')",
        "F.smooth_l1_loss(x, aten.neg(x), None, None, 'none', 0.5)",
        "F.binary_cross_entropy_with_logits(x, aten.sigmoid(x), None, None, None, 'sum', aten.abs(x))",
        "torch.Tensor.where(aten.gt(x, 0), aten.gt(x, 1), aten.lt(x, -1))",
        "torch.stft(aten.view(x, [2, 48]), 8, window=aten.ones([8]), return_complex=True)",
        "torch.stft(aten.view(x, [96]), 8, 4, 8, aten.ones([8]), False, return_complex=True)",
    ],
)
def test_same_as_python(library_of, call):
    torch.manual_seed(0)
    call, x = call.replace("F.", "torch.nn.functional."), torch.randn(2, 3, 4, 4)
    function = thunderc.load(library_of(f'def f(x: "f32[2, 3, 4, 4]"):\n  return {call}'))
    torch.testing.assert_close(function(x), eval(call, {"torch": torch, "aten": torch.ops.aten, "x": x}))
