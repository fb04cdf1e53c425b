"""Writes the programs of test_instructions.py into a folder, each beside what it should print."""

import sys
from itertools import product
from pathlib import Path

from quantized.test_instructions import CASES, X86, build

for case, cpu in product(CASES, X86):
    folder = Path(sys.argv[1], f"{cpu}-{case}")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "expected").write_text(build(folder, case, "--cpu", cpu)[0])
