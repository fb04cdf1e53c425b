"""Checks random programs against eager PyTorch, and prints a shrunk trace for each that differs.

PYTHONPATH=build/python:test/python python -m random_programs --count 10000
"""

import argparse
import shlex
import sys
import time

from .check import report, shrink
from .recipes import generate
from .worker import Worker, quieten_torch


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="how many programs")
    parser.add_argument("--flags", type=shlex.split, default=[], help="for thunderc: --flags=-O0")
    parser.add_argument("--most-failures", type=int, default=10, help="stop after this many")
    options = parser.parse_args()
    quieten_torch()

    started = time.monotonic()
    worker = Worker(options.flags)
    count = failures = 0
    while count < options.count and failures < options.most_failures:
        seed = options.seed + count
        program = generate(seed)
        count += 1
        if problem := worker.check(program):
            failures += 1
            print(report(seed, *shrink(program, problem, worker.check)), flush=True)
    print(f"{count} programs, {failures} failures, {time.monotonic() - started:.0f} s")
    return failures > 0


sys.exit(main())
