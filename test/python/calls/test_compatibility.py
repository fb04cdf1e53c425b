"""What each release wrote, and the programs that were written for it, still work."""

import json
import pickle
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest
import thunderc
from conftest import ROOT
from safetensors.torch import load_file, save_file

BIN = ROOT / "build/bin"
RELEASES = ROOT / "test/python/releases"


def each(name):
    """Runs a test for each stored file of this name."""
    files = sorted(RELEASES.rglob(name))
    assert files
    return pytest.mark.parametrize("stored", files, ids=lambda file: str(file.parent.relative_to(RELEASES)))


@pytest.fixture(autouse=True)
def in_a_copy_of_its_folder(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stored.parent, tmp_path / "copy"))


def run(tool, *arguments, status=0):
    result = subprocess.run([BIN / tool, *arguments], capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    return result.stdout + result.stderr


def compile_again(*flags, status=0):
    return run("thunderc", "@flags", "-o", "model.so", *flags, status=status)


def run_first_entry(status=0):
    entry = re.search(r"--entry \w+", Path("flags").read_text())
    return run("thunderc-run", "model.so", "--random", *(entry[0].split() if entry else []), status=status)


def client(function):
    return runpy.run_path("client.py")[function]


def unpickle():
    return pickle.loads(Path("model.pickle").read_bytes().replace(b"FOLDER", bytes(Path.cwd())))


@pytest.fixture(params=["stored", "recompiled"])
def library(request):
    """As the release wrote it, or as its inputs and flags give it today."""
    if request.param == "recompiled":
        compile_again()
    return Path("model.so").resolve()


@each("client.c")
@pytest.mark.parametrize("header", ["its own", "today's"])
def test_the_c_client(library, header):
    if header == "today's":
        shutil.copy(ROOT / "include/thunderc/thunderc.h", ".")
    # A generated header includes <thunderc/thunderc.h>.
    Path("thunderc").symlink_to(".")
    subprocess.run(["cc", "-Werror", "-I.", "client.c", "-o", "client"], check=True)
    subprocess.run(["./client", library], check=True)


@each("client.py")
def test_the_python_client(library):
    client("use")(library)


@each("model.so")
def test_thunderc_run(stored):
    assert f"thunderc {stored.relative_to(RELEASES).parts[0]}." in run("thunderc-run", "model.so")
    assert "result 0" in run_first_entry()


@each("model.so")
def test_verifying():
    assert "error" not in run("thunderc", "@flags", "--verify", "model.so")


@each("model.so.weights")
def test_repacking_gives_the_same_weights(stored):
    run("thunderc", "model.so", "--repack", "--weights", "weights.safetensors", "-o", "packed")
    assert Path("packed").read_bytes() == stored.read_bytes()


@each("model.codes")
def test_saved_codes_are_taken():
    assert "has no codes" not in compile_again("--codes", "model.codes")
    client("use")("model.so")


@each("samples.safetensors")
def test_calibrating():
    assert "on the samples" in compile_again("--calibrate", "samples.safetensors")
    client("use")("model.so")


@each("model.tuning")
def test_a_tuning_is_read():
    compile_again("--tuning", "model.tuning")
    client("use")("model.so")


@each("model.pickle")
def test_unpickling():
    client("use_unpickled")(unpickle())


def fields(value, path=()):
    """The path and the type of each number and string."""
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {field for key, item in items for field in fields(item, (*path, key))}
    return {(path, type(value))}


@each("report.json")
def test_a_report_keeps_its_keys(stored):
    old = json.loads(stored.read_text())
    inputs = [item["input"] for item in old["inputs"]]
    run("thunderc", *inputs, "-o", "batch/", "--report", "new.json", status=1)
    new = json.loads(Path("new.json").read_text())
    assert fields(old) <= fields(new)
    assert (old["version"], old["counts"].items() - new["counts"].items()) == (new["version"], set())


def make_newer(name, before, after=b""):
    """Finds a file's version by the patterns around it, and raises it to one that no release has."""
    pattern = b"(?<=%s)[1\1](?=%s)" % (before, after)
    content, count = re.subn(pattern, b"9", Path(name).read_bytes(), flags=re.DOTALL)
    assert count == 1
    Path(name).write_bytes(content)


@each("model.so.weights")
def test_newer_weights_get_a_message():
    make_newer("model.so.weights", b"thunderc weights")
    message = "the format's version is"
    with pytest.raises(thunderc.LoadError, match=message):
        thunderc.load("model.so")
    assert message in run_first_entry(status=1)


@each("model.so")
def test_a_newer_record_gets_a_message():
    # The record's size and a header of zlib's follow.
    make_newer("model.so", b"", rb"\0{3}..\0{6}\x78\x9c")
    assert "another version of thunderc" in run("thunderc", "@flags", "--verify", "model.so", status=1)


@each("model.json")
def test_a_newer_trace_gets_a_message():
    make_newer("model.json", b'"version": ')
    assert "needs a newer thunderc" in compile_again(status=1)


@each("model.tuning")
def test_a_newer_tuning_gets_a_message():
    make_newer("model.tuning", b'"version": ')
    assert "use a newer thunderc" in compile_again("--tuning", "model.tuning", status=1)


@each("model.codes")
def test_newer_codes_get_a_message():
    compile_again("--save-codes", "model.codes")
    tensors = load_file("model.codes")
    save_file(tensors | {"version": tensors["version"] + 1}, "newer.codes")
    assert "use a newer thunderc" in compile_again("--codes", "newer.codes", status=1)


@each("model.pickle")
def test_a_newer_pickle_gets_a_message():
    make_newer("model.pickle", b"_restore\np0\n\\(I")
    with pytest.raises(thunderc.LoadError, match="needs a newer thunderc"):
        unpickle()
