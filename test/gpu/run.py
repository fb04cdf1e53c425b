"""Checks the bundle's libraries against eager PyTorch on the first GPU, then times them.

    python run.py
    compute-sanitizer python run.py --no-race

The exit status says whether every result was right. Times are only reported.
"""

import argparse
import functools
import sys
import traceback

import checks
import timing
import torch


def attempt(name, task):
    torch.manual_seed(0)
    try:
        print(f"ok     {name:22}{task() or ''}".rstrip(), flush=True)
    except Exception:
        print(f"FAILED {name}\n{traceback.format_exc()}", flush=True)
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help="only these checks and kernels")
    parser.add_argument("--no-race", action="store_true", help="only the checks")
    parser.add_argument("--no-inductor", action="store_true", help="race without torch.compile")
    parser.add_argument("--graphs", action="store_true", help="time replays of CUDA graphs, not calls")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    if not torch.cuda.device_count():
        sys.exit("error: this PyTorch finds no CUDA device")
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name(0)}")
    # thunderc multiplies in full f32 unless told otherwise, and PyTorch's convolutions do not.
    torch.backends.cudnn.allow_tf32 = False

    tasks = checks.all_checks()
    race = timing.Race(options.rounds, not options.no_inductor, options.graphs)
    if not options.no_race:
        tasks |= {name: functools.partial(race.run, name) for name in timing.RACED}
    if unknown := set(options.names) - set(tasks):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")

    names = options.names or list(tasks)
    if not options.no_inductor:
        timing.build_inductor_versions([name for name in names if name in timing.RACED])
    passed = [attempt(name, tasks[name]) for name in names]
    race.summarise()
    print(f"{sum(passed)} of {len(passed)} passed")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
