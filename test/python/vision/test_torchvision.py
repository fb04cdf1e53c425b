"""torchvision's operators against eager. Run with THUNDERC_VISION=1."""

import math
from functools import partial

import pytest
import thunderc
import torch
from torch import rand, randn
from torch.export import Dim
from torch.testing import assert_close

ops = pytest.importorskip("torchvision.ops")
pytestmark = pytest.mark.usefixtures("fresh_model")
kernels = torch.ops.torchvision
ANY = Dim.DYNAMIC


def boxes(count, field=100, side=30):
    corners = rand(count, 2) * field
    return torch.cat([corners, corners + rand(count, 2) * side], 1)


def regions(count):
    """Some lie partly or wholly outside an image of 40 by 48."""
    return torch.cat([torch.randint(2, (count, 1)), (boxes(count, 70, 40) * 2).round() / 2 - 15], 1)


def test_nms():
    def suppress(boxes, scores):
        return ops.nms(boxes, scores, 0.3)

    compiled = thunderc.compile(suppress, (boxes(9), rand(9)), dynamic_shapes=({0: ANY}, {0: ANY}))
    cases = [(boxes(count), rand(count)) for count in (0, 1, 2, 31, 32, 33, 3000)]
    # Equal scores, and overlaps that equal the threshold.
    cases.append((boxes(500, 10, 8).round(), rand(500).round(decimals=1)))
    # Each box suppresses the next, unless it is suppressed itself.
    steps = torch.arange(100.0)
    cases.append((steps[:, None] * torch.tensor([1, 0, 1, 0]) + torch.tensor([0, 0, 2, 2]), -steps))
    for odd in (math.nan, math.inf, -math.inf):
        cases.append([x.masked_fill(rand(x.shape) < 0.1, odd) for x in (boxes(300), rand(300))])
    for case in cases:
        assert_close(compiled(*case), suppress(*case))


@pytest.mark.parametrize(
    "pool",
    [
        lambda x, rois: kernels.roi_align(x, rois, 0.5, 2, 3, 2, False),
        lambda x, rois: kernels.roi_align(x, rois, 0.5, 2, 3, -1, True),
        lambda x, rois: kernels.ps_roi_align(x, rois, 0.5, 2, 3, 0),
        lambda x, rois: kernels.roi_pool(x.where(x < 1, math.nan), rois, 0.5, 2, 3),
        lambda x, rois: kernels.ps_roi_pool(x, rois, 0.5, 2, 3),
    ],
)
def test_regions(pool):
    x = randn(2, 12, 20, 24)
    compiled = thunderc.compile(pool, (x, regions(5)), dynamic_shapes=({2: ANY, 3: ANY}, {0: ANY}))
    for rois in (regions(2), regions(200)):
        assert_close(compiled(x, rois), pool(x, rois), equal_nan=True)
    with pytest.raises(IndexError):
        compiled(x, regions(4) + 2)


def test_regions_that_nms_leaves():
    def detect(x, boxes, scores):
        kept = ops.nms(boxes, scores, 0.5)
        return ops.roi_align(x, [boxes[kept]], 3)

    arguments = randn(1, 4, 60, 60), boxes(80, 40), rand(80)
    compiled = thunderc.compile(detect, arguments, dynamic_shapes=(None, {0: ANY}, {0: ANY}))
    for each in (arguments, (arguments[0], boxes(0), rand(0))):
        assert_close(compiled(*each), detect(*each))


@pytest.mark.parametrize("masked", [False, True])
def test_deformable_convolution(masked):
    convolve = partial(ops.deform_conv2d, stride=(2, 1), padding=(1, 0), dilation=(1, 2))

    def layer(x, offset, weight, bias, mask):
        return convolve(x, offset, weight, bias, mask=mask) if masked else convolve(x, offset, weight)

    def arguments(batch):
        offset = randn(batch, 36, 5, 8) * 3
        return randn(batch, 6, 9, 10), offset, randn(4, 3, 3, 2), randn(4), rand(batch, 18, 5, 8)

    batch = {0: ANY}
    compiled = thunderc.compile(layer, arguments(2), dynamic_shapes=(batch, batch, None, None, batch))
    each = arguments(3)
    assert_close(compiled(*each), layer(*each))
