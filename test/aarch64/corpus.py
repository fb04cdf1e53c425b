"""Checks corpus cases as aarch64 libraries. scripts/check-aarch64 runs it.

Python cannot load such a library here, so a cross-built thunderc-run calls it on .npy files. The same trace,
compiled for this machine, says which arguments need one.
"""

import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import case
import check
import numpy
import thunderc
import torch

RUN = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "build/aarch64/thunderc-run"]


def inputs_of(expected, given):
    if isinstance(expected, (thunderc.TensorSpec, type)):
        return [torch.as_tensor(given, dtype=torch.float64 if isinstance(given, float) else None)]
    if isinstance(expected, dict):
        return [leaf for key in expected for leaf in inputs_of(expected[key], given[key])]
    if isinstance(expected, (tuple, list)):
        return [leaf for pair in zip(expected, given, strict=True) for leaf in inputs_of(*pair)]
    return []


def check_case(trace, folder):
    library, twin = folder / "aarch64.so", folder / f"{trace.stem}.so"
    subprocess.run(["build/bin/thunderc", trace, "--triple", "aarch64-linux-gnu", "-o", library], check=True)
    subprocess.run(["build/bin/thunderc", trace, "-o", twin], check=True)
    expected = case.load(trace) | {"strides": False}
    for call in expected["calls"]:
        if "raises" in call:
            continue
        files = []
        for tensor in inputs_of(thunderc.load(twin).arguments, call["args"]):
            files.append(folder / f"{len(files)}.npy")
            wide = tensor.float() if tensor.dtype == torch.bfloat16 else tensor
            numpy.save(files[-1], wide.numpy(force=True))
        subprocess.run([*RUN, library, *files, "--quiet", "--output", folder], check=True)
        signature = subprocess.check_output(["build/bin/thunderc-run", twin], text=True)
        numbers = re.findall(r"result (\d+)$", signature.partition("returns:")[2], re.MULTILINE)
        results = [torch.from_numpy(numpy.load(folder / f"result{number}.npy")) for number in numbers]
        got = [
            ours.to(theirs.dtype) if torch.is_tensor(theirs) else ours.item()
            for ours, theirs in zip(results, call["outputs"], strict=True)
        ]
        check.compare("output", got, call["outputs"], expected)


def main():
    suites = "aten-ops control dynamic fx-models thunder-backward thunder-complex thunder-models thunder-ops"
    traces = sorted(
        trace for suite in suites.split() for trace in Path("../shared/corpus", suite).glob("*.trace")
    )
    sample = random.Random(0).sample(traces, int(sys.argv[1]))
    failures = 0
    for trace in sample:
        with tempfile.TemporaryDirectory() as folder:
            try:
                check_case(trace, Path(folder))
            except (check.Failure, subprocess.CalledProcessError, ValueError) as error:
                failures += 1
                print(f"{trace.parent.name}/{trace.stem}: {' '.join(str(error).split())[:300]}", flush=True)
    print(f"{len(sample) - failures} of {len(sample)} cases pass on aarch64")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
