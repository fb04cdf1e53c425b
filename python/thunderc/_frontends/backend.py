"""The backend for torch.compile."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from torch._dynamo.backends import registry
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func  # type: ignore[attr-defined]
from torch.fx import GraphModule

from .options import Options
from .partition import compile_graph


def _compile(options: Options, phase: str, graph: GraphModule, examples: Sequence[Any]) -> Any:
    return make_boxed_func(compile_graph(graph, options, phase))


def backend(
    graph: GraphModule, examples: Sequence[Any], *, options: dict[str, Any] | None = None, **_: Any
) -> Callable[..., Any]:
    """Compiles a graph from Dynamo. Other keywords of torch.compile, such as `mode`, change nothing here."""
    compiler = functools.partial(_compile, Options(**options or {}))
    return aot_autograd(
        inference_compiler=functools.partial(compiler, "inference"),
        fw_compiler=functools.partial(compiler, "forward"),
        bw_compiler=functools.partial(compiler, "backward"),
        # A library then updates a cache or a running mean in place.
        keep_inference_input_mutations=True,
    )(graph, examples)


def register() -> None:
    """Not done on import, since PyTorch registers an entry point after it imports it, and only once."""
    if "thunderc" not in registry._COMPILER_FNS:
        registry.register_backend(backend, "thunderc")
