"""Runs a program in eager PyTorch, and bounds how far a right answer may be from eager's.

Moves, integer work and single IEEE operations have to match exactly, and so do sums of short
dyadic numbers. Other sums and transcendental functions give their result's storage an absolute
error, which later operations carry along. An operation that would blow the error up, such as a
comparison, is rejected, as is anything whose result eager leaves open.
"""

import torch

from .control import Control
from .program import memory_of


class Unreliable(Exception):
    """Eager refuses the statement, or its answer is not the only right one."""


def words(text):
    return text.split()


# Their results differ by no more than the sum of their operands' errors.
CONTRACTING = words("""
    abs neg relu maximum minimum clamp where masked_fill add sub amax amin copy fill zero clone contiguous
    _to_copy view reshape permute transpose slice select expand unsqueeze squeeze diagonal unfold as_strided
    split_with_sizes flip roll repeat cat stack constant_pad_nd reflection_pad1d replication_pad1d tril triu
    index_select gather index index_put scatter slice_scatter select_scatter full_like ones_like
    sin cos tanh sigmoid
""")
AVERAGES = words("""
    mean scatter_mean embedding_bag avg_pool2d adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d
""")
SUMS = AVERAGES + words("sum cumsum scatter_add index_add matmul conv2d")
PRODUCTS = words("mul matmul conv2d")
FOURIER = words("fft_fftn fft_ifftn fft_rfftn fft_irfftn")
INTERPOLATIONS = words("upsample_linear1d upsample_bilinear2d upsample_bicubic2d upsample_trilinear3d")
LINEAR_ALGEBRA = [
    f"linalg_{name}" for name in words("solve solve_triangular inv slogdet qr svdvals cholesky eigvalsh")
]
FUNCTIONS = words("""
    sin cos tanh sigmoid exp erf gelu log1p sqrt rsqrt _softmax _log_softmax var_mean layer_norm prod
    asinh acosh atan atan2 erfc erfinv expm1 exp2 log log2 logaddexp hypot sinc lgamma digamma igamma
    special_i0e special_i1e special_ndtr special_log_ndtr special_ndtri special_erfcx special_entr
    special_zeta special_modified_bessel_k0
""")
APPROXIMATE = FUNCTIONS + AVERAGES + FOURIER + INTERPOLATIONS + LINEAR_ALGEBRA
# A scatter that reduces has the error of this family.
SCATTERS = {"sum": "scatter_add", "mean": "scatter_mean", "amax": "amax", "amin": "amin"}
# What these make of a NaN or an infinity depends on eager's algorithm. LAPACK may even hang.
NEED_FINITE = LINEAR_ALGEBRA + words("""
    mode searchsorted isin _unique2 fake_quantize_per_tensor_affine fake_quantize_per_channel_affine
""")
MAX_CONDITION = 30
# These show the sign of a zero divisor, which sums and extremes leave open.
DIVISIONS = words("div remainder fmod")

# Eager refuses these too, unless it has returned early because the result is empty.
UNSUPPORTED = {("matmul", torch.bool)}
UNSUPPORTED |= {(family, torch.complex64) for family in words("amax amin max min argmax argmin sort topk")}


def magnitude(tensor):
    """The largest finite absolute value."""
    if tensor.numel() == 0:
        return 0.0
    wide = tensor.abs() if tensor.is_complex() else tensor
    return wide.double().abs().nan_to_num(0, 0, 0).max().item()


def is_inexact(tensor):
    return tensor.is_floating_point() or tensor.is_complex()


def is_dyadic(tensor):
    return not tensor.is_complex() and not (tensor.double() * 16).frac().nan_to_num(0).any()


def addresses(tensor):
    count = tensor.untyped_storage().nbytes() // tensor.element_size()
    return torch.arange(count).as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def require(condition):
    if not condition:
        raise Unreliable


def overlaps_itself(tensor):
    return addresses(tensor).unique().numel() < tensor.numel()


def check_write(statement, target, sources):
    """The order in which eager visits the elements must not matter."""
    require(not overlaps_itself(target))
    written = addresses(target)
    for source in sources:
        if memory_of(source) == memory_of(target):
            read = addresses(source)
            in_step = torch.equal(read, written) and statement.family in ("add", "sub", "mul", "copy")
            require(in_step or not torch.isin(read.flatten(), written.flatten()).any())


def terms(statement, inputs, result):
    """How many numbers are added up for one element of the result, at most."""
    if statement.family == "matmul":
        return inputs[0].shape[-1]
    if statement.family == "conv2d":
        return inputs[1][0].numel()
    if statement.family in ("sum", "mean") or statement.family.startswith("adaptive"):
        return inputs[0].numel() // max(result.numel(), 1)
    return max(max(tensor.shape, default=1) for tensor in inputs) + 1


def condition(statement, matrices):
    """How many times a relative error may grow."""
    if statement.family == "linalg_solve_triangular":
        matrices = matrices.triu() if statement.kwargs["upper"] else matrices.tril()
    numbers = torch.linalg.cond(matrices) if matrices.numel() else torch.ones(())
    require((numbers < MAX_CONDITION).all())
    return numbers.max().item()


def error_of(statement, inputs, errors, result):
    family = statement.family
    if family in ("scatter_reduce", "index_reduce"):
        family = SCATTERS[statement.args[-1]]
    inherited = sum(errors)
    if not is_inexact(result):
        require(inherited == 0)
        if family in ("_to_copy", "copy") and is_inexact(inputs[-1]):
            # What a float that does not fit becomes is left open.
            require(result.dtype == torch.bool or ((inputs[-1].real - result).abs() < 1).all())
        return 0.0

    sizes = [magnitude(tensor) for tensor in inputs]
    scale = max(magnitude(result), *sizes, 1.0)
    is_half = result.element_size() == 2
    rounds = inherited > 0 or family in APPROXIMATE
    if family in PRODUCTS:
        other = sizes[1] if len(inputs) > 1 else abs(statement.args[1])
        inherited = errors[0] * other + sum(errors[1:]) * (sizes[0] + errors[0])
        scale = max(scale, sizes[0] * other)
    elif family not in CONTRACTING + SUMS:
        require(inherited == 0)
    if family in SUMS or statement.kwargs.get("accumulate"):
        count = terms(statement, inputs, result)
        inherited *= count
        rounds |= is_half or scale * count > 2**15 or not all(map(is_dyadic, inputs))
        scale *= max(count, 1) ** 0.5
    if family == "var_mean":
        # Eager updates a running mean, and its errors add up.
        scale *= max(inputs[0].numel() / max(result.numel(), 1) / 1000, 1) ** 0.5
    if family in INTERPOLATIONS:
        # The weights come from a position, which is rounded.
        scale *= max(*inputs[0].shape[2:], 4) / 4
    if family in LINEAR_ALGEBRA:
        scale *= condition(statement, inputs[0])
    if result.is_complex() and family in FUNCTIONS:
        # The slope grows with the result: tanh has poles, and sin and cos grow as exp does.
        require(inherited == 0)
        scale *= scale
    if any(tensor.is_complex() for tensor in (*inputs, result)):
        rounds |= family in ("abs", "mul", "div")
    if not rounds:
        return 0.0

    # Infinities and overflow depend on the order and the formula.
    require(scale < 1e4 and all(tensor.isfinite().all() for tensor in (*inputs, result)))
    error = inherited + (2 if is_half else 16) * torch.finfo(result.dtype).eps * scale
    # A comparison with any more slack would check nothing.
    require(error < 0.1 * max(magnitude(result), 1e-3))
    return error


class Reference:
    def __init__(self, program):
        self.values = program.copy_arguments()
        self.errors = {}
        # These include the values inside the bodies and branches that ran.
        self.shapes = {name: tensor.shape for name, tensor in self.values.items()}
        for statement in program.statements:
            self.run(statement)

    def error(self, name):
        return self.errors.get(memory_of(self.values[name]), 0.0)

    def call(self, graph, arguments):
        outside = self.values
        self.values = outside | dict(zip(graph.parameters, arguments, strict=True))
        try:
            for statement in graph.statements:
                self.run(statement)
            return [self.values[name] for name in graph.results]
        finally:
            self.values = outside

    def advance(self, carries, results):
        """Eager lets a carry change its shape, but no trace does."""
        require(all(old.shape == new.shape for old, new in zip(carries, results, strict=False)))
        return results[: len(carries)]

    def constant(self, value):
        tensor = torch.tensor(value)
        # An earlier tensor may have had its address.
        self.errors[memory_of(tensor)] = 0.0
        return tensor

    def rows(self, tensors):
        require(len({len(tensor) for tensor in tensors}) == 1)
        return zip(*tensors, strict=True)

    def stack(self, rows):
        require(rows)
        stacked = torch.stack(rows)
        self.errors[memory_of(stacked)] = max(self.errors.get(memory_of(row), 0.0) for row in rows)
        return stacked

    def run(self, statement):
        """If this raises Unreliable for a statement that writes, the write may have happened."""
        if isinstance(statement, Control):
            self.values |= zip(statement.names, statement.evaluate(self), strict=True)
            self.shapes |= {name: self.values[name].shape for name in statement.names}
            return
        inputs = [self.values[name] for name in statement.inputs]
        errors = [self.error(name) for name in statement.inputs]
        if statement.family in DIVISIONS and len(inputs) > 1:
            require((inputs[1] != 0).all())
        if inputs and (statement.family, inputs[0].dtype) in UNSUPPORTED:
            raise Unreliable
        if statement.family in NEED_FINITE:
            require(all(tensor.isfinite().all() for tensor in inputs))
        if statement.family in ("median", "nanmedian") and inputs[0].dim() > 0:
            # Eager takes a stride of 0 for 1, and reads other elements.
            require(inputs[0].stride(statement.args[1]) != 0)
        if statement.family == "rsqrt":
            require((inputs[0] != 0).all())
        if statement.family == "slice_scatter":
            # Eager writes into a copy that overlaps itself just as much.
            require(not overlaps_itself(inputs[0]))
        if statement.writes:
            check_write(statement, inputs[0], inputs[1:])
            inputs[0] = inputs[0].clone()

        try:
            result = statement.evaluate(self.values)
        except (RuntimeError, IndexError, ValueError, TypeError) as error:
            raise Unreliable from error
        # Complex numbers of 16-bit parts are experimental in eager.
        require(not result.is_complex() or result.element_size() >= 8)
        if (
            statement.family in ("_softmax", "_log_softmax", "linalg_svdvals")
            and inputs[0].dtype == torch.float32
        ):
            # Eager's own error can pass our bound, as when it adds a column's terms one by one.
            result.copy_(statement.evaluate({statement.inputs[0]: inputs[0].double()}))

        is_view = not statement.writes and any(memory_of(result) == memory_of(tensor) for tensor in inputs)
        if not is_view:
            error = error_of(statement, inputs, errors, result)
            self.errors[memory_of(result)] = max(error, errors[0]) if statement.writes else error
        self.values[statement.name] = result
        self.shapes[statement.name] = result.shape
