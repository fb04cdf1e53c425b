"""The differences from eager that docs/operations.md explains."""

import re

# An OpInfo's name, less `_refs.`; the verdict and its reason; and why.
KNOWN = [
    ("conj|real|imag|view_as_(real|complex)|m?H", "wrong (aliasing|strides)", "an imitated view is a copy"),
    ("(_conversions.)?(chalf|(view_as_)?complex)", "rejected .*(complex32|float16)", "complex32 is not supported"),
    ("special.bessel_j[01]", "wrong values", "eager's float64 version is the less accurate"),
    ("narrow", "wrong (aliasing|strides)", "a start that is a tensor gives a copy"),
    ("view_as_complex", "accepted .*stride", "the copy needs no particular strides"),
    ("as_strided.partial_views", "wrong|rejected", "a trace has no storage offsets"),
    ("as_strided_scatter", "accepted .*INTERNAL ASSERT", "only eager's autograd fails"),
    ("take_along_dim", "accepted .*view size", "only eager needs to flatten by a view"),
]


def explanation(outcome):
    name, finding = outcome.operator.removeprefix("_refs."), f"{outcome.verdict} {outcome.reason}"
    found = (why for names, how, why in KNOWN if re.fullmatch(names, name) and re.match(how, finding))
    return next(found, None)
