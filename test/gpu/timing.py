"""Times programs on a GPU, beside eager PyTorch and torch.compile."""

import multiprocessing
import os
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import programs
import shapes
import thunderc
import torch
from checks import GPU, expect_same, load, path_of
from torch.utils._pytree import tree_leaves

KERNELS = programs.kernels(int(Path(__file__).with_name("scale.txt").read_text()))
RACED = KERNELS | {name: shape for name, shape in shapes.SHAPES.items() if path_of(name).exists()}
# Less than this may stay in the cache, and says nothing about bandwidth.
LARGE_BYTES = 1 << 27
# Each takes some gigabytes of the GPU's memory.
MAX_BUILDERS = 14


def seconds_per_call(run, calls):
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        run()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def take_turns(runners, rounds):
    """Median seconds a call, from batches of about 10 ms that include the launches."""
    calls = {name: int(0.01 / seconds_per_call(run, 2)) + 1 for name, run in runners.items()}
    turns = [
        {name: seconds_per_call(run, calls[name]) for name, run in runners.items()} for _ in range(rounds)
    ]
    return {name: statistics.median(turn[name] for turn in turns) for name in runners}


def as_graphs(runners):
    """Replays leave out the host's part of a call. A call that waits for the GPU cannot be captured."""
    graphs = {name: torch.cuda.CUDAGraph() for name in runners}
    for name, run in runners.items():
        with torch.cuda.graph(graphs[name]):
            try:
                run()
            except thunderc.DeviceError:
                return None
    return {name: graph.replay for name, graph in graphs.items()}


def prepare(name):
    program, make = RACED[name]
    with GPU:
        return program, make()


def with_inductor(program, arguments):
    """None where torch.compile does not work, as without Triton or a C compiler."""
    # A choice of block sizes is not kept, because builders that share the GPU disturb each other's timings.
    options = {"autotune_local_cache": False, "compile_threads": 1}
    try:
        torch.compiler.reset()
        compiled = torch.compile(lambda *args: program(*args), fullgraph=True, dynamic=False, options=options)
        compiled(*arguments)
    except Exception as error:
        print(f"  torch.compile is out: {str(error)[:200]!r}")
        return None
    return lambda: compiled(*arguments)


def fill_inductor_cache(name):
    with_inductor(*prepare(name))
    torch.cuda.empty_cache()


def build_inductor_versions(names):
    if not names:
        return
    builders = min(len(names), len(os.sched_getaffinity(0)), MAX_BUILDERS)
    with ProcessPoolExecutor(builders, multiprocessing.get_context("spawn")) as pool:
        for name in names:
            pool.submit(fill_inductor_cache, name)


class Race:
    def __init__(self, rounds, use_inductor, use_graphs):
        self.rounds, self.use_inductor, self.use_graphs = rounds, use_inductor, use_graphs
        self.speedups, self.shares = {}, {}

    def run(self, name):
        """Raises if thunderc's results are not eager's."""
        compiled, (program, arguments) = load(name), prepare(name)
        results = compiled(*arguments)
        expect_same(results, program(*arguments))
        traffic = sum(tensor.nbytes for tensor in tree_leaves((arguments, results)))
        source, target = (torch.empty(traffic // 2, dtype=torch.uint8, device=GPU) for _ in range(2))
        runners = {
            "thunderc": lambda: compiled(*arguments),
            "eager": lambda: program(*arguments),
            "copy": lambda: target.copy_(source),
        }
        if self.use_inductor and (inductor := with_inductor(program, arguments)):
            runners["torch.compile"] = inductor
        if self.use_graphs and not (runners := as_graphs(runners)):
            return "cannot be captured"
        times = take_turns(runners, self.rounds)

        row = [f"{who} {seconds * 1e6:,.1f} us" for who, seconds in times.items()]
        if traffic >= LARGE_BYTES:
            self.shares[name] = times["copy"] / times["thunderc"]
            row.append(f"{traffic / times['thunderc'] / 1e9:,.0f} GB/s, {self.shares[name]:.0%} of the copy")
        if "torch.compile" in times:
            self.speedups[name] = times["torch.compile"] / times["thunderc"]
            row.append(f"=> {self.speedups[name]:.2f}x")
        return "  ".join(row)

    def summarise(self):
        for group, names in {"kernels": KERNELS, "other shapes": shapes.SHAPES}.items():
            if shares := [self.shares[name] for name in names if name in self.shares]:
                reached = sum(share >= 0.85 for share in shares)
                print(f"{reached} of {len(shares)} large {group} reach 85% of a copy's bandwidth")
            if speedups := [self.speedups[name] for name in names if name in self.speedups]:
                mean = statistics.geometric_mean(speedups)
                print(f"over torch.compile, on {len(speedups)} {group}: geomean {mean:.2f}x")
