"""A quick sample of the random programs; `python -m random_programs` runs thousands."""

import pytest
import torch
from random_programs.check import check, report, shrink
from random_programs.program import Name, Program, Statement
from random_programs.recipes import generate
from random_programs.sizes import SymbolicProgram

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


@pytest.mark.parametrize("strides", [(3, 0), (1, 1), (2, 1)])
def test_a_write_shows_in_every_element_that_shares_its_place(strides):
    x, column, written, total = map(Name, ["x", "column", "written", "total"])
    statements = [
        Statement(column, "select.int", (x, 1, 0)),
        Statement(written, "add_.Tensor", (column, 100)),
        Statement(total, "sum.dim_IntList", (x, [1])),
    ]
    assert check(Program({x: torch.arange(12.0).as_strided((4, 3), strides)}, statements, [total])) is None


def test_old_values_are_read_before_a_write_to_an_overlapping_argument():
    x, old, column, written = map(Name, ["x", "old", "column", "written"])
    statements = [
        Statement(old, "neg.default", (x,)),
        Statement(column, "select.int", (x, 1, 0)),
        Statement(written, "zero_.default", (column,)),
    ]
    assert check(Program({x: torch.arange(900.0).as_strided((40, 200), (1, 3))}, statements, [old])) is None


def test_a_costly_value_that_varies_along_only_part_of_a_row():
    x, ones, ramp, total, third, result = map(Name, ["x", "ones", "ramp", "total", "third", "result"])
    statements = [
        Statement(ones, "full_like.default", (x, -1)),
        Statement(ramp, "arange.default", (68,)),
        Statement(total, "add.Tensor", (ones, ramp)),
        Statement(third, "div.Scalar", (total, 3)),
        Statement(result, "layer_norm.default", (third, [35, 5, 68], None, None, 0.25)),
    ]
    assert check(Program({x: torch.zeros(9, 35, 5, 68)}, statements, [result])) is None


def test_a_leading_scalar_tensor_is_rounded_to_half():
    x, y, product = map(Name, ["x", "y", "product"])
    arguments = {x: torch.tensor(0.1), y: torch.arange(100, dtype=torch.float16)}
    assert check(Program(arguments, [Statement(product, "mul.Tensor", (x, y))], [product])) is None


def test_work_whose_result_is_all_overwritten():
    x, normal, view, filled = map(Name, ["x", "normal", "view", "filled"])
    statements = [
        Statement(normal, "layer_norm.default", (x, [13, 48], None, None, 0.25)),
        Statement(view, "reshape.default", (normal, [1, 13, 48])),
        Statement(filled, "fill_.Scalar", (view, 3)),
    ]
    assert check(SymbolicProgram({x: torch.arange(624.0).view(13, 48) % 5}, statements, [filled])) is None
