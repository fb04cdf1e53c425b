"""Long work shows its progress on a terminal, and nowhere else."""

import contextlib
import os
import pty
import re
import subprocess

from conftest import COMPILER, ROOT


def test_a_terminal_sees_progress_and_then_a_clear_line(tmp_path):
    # Each trial takes half a second at least, however fast the machine is.
    command = [COMPILER, ROOT / "examples/mlp.trace", "--tune", "tuning", "-o", "mlp.so"]
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, cwd=tmp_path, stderr=theirs) as compiler:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError), open(ours, "rb", 0) as terminal:
            while piece := terminal.read(1000):
                shown += piece
    assert compiler.returncode == 0
    assert re.match(rb"(\r\033\[Ktuning: \d+ of \d+, \d+ s)+\r\033\[K[^\r]*note", shown), shown
    assert b"\r" not in subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stderr
