"""Libraries with several entries, and with state, beside the eager model."""

import copy
import gc
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import thunderc
import torch
from conftest import COMPILER, ROOT
from torch import nn
from torch.export import Dim
from torch.export.pt2_archive._package import package_pt2
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
WIDTH, SLOTS = 256, 4096


class Memory(nn.Module):
    """Its cache starts from zeros, and its position and its transposed `gain` do not."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(WIDTH, WIDTH)
        self.register_buffer("cache", torch.zeros(SLOTS, WIDTH))
        self.register_buffer("position", torch.tensor(1))
        self.register_buffer("gain", torch.rand(3, 2).t())

    def write(self, x):
        self.cache.index_copy_(0, self.position + torch.arange(x.shape[0]), self.layer(x))
        self.position.add_(x.shape[0])
        self.gain.mul_(2)
        return self.cache.sum(0) * self.gain[0, 1]

    def peek(self):
        return {"position": self.position, "first": self.cache[1]}

    def project(self, x):
        return self.layer(x)


class Method(nn.Module):
    def __init__(self, model, name):
        super().__init__()
        self.model, self.name = model, name

    def forward(self, *args):
        return getattr(self.model, self.name)(*args)


def export(model, name):
    if name == "peek":
        return torch.export.export(Method(model, name), ())
    sizes = (({0: Dim("rows", min=1, max=8)},),)
    return torch.export.export(Method(model, name), (torch.randn(2, WIDTH),), dynamic_shapes=sizes)


def compiler(*arguments, status=0):
    run = subprocess.run([COMPILER, *arguments], capture_output=True, text=True, check=False)
    assert run.returncode == status, run.stderr
    return run.stderr


@pytest.fixture(autouse=True)
def fresh(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The model, a folder with its archives and their library, and the flags for that."""
    torch.manual_seed(0)
    model, folder, flags = Memory(), tmp_path_factory.mktemp("entries"), []
    for name in ("write", "peek", "project"):
        torch.export.save(export(model, name), folder / f"{name}.pt2")
        flags += ["--entry", f"{name}={folder}/{name}.pt2"]
    assert compiler(*flags, "-o", folder / "model.so") == ""
    return model, folder, flags


@pytest.fixture
def pair(saved):
    model, folder, _ = saved
    return copy.deepcopy(model), thunderc.load(folder / "model.so")


def assert_same_state(library, model):
    assert_close(dict(library.state), dict(model.named_buffers("model")), check_stride=True)


def test_entries_share_their_state(pair):
    model, library = pair
    assert list(library.entries) == ["write", "peek", "project"]
    assert_same_state(library, model)
    before = library.entries["peek"]()
    for rows in (3, 1, 8):
        x = torch.randn(rows, WIDTH)
        for name, args in (("write", [x]), ("peek", []), ("project", [x])):
            assert_close(library.entries[name](*args), getattr(model, name)(*args), rtol=1e-4, atol=1e-4)
    assert_same_state(library, model)
    assert before["position"] == 1 and not before["first"].any()
    with pytest.raises(thunderc.ArgumentError, match=r"several entries; use its entries\['write'\] or"):
        library(x)


def test_weights_are_stored_once_and_zeros_not_at_all(saved):
    model, folder, _ = saved
    assert (folder / "model.so").stat().st_size < 1.9 * model.layer.weight.nbytes


def test_instances_are_apart(pair, saved):
    model, library = pair
    start, x = copy.deepcopy(model), torch.randn(2, WIDTH)
    library.entries["write"](x), model.write(x)
    fork, new, forked = library.fork(), library.instance(), copy.deepcopy(model)
    library.entries["write"](x), model.write(x)
    for each, expected in ((library, model), (fork, forked), (new, start)):
        assert_same_state(each, expected)
    assert_same_state(thunderc.load(saved[1] / "model.so"), start)
    library.reset()
    assert_same_state(library, start)
    assert_same_state(fork, forked)


def test_state_is_written_in_place_and_outlives_its_object(pair):
    library = pair[1].instance()
    position = library.state["model.position"]
    position.fill_(7)
    library.entries["write"](torch.ones(2, WIDTH))
    del library
    gc.collect()
    assert position == 9


def test_an_argument_may_lie_in_the_state(pair):
    model, library = pair
    x = torch.randn(2, WIDTH)
    library.entries["write"](x), model.write(x)
    ours = library.entries["write"](library.state["model.cache"][1:4])
    assert_close(ours, model.write(model.cache[1:4]), rtol=1e-4, atol=1e-4)


def test_a_refused_call_leaves_the_state(pair):
    model, library = pair
    with pytest.raises(thunderc.ArgumentError):
        library.entries["write"](torch.ones(9, WIDTH))
    assert_same_state(library, model)
    library.state["model.position"].fill_(SLOTS)
    with pytest.raises(thunderc.IndexOutOfRangeError):
        library.entries["write"](torch.ones(1, WIDTH))
    library.reset()
    assert_same_state(library, model)


def test_eight_instances_run_at_once(pair):
    def talk(seed):
        write = pair[1].instance().entries["write"]
        return [write(torch.full((2, WIDTH), float(seed + step))) for step in range(10)]

    with ThreadPoolExecutor(8) as pool:
        assert_close(list(pool.map(talk, range(8))), list(map(talk, range(8))), rtol=0, atol=0)


def test_external_weights_hold_the_saved_values(pair, saved):
    compiler(*saved[2], "--external-weights", "-o", "model.so")
    assert_same_state(thunderc.load("model.so"), pair[0])


def test_an_archive_of_several_programs_gives_an_entry_for_each(pair):
    model, x = pair[0], torch.randn(2, WIDTH)
    other = Memory()
    package_pt2("model.pt2", exported_programs={"a": export(model, "project"), "b": export(other, "project")})
    compiler("model.pt2", "-o", "model.so")
    library = thunderc.load("model.so")
    assert_close([library.entries[name](x) for name in "ab"], [model.project(x), other.project(x)])
    assert not library.state and library.fork().reset() is None


def test_a_trace_has_state_only_as_an_entry(pair):
    model, x = pair[0], torch.randn(2, WIDTH)
    trace, weights = thunderc.save(export(model, "write"), ".")
    compiler(trace, "--weights", weights, "-o", "plain.so")
    plain = thunderc.load("plain.so")
    assert len(plain.arguments) == 4 and not plain.state and list(plain.entries) == ["main"]
    compiler("--entry", f"step={trace}", "--weights", weights, "-o", "model.so")
    library = thunderc.load("model.so")
    library(x), model.write(x)
    assert_same_state(library, model)
    message = compiler("--entry", f"step={trace}", "-o", "never.so", status=1)
    assert "writes to 'model.cache', so that is state, but no weights file has" in message


def test_entries_whose_state_disagrees_are_refused(pair, saved):
    model = pair[0]

    def refusal():
        torch.export.save(export(model, "peek"), "peek.pt2")
        return compiler(*saved[2][:2], "--entry", "other=peek.pt2", "-o", "never.so", status=1)

    model.position += 1
    assert "'model.position' was saved with other values for the entry 'write' than for 'other'" in refusal()
    model.cache = torch.zeros(8, WIDTH)
    assert (
        "'model.cache' is f32[4096, 256] with strides [256, 1] in the entry 'write', but f32[8" in refusal()
    )
    assert not os.path.exists("never.so")


def test_verify_sees_other_saved_values(pair, saved):
    compiler(saved[1] / "write.pt2", "-o", "model.so")
    assert compiler(saved[1] / "write.pt2", "--verify", "model.so") == ""
    pair[0].cache[0, 0] = 1
    torch.export.save(export(pair[0], "write"), "other.pt2")
    assert "was built with zeros for" in compiler("other.pt2", "--verify", "model.so", status=1)


@pytest.mark.parametrize("more", [[], ["--external-weights"], ["--quantize", "int8"]])
def test_verify_sees_other_values_in_any_entry(saved, more):
    model, _, flags = saved
    compiler(*flags, *more, "-o", "model.so")
    assert compiler(*flags, "--verify", "model.so") == ""
    for entry, key in ("write", "layer.bias"), ("project", "layer.bias"), ("peek", "gain"), ("peek", "cache"):
        other = copy.deepcopy(model)
        other.state_dict()[key].add_(1)
        torch.export.save(export(other, entry), "other.pt2")
        changed = [f"{entry}=other.pt2" if flag.startswith(f"{entry}=") else flag for flag in flags]
        message = "was built with zeros for" if key == "cache" else "with other values"
        assert message in compiler(*changed, "--verify", "model.so", status=1)


def test_verify_follows_a_repack(saved):
    model, _, flags = saved
    compiler(*flags, "--external-weights", "-o", "model.so")
    other = copy.deepcopy(model)
    other.layer.bias.add_(1)
    torch.export.save(export(other, "write"), "other.pt2")
    compiler("model.so", "--repack", "--weights", "other.pt2")
    compiler(*flags, "--weights", "other.pt2", "--verify", "model.so")
    assert "with other values" in compiler(*flags, "--verify", "model.so", status=1)


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_from_c(saved, target):
    probe = [COMPILER, ROOT / "examples/softmax.trace", "--target", target, "-o", os.devnull]
    if target == "cuda" and subprocess.run(probe, check=False).returncode != 0:
        pytest.skip("there is no CUDA Toolkit")
    compiler(*saved[2], "--target", target, "-g", "-o", "memory.o", "--header", "memory.h")
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wcast-qual", "-Wshadow", "-Werror"]
    source, include = Path(__file__).with_name("entries.c"), ["-I.", f"-I{ROOT}/include"]
    gpu = ["-DON_GPU"] if target == "cuda" else []
    command = ["clang-22", *strict, *include, *gpu, source]
    subprocess.run([*command, "-std=c99", "memory.o", "-lgomp", "-lm", "-o", "client"], check=True)
    subprocess.run(["clang-22", "-xc++", *command[1:], "-fsyntax-only"], check=True)
    subprocess.run([*([ROOT / "scripts/emulate-cuda"] if gpu else []), "./client"], check=True)
