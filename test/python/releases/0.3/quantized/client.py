"""Calls a library that release 0.3 quantised."""

from pathlib import Path

import thunderc
import torch
from safetensors.torch import load_file


def use(path):
    weight = load_file(Path(__file__).with_name("weights.safetensors"))["weight"].float()
    x = load_file(Path(__file__).with_name("samples.safetensors"))["0.input"]
    exact = x @ weight.T
    assert torch.dist(thunderc.load(path)(x), exact) < 0.02 * exact.norm()
