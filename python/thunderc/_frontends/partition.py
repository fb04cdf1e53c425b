"""Splitting an ATen graph into compiled regions, with eager calls between them.

The graph may write only to its inputs, and only at its end, as AOTAutograd's do. Calls keep their order, so
random numbers are drawn as in eager. The compiler decides what runs in eager: a region is offered whole,
and split around what is refused.

Views and arithmetic on sizes are *free*: they belong to no region, and whoever needs one repeats it from its
operands. So only whole tensors leave a library, and whatever shares memory in eager does so here.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from .._compiler import Refusal
from .._fallbacks import Fallback
from .nodes import (
    device_of,
    is_arithmetic,
    is_subgraph,
    is_view,
    producer_of,
    source_of,
    tensors_of,
    why_no_device,
    why_unprintable,
)
from .options import Options
from .regions import Region, with_sizes

aten = torch.ops.aten
_RELABELLINGS = {aten.view, aten._unsafe_view, aten.t, aten.transpose, aten.permute, aten.detach, aten.alias}
"""Views that show each element of their operand once."""

Call = tuple[Region, Callable[..., Any]]


def _why_eager(node: Node) -> str | None:
    return why_no_device(tensors_of(node, *node.all_input_nodes), "tensors") or why_unprintable(node)


class _Partition:
    def __init__(self, module: GraphModule, options: Options, phase: str) -> None:
        self.module, self.options, self.phase = module, options, phase
        self.nodes: list[Node] = list(module.graph.nodes)
        self.position = {node: k for k, node in enumerate(self.nodes)}
        self.calls = [node for node in self.nodes if node.op == "call_function"]
        self.devices = {node: device_of(node) for node in self.calls}
        self.repeatable = {n for n in self.nodes if is_view(n) or is_arithmetic(n) or is_subgraph(n)}
        self.eager = {n: why for n in self.calls if n is producer_of(n) and (why := _why_eager(n))}
        self.cuts: set[Node] = set()
        self.compiled: dict[Any, Call] = {}

    def is_free(self, node: Node) -> bool:
        return node in self.repeatable and producer_of(node) not in self.eager

    def groups(self) -> list[list[Node]]:
        """The runs of calls on one device that nothing interrupts."""
        groups: list[list[Node]] = []
        group_of: dict[Node, list[Node]] = {}
        is_open, device = False, None
        for node in self.calls:
            if node in self.eager:
                is_open = False
            elif not self.is_free(node) and node is producer_of(node):
                own = self.devices[node]
                if not is_open or node in self.cuts or (own and device and own != device):
                    groups.append([])
                    is_open, device = True, None
                device = device or own
                group_of[node] = groups[-1]
            if (producer := producer_of(node)) in group_of:
                group_of[producer].append(node)
        # Python is as good at reading sizes and asserting things of them.
        return [group for group in groups if tensors_of(*group)]

    def with_free_operands(self, nodes: Iterable[Node]) -> set[Node]:
        found, waiting = set(), list(nodes)
        while waiting:
            if (node := waiting.pop()) not in found:
                found.add(node)
                waiting += filter(self.is_free, node.all_input_nodes)
        return found

    def seen_outside(self, node: Node, members: set[Node]) -> list[Node]:
        """Those of `node` and of what is freely derived from it that something else than `members` uses."""
        seen, known, waiting = [], {node}, [node]
        while waiting:
            users = (value := waiting.pop()).users
            if any(user not in members and not self.is_free(user) for user in users):
                seen.append(value)
            waiting += (fresh := [user for user in users if self.is_free(user) and user not in known])
            known.update(fresh)
        return seen

    def outputs_of(self, group: list[Node]) -> list[Node]:
        members, later = set(group), self.calls[self.calls.index(group[-1]) + 1 :]
        is_last = all(map(self.is_free, later))
        outputs = []
        for node in group:
            if seen := self.seen_outside(node, members):
                # Nothing can tell a lone relabelling from a new tensor, and gradients are often such.
                view = seen[0]
                while view is not node and getattr(view.target, "overloadpacket", None) in _RELABELLINGS:
                    view = view.all_input_nodes[0]
                outputs.append(seen[0] if is_last and len(seen) == 1 and view is node else node)
        return outputs

    def compile(self, group: list[Node], available: list[Node]) -> Call | None:
        """Returns None after a refusal, which changes the groups."""
        outputs = self.outputs_of(group)
        inside = self.with_free_operands([*group, *outputs])
        body = sorted(inside, key=self.position.__getitem__)
        operands = dict.fromkeys(each for node in body for each in node.all_input_nodes if each not in inside)
        inputs = with_sizes(list(operands), available)
        key = (tuple(inputs), tuple(body), tuple(outputs))
        if key not in self.compiled:
            region = Region(self.module, inputs, body, outputs)
            try:
                self.compiled[key] = region, region.compile(self.options, self.phase)
            except Refusal as refusal:
                self.give_way(group, region.blame(refusal), refusal)
                return None
        return self.compiled[key]

    def give_way(self, group: list[Node], blamed: dict[Node, str], refusal: Refusal) -> None:
        calls = [node for node in group if node is producer_of(node)]
        if blamed := {producer_of(n): why for n, why in blamed.items() if n.op == "call_function"}:
            self.eager.update(blamed)
        elif len(calls) > 1:
            self.cuts.add(calls[len(calls) // 2])
        else:
            self.eager[calls[0]] = str(refusal).partition("\n")[0].split("error: ", 1)[-1]

    def compile_all(self) -> dict[Node, Call] | None:
        """Gives each node that a region computes that region."""
        regions: dict[Node, Call] = {}
        for group in self.groups():
            before = self.nodes[: self.position[group[0]]]
            available = [node for node in before if node not in regions and not self.is_free(node)]
            if (call := self.compile(group, available)) is None:
                return None
            regions.update(dict.fromkeys(group, call))
        return regions

    def assemble(self, regions: dict[Node, Call]) -> GraphModule:
        graph = Graph()
        copies: dict[Node, Node] = {}

        def copy(node: Node) -> Node:
            if node not in copies:
                copies[node] = graph.node_copy(node, copy)
            return copies[node]

        waiting = dict(regions.values())
        for node in self.nodes:
            if node not in regions:
                if not self.is_free(node):
                    copy(node)
            elif function := waiting.pop(region := regions[node][0], None):
                results = graph.call_function(function, tuple(map(copy, region.inputs)))
                for k, output in enumerate(region.outputs):
                    copies[output] = graph.call_function(operator.getitem, (results, k))
        return GraphModule(self.module, graph)


def compile_graph(module: GraphModule, options: Options, phase: str) -> Callable[..., Any]:
    """Returns a function that does what `module` does. `phase` is for the record of fallbacks."""
    partition = _Partition(module, options, phase)
    while (regions := partition.compile_all()) is None:
        pass
    for node in partition.calls:
        if reason := partition.eager.get(node):
            name = getattr(node.target, "__name__", "") if is_arithmetic(node) else str(node.target)
            options.fall_back(Fallback(name, reason.removeprefix(f"{name}: "), phase, source_of(node)))
    return partition.assemble(regions).forward
