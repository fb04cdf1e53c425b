"""The operations of random programs. Each recipe adds a few statements, or raises Unreliable."""

import math

import torch

from . import composites, regions
from .generator import DTYPES, SMALL_SIZES, Generator, resized
from .reference import require

RECIPES = [*composites.RECIPES]


def recipe(weight):
    def register(function):
        RECIPES.extend([function] * weight)
        return function

    return register


def generate(seed):
    g = Generator(seed)
    length = g.randint(3, 14)
    # A program made of a few recipes repeats them, and so reaches patterns that an even mix would not.
    recipes = RECIPES if g.chance(0.4) else [binary, *g.sample(RECIPES, g.randint(2, 5))]
    g.recipes = recipes
    if g.chance(0.4):
        g.recipes = recipes + regions.RECIPES * max(len(recipes) // 10, 1)
    g.grow(length)
    return g.finish()


def some_dims(g, x):
    rank = g[x].dim()
    return g.sample(range(rank), min(rank, g.choice([1, 1, 1, 2, 2, 5])))


# Elementwise


@recipe(6)
def unary(g):
    exact = "abs neg relu floor ceil round sign bitwise_not logical_not isnan"
    inexact = "exp tanh sigmoid sin cos erf gelu log1p sqrt rsqrt"
    g.call(g.choice(g.choice([exact, inexact]).split()) + ".default", g.pick())


@recipe(12)
def binary(g):
    x = g.pick()
    if g.chance(0.15):
        return g.call(g.choice(["maximum", "minimum"]) + ".default", x, g.partner(x))
    name = g.choice(["add", "sub", "mul"] * 3 + ["div", "remainder", "lt", "ge", "eq", "bitwise_xor"])
    if g.chance(0.25):
        return g.call(f"{name}.Scalar", x, g.number(x))
    return g.call(f"{name}.Tensor", *g.sample([x, g.partner(x)], 2))


@recipe(2)
def choose(g):
    x = g.pick()
    condition = g.partner(x, torch.bool) if g.chance(0.5) else g.call("gt.Scalar", x, 0)
    if g.chance(0.3):
        return g.call("masked_fill.Scalar", x, condition, g.number(x))
    return g.call("where.self", condition, x, g.partner(x))


@recipe(4)
def copy(g):
    x = g.pick()
    formats = [torch.preserve_format, torch.contiguous_format, torch.channels_last]
    match g.randrange(6):
        case 0:
            g.call("clone.default", x, memory_format=g.choice(formats))
        case 1:
            g.call("contiguous.default", x)
        case 2:
            g.call("full_like.default", x, g.number(x))
        case _:
            g.call("_to_copy.default", x, dtype=g.choice(DTYPES))


@recipe(1)
def add_position(g):
    x = g.pick(lambda tensor: tensor.dim() > 0)
    g.call("add.Tensor", x, g.call("arange.default", g[x].shape[-1]))


# Views


def permute(g, x):
    return g.call("permute.default", x, g.sample(range(g[x].dim()), g[x].dim()))


def narrow(g, x):
    require(g[x].dim() > 0)
    dim = g.randrange(g[x].dim())
    size = g[x].shape[dim]
    start = g.choice([0, 1, g.randint(0, size // 2), -(size // 2) - 1])
    end = g.choice([2**63 - 1, 2**63 - 1, size - 1, g.randint(size // 2, size)])
    return g.call("slice.Tensor", x, dim, start, end, g.choice([1, 1, 1, 2, 3]))


def select(g, x):
    require(g[x].dim() > 0 and g[x].numel() > 0)
    dim = g.randrange(g[x].dim())
    return g.call("select.int", x, dim, g.randrange(-g[x].shape[dim], g[x].shape[dim]))


def reshape(g, x):
    shape = list(g[x].shape)
    first = g.randint(0, len(shape))
    last = g.randint(first, len(shape))
    count = math.prod(shape[first:last])
    factor = g.choice([size for size in range(1, 66) if count % size == 0])
    shape[first:last] = g.choice([[count], [factor, count // factor], [count // factor, factor]])
    return g.call(g.choice(["view.default", "reshape.default"]), x, shape)


def expand(g, x):
    x = g.call("unsqueeze.default", x, g.randint(0, g[x].dim()))
    return g.call("expand.default", x, [g.choice(SMALL_SIZES) if size == 1 else size for size in g[x].shape])


def diagonal(g, x):
    require(g[x].dim() > 1)
    return g.call("diagonal.default", x, g.randint(-1, 1), *g.sample(range(g[x].dim()), 2))


def unfold(g, x):
    require(g[x].dim() > 0)
    return g.call("unfold.default", x, g.randrange(g[x].dim()), g.randint(1, 4), g.randint(1, 4))


def restride(g, x):
    """Of a fresh tensor, whose layout then decides the values."""
    require(g.depth == 0 and not g.is_symbolic)
    x = g.call("clone.default", x)
    shape = [g.choice(SMALL_SIZES) for _ in range(g.randint(1, 3))]
    return g.call("as_strided.default", x, shape, g.strides(shape), g.randint(0, 3))


VIEWS = [permute, narrow, reshape] * 4 + [select, expand] * 2 + [diagonal, unfold, restride]


@recipe(16)
def view(g):
    g.choice(VIEWS)(g, g.pick())


# Movement


@recipe(4)
def cat(g):
    x, dim = g.pick_with_dim()
    shape = g[x].shape
    sizes = [g.choice([shape[dim], *SMALL_SIZES[::3]]) for _ in range(g.randint(1, 3))]
    pieces = [x, *(g.tensor(resized(shape, dim, size), g[x].dtype) for size in sizes)]
    g.call("cat.default", g.sample(pieces, len(pieces)), dim)


@recipe(1)
def split_and_cat(g):
    x, dim = g.pick_with_dim()
    cut = g.randint(0, g[x].shape[dim])
    sizes = [cut, g[x].shape[dim] - cut]
    order = g.choice([(0, 1), (1, 0), (0, 0), (0, 1, 0)])
    g.call("cat.default", [g.call("split_with_sizes.default", x, sizes, dim, item=k) for k in order], dim)


@recipe(3)
def pad(g):
    x, dim = g.pick_with_dim()
    if g.chance(0.25):
        kind = g.choice(["reflection", "replication"])
        return g.call(f"{kind}_pad1d.default", x, [g.randint(0, 2), g.randint(0, 2)])
    return g.call("constant_pad_nd.default", x, [g.randint(-1, 3) for _ in range(2 * dim + 2)], g.number(x))


@recipe(4)
def rearrange(g):
    x, dim = g.pick_with_dim()
    match g.randrange(5):
        case 0:
            g.call("flip.default", x, some_dims(g, x))
        case 1:
            g.call("roll.default", x, [g.randint(-5, 5)], [dim])
        case 2:
            g.call("repeat.default", x, resized([1] * g[x].dim(), dim, g.randint(1, 3)))
        case 3:
            g.call(g.choice(["tril", "triu"]) + ".default", x, g.randint(-2, 2))
        case 4:
            g.call("stack.default", [x, g.tensor(g[x].shape, g[x].dtype)], g.randint(0, g[x].dim()))


@recipe(4)
def gather(g):
    x, dim = g.pick_with_dim()
    size = g[x].shape[dim]
    count = g.choice([*SMALL_SIZES, 17, 40])
    require(g[x].numel() * count < 200_000 * max(size, 1))
    match g.randrange(3):
        case 0:
            g.call("index_select.default", x, dim, g.indices([count], 0, size))
        case 1:
            g.call("gather.default", x, dim, g.indices(resized(g[x].shape, dim, count), 0, size))
        case 2:
            g.call("index.Tensor", x, [None] * dim + [g.indices([count, g.randint(1, 2)], -size, size)])


@recipe(3)
def scatter(g):
    x, dim = g.pick_with_dim()
    size = g[x].shape[dim]
    require(size > 0)
    count = g.randint(1, min(size, 40))
    shape = resized(g[x].shape, dim, count)
    source = g.tensor(shape, g[x].dtype)
    write = g.choice(["", "_"])
    match g.randrange(4):
        case 0:
            g.call(f"scatter_add{write}.default", x, dim, g.indices(shape, 0, size), source)
        case 1:
            g.call(f"index_add{write}.default", x, dim, g.indices([count], 0, size), source)
        case 2:
            distinct = g.add_argument(torch.tensor(g.sample(range(size), count)))
            g.call(f"index_put{write}.default", x, [None] * dim + [distinct], source)
        case 3:
            start = g.randint(0, size - count)
            g.call("slice_scatter.default", x, source, dim, start, start + count)


# Reductions


@recipe(8)
def reduce(g):
    x, _ = g.pick_with_dim()
    operator = g.choice(["sum.dim_IntList"] * 3 + ["amax.default", "amin.default", "mean.dim", "any.dims"])
    keeps = g.chance(0.5)
    reduced = g.call(operator, x, some_dims(g, x), keeps)
    if keeps and g.chance(0.6):
        g.call(g.choice(["sub.Tensor", "mul.Tensor"]), x, reduced)


@recipe(3)
def meet_own_transpose(g):
    x = g.pick(lambda tensor: tensor.dim() > 1)
    first, second = g.sample(range(g[x].dim()), 2)
    size = min(g[x].shape[first], g[x].shape[second])
    square = g.call("slice.Tensor", g.call("slice.Tensor", x, first, 0, size), second, 0, size)
    other = g.call("transpose.int", square, first, second)
    if g.chance(0.5):
        other = g.call(g.choice(["sum.dim_IntList", "amax.default"]), other, [first], True)
    g.call(g.choice(["sub.Tensor", "sub_.Tensor"]), square, g.call("neg.default", other))


@recipe(6)
def normalize(g):
    x, dim = g.pick_with_dim()
    match g.randrange(3):
        case 0:
            g.call(g.choice(["_softmax", "_log_softmax"]) + ".default", x, dim, False)
        case 1:
            item = g.randrange(2)
            g.call("var_mean.correction", x, some_dims(g, x), correction=g.randint(0, 1), item=item)
        case 2:
            g.call("layer_norm.default", x, list(g[x].shape[dim:]), None, None, 0.25)


@recipe(4)
def along_dim(g):
    x, dim = g.pick_with_dim()
    item = g.randrange(2)
    match g.randrange(5):
        case 0:
            g.call("cumsum.default", x, dim)
        case 1:
            g.call(g.choice(["argmax", "argmin"]) + ".default", x, g.choice([dim, None]))
        case 2:
            g.call(g.choice(["max", "min"]) + ".dim", x, dim, g.chance(0.5), item=item)
        case 3:
            g.call("sort.stable", x, stable=True, dim=dim, descending=g.chance(0.5), item=item)
        case 4:
            g.call("topk.default", x, g.randint(1, 4), dim, item=0)


@recipe(2)
def matmul(g):
    x = g.pick(lambda tensor: tensor.dim() > 0 and tensor.numel() < 50_000)
    g.call("matmul.default", x, g.tensor([g[x].shape[-1], *g.shape(g.choice([0, 1, 1]))], g[x].dtype))


@recipe(1)
def window(g):
    x = g.pick(lambda tensor: tensor.dim() in (3, 4) and tensor.is_floating_point() and tensor.numel() > 0)
    kernel, stride, padding = ([g.randint(low, low + 1) for _ in range(2)] for low in (2, 1, 0))
    if g.chance(0.5):
        return g.call(g.choice(["max_pool2d", "avg_pool2d"]) + ".default", x, kernel, stride, padding)
    weight = g.tensor([g.choice(SMALL_SIZES), g[x].shape[-3], *kernel], g[x].dtype)
    if not g[weight].isfinite().all():
        # Whether eager multiplies the padding's zeros, and so gets NaN, depends on the kernel that it picks.
        padding = [0, 0]
    return g.call("conv2d.default", x, weight, None, stride, padding)


# Writes


@recipe(9)
def write(g):
    target = g.pick()
    for _ in range(g.choice([0, 1, 1, 2])):
        target = g.choice(VIEWS)(g, target)
    match g.randrange(8):
        case 0:
            g.call("fill_.Scalar", target, g.number(target))
        case 1:
            g.call(g.choice(["neg_", "relu_", "zero_"]) + ".default", target)
        case 2:
            # The source has to be read before the write, however they are fused.
            g.call("copy_.default", target, g.call("flip.default", target, some_dims(g, target)))
        case 3:
            g.call("copy_.default", target, g.partner(target))
        case 4 if g[target].dim() > 0:
            # Likewise when each element comes from its neighbour.
            shifted = g.call("roll.default", target, [g.choice([-1, 1])], [g.randrange(g[target].dim())])
            g.call("add_.Tensor", target, shifted)
        case _:
            other = g.partner(target) if g.chance(0.7) else g.number(target)
            g.call(g.choice(["add_", "sub_", "mul_"]) + ".Tensor", target, other)
