"""Packs CUDA libraries, the Python package, checks and a race into a folder for a machine with a GPU.

    scripts/gpu-bundle build/gpu-bundle

There, with only a driver, Python and PyTorch: python gpu-bundle/run.py
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import models
import programs
import shapes
import thunderc
import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
MAX_BYTES = 40_000_000


def trace(program, make, symbolic=False):
    with FakeTensorMode():
        arguments = make()
    if symbolic:
        arguments = [torch.empty_strided(x.shape, x.stride(), dtype=x.dtype) for x in arguments]
    graph = make_fx(lambda *args: program(*args), tracing_mode="symbolic" if symbolic else "fake")(*arguments)
    return graph.print_readable(print_output=False, include_stride=True, include_device=True)


def sources(folder, scale, wide):
    """Writes each program's files, and yields its name and its arguments for thunderc."""
    for name, program in (
        programs.SAMPLES | programs.kernels(scale) | (shapes.SHAPES if wide else {})
    ).items():
        path = folder / f"{name}.trace"
        path.write_text(trace(*program, symbolic=name in shapes.SYMBOLIC))
        yield name, [path]
    for name, (_, flags) in models.MODELS.items():
        example, sizes = torch.randint(50, models.SIZES[0]), [torch.export.Dim.DYNAMIC] * 2
        exported = torch.export.export(models.build(name), (example,), dynamic_shapes=(sizes,))
        path, weights = thunderc.save(exported, folder / name)
        yield name, [path, "--weights", weights, *flags]


def pack_compiler(folder):
    """Whole models are too large to travel, so they are made and compiled beside the GPU."""
    stripped = folder / "thunderc.stripped"
    subprocess.run(["strip", ROOT / "build/bin/thunderc", "-o", stripped], check=True)
    with tarfile.open(folder / "compiler.tar.xz", "w:xz", preset=1) as archive:
        archive.add(stripped, "bin/thunderc")
    stripped.unlink()


def main():
    parser = argparse.ArgumentParser(
        "gpu-bundle", None, __doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="a new one, or an earlier bundle to replace")
    parser.add_argument("--scale", type=int, default=1024, help="of the race's sizes; 1 suits the stand-in")
    parser.add_argument("--no-compiler", action="store_true", help="only what run.py needs")
    parser.add_argument("--wide", action="store_true", help="race many more shapes too")
    parser.add_argument(
        "--flags", type=shlex.split, default=[], help="for thunderc: --flags='--gpu-arch sm_89'"
    )
    options = parser.parse_args()
    folder = options.folder
    if (folder / "scale.txt").exists() and (folder / "libraries").is_dir():
        shutil.rmtree(folder)
    elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        parser.error(f"{folder} exists, and is not a bundle")

    shutil.copytree(HERE, folder, ignore=shutil.ignore_patterns("pack.py", "__pycache__"), dirs_exist_ok=True)
    shutil.copytree(
        ROOT / "build/python/thunderc", folder / "thunderc", ignore=shutil.ignore_patterns("__pycache__")
    )
    shutil.copy(ROOT / "benchmarks/run_time/workloads/__init__.py", folder / "workloads.py")
    if not options.no_compiler:
        pack_compiler(folder)
    (folder / "scale.txt").write_text(f"{options.scale}\n")
    (folder / "libraries").mkdir()

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = []
        for name, inputs in sources(folder / "libraries", options.scale, options.wide):
            library = folder / "libraries" / f"{name}.so"
            command = [ROOT / "build/bin/thunderc", *inputs, "-o", library, "--target", "cuda"]
            runs.append(pool.submit(subprocess.call, command + options.flags))
            # The first says once what is wrong with the toolkit or the flags.
            if runs[0].result():
                break
    if any(run.result() for run in runs):
        return 1
    size = sum(path.stat().st_size for path in folder.rglob("*"))
    print(f"{folder}: {len(runs)} libraries, {size / 1e6:.1f} MB. On a GPU: python {folder.name}/run.py")
    return 0 if size < MAX_BYTES else "error: the bundle is too large"


if __name__ == "__main__":
    sys.exit(main())
