"""torch.compile(backend="thunderc"), beside eager."""

import copy
import importlib.metadata
import importlib.util
import os
import subprocess
import sys

import pytest
import thunderc
import torch
from conftest import ROOT
from thunderc._frontends.options import Options
from thunderc._frontends.partition import compile_graph
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

F = nn.functional


@pytest.fixture(autouse=True)
def fresh(compilations):
    thunderc.register_backend()
    torch.compiler.reset()
    thunderc.fallbacks(clear=True)
    torch.manual_seed(0)


def compiled(function, **options):
    return torch.compile(function, backend="thunderc", fullgraph=True, **options)


def left_to_eager():
    return [each.operation for each in thunderc.fallbacks()]


def sharing(tensors):
    storages = [each.untyped_storage().data_ptr() for each in tensors]
    return [storages.index(each) for each in storages]


def agree(function, ours, *args):
    """In values, strides, shared memory, writes, gradients and the random state afterwards."""
    seen = []
    for each in (function, ours):
        torch.manual_seed(1)
        own = copy.deepcopy(args)
        results = tree_leaves(each(*own))
        tensors = [x for x in [*own, *results] if torch.is_tensor(x)]
        if losses := [x.float().square().sum() for x in results if getattr(x, "requires_grad", False)]:
            sum(losses).backward()
        gradients = [x.grad for x in own if torch.is_tensor(x) and x.requires_grad]
        seen.append((own, results, gradients, sharing(tensors), [x.stride() for x in tensors], torch.rand(1)))
    assert_close(seen[1], seen[0])


@pytest.fixture
def training():
    spec = importlib.util.spec_from_file_location("training", ROOT / "benchmarks/models/training.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def test_training_with_our_dropout_under_autocast(training):
    model, draw = training.transformer(batch=8, length=8, width=32, depth=1, dropout=0.1)
    optimizer = torch.optim.AdamW(model.parameters(), torch.tensor(0.01))
    options = dict(fallback=False, fallback_random=False)
    run = compiled(model, options=options)
    update = torch.compile(optimizer.step, backend="thunderc", options=options)
    losses = []
    for _ in range(60):
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16):
            losses.append(run(*draw()))
        losses[-1].backward()
        update()
    assert left_to_eager() == []
    assert losses[0] > 3 and sum(losses[-5:]) / 5 < 0.2


def test_our_dropout_has_the_same_mask_in_both_passes():
    drop = compiled(lambda x: F.dropout(x, 0.25), options=dict(fallback=False, fallback_random=False))
    x = torch.ones(1000, requires_grad=True)
    torch.manual_seed(3)
    (first := drop(x)).sum().backward()
    assert_close(x.grad, first)
    assert not torch.equal(drop(x), first)
    torch.manual_seed(3)
    assert torch.equal(drop(x), first)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("transformer", dict(batch=4, length=8, width=16, depth=1)),
        ("convnet", dict(batch=8, size=8, width=4)),
    ],
)
def test_training_follows_eager(training, name, sizes):
    runs = []
    for backend in (None, "thunderc"):
        torch.manual_seed(0)
        task = training.TASKS[name](**sizes)
        runs.append(([loss for loss, _ in training.train(task, backend)], task[0].state_dict()))
    assert thunderc.fallbacks() == []
    losses = runs[0][0]
    assert len(losses) == 50 and sum(losses[-5:]) < 0.8 * sum(losses[:5])
    assert_close(runs[1], runs[0], rtol=1e-4, atol=1e-4)


def test_random_operations_run_between_regions():
    def function(x):
        y = F.dropout(x.sin(), 0.5)
        return (y.t() @ (y + torch.rand_like(y))).tanh()

    agree(function, compiled(function), torch.randn(5, 3, requires_grad=True))
    dropout, rand = thunderc.fallbacks()
    assert (dropout.operation, dropout.graph) == ("aten.native_dropout.default", "forward")
    assert dropout.source == f"{__file__}:{function.__code__.co_firstlineno + 1}"
    assert "random" in dropout.reason and "aten.rand_like.default runs in eager (forward)" in str(rand)


def test_fallback_can_be_forbidden():
    with pytest.raises(Exception, match=r"fallback is off, but .*aten.linalg_eig"):
        compiled(lambda x: torch.linalg.eig(x)[0], options={"fallback": False})(torch.eye(2))


def test_wrong_flags_are_no_reason_to_fall_back():
    with pytest.raises(Exception, match=r"CompileError.*abacus"):
        compiled(lambda x: x + 1, options={"flags": ["--cpu", "abacus"]})(torch.eye(2))


def test_writes_and_views():
    def function(x, cache, at):
        cache[at] = x.cos()
        y = cache.sum(0) * x
        x.mul_(2)
        return y[0], y.t()[1:], y.unbind()[1], cache[1], (y + 1).t(), y.view(torch.int32)[0, :0]

    agree(function, compiled(function), torch.randn(3, 2).t(), torch.randn(4, 2, 3), torch.tensor([2]))
    assert left_to_eager() == []


def test_arguments_that_share_memory():
    def function(x, y):
        x.add_(1)
        return x * y

    base = torch.randn(6)
    agree(function, compiled(function), base[:4], base[2:])


def test_as_strided_sees_the_whole_storage():
    def function(x):
        return x.as_strided((2,), (1,), 1) + (x * 2)[2:].as_strided((2,), (2,), 1)

    agree(function, compiled(function), torch.arange(9.0)[4:])
    assert left_to_eager() == ["aten.as_strided.default"]


def test_one_library_serves_all_sizes(compilations):
    def function(x, w):
        rows = x.flatten(0, 1) @ w
        return F.dropout(rows, 0.5).softmax(0).view(x.shape[0], -1) / x.shape[1]

    ours, w = compiled(function, dynamic=True), torch.randn(4, 6, requires_grad=True)
    agree(function, ours, torch.randn(2, 3, 4, requires_grad=True), w)
    before = compilations()
    agree(function, ours, torch.randn(7, 5, 4, requires_grad=True), w)
    assert compilations() == before
    assert left_to_eager() == ["aten.native_dropout.default"]


@torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True, capture_scalar_outputs=True)
def test_sizes_that_come_from_data():
    def function(x):
        return x.exp()[x > 0].sqrt() * x.sum().item()

    ours = compiled(function)
    for x in (torch.randn(9), -torch.ones(9)):
        agree(function, ours, x)
    assert left_to_eager() == []


def test_autocast_and_grad_mode():
    def function(x, w):
        with torch.autocast("cpu"):
            y = x @ w
        with torch.no_grad():
            z = y * 2
        return y, z

    x, w = (torch.randint(4, (3, 3)).float().requires_grad_() for _ in range(2))
    ours = compiled(function)
    agree(function, ours, x, w)
    assert [each.requires_grad for each in ours(x, w)] == [True, False]
    with torch.inference_mode():
        agree(function, ours, x.detach(), w.detach())
    assert left_to_eager() == []


def test_branches_are_compiled_unless_they_hold_a_refusal():
    def function(x):
        y = torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x + 1, (x,))
        return torch.cond(y.sum() > 0, lambda y: torch.rand_like(y), lambda y: y * 2, (y,)).exp()

    ours = compiled(function)
    for x in (torch.ones(3), torch.full((3,), -2.0)):
        agree(function, ours, x)
    assert left_to_eager() == ["cond"]


def test_a_bad_index_raises():
    with pytest.raises(IndexError):
        compiled(F.embedding)(torch.tensor([5]), torch.ones(2, 2))


def split(function, *args):
    """Without Dynamo and AOTAutograd, which take most of the time."""
    return compile_graph(make_fx(function, tracing_mode="fake")(*args), Options(), "inference")


def test_other_devices_and_dtypes_are_left_to_eager():
    def function(x, small, nothing):
        return (small.float() + x).to(torch.float8_e5m2fnuz).float() * 2, nothing + 1

    args = torch.randn(4), torch.ones(4, dtype=torch.float8_e4m3fnuz), torch.ones(2, device="meta")
    assert_close(split(function, *args)(*args), function(*args))
    assert left_to_eager() == ["aten._to_copy.default"] * 3 + ["aten.add.Tensor"]


def test_other_keywords_of_torch_compile_are_taken():
    graph = torch.fx.symbolic_trace(lambda x: (x + 1,))
    x = torch.ones(2)
    assert_close(torch._dynamo.lookup_backend("thunderc")(graph, [x], name="step")(x)[0], x + 1)


def test_another_default_dtype():
    def function(x):
        return x > 2.0**24 + 0.5, x / 3, x + 1

    x = torch.tensor([2**24 + 1])
    torch.set_default_dtype(torch.float64)
    try:
        agree(function, split(function, x), x)
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_crash_of_the_compiler_is_narrowed_down(tmp_path, monkeypatch):
    crashing = tmp_path / "crashing"
    crashing.write_text(
        f'#!/bin/sh\ntrace=$(cat)\ncase "$trace" in *aten.cos*) kill -9 $$;; esac\n'
        f'echo "$trace" | exec {ROOT}/build/bin/thunderc "$@"\n'
    )
    crashing.chmod(0o700)
    monkeypatch.setenv("THUNDERC", str(crashing))

    def function(x):
        return x.sin().cos().exp() + x

    agree(function, split(function, torch.ones(3)), torch.randn(3))
    assert left_to_eager() == ["aten.cos.default"]


def test_a_call_that_the_library_turns_down_runs_in_eager():
    ours = split(torch.add, torch.ones(3), torch.ones(3))
    for _ in range(2):
        assert_close(ours(torch.ones(3), torch.ones(1)), torch.full((3,), 2.0))
    assert left_to_eager() == ["a call of a whole region"]


def test_the_entry_point_loads(monkeypatch):
    registry = torch._dynamo.backends.registry
    point = importlib.metadata.EntryPoint(
        "thunderc", "thunderc._frontends.backend:backend", "torch_dynamo_backends"
    )
    monkeypatch.delitem(registry._COMPILER_FNS, "thunderc")
    monkeypatch.setitem(registry._BACKENDS, "thunderc", point)
    assert_close(compiled(lambda x: x + 1)(torch.ones(2)), torch.full((2,), 2.0))


@pytest.mark.skipif(not torch.distributed.is_gloo_available(), reason="this PyTorch has no gloo")
def test_ranks_train_together_and_share_the_cache(compilations):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([*torchrun, ROOT / "examples/train_ddp.py"], env=environment, check=True, timeout=600)
    # One forward and one backward graph, whichever rank came first.
    assert compilations() == 2
