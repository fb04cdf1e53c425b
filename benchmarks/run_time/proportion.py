"""Checks that thunderc's time grows in proportion to the work, with no cliff at a power of two.

    scripts/python benchmarks/run_time/proportion.py [KIND...]

Each kind of kernel runs on a square matrix whose side is a power of two, on two nearby sizes, and on ten
times the elements. Ten times the bytes may come from a slower level, so growth is counted over that of the
roofline's loop, if that slows down. The exit status is 1 if an element's time passes either bound.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from harness import contenders, work
from harness.timing import keep_freed_memory, time_interleaved, verify
from roofline import Traffic
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

KINDS: dict[str, Callable[[Tensor], Tensor]] = {
    "elementwise": lambda x: F.silu(x) + 1,
    "row_sum": lambda x: x.sum(1),
    "column_sum": lambda x: x.sum(0),
    "row_softmax": lambda x: x.softmax(1),
    "column_softmax": lambda x: x.softmax(0),
    "layer_norm": lambda x: F.layer_norm(x, x.shape[1:]),
    "transpose": lambda x: x.t().contiguous(),
    "row_scan": lambda x: x.cumsum(1),
    "column_scan": lambda x: x.cumsum(0),
    "stencil": lambda x: x[2:] + x[:-2] - 2 * x[1:-1],
}
# The neighbours' rows are whole vectors too, so only the power of two sets the middle size apart.
BELOW, POWER, ABOVE, TENFOLD = SIDES = 1008, 1024, 1040, 3240
MAX_CLIFF, MAX_GROWTH = 1.3, 1.5


def measure(kind: str, rounds: int, scratch: Path) -> dict[str, float]:
    """Nanoseconds an element at each side, and the loop's at two of them."""
    runners: dict[str, Callable[[], object]] = {}
    loops = {}
    for side in SIDES:
        x, folder = torch.randn(side, side), scratch / f"{kind}-{side}"
        folder.mkdir()
        graph = make_fx(KINDS[kind])(x)
        (folder / "k.trace").write_text(graph.print_readable(False, include_stride=True, include_device=True))
        run = runners[str(side)] = contenders.compiled_trace(folder / "k.trace", (x,), folder)
        verify(run(), KINDS[kind](x))
        if side in (POWER, TENFOLD):
            loops[side] = Traffic(*work.count(KINDS[kind], (x,))[:2])
    times = time_interleaved(runners, rounds)
    each = {str(side): times[str(side)] / side**2 * 1e9 for side in SIDES}
    for side, loop in loops.items():
        each[f"loop {side}"] = (
            min(loop.take_seconds(time_interleaved(loop.runners, rounds)).values()) / side**2 * 1e9
        )
    return each


@torch.no_grad()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kinds", nargs="*", default=KINDS, help=", ".join(KINDS))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if unknown := set(options.kinds) - set(KINDS):
        parser.error(f"unknown kinds: {', '.join(sorted(unknown))}")
    keep_freed_memory()
    torch.manual_seed(0)
    print(f"| ns an element | {' | '.join(f'{side}²' for side in SIDES)} | Cliff | Growth |")
    print("| --- |" + " --: |" * (len(SIDES) + 2))
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        for kind in options.kinds:
            each = measure(kind, options.rounds, Path(scratch))
            below, power, above, tenfold = times = [each[str(side)] for side in SIDES]
            cliff = power / max(below, above)
            growth = tenfold / power / max(1, each[f"loop {TENFOLD}"] / each[f"loop {POWER}"])
            print(
                f"| {kind} |",
                *(f"{time:.3f} |" for time in times),
                f"{cliff:.2f} | {growth:.2f} |",
                flush=True,
            )
            passed &= cliff <= MAX_CLIFF and growth <= MAX_GROWTH
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
