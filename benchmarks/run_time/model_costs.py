"""Reports what a whole model costs besides its calls, as a Markdown table, and checks the limits.

    scripts/python benchmarks/run_time/model_costs.py [MODEL...]

    Compile time    at most 1/8 of AOTInductor's
    Compile memory  at most twice the weights, plus 500 MB
    First result    from the start of a C program, under 10 ms for small_mlp
    Running memory  the library's weights, the workspace, and under 10 MB more

The exit status is 1 if one is exceeded.
"""

import argparse
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
MB = 1e6


class Costs(NamedTuple):
    weights: int
    compile_seconds: float
    compile_bytes: int
    library: int
    workspace: int
    first_seconds: float
    running_bytes: int

    @property
    def overhead(self) -> int:
        """Negative where a call leaves weights untouched, as it does most rows of an embedding."""
        return self.running_bytes - self.library - self.workspace


def export(names: list[str], root: Path, race: bool) -> dict[str, float]:
    """Writes a folder for each model. With `race`, returns the seconds that AOTInductor takes for each."""
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(root / ".inductor")
    import torch
    from harness import contenders
    from workloads import MODELS

    if race:
        contenders.require_vectorised_inductor()
    seconds = {}
    for name in names or MODELS:
        torch.manual_seed(0)
        (root / name).mkdir()
        with torch.no_grad():
            program, args = MODELS[name]()
            contenders.export(program, args, root / name)
            if race:
                start = time.perf_counter()
                contenders.aot_inductor(program, args, root / name)
                seconds[name] = time.perf_counter() - start
    return seconds


def compile_once(model: Path, library: Path) -> tuple[float, int]:
    library.unlink(missing_ok=True)
    compiler = ROOT / "build/bin/thunderc"
    start = time.perf_counter()
    process = subprocess.Popen(
        [compiler, "model.trace", "--weights", "w.safetensors", "-o", library], cwd=model
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{model.name} does not compile")
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def run_once(program: Path) -> tuple[float, int, int]:
    start = time.perf_counter()
    with subprocess.Popen([program], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        process.stdout.readline()
        seconds = time.perf_counter() - start
        figures = process.stdout.read().split()
    if process.returncode:
        sys.exit(f"{program} failed")
    return seconds, int(figures[0]), int(figures[1])


def measure(model: Path, rounds: int) -> Costs:
    with tempfile.TemporaryDirectory() as folder:
        library, program = Path(folder, "model.so"), Path(folder, "first_result")
        compiles = [compile_once(model, library) for _ in range(rounds)]
        source = ROOT / "benchmarks/run_time/c/first_result.c"
        subprocess.run(["clang-22", "-I", ROOT / "include", source, library, "-o", program], check=True)
        runs = [run_once(program) for _ in range(rounds)]
        return Costs(
            weights=(model / "w.safetensors").stat().st_size,
            compile_seconds=statistics.median(seconds for seconds, _ in compiles),
            compile_bytes=max(peak for _, peak in compiles),
            library=library.stat().st_size,
            workspace=runs[0][1],
            first_seconds=statistics.median(run[0] for run in runs),
            running_bytes=max(run[2] for run in runs),
        )


def exceeded(name: str, costs: Costs, peer_seconds: float | None) -> list[str]:
    limits = {
        "compile time": peer_seconds is None or costs.compile_seconds <= peer_seconds / 8,
        "compile memory": costs.compile_bytes <= 2 * costs.weights + 500 * MB,
        "first result": name != "small_mlp" or costs.first_seconds < 0.010,
        "running memory": costs.overhead < 10 * MB,
    }
    return [f"{name}'s {limit}" for limit, holds in limits.items() if not holds]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="MODEL")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-aoti", action="store_true", help="do not compare compile times")
    parser.add_argument(
        "--exported",
        type=Path,
        help="take NAME/model.trace and NAME/w.safetensors from here; needs no PyTorch",
    )
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        root, peer = options.exported or Path(scratch), {}
        if not options.exported:
            # In a process of its own, since a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                peer = pool.submit(export, options.names, root, not options.no_aoti).result()
        print(
            "| Model | Weights, MB | AOTInductor's build, s | thunderc's, s | Its peak memory, MB"
            " | Library, MB | Workspace, MB | Running, MB | First result, ms |\n| --- |" + " --: |" * 8
        )
        failures = []
        for name in options.names or sorted(trace.parent.name for trace in root.glob("*/model.trace")):
            costs = measure(root / name, options.rounds)
            theirs = f"{peer[name]:.1f}" if name in peer else ""
            print(
                f"| {name} | {costs.weights / MB:.1f} | {theirs} | {costs.compile_seconds:.2f}"
                f" | {costs.compile_bytes / MB:.0f} | {costs.library / MB:.1f} | {costs.workspace / MB:.1f}"
                f" | {costs.running_bytes / MB:.1f} | {costs.first_seconds * 1e3:.1f} |",
                flush=True,
            )
            failures += exceeded(name, costs, peer.get(name))
    if failures:
        print("Over the limit:", ", ".join(failures))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
