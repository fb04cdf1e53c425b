"""A program of ATen calls, loops and branches, with its arguments, and its FX text."""

import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import thunderc
import torch
from thunderc._compiler import find_compiler

COMPILER = find_compiler()

DTYPE_NAMES = {
    torch.bool: "b8",
    torch.uint8: "u8",
    torch.uint16: "u16",
    torch.uint32: "u32",
    torch.uint64: "u64",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
    torch.complex64: "c64",
    torch.complex128: "c128",
}


class Name(str):
    """A reference to a parameter or an earlier statement."""

    def __repr__(self):
        return str(self)


def mapped(value, kind, change):
    """Changes what is of one type, in lists at any depth. torch's pytrees would double the tests' time."""
    if isinstance(value, (list, tuple)):
        return [mapped(item, kind, change) for item in value]
    return change(value) if isinstance(value, kind) else value


@dataclass
class Statement:
    name: Name
    # With its overload: "add.Tensor".
    operator: str
    args: tuple
    # None of these is a name.
    kwargs: dict = field(default_factory=dict)
    # Which result is kept, if there are several.
    item: int | None = None

    @property
    def family(self):
        return self.operator.split(".")[0].rstrip("_")

    @property
    def writes(self):
        return self.operator.split(".")[0].endswith("_")

    @property
    def inputs(self):
        names = []
        mapped(self.args, Name, names.append)
        return names

    @property
    def names(self):
        return [self.name]

    def evaluate(self, values):
        """Runs it in eager, with the tensor for each name from `values`."""
        args = mapped(self.args, Name, values.__getitem__)
        packet, overload = self.operator.split(".")
        result = getattr(getattr(torch.ops.aten, packet), overload)(*args, **self.kwargs)
        return result if self.item is None else result[self.item]

    def classes(self):
        return []

    def lines(self):
        arguments = [*map(repr, self.args), *(f"{key} = {value!r}" for key, value in self.kwargs.items())]
        call = f"torch.ops.aten.{self.operator}({', '.join(arguments)})"
        if self.item is None:
            return [f"{self.name} = {call}"]
        return [f"{self.name}_all = {call}", f"{self.name} = {self.name}_all[{self.item}]"]


def indented(lines):
    return [f"    {line}" for line in lines]


def class_lines(name, parameters, statements, result, before=()):
    body = [*before, *(line for statement in statements for line in statement.lines())]
    forward = [f"def forward({', '.join(['self', *parameters])}):", *indented([*body, f"return {result}"])]
    nested = [line for statement in statements for line in statement.classes()]
    return [f"class {name}(torch.nn.Module):", *indented(forward + nested)]


@dataclass
class Program:
    arguments: dict[Name, torch.Tensor] = field(default_factory=dict)
    statements: list[Statement] = field(default_factory=list)
    results: list[Name] = field(default_factory=list)

    def text(self):
        parameters = [f'{name}: "{annotation(value)}"' for name, value in self.arguments.items()]
        return "\n".join(class_lines("GraphModule", parameters, self.statements, list(self.results))) + "\n"

    def calls(self):
        """The programs of constant sizes that one library has to stand for. The first is typical."""
        return [self]

    def compile(self, flags=(), text=None, path="-"):
        with tempfile.TemporaryDirectory() as folder:
            library = Path(folder) / "program.so"
            command = [COMPILER, path, "-o", library, *flags]
            text = text or self.text()
            outcome = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
            if outcome.returncode != 0:
                raise RuntimeError(f"exit {outcome.returncode}: {outcome.stderr[:600]}")
            return thunderc.load(str(library))

    def copy_arguments(self):
        """New tensors with the same strides, offsets and shared memory."""
        storages = {}
        copies = {}
        for name, value in self.arguments.items():
            if memory_of(value) not in storages:
                storages[memory_of(value)] = value.untyped_storage().clone()
            copies[name] = torch.empty(0, dtype=value.dtype).set_(
                storages[memory_of(value)], value.storage_offset(), value.shape, value.stride()
            )
        return copies


def annotation(tensor):
    return f"{DTYPE_NAMES[tensor.dtype]}{list(tensor.shape)}{list(tensor.stride())}cpu"


def memory_of(tensor):
    """Equal for tensors that share a storage. As a key, it stays alive, so no later one is taken for it."""
    return tensor.untyped_storage()
