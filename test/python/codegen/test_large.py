"""Tensors with more than 2^31 or 2^32 elements.

The arguments are zeros that take no memory, but for a few elements. Results as large need `--large`.
"""

import numpy as np
import pytest
import thunderc

ROWS, COLUMNS = 2**16 + 3, 2**15 + 5
MARKS = {(0, 1): 1, (ROWS - 14, COLUMNS - 2): 2, (ROWS - 3, 7): 3, (ROWS - 1, COLUMNS - 1): 4}


def marked(shape, marks):
    array = np.zeros(shape, "uint8")
    for place, value in marks.items():
        array[place] = value
    return array


def assert_marks(array, marks):
    assert np.count_nonzero(array) == len(marks)
    assert {place: array[place] for place in marks} == marks


@pytest.fixture(params=[(ROWS, COLUMNS), ("s0", "s1")], ids=["static", "symbolic"])
def compute(request, library_of):
    def call(expression, x=None):
        text = 'def f(x: "u8[{}, {}]"):\n  return {}\n'.format(*request.param, expression)
        return thunderc.load(library_of(text))(marked((ROWS, COLUMNS), MARKS) if x is None else x)

    return call


@pytest.fixture
def large(pytestconfig):
    if not pytestconfig.getoption("large"):
        pytest.skip("needs --large, and 5 GB of memory")


def test_gathering(library_of):
    size = 2**32 + 5
    text = f"""def f(x: "u8[{size}]", i: "i64[3]"):
      spaced = aten.slice(x, 0, 2, None, {2**31 + 1})
      return (aten.gather(x, 0, i), aten.index(x, [aten.sub(i, {size})]), aten.clone(spaced))
    """
    results = thunderc.load(library_of(text))(
        marked(size, {2: 1, 2**31 + 3: 2, size - 1: 3}), np.array([2, 2**31 + 3, size - 1])
    )
    assert [result.tolist() for result in results] == [[1, 2, 3]] * 3


def test_a_reduction_to_rows(compute):
    assert_marks(compute("aten.amax(x, [1])"), {row: value for (row, _), value in MARKS.items()})


def test_other_reductions(large, compute):
    count, place, columns = compute("aten.sum(aten.eq(x, 0)), aten.argmax(x), aten.amax(x, [0])")
    assert (count, place) == (ROWS * COLUMNS - len(MARKS), ROWS * COLUMNS - 1)
    assert_marks(columns, {column: value for (_, column), value in MARKS.items()})


def test_pointwise(large, compute):
    assert_marks(compute("aten.gt(x, 0)"), dict.fromkeys(MARKS, True))


def test_transposing(large, compute):
    result = compute("aten.clone(aten.t(x), memory_format=torch.contiguous_format)")
    assert result.flags.c_contiguous
    assert_marks(result.T, MARKS)


def test_concatenating(large, compute):
    result = compute("aten.cat([aten.slice(x, 1, -1), x], 1)")
    assert_marks(
        result, {(ROWS - 1, 0): 4} | {(row, column + 1): value for (row, column), value in MARKS.items()}
    )


def test_an_argument_with_other_strides(large, compute):
    rows = compute("aten.amax(x, [1])", marked((ROWS, COLUMNS), MARKS)[::-1])
    assert_marks(rows, {ROWS - 1 - row: value for (row, _), value in MARKS.items()})
