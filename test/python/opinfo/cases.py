"""The ways in which each OpInfo sample is run."""

import itertools
import random
from dataclasses import dataclass
from functools import cache, partial

import torch
from torch.testing._internal.common_methods_invocations import op_db, python_ref_db
from torch.testing._internal.common_utils import set_rng_seed
from torch.utils._pytree import tree_leaves, tree_map_only

from .gauges import invariant
from .recording import Recording, moved_to

OPERATORS = {op.full_name: op for op in [*op_db, *python_ref_db]}
DTYPES = {
    name: getattr(torch, name)
    for name in ["float32", "float64", "bfloat16", "float16", "int64", "int32", "uint8", "bool", "complex64"]
}
# As torch.export prints it, as make_fx does, the in-place method, and the gradients.
FORMS = ["whole", "decomposed", "inplace", "backward"]
# With `out=`, which is drawn only on request.
OUT = "out"


def reordered(x, order):
    return torch.empty_permuted(x.shape, list(order), dtype=x.dtype).copy_(x)


LAYOUTS = {
    "given": lambda x: moved_to(x.untyped_storage().clone(), x),
    "reversed": lambda x: reordered(x, range(x.dim())[::-1]),
    "channels_last": lambda x: reordered(x, [0, *range(2, x.dim()), 1]) if x.dim() > 2 else x.clone(),
    "gapped": lambda x: x.new_zeros(*x.shape, 2)[..., 0].copy_(x),
}


@cache
def samples_of(operator, dtype):
    set_rng_seed(0)
    return list(OPERATORS[operator].sample_inputs("cpu", DTYPES[dtype]))


def map_tensors(change, sample):
    def on_plain(x):
        return change(x) if x.layout == torch.strided else x

    return tree_map_only(torch.Tensor, on_plain, ([sample.input, *sample.args], sample.kwargs))


def widest(dtype):
    return torch.promote_types(dtype, torch.float64) if dtype.is_floating_point or dtype.is_complex else dtype


def gradients(function, args, kwargs):
    inputs = [x for x in tree_leaves(args) if torch.is_tensor(x) and x.requires_grad]
    outputs = [y for y in tree_leaves(function(*args, **kwargs)) if torch.is_tensor(y) and y.requires_grad]
    # Eighths, which every dtype holds exactly.
    weights = [(torch.arange(y.numel()) % 23 / 8 - 1).to(y.dtype).view(y.shape) for y in outputs]
    return torch.autograd.grad(outputs, inputs, weights, allow_unused=True)


def into_outs(function, layout):
    """The function, writing to tensors of that layout. For "given" they are empty, and it resizes them."""
    try:
        results = function()
    except Exception:
        return function
    outs = [LAYOUTS[layout](torch.ones_like(y)) for y in tree_leaves(results)]

    def call():
        given = [torch.empty(0, dtype=y.dtype) for y in outs] if layout == "given" else outs
        return function(out=given[0] if torch.is_tensor(results) else tuple(given))

    return call


@dataclass(frozen=True)
class Case:
    operator: str
    dtype: str
    index: int
    form: str = "whole"
    layout: str = "given"

    def __str__(self):
        return f"{self.operator} {self.dtype} #{self.index} {self.form} {self.layout}"

    @property
    def sample(self):
        return samples_of(self.operator, self.dtype)[self.index]

    def prepare(self, precise=False):
        """A function that runs the sample on fresh tensors, `precise` ones being of the widest dtype."""

        def fresh(x):
            x = LAYOUTS[self.layout](x.to(widest(x.dtype)) if precise else x).detach()
            return x.requires_grad_(self.form == "backward" and x.is_floating_point())

        op = OPERATORS[self.operator]
        args, kwargs = map_tensors(fresh, self.sample)
        if precise:
            args, kwargs = tree_map_only(torch.dtype, widest, (args, kwargs))
        if self.form == "backward":
            return partial(gradients, invariant(self.operator, op.op), args, kwargs)
        if self.form == OUT:
            return into_outs(partial(op.op, *args, **kwargs), self.layout)
        return partial(op.inplace_variant if self.form == "inplace" else op.op, *args, **kwargs)

    def record(self):
        return Recording(self.prepare(), decomposed=self.form in ("decomposed", "backward"))


@dataclass(frozen=True)
class ErrorInput:
    operator: str
    index: int
    sample: object

    def __str__(self):
        return f"{self.operator} error input #{self.index}"

    def record(self):
        call = partial(
            OPERATORS[self.operator].op, self.sample.input, *self.sample.args, **self.sample.kwargs
        )
        return Recording(call, decomposed=False)


def forms_of(op, dtype):
    if op.name.startswith("_refs"):
        return ["decomposed"]
    differentiable = op.supports_autograd and dtype in ("float32", "float64")
    applies = {"inplace": op.inplace_variant, "backward": differentiable, OUT: op.supports_out}
    return [*FORMS[:2], *(form for form in applies if applies[form])]


def cases_of(operator, dtypes, forms, limit=None, seed=0):
    """Every error input, and every sample in every dtype, form and layout; or a draw of `limit` of each."""
    op, draw = OPERATORS[operator], random.Random(f"{seed} {operator}")
    dtypes = [dtype for dtype in dtypes if op.supports_dtype(DTYPES[dtype], "cpu")]
    if limit and len(dtypes) > 1:
        # Making samples takes time too.
        dtypes = [dtypes[0], *draw.sample(dtypes[1:], min(limit // 4, len(dtypes) - 1))]
    groups = [
        [
            Case(operator, dtype, *rest)
            for rest in itertools.product(
                range(len(samples_of(operator, dtype))),
                [f for f in forms_of(op, dtype) if f in forms],
                LAYOUTS,
            )
        ]
        for dtype in dtypes
    ]
    inputs = op.error_inputs("cpu") if op.error_inputs_func and not op.name.startswith("_refs") else []
    errors = [ErrorInput(operator, k, error.sample_input) for k, error in enumerate(inputs)]
    if not limit:
        return [*itertools.chain(*groups), *errors]
    # The first dtype has as large a share as all the others together.
    shares = (
        [limit] if len(groups) < 2 else [limit // 2, *[limit // 2 // (len(groups) - 1)] * (len(groups) - 1)]
    )
    drawn = zip([errors, *groups], [limit, *shares], strict=False)
    return [case for group, share in drawn for case in draw.sample(group, min(share, len(group)))]
