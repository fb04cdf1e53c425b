"""Tracing a function: what it does as steps to compare with, and as a graph to compile."""

import dataclasses
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch._subclasses import fake_tensor
from torch.utils import _pytree as pytree

from .._errors import TraceError
from .known import KnownValues, written_by
from .shadows import Call, DryRun, Layout, Settings, Shadow, escaped, place

aten = torch.ops.aten

CONSTANTS = (type(None), bool, int, float, complex, str, bytes, torch.Size, torch.dtype, torch.device)


@dataclasses.dataclass(eq=False)
class Origin:
    """Where one tensor comes from."""

    name: str
    layout: Layout
    path: Any = None
    """Of an argument."""
    captured: torch.Tensor | None = None
    literal: torch.Tensor | None = None
    """What `torch.tensor` was given. Each call makes such a tensor anew."""


class Step(NamedTuple):
    """One operation. An Origin stands for each tensor."""

    operator: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Any
    new_layout: Layout | None
    """Of the first operand, if the operation changes it."""
    place: str


class Recording(NamedTuple):
    inputs: list[Origin]
    """The graph's parameters."""
    steps: list[Step]
    results: list[Any]
    structure: Any
    graph: torch.fx.GraphModule
    """It returns the tensors among `results`."""
    writes: bool
    settings: Settings


def record(function: Callable[..., Any], call: Call, shadows: dict[Any, torch.Tensor]) -> Recording:
    recorder = _Recorder()
    for path, shadow in shadows.items():
        recorder.add_input(Origin(Call.name(path), Layout.of(shadow), path=path), shadow)
    leaves, structure = pytree.tree_flatten(recorder.run(function, call, shadows))
    for leaf in leaves:
        if not isinstance(leaf, (torch.Tensor, *CONSTANTS)):
            raise TraceError(
                f"the function returns an object of type {type(leaf).__name__}, which is no pytree"
            )
    results = pytree.tree_map_only(torch.Tensor, recorder.origin_of, leaves)
    recorder.graph.output(tuple(recorder.nodes[each] for each in results if isinstance(each, Origin)))
    graph = torch.fx.GraphModule({}, recorder.graph)
    writes = any(step.operator._schema.is_mutable and not step.new_layout for step in recorder.steps)
    return Recording(recorder.inputs, recorder.steps, results, structure, graph, writes, Settings.current())


class _Recorder(DryRun):
    """PyTorch's fake tensors work out the results' layouts."""

    def __init__(self) -> None:
        super().__init__()
        self.inputs: list[Origin] = []
        self.steps: list[Step] = []
        self.graph = torch.fx.Graph()
        self.nodes: dict[Origin, torch.fx.Node] = {}
        self._fake_mode = fake_tensor.FakeTensorMode(allow_fallback_kernels=False)
        self._fakes: dict[Origin, torch.Tensor] = {}
        self._known = KnownValues(self.steps, Origin)
        self._numpy_memory: list[torch.UntypedStorage] = []
        # Tensors hash by identity.
        self._origins: dict[torch.Tensor, Origin] = {}

    def add_input(self, origin: Origin, tensor: torch.Tensor) -> Origin:
        shape, dtype, device, strides = origin.layout[:4]
        with self._fake_mode:
            fake = torch.empty_strided(shape, strides, dtype=dtype, device=device)
        self._define(origin, self.graph.placeholder(f"input_{len(self.inputs)}"), fake)
        self.inputs.append(origin)
        self._origins.setdefault(tensor, origin)
        return origin

    def origin_of(self, tensor: torch.Tensor) -> Origin:
        if tensor in self._origins:
            return self._origins[tensor]
        if isinstance(tensor, Shadow):
            raise self.fail(escaped())
        layout = Layout.of_input(tensor)
        return self.add_input(Origin(f"a captured {layout}", layout, captured=tensor), tensor)

    def _define(self, origin: Origin, node: torch.fx.Node, fake: torch.Tensor) -> None:
        node.meta["val"] = fake
        self.nodes[origin], self._fakes[origin] = node, fake

    def _infer(self, op: Any, operands: Any) -> Any:
        args, kwargs = pytree.tree_map_only(Origin, self._fakes.__getitem__, operands)
        try:
            with self._fake_mode:
                return op(*args, **kwargs)
        except (fake_tensor.DataDependentOutputException, fake_tensor.DynamicOutputShapeException):
            raise self.needs_values(op) from None

    def _prepare_writes(self, func: Any, args: Any, kwargs: Any) -> bool:
        """Returns whether the operation changes its first operand's layout."""
        for origin in filter(None, written_by(func, args, kwargs)):
            if self._fakes[origin].untyped_storage() in self._numpy_memory:
                raise self.fail(TraceError(f"{place()}: {func} writes to a NumPy array"))
        if torch.Tag.inplace_view not in func.tags or func is aten.detach_.default:
            return False
        if args[0] in self.inputs or func.overloadpacket in (aten.resize_, aten.resize_as_, aten.set_):
            raise self.fail(TraceError(f"{place()}: {func} changes the layout of an input, or its memory"))
        # Earlier nodes keep the layout that they had.
        self._fakes[args[0]] = self._infer(aten.alias.default, (args[:1], {}))
        return True

    def _add_node(self, op: Any, given: Any, operands: Any, inferred: Any) -> tuple[Any, Any]:
        """Returns the operation's result for the record, and for the function."""
        fakes, structure = pytree.tree_flatten(inferred)
        node = self.graph.call_function(op, *pytree.tree_map_only(Origin, self.nodes.__getitem__, operands))
        pairs = zip(written_by(op, *operands), written_by(op, *given), strict=True)
        written = {self._fakes[origin]: (origin, tensor) for origin, tensor in pairs if origin}
        recorded, results = list(fakes), list(fakes)
        for index, fake in enumerate(fakes):
            if not isinstance(fake, torch.Tensor):
                continue
            name = "the result" if fake is inferred else f"result {index}"
            origin = Origin(f"{name} of operation {len(self.steps) + 1} ({op})", Layout.of(fake))
            origin, tensor = written.get(fake) or (origin, Shadow.make(origin.layout))
            item = node if fake is inferred else self.graph.call_function(operator.getitem, (node, index))
            self._define(origin, item, fake)
            self._origins[tensor] = origin
            recorded[index], results[index] = origin, tensor
        return pytree.tree_unflatten(recorded, structure), pytree.tree_unflatten(results, structure)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.check_default_dtype()
        given = (args, kwargs or {})
        is_literal = func is aten.lift_fresh.default and not isinstance(args[0], Shadow)
        if is_literal:
            literal = args[0].clone()
            self.add_input(Origin(repr(literal), Layout.of_input(literal), literal=literal), args[0])
        operands = pytree.tree_map_only(torch.Tensor, self.origin_of, given)
        restrides = self._prepare_writes(func, *operands)

        op = aten.clone.default if is_literal else func
        known = self._known.get(operands[0][0]) if func is aten._local_scalar_dense.default else None
        inferred: Any = self._infer(op, operands) if known is None else known.item()
        recorded = result = inferred
        if not isinstance(inferred, (int, float, complex)):
            recorded, result = self._add_node(op, given, operands, inferred)
        if is_literal and not args[0].untyped_storage().resizable():
            self._numpy_memory.append(inferred.untyped_storage())
        new_layout = Layout.of(inferred) if restrides else None
        if new_layout:
            self.restride(args[0], new_layout)
        self.steps.append(Step(func, operands[0], operands[1], recorded, new_layout, place()))
        return result
