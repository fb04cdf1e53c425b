"""Times every candidate tile of the tensor cores' schedules, in the models and for attention by itself.

    python sweep.py [NAME...]

It edits the schedules in the kernels' IR, compiles each version, and checks that the results stay the same.
"""

import argparse
import functools
import multiprocessing
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import compiling
import networks
import profiling
import thunderc
import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._pytree import tree_leaves

# Rows, the columns of all right factors, and stages.
PRODUCT_TILES = [
    *[(128, 128, 6), (128, 128, 3), (128, 64, 8), (128, 64, 4), (64, 128, 4), (64, 64, 6), (64, 64, 3)],
    *[(64, 32, 8), (32, 32, 8), (16, 32, 8)],
]
# Rows, keys and warps.
ATTENTION_TILES = [(64, 64, 4), (64, 128, 4), (64, 32, 4), (128, 64, 4), (128, 32, 4), (128, 64, 8)]
# The batch, heads, heads of keys, queries, keys and depth; and whether it is causal.
ATTENTION = {
    "attention_short": ((32, 12, 12, 128, 128, 64), False),
    "attention_64": ((4, 32, 32, 4096, 4096, 64), False),
    "attention_128": ((4, 16, 16, 4096, 4096, 128), False),
    "attention_causal_64": ((1, 32, 8, 2048, 2048, 64), True),
    "attention_causal_128": ((2, 32, 8, 4096, 4096, 128), True),
    "attention_decoding": ((1, 32, 8, 1, 8192, 128), False),
    "attention_decoding_16": ((16, 32, 8, 1, 2048, 128), False),
}


def build(name):
    if name not in ATTENTION:
        return networks.build(name, "cuda", layers=3)
    (batch, heads, key_heads, queries, keys, depth), is_causal = ATTENTION[name]
    torch.manual_seed(0)
    shapes = [(batch, heads, queries, depth), *[(batch, key_heads, keys, depth)] * 2]
    attend = functools.partial(F.scaled_dot_product_attention, is_causal=is_causal, enable_gqa=True)
    return compiling.Program(attend), tuple(
        torch.randn(s, device="cuda", dtype=torch.bfloat16) for s in shapes
    )


def with_product_tile(ir, rows, width, stages):
    threads = max(2 * rows, 128)

    def edit_nest(nest):
        sums = nest[0].count("kernel.reduce")
        tile = f"rows = {rows}, columns = {width // sums}, stages = {stages}"
        return re.sub(r"rows = \d+, columns = \d+, stages = \d+", tile, nest[0])

    def edit_step(step):
        if "tensor_core" not in step[0]:
            return step[0]
        text = re.sub(r"threads = \d+", f"threads = {threads}", step[0])
        return re.sub(r"(?ms)^( *)kernel\.nest .*?^\1\}", edit_nest, text)

    return re.sub(r"(?ms)^    kernel\.(?:launch|nest) .*?^    \}", edit_step, ir)


def with_attention_tile(ir, rows, keys, warps):
    # The scratch memory of pieces is for the rows that were planned.
    if "pieces" in ir and f"<rows = {rows}," not in ir:
        return ir
    return re.sub(
        r"rows = \d+, keys = \d+, warps = \d+", f"rows = {rows}, keys = {keys}, warps = {warps}", ir
    )


def versions_of(ir, name):
    edit, tiles = (
        (with_attention_tile, ATTENTION_TILES) if name in ATTENTION else (with_product_tile, PRODUCT_TILES)
    )
    edited = {"x".join(map(str, tile)): edit(ir, *tile) for tile in tiles}
    return {"planned": ir} | {label: text for label, text in edited.items() if text != ir}


def compile_versions(name, folder):
    """The path of each version that the compiler accepts."""
    model, arguments = build(name)
    trace, *weights = compiling.save(model, arguments, folder)
    weights = [] if name in ATTENTION else weights

    def compile_one(label, ir):
        source, library = Path(folder, f"{label}.mlir"), Path(folder, f"{label}.so")
        source.write_text(ir)
        try:
            compiling.run_compiler(source, *weights, "-o", library)
        except thunderc.CompileError as error:
            return print(f"{name}, {label}: {str(error).partition('error: ')[2].splitlines()[0]}")
        return library

    versions = versions_of(compiling.run_compiler(trace, *weights, "--emit=kernels"), name)
    with ThreadPoolExecutor(4) as pool:
        libraries = pool.map(compile_one, versions, versions.values())
    return {label: library for label, library in zip(versions, libraries, strict=True) if library}


def by_pytorch(backend, model, arguments):
    with sdpa_kernel(backend):
        return model(*arguments)


@torch.no_grad()
def time_versions(name, libraries):
    """Returns whether all are as near to eager's result as bf16 lets a few layers be."""
    model, arguments = build(name)
    runs = {
        label: functools.partial(thunderc.load(path), *tree_leaves(arguments))
        for label, path in libraries.items()
    }
    want = model(*arguments).float()
    errors = {label: float((run()[0] - want).norm() / want.norm()) for label, run in runs.items()}
    if name in ATTENTION:
        for label, backend in ("flash", SDPBackend.FLASH_ATTENTION), ("cuDNN", SDPBackend.CUDNN_ATTENTION):
            runs[label] = functools.partial(by_pytorch, backend, model, arguments)
    for run in [*runs.values()] * 3:
        run()
    # In a whole model, a layer's weights are not in the cache.
    other = torch.zeros(32 << 20, device="cuda")
    timed = profiling.kernel_times(runs.values(), before=other.sum)

    print(f"{name:66}", *(f"{label:>9}" for label in runs))
    tables = [profiling.by_name(kernels) for kernels in timed]
    counts = {kernel: count for table in tables for kernel, (count, _) in table.items()}
    for kernel, count in counts.items() if name not in ATTENTION else ():
        row = (table.get(kernel, (0, 0))[1] / count for table in tables)
        print(f"{count:3} x {kernel.removeprefix('kernel_')[-60:]:60}", *(f"{time:9.1f}" for time in row))
    print(f"{'in all, us':>66}", *(f"{sum(time for _, time in kernels):9.1f}" for kernels in timed))
    wrong = {label: error for label, error in errors.items() if not error < 0.03}
    print(f"FAILED {wrong}" if wrong else "", flush=True)
    return not wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help=", ".join([*networks.NETWORKS, *ATTENTION]))
    names = parser.parse_args().names or [*networks.NETWORKS, *ATTENTION]
    compiling.unpack_compiler()
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(len(names), multiprocessing.get_context("spawn")) as pool:
            compiled = list(pool.map(compile_versions, names, [Path(folder, name) for name in names]))
        passed = [time_versions(name, libraries) for name, libraries in zip(names, compiled, strict=True)]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
