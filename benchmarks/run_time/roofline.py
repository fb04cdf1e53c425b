"""Measures this machine's limits. Alone, it prints them.

    scripts/python benchmarks/run_time/roofline.py

A workload's limit is the longer of two times: that of its arithmetic at the peak of multiply-adds, and that
of a loop which only reads and writes as many bytes, with plain or streaming stores, whichever is faster.
The loop's bytes fit the same cache level as the workload's, and it is timed along with the contenders.
"""

import ctypes
import functools
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from harness.timing import time_interleaved

HERE = Path(__file__).resolve().parent
# Small buffers are passed over until this much has moved, so that starting the threads does not count.
MIN_BYTES = 1 << 25
STORES = {"plain": False, "streaming": True}


def compile_c(source: str, output: Path, *flags: str) -> Path:
    command = [os.environ.get("CC", "gcc"), "-O2", "-march=native", "-ffp-contract=fast", "-fopenmp", *flags]
    subprocess.run([*command, HERE / "c" / source, "-o", output], check=True)
    return output


def measure_peak(scratch: Path) -> float:
    """In GFLOP/s, for float32."""
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    return float(subprocess.check_output([compile_c("peak.c", scratch / "peak")], env=os.environ | threads))


@functools.cache
def move_function() -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        move = ctypes.CDLL(compile_c("bandwidth.c", Path(scratch, "bandwidth.so"), "-shared", "-fPIC")).move
    move.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t, ctypes.c_bool, ctypes.c_size_t]
    return move


class Traffic:
    """The loops that move so many bytes."""

    def __init__(self, read: int, written: int) -> None:
        self.passes = -(-MIN_BYTES // (read + written))
        self.buffer = torch.ones(read + written, dtype=torch.uint8)
        self.runners: dict[str, Callable[[], object]] = {
            name: functools.partial(move_function(), self.buffer.data_ptr(), read, written, way, self.passes)
            for name, way in STORES.items()
        }

    def take_seconds(self, times: dict[str, float]) -> dict[str, float]:
        """Removes the loops from the measured times, and returns the seconds for one pass of each."""
        return {name: times.pop(name) / self.passes for name in STORES}


def cache_sizes() -> dict[str, int]:
    """The bytes at each level, over the caches of the CPUs that this process may use."""
    caches: dict[str, dict[str, int]] = {}
    for cpu in sorted(os.sched_getaffinity(0))[: torch.get_num_threads()]:
        for cache in sorted(Path(f"/sys/devices/system/cpu/cpu{cpu}/cache").glob("index*")):
            kind, level, size, sharers = (
                (cache / name).read_text().strip() for name in ("type", "level", "size", "shared_cpu_list")
            )
            if kind != "Instruction":
                caches.setdefault(f"L{level}", {})[sharers] = int(size.removesuffix("K")) << 10
    return {level: sum(sizes.values()) for level, sizes in caches.items()}


def bandwidths(size: int, rounds: int) -> dict[str, float]:
    """In GB/s: of reading alone, and of reading half and writing half with each kind of store."""
    reading, copying = Traffic(size, 0), Traffic(size // 2, size // 2)
    times = time_interleaved({"read": reading.runners["plain"], **copying.runners}, rounds)
    seconds = {"read": times["read"] / reading.passes, **copying.take_seconds(times)}
    return {name: size / time / 1e9 for name, time in seconds.items()}


def describe_machine(rounds: int) -> dict[str, Any]:
    caches = cache_sizes()
    sizes = {level: size // 2 for level, size in caches.items()} | {"memory": 8 * max(caches.values())}
    with tempfile.TemporaryDirectory() as scratch:
        peak = measure_peak(Path(scratch))
    return {
        "cpu": re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0],
        "threads": torch.get_num_threads(),
        "caches": caches,
        "gflops": peak,
        "levels": {level: {"bytes": size, **bandwidths(size, rounds)} for level, size in sizes.items()},
    }


if __name__ == "__main__":
    print(json.dumps(describe_machine(rounds=5), indent=2))
