"""Weights: their values in a library, in a file beside it, and what is refused."""

import os
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
import thunderc
import torch
from conftest import ROOT
from model_files import encode, printed
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx

LINEAR = """
def computation(w, x, b):
  # w: "cpu f32[3, 4]"
  # x: "cpu f32[8, 4]"
  # b: "cpu f32[3]"
  y = prims.linear(x, w, b)
  return (y,)
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


@pytest.fixture
def compiler(pytestconfig):
    """Runs thunderc with files of these tensors or bytes, expects a status, and returns what it printed."""

    def run(trace, *files, flags=(), output="out.so", status=0):
        command = [ROOT / "build/bin/thunderc", *pytestconfig.getoption("flags"), *flags]
        command += ["-o", output] if output else []
        for index, file in enumerate(files):
            Path(f"w{index}").write_bytes(file if isinstance(file, bytes) else encode(file))
            command += ["--weights", f"w{index}"]
        before = set(os.listdir())
        done = subprocess.run(command + (["-"] if trace else []), input=trace, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert status == 0 or set(os.listdir()) == before
        return done.stderr

    return run


def linear_weights():
    return dict(w=torch.randn(3, 4), b=torch.randn(3))


def check_linear(function, weights):
    x = torch.randn(8, 4)
    torch.testing.assert_close(function(x)[0], x @ weights["w"].T + weights["b"])


def in_every_role(x, turned, table, rows, halves, codes, spiral, spread, unused, nothing):
    sorted_rows = table[rows].sort(-1).values
    return (
        x @ (turned + turned @ turned.T @ turned).exp().clamp(max=2),
        x @ halves.float() + x @ (codes * table[0, 0]),
        x + sorted_rows.cumsum(0).index_add(0, rows % 3, table[:3]).sum(0),
        table.index_copy(0, rows[:1], x[:1]),
        (spiral * x[0]).abs(),
        turned * 2,
        turned,
        table[1:, ::2],
        spread,
        x[:, :0] + nothing,
    )


@pytest.mark.parametrize("flags", [[], ["-O0", "--external-weights"]])
def test_values_and_strides_are_eagers(compiler, flags):
    x = torch.randn(5, 6)
    weights = dict(
        turned=torch.randn(7, 6).T / 4,
        table=torch.randn(4, 6),
        rows=torch.tensor([3, -1, 0]),
        halves=torch.randn(6, 9).bfloat16(),
        codes=torch.randint(-9, 9, (6, 9), dtype=torch.int8),
        spiral=torch.randn(6, dtype=torch.complex64),
        spread=torch.randn(6).double().expand(2, 6),
        unused=torch.randn(3) > 0,
        nothing=torch.randn(0),
    )
    trace = printed(make_fx(in_every_role, tracing_mode="fake")(x, *weights.values()))
    named = [(f"{name}_1", tensor) for name, tensor in weights.items()]
    assert compiler(trace, dict(named[:4]), dict(named[4:]), flags=flags) == ""
    function = thunderc.load("out.so")
    for _ in range(2):
        got = function(x)
        torch.testing.assert_close(got, in_every_role(x, **weights), check_stride=True, atol=1e-4, rtol=1e-4)
        # A result is never the weight itself.
        got[6].zero_()


def test_a_module_binds_by_its_state_dict(compiler):
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Linear(6, 6), nn.Linear(6, 6)).eval()
    model[3].weight = model[2].weight
    model[1].running_var.uniform_(1, 2)
    x = torch.randn(2, 3, 8, 8)
    state = model.state_dict()
    del state["3.weight"]
    file = encode(
        state | dict(extra=x), lambda header: header.update(__metadata__={"3.weight": "2.weight", "a": "b"})
    )
    message = compiler(printed(torch.export.export(model, (x,)).graph_module), file)
    assert "warning: 'extra' in w0 matches no parameter\n" in message
    torch.testing.assert_close(thunderc.load("out.so")(x)[0], model(x), atol=1e-4, rtol=1e-4)


def test_a_key_that_is_also_an_inputs_name_binds_the_buffer(compiler):
    class Masked(nn.Module):
        def __init__(self):
            super().__init__()
            self.mask = nn.Buffer(torch.randn(4))

        def forward(self, mask):
            return self.mask - mask

    model, x = Masked(), torch.randn(4)
    compiler(printed(torch.export.export(model, (x,)).graph_module), model.state_dict())
    torch.testing.assert_close(thunderc.load("out.so")(x)[0], model(x))


def test_weights_beside_symbolic_sizes(compiler):
    class Positions(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Parameter(torch.randn(64, 24))
            self.linear = nn.Linear(24, 40)

        def forward(self, x):
            return self.linear(x + self.table[: x.shape[0]].sin()) + self.table.sum() * x.shape[0]

    model, length = Positions(), torch.export.Dim("length", max=63)
    trace = printed(
        torch.export.export(model, (torch.randn(5, 24),), dynamic_shapes=[{0: length}]).graph_module
    )
    compiler(trace, model.state_dict())
    for x in torch.randn(2, 24), torch.randn(37, 24):
        torch.testing.assert_close(thunderc.load("out.so")(x)[0], model(x), atol=1e-3, rtol=1e-4)
    assert "'x' has a symbolic size" in compiler(trace, dict(x=torch.randn(5, 24)), status=1)


def test_weights_in_loops_and_branches(compiler):
    class Iterates(nn.Module):
        def __init__(self):
            super().__init__()
            self.start = nn.Parameter(torch.randn(6, 16))
            self.w = nn.Parameter(torch.randn(16, 16) / 4)

        def forward(self, x, count):
            def body(step, state):
                row = x
                for k in range(6):
                    row = (row @ (self.w @ self.w).T + state[k]).softmax(-1)
                extra = torch.cond(step > 1, lambda: self.w.exp().sum(0), lambda: self.w[0] * 2)
                return step + 1, state.flip(0) / 2 + row + extra

            return torch.while_loop(
                lambda step, _: step < count, body, (torch.zeros_like(count), self.start)
            )[1]

    model, x = Iterates().requires_grad_(False), torch.randn(1, 16)
    compiler(printed(torch.export.export(model, (x, torch.tensor(3))).graph_module), model.state_dict())
    function = thunderc.load("out.so")
    for count in 3, 0, 4:
        state = model.start
        for step in range(count):
            row = x
            for k in range(6):
                row = (row @ (model.w @ model.w).T + state[k]).softmax(-1)
            state = state.flip(0) / 2 + row + (model.w.exp().sum(0) if step > 1 else model.w[0] * 2)
        torch.testing.assert_close(function(x, torch.tensor(count))[0], state, atol=1e-4, rtol=1e-4)


def test_a_bad_index_in_a_weight_fails_each_call(compiler):
    weights = dict(table_1=torch.randn(4, 2), rows_1=torch.tensor([1, 4]))
    graph = make_fx(lambda x, table, rows: x + table[rows], tracing_mode="fake")
    compiler(printed(graph(torch.randn(2), *weights.values())), weights)
    with pytest.raises(thunderc.IndexOutOfRangeError, match="index 4"):
        thunderc.load("out.so")(torch.randn(2))


def test_the_program_for_aliases_shares_the_weights(compiler):
    def step(a, b, w):
        a.add_(1)
        return b @ w.T.exp()

    a, w = torch.randn(16, 256), torch.randn(256, 256) / 9
    trace = printed(make_fx(step, tracing_mode="fake")(a, a.clone(), w))
    compiler(trace, dict(w_1=w), flags=["--external-weights"])
    assert os.path.getsize("out.so.weights") < 1.2 * w.nbytes
    copy = a.clone()
    torch.testing.assert_close(thunderc.load("out.so")(a, a), step(copy, copy, w), atol=1e-3, rtol=1e-4)


def test_large_weights_survive_strip_and_do_not_depend_on_the_cores(compiler):
    table, rows = torch.randn(5000, 1000), torch.tensor([0, 4999])
    graph = make_fx(lambda table, rows: table[rows].tanh().softmax(-1), tracing_mode="fake")(table, rows)
    compiler(printed(graph), dict(table_1=table))
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        compiler(printed(graph), dict(table_1=table), output="again.so")
    finally:
        os.sched_setaffinity(0, cores)
    assert Path("out.so").read_bytes() == Path("again.so").read_bytes()
    subprocess.run(["llvm-strip-22", "out.so"], check=True)
    torch.testing.assert_close(thunderc.load("out.so")(rows), graph(table, rows))


@pytest.mark.parametrize("level", ["prims", "simplified", "kernels"])
def test_emitted_ir_takes_its_weights_again(compiler, level):
    weights = linear_weights()
    compiler(LINEAR, weights, flags=["--emit", level], output="ir")
    ir = Path("ir").read_text()
    assert "no weights file has a tensor for" in compiler(ir, status=1)
    compiler(ir, weights)
    check_linear(thunderc.load("out.so"), weights)


def test_it_is_too_late_to_bind_after_prims(compiler):
    compiler(LINEAR, flags=["--emit", "strides"], output="ir")
    assert "too late to bind" in compiler(Path("ir").read_text(), linear_weights(), status=1)


def test_external_weights_are_replaced_without_compiling(compiler):
    old, new = linear_weights(), linear_weights()
    compiler(LINEAR, old, flags=["--external-weights"])
    shutil.copy("out.so.weights", "old")
    before = thunderc.load("out.so")
    compiler(None, new, flags=["--repack", "out.so"], output="out.so.weights")
    check_linear(thunderc.load("out.so"), new)
    check_linear(before, old)
    check_linear(thunderc.load("out.so", weights="old"), old)

    compiler(LINEAR, new, flags=["--external-weights"], output="same.so")
    for suffix in ["", ".weights"]:
        assert Path(f"same.so{suffix}").read_bytes() == Path(f"out.so{suffix}").read_bytes()

    os.symlink("same.so", "link.so")
    compiler(None, old, flags=["--repack", "link.so"], output=None)
    check_linear(thunderc.load("link.so"), old)


def test_a_c_program_finds_the_weights_beside_the_library(compiler):
    os.mkdir("lib")
    compiler(LINEAR, linear_weights(), flags=["--external-weights"], output="lib/model.so")
    source = ROOT / "benchmarks/run_time/c/first_result.c"
    subprocess.run(["clang-22", "-I", ROOT / "include", source, "lib/model.so", "-o", "run"], check=True)
    subprocess.run(["./run"], check=True, capture_output=True)
    os.remove("lib/model.so.weights")
    run = subprocess.run(["./run"], capture_output=True, text=True)
    assert run.returncode == 1 and "lib/model.so.weights: cannot read the library's weights" in run.stderr


def test_external_weights_must_belong_to_the_library(compiler):
    weights = linear_weights()
    compiler(LINEAR, weights, flags=["--external-weights"])
    compiler(
        LINEAR.replace("return (y,)", "return (y, y)"), weights, flags=["--external-weights"], output="b.so"
    )
    compiler(LINEAR, weights, output="embedded.so")
    good = Path("out.so.weights").read_bytes()
    for contents, message in [
        (Path("b.so.weights").read_bytes(), "do not belong to this library"),
        (good[:-1], "cut short"),
        (good + b"0", "too long"),
        (good[:16] + b"\2" + good[17:], "version is 2, expected 1"),
        (encode(weights), "not a file of weights that thunderc packed"),
        (b"", "not a file of weights that thunderc packed"),
    ]:
        Path("bad").write_bytes(contents)
        with pytest.raises(thunderc.LoadError, match=f"bad: .*{message}"):
            thunderc.load("out.so", weights="bad")
    with pytest.raises(thunderc.LoadError, match="compiled without external weights"):
        thunderc.load("embedded.so", weights="out.so.weights")

    compiler(LINEAR, output="plain.so")
    for library, files, message in [
        ("out.so", dict(w=weights["w"]), "no weights file has a tensor for 'b'"),
        ("out.so", weights | dict(w=weights["w"].T), "'w' is f32[4, 3] in w0"),
        ("embedded.so", weights, "compiled without --external-weights"),
        ("plain.so", weights, "it has no weights"),
        ("bad", weights, "not a shared library"),
    ]:
        assert message in compiler(None, files, flags=["--repack", library], output="new", status=1)


def entry(**fields):
    return lambda w: [encode(w, lambda header: header["b"].update(fields))]


BAD_FILES = {
    "it has only 3 bytes": lambda w: [b"abc"],
    "its header needs": lambda w: [encode(w)[:20]],
    "cut short: 'b' ends at byte 60": lambda w: [encode(w)[:-1]],
    "not a safetensors file": lambda w: [b"PK\3\4" * 9],
    "not a JSON object": lambda w: [struct.pack("<Q", 99999) + b"[" * 99999],
    "leaves the last 1 bytes": lambda w: [encode(w) + b"0"],
    "'b' needs a dtype": entry(shape=[-3]),
    "'b' needs a dtype, a shape": entry(data_offsets=[60, 48]),
    "'b' needs a dtype, a shape and": entry(dtype=None),
    "'b' has 12 bytes, but its dtype and shape need 16": entry(shape=[4]),
    "'b' has 12 bytes": entry(shape=[2**62 + 3]),
    "'b' starts at byte 44": entry(data_offsets=[44, 56]),
    "'b' is F8_E8M0[12] in w0, but the parameter 'b' is f32[3]": entry(dtype="F8_E8M0", shape=[12]),
    "'b' is f64[3] in w0": lambda w: [w | dict(b=w["b"].double())],
    "'b' is f32[1, 3] in w0": entry(shape=[1, 3]),
    "error: 'v' in w1 matches no parameter": lambda w: [w, dict(v=w["w"])],
    "'b' matches both 'b' in w0 and 'b' in w1": lambda w: [w, dict(b=w["b"])],
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_refused(compiler, message):
    files = BAD_FILES[message](linear_weights())
    assert message in compiler(LINEAR, *files, flags=["--external-weights"], status=1)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda w: w[0].add_(1), "this writes to 'w_1'"),
        (lambda w: w.as_strided([4], [1]) + 1, "between the elements of the weight 'w_1'"),
    ],
)
def test_what_a_constant_cannot_do_is_refused(compiler, function, message):
    w = torch.randn(4, 8)[:, ::2]
    assert message in compiler(printed(make_fx(function, tracing_mode="fake")(w)), dict(w_1=w), status=1)


def test_names_must_leave_no_choice(compiler):
    trace = LINEAR.replace("w,", "p_w,").replace("w:", "p_w:").replace(" b", " c_w")
    assert "matches both the parameters 'p_w' and 'c_w'" in compiler(trace, linear_weights(), status=1)


def test_a_guess_that_could_be_wrong_is_refused(compiler):
    def named(weight, bias):
        return LINEAR.replace(" b", f" {bias}").replace("w,", f"{weight},").replace("w:", f"{weight}:")

    w, b = linear_weights().values()
    assert compiler(named("p_w", "p_b"), dict(self_w=w, b=b)) == ""
    assert "matches both 'w' in w0 and 'self_w'" in compiler(
        named("p_w", "p_b"), dict(self_w=w, w=w), status=1
    )
    assert "may be meant for the parameter 'b_w' or 'b_w_1'" in compiler(
        named("b_w", "b_w_1"), dict(w=w), status=1
    )
    assert "no weights file has 'p_b', so it stays an argument" in compiler(named("p_w", "p_b"), dict(w=w))


def test_errors_about_weights_quote_no_trace(compiler):
    wrong = {name: each.double() for name, each in linear_weights().items()}
    assert [line[:19] for line in compiler(LINEAR, wrong, status=1).splitlines()] == [
        "thunderc: error: 'w",
        "thunderc: error: 'b",
    ]


@pytest.mark.parametrize("damaged", ["out.so", "out.so.weights"])
def test_damaged_weights_are_noticed(compiler, damaged):
    flags = ["--external-weights"] if damaged != "out.so" else []
    compiler(LINEAR, linear_weights(), flags=flags)
    contents = bytearray(Path(damaged).read_bytes())
    contents[contents.rindex(b"thunderc weights") + 4096] ^= 1
    Path(damaged).write_bytes(contents)
    with pytest.raises(thunderc.LoadError, match="the weights are damaged"):
        thunderc.load("out.so")
    thunderc.load("out.so", verify=False)(torch.ones(8, 4))
    command = [ROOT / "build/bin/thunderc-run", "out.so", "--random"]
    assert b"the weights are damaged" in subprocess.run(command, capture_output=True).stderr
    subprocess.run([*command, "--no-verify"], check=True, capture_output=True)
    if flags:
        source = ROOT / "benchmarks/run_time/c/first_result.c"
        subprocess.run(["clang-22", "-I", ROOT / "include", source, "./out.so", "-o", "run"], check=True)
        assert b"the weights are damaged" in subprocess.run(["./run"], capture_output=True).stderr


@pytest.mark.parametrize("flags", [[], ["--external-weights"]])
def test_verifying_compares_the_values(compiler, flags):
    def verify(trace, *files, status=0):
        return compiler(trace, *files, flags=["--verify", "out.so"], output=None, status=status)

    old, new = linear_weights(), linear_weights()
    compiler(LINEAR, old, flags=flags)
    assert verify(LINEAR, old) == verify(LINEAR.replace(" b", " c"), dict(w=old["w"], c=old["b"])) == ""
    assert "constants with other values" in verify(LINEAR, old | dict(b=new["b"]), status=1)
    assert "a weight for 'b', which no file has" in verify(LINEAR, dict(w=old["w"]), status=1)
    assert "were not compared: that takes --weights" in verify(LINEAR)
    if flags:
        compiler(None, new, flags=["--repack", "out.so"], output=None)
        verify(LINEAR, new)
    compiler(LINEAR)
    assert "out.so has no record of any" in verify(LINEAR, old)


def test_wrong_usage(compiler):
    weights = linear_weights()
    compiler(LINEAR, flags=["--external-weights"], status=2)
    assert "would replace 'w0'" in compiler(LINEAR, weights, output="w0", status=2)
    assert "needs a file" in compiler(LINEAR, weights, flags=["--external-weights"], output="-", status=2)
    assert "cannot read 'none'" in compiler(LINEAR, flags=["--weights", "none"], status=1)
    os.mkdir("out.so.weights")
    assert "cannot write 'out.so.weights'" in compiler(
        LINEAR, weights, flags=["--external-weights"], status=1
    )


@pytest.mark.parametrize("external", [[], ["--external-weights"]])
@pytest.mark.parametrize(
    ("flags", "emulator"),
    [
        (["--cpu", "x86-64-v2,x86-64-v3,x86-64-v4"], ["qemu-x86_64", "-cpu", "Nehalem"]),
        (["--triple", "aarch64-linux-gnu"], ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]),
    ],
)
def test_weights_are_packed_for_other_cpus(compiler, pytestconfig, flags, emulator, external):
    if pytestconfig.getoption("flags"):
        pytest.skip("it chooses its own target")
    trace = LINEAR.replace("[3, 4]", "[90, 64]").replace("[8, 4]", "[8, 64]").replace("[3]", "[90]")
    weights = dict(w=torch.randn(90, 64), b=torch.randn(90))
    compiler(trace, weights, flags=flags + external)
    target = ["--target=aarch64-linux-gnu"] if "--triple" in flags else []
    source = ROOT / "test/python/print_result.c"
    subprocess.run(
        ["clang-22", *target, "-fuse-ld=lld", f"-I{ROOT}/include", source, "./out.so", "-o", "run"],
        check=True,
    )
    want = torch.arange(512.0).view(8, 64) % 7 @ weights["w"].T + weights["b"]
    for prefix in [emulator] if target else [emulator, []]:
        got = [float(line) for line in subprocess.check_output([*prefix, "./run"], text=True).split()]
        torch.testing.assert_close(torch.tensor(got), want.flatten(), rtol=1e-4, atol=1e-4)
