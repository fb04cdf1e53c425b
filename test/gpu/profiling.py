"""The GPU's own time for a call, with the host out of the way."""

import statistics

import torch
from torch.profiler import ProfilerActivity, profile

CYCLES_PER_SECOND = 2e9


def kernel_times(runs, calls=7, head_start=1e-3, before=lambda: None):
    """For each run, its kernels' names and median microseconds.

    Kernels may overlap, so each counts from the end of the one before. The GPU spins for `head_start` seconds
    ahead of each call, during which the host queues it.
    """
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        for run in runs:
            for _ in range(calls):
                before()
                torch.cuda._sleep(int(head_start * CYCLES_PER_SECOND))
                run()
                torch.cuda._sleep(0)
                torch.cuda.synchronize()
    events = [each for each in profiler.events() if each.device_type == torch.autograd.DeviceType.CUDA]
    events.sort(key=lambda each: each.time_range.end)
    marks = [k for k, each in enumerate(events) if "spin_kernel" in each.name]
    # The profiler may miss the first events, so calls are counted from the last.
    spans = list(zip(marks[-2::-2], marks[::-2], strict=False))
    timed = [durations(events[first + 1 : last]) for first, last in spans]
    return [medians(timed[k : k + calls][::-1]) for k in range(0, len(timed), calls)][::-1]


def durations(events):
    ends = [min(each.time_range.start for each in events), *(each.time_range.end for each in events)]
    return [(each.name, end - start) for each, start, end in zip(events, ends, ends[1:], strict=False)]


def medians(calls):
    alike = [call for call in calls if len(call) == len(calls[-1])]
    return [(same[0][0], statistics.median(time for _, time in same)) for same in zip(*alike, strict=True)]


def by_name(kernels):
    """Each name's count and total, in the order in which they first run."""
    totals = {}
    for name, time in kernels:
        count, total = totals.get(name, (0, 0))
        totals[name] = count + 1, total + time
    return totals
