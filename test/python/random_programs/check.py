"""Compares a compiled program with eager, and shrinks one that differs."""

import contextlib
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import thunderc
import torch

from . import routes
from .control import Control
from .program import Program, annotation, memory_of
from .reference import Reference, Unreliable, is_inexact
from .sizes import EXTENTS, SymbolicProgram

LAYOUT_ERROR = "on which the program's results depend|bytes into its storage"
VIEW_ERROR = "is a view depends on the sizes|view size .* is not compatible"


def difference(got, expected, error, has_strides=True):
    def layout(tensor):
        steps = [step for size, step in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]
        return tensor.dtype, tensor.shape, steps if tensor.numel() and has_strides else None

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


def is_degenerate(reference, typical):
    """Whether a size has come to 0 or 1. Eager then broadcasts, lays out and shares memory differently."""
    return any(
        size <= 1 and size != usual
        for name, shape in reference.shapes.items()
        for size, usual in zip(shape, typical.shapes.get(name, ()), strict=False)
    )


def rests_on_a_coincidence(program):
    """Whether eager refuses it at other sizes, as when 33 windows of 100 were taken for 3 * 11."""
    try:
        if isinstance(program, SymbolicProgram) and (other := program.at((9, 8))):
            Reference(other)
    except Unreliable as error:
        return error.__cause__ is not None
    return False


def check(program, flags=()):
    """What is wrong, with its kind before a colon; None if nothing is."""
    try:
        function = program.compile(flags)
    except Exception as error:
        excused = re.search(VIEW_ERROR, str(error)) and rests_on_a_coincidence(program)
        return None if excused else f"raised {error}"
    first, *others = program.calls()
    typical = Reference(first)
    if problem := check_call(function, first, typical):
        return problem
    for other in others:
        with contextlib.suppress(Unreliable):
            reference = Reference(other)
            degenerate = is_degenerate(reference, typical)
            if problem := check_call(function, other, reference, not degenerate, "" if degenerate else None):
                return f"{problem}, at the sizes {list(other.arguments[EXTENTS].shape)}"
    with contextlib.suppress(Unreliable):
        other = routes.laid_out_anew(first)
        if problem := check_call(function, other, Reference(other), False, LAYOUT_ERROR):
            return f"{problem}, for the layouts {[annotation(x) for x in other.arguments.values()]}"
    return None if isinstance(program, SymbolicProgram) else check_route(program, typical, flags)


def check_route(program, reference, flags):
    """Compiles it again: with weights, or else from a saved export."""
    weights = routes.constants(program, reference)
    exported = None
    if not weights or len(program.arguments) % 2:
        # Export's own limits are not what is tested.
        with contextlib.suppress(Exception):
            exported = routes.export(program) if routes.can_be_exported(program) else None
    if not exported and not weights:
        return None
    save = routes.archived if len(program.statements) % 2 else routes.saved
    route = f"from an export that was {save.__name__}" if exported else f"with the weights {weights}"
    with tempfile.TemporaryDirectory() as folder:
        try:
            if exported:
                function = save(program, exported, Path(folder), flags)
            else:
                function = routes.with_weights(program, weights, Path(folder), flags)
        except Exception as error:
            return f"raised {error}, {route}"
    problem = check_call(function, program, reference)
    return problem and f"{problem}, {route}"


def check_call(function, program, reference, has_strides=True, excuse=None):
    """The library may raise an error of its own whose message `excuse` finds."""
    arguments = program.copy_arguments()
    try:
        results = run(function, arguments.values())
    except Exception as error:
        if excuse is not None and isinstance(error, thunderc.Error) and re.search(excuse, str(error)):
            return None
        return f"raised {error}"

    for name, result in zip(program.results, results, strict=True):
        if problem := difference(result, reference.values[name], reference.error(name), has_strides):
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
        if statement.writes or needed.intersection(statement.names):
            needed.update(statement.inputs)
            statements.insert(0, statement)
    arguments = {name: value for name, value in program.arguments.items() if name in needed}
    return replace(program, arguments=arguments, statements=statements)


def smaller_programs(program):
    """Programs with fewer statements, or as many and fewer results."""
    values = Reference(program).values
    for index, statement in enumerate(program.statements):
        if isinstance(statement, Control):
            for smaller in statement.smaller():
                others = list(program.statements)
                others[index] = smaller
                yield replace(program, statements=others)
        elif index + 1 < len(program.statements):
            yield replace(program, statements=program.statements[: index + 1], results=[statement.name])
    if len(program.results) > 1:
        for name in program.results:
            yield replace(program, results=[other for other in program.results if other != name])
    for statement in reversed(program.statements):
        # Its value becomes an argument.
        value = Program({name: values[name] for name in statement.names}).copy_arguments()
        others = [other for other in program.statements if other is not statement]
        yield replace(program, arguments=program.arguments | value, statements=others)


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
