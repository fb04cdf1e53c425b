"""What each release wrote, and the programs that were written for it, still work."""

import runpy
import shutil
import subprocess

import pytest
import thunderc
from conftest import ROOT

BIN = ROOT / "build/bin"
RELEASES = sorted((ROOT / "test/python/releases").iterdir())
WITH_WEIGHTS = [release for release in RELEASES if (release / "model.so.weights").exists()]


def each(releases):
    return pytest.mark.parametrize("release", releases, ids=lambda release: release.name)


def run(tool, *arguments, cwd=None):
    return subprocess.run([BIN / tool, *arguments], cwd=cwd, capture_output=True, text=True, check=False)


@pytest.fixture(params=["stored", "recompiled"])
def library(request, release, tmp_path):
    """As the release wrote it, or as its trace and flags give it today."""
    if request.param == "stored":
        return release / "model.so"
    result = run("thunderc", "@flags", "-o", tmp_path / "model.so", cwd=release)
    assert result.returncode == 0, result.stderr
    return tmp_path / "model.so"


@each(RELEASES)
def test_the_c_client(release, library, tmp_path):
    subprocess.run(["cc", release / "client.c", "-o", tmp_path / "client"], check=True)
    subprocess.run([tmp_path / "client", library], check=True)


@each(RELEASES)
def test_the_c_client_builds_with_todays_header(release, tmp_path):
    source = shutil.copy(release / "client.c", tmp_path)
    include = ROOT / "include/thunderc"
    subprocess.run(["cc", "-Werror", "-I", include, source, "-o", tmp_path / "client"], check=True)
    subprocess.run([tmp_path / "client", release / "model.so"], check=True)


@each(RELEASES)
def test_the_python_client(release, library):
    runpy.run_path(release / "client.py")["use"](library)


@each(RELEASES)
def test_thunderc_run(release):
    assert f"thunderc {release.name}" in run("thunderc-run", release / "model.so").stdout
    assert "result 0" in run("thunderc-run", release / "model.so", "--random").stdout


@each(RELEASES)
def test_verifying(release):
    assert run("thunderc", "model.json", "--verify", "model.so", cwd=release).returncode == 0


@each(WITH_WEIGHTS)
def test_repacking_gives_the_same_weights(release, tmp_path):
    flags = ["--repack", "--weights", "weights.safetensors", "-o", tmp_path / "packed"]
    assert run("thunderc", "model.so", *flags, cwd=release).returncode == 0
    assert (tmp_path / "packed").read_bytes() == (release / "model.so.weights").read_bytes()


@each(WITH_WEIGHTS)
def test_newer_weights_get_a_message(release, tmp_path):
    weights = bytearray((release / "model.so.weights").read_bytes())
    weights[16] += 1
    (tmp_path / "newer").write_bytes(weights)
    message = "the format's version is"
    with pytest.raises(thunderc.LoadError, match=message):
        thunderc.load(release / "model.so", weights=tmp_path / "newer")
    assert (
        message
        in run("thunderc-run", release / "model.so", "--random", "--weights", tmp_path / "newer").stderr
    )
