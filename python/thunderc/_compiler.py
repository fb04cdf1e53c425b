"""Finding the compiler, and running it."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ._errors import CompileError
from ._native import Function


class Refusal(CompileError):
    """The compiler failed on this trace, as opposed to on its flags or for want of a tool."""

    @property
    def places(self) -> list[tuple[int, int, str]]:
        """The line, the column and the message of each error that points into the trace."""
        errors = re.findall(r"^<stdin>:(\d+):(\d+): error: (.*)", str(self), re.MULTILINE)
        return [
            (int(line), int(column), text) for line, column, text in errors if (line, column) != ("1", "1")
        ]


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


def run_compiler(trace: str, library: Path, flags: Sequence[str]) -> None:
    command = [find_compiler(), "-", "-o", str(library), *flags]
    run = subprocess.run(command, input=trace, capture_output=True, encoding="utf-8", errors="replace")
    if run.returncode != 0:
        crashed = run.returncode not in (1, 2)
        kind = Refusal if crashed or "<stdin>:" in run.stderr else CompileError
        raise kind(run.stderr.strip() or f"the compiler ended with status {run.returncode}")


def compile_trace(trace: str, flags: Sequence[str] = (), threads: int = 0) -> Function:
    """Compiles the text of a trace, and loads the library. No file is left behind."""
    with tempfile.TemporaryDirectory(prefix="thunderc-") as folder:
        library = Path(folder) / "library.so"
        run_compiler(trace, library, flags)
        return Function(library, threads)
