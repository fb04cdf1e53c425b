"""Times the benchmarks' kernels on a GPU, beside eager PyTorch and torch.compile."""

import statistics
import time

import torch
from checks import GPU, expect_same, load
from torch.utils._pytree import tree_leaves

# Later kernels go without torch.compile, so that a slow machine still finishes in ten minutes.
SECONDS_FOR_COMPILING = 420
# Less than this may stay in the cache, and says nothing about bandwidth.
LARGE_BYTES = 1 << 27


def seconds_per_call(run, calls):
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        run()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def take_turns(runners, rounds):
    """Median seconds a call, from batches of about 50 ms that include the launches."""
    calls = {name: int(0.05 / seconds_per_call(run, 2)) + 1 for name, run in runners.items()}
    turns = [
        {name: seconds_per_call(run, calls[name]) for name, run in runners.items()} for _ in range(rounds)
    ]
    return {name: statistics.median(turn[name] for turn in turns) for name in runners}


def with_inductor(program, arguments):
    """None where torch.compile does not work, as without Triton or a C compiler."""
    try:
        torch.compiler.reset()
        compiled = torch.compile(program, fullgraph=True, dynamic=False)
        compiled(*arguments)
    except Exception as error:
        print(f"  torch.compile is out: {str(error)[:200]!r}")
        return None
    return lambda: compiled(*arguments)


class Race:
    def __init__(self, rounds, use_inductor):
        self.rounds = rounds
        self.deadline = time.monotonic() + (SECONDS_FOR_COMPILING if use_inductor else 0)
        self.speedups, self.shares = [], []

    def run(self, name, program, make):
        """Raises if thunderc's results are not eager's."""
        compiled, arguments = load(name), [argument.to(GPU) for argument in make()]
        results = compiled(*arguments)
        expect_same(results, program(*arguments))
        traffic = sum(tensor.nbytes for tensor in tree_leaves((arguments, results)))
        source, target = torch.empty(2, traffic // 2, dtype=torch.uint8, device=GPU)
        runners = {
            "thunderc": lambda: compiled(*arguments),
            "eager": lambda: program(*arguments),
            "copy": lambda: target.copy_(source),
        }
        if time.monotonic() < self.deadline and (inductor := with_inductor(program, arguments)):
            runners["torch.compile"] = inductor
        times = take_turns(runners, self.rounds)

        row = [f"{who} {seconds * 1e6:,.1f} us" for who, seconds in times.items()]
        if traffic >= LARGE_BYTES:
            self.shares.append(times["copy"] / times["thunderc"])
            row.append(f"{traffic / times['thunderc'] / 1e9:,.0f} GB/s, {self.shares[-1]:.0%} of the copy")
        if "torch.compile" in times:
            self.speedups.append(times["torch.compile"] / times["thunderc"])
            row.append(f"=> {self.speedups[-1]:.2f}x")
        return "  ".join(row)

    def summarise(self):
        if self.shares:
            reached = sum(share >= 0.85 for share in self.shares)
            print(f"{reached} of {len(self.shares)} large kernels reach 85% of a copy's bandwidth")
        if self.speedups:
            mean = statistics.geometric_mean(self.speedups)
            print(f"over torch.compile, on {len(self.speedups)} kernels: geomean {mean:.2f}x")
