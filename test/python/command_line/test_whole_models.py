"""What keeps a long program quick to compile."""

import re

import pytest
import thunderc
import torch
from torch.fx.experimental.proxy_tensor import make_fx

STEPS = 100


def recurrence(xs, w):
    state, states = xs[0], []
    for step in range(1, STEPS):
        state = (state @ w + xs[step]).softmax(-1)
        states.append(state)
    return torch.stack(states)


# On a GPU, slices at symbolic offsets share a kernel only if they are known to be aligned alike.
@pytest.mark.parametrize(("width", "batches"), [(7, [3]), (12, [2, 5])])
def test_the_steps_of_a_recurrence_share_their_kernels(library_of, width, batches):
    torch.manual_seed(0)
    xs, w = torch.randn(STEPS, 3, width), torch.randn(width, width)
    trace = make_fx(recurrence, tracing_mode="fake")(xs, w).print_readable(print_output=False)
    if len(batches) > 1:
        trace = re.sub(rf"\b3, {width}\]", f"s0, {width}]", trace)
    library = library_of(trace)
    assert 0 < len(set(re.findall(rb"kernel_\w+?_f32_[\dNx]+(?:_v\d+)?", library.read_bytes()))) < 30
    for batch in batches:
        xs = torch.randn(STEPS, batch, width)
        torch.testing.assert_close(thunderc.load(library)(xs, w), recurrence(xs, w))
