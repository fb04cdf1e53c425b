"""The ways to run a workload. Each builds it, and returns a function that makes one call."""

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
from workloads import Tensors

HERE = Path(__file__).resolve().parent

Program = Callable[..., Any]
Runner = Callable[[], Any]
Builder = Callable[[Program, Tensors, Path], Runner]
"""Takes a program, its arguments and a scratch folder."""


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


def inductor(program: Program, args: Tensors, scratch: Path) -> Runner:
    torch.compiler.reset()
    compiled = torch.compile(program, fullgraph=True, dynamic=False, options={"freezing": True})
    with inductor_config.patch(freezing=True):
        compiled(*args)
    return lambda: compiled(*args)


def aot_inductor(program: Program, args: Tensors, scratch: Path) -> Runner:
    package = torch._inductor.aoti_compile_and_package(
        captured(program, args), package_path=str(scratch / "model.pt2"), inductor_configs={"freezing": True}
    )
    loader = torch._inductor.aoti_load_package(package).loader
    return lambda: loader.run(list(args))


def onnx_runtime(program: Program, args: Tensors, scratch: Path) -> Runner:
    import onnxruntime

    model = str(scratch / "model.onnx")
    torch.onnx.export(AsModule(program).eval(), args, model, dynamo=True, opset_version=20, verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(model, options)
    feed = {port.name: arg.numpy() for port, arg in zip(session.get_inputs(), args, strict=True)}
    return lambda: session.run(None, feed)


PEERS: dict[str, Builder] = {"inductor": inductor, "aoti": aot_inductor, "ort": onnx_runtime}


def compiled_trace(trace: Path, args: Tensors, scratch: Path, *flags: str | Path) -> Runner:
    subprocess.run([HERE.parent / "build/bin/thunderc", trace, *flags, "-o", scratch / "out.so"], check=True)
    compiled = thunderc.load(scratch / "out.so")
    return lambda: compiled(*args)


def thunderc_kernel(program: Program, args: Tensors, scratch: Path) -> Runner:
    return compiled_trace(HERE / "traces" / f"{program.__name__}.trace", args, scratch)


def export(program: Program, args: Tensors, folder: Path) -> None:
    """Writes model.trace and w.safetensors, as a user would."""
    _, weights = thunderc.save(captured(program, args), folder)
    weights.rename(folder / "w.safetensors")


def thunderc_model(program: Program, args: Tensors, scratch: Path) -> Runner:
    export(program, args, scratch)
    return compiled_trace(scratch / "model.trace", args, scratch, "--weights", scratch / "w.safetensors")
