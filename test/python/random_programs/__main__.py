"""Checks random programs against eager PyTorch, and prints a shrunk trace for each that differs.

PYTHONPATH=build/python:test/python python -m random_programs --count 10000
"""

import argparse
import multiprocessing
import shlex
import sys
import time
import warnings

import torch

from .check import check, report, shrink
from .recipes import generate

SECONDS_PER_PROGRAM = 60
# A process keeps every library that it loads.
PROGRAMS_PER_PROCESS = 200


def isolated(programs, flags):
    """Yields the problem of each program, from a child process. Stops after a crash or a hang."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def work():
        for program in programs:
            sender.send(check(program, flags))
        sender.send(StopIteration)

    child = context.Process(target=work)
    child.start()
    sender.close()
    try:
        while receiver.poll(SECONDS_PER_PROGRAM):
            if (problem := receiver.recv()) is StopIteration:
                return
            yield problem
        yield "hang: no answer"
    except EOFError:
        child.join()
        yield f"crash: exit code {child.exitcode}"
    finally:
        child.kill()
        child.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="how many programs")
    parser.add_argument("--flags", type=shlex.split, default=[], help="for thunderc: --flags=-O0")
    parser.add_argument("--most-failures", type=int, default=10, help="stop after this many")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    # libgomp hangs in the child of a process that has started its threads.
    torch.set_num_threads(1)

    def check_alone(program):
        (problem,) = isolated([program], options.flags)
        return problem

    started = time.monotonic()
    seed, end, failures = options.seed, options.seed + options.count, 0
    while seed < end and failures < options.most_failures:
        seeds = range(seed, min(seed + PROGRAMS_PER_PROCESS, end))
        for problem in isolated(map(generate, seeds), options.flags):
            if problem:
                failures += 1
                print(report(seed, *shrink(generate(seed), problem, check_alone)), flush=True)
            seed += 1
            if failures == options.most_failures:
                break
    print(f"{seed - options.seed} programs, {failures} failures, {time.monotonic() - started:.0f} s")
    return failures > 0


sys.exit(main())
