"""Times thunderc beside its peers on the same work, in one process, taking turns.

    scripts/python benchmarks/race.py kernels
    scripts/python benchmarks/race.py models gpt2_128 --peers aoti

A result counts only if it matches eager PyTorch. The peers' build times are cold only with an empty
TORCHINDUCTOR_CACHE_DIR.
"""

import argparse
import ctypes
import importlib.util
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import contenders
import torch
from contenders import Builder, Runner
from torch.utils._pytree import tree_leaves
from wide import WIDE
from workloads import KERNELS, MODELS, Workload

SUITES = {
    "kernels": (KERNELS, contenders.thunderc_kernel),
    "models": (MODELS, contenders.thunderc_model),
    "wide": (WIDE, contenders.thunderc_model),
}


def keep_freed_memory() -> None:
    """Stops glibc from unmapping large blocks, or the times would be mostly page faults."""
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL("libc.so.6")
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(mmap_max, 0)


def verify(got: Any, want: Any) -> None:
    for leaf, theirs in zip(tree_leaves(got), tree_leaves(want), strict=True):
        ours = torch.as_tensor(leaf)
        if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
            raise ValueError("wrong shape or dtype")
        error = (ours.double() - theirs.double()).norm() / theirs.double().norm()
        if not error < (1e-2 if theirs.element_size() == 2 else 1e-4):
            raise ValueError(f"relative error {error:.1e}")


def take_turns(runners: dict[str, Runner], rounds: int) -> dict[str, float]:
    """Median seconds a call. Each turn starts by waiting out the last runner's spinning threads."""
    samples: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds):
        for name, run in runners.items():
            time.sleep(0.25)
            run()
            calls, start = 0, time.perf_counter()
            while calls < 2 or time.perf_counter() - start < 0.1:
                run()
                calls += 1
            samples[name].append((time.perf_counter() - start) / calls)
    return {name: statistics.median(times) for name, times in samples.items()}


def race(
    name: str, workload: Workload, builders: dict[str, Builder], rounds: int, scratch: Path
) -> float | None:
    """Prints one row. Returns thunderc's speed-up over the fastest peer, if it ran."""
    program, args = workload
    # thunderc starts from a trace, so capture is no part of anyone's build time.
    contenders.captured(program, args)
    runners: dict[str, Runner] = {"eager": lambda: program(*args)}
    notes = {}
    for who, build in builders.items():
        try:
            start = time.perf_counter()
            run = build(program, args, scratch)
            notes[who] = f" (built in {time.perf_counter() - start:.2f} s)"
            verify(run(), program(*args))
            runners[who] = run
        except Exception as error:
            print(f"{name}: {who} is out: {str(error)[:200]!r}", file=sys.stderr)
    times = take_turns(runners, rounds)
    row = "  ".join(f"{who} {seconds * 1e6:,.1f} us{notes.get(who, '')}" for who, seconds in times.items())
    ours = times.pop("thunderc", None)
    ratio = min(times.values()) / ours if ours else None
    print(f"{name:20} {row}" + (f"  => {ratio:.2f}x" if ratio else ""), flush=True)
    return ratio


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("names", nargs="*", help="only these workloads")
    parser.add_argument("--peers", default=",".join(contenders.PEERS), help="besides eager (%(default)s)")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--geomean", type=float, default=0, help="fail below this mean speed-up")
    parser.add_argument("--worst", type=float, default=0, help="fail if any speed-up is below this")
    options = parser.parse_args()
    options.peers = [peer for peer in options.peers.split(",") if peer]
    if unknown := (set(options.peers) - set(contenders.PEERS)) | (
        set(options.names) - set(SUITES[options.suite][0])
    ):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    if "ort" in options.peers and not all(map(importlib.util.find_spec, ["onnxruntime", "onnxscript"])):
        parser.error(
            "ONNX Runtime is the fastest peer on several workloads: install benchmarks/requirements.txt"
        )
    return options


def main() -> int:
    options = parse_options()
    keep_freed_memory()
    if {"inductor", "aoti"} & set(options.peers):
        contenders.require_vectorised_inductor()
    suite, ours = SUITES[options.suite]
    builders = {peer: contenders.PEERS[peer] for peer in options.peers} | {"thunderc": ours}
    ratios = []
    for name in options.names or suite:
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
            ratios.append(race(name, suite[name](), builders, options.rounds, Path(scratch)))
    ran = [ratio for ratio in ratios if ratio]
    if len(ran) < len(ratios):
        print(f"thunderc ran {len(ran)} of {len(ratios)}")
        return 1
    geomean = statistics.geometric_mean(ran)
    print(f"over the fastest peer: geomean {geomean:.2f}x, worst {min(ran):.2f}x")
    return 0 if geomean >= options.geomean and min(ran) >= options.worst else 1


if __name__ == "__main__":
    sys.exit(main())
