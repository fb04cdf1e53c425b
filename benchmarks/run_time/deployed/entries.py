"""What a contender is judged by, and the text that it is calibrated and tested on."""

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import thunderc
import torch.nn.functional as F
from torch import Tensor, nn

Inputs = Sequence[tuple[Tensor, ...]]
Model = Callable[..., Any]

# Python's own manual is English that every machine has. The halves share no topic.
_pages = list(dict.fromkeys(topics[name] for name in sorted(topics)))
CALIBRATION_TEXT, TEST_TEXT = ("\n".join(_pages[half::2]) for half in (0, 1))


@dataclass
class Entry:
    size: int
    is_quantized: bool
    error: float = 0
    times: dict[str, float] = field(default_factory=dict)


def compile_ours(model: nn.Module, calibration: Inputs, precision: str, scratch: Path, **more: Any) -> Any:
    start = time.perf_counter()
    compiled = thunderc.compile(
        model, calibration[0], quantize=precision, calibration=calibration, save=scratch / "ours", **more
    )
    print(f"thunderc exported and compiled in {time.perf_counter() - start:.1f} s", file=sys.stderr)
    return compiled, Entry((scratch / "ours/model.so").stat().st_size, True)


def divergence(got: Tensor, want: Tensor) -> float:
    """Mean Kullback-Leibler divergence, from logits."""
    got, want = got.double().log_softmax(-1), want.double().log_softmax(-1)
    return float((want.exp() * (want - got)).sum(-1).mean())


def cosine_distance(got: Tensor, want: Tensor) -> float:
    return float(1 - F.cosine_similarity(got.double(), want.double(), dim=-1).mean())
