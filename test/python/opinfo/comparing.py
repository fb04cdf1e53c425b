"""What it means for a library to agree with eager."""

import re
from dataclasses import replace

import torch
from torch.testing._comparison import default_tolerances
from torch.utils._pytree import tree_leaves

from .gauges import aligned

UNINITIALISED = re.compile(r"empty|resize")
# These depend on the FFT library that PyTorch was built with.
OPEN_STRIDES = re.compile(r"fft[2n]?$|stft")
# Which of several equal elements these report is left open.
OPEN_TIES = {"topk", "kthvalue", "median", "nanmedian", "mode", "sort", "argsort"}
# Eager reads the last dimension of their operands as if its stride were 1.
MISREAD_STRIDES = {"torch.ops.aten._scaled_dot_product_flash_attention_for_cpu"}


def significant_strides(x):
    return [stride for size, stride in zip(x.shape, x.stride(), strict=True) if size > 1 and x.numel()]


def shares_memory(x, arguments):
    return [k for k, y in enumerate(arguments) if x.numel() and torch._C._is_alias_of(x, y)]


def is_as_accurate(ours, theirs, exact):
    """Where eager's own rounding errors exceed the usual tolerance, ours may be a few times as large."""
    if (
        not torch.is_tensor(exact)
        or exact.shape != ours.shape
        or not (ours.is_floating_point() or ours.is_complex())
    ):
        return False
    rtol, atol = default_tolerances(ours)
    slack = 4 * (theirs - exact).abs().nan_to_num(0, 0).max().item()
    close = torch.isclose(ours.to(exact.dtype), exact, rtol, atol + slack, equal_nan=True)
    return bool((close | torch.isclose(ours, theirs, rtol, atol, equal_nan=True)).all())


def specified(case, k, ours, theirs):
    """The two results, less what PyTorch leaves open."""
    x = case.sample.input
    if case.operator in MISREAD_STRIDES:
        return ours, tree_leaves(replace(case, layout="given").prepare()())[k].detach()
    if case.operator == "topk" and case.sample.args[3:] == (False,):
        return ours.flatten().sort().values, theirs.flatten().sort().values
    is_open = case.operator in OPEN_TIES and not case.sample.kwargs.get("stable")
    reports_places = case.form == "backward" or k == 1 or case.operator == "argsort"
    return (
        (theirs, theirs) if is_open and reports_places and x.unique().numel() < x.numel() else (ours, theirs)
    )


def value_difference(ours, theirs, precise):
    try:
        torch.testing.assert_close(ours, theirs, equal_nan=True)
    except AssertionError as error:
        if not (torch.is_tensor(ours) and is_as_accurate(ours, theirs, precise())):
            return " ".join(str(error).split())
    return None


def difference(case, recording, results):
    """The first way in which the results, or the arguments afterwards, are not eager's."""

    def precise(k):
        try:
            return [y for y in tree_leaves(case.prepare(precise=True)()) if y is not None][k].detach()
        except (RuntimeError, IndexError):
            return None

    results = aligned(case, results, recording.outputs)
    for k, (ours, theirs) in enumerate(zip(results, recording.outputs, strict=True)):
        if torch.is_tensor(theirs):
            theirs = theirs.detach()
            if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
                return f"type: result {k} is {ours.dtype, ours.shape}, not {theirs.dtype, theirs.shape}"
            has_rule = not OPEN_STRIDES.search(case.operator)
            if has_rule and significant_strides(ours) != significant_strides(theirs):
                return f"strides: result {k}, {list(ours.shape)}, has {ours.stride()}, not {theirs.stride()}"
            if shares_memory(ours, recording.before) != shares_memory(theirs, recording.after):
                return (
                    f"aliasing: result {k} is {'not ' * bool(shares_memory(theirs, recording.after))}a view"
                )
            if recording.draws or UNINITIALISED.search(case.operator):
                continue
            ours, theirs = specified(case, k, ours, theirs)
        if found := value_difference(ours, theirs, lambda k=k: precise(k)):
            return f"values: result {k}: {found}"
    for k, (ours, theirs) in enumerate(zip(recording.before, recording.after, strict=True)):
        if not any(theirs is output for output in recording.outputs) and (
            found := value_difference(ours, theirs.detach(), lambda: None)
        ):
            return f"writes: argument {k}: {found}"
    return None
