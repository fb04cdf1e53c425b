"""PyTorch leaves open the phases of singular vectors and eigenvectors, and the basis of a null space."""

import torch

# The results that hold vectors, and the dimension along which each vector lies.
VECTORS = {"linalg.eigh": {1: -2}, "linalg.svd": {0: -2, 2: -1}, "svd": {0: -2, 2: -2}}


def invariant(operator, function):
    """A function whose gradients do not depend on the signs."""
    if operator not in VECTORS:
        return function
    return lambda *args, **kwargs: [
        y.abs() if k in VECTORS[operator] else y for k, y in enumerate(function(*args, **kwargs))
    ]


def meaning(operator, results):
    """The matrix that the factors make, and the inner products of their vectors."""
    wide = [y.detach().to(torch.complex128) for y in results]
    columns = [wide[k] if dim == -2 else wide[k].mH for k, dim in VECTORS[operator].items()]
    values = wide[0 if len(wide) == 2 else 1].unsqueeze(-2)
    left, right = (x[..., : values.size(-1)] for x in (columns[0], columns[-1]))
    return [left * values @ right.mH, *(x.mH @ x for x in columns)]


def aligned(case, ours, theirs):
    """Our results, with eager's vectors in place of ours if the two mean the same."""
    operator = case.operator.removeprefix("_refs.")
    if (
        operator not in VECTORS
        or case.form == "backward"
        or [y.shape for y in ours] != [y.shape for y in theirs]
    ):
        return ours
    for found, expected in zip(meaning(operator, ours), meaning(operator, theirs), strict=True):
        # A factorisation is accurate beside the matrix's norm, not element by element.
        bound = 32 * torch.finfo(theirs[0].dtype).eps * torch.linalg.matrix_norm(expected)
        if not (torch.linalg.matrix_norm(found - expected) <= bound).all():
            return ours
    return [
        torch.empty_strided(y.shape, y.stride(), dtype=y.dtype).copy_(theirs[k].detach())
        if k in VECTORS[operator]
        else y
        for k, y in enumerate(ours)
    ]
