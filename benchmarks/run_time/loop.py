"""Times a while_loop of 1,000 iterations on 64-element tensors, and shows that its memory does not grow.

    scripts/python benchmarks/run_time/loop.py

The number of iterations is an argument, so no compiler can unroll the loop. The exit status is 1 if
thunderc is less than 20 times as fast as torch.compile, or if more iterations take more memory.
"""

import argparse
import resource
import sys
import tempfile
from pathlib import Path

import thunderc
import torch
from harness import contenders
from harness.timing import time_interleaved, verify
from torch import Tensor

ITERATIONS = 1_000
MANY_ITERATIONS = 10_000_000
MIN_SPEED_UP = 20


def oscillate(count: Tensor, position: Tensor, velocity: Tensor, stiffness: Tensor) -> tuple[Tensor, ...]:
    def step(i: Tensor, x: Tensor, v: Tensor) -> tuple[Tensor, ...]:
        v = v - 0.01 * stiffness * x.tanh()
        return i + 1, x + 0.01 * v, v

    start = (torch.zeros_like(count), position, velocity)
    return tuple(torch.while_loop(lambda i, *_: i < count, step, start))


def resident_kilobytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() // 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    contenders.require_vectorised_inductor()
    torch.manual_seed(0)
    args = (torch.tensor(ITERATIONS), torch.randn(64), torch.randn(64), torch.rand(64))

    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        scratch = Path(folder)
        graph = contenders.captured(oscillate, args).graph_module
        text = graph.print_readable(print_output=False, include_stride=True, include_device=True)
        (scratch / "loop.trace").write_text(text)
        runners = {
            "eager": lambda: graph(*args),
            "torch.compile": contenders.inductor(oscillate, args, scratch),
            "AOTInductor": contenders.aot_inductor(oscillate, args, scratch),
            "thunderc": contenders.compiled_trace(scratch / "loop.trace", args, scratch),
        }
        for run in runners.values():
            verify(run(), graph(*args))
        times = time_interleaved(runners, options.rounds)
        compiled = thunderc.load(scratch / "out.so")

    print("| | A call, us | An iteration, ns | Times thunderc's |\n| --- | --: | --: | --: |")
    for name, seconds in times.items():
        ratio = seconds / times["thunderc"]
        print(f"| {name} | {seconds * 1e6:,.1f} | {seconds * 1e9 / ITERATIONS:,.0f} | {ratio:,.1f} |")

    many = torch.tensor(MANY_ITERATIONS)
    compiled(*args)
    before = resident_kilobytes()
    compiled(many, *args[1:])
    growth = resident_kilobytes() - before
    print(f"workspace: {compiled.workspace_size} bytes; {MANY_ITERATIONS:,} iterations add {growth} KB")
    # One byte an iteration would be ten times this.
    is_flat = growth < MANY_ITERATIONS // 10_000
    return 0 if is_flat and times["torch.compile"] >= MIN_SPEED_UP * times["thunderc"] else 1


if __name__ == "__main__":
    sys.exit(main())
