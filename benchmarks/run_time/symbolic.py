"""Times the kernels with a symbolic leading dimension beside the same kernels with constant sizes.

scripts/python benchmarks/run_time/symbolic.py [NAME...]
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from harness import contenders
from harness.timing import keep_freed_memory, time_interleaved, verify
from torch.export import Dim
from workloads import KERNELS


def slowdown(name: str, rounds: int, scratch: Path) -> float:
    program, args = KERNELS[name]()
    # Tracing settles which sizes of the other arguments have to follow the first's.
    leading = ({0: Dim.DYNAMIC}, *(dict.fromkeys(range(arg.dim()), Dim.AUTO) for arg in args[1:]))
    variants: dict[str, Any] = {"static": None, "symbolic": (leading,)}
    runners = {}
    for variant, shapes in variants.items():
        graph = torch.export.export(contenders.AsModule(program), args, dynamic_shapes=shapes).graph_module
        trace = scratch / name / variant / "kernel.trace"
        trace.parent.mkdir(parents=True, exist_ok=True)
        trace.write_text(graph.print_readable(print_output=False, include_stride=True, include_device=True))
        runners[variant] = contenders.compiled_trace(trace, args, trace.parent)
        verify(runners[variant](), program(*args))
    times = time_interleaved(runners, rounds)
    ratio = times["symbolic"] / times["static"]
    figures = (f"{variant} {seconds * 1e6:9,.1f} us" for variant, seconds in times.items())
    print(f"{name:20}", *figures, f"{ratio:.2f}x", sep="  ", flush=True)
    return ratio


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help="only these kernels")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="a folder for the traces and libraries")
    options = parser.parse_args()
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        ratios = [
            slowdown(name, options.rounds, options.keep or Path(scratch)) for name in options.names or KERNELS
        ]
    mean = statistics.geometric_mean(ratios)
    print(f"symbolic over static time: geomean {mean:.2f}x, worst {max(ratios):.2f}x")
    return 0


if __name__ == "__main__":
    sys.exit(main())
