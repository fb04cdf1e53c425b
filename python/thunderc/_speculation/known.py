"""The values of tensors that depend on no input, such as positions. A function may branch on those."""

from typing import Any

import torch
from torch.utils import _pytree as pytree


def written_by(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    return pytree.tree_leaves(
        [
            args[index] if index < len(args) else kwargs.get(parameter.name)
            for index, parameter in enumerate(op._schema.arguments)
            if parameter.alias_info and parameter.alias_info.is_write
        ]
    )


class KnownValues:
    """Runs recorded steps for real, once a value is asked for. Their tensors are instances of `key_type`."""

    def __init__(self, steps: list[Any], key_type: type) -> None:
        self._steps, self._key_type, self._done = steps, key_type, 0
        self._values: dict[Any, torch.Tensor] = {}

    def get(self, key: Any) -> torch.Tensor | None:
        for step in self._steps[self._done :]:
            self._run(step)
        self._done = len(self._steps)
        return self._values.get(key)

    def _run(self, step: Any) -> None:
        op, operands = step.operator, (step.args, step.kwargs)
        keys: list[Any] = [leaf for leaf in pytree.tree_leaves(operands) if isinstance(leaf, self._key_type)]
        if op is torch.ops.aten.lift_fresh.default and keys[0].literal is not None:
            self._values[step.result] = keys[0].literal.clone()
        elif torch.Tag.nondeterministic_seeded not in op.tags and all(key in self._values for key in keys):
            args, kwargs = pytree.tree_map_only(self._key_type, self._values.__getitem__, operands)
            results = zip(
                pytree.tree_leaves(step.result), pytree.tree_leaves(op(*args, **kwargs)), strict=True
            )
            self._values.update((key, value) for key, value in results if isinstance(key, self._key_type))
        else:
            # Batch norm writes its statistics, though its schema does not say so.
            written = keys if "batch_norm" in op.name() else written_by(op, *operands)
            spoilt = [self._values[key].untyped_storage() for key in written if key in self._values]
            if spoilt:
                self._values = {
                    key: value for key, value in self._values.items() if value.untyped_storage() not in spoilt
                }
