"""Times calls through generated headers. Needs a C compiler, and no PyTorch.

    python3 benchmarks/run_time/header_call.py

Each program adds up tensors of eight floats, so nearly all of the time is the call's own; the
kernel's few nanoseconds are not subtracted. The exit status is 1 if a call takes 0.3 us or more.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MAX_NANOSECONDS = 300

MAIN = """
#include "sum.h"
#include <stdio.h>
#include <time.h>

static float data[TENSORS][16];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(void) {
  enum { rounds = 51, calls = 10000 };
  thunderc_context context = {.size = sizeof(context)};
  for (int round = 0; round < rounds; ++round) {
    double start = now();
    for (int call = 0; call < calls; ++call)
      if (sum_call(POINTERS, &context) != THUNDERC_OK)
        return 1;
    printf("%f\\n", (now() - start) / calls);
  }
}
"""


def measure(arguments: int, output: str, folder: Path) -> float:
    """The median time of a call, in nanoseconds."""
    parameters = ", ".join(f'x{index}: "f32[8]"' for index in range(arguments))
    sums = "".join(f"    y = torch.add(y, x{index})\n" for index in range(1, arguments))
    (folder / "sum.trace").write_text(f"def f({parameters}):\n    y = torch.neg(x0)\n{sums}    return (y,)\n")
    pointers = ", ".join(f"data[{index}]" for index in range(arguments + 1))
    (folder / "main.c").write_text(MAIN.replace("TENSORS", str(arguments + 1)).replace("POINTERS", pointers))
    for command in (
        [str(ROOT / "build/bin/thunderc"), "sum.trace", "-o", output, "--header", "sum.h"],
        [
            os.environ.get("CC", "clang-22"),
            "-O2",
            f"-I{ROOT}/include",
            "main.c",
            f"./{output}",
            "-lgomp",
            "-lm",
        ],
    ):
        subprocess.run(command, cwd=folder, check=True)
    times = sorted(map(float, subprocess.check_output(["./a.out"], cwd=folder).split()))
    return times[len(times) // 2]


def main() -> int:
    print("| Tensor arguments | Object, ns | Shared library, ns |\n| --- | --- | --- |")
    worst = 0.0
    with tempfile.TemporaryDirectory() as folder:
        for arguments in (1, 2, 4, 8):
            times = [measure(arguments, output, Path(folder)) for output in ("sum.o", "sum.so")]
            print(f"| {arguments} | {times[0]:.0f} | {times[1]:.0f} |")
            worst = max(worst, *times)
    return 0 if worst < MAX_NANOSECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
