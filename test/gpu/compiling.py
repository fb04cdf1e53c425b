"""Compiles on the machine that has the GPU, with the bundle's copy of thunderc and the CUDA Toolkit there."""

import os
import subprocess
import tarfile
from pathlib import Path

import thunderc
import torch

HERE = Path(__file__).resolve().parent


class Program(torch.nn.Module):
    """A function as a module. It takes the weights after its arguments."""

    def __init__(self, function, weights=()):
        super().__init__()
        self.function = function
        self.weights = torch.nn.ParameterList(torch.nn.Parameter(w, requires_grad=False) for w in weights)

    def forward(self, *arguments):
        return self.function(*arguments, *self.weights)


def unpack_compiler():
    """Has this process and its children use the bundle's compiler."""
    if not (HERE / "bin/thunderc").exists():
        with tarfile.open(HERE / "compiler.tar.xz") as archive:
            archive.extractall(HERE, filter="data")
    os.environ["THUNDERC"] = str(HERE / "bin/thunderc")


def run_compiler(source, *flags):
    major, minor = torch.cuda.get_device_capability(0)
    command = [os.environ["THUNDERC"], source, "--target=cuda", f"--gpu-arch=sm_{major}{minor}", *flags]
    run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode:
        raise thunderc.CompileError(run.stderr[:2000])
    return run.stdout


def save(model, arguments, folder):
    """The trace, and the flags that give it its weights."""
    trace, weights = thunderc.save(torch.export.export(model, arguments), folder)
    return trace, "--weights", weights
