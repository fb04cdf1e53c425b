"""Times thunderc beside its peers on the same work, interleaved in one process.

    scripts/python benchmarks/run_time/race.py kernels,wide,models --keep build/peers --json race.json
    scripts/python benchmarks/run_time/race.py models gpt2_128 --peers aoti

A result counts only if it matches eager PyTorch. A peer that cannot build or run a workload is out of
that race. report.py makes tables and a chart from the JSON.
"""

import argparse
import hashlib
import importlib.metadata
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import roofline
import torch
from harness import build_cache, contenders, runtimes, work
from harness.contenders import ROOT, Builder, Runner
from harness.results import Result, by_suite
from harness.timing import keep_freed_memory, time_interleaved, verify
from workloads import KERNELS, MODELS, Workload, held_out
from workloads.applied import APPLIED
from workloads.wide import WIDE
from workloads.wide_models import WIDE_MODELS


class Peer(NamedTuple):
    build: Builder
    packages: list[str]


PEERS = {
    "inductor": Peer(contenders.inductor, ["torch"]),
    "aoti": Peer(contenders.aot_inductor, ["torch"]),
    "ort": Peer(runtimes.onnx_runtime, ["onnxruntime", "onnxscript"]),
    "openvino": Peer(runtimes.openvino, ["openvino", "onnxscript"]),
    "xla": Peer(runtimes.xla, ["jax", "torchax"]),
    "iree": Peer(runtimes.iree, ["iree-base-compiler", "iree-base-runtime", "iree-turbine"]),
}
PYTORCH_PEERS = ["inductor", "aoti"]
SUITES = {
    "kernels": KERNELS,
    "wide": WIDE | APPLIED,
    "models": MODELS | WIDE_MODELS,
    "held-out-kernels": held_out.KERNELS,
    "held-out-models": held_out.MODELS,
}
# Eager needs a twentieth of this at most. A contender that needs more is out, so that the race can go on.
LONGEST_CALL_SECONDS = 6

# PyTorch and its libraries read these as they start.
AVX2_ENVIRONMENT = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "TORCHINDUCTOR_CPP_MARCH": "x86-64-v3",
}


def build_peer(
    peer: str, name: str, workload: Workload, folder: Path
) -> tuple[Runner | None, dict[str, Any]]:
    graph = contenders.captured(*workload).graph
    versions = list(map(importlib.metadata.version, ["torch", *PEERS[peer].packages]))
    key = repr((versions, str(graph), [(arg.dtype, arg.shape, arg.stride()) for arg in workload[1]]))
    return build_cache.build(
        PEERS[peer].build, workload, folder / name / peer, hashlib.sha256(key.encode()).hexdigest()
    )


def build_ours(name: str, workload: Workload, flags: list[str]) -> tuple[Runner | None, dict[str, Any]]:
    """Its input is a trace, so capture is no part of anyone's build time."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, trace = Path(scratch), ROOT / "benchmarks/traces" / f"{name}.trace"
        if not trace.exists():
            contenders.export(*workload, folder)
            trace, flags = folder / "model.trace", [*flags, "--weights", str(folder / "w.safetensors")]
        start = time.perf_counter()
        try:
            runner = contenders.compiled_trace(trace, workload[1], folder, *flags)
        except Exception as error:
            return None, {"out": build_cache.first_line(error)}
        return runner, {"build": time.perf_counter() - start}


def race(suite: str, name: str, gflops: float, options: argparse.Namespace) -> Result:
    torch.manual_seed(0)
    program, args = workload = SUITES[suite][name]()
    builds = {peer: build_peer(peer, name, workload, options.keep) for peer in options.peers}
    builds["thunderc"] = build_ours(name, workload, ["--cpu", "x86-64-v3"] if options.avx2 else [])

    want = program(*args)
    runners: dict[str, Runner] = {"eager": lambda: program(*args)}
    for who, (runner, record) in builds.items():
        try:
            if runner:
                start = time.perf_counter()
                verify(runner(), want)
                if options.rounds and (seconds := time.perf_counter() - start) > LONGEST_CALL_SECONDS:
                    raise TimeoutError(f"a call takes {seconds:.0f} s")
                runners[who] = runner
        except Exception as error:
            record["out"] = build_cache.first_line(error)

    needed = work.count(program, args)
    traffic = roofline.Traffic(needed.read, needed.written)
    times, limits = {}, {}
    if options.rounds:
        times = time_interleaved(runners | traffic.runners, options.rounds)
        limits = {
            "bytes": min(traffic.take_seconds(times).values()),
            "arithmetic": needed.operations / gflops / 1e9,
        }
    return Result(
        suite, name, times, {who: record for who, (_, record) in builds.items()}, needed._asdict(), limits
    )


def show(result: Result) -> None:
    cells = [f"{who} {seconds * 1e6:,.1f} us" for who, seconds in result.seconds.items()]
    if result.ran:
        cells.append(f"=> {result.ratio:.2f}x, {result.share('thunderc'):.0%} of the limit")
    print(f"{result.name:26}" + "  ".join(cells))
    notes = [
        f"{who} {'is out: ' + record['out'] if 'out' in record else format(record['build'], '.2f') + ' s'}"
        + (" (kept)" if "kept" in record else "")
        for who, record in result.builds.items()
    ]
    print(f"{'':26}builds: " + ", ".join(notes), flush=True)


def passes(suite: str, results: list[Result], options: argparse.Namespace) -> bool:
    ratios = [result.ratio for result in results if result.ran]
    if len(ratios) < len(results):
        print(f"{suite}: thunderc ran {len(ratios)} of {len(results)}")
        return False
    geomean = statistics.geometric_mean(ratios)
    print(f"{suite}, over the fastest peer: geomean {geomean:.2f}x, worst {min(ratios):.2f}x")
    return bool(geomean >= options.geomean and min(ratios) >= options.worst)


def comma_separated(text: str) -> list[str]:
    return [word for word in text.split(",") if word]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suites", type=comma_separated, help=f"some of {','.join(SUITES)}")
    parser.add_argument("names", nargs="*", help="only these workloads")
    parser.add_argument("--peers", type=comma_separated, help=f"besides eager ({','.join(PEERS)})")
    parser.add_argument(
        "--avx2", action="store_true", help="holds thunderc and PyTorch to AVX2, with no other peer"
    )
    parser.add_argument(
        "--keep", type=Path, help="a folder that keeps the peers' builds, for this machine only"
    )
    parser.add_argument("--json", type=Path, help="saves the figures")
    parser.add_argument("--rounds", type=int, default=7, help="0 only builds and checks")
    parser.add_argument(
        "--geomean", type=float, default=0, help="fail if a suite's mean speed-up is below this"
    )
    parser.add_argument("--worst", type=float, default=0, help="fail if any speed-up is below this")
    options = parser.parse_args()

    peers = PYTORCH_PEERS if options.avx2 else list(PEERS)
    options.peers = peers if options.peers is None else options.peers
    names = [name for suite in options.suites for name in SUITES.get(suite, [])]
    for chosen, known in ((options.suites, SUITES), (options.names, names), (options.peers, peers)):
        if unknown := set(chosen) - set(known):
            parser.error(f"{', '.join(sorted(unknown))}: not among {', '.join(known)}")
    try:
        packages = ["torch", *(package for peer in options.peers for package in PEERS[peer].packages)]
        options.versions = {package: importlib.metadata.version(package) for package in packages}
    except importlib.metadata.PackageNotFoundError as error:
        parser.error(f"{error.name} is missing: install benchmarks/requirements.txt, or choose --peers")
    return options


def run(options: argparse.Namespace) -> bool:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(options.keep / "inductor-cache")
    if set(PYTORCH_PEERS) & set(options.peers):
        contenders.require_vectorised_inductor()
    machine = roofline.describe_machine(options.rounds) if options.rounds else {"gflops": 0}
    setting = {"version": 1, "machine": machine, "packages": options.versions, "avx2": options.avx2}
    results: list[Result] = []
    for suite in options.suites:
        for name in SUITES[suite]:
            if name in options.names or not options.names:
                results.append(race(suite, name, machine["gflops"], options))
                show(results[-1])
                if options.json:
                    options.json.write_text(json.dumps(setting | {"results": [r._asdict() for r in results]}))
    if not options.rounds:
        return not any("out" in result.builds["thunderc"] for result in results)
    verdicts = [passes(suite, raced, options) for suite, raced in by_suite(results).items()]
    return all(verdicts)


@torch.no_grad()
def main() -> int:
    options = parse_options()
    if options.avx2 and not AVX2_ENVIRONMENT.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, os.environ | AVX2_ENVIRONMENT)
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as scratch:
        options.keep = Path(options.keep or scratch, "avx2" if options.avx2 else "native").resolve()
        return 0 if run(options) else 1


if __name__ == "__main__":
    sys.exit(main())
