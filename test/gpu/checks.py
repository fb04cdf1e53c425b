"""Checks of CUDA libraries against eager PyTorch on the same GPU. They need nothing but torch."""

import contextlib
import functools
import itertools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import models
import thunderc
import torch
from programs import SAMPLES, update
from torch.utils._pytree import tree_leaves, tree_map_only

GPU = torch.device("cuda", 0)
# By the bytes of a real number: relative to the element, and to the tensor's largest.
TOLERANCES = {2: (2**-6, 2**-9), 4: (2e-5, 1e-5), 8: (1e-12, 1e-12)}


def path_of(name):
    return Path(__file__).with_name("libraries") / f"{name}.so"


@functools.cache
def load(name):
    return thunderc.load(path_of(name))


def sample(name, device=GPU):
    program, make = SAMPLES[name]
    return load(name), program, [argument.to(device) for argument in make()]


def expect_same(got, want):
    for ours, theirs in zip(tree_leaves(got), tree_leaves(want), strict=True):
        assert ours.device == theirs.device, f"a result is on {ours.device}, expected {theirs.device}"
        rtol = atol = 0
        if theirs.numel() and (theirs.is_floating_point() or theirs.is_complex()):
            rtol, atol = TOLERANCES[theirs.dtype.to_real().itemsize]
            atol *= theirs.abs().max().item()
        torch.testing.assert_close(ours, theirs, rtol=rtol, atol=atol)


@contextlib.contextmanager
def raises(kind, words):
    try:
        yield
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__} was raised")


def matches_eager(name, device=GPU):
    compiled, program, ours = sample(name, device)
    theirs = [argument.clone() for argument in ours]
    expect_same((compiled(*ours), ours), (program(*theirs), theirs))


def matches_eager_at_every_size(name):
    for sizes in models.SIZES:
        tokens = torch.randint(50, sizes)
        want = tree_map_only(torch.Tensor, lambda tensor: tensor.to(GPU), models.build(name)(tokens))
        expect_same(load(name)(tokens.to(GPU)), want)


def host_tensors_give_host_results():
    for name in "update", "linear", "empty":
        matches_eager(name, "cpu")


def host_and_device_tensors_mix():
    compiled, program, (x, y) = sample("pointwise")
    expect_same(compiled(x, y.cpu()), program(x, y))


def views_are_not_copies():
    compiled, _, (x, y) = sample("update")
    *_, columns, flat = compiled(x, y)
    assert (columns.data_ptr(), flat.data_ptr()) == (x.data_ptr() + 4, y.data_ptr())


def any_two_views_of_one_memory():
    layouts = [
        lambda memory: memory[:24].view(4, 6),
        lambda memory: memory[3:27].view(4, 6),
        lambda memory: memory[:24].view(6, 4).t(),
        lambda memory: memory[1:97].view(8, 12)[::2, ::2],
        lambda memory: memory[100:124].view(4, 6)._neg_view(),
    ]
    for first, second in itertools.product(layouts, repeat=2):
        # Only on the host does eager define what overlapping operands give.
        ours, theirs = torch.arange(128.0).to(GPU), torch.arange(128.0)
        got, want = load("update")(first(ours), second(ours)), update(first(theirs), second(theirs))
        expect_same((got, ours), [tensor.to(GPU) for tensor in (*want, theirs)])


def an_index_error_leaves_the_gpu_usable():
    compiled, _, (table, rows) = sample("gather")
    with raises(thunderc.IndexOutOfRangeError, "out of bounds"):
        compiled(table, rows + 10**9)
    matches_eager("gather")


def threads_have_streams_of_their_own():
    def work(name):
        with torch.cuda.stream(torch.cuda.Stream(0)):
            for _ in range(2):
                matches_eager(name)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, ["columns", "attention"] * 2))


def a_graph_replays_with_new_values():
    for name in "columns", "attention":
        compiled, program, arguments = sample(name)
        compiled(*arguments)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            results = compiled(*arguments)
        arguments[0].mul_(0.5)
        graph.replay()
        expect_same(results, program(*arguments))


def a_check_on_the_host_is_not_captured():
    compiled, _, arguments = sample("gather")
    compiled(*arguments)
    with torch.cuda.graph(torch.cuda.CUDAGraph()), raises(thunderc.DeviceError, "cannot be captured"):
        compiled(*arguments)


def tensors_choose_the_gpu():
    matches_eager("linear", torch.device("cuda", 1))
    compiled, _, (x, y) = sample("pointwise")
    with raises(thunderc.ArgumentError, "device is cuda:1, but"):
        compiled(x, y.to("cuda:1"))


def all_checks():
    behaviours = [
        host_tensors_give_host_results,
        host_and_device_tensors_mix,
        views_are_not_copies,
        any_two_views_of_one_memory,
        an_index_error_leaves_the_gpu_usable,
        threads_have_streams_of_their_own,
        a_graph_replays_with_new_values,
        a_check_on_the_host_is_not_captured,
        *([tensors_choose_the_gpu] if torch.cuda.device_count() > 1 else []),
    ]
    samples = {name: functools.partial(matches_eager, name) for name in SAMPLES}
    samples |= {name: functools.partial(matches_eager_at_every_size, name) for name in models.MODELS}
    return samples | {check.__name__: check for check in behaviours}
