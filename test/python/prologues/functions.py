"""Functions with example arguments, for Thunder to trace. Run this with Thunder to print the traces again."""

import collections
import types
from pathlib import Path

import torch
from torch import nn

HERE = Path(__file__).resolve().parent
SETTINGS = {"bias": torch.tensor([1.0, 2.0, 3.0]), "it's": 3}


def closure():
    def make_inner(parts):
        return lambda x: x * parts[0][parts[1]]

    inner, shift = make_inner([torch.randn(6), slice(1, None, 2)]), torch.randn(3)
    return (lambda x: inner(x) + shift + SETTINGS["bias"] * SETTINGS["it's"]), (torch.randn(3),), {}


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(3, 3)])
        self.register_buffer("total", torch.zeros(3))
        self.gain = 0.5

    def forward(self, x):
        self.total.add_(x)
        return self.layers[0](x) * self.gain + self.total


def module():
    return Block().eval(), (torch.randn(3),), {}


def arguments():
    def function(table, pair, options, device, *, phase, bias=None):
        y = (table[0] + table[2]).to(device) * pair.gain + options.shift
        return {"y": y * phase, "kept": [pair.x, options.mode]}

    pair = collections.namedtuple("Pair", "x gain")(torch.randn(3), 2)
    options = types.SimpleNamespace(shift=torch.randn(3), mode="fast")
    table = {2: torch.randn(3), 0: torch.randn(3)}
    return function, (table, pair, options, torch.device("cpu")), {"phase": 1j, "bias": None}


def symbolic():
    def function(x, row, gain, heads, dim):
        if x.shape[0] > 1:
            x = x[1:] * gain + row
        return x.reshape(-1, heads, x.shape[1] // heads).amax(dim), heads + 1

    return function, (torch.randn(4, 6), torch.randn(1, 6), 2.5, 2, 1), {}


if __name__ == "__main__":
    import thunder

    for make in (closure, module, arguments, symbolic):
        function, args, kwargs = make()
        jitted = thunder.jit(function, cache="symbolic values" if make is symbolic else "constant values")
        jitted(*args, **kwargs)
        entry = thunder.compile_stats(jitted).interpreter_cache[-1]
        # One shows the form that they have when Thunder runs them.
        traces = (entry.prologue_traces, entry.computation_traces, entry.epilogue_traces)
        text = "\n".join(str(each[-1 if make is closure else 0]) for each in traces)
        lines = [line.rstrip() for line in text.splitlines() if not line.lstrip().startswith("# /")]
        (HERE / f"{make.__name__}.trace").write_text("".join(f"{line}\n" for line in lines if line))
