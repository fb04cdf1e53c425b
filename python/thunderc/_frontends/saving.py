"""Writes an exported program as the two files that the compiler reads."""

import os
import shutil
import tempfile
from pathlib import Path

from torch.export import ExportedProgram

from .._compiler import run_compiler
from .contract import print_program
from .decomposing import offer
from .graphs import declare_operators
from .nodes import CPU
from .options import Options
from .weights import weights_of, write_safetensors


def keep(trace: str, weights: Path, folder: Path) -> tuple[Path, Path]:
    """Writes the trace into the folder, and moves the weights there."""
    paths = folder / "model.trace", folder / "weights.safetensors"
    paths[0].write_text(trace, encoding="utf-8")
    shutil.move(weights, paths[1])
    return paths


def save_program(program: ExportedProgram, folder: Path) -> tuple[Path, Path]:
    def write(program: ExportedProgram) -> tuple[Path, Path]:
        trace = print_program(program, comments=True)
        flags = declare_operators(program.graph_module)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            weights = Path(scratch, "weights.safetensors")
            write_safetensors(weights_of(program, lambda: Options().load(trace, CPU, flags)), weights)
            run_compiler(trace, Path(os.devnull), ["--emit=kernels", "--weights", str(weights), *flags])
            return keep(trace, weights, folder)

    folder.mkdir(parents=True, exist_ok=True)
    return offer(program, write)
