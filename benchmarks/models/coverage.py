"""Exports many architectures with dynamic sizes, compiles each archive, and compares it with eager.

THUNDERC_VISION=1 THUNDERC_REQUIREMENTS=benchmarks/models/requirements.txt \\
    scripts/python benchmarks/models/coverage.py
"""

import argparse
import fnmatch
import logging
import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import thunderc
import torch
from architectures import LARGEST_ERROR, Inputs, dynamic_sizes
from thunderc._compiler import find_compiler
from torch import Tensor
from torch.utils._pytree import tree_leaves
from zoo import ZOO


class Outcome(NamedTuple):
    # not exported, refused, failed, wrong or ok.
    verdict: str
    details: str
    # Our time over eager's.
    ratio: float = 0


class Flat(torch.nn.Module):
    """An archive can hold only the classes of results that are registered for it."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, inputs: Inputs) -> list[Tensor]:
        return [x for x in tree_leaves(self.model(**inputs)) if torch.is_tensor(x)]


def enliven(model: Any, inputs: Inputs) -> None:
    """Weights that start as constants, and untrained batch norms, would hide mistakes in most layers."""
    for parameter in model.parameters():
        if parameter.min() == parameter.max():
            parameter += torch.randn_like(parameter) * (0.2 if parameter.ndim == 1 else 0.02)
    for module in model.eval().modules():
        if hasattr(getattr(module, "config", None), "use_cache"):
            module.config.use_cache = False
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
            module.train().momentum = 1.0
    model(inputs)
    model.eval()


def error_of(result: Tensor, answer: Tensor) -> float:
    if (result.shape, result.dtype) != (answer.shape, answer.dtype):
        return torch.inf
    if torch.equal(result, answer):
        return 0
    return float(((result.double() - answer.double()).norm() / answer.double().norm()).nan_to_num(torch.inf))


def time_ratio(ours: Callable[[], Any], eager: Callable[[], Any], seconds: float) -> float:
    """Of the best times. The two take turns, so that both meet the same noise."""
    best, end = [torch.inf, torch.inf], time.perf_counter() + seconds
    while time.perf_counter() < end:
        for k in (0, 0, 0, 1, 1, 1):
            start = time.perf_counter()
            (ours, eager)[k]()
            best[k] = min(best[k], time.perf_counter() - start)
    return best[0] / best[1]


def first_line(problem: object) -> str:
    return str(problem).strip().partition("\n")[0][:200]


@torch.no_grad()
def judge(name: str, folder: Path, flags: list[str], seconds: float) -> Outcome:
    torch.manual_seed(0)
    model, inputs = Flat(ZOO[name].model()), ZOO[name].inputs()
    enliven(model, inputs[-1])
    archive, library = folder / f"{name}.pt2", folder / f"{name}.so"
    try:
        if not archive.exists():
            sizes = dynamic_sizes(inputs)
            torch.export.save(torch.export.export(model, (inputs[0],), dynamic_shapes=(sizes,)), archive)
    except Exception as problem:
        archive.unlink(missing_ok=True)
        return Outcome("not exported", first_line(problem))
    compiled = subprocess.run(
        [find_compiler(), archive, "-o", library, *flags], capture_output=True, text=True
    )
    if compiled.returncode:
        reasons = "; ".join(re.findall("error: (.*)", compiled.stderr)) or compiled.stderr
        return Outcome("refused" if compiled.returncode == 1 else "failed", first_line(reasons))
    function = thunderc.load(library)
    library.unlink()
    error = max(error_of(*pair) for each in inputs for pair in zip(function(each), model(each), strict=True))
    verdict, details = "ok" if error < LARGEST_ERROR else "wrong", f"error {error:.1e}"
    if not seconds:
        return Outcome(verdict, details)
    ratio = time_ratio(lambda: function(inputs[-1]), lambda: model(inputs[-1]), seconds)
    return Outcome(verdict, f"{details}, {ratio:.2f} of eager's time", ratio)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=["*"], help="names, with wildcards; default: all")
    parser.add_argument("--folder", type=Path, help="keeps the archives, and uses those that it has")
    parser.add_argument("--flags", type=str.split, default=[], help="for thunderc")
    parser.add_argument("--seconds", type=float, default=2, help="to spend on timing each; 0 for none")
    options = parser.parse_args()
    names = [name for name in ZOO if any(fnmatch.fnmatchcase(name, p) for p in options.patterns)]
    if not names:
        parser.error(f"the names are: {', '.join(ZOO)}")
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    outcomes = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            try:
                outcomes.append(judge(name, folder, options.flags, options.seconds))
            except thunderc.Error as problem:
                outcomes.append(Outcome("failed", first_line(problem)))
            print(f"{name:18}{outcomes[-1].verdict:14}{outcomes[-1].details}", flush=True)
    exported = sum(outcome.verdict != "not exported" for outcome in outcomes)
    matching = sum(outcome.verdict == "ok" for outcome in outcomes)
    slower = sum(outcome.ratio > 1 for outcome in outcomes)
    timing = f", {slower} are slower than eager" if options.seconds else ""
    print(f"Of {len(names)} architectures {exported} export, {matching} match eager{timing}")
    return 1 if matching < exported or slower else 0


if __name__ == "__main__":
    sys.exit(main())
