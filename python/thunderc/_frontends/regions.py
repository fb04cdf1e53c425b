"""A part of a graph that becomes one library."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from .._compiler import Refusal
from .._errors import ArgumentError
from .._fallbacks import Fallback
from .graphs import print_graph
from .nodes import CPU, device_of, tensors_of, value_of
from .options import Options


def _sizes(node: Node) -> list[Any]:
    """The symbolic sizes of a value, or the value if it is one, as SymPy expressions."""
    sizes = [value_of(node), *(size for each in tensors_of(node) for size in each.shape)]
    return [size.node.expr for size in sizes if isinstance(size, torch.SymInt)]


def with_sizes(inputs: Sequence[Node], available: Iterable[Node]) -> list[Node]:
    """Adds inputs from which a library can read each symbol, which it cannot from a size like `s0*s1`."""
    sizes = {size for node in inputs for size in _sizes(node)}
    missing = {symbol for size in sizes for symbol in size.free_symbols} - sizes
    extra = []
    for node in available if missing else ():
        if (own := set(_sizes(node))) & missing and all(size.is_Atom for size in own):
            missing -= own
            extra.append(node)
    return [*inputs, *extra]


class Region:
    """`body` computes `outputs` from `inputs`. All are nodes of `module`."""

    def __init__(
        self, module: GraphModule, inputs: Sequence[Node], body: Sequence[Node], outputs: Sequence[Node]
    ) -> None:
        self.inputs, self.body, self.outputs = inputs, body, outputs
        graph = Graph()
        # Names by position let equal regions, such as a model's layers, share a library.
        copies = {node: graph.placeholder(f"x{k}") for k, node in enumerate(inputs)}
        for k, node in enumerate(body):
            args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), copies.__getitem__)
            copies[node] = graph.create_node(node.op, node.target, args, kwargs, f"t{k}")
        for node, copy in copies.items():
            if not isinstance(value := value_of(node), GraphModule):
                copy.meta["val"] = value
        graph.output(tuple(copies[node] for node in outputs))
        self._originals = {copy.name: node for node, copy in copies.items()}
        self._module = GraphModule(module, graph)
        self._trace = print_graph(self._module, is_region=True)

    def compile(self, options: Options, phase: str) -> Callable[..., Any]:
        device = next(filter(None, map(device_of, self.body)), CPU)
        library: Callable[..., Any] = options.load(
            self._trace, device, ["--no-random"] * options.fallback_random
        )
        if device != CPU and not tensors_of(*self.inputs):
            library = _on_device(library, device)
        eager, reported = self._module.forward, False

        def region(*args: Any) -> Any:
            nonlocal reported
            try:
                return library(*args)
            except ArgumentError as error:
                # A library turns down some sizes and layouts that eager takes, before it writes anything.
                if not reported:
                    options.fall_back(Fallback("a call of a whole region", str(error), phase, ""))
                    reported = True
            return eager(*args)

        return region

    def blame(self, refusal: Refusal) -> dict[Node, str]:
        """The nodes that the compiler objects to, with its reasons; empty if it points at none."""
        # Nested graphs, whose names are their own, come after the return.
        lines = self._trace.partition("\n        return ")[0].split("\n")
        blamed = {}
        for line, column, message in refusal.places:
            text = lines[line - 1] if line <= len(lines) else ""
            if text.lstrip().startswith("def "):
                names = re.findall(r", (x\d+)", text[: column + len(str(len(self.inputs)))])
                users = self._originals[names[-1]].users if names else {}
                blamed.update({node: message for node in self.body if node in users})
            elif (name := re.match(r" *(t\d+)\b", text)) and (node := self._originals.get(name[1])):
                # Such an operation is reported only where it first appears.
                is_unknown = message.startswith("unsupported operation")
                alike = [each for each in self.body if each.target == node.target] if is_unknown else [node]
                blamed.update(dict.fromkeys(alike, message))
        return blamed


def _on_device(library: Callable[..., Any], device: torch.device) -> Callable[..., Any]:
    """With no tensor among its arguments, a library puts its results on the default device."""

    def call(*args: Any) -> Any:
        with device:
            return library(*args)

    return call
