"""Checks and times CPU libraries on one core, on four and on all of this machine's, beside eager PyTorch.

The models that transformers defines are left out where it is not installed.
"""

import importlib.util
import multiprocessing
import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import compiling
import thunderc
import torch
import workloads
from compiling import Program
from torch.utils._pytree import tree_leaves

MODELS = workloads.MODELS if importlib.util.find_spec("transformers") else {}


def build(name):
    torch.manual_seed(0)
    return (workloads.KERNELS | MODELS)[name]()


def compile_for_cpu(name, folder):
    program, arguments = build(name)
    trace, *weights = compiling.save(program if name in MODELS else Program(program), arguments, folder)
    flags = weights if name in MODELS else []
    subprocess.run([os.environ["THUNDERC"], trace, *flags, "-o", folder / "model.so"], check=True)
    return folder / "model.so"


def microseconds(function, arguments):
    """The median of the calls in a tenth of a second, or of three, after one to warm up."""
    function(*arguments)
    times, end = [], time.perf_counter() + 0.1
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


@torch.no_grad()
def race(name, path, counts):
    """Returns the speedup over eager for each number of threads."""
    program, arguments = build(name)
    library, rows, results = thunderc.load(path), [], []
    for count in counts:
        torch.set_num_threads(count)
        results.append(tree_leaves(library(*(x.clone() for x in arguments))))
        rows.append([microseconds(each, [x.clone() for x in arguments]) for each in (library, program)])
    for want, first, *others in zip(tree_leaves(program(*arguments)), *results, strict=True):
        assert all(torch.equal(first, other) for other in others), "the bits depend on the threads"
        bound = 100 * torch.finfo(want.dtype).eps if want.element_size() > 2 else torch.finfo(want.dtype).eps
        assert (first - want).double().norm() <= bound * want.double().norm(), f"{name} differs from eager"
    print(f"{name:22}", *(f"{ours:10,.0f} /{eager:9,.0f}" for ours, eager in rows), flush=True)
    return [eager / ours for ours, eager in rows]


def main():
    compiling.unpack_compiler()
    cores, names = len(os.sched_getaffinity(0)), [*workloads.KERNELS, *MODELS]
    counts = sorted({1, min(4, cores), cores})
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(cores, multiprocessing.get_context("spawn")) as pool:
            paths = list(pool.map(compile_for_cpu, names, [Path(folder, name) for name in names]))
        print(f"{'thunderc / eager, us':22}", *(f"{count:13} threads" for count in counts))
        speedups = [race(name, path, counts) for name, path in zip(names, paths, strict=True)]
    means = (statistics.geometric_mean(column) for column in zip(*speedups, strict=True))
    print(f"{'geometric mean':22}", *(f"{mean:20.2f}x" for mean in means))


if __name__ == "__main__":
    main()
