"""Checks and times functions that do the same work, interleaved in one process."""

import ctypes
import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

WARM_UP_SECONDS = 0.015
SAMPLE_SECONDS = 0.04
# A call this long gains nothing from warm caches and threads.
LONG_CALL_SECONDS = 0.1
# Longer than the gaps between a call's parallel regions, so no thread sleeps within a sample.
SPIN_MILLISECONDS = 20
# A contender that has reached both is not sampled again.
ENOUGH_SAMPLES, ENOUGH_SECONDS = 3, 2.0
# XLA's indices are narrower than PyTorch's, and IREE's bytes have no sign.
FOREIGN_INTEGERS = [(torch.int32, torch.int64), (torch.int8, torch.uint8)]


def keep_freed_memory() -> None:
    """Stops glibc from unmapping large blocks, or the times would be mostly page faults."""
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL("libc.so.6")
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(mmap_max, 0)


def as_tensor(result: Any) -> Tensor:
    if isinstance(result, Tensor):
        return result
    array = np.array(result)
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def verify(got: Any, want: Any) -> None:
    for leaf, theirs in zip(tree_leaves(got), tree_leaves(want), strict=True):
        ours = as_tensor(leaf)
        if ours is not leaf and (ours.dtype, theirs.dtype) in FOREIGN_INTEGERS:
            ours = ours.to(theirs.dtype)
        if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
            raise ValueError(f"gives {ours.dtype}{list(ours.shape)} for {theirs.dtype}{list(theirs.shape)}")
        error = (ours.double() - theirs.double()).norm() / theirs.double().norm()
        if not error < (1e-2 if theirs.element_size() == 2 else 1e-4):
            raise ValueError(f"relative error {error:.1e}")


def settle() -> None:
    """Waits until no thread of this process spins, as a pool's threads do for a while after their work."""
    step, longest = 0.005, 0.5
    for _ in range(round(longest / step)):
        before = time.process_time()
        time.sleep(step)
        if time.process_time() - before < step / 10:
            return


def repeat(run: Callable[[], object], seconds: float) -> float:
    """Calls it for so long, and at least once. Returns the seconds a call."""
    calls, start = 1, time.perf_counter()
    run()
    while (elapsed := time.perf_counter() - start) < seconds:
        run()
        calls += 1
    return elapsed / calls


def time_interleaved(runners: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """The median seconds a call of each, which must have been called before."""
    # LLVM's OpenMP spins for 200 ms unless told otherwise. GCC's stops sooner than this by itself.
    if set_spin := getattr(ctypes.CDLL("libgomp.so.1"), "kmp_set_blocktime", None):
        set_spin(SPIN_MILLISECONDS)
    samples: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds):
        for name, run in runners.items():
            if len(samples[name]) >= ENOUGH_SAMPLES and sum(samples[name]) >= ENOUGH_SECONDS:
                continue
            settle()
            first = repeat(run, WARM_UP_SECONDS)
            samples[name].append(first if first > LONG_CALL_SECONDS else repeat(run, SAMPLE_SECONDS))
    return {name: statistics.median(times) for name, times in samples.items()}
