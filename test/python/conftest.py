import ctypes
import itertools
import shlex
import subprocess
from pathlib import Path

import pytest
import thunderc
import torch
from thunderc._compiler import find_compiler
from torch.fx.experimental.proxy_tensor import make_fx

ROOT = Path(__file__).resolve().parents[2]
COMPILER = find_compiler()
# The modules that are about generated code, as opposed to the interfaces around it.
GUARDED = """
    attention caches calls_with_aliases control custom_operators data_sizes experts flex guard_pages layers
    products random_programs schedules symbolic
""".split()


def pytest_addoption(parser):
    parser.addoption(
        "--flags", type=shlex.split, default=[], help="for thunderc, in the tests that use library_of"
    )
    parser.addoption("--large", action="store_true", help="also what takes gigabytes")
    parser.addoption("--calls", type=int, default=20_000, help="how many the tests of leaks make")


@pytest.fixture(scope="session")
def library_of(tmp_path_factory, pytestconfig):
    """Compiles the text of a trace, or a function traced on example arguments. Returns the library's path."""
    folder, numbers = tmp_path_factory.mktemp("libraries"), itertools.count()

    def build(program, *examples, flags=(), tracing_mode="fake"):
        if callable(program):
            graph = make_fx(program, tracing_mode=tracing_mode)(*examples)
            program = graph.print_readable(print_output=False, include_stride=True, include_device=True)
        path = folder / f"{next(numbers)}.so"
        command = [COMPILER, "-", "-o", path, *pytestconfig.getoption("flags"), *flags]
        subprocess.run(command, input=program, text=True, check=True)
        return path

    return build


@pytest.fixture
def from_archive(tmp_path, pytestconfig):
    """Compiles and loads an exported program. Nothing can be decomposed on this route."""
    numbers = itertools.count()

    def build(program, *flags, **options):
        archive, library = tmp_path / "program.pt2", tmp_path / f"{next(numbers)}.so"
        torch.export.save(program, archive)
        command = [COMPILER, archive, "-o", library, *pytestconfig.getoption("flags"), *flags]
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise ValueError(done.stderr)
        return thunderc.load(library, **options)

    return build


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """Gives the test an empty cache of libraries. Returns a function that counts the compiler's runs."""
    compiler, log = tmp_path / "counting", tmp_path / "runs"
    compiler.write_text(f'#!/bin/sh\necho >> "{log}"\nexec "{ROOT}/build/bin/thunderc" "$@"\n')
    compiler.chmod(0o700)
    log.touch()
    monkeypatch.setenv("THUNDERC", str(compiler))
    monkeypatch.setenv("THUNDERC_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("THUNDERC_CACHE_MB", raising=False)
    return lambda: log.stat().st_size


@pytest.fixture(autouse=True)
def guard_pages(request, monkeypatch):
    """Has each call in the GUARDED modules rehearsed, as under scripts/guard-pages. A fault raises."""
    if request.path.stem.removeprefix("test_") not in GUARDED:
        return
    plain = thunderc.Function

    def guarded(path, *rest):
        function = plain(path, *rest)
        handle = ctypes.c_void_p(ctypes.CDLL(str(path))._handle)
        ctypes.CDLL(str(ROOT / "build/libguard-pages.so")).dlsym(handle, b"thunderc_get_library")
        return function

    monkeypatch.setattr("thunderc._pickling.Function", guarded)


@pytest.fixture
def fresh_model(tmp_path, monkeypatch):
    """An empty folder to work in, seeded weights, and no gradients."""
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    with torch.no_grad():
        yield
