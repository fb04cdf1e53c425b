"""--weights with a checkpoint as Hugging Face lays one out."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import thunderc
import torch
from conftest import COMPILER
from model_files import encode
from torch import nn
from torch.testing import assert_close

WORDS = torch.tensor([1, 6, 2])


@pytest.fixture(autouse=True)
def fresh(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("THUNDERC_CACHE_MB", "0")
    torch.manual_seed(0)
    with torch.no_grad():
        yield


class Language(nn.Module):
    def __init__(self, dtype=torch.float32):
        """Its weights are f32, with values that `dtype` holds."""
        super().__init__()
        self.model = nn.Sequential(nn.Embedding(7, 4), nn.Linear(4, 4))
        self.lm_head = nn.Linear(4, 7, bias=False)
        self.lm_head.weight = self.model[0].weight
        self.to(dtype).float()
        self.register_buffer("ramp", torch.arange(4.0), persistent=False)

    def forward(self, words):
        return self.lm_head(self.model(words) + self.ramp)


def compiler(*arguments, status=0):
    run = subprocess.run([COMPILER, *arguments], capture_output=True, text=True)
    assert run.returncode == status, run.stderr
    return run.stderr


def wrapped():
    return torch.export.export(nn.Sequential(Language()), (WORDS,))


def write_folder(tensors, **config):
    """In two shards, which are links as they are in Hugging Face's cache."""
    Path("folder").mkdir(exist_ok=True)
    places = {name: f"part-{k % 2}.safetensors" for k, name in enumerate(tensors)}
    for shard in set(places.values()):
        Path(shard).write_bytes(encode({name: tensors[name] for name in tensors if places[name] == shard}))
        Path("folder", shard).unlink(missing_ok=True)
        Path("folder", shard).symlink_to(f"../{shard}")
    Path("folder/model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    Path("folder/config.json").write_text(json.dumps({"vocab_size": 7, **config}))


def published(model, dtype=torch.float32):
    return {name: each.to(dtype) for name, each in model.state_dict().items() if name != "lm_head.weight"}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("path", ["folder", "folder/model.safetensors.index.json"])
def test_a_folder_replaces_the_weights_of_an_archive(dtype, path):
    torch.export.save(wrapped(), "model.pt2")
    write_folder(published(model := Language(dtype), dtype))
    assert compiler("model.pt2", "--weights", path, "-o", "model.so", "--depfile", "model.d") == ""
    assert_close(thunderc.load("model.so")(WORDS), model(WORDS))
    assert compiler("model.pt2", "--weights", path, "--verify", "model.so") == ""
    assert "folder/part-1.safetensors" in Path("model.d").read_text()
    assert "would replace" in compiler("model.pt2", "--weights", path, "-o", "part-0.safetensors", status=2)


def test_the_configuration_says_what_is_tied():
    trace, _ = thunderc.save(wrapped(), ".")
    Path("ramp").write_bytes(encode({"0.ramp": torch.arange(4.0)}))
    write_folder(published(model := Language()))
    flags = ["--weights", "folder", "--weights", "ramp", "-o", "model.so"]
    assert compiler(trace, *flags) == ""
    assert_close(thunderc.load("model.so")(WORDS), (model(WORDS),))
    write_folder(published(model), tie_word_embeddings=False)
    assert "no weights file has '0.lm_head.weight'" in compiler(trace, *flags)


@pytest.mark.parametrize("dropped", ["lm_head.weight", "model.0.weight"])
def test_the_archive_says_what_is_tied(dropped):
    def write():
        tensors = (model := Language(torch.bfloat16)).state_dict()
        Path("state").write_bytes(
            encode({name: tensors[name].bfloat16() for name in tensors if name != dropped})
        )
        return model

    torch.export.save(wrapped(), "model.pt2")
    model = write()
    assert compiler("model.pt2", "--weights", "state", "--external-weights", "-o", "model.so") == ""
    assert_close(thunderc.load("model.so")(WORDS), model(WORDS))
    model = write()
    compiler("--repack", "model.so", "--weights", "state", "--weights", "model.pt2")
    assert_close(thunderc.load("model.so")(WORDS), model(WORDS))


def test_what_a_checkpoint_lacks_or_unties():
    torch.export.save(wrapped(), "model.pt2")
    tensors = Language().state_dict()
    Path("state").write_bytes(encode(tensors | {"lm_head.weight": torch.ones(7, 4)}))
    assert "are tied in model.pt2, but differ in state" in compiler(
        "model.pt2", "--weights", "state", "--emit=prims", status=1
    )
    del tensors["model.1.bias"]
    Path("state").write_bytes(encode(tensors))
    message = compiler("model.pt2", "--weights", "state", "--emit=prims")
    assert "no weights file has '0.model.1.bias', so the values in model.pt2 are used" in message


def test_a_program_from_the_meta_device():
    with torch.device("meta"):
        empty, x = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3)), torch.ones(3)
    torch.export.save(torch.export.export(empty, (x,)), "model.pt2")
    model = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3))
    Path("state").write_bytes(encode(model.state_dict()))
    assert compiler("model.pt2", "--weights", "state", "-o", "model.so") == ""
    assert_close(thunderc.load("model.so")(x := torch.randn(3)), model(x))


def test_a_prefix_has_to_be_unambiguous():
    layer, x = nn.Linear(3, 3), torch.randn(3)
    torch.export.save(torch.export.export(nn.Linear(3, 3), (x,)), "one.pt2")
    Path("state").write_bytes(encode(layer.state_dict(prefix="module.")))
    assert compiler("one.pt2", "--weights", "state", "-o", "model.so") == ""
    assert_close(thunderc.load("model.so")(x), layer(x))
    torch.export.save(torch.export.export(nn.Sequential(layer, nn.Linear(3, 3)), (x,)), "two.pt2")
    Path("state").write_bytes(encode(layer.state_dict()))
    message = compiler("two.pt2", "--weights", "state", "--emit=prims", status=1)
    assert "as well with the prefix '0.' as with '1.'" in message


def test_bad_folders_are_refused():
    def refusal():
        return compiler("model.pt2", "--weights", "folder", "-o", "model.so", status=1)

    torch.export.save(wrapped(), "model.pt2")
    write_folder(published(Language()))
    index = Path("folder/model.safetensors.index.json")
    Path("folder/up").symlink_to("..")
    Path("folder/inner").mkdir()
    for place, message in {
        "../part-0.safetensors": "outside the index's folder",
        "up/part-0.safetensors": "outside the index's folder",
        os.path.abspath("part-0.safetensors"): "outside the index's folder",
        "inner": "'inner' is not a file",
        "missing": "cannot read 'folder/missing'",
        "part-1.safetensors": "'model.0.weight' is not in 'part-1.safetensors'",
        3: "needs a 'weight_map'",
    }.items():
        index.write_text(json.dumps({"weight_map": {"model.0.weight": place}}))
        assert message in refusal()
    index.write_text('{"a": ' * 100_000)
    assert "it is not a JSON object" in refusal()
    index.unlink()
    Path("folder/pytorch_model.bin").touch()
    assert "pytorch_model.bin is never unpickled" in refusal()
