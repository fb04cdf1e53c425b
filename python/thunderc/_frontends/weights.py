"""An exported program's own tensors, and the file that holds them."""

import ctypes
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram

from .._compiler import Refusal
from .._native import Function

State = dict[str, torch.Tensor]
"""Parameters, buffers and constant tensors, by the trace's names for them."""

_KINDS = {
    "float8_e4m3fn": "F8_E4M3",
    "bfloat": "BF",
    "float": "F",
    "uint": "U",
    "int": "I",
    "complex": "C",
    "bool": "BOOL",
}


def state_of(program: ExportedProgram) -> State:
    tensors: dict[Any, Any] = {**program.state_dict, **program.constants}
    found = {spec.arg.name: tensors.get(spec.target) for spec in program.graph_signature.input_specs}
    state = {name: each for name, each in found.items() if isinstance(each, torch.Tensor)}
    for name, each in state.items():
        # Export leaves such constants behind for the transforms of torch.func.
        has_values = torch._C._has_storage(each) and not each.is_meta
        if not has_values or type(each).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            raise Refusal(f"the exported program's '{name}' is not a plain tensor with values")
    return state


def weights_of(program: ExportedProgram, load: Callable[[], Function]) -> State:
    """Its state, less what a write changes under another name. `load` compiles it with no weights.

    The compiler itself leaves a tensor that is written among the arguments.
    """
    state = state_of(program)
    used = [node.target for node in program.graph.nodes if node.op == "placeholder" and node.users]
    memory = {name: state[name].untyped_storage().data_ptr() for name in used if name in state}
    if len(set(memory.values())) == len(memory):
        return state
    written = {spec.name for spec in load().arguments if getattr(spec, "written", False)}
    changing = {memory.get(name) for name in written} - {None}
    return {name: each for name, each in state.items() if name in written or memory.get(name) not in changing}


def write_safetensors(tensors: State, path: Path) -> None:
    """Unlike the safetensors package, this takes tensors that share memory, as tied weights do."""
    # The format has no complex128, so that is stored as pairs.
    plain = {
        name: torch.view_as_real(each.resolve_conj()) if each.dtype == torch.complex128 else each
        for name, each in tensors.items()
    }
    # Wide elements come first, so that all are aligned.
    ordered = sorted(plain.items(), key=lambda item: -item[1].element_size())
    header: dict[str, Any] = {}
    end = 0
    for name, tensor in ordered:
        dtype = str(tensor.dtype).removeprefix("torch.")
        kind = next((kind for kind in _KINDS if dtype.startswith(kind)), "")
        header[name] = {
            "dtype": dtype.replace(kind, _KINDS.get(kind, "")).upper(),
            "shape": tensor.shape,
            "data_offsets": [end, end := end + tensor.nbytes],
        }
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for _, tensor in ordered:
            dense = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor.detach())
            file.write((ctypes.c_char * dense.nbytes).from_address(dense.data_ptr()))
