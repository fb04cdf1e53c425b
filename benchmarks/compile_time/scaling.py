"""Checks that compile time and memory grow in proportion to a program. Needs no PyTorch.

    python3 benchmarks/compile_time/scaling.py [SHAPE...] [--operations 50000] [-- FLAG...]
    python3 benchmarks/compile_time/scaling.py [SHAPE...] --write DIR

Each shape of program is compiled with a tenth of the operations, and then with all of them, in 8 GB of
address space. Time is that of all threads together. The exit status is 1 if a compilation fails, or if
its time or its peak memory grows more than 15 times.
"""

import argparse
import json
import math
import os
import random
import resource
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

THUNDERC = Path(__file__).resolve().parents[2] / "build/bin/thunderc"
MAX_GROWTH = 15
ADDRESS_SPACE = 8 << 30
# Just under the limit of 100, which the statement around an expression counts towards.
DEEP = 90


class Graph:
    """An FX graph in the making. Constants are random, so that no two parts share their code."""

    def __init__(self, operations: int) -> None:
        self.goal = operations
        self.operations = 0
        self.parameters: list[str] = []
        self.weights: dict[str, tuple[int, ...]] = {}
        self.lines: list[str] = []
        self.nested: list[str] = []
        self.random = random.Random(0)

    def wants(self, share: float = 1) -> bool:
        return self.operations < self.goal * share

    def number(self) -> float:
        return round(self.random.uniform(0.5, 1.5), 6)

    def tensor(self, *sizes: int | str, dtype: str = "f32") -> str:
        name = f"p{len(self.parameters)}"
        self.parameters.append(f'{name}: "{dtype}[{", ".join(map(str, sizes))}]"')
        return name

    def weight(self, *sizes: int) -> str:
        name = self.tensor(*sizes)
        self.weights[name] = sizes
        return name

    def assign(self, expression: str, operations: int = 1) -> str:
        name = f"t{len(self.lines)}"
        self.lines.append(f"{name} = {expression}")
        self.operations += operations
        return name

    def __call__(self, operation: str, *arguments: object) -> str:
        return self.assign(f"torch.ops.aten.{operation}({', '.join(map(str, arguments))})")

    def nest(self, inner: "Graph", result: str) -> str:
        name = f"graph{len(self.nested)}"
        self.nested.append(inner.text(result, name))
        self.operations += inner.operations
        return f"self.{name}"

    def text(self, result: str, name: str = "GraphModule") -> str:
        lines = [f"class {name}(torch.nn.Module):", f" def forward(self, {', '.join(self.parameters)}):"]
        lines += [f"  {line}" for line in [*self.lines, f"return {result}"]]
        lines += [f" {line}" for graph in self.nested for line in graph.splitlines()]
        return "\n".join(lines) + "\n"


Shape = Callable[[Graph], list[str]]
SHAPES: dict[str, Shape] = {}


def shape(build: Shape) -> Shape:
    SHAPES[build.__name__] = build
    return build


def listed(names: Iterable[str]) -> str:
    return f"[{', '.join(names)}]"


def repeat(g: Graph, x: str, step: Callable[[str], str]) -> list[str]:
    while g.wants():
        x = step(x)
    return [x]


def several(g: Graph, make: Callable[[], str], share: float = 1) -> list[str]:
    values = []
    while g.wants(share):
        values.append(make())
    return values


def total(g: Graph, values: list[str]) -> list[str]:
    result = values[0]
    for value in values[1:]:
        result = g("add", result, value)
    return [result]


@shape
def chain(g: Graph) -> list[str]:
    return repeat(g, g.tensor(64, 64), lambda x: g(g.random.choice(["mul", "add"]), x, g.number()))


@shape
def fan_out(g: Graph) -> list[str]:
    x = g.tensor(64, 64)
    return several(g, lambda: g("mul", x, g.number()))


@shape
def fan_in(g: Graph) -> list[str]:
    x = g.tensor(64, 64)
    return total(g, several(g, lambda: g("mul", x, g.number()), 1 / 2))


@shape
def tree(g: Graph) -> list[str]:
    x = g.tensor(64, 64)
    level = several(g, lambda: g("mul", x, g.number()), 1 / 2)
    for k in range(len(level) - 1):
        level.append(g("add", level[2 * k], level[2 * k + 1]))
    return level[-1:]


@shape
def all_live(g: Graph) -> list[str]:
    """As in training: a second half reads what the first made, in reverse."""
    w, saved = g.tensor(32, 32), [g.tensor(32, 32)]
    while g.wants(1 / 2):
        saved.append(g("mm", saved[-1], w))
    return total(g, saved[::-1])


@shape
def diamonds(g: Graph) -> list[str]:
    return repeat(g, g.tensor(64, 64), lambda x: g("mul", g("add", x, g.number()), g("abs", x)))


@shape
def view_diamonds(g: Graph) -> list[str]:
    def step(x: str) -> str:
        view = g("t", x) if g.random.random() < 0.5 else g("flip", x, [g.random.randrange(2)])
        return g("add", x, view)

    return repeat(g, g.tensor(64, 64), step)


@shape
def shift_diamonds(g: Graph) -> list[str]:
    def step(x: str) -> str:
        wide = g("constant_pad_nd", x, [1, 1])
        return g("add", g("slice", wide, 1, 0, 64), g("slice", wide, 1, 2, 66))

    return repeat(g, g.tensor(64, 64), step)


@shape
def roll_diamonds(g: Graph) -> list[str]:
    return repeat(g, g.tensor(64, 64), lambda x: g("add", g("roll", x, [1], [0]), g("roll", x, [-1], [1])))


@shape
def reduction_diamonds(g: Graph) -> list[str]:
    return repeat(g, g.tensor(64, 64), lambda x: g("sub", x, g("amax", x, [g.random.randrange(2)], True)))


@shape
def parameters(g: Graph) -> list[str]:
    return repeat(g, g.tensor(64), lambda x: g("add", x, g.tensor(64)))


@shape
def weights(g: Graph) -> list[str]:
    return repeat(g, g.tensor(8, 16), lambda x: g("linear", x, g("mul", g.weight(16, 16), 2), g.weight(16)))


@shape
def optimizer(g: Graph) -> list[str]:
    def step() -> str:
        weight, gradient, moment = (g.tensor(256) for _ in range(3))
        return g("sub_", weight, g("mul", g("add_", g("mul_", moment, 0.9), gradient), 0.01))

    return several(g, step)


@shape
def nested_expressions(g: Graph) -> list[str]:
    def step(x: str) -> str:
        ends = "".join(f", {g.number()})" for _ in range(DEEP))
        return g.assign("torch.ops.aten.mul(" * DEEP + x + ends, DEEP)

    return repeat(g, g.tensor(64, 64), step)


def branch(g: Graph, flag: str, x: str, depth: int) -> str:
    sides = []
    for deeper in (depth > 1, False):
        side = Graph(0)
        own_flag, y = side.tensor(dtype="b8"), side("mul", side.tensor(64), 2 if deeper else 3)
        sides.append(g.nest(side, listed([branch(side, own_flag, y, depth - 1) if deeper else y])))
    return g.assign(f"torch.ops.higher_order.cond({flag}, {sides[0]}, {sides[1]}, ({flag}, {x}))[0]")


@shape
def branches(g: Graph) -> list[str]:
    flag = g.tensor(dtype="b8")
    return repeat(g, g.tensor(64), lambda x: branch(g, flag, x, 1))


@shape
def nested_branches(g: Graph) -> list[str]:
    flag = g.tensor(dtype="b8")
    return repeat(g, g.tensor(64), lambda x: branch(g, flag, x, DEEP))


def loop(g: Graph, x: str, depth: int) -> str:
    test, body = Graph(0), Graph(0)
    goes_on = g.nest(test, test("lt", test("sum", test.tensor(64)), 1))
    y = body("add", body.tensor(64), 1)
    step = g.nest(body, listed([loop(body, y, depth - 1) if depth > 1 else y]))
    return g.assign(f"torch.ops.higher_order.while_loop({goes_on}, {step}, ({x},), ())[0]")


@shape
def loops(g: Graph) -> list[str]:
    return repeat(g, g.tensor(64), lambda x: loop(g, x, 1))


@shape
def nested_loops(g: Graph) -> list[str]:
    return repeat(g, g.tensor(64), lambda x: loop(g, x, DEEP))


def regroup(g: Graph, x: str) -> str:
    return g("reshape", g("t", x), g.random.choice([[6, 20], [8, 15], [10, 12], [24, 5]]))


@shape
def views(g: Graph) -> list[str]:
    return repeat(g, g.tensor(12, 10), lambda x: regroup(g, x))


@shape
def slices(g: Graph) -> list[str]:
    [x] = repeat(g, g.tensor(g.goal + 8, 4), lambda x: g("slice", g("alias", x), 0, 1))
    return [g("neg", x)]


@shape
def writes(g: Graph) -> list[str]:
    return repeat(g, g.tensor(64, 64), lambda x: g("add_", x, g.number()))


@shape
def row_writes(g: Graph) -> list[str]:
    """x[k + 1] = x[k] * 2"""
    x = g.tensor(g.goal, 64)
    for k in range(g.goal // 4):
        g("copy_", g("select", x, 0, k + 1), g("mul", g("select", x, 0, k), 2))
    return [x]


@shape
def view_writes(g: Graph) -> list[str]:
    """Each write goes through all the views before it."""
    return repeat(g, g.tensor(64, 64), lambda x: g("add_", g("t", x), 1))


@shape
def gathers(g: Graph) -> list[str]:
    return repeat(g, g.tensor(64, 64), lambda x: g("index_select", x, 0, g.tensor(64, dtype="i64")))


@shape
def scatters(g: Graph) -> list[str]:
    index, rows = g.tensor(8, dtype="i64"), g.tensor(8, 64)
    return repeat(g, g.tensor(64, 64), lambda x: g("index_add", x, 0, index, rows))


@shape
def norms(g: Graph) -> list[str]:
    return repeat(g, g.tensor(64, 64), lambda x: g("softmax", g("layer_norm", x, [64]), 1))


@shape
def products(g: Graph) -> list[str]:
    return repeat(g, g.tensor(32, 32), lambda x: g("relu", g("mm", x, g.tensor(32, 32))))


@shape
def attention(g: Graph) -> list[str]:
    def step(x: str) -> str:
        return g("bmm", g("softmax", g("bmm", x, g("transpose", x, 1, 2)), -1), x)

    return repeat(g, g.tensor(2, 32, 16), step)


@shape
def cat(g: Graph) -> list[str]:
    x = g.tensor(4, 64)
    return [g("cat", listed(several(g, lambda: g("mul", x, g.number()))))]


@shape
def growing_cat(g: Graph) -> list[str]:
    row = g.tensor(1, 8)
    return repeat(g, row, lambda x: g("cat", listed([x, row])))


@shape
def split(g: Graph) -> list[str]:
    rows = g("unbind", g.tensor(g.goal // 2, 64))
    return [g("stack", listed(g("neg", g.assign(f"{rows}[{k}]")) for k in range(g.goal // 2)))]


@shape
def distinct_shapes(g: Graph) -> list[str]:
    return several(g, lambda: g("neg", g("abs", g("neg", g("abs", g.tensor(g.operations + 1))))))


@shape
def symbolic(g: Graph) -> list[str]:
    w = g.tensor(32, 32)
    return repeat(g, g.tensor("s0", "s1", 32), lambda x: g("add", x, g("relu", g("linear", x, w))))


@shape
def symbolic_slices(g: Graph) -> list[str]:
    def step(x: str) -> str:
        return g("neg", g("constant_pad_nd", g("slice", x, 0, 1), [0, 1]))

    return repeat(g, g.tensor("s0"), step)


@shape
def symbolic_rows(g: Graph) -> list[str]:
    """Each row demands a larger size than the last."""
    x = g.tensor("s0", 64)
    return total(g, several(g, lambda: g("select", x, 0, g.operations), 1 / 2))


@shape
def sizes_from_data(g: Graph) -> list[str]:
    x, counts = g.tensor(64), g.tensor(g.goal, dtype="i64")

    def step(y: str) -> str:
        count = g("item", g("select", counts, 0, g.operations))
        return g("add", y, g("sum", g("slice", x, 0, 0, count)))

    return repeat(g, x, step)


def write_weights(path: Path, tensors: dict[str, tuple[int, ...]]) -> None:
    header, end = {}, 0
    for name, sizes in tensors.items():
        start, end = end, end + 4 * math.prod(sizes)
        header[name] = {"dtype": "F32", "shape": sizes, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + bytes(end))


def write(name: str, operations: int, folder: Path) -> list[str]:
    """Returns the arguments that compile the program."""
    g = Graph(operations)
    trace = folder / f"{name}.trace"
    trace.write_text(g.text(listed(SHAPES[name](g))))
    if name == "one_line_of_json":
        converted = subprocess.check_output([THUNDERC, trace, "--emit=json"])
        trace.write_text(json.dumps(json.loads(converted)))
    if not g.weights:
        return [str(trace)]
    write_weights(folder / "weights.safetensors", g.weights)
    return [str(trace), "--weights", str(folder / "weights.safetensors")]


SHAPES["one_line_of_json"] = parameters


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    failure: str


def measure(name: str, operations: int, flags: list[str], most_seconds: int) -> Cost:
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
        resource.setrlimit(resource.RLIMIT_CPU, (most_seconds, most_seconds))

    with tempfile.TemporaryDirectory() as folder:
        command = [str(THUNDERC), *write(name, operations, Path(folder)), "-o", f"{folder}/out", *flags]
        process = subprocess.Popen(command, preexec_fn=limit, stderr=subprocess.PIPE, text=True)
        assert process.stderr
        message = process.stderr.read().partition("\n")[0].removeprefix(folder)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    failure = f"status {process.returncode} {message}" if process.returncode else ""
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, failure)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--operations", type=int, default=50_000)
    parser.add_argument("--seconds", type=int, default=600, help="the most that one compilation may take")
    parser.add_argument("--write", type=Path, metavar="DIR", help="only write the programs there")
    ours, flags = sys.argv[1:], []
    if "--" in ours:
        ours, flags = ours[: ours.index("--")], ours[ours.index("--") + 1 :]
    args = parser.parse_args(ours)
    if unknown := set(args.shapes) - set(SHAPES):
        parser.error(f"unknown shapes: {', '.join(sorted(unknown))}")
    names = args.shapes or list(SHAPES)
    sizes = args.operations // 10, args.operations
    if args.write:
        args.write.mkdir(parents=True, exist_ok=True)
        for name in names:
            write(name, args.operations, args.write)
        return 0

    print("| Shape | Seconds at {0:,} | at {1:,} | Growth | MB at {0:,} | at {1:,} | Growth |".format(*sizes))
    print("| --- | --: | --: | --: | --: | --: | --: |")
    failures = []
    for name in names:
        small, large = (measure(name, size, flags, args.seconds) for size in sizes)
        time, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
        print(
            f"| `{name}` | {small.seconds:.2f} | {large.seconds:.2f} | {time:.1f} "
            f"| {small.megabytes:.0f} | {large.megabytes:.0f} | {memory:.1f} |",
            flush=True,
        )
        if small.failure or large.failure or max(time, memory) > MAX_GROWTH:
            failures.append(f"{name}: {small.failure or large.failure or 'grows too fast'}")
    print(*failures, sep="\n", end="\n" if failures else "", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
