"""Reports what compiling costs and what it makes, as a Markdown table. Needs no PyTorch.

    python3 benchmarks/compile_time/footprint.py [TRACE...]

Each trace is compiled several times, each from another folder with an empty environment. The exit
status is 1 if the libraries differ.
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]


class Compilation(NamedTuple):
    seconds: float
    peak_bytes: int
    library: bytes
    needed: list[str]


def compile_once(trace: Path) -> Compilation:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(trace, folder)
        start = time.perf_counter()
        command = [str(ROOT / "build/bin/thunderc"), trace.name, "-o", "out.so"]
        process = subprocess.Popen(command, cwd=folder, env={})
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"{trace} does not compile")
        library = Path(folder, "out.so")
        needed = subprocess.check_output(["llvm-readelf-22", "--needed-libs", library], text=True)
        return Compilation(
            seconds, usage.ru_maxrss * 1024, library.read_bytes(), re.findall(r"(lib\w+)\.so", needed)
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "traces", nargs="*", type=Path, default=sorted((ROOT / "benchmarks/traces").glob("*.trace"))
    )
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    print("| Trace | Compile, ms | Peak memory, MB | Library, KB | Needs |\n| --- | --: | --: | --: | --- |")
    differing = []
    for trace in options.traces:
        runs = [compile_once(trace) for _ in range(options.rounds)]
        print(
            f"| {trace.stem} | {statistics.median(run.seconds for run in runs) * 1e3:.0f}"
            f" | {max(run.peak_bytes for run in runs) / 1e6:.0f}"
            f" | {len(runs[0].library) / 1e3:.0f} | {', '.join(runs[0].needed)} |",
            flush=True,
        )
        if any(run.library != runs[0].library for run in runs):
            differing.append(trace.stem)
    if differing:
        print("Not reproducible:", *differing)
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
