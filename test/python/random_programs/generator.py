"""Grows a program a statement at a time, running each in eager to see whether it is valid."""

import contextlib
import math
import random

import torch

from .program import Name, Program, Statement
from .reference import Reference, Unreliable, require
from .sizes import PRIMES, SymbolicProgram

DTYPES = [torch.float32] * 12 + [torch.int64, torch.int32, torch.float64, torch.bfloat16] * 2
DTYPES += [torch.float16, torch.bool, torch.uint8, torch.int8, torch.int16, torch.complex64]
SMALL_SIZES = [1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9]
# Around the widths of vectors, unrolled loops and tiles.
MEDIUM_SIZES = [15, 16, 17, 31, 32, 33, 48, 63, 64, 65, 100, 127, 128, 130, 257, 768]
# Enough for threads, and for rows that outgrow a cache.
LARGE_SHAPES = [[300_007], [3, 70_001], [40_003, 5], [517, 515], [64, 2048], [2048, 64], [9, 129, 131]]
LARGE_SHAPES += [[4, 5000, 8], [2, 33, 37, 64]]
MAX_ELEMENTS = 700_000


def resized(shape, dim, size):
    return [*shape[:dim], size, *shape[dim + 1 :]]


class Generator(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.torch = torch.Generator().manual_seed(seed)
        self.is_symbolic = seed % 4 == 3
        self.program = SymbolicProgram() if self.is_symbolic else Program()
        self.reference = Reference(self.program)
        self.count = 0
        self.recipes = []
        # How many loops and branches are open, and whether the innermost may write.
        self.depth = 0
        self.may_write = True
        # These may be used only as the generator's own code sees fit.
        self.hidden = set()
        # These are results, even if they are hidden.
        self.returned = set()
        # Most tensors of a program agree in dtype, so that fewer casts hide the rest.
        self.usual_dtype = self.choice(DTYPES)

    def __getitem__(self, name):
        return self.reference.values[name]

    def chance(self, probability):
        return self.random() < probability

    def fresh_name(self, prefix):
        self.count += 1
        return Name(f"{prefix}{self.count}")

    def shape(self, rank=None):
        if rank is None:
            if self.chance(0.1) and not self.is_symbolic:
                return [size + self.choice([0, 0, -1, 1, 5]) for size in self.choice(LARGE_SHAPES)]
            rank = self.choice([0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5])
        shape = [self.choice(SMALL_SIZES) for _ in range(rank)]
        for dim in self.sample(range(rank), min(rank, self.choice([0, 1, 1, 2, 2]))):
            shape[dim] = 0 if self.chance(0.02) else self.choice(MEDIUM_SIZES)
        if self.is_symbolic:
            shape = [self.choice(PRIMES) if self.chance(0.45) else size for size in shape]
        return shape if math.prod(shape) < 50_000 else self.shape(rank)

    def data(self, count, dtype):
        if dtype.is_complex:
            return torch.complex(self.data(count, dtype.to_real()), self.data(count, dtype.to_real()))
        whole = torch.randint(-12, 13, [count], generator=self.torch)
        if not dtype.is_floating_point:
            return whole > 0 if dtype == torch.bool else whole.to(dtype)
        values = torch.randn(count, generator=self.torch) if self.chance(0.2) else whole / 4
        if count and self.chance(0.1):
            for special in self.choices([math.nan, math.inf, -math.inf], k=2):
                values[self.randrange(count)] = special
        return values.to(dtype)

    def strides(self, shape):
        """Contiguous, or permuted, gapped, broadcast and overlapping."""
        order = list(reversed(range(len(shape))))
        if self.chance(0.35):
            self.shuffle(order)
        is_dense = self.chance(0.8)
        strides = [0] * len(shape)
        step = 1
        for dim in order:
            if not is_dense:
                steps = [step, step, step * 2, step + 1, step // 2 + 1]
                # The others are no formula of the symbols.
                step = self.choice(steps[:3] if self.is_symbolic else steps)
            strides[dim] = step if is_dense or self.chance(0.9) else 0
            step *= max(shape[dim], 1)
        return strides

    def add_argument(self, tensor):
        name = self.fresh_name("x")
        self.program.arguments[name] = tensor
        self.reference.values[name] = Program({name: tensor}).copy_arguments()[name]
        return name

    def argument(self, shape, dtype=None):
        dtype = dtype or (self.usual_dtype if self.chance(0.85) else self.choice(DTYPES))
        strides = self.strides(shape)
        offset = self.choice([0, 0, 0, 1, 3])
        count = offset + 1 + sum(max(size - 1, 0) * step for size, step in zip(shape, strides, strict=True))
        require(count <= 4 * MAX_ELEMENTS)
        for other in self.program.arguments.values():
            room = other.untyped_storage().nbytes() // other.element_size()
            if other.dtype == dtype and room >= count and self.chance(0.12):
                name = self.add_argument(other.as_strided(shape, strides, offset))
                self.reference = Reference(self.program)
                return name
        return self.add_argument(self.data(count, dtype).as_strided(shape, strides, offset))

    def indices(self, shape, low, high):
        require(high > low)
        return self.add_argument(torch.randint(low, high, shape, generator=self.torch))

    def visible(self, suits):
        values = self.reference.values
        return [name for name, tensor in values.items() if name not in self.hidden and suits(tensor)]

    def pick(self, suits=lambda tensor: True):
        """An existing tensor, more likely a recent one."""
        names = self.visible(suits)
        require(names)
        return names[-1] if self.chance(0.55) else self.choice(names)

    def pick_with_dim(self):
        name = self.pick(lambda tensor: tensor.dim() > 0)
        return name, self.randrange(self[name].dim())

    def tensor(self, shape, dtype=None):
        """An existing tensor of this shape, or a new argument."""
        names = self.visible(
            lambda tensor: list(tensor.shape) == list(shape) and dtype in (None, tensor.dtype)
        )
        return self.choice(names) if names and self.chance(0.7) else self.argument(list(shape), dtype)

    def partner(self, name, dtype=None):
        """A tensor that broadcasts to the shape of `name`."""
        shape = list(self[name].shape)
        if self.chance(0.35):
            shape = [self.choice([1, size]) for size in shape[self.randint(0, len(shape)) :]]
        return self.tensor(shape, dtype)

    def number(self, name):
        whole = self.choice([-2, -1, 1, 2, 3])
        return whole / 2 if self[name].is_floating_point() and self.chance(0.5) else whole

    def call(self, operator, *args, item=None, **kwargs):
        statement = Statement(self.fresh_name("t"), operator, args, kwargs, item)
        require(self.may_write or not statement.writes)
        try:
            self.reference.run(statement)
            require(self[statement.name].numel() <= MAX_ELEMENTS and self[statement.name].dim() <= 6)
        except Unreliable:
            self.reference.values.pop(statement.name, None)
            if statement.writes:
                self.reference = Reference(self.program)
            raise
        self.program.statements.append(statement)
        return statement.name

    def grow(self, count):
        """Adds about so many statements."""
        length = len(self.program.statements) + count
        for _ in range(8 * count):
            if len(self.program.statements) >= length:
                break
            with contextlib.suppress(Unreliable):
                if not self.program.arguments or self.chance(0.02):
                    self.argument(self.shape())
                self.choice(self.recipes)(self)

    def finish(self):
        """Returns what nothing else uses and a few values more, and drops unused arguments."""
        program = self.program
        used = {name for statement in program.statements for name in statement.inputs}
        program.arguments = {name: value for name, value in program.arguments.items() if name in used}
        program.results = [
            name
            for statement in program.statements
            for name in statement.names
            if name in self.returned
            or (name not in self.hidden and (self.chance(0.1) or not (name in used or statement.writes)))
        ]
        return program
