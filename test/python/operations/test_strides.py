"""Results have exactly eager's strides, even in dimensions of size 0 and 1, where they address nothing."""

import pytest
import thunderc
import torch
from opinfo.recording import Recording
from opinfo.running import compile_and_call
from torch import channels_last

prims = torch.ops.prims


def counted(*sizes):
    return torch.arange(torch.Size(sizes).numel(), dtype=torch.float32).view(sizes)


OPERANDS = {
    "contiguous": lambda: counted(2, 3, 4, 5),
    "channels last": lambda: counted(2, 4, 5, 3).permute(0, 3, 1, 2),
    "reversed": lambda: counted(5, 4, 3, 2).permute(3, 2, 1, 0),
    "gaps": lambda: counted(3, 4, 10, 4).permute(1, 0, 3, 2)[::2, :, :, ::2],
    "broadcast": lambda: counted(5, 1, 3, 1).permute(3, 2, 1, 0).expand(2, 3, 4, 5),
    "overlapping": lambda: counted(30).as_strided((2, 3, 4, 5), (1, 2, 1, 2)),
    "size 1": lambda: counted(1, 4, 1, 3).permute(0, 3, 2, 1),
    "one channel": lambda: counted(2, 4, 5, 1).permute(0, 3, 1, 2),
    "no elements": lambda: counted(4, 0, 3, 2).permute(3, 2, 1, 0),
}


def elementwise(x):
    other = torch.ones(x.shape[::-1]).permute(3, 2, 1, 0)
    row = torch.ones(x.shape[-1], dtype=torch.float64)
    return [
        torch.pow(2, x.clamp(0, 9)),
        torch.float_power(2, x),
        x**2,
        x.int() ** 0.5,
        x.float_power(2),
        x.ldexp(other.int()),
        other[0].ldexp(x.clamp(0, 9)),
        (x + 1).mvlgamma(2),
        -x,
        x * 2,
        x + other,
        other + x,
        x + row,
        row + x,
        x.int() * 0.5,
        torch.where(other > 0, 1.0, x),
    ]


def copies(x):
    formats = [
        x.clone(memory_format=f) for f in (torch.preserve_format, torch.contiguous_format, channels_last)
    ]
    casts = [
        x.double(),
        x.to(torch.int16, memory_format=channels_last),
        prims.convert_element_type(x, torch.half),
        x.to(torch.float32, memory_format=torch.contiguous_format),
        x.to(torch.float32, memory_format=channels_last),
    ]
    return [*formats, *casts, x.contiguous(), x.contiguous(memory_format=channels_last), x.flip(1)]


def factories(x):
    like = [
        torch.ones_like(x),
        torch.full_like(x, 3, memory_format=channels_last),
        torch.empty_like(x).zero_(),
    ]
    permuted = torch.empty_permuted(x.shape, [2, 0, 3, 1]).fill_(1)
    return [*like, permuted, x.new_ones(x.shape), torch.empty_strided(x.shape, [400, 1, 60, 7]).fill_(2)]


def views(x):
    slices = [x[:, 1:, :, ::2], x[0], x.diagonal(0, 1, 3), x.unfold(3, 2, 2), *x.chunk(2, 3)]
    return [*slices, x.transpose(0, 2), x.unsqueeze(2), x.squeeze(), x.expand(3, *x.shape), x.flatten(1, 2)]


def gathers_and_joins(x):
    rows = torch.zeros(2, 3, dtype=torch.int64).t()
    joined = [torch.cat([x, x], 1), torch.stack([x, x], 1), x.roll(1, 3), torch.constant_pad_nd(x, [1, 0])]
    return [
        *joined,
        x[:, rows],
        x[rows, :, :, rows],
        x.sum(1),
        x.cumsum(2),
        x.sort(dim=3, stable=True).values,
    ]


def replacements(x):
    return [x.index_fill(0, torch.tensor([0]), 1), x.index_add(0, torch.tensor([0]), x[:1]), x.tril()]


def check(function, x):
    recording = Recording(lambda: function(x), decomposed=False)
    assert recording.error is None
    results = compile_and_call([recording], [])
    torch.testing.assert_close(results, recording.outputs)
    assert [y.stride() for y in results] == [y.stride() for y in recording.outputs]


@pytest.mark.parametrize("operand", OPERANDS)
@pytest.mark.parametrize("function", [elementwise, copies, factories, views, gathers_and_joins, replacements])
def test_strides(function, operand):
    check(function, OPERANDS[operand]())


@pytest.mark.parametrize("operand", [name for name in OPERANDS if name != "overlapping"])
def test_a_copy_with_a_part_replaced_keeps_gaps(operand):
    check(lambda x: [x.select_scatter(x[:, 0] + 1, 1, 0)], OPERANDS[operand]())


def write_through_to(wanted, layout):
    return f"""def f(x: "f32{layout}"):
  return aten.add_(aten.to.dtype(x, torch.float32, memory_format={wanted}), 1)
"""


@pytest.mark.parametrize("operand", ["contiguous", "channels last", "reversed", "gaps"])
@pytest.mark.parametrize("wanted", [torch.contiguous_format, channels_last])
def test_a_write_through_to_reaches_a_tensor_that_suggests_the_format(library_of, operand, wanted):
    ours, eager = OPERANDS[operand](), OPERANDS[operand]()
    text = write_through_to(wanted, f"{list(ours.shape)}{list(ours.stride())}")
    result = thunderc.load(library_of(text))(ours)
    assert torch.equal(result, eager.to(torch.float32, memory_format=wanted).add_(1))
    assert torch.equal(ours, eager)


@pytest.mark.parametrize("batch", ["2", "s0"])
def test_to_copies_one_channel_that_is_last(library_of, batch):
    library = thunderc.load(
        library_of(write_through_to(torch.contiguous_format, f"[{batch}, 1, 3, 4][12, 1, 4, 1]"))
    )
    ours, eager = (torch.zeros(2, 1, 3, 4).to(memory_format=channels_last) for _ in range(2))
    assert torch.equal(library(ours), eager.to(memory_format=torch.contiguous_format).add_(1))
    assert torch.equal(ours, eager)


@pytest.mark.parametrize("strides", [(12, 1, 4, 1), (12, 12, 1, 3)])
def test_a_write_through_to_needs_the_compiled_strides(library_of, strides):
    library = thunderc.load(library_of(write_through_to(torch.contiguous_format, "[2, 1, 3, 4]")))
    with pytest.raises(thunderc.Error, match="on which the program's results depend"):
        library(torch.zeros(24).as_strided((2, 1, 3, 4), strides))


def test_a_write_through_to_at_a_symbolic_size_of_1(library_of):
    library = thunderc.load(library_of(write_through_to(channels_last, "[s0, s1, 3, 4]")))
    x = torch.zeros(1, 2, 3, 4)
    assert library(x).all() and not x.any()
    with pytest.raises(thunderc.Error, match="a size of 1 can change whether"):
        library(torch.zeros(2, 1, 3, 4))


def test_rank_64():
    sizes = [2 if dim % 13 == 0 else 1 for dim in range(64)]
    x = counted(*sizes).permute([dim * 5 % 64 for dim in range(64)])
    check(lambda x: [x + 1, x.clone(), x.half(), x.transpose(0, 63).exp(), x.amax(13), torch.ones_like(x)], x)


def test_an_intermediate_layout_decides_what_as_strided_reads():
    check(lambda x: [(x + 1).as_strided([6, 4], [4, 1], 2)], OPERANDS["reversed"]())
