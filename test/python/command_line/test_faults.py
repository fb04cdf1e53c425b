"""Whatever goes wrong while thunderc runs, its old outputs stay whole, and nothing else is left."""

import fcntl
import json
import os
import re
import resource
import select
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT

THUNDERC = ROOT / "build/bin/thunderc"
WEIGHT_BYTES = 1 << 20
TRACE = f'def f(w: "f32[{WEIGHT_BYTES // 4}]", x: "f32[]"):\n  return (torch.mul(w, x),)\n'
OUTPUTS = ["a.so", "a.so.weights", "a.h", "a.o", "a.a", "a.d", "a.json", "a.s"]
WEIGHTS = "--weights w.safetensors"
EVERYTHING = f"a.trace {WEIGHTS} --external-weights -o out/a.so --header out/a.h --depfile out/a.d"
COMMANDS = {
    "library": f"a.trace {WEIGHTS} -o out/a.so",
    "everything": EVERYTHING,
    "object": f"a.trace {WEIGHTS} -o out/a.o --header out/a.h",
    "archive": f"a.trace {WEIGHTS} -o out/a.a",
    "batch": f"a.trace {WEIGHTS} --external-weights -o out/ --depfile out/a.d",
}


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


OLD = dict.fromkeys(OUTPUTS, b"old")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("THUNDERC", str(THUNDERC))
    Path("a.trace").write_text(TRACE)
    entry = {"dtype": "F32", "shape": [WEIGHT_BYTES // 4], "data_offsets": [0, WEIGHT_BYTES]}
    header = json.dumps({"w": entry}).encode()
    Path("w.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + b"\1" * WEIGHT_BYTES)
    Path("out").mkdir()
    for name, old in OLD.items():
        Path("out", name).write_bytes(old)


@pytest.fixture(scope="session")
def with_fault(tmp_path_factory):
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", Path(__file__).with_name("faults.c"), "-o", library], check=True
    )
    return lambda fault: {**os.environ, "LD_PRELOAD": str(library), "FAULT": fault}


def limit(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


def run(arguments, before=(), **options):
    options = {"stdout": subprocess.PIPE, "preexec_fn": limit(resource.RLIMIT_CORE, 0), **options}
    command = [*before, THUNDERC, *arguments.split()]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, timeout=60, check=False, **options)


def assert_harmless(result, message, status=1):
    assert result.returncode == status and re.search(message, result.stderr), result.stderr
    assert contents("out") == OLD


def needs_namespaces():
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True, check=False).returncode:
        pytest.skip("this system allows no user namespaces")


@pytest.mark.parametrize("arguments", COMMANDS.values(), ids=COMMANDS)
def test_a_limit_on_the_size_of_files(arguments):
    result = run(arguments, preexec_fn=limit(resource.RLIMIT_FSIZE, WEIGHT_BYTES))
    assert_harmless(result, r"cannot write 'out/a\.[a-z.]+': File too large")


@pytest.mark.parametrize("arguments", COMMANDS.values(), ids=COMMANDS)
def test_a_full_disk(arguments):
    needs_namespaces()
    script = 'mv out old; mkdir out; mount -t tmpfs -o size=256k none out; cp old/* out; "$@"; status=$?'
    script += "; cp -r out after; umount out; rmdir out; mv after out; exit $status"
    result = run(arguments, ["unshare", "-rm", "sh", "-c", script, "sh"])
    assert_harmless(result, r"cannot write 'out/a\.[a-z.]+': No space left")


@pytest.mark.parametrize("arguments", COMMANDS.values(), ids=COMMANDS)
def test_an_unwritable_folder(arguments):
    if os.geteuid() == 0:
        needs_namespaces()
    Path("out").chmod(0o555)
    # In a namespace of its own, root has no privileges.
    result = run(arguments, ["unshare", "-U"] if os.geteuid() == 0 else [])
    Path("out").chmod(0o755)
    assert_harmless(result, r"cannot write 'out/a\.[a-z.]+': Permission denied")


@pytest.mark.parametrize(
    "option",
    ["--header /dev/full", "--header out", "--header no/a.h", "--depfile no/a.d", "--report no/a.json"],
)
def test_one_output_that_fails_holds_back_the_others(option):
    result = run(f"a.trace {WEIGHTS} --external-weights -o out/a.so --name a {option}")
    assert_harmless(result, f"cannot write '{option.split()[1]}'")


@pytest.mark.parametrize(
    "arguments",
    [
        "a.trace -o -",
        "a.trace -o out/a.so --explain",
        "a.trace -o out/a.so --name a --header -",
        "--list-operations",
    ],
)
def test_a_closed_pipe(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    assert_harmless(run(arguments, stdout=writer), "cannot write '-': Broken pipe")
    os.close(writer)


def test_closed_standard_files():
    closed = ["sh", "-c", '"$@" <&- >&- 2>&-', "sh"]
    assert run("missing.trace -o out/a.so", closed).returncode == 1
    assert run("a.trace -o out/a.so --explain", closed).returncode == 0
    assert run("a.trace --verify out/a.so").returncode == 0


def test_a_descriptor_is_written_to_and_not_replaced():
    with Path("out/a.s").open("w") as file:
        assert run(f"a.trace --emit=asm -o /dev/fd/{file.fileno()}", pass_fds=[file.fileno()]).returncode == 0
    assert Path("out/a.s").read_text() == run("a.trace --emit=asm").stdout


def test_any_name_will_do():
    Path("100%").mkdir()
    for name in "100%/%.so", "n" * 255:
        assert run(f"a.trace -o {name}").returncode == 0 and os.access(name, os.X_OK)


def interrupt(number, send):
    """Sends the signal when the library and its weights are written, and the header is half in a pipe."""
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    command = [THUNDERC, *EVERYTHING.replace("out/a.h", "- --name " + "a" * 999).split()]
    with subprocess.Popen(
        command,
        stdout=writer,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: (limit(resource.RLIMIT_CORE, 0)(), signal.signal(signal.SIGINT, signal.SIG_DFL)),
    ) as process:
        os.close(writer)
        select.select([reader], [], [], 60)
        send(process.pid, number)
        # This ends only when every process has closed it.
        errors = process.stderr.read()
    os.close(reader)
    return subprocess.CompletedProcess(command, process.returncode, stderr=errors)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal(number, send):
    assert_harmless(interrupt(number, send), "^$", -number)
    assert not list(Path().glob("thunderc-*"))


def test_a_signal_waits_until_all_outputs_are_in_place(with_fault):
    run(f"a.trace {WEIGHTS} --external-weights -o out/a.so --header out/a.h", env=with_fault("interrupt"))
    changed = {name for name, now in contents("out").items() if now != OLD.get(name)}
    assert changed == {"a.so", "a.so.weights", "a.h"}


def test_a_file_system_with_no_unnamed_files(with_fault):
    assert run(EVERYTHING).returncode == 0
    expected = contents("out")
    for name in "a.so", "a.so.weights", "a.h", "a.d":
        Path("out", name).unlink()
    assert run(EVERYTHING, env=with_fault("nfs")).returncode == 0
    assert contents("out") == expected and os.access("out/a.so", os.X_OK)


@pytest.mark.parametrize(
    "arguments",
    [
        "a.trace -o out/../a.trace",
        "a.trace -o soft",
        "soft -o a.trace",
        "a.trace -o hard",
        "- -o a.trace",
        "a.trace -o out/a.so --header hard",
        "a.trace -o out/a.so --depfile soft",
        "a.trace -o out/a.so --report a.trace",
        f"a.trace {WEIGHTS} -o w.safetensors",
        f"a.trace {WEIGHTS} --external-weights -o link",
        "@flags -o flags",
    ],
)
def test_an_output_that_names_an_input(arguments):
    Path("soft").symlink_to("a.trace")
    Path("hard").hardlink_to("a.trace")
    Path("link.weights").symlink_to("w.safetensors")
    Path("flags").write_text("a.trace")
    before = contents(".")
    with Path("a.trace").open() as file:
        assert_harmless(run(arguments, stdin=file), "is the input|would replace", 2)
    assert contents(".") == before


def reproducer(result):
    return Path(re.search(r"note: to reproduce it, run `sh (\S+)`", result.stderr)[1])


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("abort", r"signal 6 \(Aborted\)"),
        ("stack", r"signal 11 \(Segmentation fault\)"),
        ("kill", "signal 9 .* for want of memory"),
        ("exit", "exit status 1"),
    ],
)
def test_a_crash_writes_a_reproducer(with_fault, fault, message):
    flags = f"{WEIGHTS} --external-weights --header out/a.h -O0 --winograd --layout w=1"
    result = run(f"- -o out/a.so {flags}", input=TRACE, env=with_fault(fault))
    assert_harmless(result, f"error: internal error: the compiler ended with {message}", 3)
    script = reproducer(result)
    subprocess.run(["sh", script], cwd="/", check=True)
    assert run(f"a.trace -o out/a.so {flags}").returncode == 0
    assert script.with_name("output.so").read_bytes() == Path("out/a.so").read_bytes()


def test_a_reproducer_finds_the_files_of_options(with_fault):
    tuning = {"format": "thunderc tuning", "version": 1, "cpu": "x86-64-v2", "schedules": {}}
    Path("a.json").write_text(json.dumps(tuning))
    flags = f"{WEIGHTS} --cpu x86-64-v2 --tuning a.json --quantize int8 --save-codes out/codes"
    script = reproducer(run(f"a.trace -o out/a.so {flags}", env=with_fault("abort")))
    subprocess.run(["sh", script], cwd="/", check=True)
    assert script.with_name("codes").exists()


def test_a_watchdog_gets_a_reproducer():
    result = interrupt(signal.SIGABRT, os.kill)
    assert_harmless(result, "internal error: .* signal 6", 3)
    assert reproducer(result).with_name("input").read_text() == TRACE


def test_running_out_of_memory(with_fault):
    result = run("a.trace -o out/a.so", env=with_fault("no-thread"))
    assert reproducer(result).exists() and contents("out") == OLD
    Path("a.trace").write_text(TRACE.replace("  return", "  x = torch.neg(x)\n" * 400_000 + "  return"))
    result = run("a.trace -o out/a.so", preexec_fn=limit(resource.RLIMIT_DATA, 100 << 20))
    assert_harmless(result, "error: out of memory\nnote: to reproduce")


def test_a_fatal_error_in_llvm():
    loops = run("a.trace --emit=loops").stdout
    call = 'llvm.call_intrinsic "llvm.nvvm.membar.gl"() : () -> ()\n    llvm.return'
    result = run("- -o out/a.so --diagnostics=json", input=loops.replace("llvm.return", call))
    assert_harmless(result, "internal error: Cannot select", 3)
    assert "to reproduce" in json.loads(result.stderr)["notes"][0]["message"]


def test_no_room_for_a_reproducer(with_fault, monkeypatch):
    monkeypatch.setenv("TMPDIR", "missing")
    assert_harmless(
        run("a.trace -o out/a.so", env=with_fault("abort")), "signal 6.*\nnote: no reproducer: ", 3
    )


def test_a_crash_loses_only_its_own_input_of_a_batch(with_fault):
    Path("b.trace").write_text("hello")
    result = run("a.trace b.trace -o out/ -j1 --report r.json", env=with_fault("abort"))
    assert_harmless(result, "a.trace: error: internal error")
    assert [entry["status"] for entry in json.loads(Path("r.json").read_text())["inputs"]] == [
        "crashed",
        "failed",
    ]
    assert reproducer(result).with_name("input").read_text() == TRACE


def test_thunderc_run_reports_what_it_cannot_write():
    def thunderc_run(*arguments, **options):
        command = [THUNDERC.with_name("thunderc-run"), "a.so", *arguments]
        return subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False, **options)

    assert run("a.trace -g -o a.so").returncode == 0
    with Path("/dev/full").open("w") as full:
        assert_harmless(thunderc_run(stdout=full), "stdout: No space left")
    assert_harmless(thunderc_run("--trace", "./a.so"), "would replace the library", 2)
