"""Runs clang-tidy on every source of an up-to-date build.

    tidy.py CACHE_FOLDER [SOURCE...]

A source that passed is not checked again until it, one of our headers that it includes, its flags or
the checks change.
"""

import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"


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


def main() -> int:
    cache = Path(sys.argv[1])
    cache.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output(["clang-tidy-22", "--version"], text=True)
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in entries}
    sources = [Path(name).resolve() for name in sys.argv[2:]]
    sources = sources or [source for source in commands if not source.is_relative_to(BUILD)]
    included = included_files()

    def passes(source: Path) -> bool:
        digest = hashlib.sha256((version + commands[source].replace(str(ROOT), "")).encode())
        settings = [folder / ".clang-tidy" for folder in source.parents if folder.is_relative_to(ROOT)]
        for file in settings + sorted(included[source]):
            digest.update(file.read_bytes() if file.exists() else b"")
        mark = cache / digest.hexdigest()
        if mark.exists():
            return True
        run = subprocess.run(
            ["clang-tidy-22", "--quiet", "-p", BUILD, source], capture_output=True, text=True
        )
        if run.returncode:
            print(run.stdout or run.stderr, flush=True)
        else:
            mark.touch()
        return run.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = sum(pool.map(passes, sources))
    print(f"clang-tidy: {passed} of {len(sources)} sources pass")
    return 0 if passed == len(sources) else 1


if __name__ == "__main__":
    sys.exit(main())
