"""What torch.export assumed of dynamic sizes, which the printed graph leaves out."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind

from .._errors import GuardError


def _sizes(value: Any) -> tuple[Any, ...]:
    return tuple(value.shape) if isinstance(value, torch.Tensor) else (value,)


def _solvable_for(size: Any) -> Any:
    """The symbol of a size such as `2*s0 + 1`, or None for any other form."""
    if len(size.free_symbols) != 1:
        return None
    (symbol,) = size.free_symbols
    return symbol if (size - size.coeff(symbol) * symbol).is_number else None


class SizeGuards:
    """Ranges become `flags`, so that the library checks them. `check` tests any other condition."""

    def __init__(self, program: ExportedProgram) -> None:
        pairs = zip(program.graph_signature.input_specs, program.graph.nodes, strict=False)
        given = [node for spec, node in pairs if spec.kind == InputKind.USER_INPUT]
        # For each symbol: an argument, one of its dimensions, and the size there in terms of the symbol.
        self._sources: dict[Any, tuple[int, int, Any]] = {}
        environment = None
        for k, node in enumerate(given):
            for dimension, size in enumerate(_sizes(node.meta.get("val"))):
                if isinstance(size, torch.SymInt) and (symbol := _solvable_for(size.node.expr)) is not None:
                    self._sources.setdefault(symbol, (k, dimension, size.node.expr))
                    environment = size.node.shape_env
        self.flags = []
        for symbol in self._sources:
            limits = environment.var_to_range[symbol]  # type: ignore[union-attr]
            # Export assumes that no size is 0 or 1, but means its programs to take them.
            least = limits.lower if limits.lower > 2 else ""
            most = limits.upper if limits.upper.is_Integer else ""
            if least or most:
                self.flags.append(f"--dim={symbol}={least}..{most}")
        guards = [environment.replace(guard.expr) for guard in environment.guards] if environment else []
        self._conditions = [each for each in guards if set() < each.free_symbols <= set(self._sources)]
        self._check = functools.lru_cache(1024)(self._check_sizes)

    def check(self, given: Sequence[Any]) -> None:
        if self._conditions:
            found = [
                _sizes(given[k])[dimension : dimension + 1] for k, dimension, _ in self._sources.values()
            ]
            # The library describes an argument of the wrong kind or rank.
            if all(size and isinstance(size[0], int) for size in found):
                self._check(*(size for (size,) in found))

    def _check_sizes(self, *sizes: int) -> None:
        values = {}
        for (symbol, (_, _, form)), size in zip(self._sources.items(), sizes, strict=True):
            values[symbol] = (size - form.subs(symbol, 0)) // form.coeff(symbol)
        for condition in self._conditions:
            if not condition.subs(values):
                found = ", ".join(
                    f"{symbol} is {values[symbol]}" for symbol in sorted(condition.free_symbols, key=str)
                )
                raise GuardError(f"the program was exported for sizes with {condition}, but {found}")
