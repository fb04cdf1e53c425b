"""What an exported program says of its dynamic sizes, which its printed graph leaves out."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import sympy
import torch
from torch._dynamo.source import ConstantSource
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.fx import Node
from torch.utils._sympy.functions import FloorDiv

from .nodes import value_of


def sizes_of(value: Any) -> tuple[Any, ...]:
    """An int counts as its own one size."""
    return tuple(value.shape) if isinstance(value, torch.Tensor) else (value,)


class Dimensions:
    """`places` has the argument and the dimension of each dynamic size, and `sizes` its SymPy expression."""

    def __init__(self, program: ExportedProgram) -> None:
        pairs = zip(program.graph_signature.input_specs, program.graph.nodes, strict=False)
        self.arguments: list[Node] = [node for spec, node in pairs if spec.kind == InputKind.USER_INPUT]
        self.places: list[tuple[int, int]] = []
        self.sizes: list[Any] = []
        self.environment: Any = None
        for k, node in enumerate(self.arguments):
            for dimension, size in enumerate(sizes_of(value_of(node))):
                if isinstance(size, torch.SymInt) and size.node.expr.free_symbols:
                    self.places.append((k, dimension))
                    self.sizes.append(size.node.expr)
                    self.environment = size.node.shape_env
        self.symbols = sorted({each for size in self.sizes for each in size.free_symbols}, key=str)
        self.names = dict(self._find_names())
        self.ranges = {
            size: limits for size in self.sizes if (limits := program.range_constraints.get(size)) is not None
        }

    def _find_names(self) -> Iterator[tuple[Any, str]]:
        """Those of the Dims. A program from `torch.export.load` has lost them."""
        taken = set()
        for symbol in self.symbols:
            for source in self.environment.var_to_sources.get(symbol, ()):
                # A method before PyTorch 2.10.
                place = source.name() if callable(source.name) else source.name
                names = self.environment.source_name_to_debug_name
                name = place if isinstance(source, ConstantSource) else names.get(place, "")
                if name.isidentifier() and name not in taken and not re.fullmatch(r"s\d+", name):
                    taken.add(name)
                    yield symbol, name
                    break

    def solve(self, given: Mapping[tuple[int, int], Any]) -> dict[Any, Any]:
        """Each symbol in terms of what is given for the places, if it is in a size like `2*s0 + s1`."""
        values: dict[Any, Any] = {}
        for _ in self.symbols:
            for place, size in zip(self.places, self.sizes, strict=True):
                if len(unknown := size.free_symbols - values.keys()) == 1:
                    scale = size.coeff(symbol := unknown.pop())
                    if scale.is_Integer and not (rest := size - scale * symbol).has(symbol):
                        values[symbol] = FloorDiv(sympy.sympify(given[place]) - rest.xreplace(values), scale)
        return values
