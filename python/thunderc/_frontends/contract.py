"""An exported program as one text, with all that `program.module()` checks and does around its graph."""

from typing import Any

import sympy
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument

from .dimensions import Dimensions
from .graphs import print_graph
from .guards import find_conditions, print_conditions, print_stored_guards


def _print_range(size: Any, limits: Any, guards: list[Any]) -> str:
    """An end that a guard implies is left to that, which tells a call that it would take another branch."""
    linear = [
        each
        for each in guards
        if each.free_symbols == {size}
        and isinstance(each, sympy.Rel)
        and each.rel_op not in ("==", "!=")
        and (each.lhs - each.rhs - (each.lhs - each.rhs).coeff(size) * size).is_number
    ]

    def end(value: Any, beyond: int, infinite: str) -> str:
        is_stated = value.is_Integer and all(each.subs(size, value + beyond) for each in linear)
        return str(value) if is_stated else infinite

    return f"{size}: VR[{end(limits.lower, -1, '-int_oo')}, {end(limits.upper, 1, 'int_oo')}]"


def _print_spec(spec: Any) -> str:
    return f"    {spec.arg.name}: {spec.kind.name}" + (f" target='{spec.target}'" if spec.target else "")


def print_program(program: ExportedProgram, *, comments: bool = False, takes_ones: bool = False) -> str:
    """It ends as `print(program)` does. `takes_ones` is as for `find_conditions`."""
    signature, dimensions = program.graph_signature, Dimensions(program)
    conditions = find_conditions(dimensions, takes_ones=takes_ones)
    constants = [spec.arg for spec in signature.input_specs if isinstance(spec.arg, ConstantArgument)]
    graph = print_graph(
        program.graph_module,
        comments=comments,
        annotations={each.name: f"Const({each.value!a})" for each in constants},
        preamble=[*print_stored_guards(program, dimensions), *print_conditions(dimensions, conditions)],
    )
    ranges = (
        _print_range(size, limits, [] if size in dimensions.names else conditions)
        for size, limits in dimensions.ranges.items()
    )
    names = (f"{symbol}: '{name}'" for symbol, name in dimensions.names.items())
    lines = [
        "Graph signature:",
        *map(_print_spec, [*signature.input_specs, *signature.output_specs]),
        f"Range constraints: {{{', '.join(ranges)}}}",
        f"Dimension names: {{{', '.join(names)}}}",
    ]
    return graph + "".join(f"\n{line}" for line in lines) + "\n"
