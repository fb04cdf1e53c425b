"""Times matrix products and convolutions from real models beside MKL, oneDNN and OpenBLAS.

    scripts/python benchmarks/run_time/products.py
    scripts/python benchmarks/run_time/products.py gpt2_up resnet_3x3_56 --rounds 3

MKL and oneDNN are PyTorch's. OpenBLAS is in the race if NumPy has it, as the wheels on PyPI do. Where a
weight is constant, each library gets it packed beforehand if it can. Images have their channels last.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import thunderc
import torch
import torch.nn.functional as F
from harness.contenders import ROOT, Runner
from harness.timing import keep_freed_memory, time_interleaved, verify
from roofline import measure_peak
from safetensors.torch import save_file
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx


@dataclass
class Product:
    """[m, k] by [k, n]. A constant weight is stored as nn.Linear does. `transposed` lists operands."""

    m: int
    k: int
    n: int
    constant: bool = True
    batch: tuple[int, ...] = ()
    transposed: str = ""

    def operands(self) -> tuple[Tensor, Tensor]:
        def matrix(rows: int, columns: int, transposed: bool) -> Tensor:
            x = torch.randn(*self.batch, rows, columns)
            return x.mT.contiguous().mT if transposed else x

        return matrix(self.m, self.k, "a" in self.transposed), matrix(self.k, self.n, "b" in self.transposed)

    def run(self, a: Tensor, b: Tensor) -> Tensor:
        return a @ b

    def peers(self, a: Tensor, b: Tensor) -> dict[str, Runner]:
        peers: dict[str, Runner] = {"mkl": lambda: a @ b}
        if "openblas" in np.show_config("dicts")["Build Dependencies"]["blas"]["name"]:
            x, y = a.numpy(), b.numpy()
            peers["openblas"] = lambda: x @ y
        if self.batch:
            return peers
        weight = packed = b.T
        if self.constant:
            weight = weight.contiguous()
            packed = torch.ops.mkldnn._reorder_linear_weight(weight, self.m)
            for_mkl = torch.ops.mkl._mkl_reorder_linear_weight(weight, self.m)
            peers["mkl packed"] = lambda: torch.ops.mkl._mkl_linear(a, for_mkl, weight, None, self.m)
        peers["onednn"] = lambda: torch.ops.mkldnn._linear_pointwise(a, packed, None, "none", [], "")
        return peers


@dataclass
class Convolution:
    inputs: int
    outputs: int
    size: int
    kernel: int
    stride: int = 1
    groups: int = 1
    dilation: int = 1
    batch: int = 1
    constant: bool = True

    @property
    def k(self) -> int:
        return self.inputs // self.groups * self.kernel**2

    @property
    def geometry(self) -> tuple[list[int], list[int], list[int], int]:
        """The padding, strides, dilations and groups."""
        return [self.kernel // 2 * self.dilation] * 2, [self.stride] * 2, [self.dilation] * 2, self.groups

    def operands(self) -> tuple[Tensor, Tensor]:
        image = torch.randn(self.batch, self.size, self.size, self.inputs).permute(0, 3, 1, 2)
        return image, torch.randn(self.outputs, self.inputs // self.groups, self.kernel, self.kernel)

    def run(self, image: Tensor, weight: Tensor) -> Tensor:
        padding, strides, dilations, groups = self.geometry
        return F.conv2d(image, weight, None, strides, padding, dilations, groups)

    def peers(self, image: Tensor, weight: Tensor) -> dict[str, Runner]:
        packed = torch.ops.mkldnn._reorder_convolution_weight(weight, *self.geometry, image.shape)
        arguments: tuple[Any, ...] = (image, packed, None, *self.geometry, "none", [], "")
        return {"onednn": lambda: torch.ops.mkldnn._convolution_pointwise(*arguments)}


SHAPES: dict[str, Product | Convolution] = {
    "gpt2_qkv": Product(128, 768, 2304),
    "gpt2_up": Product(128, 768, 3072),
    "gpt2_down": Product(128, 3072, 768),
    "gpt2_head_1": Product(1, 768, 50257),
    "minilm_up": Product(32, 384, 1536),
    "vit_out": Product(197, 768, 768),
    "llama_prefill": Product(512, 2048, 5632),
    "llama_decode_1": Product(1, 2048, 5632),
    "llama_decode_8": Product(8, 2048, 5632),
    "mlp_small": Product(16, 256, 256),
    "square_2048": Product(2048, 2048, 2048, constant=False),
    "bert_forward": Product(512, 768, 3072, constant=False, transposed="b"),
    "bert_input_grad": Product(512, 3072, 768, constant=False),
    "bert_weight_grad": Product(3072, 512, 768, constant=False, transposed="a"),
    "adapter_4": Product(4, 4096, 4096, constant=False),
    "scores": Product(128, 64, 128, constant=False, batch=(48,), transposed="b"),
    "context": Product(512, 512, 64, constant=False, batch=(12,)),
    "resnet_stem": Convolution(3, 64, 224, 7, stride=2),
    "resnet_3x3_56": Convolution(64, 64, 56, 3),
    "resnet_3x3_14": Convolution(256, 256, 14, 3, batch=8),
    "resnet_3x3_7": Convolution(512, 512, 7, 3),
    "resnet_strided": Convolution(128, 256, 28, 3, stride=2),
    "resnet_1x1": Convolution(64, 256, 56, 1),
    "resnext_grouped": Convolution(512, 512, 14, 3, groups=32),
    "deeplab_dilated": Convolution(256, 256, 33, 3, dilation=6),
    "mobilenet_depthwise": Convolution(144, 144, 56, 3, groups=144),
    "convnext_depthwise": Convolution(192, 192, 28, 7, groups=192),
}


def compiled(shape: Product | Convolution, a: Tensor, b: Tensor, library: Path) -> Runner:
    graph = make_fx(lambda a, b: shape.run(a, b))(a, b)
    text = graph.print_readable(print_output=False, include_stride=True, include_device=True)
    command: list[str | Path] = [ROOT / "build/bin/thunderc", "-", "-o", library]
    if shape.constant:
        save_file({"b_1": b.contiguous()}, library.with_suffix(".safetensors"))
        command += ["--weights", library.with_suffix(".safetensors")]
    subprocess.run(command, input=text, text=True, check=True)
    function, arguments = thunderc.load(library), (a,) if shape.constant else (a, b)
    return lambda: function(*arguments)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help="only these shapes")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--geomean", type=float, default=0, help="fail below this mean speed-up")
    options = parser.parse_args()
    if unknown := set(options.names) - set(SHAPES):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    keep_freed_memory()
    ratios = []
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        peak = measure_peak(Path(scratch))
        print(f"peak: {peak:.0f} GFLOP/s on {torch.get_num_threads()} threads. Times are in microseconds.")
        for name in options.names or SHAPES:
            shape = SHAPES[name]
            torch.manual_seed(0)
            a, b = shape.operands()
            want = shape.run(a, b)
            runners = shape.peers(a, b) | {"thunderc": compiled(shape, a, b, Path(scratch, f"{name}.so"))}
            for run in runners.values():
                verify(run(), want)
            times = time_interleaved(runners, options.rounds)
            row = "  ".join(f"{who} {seconds * 1e6:,.1f}" for who, seconds in times.items())
            ours = times.pop("thunderc")
            ratios.append(min(times.values()) / ours)
            share = 2e-9 * want.numel() * shape.k / ours / peak
            print(f"{name:20} {ratios[-1]:5.2f}x {share:5.0%} of peak  {row}", flush=True)
    geomean = statistics.geometric_mean(ratios)
    print(f"over the fastest library: geomean {geomean:.2f}x, worst {min(ratios):.2f}x")
    return 0 if geomean >= options.geomean else 1


if __name__ == "__main__":
    sys.exit(main())
