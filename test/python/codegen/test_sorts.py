"""Sorts of each width of key, at the lengths where the algorithm changes, on either target."""

import pytest
import thunderc
import torch

DTYPES = ["bool", "uint8", "int16", "bfloat16", "float16", "float32", "uint32", "int64", "float64"]
# A GPU's tile is 4,096 keys, or 2,048 of 8 bytes. Past 16 tiles, another kernel sums their counts.
LENGTHS = [1, 2, 5, 16, 17, 500, 513, 1024, 2048, 2049, 4096, 4097, 9000]


def keys_of(name, rows, length):
    """Any bits at all, with many ties, NaNs of both signs, and both zeros."""
    dtype, random = getattr(torch, name), torch.Generator().manual_seed(length)
    if dtype == torch.bool:
        return torch.rand(rows, length, generator=random) < 0.3
    count = rows * length
    pool = torch.randint(256, (count + 4, dtype.itemsize), dtype=torch.uint8, generator=random)
    pool[:4] = torch.tensor([[0], [0], [255], [255]])
    pool[:4, -1] = torch.tensor([0, 128, 127, 255])
    picks = torch.randint(count + 4, (count,), generator=random)
    picks = torch.where(torch.rand(count, generator=random) < 0.3, picks % 7 % (count + 4), picks)
    return pool[picks].view(dtype).view(rows, length)


def order_of(x, descending=False):
    wide = x.long() if x.dtype == torch.uint32 else x
    return wide.argsort(dim=1, stable=True, descending=descending)


def trace(name, rows, length, call):
    short = name.replace("bfloat", "bf").replace("float", "f").replace("uint", "u").replace("int", "i")
    return f'def f(x: "{short.replace("bool", "b8")}[{rows}, {length}]"):\n  return {call}'


@pytest.mark.parametrize("name", DTYPES)
def test_sort_of_any_length(library_of, name):
    sort = thunderc.load(library_of(trace(name, "s0", "s1", "torch.argsort(x, 1)")))
    for rows, length in [(300, 3), *((3, length) for length in LENGTHS), (2, 70_001)]:
        x = keys_of(name, rows, length)
        assert torch.equal(sort(x), order_of(x)), length


@pytest.mark.parametrize("length", [1, 2, 3, 8, 100, 4097])
@pytest.mark.parametrize("name", ["bfloat16", "float32", "int64"])
def test_sort_of_a_fixed_length(library_of, name, length):
    x = keys_of(name, 9000 // length, length)
    sort = thunderc.load(library_of(trace(name, *x.shape, "torch.argsort(x, 1, True)")))
    assert torch.equal(sort(x), order_of(x, descending=True))


@pytest.mark.parametrize("count", [9, 512, 1024, 1025])
@pytest.mark.parametrize("name", ["uint8", "bfloat16", "float32", "float64"])
def test_topk_of_any_length(library_of, name, count):
    topk = thunderc.load(library_of(trace(name, "s0", "s1", f"torch.topk(x, {count}, 1)[1]")))
    for length in [count, 4 * count - 1, 4 * count, 4097, 8192 + count, 40_000, 70_001]:
        x = keys_of(name, 2, length)
        assert torch.equal(topk(x), order_of(x, descending=True)[:, :count]), length


@pytest.mark.parametrize("values", [torch.zeros, torch.arange], ids=["equal", "ascending"])
@pytest.mark.parametrize("length", [20_000, 120_000])
def test_keys_that_share_their_digits(library_of, values, length):
    x = values(length).float()[None]
    calls = "torch.topk(x, 50, 1)[1], torch.argsort(x, 1, True)"
    best, order = thunderc.load(library_of(trace("float32", *x.shape, calls)))(x)
    assert torch.equal(order, order_of(x, descending=True))
    assert torch.equal(best, order[:, :50])
