"""thunderc-run on .npy files. test/Runtime covers the rest of it."""

import io
import subprocess

import numpy as np
import pytest
import torch
from conftest import ROOT


def run(*args):
    return subprocess.run([ROOT / "build/bin/thunderc-run", *args], capture_output=True, text=True)


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, np.asanyarray(array), version)
    return stream.getvalue()


def with_header(text):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode()


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def subtract(library_of):
    return library_of(lambda x, y: x.sub_(y).sum(), torch.ones(2, 3), torch.ones(2, 3))


@pytest.mark.parametrize(
    ("dtype", "version"),
    [
        ("b1", (1, 0)),
        ("u1", (2, 0)),
        (">i2", (3, 0)),
        ("i8", None),
        ("f2", None),
        (">f8", None),
        (">c8", None),
    ],
)
def test_dtypes_orders_and_versions(library_of, tmp_path, dtype, version):
    x = np.arange(-5, 7).reshape(4, 3).T.astype(dtype)
    native = x.astype(x.dtype.newbyteorder("="))
    (tmp_path / "x.npy").write_bytes(npy(x, version))
    library = library_of(lambda x: (x.flip(0).t(), x[:0]), torch.tensor(native).contiguous())
    assert run(library, "x.npy", "-o", "out/deep").returncode == 0
    np.testing.assert_array_equal(np.load("out/deep/result0.npy"), native[::-1].T, strict=True)
    assert np.load("out/deep/result1.npy").shape == (0, 4)


def test_float32_stands_in_for_bfloat16(library_of):
    np.save("x.npy", np.float32([1 / 3, 5]))
    assert run(library_of(lambda x: -x, torch.ones(2).bfloat16()), "x.npy", "-o", ".").returncode == 0
    np.testing.assert_array_equal(np.load("result0.npy"), np.float32([-0.333984375, -5]), strict=True)


def test_files_by_name_and_written_arguments(subtract):
    np.save("x.npy", np.full((2, 3), 5, "f4"))
    np.save("y.npy", np.full((2, 3), 1, "f4"))
    printed = run(subtract, "y.npy", "x_1=x.npy", "-o", ".").stdout
    assert printed == "result 0: float32[]\n  24\nwritten 0: float32[2, 3]\n  [[4, 4, 4],\n   [4, 4, 4]]\n"
    assert np.load("result0.npy") == 24
    assert (np.load("written0.npy") == 4).all()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["x.npy"], "no file is given for y_1"),
        (["x.npy"] * 3, "x.npy: no argument is left"),
        (["x_1=x.npy"] * 2, "x_1 is given two files"),
        (["absent.npy", "--random"], "absent.npy: No such file"),
        (["--random", "-o", "x.npy"], "x.npy"),
    ],
)
def test_wrong_files(subtract, args, message):
    np.save("x.npy", np.ones((2, 3), "f4"))
    result = run(subtract, *args)
    assert result.returncode == 1 and message in result.stderr


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "x.npy: not a .npy file"),
        (b"PK\3\4 an archive", "not a .npy file"),
        (b"\x93NUMPY\7\0", "version 7"),
        (b"\x93NUMPY\2\0\xff\xff\xff\xff", "cut short"),
        (npy(np.ones((2, 3), "f4"))[:-1], "cut short"),
        (npy(np.ones((2, 3), "f8")), "x_1: dtype is float64, expected float32"),
        (npy(np.ones((2, 4), "f4")), "x_1: dimension 1 is 4, expected 3"),
        (npy(["text"]), "not a bool or a number"),
        (npy(np.ones(1, "f4,f4")), "structured arrays"),
        (with_header("{'descr': '<f4'}"), "malformed"),
        (with_header("{'descr': '<f4', 'shape': (-1,)}"), "malformed"),
        (with_header("{'descr': '<f4', 'shape': (2, 3"), "malformed"),
        (with_header("{'descr"), "malformed"),
        (with_header(f"{{'descr': '<f4', 'shape': ({2**40},)}}"), "cut short"),
        (with_header(f"{{'descr': '<f4', 'shape': ({2**40}, {2**40})}}"), "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_contents(subtract, tmp_path, contents, message):
    (tmp_path / "x.npy").write_bytes(contents)
    result = run(subtract, "x.npy", "--random")
    assert result.returncode == 1 and message in result.stderr
