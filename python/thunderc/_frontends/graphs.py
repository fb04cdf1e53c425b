"""FX graphs as the text that the compiler reads."""

import torch


def print_graph(graph: torch.fx.GraphModule) -> str:
    """Each placeholder needs an example in `meta["val"]`, as make_fx and torch.export leave there."""
    return str(graph.print_readable(print_output=False, include_stride=True, include_device=True))


def print_program(graph: torch.fx.GraphModule) -> str:
    """The same without comments, so that the text does not change when its source moves."""
    return "".join(f"{line}\n" for line in print_graph(graph).split("\n") if line.strip()[:1] not in "#")
