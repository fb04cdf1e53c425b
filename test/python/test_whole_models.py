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


@pytest.mark.parametrize("mode", ["fake", "symbolic"])
def test_the_steps_of_a_recurrence_share_their_kernels(library_of, mode):
    torch.manual_seed(0)
    xs, w = torch.randn(STEPS, 3, 7), torch.randn(7, 7)
    trace = make_fx(recurrence, tracing_mode="fake")(xs, w).print_readable(print_output=False)
    if mode == "symbolic":
        trace = re.sub(r"\b3, 7\]", "s0, 7]", trace)
    library = library_of(trace)
    assert len(set(re.findall(rb"kernel\d+_", library.read_bytes()))) < 30
    for batch in [3] if mode == "fake" else [2, 5]:
        xs = torch.randn(STEPS, batch, 7)
        torch.testing.assert_close(thunderc.load(library)(xs, w), recurrence(xs, w))
