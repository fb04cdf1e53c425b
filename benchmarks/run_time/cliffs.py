"""Times each ATen operator of the table by itself, beside eager, on one thread and by CPU time.

The operands follow from the operator's schema: they are the first of a few kinds that eager accepts.
One that takes a dimension is timed along the first and along the last.
"""

import argparse
import fnmatch
import logging
import re
import resource
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import thunderc
import torch
from harness.timing import keep_freed_memory
from thunderc._compiler import find_compiler
from torch import Tensor
from torch.export import Dim

# The shape and dtype of each tensor.
KINDS = [
    ((384, 384), torch.float32),
    ((384, 384), torch.int64),
    ((384, 384), torch.complex64),
    ((4, 16, 48, 48), torch.float32),
    ((8, 16, 1152), torch.float32),
    ((2, 8, 16, 24, 24), torch.float32),
    ((147456,), torch.float32),
    ((147456,), torch.int64),
    ((1024,), torch.float32),
]
# By the parameter's name, or else its type.
NUMBERS = {"k": 20, "dim1": 0, "output_size": 20, "kernel_size": 3, "reduce": "sum", "int": 2, "bool": False}
# On other values, eager gives up at once and its time says nothing.
DOMAINS: dict[str, Callable[[Tensor], Tensor]] = {
    "aten::special_zeta": lambda x: x + 1,
    "aten::linalg_cholesky": lambda x: x @ x.mT + torch.eye(len(x)),
}
# A call that is this short only shows the cost of calling from Python.
LEAST_SECONDS = 20e-6


def tensor(name: str, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    if name in ("mask", "condition"):
        return torch.rand(shape) < 0.5
    if name in ("index", "indices") or dtype == torch.int64:
        return torch.randint(1, min(shape), shape)
    return torch.rand(shape, dtype=dtype) * 0.8 + 0.1


def operands(schema: Any, shape: tuple[int, ...], dtype: torch.dtype, dim: int) -> dict[str, Any]:
    given: dict[str, Any] = {}
    into_domain = DOMAINS.get(schema.name.removesuffix("_ex"), lambda x: x)
    for parameter in schema.arguments:
        name, kind = parameter.name, re.sub(r"Optional\[(.*)\]", r"\1", str(parameter.type))
        if name != "dim" and parameter.has_default_value():
            continue
        item = kind.removeprefix("List[").removesuffix("]")
        if item == "Tensor":
            values: list[Any] = [into_domain(tensor(name, shape, dtype)) for _ in range(2)]
        else:
            number = dim if name in ("dim", "dims", "dim0") else NUMBERS.get(name, NUMBERS.get(item, 0.5))
            values = [number] * (1 if "dim" in name else parameter.N or 1)
        given[name] = values[0] if item == kind else values
    return given


def calls(operator: Any) -> Iterator[tuple[str, Callable[..., Any], tuple[Any, ...]]]:
    for dim in (0, -1) if any(each.name == "dim" for each in operator._schema.arguments) else (-1,):
        for shape, dtype in KINDS:
            try:
                given = operands(operator._schema, shape, dtype, dim)
                names = [key for key, x in given.items() if torch.is_tensor(x)]

                def function(
                    *tensors: Tensor, given: dict[str, Any] = given, names: list[str] = names
                ) -> Any:
                    return operator(**given | dict(zip(names, tensors, strict=True)))

                tensors = tuple(given[key] for key in names)
                function(*tensors)
            except Exception:
                continue
            yield f"{operator} of {list(shape)}" + " along 0" * (dim == 0), function, tensors
            break


def seconds(function: Callable[..., Any], arguments: tuple[Any, ...]) -> float:
    times: list[float] = []
    end = time.process_time() + 0.02
    while len(times) < 2 or time.process_time() < end:
        start = time.process_time()
        function(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def operators(patterns: list[str]) -> Iterator[Any]:
    table = subprocess.check_output([find_compiler(), "--list-operations"], text=True)
    for name, overloads in re.findall(r"`aten\.(\w+)` \| (.*) \|", table):
        packet = getattr(torch.ops.aten, name, None)
        operator = getattr(packet, overloads.split(", ")[0], None)
        # Eager's private kernels and gradients trust their operands, and may crash on these.
        is_safe = (
            operator and not re.search("^_|backward|unpool|unsafe", name) and not operator._schema.is_mutable
        )
        if is_safe and any(fnmatch.fnmatchcase(name, each) for each in patterns):
            yield operator


@torch.no_grad()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="names, with wildcards; default: all")
    parser.add_argument("--worst", type=float, default=0.6, help="fail if any speedup is below this")
    parser.add_argument("--symbolic", action="store_true", help="compile for any sizes")
    parser.add_argument("--transposed", action="store_true", help="with the dimensions reversed in memory")
    options = parser.parse_args()
    keep_freed_memory()
    # Some operators have a result for each pair of elements.
    resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
    torch.set_num_threads(1)
    torch.manual_seed(0)
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    ratios = []
    for operator in operators(options.patterns):
        for name, function, tensors in calls(operator):
            if options.transposed:
                tensors = tuple(x.T.contiguous().T for x in tensors)
            sizes = [dict.fromkeys(range(x.dim() * options.symbolic), Dim.AUTO) for x in tensors]
            if not tensors or (eager := seconds(function, tensors)) < LEAST_SECONDS:
                continue
            try:
                ours = seconds(
                    thunderc.compile(function, tensors, dynamic_shapes=(tuple(sizes),)).library, tensors
                )
            except Exception as error:
                print(f"  no time  {name}: {str(error).splitlines()[0][:100]}", flush=True)
                continue
            ratios.append(eager / ours)
            print(f"{ratios[-1]:8.2f}x  {name}, {ours * 1e6:,.0f} us", flush=True)
    slower, slow = (sum(ratio < bar for ratio in ratios) for bar in (1, options.worst))
    print(f"Of {len(ratios)} calls, {slower} are slower than eager, and {slow} are under {options.worst}x")
    return int(slow > 0)


if __name__ == "__main__":
    sys.exit(main())
