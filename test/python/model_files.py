"""The two files of a model, as the tests write them."""

import inspect
import json
import struct

import torch

DTYPES = {
    torch.bool: "BOOL",
    torch.int8: "I8",
    torch.int32: "I32",
    torch.int64: "I64",
    torch.float16: "F16",
    torch.bfloat16: "BF16",
    torch.float32: "F32",
    torch.float64: "F64",
    torch.complex64: "C64",
}


def encode(tensors, edit=lambda header: None):
    """A safetensors file. Its header has no padding, so the data is seldom aligned."""
    header, data = {}, b""
    for name, tensor in tensors.items():
        elements = tensor.detach().flatten().clone(memory_format=torch.contiguous_format)
        start, data = len(data), data + elements.view(torch.uint8).numpy().tobytes()
        header[name] = dict(dtype=DTYPES[tensor.dtype], shape=tensor.shape, data_offsets=[start, len(data)])
    edit(header)
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def printed(graph):
    return graph.print_readable(print_output=False, include_stride=True, include_device=True)


def model_of(function):
    forward = (lambda x: function(x)) if inspect.isbuiltin(function) else function
    return type("Model", (torch.nn.Module,), {"forward": staticmethod(forward)})()


def export(function, *examples, dynamic=False):
    """With `dynamic`, the first size of each argument is symbolic."""
    model = function if isinstance(function, torch.nn.Module) else model_of(function)
    shapes = torch.export.ShapesCollection()
    for x in examples if dynamic else ():
        shapes[x] = {0: torch.export.Dim.AUTO}
    return torch.export.export(model, examples, dynamic_shapes=shapes)
