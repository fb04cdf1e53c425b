"""Races whole bf16 models beside eager PyTorch and torch.compile, and checks thunderc's results.

    python race_models.py [NAME...]

Every contender compiles in a process of its own, all at once. They are then timed in turn.
"""

import argparse
import contextlib
import multiprocessing
import statistics
import sys
import tempfile
import time
import traceback

import compiling
import networks
import profiling
import thunderc
import torch
from torch.utils._pytree import tree_leaves

INDUCTOR = {"cuda graphs": "reduce-overhead", "max-autotune": "max-autotune"}
PEERS = ["eager", *INDUCTOR]


class GpuTurns:
    """Keeps the processes from disturbing each other's autotuning, and counts what that costs."""

    def __init__(self, lock):
        self.lock, self.waited = lock, 0

    @contextlib.contextmanager
    def take(self):
        start = time.perf_counter()
        with self.lock:
            self.waited += time.perf_counter() - start
            yield
            torch.cuda.synchronize()


def with_inductor(model, arguments, mode, turns):
    from torch._inductor import config
    from torch._inductor.runtime.benchmarking import benchmarker

    # Freezing forgets which arguments are static, and a model that writes to a cache then gets no graph.
    config.freezing, config.compile_threads = not isinstance(model, networks.Llama), 4
    config.max_autotune_report_choices_stats, config.autotune_num_choices_displayed = False, 0
    benchmarker.benchmark_gpu = turns.take()(benchmarker.benchmark_gpu)
    for tensor in tree_leaves(arguments):
        torch._dynamo.mark_static_address(tensor)
    compiled = torch.compile(model, mode=mode, fullgraph=True, dynamic=False)
    compiled(*arguments)
    return lambda: compiled(*arguments)


def with_thunderc(model, arguments, folder):
    inputs, start = compiling.save(model, arguments, folder), time.perf_counter()
    compiling.run_compiler(*inputs, "-o", f"{folder}/model.so")
    seconds = time.perf_counter() - start
    library, flat = thunderc.load(f"{folder}/model.so"), tree_leaves(arguments)
    return lambda: library(*flat)[0], f"({seconds:.1f} s after the export) "


def check(name, run, model, arguments):
    """bf16's own errors are large, so ours are measured beside eager's, against f32."""
    wide, wide_arguments = networks.build(name, "cuda")
    exact = wide.float()(*networks.in_dtype(wide_arguments, torch.float32))
    ours, eager = ((got - exact).norm() / exact.norm() for got in (run(), model(*arguments)))
    assert ours <= 1.5 * eager, f"the error is {ours:.2e}, and eager's {eager:.2e}"
    return f"error {ours:.1e} (eager's {eager:.1e})"


def measure(run):
    """Microseconds for a call that is waited for, and the kernels' times."""
    calls = []
    for _ in range(40):
        start = time.perf_counter()
        run()
        torch.cuda.synchronize()
        calls.append(time.perf_counter() - start)
    call = statistics.median(calls)
    return call * 1e6, profiling.kernel_times([run], head_start=2 * call)[0]


@torch.no_grad()
def contend(name, contender, lock, pipe):
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True
    try:
        turns, remark = GpuTurns(lock), ""
        with turns.take():
            model, arguments = networks.build(name, "cuda")
        turns.waited, start = 0, time.perf_counter()
        if contender == "thunderc":
            with tempfile.TemporaryDirectory() as folder:
                run, remark = with_thunderc(model, arguments, folder)
        elif contender == "eager":
            run = lambda: model(*arguments)  # noqa: E731
        else:
            run = with_inductor(model, arguments, INDUCTOR[contender], turns)
        seconds = time.perf_counter() - start - turns.waited
        with turns.take():
            for _ in range(5):
                run()
            if contender == "thunderc":
                remark += check(name, run, model, arguments)
        pipe.send(f"compiled in {seconds:.0f} s {remark}")
        pipe.recv()
        pipe.send(measure(run))
    except Exception:
        pipe.send(RuntimeError(traceback.format_exc()[-1500:]))


def answer(pipe, seconds):
    """None if there is none in time, or it is an error."""
    try:
        reply = pipe.recv() if pipe.poll(max(seconds, 0)) else RuntimeError("out of time")
    except EOFError:
        reply = RuntimeError("its process ended")
    return print(reply) if isinstance(reply, Exception) else reply


def race(names, contenders, patience, shows_kernels):
    context = multiprocessing.get_context("spawn")
    lock, entries, deadline = context.RLock(), {}, time.monotonic() + patience
    for entry in [(name, contender) for name in names for contender in contenders]:
        ours, theirs = context.Pipe()
        entries[entry] = context.Process(target=contend, args=(*entry, lock, theirs)), ours
        entries[entry][0].start()
        theirs.close()
    remarks = {entry: answer(pipe, deadline - time.monotonic()) for entry, (_, pipe) in entries.items()}
    for entry, (process, _) in entries.items():
        if not remarks[entry]:
            print(*entry, "is out")
            process.kill()

    times = {}
    for (name, contender), (process, pipe) in entries.items():
        if remark := remarks[name, contender]:
            pipe.send("go")
            if measured := answer(pipe, 60):
                call, kernels = measured
                times[name, contender] = call, sum(time for _, time in kernels)
                device = times[name, contender][1]
                print(
                    f"{name:13}{contender:13} call {call:6,.0f} us  device {device:6,.0f} us"
                    f"  {len(kernels):4} kernels  {remark}",
                    flush=True,
                )
                for kernel, (count, total) in profiling.by_name(kernels).items() if shows_kernels else ():
                    print(f"    {count:3} x {total / count:7.1f} us  {kernel[:100]}")
            process.kill()
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help=", ".join(networks.NETWORKS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--patience", type=float, default=450, help="the seconds that compiling may take")
    parser.add_argument("--kernels", action="store_true", help="list each contender's kernels")
    options = parser.parse_args()
    names = options.names or list(networks.NETWORKS)
    compiling.unpack_compiler()
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name(0)}", flush=True)
    times = race(names, ["thunderc", *options.peers], options.patience, options.kernels)

    for column, what in enumerate(["calls", "device time"]):
        speedups = {
            name: min(peers) / times[name, "thunderc"][column]
            for name in names
            if (name, "thunderc") in times
            and (peers := [times[name, peer][column] for peer in PEERS if (name, peer) in times])
        }
        if speedups:
            listed = ", ".join(f"{name} {speedup:.2f}" for name, speedup in speedups.items())
            print(f"{what}: {statistics.geometric_mean(speedups.values()):.2f}x the fastest peer ({listed})")
    return 0 if all((name, "thunderc") in times for name in names) else 1


if __name__ == "__main__":
    sys.exit(main())
