"""Programs with symbolic sizes.

One is grown like any other, with two telltale primes among its sizes. Each then stands for a symbol,
wherever it divides a size, a stride or an operand. Eager says what that program does at other sizes.
"""

import math
from dataclasses import replace

import torch

from .control import Control
from .program import DTYPE_NAMES, Name, Program, class_lines, mapped, memory_of

PRIMES = (11, 13)
OTHER_SIZES = [[(0, 5), (4, 0)], [(1, 1), (1, 7), (6, 1)], [(2, 3), (9, 8), (37, 18), (16, 67)]]
MAX_ELEMENTS = 200_000
# The argument whose sizes are the symbols.
EXTENTS = Name("extents")


def factored(number):
    """What is left of a number, and the symbols in it."""
    symbols = []
    for symbol, prime in enumerate(PRIMES):
        while 0 < abs(number) < 2**40 and number % prime == 0:
            number //= prime
            symbols.append(symbol)
    return number, symbols


def value_at(number, sizes):
    rest, symbols = factored(number)
    return rest * math.prod(sizes[symbol] for symbol in symbols)


def formula(number):
    rest, symbols = factored(number)
    return Name("*".join([str(rest)] * (rest != 1 or not symbols) + [f"s{symbol}" for symbol in symbols]))


def rewritten(statement, change):
    if isinstance(statement, Control):
        graphs = [
            replace(graph, statements=[rewritten(inner, change) for inner in graph.statements])
            for graph in statement.graphs
        ]
        return replace(statement, graphs=graphs)
    args = mapped(statement.args, int, lambda n: change(n) if factored(n)[1] else n)
    return replace(statement, args=args)


class SymbolicProgram(Program):
    def at(self, sizes):
        """The program at these sizes, with its data repeated as needed. None if that is too much."""
        layouts, lengths = {}, {}
        for name, tensor in self.arguments.items():
            shape, strides = ([value_at(n, sizes) for n in each] for each in (tensor.shape, tensor.stride()))
            layouts[name] = shape, strides, tensor.storage_offset()
            end = 1 + sum(max(size - 1, 0) * step for size, step in zip(shape, strides, strict=True))
            lengths[memory_of(tensor)] = max(lengths.get(memory_of(tensor), 0), end + tensor.storage_offset())
        if max(lengths.values(), default=0) > MAX_ELEMENTS and sizes != PRIMES:
            return None

        arguments, storages = {EXTENTS: torch.zeros(sizes)}, {}
        for name, tensor in self.arguments.items():
            memory = memory_of(tensor)
            if memory not in storages:
                data = torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage())
                data = data if len(data) else data.new_zeros(1)
                storages[memory] = data[torch.arange(lengths[memory]) % len(data)]
            arguments[name] = storages[memory].as_strided(*layouts[name])
        statements = [rewritten(each, lambda n: value_at(n, sizes)) for each in self.statements]
        return Program(arguments, statements, self.results)

    def calls(self):
        choice = len(self.statements) + len(self.arguments)
        sizes = [PRIMES, *(group[choice % len(group)] for group in OTHER_SIZES)]
        return list(filter(None, map(self.at, sizes)))

    def text(self):
        numbers = {}

        def named(number):
            return numbers.setdefault(number, Name(f"size{len(numbers)}"))

        statements = [rewritten(statement, named) for statement in self.statements]
        before = [f"s{dim} = torch.ops.aten.sym_size.int({EXTENTS}, {dim})" for dim in range(len(PRIMES))]
        before += [f"{name} = {formula(number)}" for number, name in numbers.items()]
        parameters = [
            f'{name}: "{DTYPE_NAMES[x.dtype]}{[*map(formula, x.shape)]}{[*map(formula, x.stride())]}cpu"'
            for name, x in self.at(PRIMES).arguments.items()
        ]
        return "\n".join(class_lines("GraphModule", parameters, statements, self.results, before)) + "\n"
