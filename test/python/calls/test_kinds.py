"""Each kind of library goes through each trial of test/Runtime/Inputs/service, which calls it from C."""

import functools
import subprocess

import pytest
import torch
from conftest import COMPILER, ROOT
from model_files import encode
from torch import Tensor, nn

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
WIDTH, MOST_ROWS, SLOTS = 64, 1024, 2100


@torch.library.custom_op("service::negate", mutates_args=())
def negate(x: Tensor) -> Tensor:
    return -x


negate.register_fake(torch.empty_like)


class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(WIDTH, 128), nn.GELU(), nn.Linear(128, 70))

    def forward(self, x, i):
        y = self.layers(x)
        return y - y.index_select(0, i), x.t()


class Convolutions(Layers):
    def __init__(self):
        super().__init__()
        convolutions = nn.ReLU(), nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 16, 3, padding=1)
        self.layers = nn.Sequential(nn.Unflatten(1, (16, 2, 2)), *convolutions, nn.Flatten())


class Totals(nn.Module):
    """It has more buffers than a call has room for on its stack."""

    def __init__(self):
        super().__init__()
        for number in range(33):
            self.register_buffer(f"total{number}", torch.rand(WIDTH))

    def forward(self, x, i):
        y = x.softmax(0)
        row = y.index_select(0, i)[0]
        return y + sum(total.add_(row) for total in self.buffers()), self.total0


class Cache(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("keys", torch.zeros(1, 2, SLOTS, 16))
        self.register_buffer("values", torch.zeros(1, 2, SLOTS, 16))

    def forward(self, x, i):
        keys, values = x.view(1, -1, 2, 2, 16).permute(2, 0, 3, 1, 4)
        positions = i + torch.arange(x.shape[0])
        self.keys.index_copy_(2, positions, keys)
        self.values.index_copy_(2, positions, values)
        seen = torch.arange(SLOTS) <= positions[:, None]
        return nn.functional.scaled_dot_product_attention(keys, self.keys, self.values, seen)


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.ones(WIDTH))

    def count(self, x, i):
        return (x + self.total.add_(x.index_select(0, i)[0])).softmax(1)


class Selection(Counter):
    def forward(self, x, i):
        y = self.count(x, i)
        chosen = y[x[:, 0] > 1]
        return chosen.cumsum(0), (chosen > 0.02).nonzero(), y.flatten().sort(stable=True).indices


class Operator(Counter):
    def forward(self, x, i):
        return negate(self.count(x, i) + torch.rand_like(x)).softmax(1)


# A model, the compiler's flags, and words in `--emit=kernels` or `--explain` that show its kind.
KINDS = {
    "archive": (Layers, [], "kernel.packed"),
    "int8": (Layers, ["--quantize=int8"], "int8, a scale"),
    "int4": (Layers, ["--quantize=int4"], "int4, groups"),
    "calibrated": (Convolutions, ["--quantize=int8", "--calibrate=samples"], "fixed scales"),
    "state": (Totals, ["--external-weights"], "state"),
    "cache": (Cache, [], " limit "),
    "sizes-from-data": (Selection, [], "kernel.bind"),
    "operator": (Operator, ["--custom=service::negate"], "kernel.custom"),
}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    path, sources = tmp_path_factory.mktemp("service") / "service", ROOT / "test/Runtime/Inputs/service"
    command = ["clang-22", "-O1", "-rdynamic", f"-I{ROOT}/include", *sources.glob("*.c"), "-o", path]
    subprocess.run(command, check=True)
    return path


@pytest.fixture(scope="module", params=KINDS)
def library(request, library_of_kind):
    return library_of_kind(request.param)


@pytest.fixture(scope="module")
def library_of_kind(tmp_path_factory):
    @functools.cache
    def build(kind):
        model, flags, words = KINDS[kind]
        folder = tmp_path_factory.mktemp(kind)
        torch.manual_seed(0)
        x, i = torch.rand(16, WIDTH) * 2, torch.tensor([1])
        sizes = {0: torch.export.Dim("rows", max=MOST_ROWS)}, None
        torch.export.save(torch.export.export(model(), (x, i), dynamic_shapes=sizes), folder / "model.pt2")
        (folder / "samples").write_bytes(encode({"0.x": x, "0.i": i}))
        command = [COMPILER, "model.pt2", *flags]
        said = [
            subprocess.check_output(command + more, cwd=folder, text=True, stderr=subprocess.STDOUT)
            for more in (["--emit=kernels"], ["--explain", "-o", "model.so"])
        ]
        assert words in "".join(said)
        return folder / "model.so"

    return build


@pytest.mark.parametrize("trial", ["guards", "allocations", "fork", "threads 20", "reload 1", "reload 3"])
def test_a_trial(service, library, trial):
    name, *arguments = trial.split()
    subprocess.run([service, name, library, *arguments], check=True)


def test_under_guard_pages(service, library):
    command = [ROOT / "scripts/guard-pages", service, "guards", library]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and " 0 call(s)" not in done.stderr, done.stderr


@pytest.mark.parametrize("kind", ["sizes-from-data", "operator"])
def test_calls_leak_nothing(service, library_of_kind, kind, pytestconfig):
    subprocess.run(
        [service, "leaks", library_of_kind(kind), str(pytestconfig.getoption("calls"))], check=True
    )


def test_a_call_is_interrupted_by_a_fork_and_by_other_calls(service, library_of_kind):
    subprocess.run([service, "interrupt", library_of_kind("operator")], check=True)
