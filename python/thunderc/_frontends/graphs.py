"""FX graphs as the text that the compiler reads. Every way in from PyTorch prints through this."""

import re
from collections.abc import Iterable, Mapping

import torch
from torch.fx import GraphModule

from .._compiler import Refusal
from .nodes import source_of, why_unprintable


def declare_operators(graph: GraphModule) -> list[str]:
    """The flags for the operators of `torch.library`. The compiler prefers its own rows, where it has any."""
    modules = [each for each in graph.modules() if isinstance(each, GraphModule)]
    targets = [
        each for module in modules for node in module.graph.nodes for each in (node.target, *node.args[:1])
    ]
    return sorted(
        {
            f"--custom={each._schema}"
            for each in targets
            if isinstance(each, torch._ops.OpOverload)
            and each.namespace not in ("aten", "prims")
            and not each.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd)
        }
    )


def print_graph(
    graph: GraphModule,
    *,
    is_region: bool = False,
    comments: bool = False,
    annotations: Mapping[str, str] | None = None,
    preamble: Iterable[str] = (),
) -> str:
    """Each placeholder needs an example in `meta["val"]`, as make_fx and torch.export leave there.

    Without comments, the text does not change when its source moves. `annotations` are for parameters that FX
    gives none, and `preamble` has statements to run first. A region's calls were judged in their whole graph.
    """
    for node in () if is_region else graph.graph.nodes:
        if node.op == "call_function" and (reason := why_unprintable(node)):
            raise Refusal(f"{source_of(node) or 'the program'}: cannot compile {node.target}: {reason}")
    text = str(graph.print_readable(print_output=False, include_stride=True, include_device=True))
    lines = [line for line in text.split("\n") if comments or line.strip()[:1] not in "#"]
    at = next(k for k, line in enumerate(lines) if line.startswith("    def forward("))
    typed = {name: f"{name}: {annotation!a}" for name, annotation in (annotations or {}).items()}
    lines[at] = re.sub(r'"[^"]*"|(?<=, )\w+', lambda word: typed.get(word[0], word[0]), lines[at])
    if (dtype := torch.get_default_dtype()) != torch.float32:
        preamble = [f"torch.set_default_dtype({dtype})", *preamble]
    lines[at + 1 : at + 1] = [f"        {statement}" for statement in preamble]
    return "\n".join(lines).rstrip() + "\n"
