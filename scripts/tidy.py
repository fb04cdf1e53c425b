"""Runs clang-tidy on every source of an up-to-date build.

    tidy.py CACHE_FOLDER [SOURCE...]

A source that passed is not checked again until it, one of our headers that it includes, its flags or
the checks change. Most of a run goes into walking MLIR's headers, so the sources of one folder are
joined and checked together.
"""

import bisect
import hashlib
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
MAX_JOINED = 20
# This makes readability-duplicate-include start afresh.
SEPARATOR = "#define THUNDERC_NEXT_SOURCE\n#undef THUNDERC_NEXT_SOURCE\n"


def included_files() -> dict[Path, set[Path]]:
    """For each source, the files below the root that compiling it read."""
    included: dict[Path, set[Path]] = {}
    log = subprocess.check_output(["ninja", "-C", BUILD, "-t", "deps"], text=True)
    for record in log.split("\n\n"):
        names = [line.strip() for line in record.splitlines()[1:]]
        files = [(BUILD / name).resolve() for name in names if not name.startswith("/usr/")]
        ours = [file for file in files if file.is_relative_to(ROOT) and file.suffix != ".pch"]
        if ours:
            included.setdefault(ours[0], set()).update(ours)
    return included


def check(sources: list[Path]) -> list[Path]:
    """Prints the findings in sources that have the same flags, and returns those that pass."""
    texts = [source.read_text() + SEPARATOR for source in sources]
    starts = [0, *itertools.accumulate(text.count("\n") for text in texts[:-1])]
    with tempfile.TemporaryDirectory() as folder:
        # The joined text stands in for the first source, and so gets its flags and its settings.
        joined, overlay = Path(folder, "joined"), Path(folder, "overlay")
        joined.write_text("".join(texts))
        entry = {"name": str(sources[0]), "type": "file", "external-contents": str(joined)}
        overlay.write_text(json.dumps({"version": 0, "use-external-names": False, "roots": [entry]}))
        command = ["clang-tidy-22", "--quiet", "-p", str(BUILD), f"--vfsoverlay={overlay}", str(sources[0])]
        run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode == 0:
        return sources

    def locate(line: str) -> tuple[Path, int]:
        index = bisect.bisect_left(starts, int(line)) - 1
        return sources[index], int(line) - starts[index]

    place = re.escape(str(sources[0])) + r":(\d+)"
    if len(sources) > 1 and "[clang-diagnostic-error]" in run.stdout:
        # Private names have met. The sources with errors are tried apart from the others.
        later = {locate(line)[0] for line in re.findall(place + r":\d+: error", run.stdout)} - {sources[0]}
        later = later or set(sources[len(sources) // 2 :])
        return check([source for source in sources if source not in later]) + check(sorted(later))
    print(re.sub(place, lambda at: "{}:{}".format(*locate(at[1])), run.stdout or run.stderr), flush=True)
    return []


def main() -> int:
    cache = Path(sys.argv[1])
    cache.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output(["clang-tidy-22", "--version"], text=True)
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    flags = {Path(entry["file"]).resolve(): entry["command"].partition(" -o ")[0] for entry in entries}
    sources = [Path(name).resolve() for name in sys.argv[2:]]
    sources = sources or [source for source in flags if not source.is_relative_to(BUILD)]
    included = included_files()

    def mark_of(source: Path) -> Path:
        digest = hashlib.sha256((version + flags[source].replace(str(ROOT), "")).encode())
        settings = [folder / ".clang-tidy" for folder in source.parents if folder.is_relative_to(ROOT)]
        for file in settings + sorted(included[source]):
            digest.update(file.read_bytes() if file.exists() else b"")
        return cache / digest.hexdigest()

    marks = {source: mark_of(source) for source in sources}
    alike: dict[tuple[Path, str], list[Path]] = {}
    for source in sorted(source for source in sources if not marks[source].exists()):
        alike.setdefault((source.parent, flags[source]), []).append(source)
    batches = [each[k : k + MAX_JOINED] for each in alike.values() for k in range(0, len(each), MAX_JOINED)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for source in itertools.chain.from_iterable(pool.map(check, sorted(batches, key=len, reverse=True))):
            marks[source].touch()
    passed = sum(mark.exists() for mark in marks.values())
    print(f"clang-tidy: {passed} of {len(sources)} sources pass")
    return 0 if passed == len(sources) else 1


if __name__ == "__main__":
    sys.exit(main())
