"""FX graphs as the text that the compiler reads."""

import torch


def print_graph(graph: torch.fx.GraphModule) -> str:
    """Each placeholder needs an example in `meta["val"]`, as make_fx and torch.export leave there."""
    return str(graph.print_readable(print_output=False, include_stride=True, include_device=True))
