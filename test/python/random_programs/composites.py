"""Recipes for the operations that the compiler builds from many prims, or from loops."""

import math

import torch

from .generator import SMALL_SIZES, resized
from .reference import require
from .regions import contiguous_clone

WIDE = [torch.float32, torch.float64]


def is_real(tensor):
    """Eager checks no dtype of an empty tensor."""
    return tensor.numel() > 0 and not tensor.is_complex() and tensor.dtype != torch.bool


def pick_real(g, ranks=range(1, 7)):
    """A tensor, and one of its dimensions."""
    x = g.pick(lambda tensor: is_real(tensor) and tensor.dim() in ranks)
    return x, g.randrange(g[x].dim())


def widened(g, x):
    return x if g[x].dtype in WIDE else g.call("_to_copy.default", x, dtype=g.choice(WIDE))


def hidden(g, name):
    g.hidden.add(name)
    return name


def special(g):
    x, _ = pick_real(g)
    anywhere = "asinh atan erfc expm1 exp2 sinc special_i1e special_ndtr special_log_ndtr"
    from_one = (
        "acosh log log2 lgamma digamma special_i0e special_erfcx special_entr special_modified_bessel_k0"
    )
    if g.chance(0.4):
        return g.call(g.choice(anywhere.split()) + ".default", x)
    x = g.call("add.Scalar", g.call("abs.default", widened(g, x)), 1.25)
    if g.chance(0.6):
        return g.call(g.choice(from_one.split()) + ".default", x)
    if g.chance(0.3):
        inverse = g.choice(["erfinv.default", "special_ndtri.default"])
        return g.call(inverse, g.call("reciprocal.default", x))
    other = g.call("add.Scalar", g.call("abs.default", g.partner(x, g[x].dtype)), 0.5)
    # In f64, eager's igamma has only nine digits for some operands.
    names = ["hypot", "logaddexp", "atan2", "special_zeta"] + ["igamma"] * (g[x].dtype == torch.float32)
    g.call(g.choice(names) + ".default", x, other)


def fourier(g):
    x = g.pick(lambda tensor: tensor.dim() > 0 and tensor.numel() > 0)
    names = ["fft", "ifft", "irfft"] + ([] if g[x].is_complex() else ["rfft"] * 2)
    x, name = x if g[x].is_complex() else widened(g, x), g.choice(names)
    dims = g.sample(range(g[x].dim()), min(g[x].dim(), g.choice([1, 1, 2])))
    lengths = [g.choice([g[x].shape[dim]] * 4 + [7, 16, 60, 256]) for dim in dims]
    # A large prime factor takes quadratic time.
    require(all(length < 1000 or 2**20 * 15**8 % length == 0 for length in lengths))
    result = g.call(f"fft_{name}n.default", x, lengths, dims, g.choice([None, "ortho", "forward"]))
    # Eager's layout depends on its FFT library.
    contiguous_clone(g, hidden(g, result))


def linear_algebra(g):
    # The larger sizes reach the blocked algorithms, which take long to compile.
    size = g.choice([33, 70, 130] if g.chance(0.1) else [*SMALL_SIZES, 11, 13, 17])
    shape = [*g.choice([[], [], [3], [2, 1]]), size, size]
    dtype = g.choice([*WIDE, torch.float32, torch.complex64])
    name = g.choice("solve solve_triangular inv slogdet qr svdvals cholesky eigvalsh".split())
    x = g.tensor(shape, dtype)
    if name in ("cholesky", "eigvalsh"):
        require(not dtype.is_complex)
        x = g.call("add.Tensor", x, g.call("transpose.int", x, -1, -2))
    # A heavy diagonal makes it well conditioned.
    x = g.call("add.Tensor", x, g.call("eye.default", size), alpha=8 * math.ceil(size**0.5))
    if name in ("solve", "inv", "slogdet"):
        # Now the pivots have to be looked for.
        x = g.call("roll.default", x, [g.randint(0, 3)], [-2])
    operands = [g.tensor([*shape[:-1], g.choice([1, 4, 19])], dtype)] if "solve" in name else []
    options = {"upper": g.chance(0.5)} if name in ("solve_triangular", "cholesky") else {}
    item = g.randrange(2) if name in ("slogdet", "qr") else None
    g.call(f"linalg_{name}.default", x, *operands, item=item, **options)


def order(g):
    x, dim = pick_real(g)
    match g.randrange(5):
        case 0 | 1:
            g.call(g.choice(["cummax", "cummin"]) + ".default", x, dim, item=g.randrange(2))
        # Which of several equal elements these three give the index of is left open.
        case 2:
            g.call("kthvalue.default", x, g.randint(1, min(g[x].shape[dim], 9)), dim, g.chance(0.5), item=0)
        case 3:
            g.call(g.choice(["median", "nanmedian"]) + ".dim", x, dim, g.chance(0.5), item=0)
        case 4:
            g.call("mode.default", x, dim, g.chance(0.5), item=0)


def search(g):
    x, _ = pick_real(g)
    if g.chance(0.25):
        return g.call("isin.Tensor_Tensor", x, g.tensor([g.choice([1, 5, 40])], g[x].dtype))
    batch = g[x].shape[:-1] if g.chance(0.3) else []
    edges = g.tensor([*batch, g.choice([*SMALL_SIZES, 33, 100])], g[x].dtype)
    g.call("searchsorted.Tensor", g.call("sort.default", edges, item=0), x, right=g.chance(0.5))


def scatter_reduce(g):
    x, dim = pick_real(g)
    size = g[x].shape[dim]
    shape = resized(g[x].shape, dim, g.choice([g.randint(1, min(size, 40)), size]))
    source, write, keeps = g.tensor(shape, g[x].dtype), g.choice(["", "_"]), g.chance(0.5)
    if g.chance(0.5):
        operator, indices, kinds = f"scatter_reduce{write}.two", g.indices(shape, 0, size), ["sum"]
    else:
        operator, indices, kinds = f"index_reduce{write}.default", g.indices([shape[dim]], 0, size), []
    g.call(operator, x, dim, indices, source, g.choice([*kinds, "mean", "amax", "amin"]), include_self=keeps)


def embedding_bag(g):
    table, _ = pick_real(g, [2])
    count = g.choice([*SMALL_SIZES, 40, 600])
    starts = [0, *sorted(g.choices(range(count + 1), k=g.choice([0, 2, 7, 63])))]
    # Eager does not check every index, and the number of rows may be symbolic.
    indices = g.call("remainder.Scalar", g.indices([count], 0, 5000), len(g[table]))
    offsets = hidden(g, g.add_argument(torch.tensor(starts)))
    g.call("embedding_bag.default", widened(g, table), indices, offsets, False, g.randrange(3), item=0)


def resample(g):
    x = widened(g, pick_real(g, [3, 4, 5])[0])
    rank = g[x].dim() - 2
    sizes = [g.choice([size, 2 * size, size // 2 + 1, *SMALL_SIZES[::4]]) for size in g[x].shape[2:]]
    match g.randrange(4):
        case 0:
            g.call(f"{g.choice(['upsample_nearest', '_upsample_nearest_exact'])}{rank}d.default", x, sizes)
        case 1:
            kind = g.choice([["linear"], ["bilinear", "bicubic"], ["trilinear"]][rank - 1])
            g.call(f"upsample_{kind}{rank}d.default", x, sizes, g.chance(0.5))
        case 2:
            g.call(f"adaptive_avg_pool{rank}d.default", x, sizes)
        case 3:
            g.call(f"adaptive_max_pool{rank}d.default", x, sizes, item=g.randrange(2))


def fake_quantize(g):
    x, dim = pick_real(g)
    x, codes = g.call("_to_copy.default", x, dtype=torch.float32), g.choice([(-128, 127), (0, 255), (-8, 7)])
    if g.chance(0.5):
        scale = g.choice([0.5, 0.1, 0.03])
        return g.call("fake_quantize_per_tensor_affine.default", x, scale, g.randint(0, 5), *codes)
    channels = [g[x].shape[dim]]
    scales = g.call("add.Scalar", g.call("abs.default", g.tensor(channels, torch.float32)), 0.1)
    zeros = g.call("clamp.default", g.tensor(channels, torch.int32), 0, 5)
    g.call("fake_quantize_per_channel_affine.default", x, scales, zeros, dim, *codes)


def size_from_data(g):
    """Other recipes would take such a size for a constant, so they get only a reduction over it."""
    x, _ = pick_real(g)
    match g.randrange(5):
        case 0:
            found = g.call("nonzero.default", x)
        case 1:
            found = g.call("masked_select.default", x, g.partner(x, torch.bool))
        case 2:
            found = g.call("index.Tensor", x, [g.tensor(g[x].shape[:1], torch.bool)])
        case 3:
            found = g.call("_unique2.default", x, True, False, True, item=g.choice([0, 2]))
        case 4:
            found = g.call("repeat_interleave.self_Tensor", x, hidden(g, g.indices([len(g[x])], 0, 3)), 0)
    hidden(g, found)
    if g.chance(0.5):
        operator, operand = g.choice([("mul.Tensor", found), ("flip.default", [0]), ("cumsum.default", 0)])
        found = hidden(g, g.call(operator, found, operand))
    g.returned.add(found)
    g.call("sum.dim_IntList", found, [0])


RECIPES = [special, order, scatter_reduce, resample, size_from_data] * 2
RECIPES += [fourier, linear_algebra, search, embedding_bag, fake_quantize]
