"""Checks torch.compile's backend and thunderc.compile on CUDA tensors, and lists what ran in eager."""

import collections
import sys

import compiling
import networks
import thunderc
import torch
from run import attempt


def distance(got, want):
    return float((got - want).float().norm() / want.float().norm())


def infers(name, route):
    model, arguments = networks.build(name, "cuda")
    wide, wide_arguments = networks.build(name, "cuda")
    exact = wide.float()(*networks.in_dtype(wide_arguments, torch.float32))
    with torch.no_grad():
        ours = distance(route(model, arguments)(*arguments), exact)
        eager = distance(model(*arguments), exact)
    assert ours <= 1.5 * eager, f"the error is {ours:.2e}, and eager's {eager:.2e}"


def trains(name):
    model, arguments = networks.build(name, "cuda")
    model, arguments = model.float().requires_grad_(), networks.in_dtype(arguments, torch.float32)
    gradients = [
        torch.autograd.grad(run(*arguments).sin().sum(), list(model.parameters()))
        for run in (by_backend(model, arguments), model)
    ]
    ours, eager = (torch.cat([each.flatten() for each in side]) for side in gradients)
    assert distance(ours, eager) < 1e-4, distance(ours, eager)


def by_backend(model, _):
    torch.compiler.reset()
    return torch.compile(model, backend="thunderc", fullgraph=True)


def main():
    compiling.unpack_compiler()
    thunderc.register_backend()
    torch.backends.cudnn.allow_tf32 = False
    passed = []
    for name in networks.SMALL_NETWORKS:
        passed.append(attempt(f"{name}, backend", lambda name=name: infers(name, by_backend)))
        passed.append(attempt(f"{name}, compile", lambda name=name: infers(name, thunderc.compile)))
    for name in "small_bert", "small_resnet":
        passed.append(attempt(f"{name}, training", lambda name=name: trains(name)))
    for operation, count in collections.Counter(each.operation for each in thunderc.fallbacks()).items():
        print(f"in eager: {count} x {operation}")
    print(f"{sum(passed)} of {len(passed)} passed")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
