import itertools
import shlex
import subprocess
from pathlib import Path

import pytest
from torch.fx.experimental.proxy_tensor import make_fx

ROOT = Path(__file__).resolve().parents[2]


def pytest_addoption(parser):
    parser.addoption(
        "--flags", type=shlex.split, default=[], help="for thunderc, in the tests that use library_of"
    )


@pytest.fixture(scope="session")
def library_of(tmp_path_factory, pytestconfig):
    """Compiles the text of a trace, or a function traced on example arguments. Returns the library's path."""
    folder, numbers = tmp_path_factory.mktemp("libraries"), itertools.count()

    def build(program, *examples, flags=(), tracing_mode="fake"):
        if callable(program):
            graph = make_fx(program, tracing_mode=tracing_mode)(*examples)
            program = graph.print_readable(print_output=False, include_stride=True, include_device=True)
        path = folder / f"{next(numbers)}.so"
        command = [ROOT / "build/bin/thunderc", "-", "-o", path, *pytestconfig.getoption("flags"), *flags]
        subprocess.run(command, input=program, text=True, check=True)
        return path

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
