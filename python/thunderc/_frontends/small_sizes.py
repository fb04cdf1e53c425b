"""The calls that an export does not vouch for.

Export takes every dynamic size to be at least 2, and records nothing where the model asks. So what the model
does at a size of 0 or 1 is known only from exporting it at that size.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch.export import Dim, ExportedProgram, ShapesCollection
from torch.export.dynamic_shapes import _IntWrapper
from torch.utils import _pytree as pytree

from .._constants import is_same_constant
from .dimensions import Dimensions, sizes_of
from .nodes import tensors_of, value_of


class SmallSizes:
    def __init__(self, program: ExportedProgram, examples: Sequence[Any]) -> None:
        self._dimensions = dimensions = Dimensions(program)
        self._structure = program.call_spec.in_spec
        self._forms = list(map(self._form_of, range(len(examples)), examples))
        self._layouts = [(x.dim_order(), x.device) if isinstance(x, torch.Tensor) else None for x in examples]
        shapes: list[Any] = [each.shape for each in tensors_of(*program.graph.nodes)]
        sizes = {size.node.expr for shape in shapes for size in shape if isinstance(size, torch.SymInt)}
        self._derived = [size for size in sizes if set() < size.free_symbols <= set(dimensions.symbols)]
        self.are_possible = bool(dimensions.places)

    def _form_of(self, k: int, value: Any) -> list[Any]:
        """All of an argument but its data and its dynamic sizes."""
        kind = value.dtype if isinstance(value, torch.Tensor) else type(value)
        places = self._dimensions.places
        return [kind, *(None if (k, d) in places else size for d, size in enumerate(sizes_of(value)))]

    def fit(self, given: Sequence[Any]) -> bool:
        """Whether the arguments differ from the examples in nothing but their dynamic sizes."""
        return is_same_constant(list(map(self._form_of, range(len(given)), given)), self._forms)

    def sizes_in(self, given: Sequence[Any]) -> tuple[int, ...] | None:
        """The dynamic ones, unless an argument is of the wrong kind or rank."""
        try:
            sizes = tuple(sizes_of(given[k])[dimension] for k, dimension in self._dimensions.places)
        except IndexError:
            return None
        return sizes if all(type(size) is int for size in sizes) else None

    def classify(self, sizes: tuple[int, ...]) -> tuple[int, ...] | None:
        """None if the export decides for these sizes. Calls with the same answer can share another export."""
        dimensions = self._dimensions
        values = dimensions.solve(dict(zip(dimensions.places, sizes, strict=True)))
        for size, limits in dimensions.ranges.items():
            value = sizes[dimensions.sizes.index(size)]
            is_stated = size.free_symbols <= dimensions.names.keys()
            if value > limits.upper or (is_stated and limits.lower > max(value, 2)):
                return None
        # An int is only taken not to be negative.
        are_ints = (
            not isinstance(value_of(dimensions.arguments[k]), torch.Tensor) for k, _ in dimensions.places
        )
        kinds = tuple(
            (2 if n >= 0 else -1) if is_int else min(n, 2) for n, is_int in zip(sizes, are_ints, strict=True)
        )
        if min(kinds) < 2 or any(self._is_small(size, values) for size in self._derived):
            return kinds
        return None

    @staticmethod
    def _is_small(size: Any, values: dict[Any, Any]) -> bool:
        try:
            return size.xreplace(values) in (0, 1)
        except ZeroDivisionError:
            return True

    def examples_like(self, given: Sequence[Any]) -> tuple[Any, ShapesCollection]:
        """Arguments of these sizes to export with, and those of their sizes that can stay dynamic."""
        shapes, examples = ShapesCollection(), list(given)
        for k, layout in enumerate(self._layouts):
            dynamic = [dimension for place, dimension in self._dimensions.places if place == k]
            if layout:
                examples[k] = torch.empty_permuted(
                    given[k].shape, layout[0], dtype=given[k].dtype, device=layout[1]
                )
                shapes[examples[k]] = {d: Dim.AUTO for d in dynamic if given[k].shape[d] > 1}
            elif dynamic and given[k] >= 0:
                examples[k] = _IntWrapper(given[k])
                shapes[examples[k]] = Dim.AUTO
        return pytree.tree_unflatten(examples, self._structure), shapes
