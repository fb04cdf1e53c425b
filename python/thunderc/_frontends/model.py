"""A user's module or function, and the modes that it is exported in."""

import contextlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from .._errors import CompileError
from .encoders import fast_paths
from .layouts import recorded_layouts
from .modes import Modes
from .places import Places
from .recurrent import dynamic_lengths


def _as_module(model: Callable[..., Any]) -> Any:
    if isinstance(model, nn.Module):
        return model
    # Export reads the signature, which a builtin such as torch.sin lacks.
    forward = (lambda *args, **kwargs: model(*args, **kwargs)) if inspect.isbuiltin(model) else model
    return type("Function", (nn.Module,), {"forward": staticmethod(forward)})()


def _kept_apart(examples: Any) -> Any:
    """Export would take one tensor that is given twice for one argument."""
    seen: set[int] = set()

    def own(tensor: torch.Tensor) -> torch.Tensor:
        is_new = id(tensor) not in seen
        seen.add(id(tensor))
        return tensor if is_new else tensor.clone()

    return pytree.tree_map_only(torch.Tensor, own, examples)


class Model:
    """It remembers the modes that it was made in, training mode included."""

    def __init__(self, model: Callable[..., Any]) -> None:
        self._model, self._module, self._modes = model, _as_module(model), Modes.current()
        self._training = {each: each.training for each in self.places().modules()}

    @contextlib.contextmanager
    def as_it_was(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack, torch.no_grad(), self._modes.entered():
            for module, training in self._training.items():
                stack.callback(setattr, module, "training", module.training)
                module.training = training
            yield

    def export(self, examples: Any, dynamic_shapes: Any) -> ExportedProgram:
        args, kwargs = _kept_apart(examples)
        seed = torch.initial_seed()
        with (
            recorded_layouts(self._module),
            dynamic_lengths(),
            fast_paths(),
            # Neither of these need leave another seed behind.
            mock.patch.object(torch, "manual_seed", wraps=torch.manual_seed) as seeding,
            mock.patch.object(torch.random, "fork_rng", wraps=torch.random.fork_rng) as forking,
        ):
            program = torch.export.export(self._module, args, kwargs, dynamic_shapes=dynamic_shapes)
        reseeds = seeding.called or forking.called or torch.initial_seed() != seed
        tags = (tag for node in program.graph.nodes for tag in getattr(node.target, "tags", ()))
        if any(isinstance(each, torch.Generator) for each in program.constants.values()) or (
            reseeds and torch.Tag.nondeterministic_seeded in tags
        ):
            raise CompileError("a library cannot follow the model's own generator or seed; use library.seed")
        return program

    def places(self) -> Places:
        return Places(self._model)
