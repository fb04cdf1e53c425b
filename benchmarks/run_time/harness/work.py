"""Counts the least work that a program needs, by watching eager run it once.

Bytes are those of the arguments and weights that it reads, each counted once, and those of its results.
Intermediates are free. Arithmetic is in floating-point operations, of which a multiply-add is two.
"""

import math
from collections import Counter
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import flop_registry
from workloads import Program, Tensors

# About the shortest range reduction and polynomial that are accurate to float32.
FUNCTION = 16
# Operations for each element. Any other elementwise operator or reduction has 1, division and roots included.
OPERATIONS = {
    name: count
    for count, names in {
        0: "clone lift_fresh_copy",
        1: "cumsum max_pool2d_with_indices topk",
        2: "linalg_vector_norm",
        3: "lerp linalg_cross var var_mean std",
        4: "hardswish _softmax_backward_data upsample_bilinear2d native_batch_norm",
        6: "native_layer_norm native_group_norm",
        8: "native_batch_norm_backward",
        FUNCTION: "exp log log1p sin cos tanh erf",
        FUNCTION + 2: "sigmoid xlogy",
        FUNCTION + 4: "gelu silu _softmax _log_softmax",
        FUNCTION + 8: "silu_backward",
        2 * FUNCTION + 4: "gelu_backward binary_cross_entropy_with_logits softplus",
    }.items()
    for name in names.split()
}
# These read no more of their first operand than they return.
GATHERS = {"embedding", "gather", "index", "index_select"}


class Work(NamedTuple):
    read: int
    written: int
    operations: int


def tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def storage(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def count_operations(op: Any, args: Any, keywords: dict[str, Any], result: Any) -> int:
    name = op.overloadpacket.__name__.rstrip("_")
    if "scaled_dot_product" in name:
        query, key, value = args[:3]
        scores = math.prod(query.shape[:-1]) * key.shape[-2]
        is_causal = len(args) > 4 and args[4]
        each = 2 * (query.shape[-1] + value.shape[-1]) + OPERATIONS["_softmax"]
        return int(scores * each // (2 if is_causal else 1))
    if op.overloadpacket in flop_registry:
        return int(flop_registry[op.overloadpacket](*args, **keywords, out_val=result))
    computes = torch.Tag.pointwise in op.tags or torch.Tag.reduction in op.tags
    largest = max(tensors((args, result)), key=Tensor.numel, default=torch.empty(0))
    # A vector holds half as many doubles.
    return OPERATIONS.get(name, int(computes)) * largest.numel() * (1 + (largest.dtype == torch.float64))


class Watcher(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.read: Counter[int] = Counter()
        self.operations = 0

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **(kwargs or {}))
        if not op.is_view:
            for operand in tensors(args):
                is_table = op.overloadpacket.__name__ in GATHERS and operand is args[0]
                self.read[storage(operand)] += (result if is_table else operand).nbytes
            self.operations += count_operations(op, args, kwargs or {}, result)
        return result


def count(program: Program, args: Tensors) -> Work:
    weights = [*program.parameters(), *program.buffers()] if isinstance(program, torch.nn.Module) else []
    held: Counter[int] = Counter()
    for source in (*args, *weights):
        held[storage(source)] += source.nbytes
    with Watcher() as watcher:
        results = tensors(program(*args))
    return Work((held & watcher.read).total(), sum(result.nbytes for result in results), watcher.operations)
