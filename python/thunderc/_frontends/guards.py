"""The conditions on sizes under which an exported program was traced, as statements of its trace."""

import ast
import functools
import re
from collections.abc import Iterator
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree
from torch.utils._sympy.printers import PythonPrinter

from .._compiler import Refusal
from .dimensions import Dimensions, sizes_of
from .nodes import value_of

_OF_LAYOUTS = re.compile(r"\.stride\(|\.storage_offset\(|(?i:non_?overlapping)")
"""The compiler itself works out whether a program depends on its arguments' layouts."""


class _ForTheCompiler(ast.NodeTransformer):
    """A trace has no `and`, `or` or `if`, and its `min` and `max` take two operands."""

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        operator = ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr()
        return functools.reduce(lambda a, b: ast.BinOp(a, operator, b), map(self.visit, node.values))

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        return self.visit(ast.Call(ast.Name("torch.sym_ite"), [node.test, node.body, node.orelse], []))

    def visit_Call(self, node: ast.Call) -> Any:
        if ast.unparse(node.func).endswith(("min", "max")):
            return functools.reduce(lambda a, b: ast.Call(node.func, [a, b], []), map(self.visit, node.args))
        return self.generic_visit(node)


def _statement(condition: str, description: str) -> str:
    code = ast.unparse(_ForTheCompiler().visit(ast.parse(condition, mode="eval")))
    return f"thunderc.guard({code}, {f'the program was exported for sizes with {description}'!a})"


def _size_in_trace(dimensions: Dimensions, k: int, dimension: int) -> str:
    node = dimensions.arguments[k]
    is_tensor = isinstance(value_of(node), torch.Tensor)
    return f"torch.ops.aten.sym_size.int({node.target}, {dimension})" if is_tensor else str(node.target)


def _is_about_strides(guard: Any, condition: Any) -> bool:
    """Whether PyTorch only asked if a symbol is 1 in order to work out a result's strides."""
    is_own = re.search("_prims_common|_subclasses", str(guard.sloc.framework_loc)) is not None
    return is_own and any(condition in (sympy.Ne(each, 1), each >= 2) for each in condition.free_symbols)


def find_conditions(dimensions: Dimensions, *, takes_ones: bool = False) -> list[Any]:
    """The guards on sizes, in SymPy. `takes_ones` leaves out those that only PyTorch's strides needed."""
    found: dict[Any, None] = {}
    for guard in dimensions.environment.guards if dimensions.environment else ():
        condition = dimensions.environment.replace(guard.expr)
        is_of_sizes = set() < condition.free_symbols <= set(dimensions.symbols)
        is_waived = takes_ones and _is_about_strides(guard, condition)
        if is_of_sizes and not is_waived and not _OF_LAYOUTS.search(str(condition)):
            found[condition] = None
    return list(found)


def print_conditions(dimensions: Dimensions, conditions: list[Any]) -> Iterator[str]:
    printer = PythonPrinter()
    given = {
        place: sympy.Symbol(_size_in_trace(dimensions, *place), integer=True) for place in dimensions.places
    }
    sources = {
        str(symbol): f"({printer.doprint(value)})" for symbol, value in dimensions.solve(given).items()
    }
    names = {str(symbol): name for symbol, name in dimensions.names.items()}

    def spelt(text: str, words: dict[str, str]) -> str:
        return re.sub(r"\w+", lambda word: words.get(word[0], word[0]), text)

    for condition in conditions:
        text = printer.doprint(condition)
        yield _statement(spelt(text, sources), spelt(ast.unparse(ast.parse(text)), names))


def print_stored_guards(program: ExportedProgram, dimensions: Dimensions) -> Iterator[str]:
    """A program from `torch.export.load` has its guards only as code, such as `L['x'].size()[0] > 8`."""
    if not dimensions.environment or dimensions.environment.var_to_sources:
        return
    args, kwargs = pytree.tree_unflatten(range(len(dimensions.arguments)), program.call_spec.in_spec)
    names = program.module_call_graph[0].signature.forward_arg_names or []
    sizes = {}
    for path, k in pytree.tree_leaves_with_path(dict(zip(names, args, strict=False)) | kwargs):
        own, value = f"L{pytree.keystr(path)}", value_of(dimensions.arguments[k])
        # The items of `*args` are named `args_0` and so on.
        for source in (re.sub(r"^L\['(\w+)_(\d+)'\]", r"L['\1'][\2]", own), f"L['flat_args'][{k}]", own):
            for dimension, _ in enumerate(sizes_of(value)):
                suffix = f".size()[{dimension}]" if isinstance(value, torch.Tensor) else ""
                sizes[source + suffix] = _size_in_trace(dimensions, k, dimension)
    sources = re.compile("|".join(map(re.escape, sorted(sizes, key=len, reverse=True))))
    for guard in program._guards_code:
        if not _OF_LAYOUTS.search(guard):
            if "L[" in (code := sources.sub(lambda source: sizes[source[0]], guard)):
                raise Refusal(f"cannot tell which argument the export's guard {guard} is about")
            yield _statement(code, guard)
