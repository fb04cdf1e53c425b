"""What torch.export.save wrote, through the compiler: the library beside `program.module()`."""

import collections
import dataclasses
import io
import json
import os
import pickle
import subprocess
import zipfile
from pathlib import Path

import pytest
import thunderc
import torch
from conftest import COMPILER, ROOT
from torch import nn
from torch.export import Dim
from torch.export.pt2_archive._package import package_pt2
from torch.testing import assert_close
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils import _pytree as pytree

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
MODEL = "model/models/model.json"
WEIGHTS = "model/data/weights/model_weights_config.json"


@pytest.fixture(autouse=True)
def fresh(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    with torch.no_grad():
        yield


class Wrapped(nn.Module):
    def __init__(self, function, buffers):
        super().__init__()
        self.function = function
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor)

    def forward(self, *args):
        return self.function(*args, *self.buffers())


def export(function, *args, shapes=None, strict=False, **buffers):
    shapes = shapes and (shapes,)
    return torch.export.export(Wrapped(function, buffers), args, dynamic_shapes=shapes, strict=strict)


def compiler(*arguments, status=0):
    """With nothing on the path, so that it could not run Python."""
    run = subprocess.run([COMPILER, *arguments], capture_output=True, text=True, env={"PATH": ""})
    assert run.returncode == status, run.stderr
    return run.stderr + run.stdout


def build(program, *flags):
    """JSON has to keep everything, so it gives the same program."""
    torch.export.save(program, "model.pt2")
    assert compiler("model.pt2", "-o", "model.so", *flags) == ""
    assert compiler("model.pt2", "--verify", "model.so", *flags) == ""
    compiler("model.pt2", "--emit=json", "-o", "model.json")
    compiler("model.json", "--verify", "model.so", *flags)
    return thunderc.load("model.so")


def refusal(program=None, *flags):
    if program:
        torch.export.save(program, "model.pt2")
    message = compiler("model.pt2", "-o", "refused.so", *flags, status=1)
    assert not os.path.exists("refused.so")
    return message


def rewrite(change, compression=zipfile.ZIP_STORED):
    """`change` edits the archive's files, of which those of JSON are parsed."""
    with zipfile.ZipFile("model.pt2") as old:
        files = {name: old.read(name) for name in old.namelist()}
    files = {name: json.loads(data) if name.endswith(".json") else data for name, data in files.items()}
    change(files)
    with zipfile.ZipFile("model.pt2", "w", compression) as new:
        for name, data in files.items():
            new.writestr(name, data if isinstance(data, bytes) else json.dumps(data))


def save_linear():
    model, x = nn.Linear(3, 2), torch.randn(4, 3)
    torch.export.save(torch.export.export(model, (x,)), "model.pt2")
    return model, x


Pair = collections.namedtuple("Pair", "left right")
pytree._register_namedtuple(Pair, serialized_type_name="test_archives.Pair")


@dataclasses.dataclass
class Output:
    logits: torch.Tensor
    extra: object = None
    absent: object = None


torch.export.register_dataclass(Output, serialized_type_name="test_archives.Output")


class Nested(nn.Module):
    def __init__(self):
        super().__init__()
        self.w = nn.Parameter(torch.randn(3))

    def forward(self, x, batch, *, scale, mask=None):
        y = x * self.w * scale + batch["p_w"] + batch["pair"].right
        return Output(y, {"parts": [y.split(2)[1], (y.max(0).values, None, 3)], "size": x.shape[0] // 2})


def test_it_is_called_as_the_module_is():
    model, x = Nested(), torch.randn(3)
    batch = {"p_w": torch.randn(3), "pair": Pair(torch.randn(1), torch.randn(3))}
    library = build(torch.export.export(model, (x, batch), {"scale": 0.5, "mask": None}))
    result, expected = library(x, batch, mask=None, scale=0.5), model(x, batch, scale=0.5)
    assert_close(result, {"logits": expected.logits, "extra": expected.extra})
    assert pytree.tree_structure(result["extra"]) == pytree.tree_structure(expected.extra)
    assert library.arguments[0].name == "x"
    with pytest.raises(thunderc.ArgumentError, match=r"batch\['p_w'\]: dimension 0 is 2"):
        library(x, {**batch, "p_w": x[:2]}, mask=None, scale=0.5)
    with pytest.raises(thunderc.GuardError, match=r"kwargs\['scale'\]: value is 0.25"):
        library(x, batch, mask=None, scale=0.25)
    for args, kwargs, message in [
        ((x, batch), {}, "missing keyword argument 'scale'"),
        ((x, batch), {"scale": 0.5}, "missing keyword argument 'mask'"),
        (
            (x, batch),
            {"scal": 0.5, "mask": None},
            "unexpected keyword argument 'scal'; pass 'scale', 'mask' by",
        ),
        ((x,), {"batch": batch, "scale": 0.5, "mask": None}, "'batch'; .* any other argument by position"),
        ((x, batch, 0.5), {"mask": None}, "the number of positional arguments is 3, expected 2"),
    ]:
        with pytest.raises(thunderc.ArgumentError, match=message):
            library(*args, **kwargs)


def test_a_bare_tensor_stays_bare():
    model, x = nn.Linear(3, 2), torch.randn(4, 3)
    assert_close(build(torch.export.export(model, (x,)))(x), model(x))
    assert b"float32[4, 2]" in subprocess.check_output([ROOT / "build/bin/thunderc-run", "model.so"])


def test_constant_arguments_are_checked():
    constants = [0.5, -3, True, None, 'a "b" [\u00e9\\', float("-inf")]
    x = torch.randn(3)
    library = build(export(lambda x, scale, *_: x * scale, x, *constants))
    assert_close(library(x, *constants), x * 0.5)
    for k, other in enumerate([0.25, 3, False, x, "a", float("inf")]):
        with pytest.raises(thunderc.GuardError, match=f"args_{k + 1}: value is"):
            library(x, *constants[:k], other, *constants[k + 1 :])


def test_ranges_are_checked():
    n, m = Dim("n", max=8), Dim("m", min=3, max=9)
    shapes = ({0: n}, {0: 2 * m - 1}, Dim.DYNAMIC)
    program = export(lambda x, y, k: (x + k, y + 1), torch.ones(4), torch.ones(7), 5, shapes=shapes)
    library = build(program)
    assert library.symbols["args_0_dim0"] == (0, 8)
    for size in (0, 1, 8):
        assert_close(library(x := torch.randn(size), y := torch.randn(5), size), (x + size, y + 1))
    for sizes in [(9, 5), (8, 3), (8, 6), (8, 19)]:
        with pytest.raises(thunderc.ArgumentError):
            library(*map(torch.ones, sizes), 2)
    assert build(program, "--dim", "args_0_dim0=2..20").symbols["args_0_dim0"] == (2, 8)


CONDITIONS = {
    "remainder": (lambda a, b: a % 4 == 0, (12, 3), (6, 3)),
    "order": (lambda a, b: a > b, (4, 3), (3, 4)),
    "either": (lambda a, b: (a == 8) | (b > 20), (3, 21), (3, 20)),
    "both": (lambda a, b: (a != 7) & (b != 7), (3, 3), (3, 7)),
    "largest": (lambda a, b: torch.sym_max(torch.sym_max(a, 2 * b), a + b) < 20, (10, 9), (3, 10)),
    "quotient": (lambda a, b: a / 4 > b / 8, (3, 5), (3, 6)),
}


@pytest.mark.parametrize(("name", "strict"), [*((name, False) for name in CONDITIONS), ("order", True)])
def test_guards_are_checked_before_any_write(name, strict):
    holds, good, bad = CONDITIONS[name]

    def function(x, rest):
        return x.add_(1 if holds(x.shape[0], rest["it's"].right.shape[0]) else 2)

    def arguments(a, b):
        return torch.zeros(a), {"it's": Pair(torch.zeros(1), torch.zeros(b))}

    shapes = ({0: Dim.AUTO}, {"it's": Pair(None, {0: Dim.AUTO})})
    library = build(export(function, *arguments(8, 5), shapes=shapes, strict=strict))
    assert library(*arguments(*good)).eq(1).all()
    with pytest.raises(thunderc.GuardError, match="exported for sizes with"):
        library(*(args := arguments(*bad)))
    assert not args[0].any()


def test_a_guard_is_parsed_and_never_run():
    torch.export.save(export(torch.sin, torch.ones(4), shapes=({0: Dim.AUTO},)), "model.pt2")
    size = "L['args'][0].size()[0]"
    guards = [
        f"{size} > 9 if {size} % 2 == 0 else not {size} > 5 or {size} == 7",
        "L['args'][0].stride()[0] < 0",
    ]
    rewrite(lambda files: files[MODEL].update(guards_code=guards))
    compiler("model.pt2", "-o", "model.so")
    for length, holds in {3: True, 4: False, 7: True, 9: False, 10: True}.items():
        try:
            assert thunderc.load("model.so")(torch.ones(length)).shape == (length,) and holds
        except thunderc.Error:
            assert not holds
    rewrite(lambda files: files[MODEL].update(guards_code=["open('made', 'w')"]))
    assert "unsupported operation 'open'" in refusal() and not os.path.exists("made")
    rewrite(lambda files: files[MODEL].update(guards_code=["L['other'].size()[0] > 1"]))
    assert "cannot tell which argument" in refusal()


@pytest.mark.parametrize("decomposes", [False, True])
def test_writes_are_made(decomposes):
    def step(x, total, scale):
        total.add_(x.mul_(scale))
        return total * 1

    program = export(step, torch.ones(2), total=torch.zeros(2), scale=torch.full((2,), 2.0))
    library = build(program.run_decompositions() if decomposes else program)
    total, x = library.state["total"], torch.ones(2)
    library(x)
    assert_close((library(x), total, x), (torch.full((2,), 6.0), x * 1.5, torch.full((2,), 4.0)))


def test_nested_graphs():
    def function(x, w):
        with torch.enable_grad():
            y = x @ w
        y = torch.cond(y.sum() > 0, lambda y: y.sin() @ w, lambda y: y.cos(), (y,))
        return torch.while_loop(lambda k, y: k < 3, lambda k, y: (k + 1, y * 2), (torch.tensor(0), y))

    program = export(function, x := torch.rand(2, 3), w=torch.rand(3, 3))
    library = build(program)
    assert_close([library(x), library(-x)], [program.module()(x), program.module()(-x)])


def test_the_default_dtype_is_found():
    x = torch.tensor([2**24, 2**24 + 1])
    torch.set_default_dtype(torch.float64)
    try:
        program, expected = export(lambda x: (x / 3, x.half().float()), x), x / 3
    finally:
        torch.set_default_dtype(torch.float32)
    assert_close(build(program)(x)[0], expected, rtol=0, atol=0)


def test_autocast_spelt_out_or_not():
    model, x = nn.Linear(4, 4), torch.randn(2, 4)
    with torch.autocast("cpu"):
        program, expected = torch.export.export(model, (x,)), model(x)
        decomposed = program.run_decompositions({})
    assert_close(build(program)(x), expected)
    assert_close(build(decomposed)(x), expected)


class Unusual(nn.Module):
    def __init__(self):
        super().__init__()
        flat = torch.randn(40)
        self.turned = nn.Parameter(flat[3:27].view(4, 6)[1:, ::2].t())
        self.beside = nn.Parameter(flat[30:33])
        self.register_buffer("repeated", torch.randn(3, 1).expand(3, 3), persistent=False)
        self.register_buffer("empty", torch.ones(0, 3))
        self.spiral = torch.randn(3, dtype=torch.complex128)

    def forward(self, x):
        y = torch.cat([x @ self.turned + self.beside, self.repeated, self.empty])
        return (y * self.spiral).cfloat() * torch.tensor([1, 2, 3]), self.turned * 2


def test_strided_tensors_and_constants():
    model, x = Unusual(), torch.randn(2, 3)
    assert_close(build(torch.export.export(model, (x,)))(x), model(x), check_stride=True)


def test_tied_weights_are_stored_once():
    a, b, x = torch.randn(1 << 18), torch.randn(1 << 18), torch.randn(1 << 18)
    torch.export.save(export(lambda x, a, b: (x + a) * b, x, a=a, b=b), "model.pt2")

    # Export itself reads tied weights under one name, but need not.
    def tie(files):
        files[WEIGHTS]["config"]["b"] = files[WEIGHTS]["config"]["a"]

    rewrite(tie)
    compiler("model.pt2", "-o", "model.so")
    assert_close(thunderc.load("model.so")(x), (x + a) * a)
    assert os.path.getsize("model.so") < 1.5 * a.nbytes


def test_what_depends_on_a_storage_is_refused():
    flat, x = torch.zeros(4), torch.ones(2)
    message = refusal(export(lambda x, a, b: a.add_(x) + b, x, a=flat[:2], b=flat[1:3]))
    assert "writes to 'a', which shares memory with 'b'" in message
    message = refusal(export(lambda x, a: x + a.as_strided((2,), (1,), 0), x, a=flat[2:]))
    assert "'a' lies further into its own" in message


def test_a_program_is_chosen_by_name():
    x = torch.randn(3)
    package_pt2("model.pt2", exported_programs={"up": export(torch.ceil, x), "down": export(torch.floor, x)})
    assert "several programs: 'down', 'up'; choose one with --program NAME" in refusal(None, "--emit=json")
    assert "no program named 'left'" in refusal(None, "--program", "left")
    assert "no program number 3" in refusal(None, "--program", "3")
    for name, function in {"up": torch.ceil, "1": torch.floor}.items():
        compiler("model.pt2", "--program", name, "-o", "model.so")
        assert_close(thunderc.load("model.so")(x), function(x))
    assert "only the programs of an archive have names" in compiler(
        ROOT / "examples/softmax.trace", "--program", "up", "--emit=prims", status=1
    )


def test_verify_sees_other_weights_and_programs():
    save_linear()
    compiler("model.pt2", "--external-weights", "-o", "model.so")
    model, x = save_linear()
    assert "with other values" in compiler("model.pt2", "--verify", "model.so", status=1)
    compiler("--repack", "model.so", "--weights", "model.pt2")
    assert compiler("model.pt2", "--verify", "model.so") == ""
    assert_close(thunderc.load("model.so")(x), model(x))
    torch.export.save(torch.export.export(nn.Sequential(model, nn.ReLU()), (x,)), "model.pt2")
    assert "built from another program" in compiler("model.pt2", "--verify", "model.so", status=1)


class Located(nn.Module):
    def __init__(self, last):
        super().__init__()
        self.layer, self.last = nn.Linear(3, 3), last

    def forward(self, x):
        hidden = self.layer(x)
        return self.last(hidden)


def test_messages_and_profiles_name_the_line_of_python():
    line, x = Located.forward.__code__.co_firstlineno, torch.randn(2, 3)
    message = refusal(torch.export.export(Located(nn.Dropout()), (x,)), "--no-random")
    assert message.startswith(f"{__file__}:{line + 2}:1: error: aten.dropout")
    assert "\nreturn self.last(hidden)\n" in message and "in model.pt2" in message
    build(torch.export.export(Located(nn.ReLU()), (x,)), "-g")
    place = f"test_archives.py:{line + 1}-{line + 2}"
    assert place in compiler("model.pt2", "--explain")
    profile = subprocess.check_output([ROOT / "build/bin/thunderc-run", "model.so", "--profile"], text=True)
    assert place in profile and os.path.dirname(__file__).encode() not in Path("model.so").read_bytes()


def test_names_stay_text():
    evil = '*/ "\\\n#error \x1b[31m%s%n'

    class Model(nn.Module):
        def forward(self, x, table):
            return {evil: x + table[evil]}

    x = torch.randn(3)
    program = torch.export.export(Model(), (x, {evil: x + 1}))
    torch.export.save(program, "model.pt2")

    def rename(files):
        files[MODEL]["graph_module"]["module_call_graph"][0]["signature"]["forward_arg_names"][0] = evil
        files[MODEL] = json.loads(json.dumps(files[MODEL]).replace('"x"', json.dumps(evil)))

    rewrite(rename)
    compiler("model.pt2", "-o", "model.so", "--header", "model.h")
    assert_close(thunderc.load("model.so")(x, {evil: x}), {evil: 2 * x})
    for language in ("c", "c++"):
        subprocess.run(
            ["clang-22", "-fsyntax-only", "-I", ROOT / "include", "-x", language, "model.h"], check=True
        )
    rewrite(lambda files: files[MODEL]["graph_module"]["graph"]["nodes"][-1].update(target=evil, name=evil))
    assert "\x1b" not in (message := refusal()) and "\n#error" not in message


def test_any_zip_will_do(monkeypatch):
    model, x = save_linear()
    # Every size and offset then takes the form that a large file needs.
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 0)
    for compression in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        rewrite(lambda files: None, compression)
        compiler("model.pt2", "-o", "model.so")
        assert_close(thunderc.load("model.so")(x), model(x))
    torch.export.save(torch.export.export(model, (x,)), "mod\u00e8le.pt2")
    compiler("mod\u00e8le.pt2", "-o", "same.so")
    assert Path("same.so").read_bytes() == Path("model.so").read_bytes()


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_pickles_are_never_read():
    weight, x = TwoTensor(torch.ones(2), torch.ones(2)), torch.ones(2)
    assert "'w' is stored as a pickle" in (message := refusal(export(torch.add, x, w=weight)))
    assert "run_decompositions({})" in message
    save_linear()
    rewrite(lambda files: files.update({"model/data/sample_inputs/model.pt": pickle.dumps(Trap())}))
    compiler("model.pt2", "-o", "model.so")
    assert not os.path.exists("unpickled")


def as_from_2_8(files):
    del files[WEIGHTS]
    files["model/data/weights/model.pt"] = pickle.dumps(Trap())


def first_node(files):
    return files[MODEL]["graph_module"]["graph"]["nodes"][0]


def weight(files):
    return files[WEIGHTS]["config"]["weight"]


def result_type(files):
    return files[MODEL]["graph_module"]["graph"]["tensor_values"]["linear"]


CHANGES = {
    "from PyTorch 2.8, whose weights are pickles; save it again": as_from_2_8,
    "from PyTorch 2.7 or older": lambda files: files.update({"model/serialized_exported_program.json": {}}),
    "version 9 of PyTorch's schema, but only 8 is known; it needs a newer thunderc": lambda files: files[
        MODEL
    ]["schema_version"].update(major=9),
    "in version '1'": lambda files: files.update({"model/archive_version": b"1"}),
    "not little-endian": lambda files: files.update({"model/byteorder": b"big"}),
    "not from torch.export.save": lambda files: files.pop("model/archive_format"),
    "has no exported program": lambda files: files.pop(MODEL),
    "has no file 'data/weights/../../etc'": lambda files: weight(files).update(path_name="../../etc"),
    "it does not list 'weight'": lambda files: files[WEIGHTS]["config"].pop("weight"),
    "'weight' reaches beyond the 24 bytes": lambda files: weight(files)["tensor_meta"].update(
        storage_offset={"as_int": 1}
    ),
    "'weight' is expanded to more than": lambda files: weight(files)["tensor_meta"].update(
        sizes=[{"as_int": 1 << 40}] * 2, strides=[{"as_int": 0}] * 2
    ),
    "of 'models/model.json': this object lacks the key 'target'": lambda files: first_node(files).pop(
        "target"
    ),
    "of 'models/model.json': this JSON is nested more than": lambda files: files.update({MODEL: b"[" * 9999}),
    "an argument of the kind 'as_new' is not": lambda files: first_node(files)["inputs"][0].update(
        arg={"as_new": 1}
    ),
    "the class Queue, which is stored as a pickle": lambda files: first_node(files)["inputs"][0].update(
        arg={"as_custom_obj": {"name": "q", "class_fqn": "Queue"}}
    ),
    "pinned memory": lambda files: first_node(files)["inputs"][0].update(
        name="pin_memory", arg={"as_bool": True}
    ),
    "unsupported dtype 'float8_e8m0fnu'": lambda files: result_type(files).update(dtype=33),
    "the layout 'sparse_coo'": lambda files: result_type(files).update(layout=1),
}


def test_other_and_damaged_archives_are_refused_by_name():
    save_linear()
    whole = Path("model.pt2").read_bytes()
    for message, change in CHANGES.items():
        Path("model.pt2").write_bytes(whole)
        rewrite(change)
        assert message in refusal()
    assert "has a key that is not a string" in refusal(export(lambda x: {0: x + 1}, torch.ones(1)))


def test_a_cut_or_damaged_zip_is_refused():
    model, _ = save_linear()
    whole = Path("model.pt2").read_bytes()
    flipped = bytearray(whole)
    flipped[whole.index(model.weight.numpy().tobytes())] ^= 1
    for data in (whole[:4], whole[: len(whole) // 2], whole[:-30], whole[:200] + whole[300:], flipped):
        Path("model.pt2").write_bytes(data)
        assert "this archive is cut short or damaged" in refusal()


@pytest.mark.filterwarnings("ignore")
def test_other_formats_are_refused_by_name():
    model = nn.Linear(2, 2)
    script = io.BytesIO()
    if hasattr(torch.jit, "save"):
        torch.jit.save(torch.jit.trace(model, torch.ones(2)), script)
    else:
        with zipfile.ZipFile(script, "w") as archive:
            archive.writestr("model/constants.pkl", pickle.dumps(()))
    torch.save(model.state_dict(), state := io.BytesIO())
    for message, data in {
        "a TorchScript file": script.getvalue(),
        "a pickle from torch.save": state.getvalue(),
        "a pickle, which is never unpickled": pickle.dumps(Trap()),
        "an ONNX file": b"\x08\x0a\x12\x07pytorch\x1a\x062.14.1:\x00",
    }.items():
        Path("model.pt2").write_bytes(data)
        assert (text := refusal()).startswith(f"model.pt2: error: this is {message}")
        assert "torch.export.save" in text
