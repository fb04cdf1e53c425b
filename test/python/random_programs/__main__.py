"""Checks random programs against eager PyTorch, and prints a shrunk trace for each that differs.

PYTHONPATH=build/python:test/python python -m random_programs --count 10000
"""

import argparse
import os
import shlex
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from .check import report, shrink
from .recipes import generate
from .worker import Worker, quieten_torch


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="how many programs")
    parser.add_argument("--flags", type=shlex.split, default=[], help="for thunderc: --flags=-O0")
    parser.add_argument("--most-failures", type=int, default=10, help="stop after this many")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="how many at a time")
    options = parser.parse_args()
    quieten_torch()

    started = time.monotonic()
    seeds = iter(range(options.seed, options.seed + options.count))
    checked, failed = [], []

    def work():
        worker = Worker(options.flags)
        while len(failed) < options.most_failures and (seed := next(seeds, None)) is not None:
            checked.append(seed)
            if problem := worker.check(seed):
                failed.append(seed)
                # Shrinking may drift to another problem of the same kind.
                print(f"# seed {seed}, before shrinking: {problem}", flush=True)
                print(report(seed, *shrink(generate(seed), problem, worker.check)), flush=True)

    with ThreadPoolExecutor(options.jobs) as pool:
        for job in [pool.submit(work) for _ in range(options.jobs)]:
            job.result()
    print(f"{len(checked)} programs, {len(failed)} failures, {time.monotonic() - started:.0f} s")
    return bool(failed)


sys.exit(main())
