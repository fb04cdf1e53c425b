"""A quick sample of the random programs; `python -m random_programs` runs thousands."""

import pytest
from random_programs.check import check, report, shrink
from random_programs.recipes import generate

FLAGS = [[], [], [], ["-O0"], ["--cpu", "x86-64-v3"], ["--cpu", "x86-64-v2"]]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(150))
def test_agrees_with_eager(seed):
    flags = FLAGS[seed % len(FLAGS)]
    program = generate(seed)
    if problem := check(program, flags):
        pytest.fail(report(seed, *shrink(program, problem, lambda smaller: check(smaller, flags))))


def test_shrinking_keeps_only_the_culprit():
    def dislikes_cat(program):
        return "values: cat" if any(statement.family == "cat" for statement in program.statements) else None

    program = next(filter(dislikes_cat, map(generate, range(100))))
    small, _ = shrink(program, "values: cat", dislikes_cat)
    assert [statement.family for statement in small.statements] == ["cat"]
