"""The `quantize` and `calibration` of `thunderc.compile`, as the compiler's flags."""

import contextlib
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree

from .._errors import CompileError
from .weights import write_safetensors

_DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float64}


def _flatten(number: int, sample: Any, examples: Any) -> list[Any]:
    if not isinstance(sample, tuple | list):
        raise TypeError(f"calibration[{number}] is a {type(sample).__name__}, expected a tuple of arguments")
    args, kwargs = (sample[:-1], sample[-1]) if examples[1] and sample else (sample, {})
    if isinstance(kwargs, dict) and kwargs.keys() == examples[1].keys():
        kwargs = {name: kwargs[name] for name in examples[1]}
    leaves, structure = pytree.tree_flatten((tuple(args), kwargs))
    if structure != (expected := pytree.tree_structure(examples)):
        got, wanted = map(pytree.treespec_pprint, (structure, expected))
        raise ValueError(f"calibration[{number}] has the (args, kwargs) {got}, expected {wanted}")
    return leaves


class Quantization:
    """The first library is calibrated. Those for sizes of 0 and 1 take its codes, and so agree with it."""

    def __init__(self, dtype: str, samples: list[list[Any]]) -> None:
        self._dtype, self._samples = dtype, samples
        self._folder = Path(tempfile.mkdtemp(prefix="thunderc-"))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)

    @staticmethod
    def of(
        dtype: str | None, calibration: Iterable[Sequence[Any]], examples: Any, weights: bool
    ) -> "Quantization | None":
        samples = [_flatten(number, sample, examples) for number, sample in enumerate(calibration)]
        if dtype is None and not samples:
            return None
        if dtype not in ("int8", "int4"):
            raise ValueError(f"quantize is {dtype!r}, expected 'int8' or 'int4'")
        if not weights:
            raise ValueError(
                "quantize needs weights=True, since only weights that are compiled in are quantised"
            )
        return Quantization(dtype, samples)

    @contextlib.contextmanager
    def flags_for(self, program: ExportedProgram) -> Iterator[list[str]]:
        """Meanwhile, errors name a sample as the caller knows it, and not the file that it is in."""
        try:
            yield self._prepare(program)
        except CompileError as error:
            place = re.escape(str(self._folder / "samples")) + r"(?:, sample '(\d+)')?"
            error.args = (
                re.sub(place, lambda m: f"calibration[{m[1]}]" if m[1] else "calibration", str(error)),
            )
            raise

    def _prepare(self, program: ExportedProgram) -> list[str]:
        flags, samples, codes = ["--quantize", self._dtype], self._folder / "samples", self._folder / "codes"
        if codes.exists():
            self._samples.clear()
            samples.unlink(missing_ok=True)
            return [*flags, "--codes", str(codes)]
        if not self._samples:
            return flags
        specs = program.graph_signature.input_specs
        names = [spec.arg.name for spec in specs if spec.kind == InputKind.USER_INPUT]
        tensors = {
            f"{number}.{name}": torch.as_tensor(value, dtype=_DTYPES.get(type(value)))
            for number, sample in enumerate(self._samples)
            for name, value in zip(names, sample, strict=True)
            if isinstance(value, (torch.Tensor, *_DTYPES))
        }
        write_safetensors(tensors, samples)
        return [*flags, "--calibrate", str(samples), "--save-codes", str(codes)]
