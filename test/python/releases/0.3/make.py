"""Made the files in this folder, with release 0.3: `scripts/python make.py`."""

import os
import pickle
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import thunderc
import torch
from safetensors.torch import save_file

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[3]


def compile_(arguments, status=0):
    assert subprocess.run([ROOT / "build/bin/thunderc", *arguments.split()]).returncode == status


def export(module, *arguments, **options):
    torch.export.save(torch.export.export(module, *arguments, **options), "program.pt2")
    compile_("program.pt2 --emit=json -o model.json")
    os.remove("program.pt2")


@torch.library.custom_op("old::negate", mutates_args=())
def negate(x: torch.Tensor) -> torch.Tensor:
    return -x


negate.register_fake(torch.empty_like)


class Tally(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.w = torch.nn.Parameter(torch.tensor([1.0, 2.0]))
        self.register_buffer("total", torch.tensor([10.0, 20.0]))


class Add(Tally):
    def forward(self, x, *, times):
        return self.total.add_(x.reshape(-1, 2).sum(0) * self.w * times).sum()


class Draw(Tally):
    def forward(self):
        return negate(self.total) + torch.rand(2)


os.chdir(HERE / "entries")
sizes = {"x": {0: 2 * torch.export.Dim("pairs", min=2, max=8)}, "times": None}
export(Add(), (torch.ones(4),), {"times": 3}, dynamic_shapes=sizes)
trace, _ = thunderc.save(torch.export.export(Draw(), ()), ".")
Path("draw.trace").write_text(re.sub(r" *# File: .*\n", "", trace.read_text()))
trace.unlink()
compile_("@flags -o model.so --header model.h")
shutil.copy(ROOT / "include/thunderc/thunderc.h", ".")
library = thunderc.load("model.so")
library.seed(7)
library.entries["add"](np.float32([1, 1, 0, 0]), times=3)
# In protocol 0 a path is a line of text, which a test can replace.
Path("model.pickle").write_bytes(pickle.dumps(library, 0).replace(bytes(Path.cwd()), b"FOLDER"))

os.chdir(HERE / "quantized")
torch.manual_seed(0)
linear = torch.nn.Linear(64, 64, bias=False)
export(linear, (torch.ones(8, 64),))
save_file({"weight": linear.weight.detach().bfloat16()}, "weights.safetensors")
save_file({"0.input": torch.randn(8, 64)}, "samples.safetensors")
compile_("@flags -o model.so --calibrate samples.safetensors --save-codes model.codes")
compile_("@flags -o model.so --codes model.codes --tune model.tuning --tune-seconds 3")
compile_("model.json missing.json -o batch/ --cpu x86-64 --report report.json", status=1)
shutil.rmtree("batch")
