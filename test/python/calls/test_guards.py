"""Prologues that Thunder printed, against the functions that it traced."""

import copy
import re
import runpy

import pytest
import thunderc
import torch
from conftest import ROOT
from model_files import encode
from prologues import functions
from torch.testing import assert_close


@pytest.fixture
def traced(library_of):
    """Gives the library, and a new function and arguments such as it was traced with."""

    def make(case, flags=()):
        torch.manual_seed(0)
        text = (functions.HERE / f"{case.__name__}.trace").read_text()
        return thunderc.load(library_of(text, flags=flags)), *case()

    return make


def fails(message):
    return pytest.raises(thunderc.GuardError, match=re.escape(message))


def test_closures_and_globals_are_read_on_each_call(traced, monkeypatch):
    library, function, (x,), _ = traced(functions.closure)
    bound = library.bind(function)
    assert_close(bound(x), function(x))
    monkeypatch.setitem(functions.SETTINGS, "bias", torch.randn(3))
    assert_close(bound(x), function(x))
    by_hand = [eval(path, {"fn": function}) for path in library.captures]
    assert_close(library(x, *by_hand), function(x))

    with pytest.raises(thunderc.ArgumentError, match=r"call \.bind\(fn\) first"):
        library(x)
    with fails("args: length is 2, expected 1"):
        bound(x, x)
    with fails("kwargs: length is 1, expected 0"):
        bound(x, y=x)
    with fails("fn.__closure__[0] is missing: TypeError"):
        library.bind(fails)(x)
    function.__closure__[0].cell_contents.__closure__[0].cell_contents[1] = slice(0, None, 2)
    with fails("cell_contents[1]: value is slice(0, None, 2), expected slice(1, None, 2)"):
        bound(x)
    del functions.SETTINGS["bias"]
    with fails("fn.__globals__['SETTINGS']['bias'] is missing: KeyError"):
        bound(x)


def test_a_module_is_written_only_if_its_guards_hold(traced):
    library, module, (x,), _ = traced(functions.module)
    bound, eager = library.bind(module), copy.deepcopy(module)
    for _ in range(2):
        assert_close(bound(x), eager(x))
    with fails("args[0] (x): dtype is float64, expected float32"):
        bound(x.double())
    with fails("args[0] (x): requires_grad is True, expected False"):
        bound(x.clone().requires_grad_())
    with fails("fn.training: value is True, expected False"):
        library.bind(module.train())(x)
    with fails("fn.layers.0.weight: requires_grad is False, expected True"):
        library.bind(module.eval().requires_grad_(False))(x)
    assert_close(module.total, eager.total)


def test_captured_weights_are_compiled_in(traced, tmp_path):
    (weights := tmp_path / "w.safetensors").write_bytes(encode({"layers.0.weight": torch.eye(3)}))
    library, module, (x,), _ = traced(functions.module, ["--weights", weights])
    eager = copy.deepcopy(module)
    eager.layers[0].weight.data = torch.eye(3)
    assert "fn.layers.0.weight" not in library.captures
    assert_close(library.bind(module)(x), eager(x))


def test_nested_and_keyword_arguments(traced):
    library, function, args, kwargs = traced(functions.arguments)
    got, expected = library(*args, **kwargs), function(*args, **kwargs)
    assert got["kept"].pop() == expected["kept"].pop()
    assert_close(got, expected)

    table, pair, options, device = args
    assert_close(library([table[0], "unused", table[2], "further"], *args[1:], **kwargs)["y"], got["y"])
    for wrong, message in [
        (({0: table[0], "2": table[2]}, pair, options, device), "args[0]: key 2 is missing"),
        (([table[0]], pair, options, device), "args[0]: length is 1, expected at least 3"),
        ((table, pair._replace(gain=2.0), options, device), "value is a float (2), expected an int (2)"),
        ((table, pair, None, device), "args[2].shift is missing: AttributeError"),
        ((table, pair, options, torch.device("meta")), "args[3]: value is 'meta', expected 'cpu'"),
        ((table,), "args: length is 1, expected 4"),
    ]:
        with fails(message):
            library(*wrong, **kwargs)
    for wrong, message in [
        ({}, "kwargs: length is 0, expected 2"),
        ({"face": 1j, "bias": None}, "kwargs: key 'phase' is missing"),
        ({"phase": 2j, "bias": None}, "kwargs['phase']: value is complex(0, 2), expected complex(0, 1)"),
    ]:
        with fails(message):
            library(*args, **wrong)


def test_symbolic_values(traced):
    library, function, args, _ = traced(functions.symbolic)
    x, row = torch.randn(7, 12), torch.randn(1, 12)
    for given in (args, (x, row, -1.5, 3, 1), (x[:2, :1], row[:, :1], 0.0, 1, 1)):
        assert_close(library(*given), function(*given))
    for wrong, message in [
        ((x[:1], row, 1.0, 3, 1), "must be at least 2"),
        ((x, x, 1.0, 3, 1), "args[1] (row): dimension 0 is 7, expected 1"),
        ((x, row, 1, 3, 1), "args[2] (gain): value is an int, expected a float"),
        ((x, row, 1.0, 3, 2), "args[4]: value is 2, expected 1"),
    ]:
        with fails(message):
            library(*wrong)


def test_the_example_falls_back(capsys):
    runpy.run_path(str(ROOT / "examples/failed_guard.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert printed.count("compiled") == 1 and printed.count("eager, since") == 3
