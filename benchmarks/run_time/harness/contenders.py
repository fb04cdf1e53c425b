"""PyTorch's compilers and thunderc. Each builds a workload, and returns a function that makes one call."""

import ctypes
import functools
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import thunderc
import torch
from torch import Tensor
from torch._inductor import config as inductor_config
from torch._inductor.cpu_vec_isa import pick_vec_isa
from workloads import Program, Tensors

ROOT = Path(__file__).resolve().parents[3]

Runner = Callable[[], Any]
Builder = Callable[[Program, Tensors, Path], Runner]
"""Takes a program, its arguments and a folder. A peer uses the build that it finds there, if any."""


class AsModule(torch.nn.Module):
    def __init__(self, program: Program) -> None:
        super().__init__()
        self.program = program

    def forward(self, *args: Tensor) -> Any:
        return self.program(*args)


@functools.lru_cache(maxsize=1)
def captured(program: Program, args: Tensors) -> torch.export.ExportedProgram:
    return torch.export.export(AsModule(program), args)


def require_vectorised_inductor() -> None:
    """Some PyTorch builds leave SLEEF unlinked, and Inductor then silently emits scalar code."""
    sleef = Path(sys.prefix, "lib/libsleef.so")
    if sleef.exists():
        os.environ["LD_PRELOAD"] = str(sleef)
        ctypes.CDLL(str(sleef), ctypes.RTLD_GLOBAL)
    if not pick_vec_isa():
        sys.exit("Inductor finds no vector instructions here, so the race would be unfair")


def inductor(program: Program, args: Tensors, folder: Path) -> Runner:
    torch.compiler.reset()
    compiled = torch.compile(program, fullgraph=True, dynamic=False, options={"freezing": True})
    with inductor_config.patch(freezing=True):
        compiled(*args)
    return lambda: compiled(*args)


def aot_inductor(program: Program, args: Tensors, folder: Path) -> Runner:
    package = folder / "model.pt2"
    if not package.exists():
        torch._inductor.aoti_compile_and_package(
            captured(program, args), package_path=str(package), inductor_configs={"freezing": True}
        )
    loader = torch._inductor.aoti_load_package(str(package)).loader
    return lambda: loader.run(list(args))


def compiled_trace(trace: Path, args: Tensors, scratch: Path, *flags: str | Path) -> Runner:
    subprocess.run([ROOT / "build/bin/thunderc", trace, *flags, "-o", scratch / "out.so"], check=True)
    compiled = thunderc.load(scratch / "out.so")
    return lambda: compiled(*args)


def export(program: Program, args: Tensors, folder: Path) -> None:
    """Writes model.trace and w.safetensors, as a user would."""
    _, weights = thunderc.save(captured(program, args), folder)
    weights.rename(folder / "w.safetensors")
