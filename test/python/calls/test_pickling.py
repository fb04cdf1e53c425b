"""Sending a loaded library, and its state, to another process."""

import copy
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import thunderc
import torch
from conftest import COMPILER, ROOT
from model_files import encode

SCALE = 'def f(w: "f32[4]", x: "f32[s0, 4]"):\n  return aten.mul(w, x)\n'


def elsewhere(value, expression):
    """Evaluates the expression in a process with no torch of its own, and in another folder."""
    code = f"import numpy, pickle, sys; f = pickle.load(sys.stdin.buffer); print({expression})"
    environment = os.environ | {"PYTHONPATH": str(ROOT / "build/python")}
    command = [sys.executable, "-c", code]
    run = subprocess.run(command, input=pickle.dumps(value), cwd="/", env=environment, stdout=subprocess.PIPE)
    return run.stdout.decode().strip()


@pytest.fixture
def scale(library_of, tmp_path):
    def build(factor, *flags):
        (tmp_path / "w.safetensors").write_bytes(encode({"w": torch.full((4,), factor)}))
        return library_of(SCALE, flags=["--weights", tmp_path / "w.safetensors", *flags])

    return build


@pytest.fixture(scope="module")
def tally(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tally")
    subprocess.run([sys.executable, ROOT / "examples/clients/export_tally.py"], cwd=folder, check=True)
    command = [COMPILER, "--entry", "add=add.pt2", "--entry", "mean=mean.pt2", "-o", "tally.so"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "tally.so"


def test_a_pickle_names_its_files(scale, monkeypatch):
    library, other = scale(2.0, "--external-weights"), scale(3.0, "--external-weights")
    monkeypatch.chdir(library.parent)
    call = "f(numpy.ones((2, 4), 'float32')).sum(), 'torch' in sys.modules"
    assert elsewhere(thunderc.load(library.name), call) == "16.0 False"
    assert elsewhere(thunderc.load(library.name, weights=other.name + ".weights"), call) == "24.0 False"
    assert len(pickle.dumps(thunderc.load(library))) < 1000


@pytest.mark.parametrize(("suffix", "flags"), [("", []), (".weights", ["--external-weights"])])
def test_other_weights_under_the_same_name_are_refused(scale, suffix, flags):
    library, other = scale(2.0, *flags), scale(3.0, *flags)
    early, late = thunderc.load(library), thunderc.load(library)
    sent = pickle.dumps(early)
    os.replace(f"{other}{suffix}", f"{library}{suffix}")
    with pytest.raises(thunderc.LoadError, match="is not the file that the pickled function was loaded from"):
        pickle.loads(sent)
    with pytest.raises(thunderc.LoadError, match="has changed since it was loaded"):
        pickle.dumps(late)


def test_a_stray_weights_file_is_no_part_of_a_pickle(scale):
    library = scale(2.0)
    stray = library.with_name(library.name + ".weights")
    stray.write_text("left by an earlier build")
    loaded = thunderc.load(library)
    sent = pickle.dumps(loaded)
    stray.unlink()
    assert pickle.dumps(loaded) == sent and pickle.loads(sent)(torch.ones(1, 4)).sum() == 8


def test_weights_that_are_replaced_while_they_load_are_refused(scale, monkeypatch):
    library, other = scale(2.0), scale(3.0)
    sent, load = pickle.dumps(thunderc.load(library)), thunderc._pickling.Origin.load
    monkeypatch.setattr(
        "thunderc._pickling.Origin.load", lambda self: os.replace(other, library) or load(self)
    )
    with pytest.raises(thunderc.LoadError, match="has changed since it was loaded"):
        pickle.loads(sent)


def test_the_state_goes_along(tally):
    library = thunderc.load(tally)
    library.entries["add"](torch.ones(3, 4))
    assert elsewhere(library.fork(), "f.entries['mean'](), 'torch' in sys.modules") == "3.0 False"
    twin = copy.deepcopy(library)
    twin.entries["add"](np.ones((2, 4), "float32"))
    assert twin.entries["mean"]() == 5 and library.entries["mean"]() == 3
    assert copy.deepcopy(copy.deepcopy(library.entries["mean"].fork()))() == 3
    with pytest.raises(TypeError, match="would no longer share its state"):
        pickle.dumps(library.entries["add"])


def test_seeded_numbers_go_on(library_of):
    draw, x = thunderc.load(library_of('def f(x: "f32[8]"):\n  return aten.rand_like(x)\n')), torch.ones(8)
    draw.seed(5)
    first = draw(x)
    twin = pickle.loads(pickle.dumps(draw))
    assert torch.equal(second := twin(x), draw(x)) and not torch.equal(first, second)


def test_a_library_with_no_file_of_its_own_is_refused(scale):
    with pytest.raises(TypeError, match="save the library, and load that"):
        pickle.dumps(thunderc.Function(scale(2.0), 0))
