"""Facts about one node of an ATen graph that its printed line does not show."""

import operator
import re
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves

CPU = torch.device("cpu")
_NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool, int, float)


def value_of(node: Node) -> Any:
    """An example of what the node gives."""
    if node.op == "get_attr" and "val" not in node.meta:
        return operator.attrgetter(str(node.target))(node.graph.owning_module)
    return node.meta.get("val")


def tensors_of(*nodes: Node) -> list[torch.Tensor]:
    return [each for each in tree_leaves(list(map(value_of, nodes))) if isinstance(each, torch.Tensor)]


def producer_of(node: Node) -> Node:
    """The call that gives this value, perhaps among others."""
    while node.target is operator.getitem:
        node = node.all_input_nodes[0]
    return node


def is_view(node: Node) -> bool:
    target = producer_of(node).target
    # The latter's schema hides that it is one.
    return getattr(target, "is_view", False) is True or target is torch.ops.aten._unsafe_view.default


def base_of(node: Node) -> Node:
    while is_view(node):
        node = node.all_input_nodes[0]
    return node


def is_subgraph(node: Node) -> bool:
    return node.op == "get_attr" and isinstance(value_of(node), GraphModule)


def is_arithmetic(node: Node) -> bool:
    """Whether this computes a number from other numbers, as sizes are computed."""
    values = map(value_of, [node, *node.all_input_nodes])
    is_python = node.op == "call_function" and not isinstance(node.target, torch._ops.OperatorBase)
    return is_python and all(isinstance(each, _NUMBERS) for each in values)


def device_of(node: Node) -> torch.device | None:
    return next((each.device for each in tensors_of(node, *node.all_input_nodes)), None)


def source_of(node: Node) -> str:
    frames = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
    return ":".join(frames[-1]) if frames else ""


def why_no_device(tensors: list[torch.Tensor], noun: str) -> str | None:
    """Why no library can make these tensors."""
    devices = {each.device for each in tensors}
    if len(devices) > 1 or any(each.type not in ("cpu", "cuda") for each in devices):
        return f"its {noun} are on {' and '.join(sorted(map(str, devices)))}"
    return None


def why_unprintable(node: Node) -> str | None:
    """Why the compiler would misread this call. What it cannot compile, it says itself."""
    operands = node.all_input_nodes
    tensors = tensors_of(node, *operands)
    if any(each.layout != torch.strided or each.is_nested or each.is_quantized for each in tensors):
        return "it has a sparse, nested or quantised tensor"
    if node.kwargs.get("pin_memory"):
        return "it allocates pinned memory"
    if re.search("as_strided|sym_stride", str(node.target)):
        base = base_of(operands[0])
        offsets = [each.storage_offset() for each in tensors_of(base)]
        if base.op != "call_function" or any(not isinstance(each, int) or each for each in offsets):
            return "it depends on where an input lies in its storage"
    inner = [each for graph in filter(is_subgraph, operands) for each in value_of(graph).graph.nodes]
    return next(filter(None, (why_unprintable(each) for each in inner if each.op == "call_function")), None)
