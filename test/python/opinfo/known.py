"""The differences from eager that docs/operations.md lists."""

import re

LAYOUTS_ONLY = "nn.functional.conv(_transpose)?3d"

# An OpInfo's name, less `_refs.`; the verdict and its reason; and why.
KNOWN = [
    ("conj|real|imag|view_as_(real|complex)|m?H", "wrong (aliasing|strides)", "an imitated view is a copy"),
    ("narrow", "wrong (aliasing|strides)", "a start that is a tensor gives a copy"),
    (LAYOUTS_ONLY, "wrong strides", "a permuted operand gives another layout"),
    ("matrix_exp", "wrong values.*difference: nan", "eager's 16-bit version gives no exponential"),
    ("special.bessel_j[01]", "wrong values", "eager's float64 version is the less accurate"),
    ("as_strided.partial_views", "rejected", "an argument has to start its storage"),
    (".*(chalf|complex)|polar", "rejected .*(complex32|float16)", "complex32 is not supported"),
    ("addbmm", "rejected .*output's shape", "eager resizes the target"),
    ("nn.functional.max_pool3d", "accepted .*memory format", "only eager needs a particular layout"),
    ("take", "accepted .*single memory location", "only eager refuses an out that overlaps another argument"),
    ("take_along_dim", "accepted .*view size", "only eager needs to flatten by a view"),
    ("as_strided_scatter", "accepted .*INTERNAL ASSERT", "only eager's autograd fails"),
]


def explanation(outcome):
    name, finding = outcome.operator.removeprefix("_refs."), f"{outcome.verdict} {outcome.reason}"
    found = (why for names, how, why in KNOWN if re.fullmatch(names, name) and re.match(how, finding))
    return next(found, None)
