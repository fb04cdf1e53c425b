"""A guard fails, and the caller falls back to eager PyTorch. Run it with scripts/python.

closure.trace is the prologue, the computation and the epilogue that Thunder printed for `make_scorer`.
"""

import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

HERE = Path(__file__).resolve().parent


def make_scorer(weight: Tensor, columns: slice) -> Callable[..., Tensor]:
    def score(batch: dict[str, Tensor], *, temperature: float) -> Tensor:
        return (batch["features"][:, columns] @ weight / temperature).tanh()

    return score


def main() -> None:
    # Not at the top: print_traces.py imports this file where there is only Thunder.
    import thunderc

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "closure.so"
        subprocess.run([HERE.parent / "build/bin/thunderc", HERE / "closure.trace", "-o", path], check=True)
        library = thunderc.load(path)
    print("captures:", *library.captures)

    def run(score: Callable[..., Tensor], features: Tensor, temperature: float) -> None:
        batch = {"features": features}
        try:
            result = library.bind(score)(batch, temperature=temperature)
            print("compiled")
        except thunderc.GuardError as error:
            result = score(batch, temperature=temperature)
            print("eager, since", error)
        torch.testing.assert_close(result, score(batch, temperature=temperature))

    weight, features = torch.randn(4, 2), torch.randn(3, 8)
    run(make_scorer(weight, slice(0, 4)), features, 0.5)
    run(make_scorer(weight, slice(0, 4)), features, 2.0)
    run(make_scorer(weight, slice(0, 4)), features[:2], 0.5)
    run(make_scorer(weight, slice(4, 8)), features, 0.5)


if __name__ == "__main__":
    main()
