"""The guard pages find faults that are planted in a library's loops, and none at any length of tail."""

import re
import subprocess

import pytest
import thunderc
import torch
import torch.nn.functional as F
from conftest import ROOT

TWO_KERNELS = 'def f(x: "f32[16, 8]"):\n  return aten.cumsum(aten.flip(aten.cumsum(x, 0), [0]), 1)\n'
# Each is a pattern in the loops, what replaces it, and what is then found.
FAULTS = {
    "above": (
        r"(inputs\(<f32\[16, 8\])\[8, 1\]",
        r"\1[0, 1]",
        r"the argument x has 32 bytes, and byte \d+ was touched",
    ),
    "result": (
        r"(outputs\(<f32)\[16",
        r"\1[15",
        r"result 0 has 480 bytes, and byte \d+ was touched",
    ),
    "workspace": (
        "workspace 512",
        "workspace 448",
        r"the workspace has 448 bytes, and byte \d+ was touched",
    ),
    "below": (
        r"getelementptr %arg1\[%\w+\] : \(!llvm.ptr, i64\)(.* i8)",
        r"getelementptr %arg1[-4] : (!llvm.ptr)\1",
        r"the workspace has 512 bytes, and byte -\d+ was",
    ),
    "unwritten": (r"llvm.call @kernel.*", "", "result 0 depends on memory that the call never wrote"),
}


def plant(library_of, name):
    pattern, replacement, _ = FAULTS[name]
    loops = library_of(TWO_KERNELS, flags=["--emit=loops"]).read_text()
    loops, count = re.subn(pattern, replacement, loops, count=1)
    assert count == 1
    return library_of(loops)


@pytest.mark.parametrize("name", FAULTS)
def test_finds_a_planted_fault(library_of, name):
    x = torch.ones(8).expand(16, 8) if name == "above" else torch.ones(16, 8)
    with pytest.raises(thunderc.Error, match=FAULTS[name][2]):
        thunderc.load(plant(library_of, name))(x)


def test_the_script_fails_even_if_the_command_hides_it(library_of):
    def run(library):
        hiding = ["sh", "-c", '"$@" || true', "-", ROOT / "build/bin/thunderc-run", library, "--random"]
        return subprocess.run([ROOT / "scripts/guard-pages", *hiding], capture_output=True, text=True)

    sound, faulty = run(library_of(TWO_KERNELS)), run(plant(library_of, "workspace"))
    assert (sound.returncode, sound.stderr) == (0, "guard-pages: 1 call(s), 0 fault(s)\n")
    assert faulty.returncode == 1 and "1 fault(s)\nthe workspace has 448 bytes" in faulty.stderr


@torch.library.custom_op("guarded::noise", mutates_args=())
def noise(x: torch.Tensor) -> torch.Tensor:
    return torch.rand_like(x)


noise.register_fake(torch.empty_like)


def test_it_runs_operators_and_compares_the_state(from_archive):
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(8))

        def forward(self, x):
            self.total.add_(noise(x))
            return torch.rand_like(x)

    x = torch.ones(8)
    program, flag = torch.export.export(Model(), (x,)), "--custom=guarded::noise"
    steady = from_archive(program, flag, operators={"guarded::noise": lambda x: x})
    steady(x)
    assert torch.equal(steady.state["total"], x)
    with pytest.raises(thunderc.Error, match="the state total depends on memory"):
        from_archive(program, flag)(x)


def many_schedules(x):
    ramp = x.float()
    return (
        x + x.flip(1),
        x[:, ::2] * 2,
        F.pad(x, (3, 2, 1, 0)),
        torch.cat([x, x], 1),
        x.t().contiguous(),
        x.amax(0),
        x.amax(1),
        x.argmax(1),
        ramp.softmax(1),
        ramp.cumsum(1),
        ramp @ ramp.t(),
        ramp.t() @ ramp,
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.uint8, torch.int64], ids=str)
def test_every_length_of_tail(library_of, dtype):
    torch.manual_seed(0)
    example = torch.ones(37, 70, dtype=dtype)
    function = thunderc.load(library_of(many_schedules, example, tracing_mode="symbolic"))
    for columns in range(2, 132):
        x = torch.randint(0, 8, (2 + columns * 7 % 37, columns)).to(dtype)
        torch.testing.assert_close(function(x), many_schedules(x))
