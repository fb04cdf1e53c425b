"""Finding the compiler, and running it."""

import contextlib
import json
import os
import shutil
import subprocess
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ._errors import CompileError


class Refusal(CompileError):
    """The compiler failed on this trace, as opposed to on its flags or for want of a tool."""

    def __init__(self, message: str, places: Sequence[tuple[int, int, str]] = ()) -> None:
        super().__init__(message)
        self.places = places
        """The line, the column and the message of each error that points into the trace."""


def find_compiler() -> str:
    """$THUNDERC if it is set, else the one that came with this package, else the one on the path."""
    # The package is in build/python, or in lib/python3/site-packages or the like below a prefix.
    above = Path(__file__).resolve().parents
    own = [str(above[level] / "bin" / "thunderc") for level in (2, 4) if level < len(above)]
    chosen = os.environ.get("THUNDERC")
    for name in [chosen] if chosen else [*own, "thunderc"]:
        if found := shutil.which(name):
            return found
    raise CompileError(f"cannot find the compiler '{chosen or 'thunderc'}'; set THUNDERC to its path")


def _read_diagnostic(line: str) -> dict[str, Any]:
    """A compiler that dies may print other text."""
    with contextlib.suppress(ValueError):
        if isinstance(diagnostic := json.loads(line), dict):
            return diagnostic
    return {"severity": "error", "message": line, "notes": []}


def _format(diagnostic: dict[str, Any]) -> str:
    place = ":".join(str(diagnostic[key]) for key in ("file", "line", "column") if key in diagnostic)
    head = f"{place or 'thunderc'}: {diagnostic['severity']}: {diagnostic['message']}"
    return "\n".join(filter(None, [head, diagnostic.get("source"), *map(_format, diagnostic["notes"])]))


def run_compiler(trace: str, output: Path, flags: Sequence[str]) -> None:
    command = [find_compiler(), "-", "-o", str(output), *flags, "--diagnostics=json"]
    run = subprocess.run(command, input=trace, capture_output=True, encoding="utf-8", errors="replace")
    diagnostics = list(map(_read_diagnostic, run.stderr.splitlines()))
    if run.returncode == 0:
        # Those with a place are about the trace, which the caller has not written.
        for each in diagnostics:
            if each["severity"] == "warning" and "line" not in each:
                warnings.warn(f"thunderc: {each['message']}", stacklevel=1)
        return
    errors = [each for each in diagnostics if each["severity"] == "error"]
    message = "\n".join(map(_format, errors)) or f"the compiler ended with status {run.returncode}"
    places = [(each["line"], each["column"], each["message"]) for each in errors if "line" in each]
    if places or run.returncode not in (1, 2):
        # The start stands for the trace as a whole.
        raise Refusal(message, [place for place in places if place[:2] != (1, 1)])
    raise CompileError(message)
