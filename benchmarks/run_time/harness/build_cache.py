"""Keeps a peer's build, or its failure, for later runs."""

import json
import os
import shutil
import time
from pathlib import Path
from typing import Any

from workloads import Workload

from harness.contenders import Builder, Runner


def processor_seconds() -> float:
    return sum(os.times()[:4])


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0][:200]


def build(
    builder: Builder, workload: Workload, folder: Path, key: str
) -> tuple[Runner | None, dict[str, Any]]:
    """Builds in `folder`, or loads what is there if it was built with the same `key`.

    Returns the runner, if any, and a record: the seconds of the cold build, or why the peer is out.
    """
    stamp = folder / "build.json"
    record = json.loads(stamp.read_text()) if stamp.exists() else {}
    is_kept = record.pop("key", None) == key
    if not is_kept:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
    elif "out" in record:
        return None, record | {"kept": True}

    wall, processor = time.perf_counter(), processor_seconds()
    try:
        runner = builder(*workload, folder)
        # Time spent waiting for a busy machine is not the peer's.
        outcome: dict[str, Any] = {"build": min(time.perf_counter() - wall, processor_seconds() - processor)}
    except Exception as error:
        runner, outcome = None, {"out": first_line(error)}
    if is_kept:
        return runner, outcome | record | {"kept": True}
    stamp.write_text(json.dumps(outcome | {"key": key}))
    return runner, outcome
