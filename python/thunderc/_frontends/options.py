"""What a user may choose, whichever way a program comes from PyTorch."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from .._cache import load_cached
from .._errors import CompileError
from .._fallbacks import Fallback, note
from .._native import Function
from .quantization import Quantization


@dataclass(frozen=True)
class Options:
    flags: Sequence[str] = ()
    threads: int = 0
    fallback: bool = True
    fallback_random: bool = True
    quantization: Quantization | None = None

    def __post_init__(self) -> None:
        if isinstance(self.flags, str):
            raise TypeError(f"flags is a string, expected a list such as {self.flags.split()}")

    def flags_for(self, device: torch.device) -> list[str]:
        """The user's flags, and those that follow from the device unless the user gave them."""
        implied = []
        if device.type == "cuda":
            major, minor = torch.cuda.get_device_capability(device)
            implied = ["--target=cuda", f"--gpu-arch=sm_{major}{minor}"]
            if torch.backends.cuda.matmul.fp32_precision == "tf32":
                everywhere = torch.backends.cudnn.conv.fp32_precision == "tf32"  # type: ignore[attr-defined]
                implied.append("--allow-tf32" if everywhere else "--allow-tf32=products")
        flags = list(map(os.fspath, self.flags))
        given = {flag.partition("=")[0] for flag in flags}
        return [*flags, *(flag for flag in implied if flag.partition("=")[0] not in given)]

    def load(
        self, trace: str, device: torch.device, more: Sequence[str] = (), copy: Path | None = None
    ) -> Function:
        """The library of a trace, from the cache if that has it. `copy` gets its file."""
        return load_cached(trace, [*self.flags_for(device), *more], self.threads, copy)

    def fall_back(self, fallback: Fallback) -> None:
        if not self.fallback:
            raise CompileError(f"fallback is off, but {fallback}")
        note(fallback)
