"""The cache of libraries on disk."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
import pytest
import thunderc
import torch
from model_files import encode
from thunderc import _cache
from thunderc._cache import load_cached


def trace(number, operation="add"):
    return (
        'class GraphModule(torch.nn.Module):\n    def forward(self, x: "f32[2]"):\n'
        f"        y = torch.ops.aten.{operation}(x, {number})\n        return y\n"
    )


def works(number, *flags):
    return list(load_cached(trace(number), flags)(numpy.zeros(2, "float32"))) == [number] * 2


@pytest.fixture
def folder(compilations):
    return Path(os.environ["THUNDERC_CACHE_DIR"], "libraries")


def entries(folder):
    return [path for path in folder.iterdir() if path.name != "locks"]


def test_the_key(compilations, monkeypatch):
    assert works(1) and works(1) and compilations() == 1
    assert works(2) and works(1, "-O0") and compilations() == 3
    monkeypatch.setattr(_cache, "_describe_cpu", lambda: ["another"])
    assert works(1) and compilations() == 4
    os.utime(os.environ["THUNDERC"], (1, 1))
    assert works(1) and compilations() == 5


def test_the_key_follows_files_of_flags_and_the_toolkit(tmp_path):
    def key():
        return _cache._key(trace(1), [f"@{tmp_path}/outer"])

    (tmp_path / "bin").mkdir()
    (tmp_path / "outer").write_text(f"--target cuda @{tmp_path}/inner")
    keys = set()
    for name, text in [
        ("inner", "-O0"),
        ("weights", "old"),
        ("inner", f"--weights={tmp_path}/weights --cuda-path {tmp_path}"),
        ("weights", "new"),
        ("bin/ptxas", "12"),
        ("bin/ptxas", "13.0"),
    ]:
        (tmp_path / name).write_text(text)
        keys.add(key())
    assert len(keys) == 5


@pytest.mark.parametrize("flags", [[], ["--diagnostics=json"], ["--diagnostics=text", "--color=always"]])
def test_a_refusal_has_its_places_whatever_the_flags(compilations, flags):
    for _ in range(2):
        with pytest.raises(thunderc.CompileError, match=r"^<stdin>:3:13: error: unsupported") as refusal:
            load_cached(trace(1, "nonsense"), flags)
        assert [tuple(place[:2]) for place in refusal.value.places] == [(3, 13)]


def test_refusals_are_kept_but_not_other_failures(compilations):
    for _ in range(2):
        with pytest.raises(thunderc.CompileError, match="unsupported operation"):
            load_cached(trace(1, "nonsense"))
        with pytest.raises(thunderc.CompileError, match="abacus"):
            works(1, "--cpu=abacus")
    assert compilations() == 3
    with pytest.raises(ValueError, match="two files"):
        works(1, "--external-weights")


def test_a_build_that_saves_codes_is_not_cached(tmp_path):
    weights, codes = tmp_path / "w.safetensors", tmp_path / "codes"
    weights.write_bytes(encode({"w": torch.ones(64, 64)}))
    text = 'def f(w: "f32[64, 64]", x: "f32[2, 64]"):\n  return aten.mm(x, w)\n'
    for _ in range(2):
        codes.unlink(missing_ok=True)
        load_cached(text, [f"--weights={weights}", "--quantize=int8", f"--save-codes={codes}"])
        assert codes.exists()


def test_damaged_entries_are_built_again(folder, compilations):
    assert works(2)
    other = entries(folder)[0].read_bytes()
    entries(folder)[0].unlink()
    assert works(1)
    (entry,) = entries(folder)
    whole = entry.read_bytes()
    for damaged in (b"", whole[:-100], whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:], other):
        entry.unlink()
        entry.write_bytes(damaged)
        assert works(1) and entry.read_bytes() == whole
    assert compilations() == 6


def test_the_least_recently_used_go_first(folder, compilations, monkeypatch):
    assert works(1)
    monkeypatch.setenv("THUNDERC_CACHE_MB", str(2.5 * entries(folder)[0].stat().st_size / 1e6))
    assert works(2)
    for entry in entries(folder):
        os.utime(entry, (1, 1))
    assert works(1) and works(3) and works(1)
    assert len(entries(folder)) == 2 and compilations() == 3
    monkeypatch.setenv("THUNDERC_CACHE_MB", "0.001")
    assert works(4) and entries(folder) == []
    monkeypatch.setenv("THUNDERC_CACHE_MB", "0")
    assert works(4) and entries(folder) == []
    monkeypatch.setenv("THUNDERC_CACHE_MB", "lots")
    with pytest.raises(ValueError, match="expected a number of megabytes"):
        works(4)


def test_a_folder_that_others_can_reach_is_not_used(folder, compilations):
    assert works(1) and folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)
    with pytest.warns(UserWarning, match="not private"):
        assert works(1) and compilations() == 2


def test_concurrent_writers_compile_once(compilations):
    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(works, [1, 2] * 3))
    assert compilations() == 2


def test_a_killed_writer_leaves_nothing_in_the_way(folder, tmp_path, monkeypatch):
    # The key covers the compiler, so the same one has to kill only once.
    killer = tmp_path / "killer"
    killer.write_text(
        f'#!/bin/sh\n[ -e {killer}.done ] && exec {os.environ["THUNDERC"]} "$@"\n'
        f'touch {killer}.done\necho half > "$3"\nkill -9 $PPID\n'
    )
    killer.chmod(0o700)
    code = f"from thunderc._cache import load_cached; load_cached({trace(1)!r})"
    environment = {**os.environ, "THUNDERC": str(killer), "PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([sys.executable, "-c", code], env=environment).returncode == -signal.SIGKILL
    (entry,) = entries(folder)
    assert entry.read_text() == "half\n"
    monkeypatch.setenv("THUNDERC", str(killer))
    assert works(1) and entries(folder) == [entry]
