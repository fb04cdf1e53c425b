"""Other ways from a program to its call: other layouts, weights that are compiled in, and a saved export."""

import random
from dataclasses import replace

import thunderc
import torch
from model_files import DTYPES, encode

from .program import Statement, memory_of
from .reference import overlaps_itself


def unshared(program):
    """The arguments of which each element has memory of its own."""
    memories = [memory_of(tensor) for tensor in program.arguments.values()]
    return [
        name
        for name, tensor in program.arguments.items()
        if memories.count(memory_of(tensor)) == 1 and not overlaps_itself(tensor)
    ]


def interleaves(tensor):
    """Whether a dimension steps into the gaps of a faster one. A library takes that for an overlap."""
    reach = 0
    for stride, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size > 1 and stride <= reach:
            return True
        reach += stride * (size - 1)
    return False


def laid_out_anew(program):
    """The same values, in other orders of dimensions, with gaps and at other offsets."""
    arguments = dict(program.arguments)
    for name in unshared(program):
        x = arguments[name]
        if interleaves(x):
            continue
        draw = random.Random(name + str(x.shape))
        order, step, offset = (
            draw.sample(range(x.dim()), x.dim()),
            draw.choice([1, 1, 2]),
            draw.choice([0, 3]),
        )
        strides = [0] * x.dim()
        for dim in order:
            strides[dim] = step
            step *= max(x.size(dim), 1) + draw.choice([0, 0, 0, 1])
        arguments[name] = x.new_zeros(offset + step).as_strided(x.shape, strides, offset).copy_(x)
    return replace(program, arguments=arguments)


def constants(program, reference):
    """Every other argument that could be a weight: it is never written, and has no gaps."""
    # The reference does not see the writes of a branch that it does not take.
    if any(each.writes and not isinstance(each, Statement) for each in program.statements):
        return []
    fresh = program.copy_arguments()
    names = [
        name
        for name in unshared(program)
        if fresh[name].dtype in DTYPES
        and fresh[name].is_contiguous()
        and reference.values[name]._version == fresh[name]._version
    ]
    return names[::2]


def with_weights(program, names, folder, flags):
    path = folder / "weights.safetensors"
    path.write_bytes(encode({name: program.arguments[name] for name in names}))
    library = program.compile([*flags, "--weights", path])
    places = [k for k, name in enumerate(program.arguments) if name not in names]
    return lambda *arguments: library(*(arguments[k] for k in places))


def can_be_exported(program):
    """Export takes arguments to be apart, and has its own forms of loops."""
    plain = all(isinstance(statement, Statement) for statement in program.statements)
    return plain and program.results and len(unshared(program)) == len(program.arguments)


def export(program):
    class Model(torch.nn.Module):
        def forward(self, *arguments):
            values = dict(zip(program.arguments, arguments, strict=True))
            for statement in program.statements:
                values[statement.name] = statement.evaluate(values)
            return [values[name] for name in program.results]

    return torch.export.export(Model(), tuple(program.copy_arguments().values()))


def saved(program, exported, folder, flags):
    trace, weights = thunderc.save(exported, folder)
    return program.compile([*flags, "--weights", weights], trace.read_text())


def archived(program, exported, folder, flags):
    torch.export.save(exported, archive := folder / "model.pt2")
    return program.compile(flags, path=archive)
