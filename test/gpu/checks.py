"""Checks of CUDA libraries against eager PyTorch on the same GPU. They need nothing but torch."""

import contextlib
import functools
import itertools
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import models
import thunderc
import torch
from programs import SAMPLES, update
from torch.utils._pytree import tree_leaves, tree_map_only

# A library that cannot make its graph would otherwise launch its kernels one by one, and say nothing.
os.environ.setdefault("THUNDERC_CUDA_GRAPHS", "required")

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
    # The library's own memory stays where it is, so a repeated call is a graph with cuBLAS in it.
    for name in "update", "linear", "empty", *["attention"] * 3:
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
            for _ in range(4):
                matches_eager(name)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, ["columns", "attention", "chain", "three_checks"] * 2))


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


def a_captured_check_gives_its_verdict_later():
    compiled, program, (table, rows) = sample("gather")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = compiled(table, rows)
    for shift in 1000, 1000, -2000:
        rows.add_(shift)
        graph.replay()
    torch.cuda.synchronize()
    with raises(thunderc.IndexOutOfRangeError, "index 10"):
        compiled.take_verdict()
    expect_same(result, program(table, rows))
    graph.replay()
    torch.cuda.synchronize()
    compiled.take_verdict()


def a_loop_is_not_captured():
    compiled, tokens = load("loops"), torch.randint(50, (3, 10)).to(GPU)
    compiled(tokens)
    with torch.cuda.graph(torch.cuda.CUDAGraph()), raises(thunderc.DeviceError, "cannot be captured"):
        compiled(tokens)


def the_first_failed_check_is_reported():
    compiled, program, (x, i, n) = sample("three_checks")
    for _ in range(3):
        with raises(thunderc.IndexOutOfRangeError, "index 10"):
            compiled(x, i + 1000, n * 0)
        with raises(thunderc.Error, "ivision"):
            compiled(x, i, n * 0)
        with raises(thunderc.IndexOutOfRangeError, "index 5"):
            compiled(x, i * 0 + 5, n * 0 + 1)
        expect_same(compiled(x, i, n), program(x, i, n))


def an_index_error_is_noticed_before_a_loop():
    with raises(thunderc.IndexOutOfRangeError, "out of"):
        load("loops")(torch.full((3, 10), 50).to(GPU))
    matches_eager_at_every_size("loops")


def repeated_calls_see_new_addresses_and_values():
    """With no wait between the calls. Some addresses come back, and some never do."""
    for name in "chain", "attention", "three_checks":
        compiled, program, (first, *rest) = sample(name)
        versions = [first * (k + 1) / 24 for k in range(24)]
        order = [0, 0, 0, 1, 2, 1, 2, 1, 2, *range(24), 0, 0]
        # Cloning lets the allocator hand out the same result again.
        got = [tree_map_only(torch.Tensor, torch.clone, compiled(versions[k], *rest)) for k in order]
        want = [program(version, *rest) for version in versions]
        expect_same(got, [want[k] for k in order])


def repeated_calls_see_sizes_grow():
    for name in "weights", "running_sums":
        inputs = [torch.randint(50, (2, length)) for length in (*range(2, 12), 11, 11, 11, 3)]
        got = [load(name)(tokens.to(GPU)) for tokens in inputs]
        want = [models.build(name)(tokens) for tokens in inputs]
        expect_same(got, tree_map_only(torch.Tensor, lambda tensor: tensor.to(GPU), want))


def any_strides_can_be_captured():
    """That shows that nothing goes through the host."""

    def reverse_layout(x):
        order = list(reversed(range(x.dim())))
        return x.permute(order).contiguous().permute(order)

    def spread(x):
        wide = torch.empty((*x.shape, 3), dtype=x.dtype, device=GPU)
        return wide[..., 1].copy_(x)

    layouts = [reverse_layout, spread, lambda x: x._neg_view() if x.is_floating_point() else x]
    cases = [*itertools.product(["halves", "integers", "transposed_product", "many_axes"], layouts)]
    cases += [("complex", layout) for layout in (spread, torch.conj, lambda z: z.conj()._neg_view())]
    for name, layout in cases:
        compiled, program, arguments = sample(name)
        arguments = [layout(argument) for argument in arguments]
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            results = compiled(*arguments)
        graph.replay()
        expect_same(results, program(*arguments))


def loading_and_unloading_spoil_no_capture():
    compiled, program, arguments = sample("linear")
    compiled(*arguments)
    with tempfile.TemporaryDirectory() as folder:
        other = thunderc.load(shutil.copy(path_of("linear"), folder))
        other(*arguments)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = compiled(*arguments)
            del other
    graph.replay()
    expect_same(result, program(*arguments))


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
        a_captured_check_gives_its_verdict_later,
        a_loop_is_not_captured,
        the_first_failed_check_is_reported,
        an_index_error_is_noticed_before_a_loop,
        repeated_calls_see_new_addresses_and_values,
        repeated_calls_see_sizes_grow,
        any_strides_can_be_captured,
        loading_and_unloading_spoil_no_capture,
        *([tensors_choose_the_gpu] if torch.cuda.device_count() > 1 else []),
    ]
    samples = {name: functools.partial(matches_eager, name) for name in SAMPLES}
    samples |= {name: functools.partial(matches_eager_at_every_size, name) for name in models.MODELS}
    return samples | {check.__name__: check for check in behaviours}
