"""Times a batch of traces beside a shell loop over them. Needs no PyTorch.

    python3 benchmarks/compile_time/batch.py FOLDER [--count 500] [--jobs 2]

The traces are spread evenly over those below FOLDER. The exit status is 1 if the batch takes more
than half the loop's time, or if the two write different libraries.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

THUNDERC = Path(__file__).resolve().parents[2] / "build/bin/thunderc"
LOOP = 'for trace in "$@"; do name=${trace##*/}; "$0" "$trace" -o "loop/${name%.*}.so"; done'


def timed(command: list[str], folder: Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, stderr=subprocess.DEVNULL, check=False)
    return time.perf_counter() - start


def libraries(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob("*.so")}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    found = sorted(
        {path.name: str(path.resolve()) for path in sorted(options.folder.rglob("*.trace"))}.values()
    )
    count = min(options.count, len(found))
    if count == 0:
        parser.error(f"no traces below {options.folder}")
    traces = [found[index * len(found) // count] for index in range(count)]

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "loop").mkdir()
        command = [str(THUNDERC), *traces, "-o", "batch/", f"-j{options.jobs}"]
        loop = timed(["bash", "-c", LOOP, str(THUNDERC), *traces], folder)
        batch, again = timed(command, folder), timed(command, folder)
        written = libraries(folder / "batch")
        same = written == libraries(folder / "loop")

    print(f"{count} traces, {len(written)} libraries, {'the same' if same else 'DIFFERENT'} bytes\n")
    print("| Way | Seconds | Of the loop's time |\n| --- | --- | --- |")
    for way, seconds in (("Shell loop", loop), (f"`-j{options.jobs}`", batch), ("Again, up to date", again)):
        print(f"| {way} | {seconds:.2f} | {seconds / loop:.2f} |")
    return 0 if same and written and batch <= loop / 2 else 1


if __name__ == "__main__":
    sys.exit(main())
