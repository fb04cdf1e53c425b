"""Compares a compiled program with eager, and shrinks one that differs."""

from dataclasses import replace

import torch

from .program import Program, annotation, memory_of
from .reference import Reference, Unreliable, is_inexact


def difference(got, expected, error):
    def layout(tensor):
        steps = [step for size, step in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]
        return tensor.dtype, tensor.shape, steps if tensor.numel() else None

    if layout(got) != layout(expected):
        return f"layout: {annotation(got)}, expected {annotation(expected)}"
    close = torch.isclose(got, expected, 0, error, equal_nan=True) if is_inexact(got) else got == expected
    if close.all():
        return None
    first = tuple((~close).nonzero()[0].tolist())
    return (
        f"values: {got[first].item()} at {list(first)}, expected {expected[first].item()} +- {error:.2g}; "
        f"{(~close).sum().item()} of {close.numel()} differ"
    )


def whole_storage(tensor):
    return torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage())


def run(function, arguments):
    threads = torch.get_num_threads()
    # An odd count makes the shares uneven.
    torch.set_num_threads(3)
    try:
        return function(*arguments)
    finally:
        torch.set_num_threads(threads)


def check(program, flags=()):
    """What is wrong, with its kind before a colon; None if nothing is."""
    reference = Reference(program)
    arguments = program.copy_arguments()
    try:
        results = run(program.compile(flags), arguments.values())
    except Exception as error:
        return f"raised {error}"

    for name, result in zip(program.results, results, strict=True):
        if problem := difference(result, reference.values[name], reference.error(name)):
            return f"{problem}, in the result {name}"
    for name, argument in arguments.items():
        expected = whole_storage(reference.values[name])
        if problem := difference(whole_storage(argument), expected, reference.error(name)):
            return f"{problem}, in the storage of {name}"
    return None


def pruned(program):
    """Without what no result or write depends on."""
    needed = set(program.results)
    statements = []
    for statement in reversed(program.statements):
        if statement.writes or statement.name in needed:
            needed.update(statement.inputs)
            statements.insert(0, statement)
    arguments = {name: value for name, value in program.arguments.items() if name in needed}
    return Program(arguments, statements, program.results)


def smaller_programs(program):
    """Programs with fewer statements, or as many and fewer results."""
    values = Reference(program).values
    for index, statement in enumerate(program.statements):
        if index + 1 < len(program.statements):
            yield Program(program.arguments, program.statements[: index + 1], [statement.name])
    if len(program.results) > 1:
        for name in program.results:
            yield replace(program, results=[other for other in program.results if other != name])
    for statement in reversed(program.statements):
        # Its value becomes an argument.
        value = Program({statement.name: values[statement.name]}).copy_arguments()
        others = [other for other in program.statements if other is not statement]
        yield Program(program.arguments | value, others, program.results)


def shrink(program, problem, checker=check):
    """A small program with the same kind of problem, and its problem."""
    for candidate in map(pruned, smaller_programs(program)):
        try:
            Reference(candidate)
        except Unreliable:
            continue
        found = checker(candidate)
        if found and found.split(":")[0] == problem.split(":")[0]:
            return shrink(candidate, found, checker)
    return program, problem


def report(seed, program, problem):
    lines = [f"seed {seed}: {problem}"]
    for name, value in program.arguments.items():
        sharing = [
            other for other, tensor in program.arguments.items() if memory_of(tensor) == memory_of(value)
        ]
        if len(sharing) > 1:
            lines.append(f"{name} is at offset {value.storage_offset()} of the storage of {sharing[0]}")
    return "".join(f"# {line}\n" for line in "\n".join(lines).splitlines()) + program.text()
