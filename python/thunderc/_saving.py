"""Writes an exported program as the two files that the compiler reads."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor
    from torch.export import ExportedProgram

_KINDS = {"bfloat": "BF", "float": "F", "uint": "U", "int": "I", "complex": "C", "bool": "BOOL"}


def write_safetensors(tensors: dict[str, Tensor], path: Path) -> None:
    """Unlike the safetensors package, this takes tensors that share memory, as tied weights do."""
    import torch

    # Wide elements come first, so that all are aligned.
    ordered = sorted(tensors.items(), key=lambda item: -item[1].element_size())
    header: dict[str, Any] = {}
    end = 0
    for name, tensor in ordered:
        dtype = str(tensor.dtype).removeprefix("torch.")
        kind = next(kind for kind in _KINDS if dtype.startswith(kind))
        header[name] = {
            "dtype": dtype.replace(kind, _KINDS[kind]).upper(),
            "shape": tensor.shape,
            "data_offsets": [end, end := end + tensor.nbytes],
        }
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for _, tensor in ordered:
            flat = torch.empty(tensor.numel(), dtype=tensor.dtype, device="cpu")
            flat.view(tensor.shape).copy_(tensor.detach())
            file.write(flat.view(torch.uint8).numpy().data)


def save(program: ExportedProgram, folder: str | os.PathLike[str]) -> tuple[Path, Path]:
    """Writes `model.trace` and `weights.safetensors` into `folder`, and returns their paths.

    The weights are the program's parameters, buffers and constant tensors, under the trace's names for them.
    """
    from ._frontends.graphs import print_graph

    Path(folder).mkdir(parents=True, exist_ok=True)
    trace, weights = Path(folder, "model.trace"), Path(folder, "weights.safetensors")
    trace.write_text(print_graph(program.graph_module), encoding="utf-8")
    state = {**program.state_dict, **program.constants}
    inputs = program.graph_signature.input_specs
    write_safetensors({spec.arg.name: state[spec.target] for spec in inputs if spec.target in state}, weights)
    return trace, weights
