"""What the examples share: from a module to a library."""

import subprocess
import time
from pathlib import Path
from typing import Any

import thunderc
import torch

ROOT = Path(__file__).resolve().parents[2]


def compile_model(name: str, model: torch.nn.Module, arguments: tuple[Any, ...], dynamic: Any = None) -> Path:
    """Returns the library, which is in build/examples beside its trace and weights."""
    folder = ROOT / "build/examples" / name
    trace, weights = thunderc.save(torch.export.export(model, arguments, dynamic_shapes=dynamic), folder)
    library = folder / f"lib{name}.so"
    start = time.perf_counter()
    subprocess.run([ROOT / "build/bin/thunderc", trace, "--weights", weights, "-o", library], check=True)
    print(f"Compiled {library.relative_to(ROOT)} in {time.perf_counter() - start:.1f} s.")
    return library
