"""An executor for Lightning Thunder.

A fusion region is traced into ATen calls when it first runs, since only then are its strides known.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from thunder.core import prims, utils
from thunder.core.codeutils import SigInfo
from thunder.core.proxies import TensorProxy, unvariableify
from thunder.core.symbol import BoundSymbol, BoundSymbolTag, Symbol
from thunder.core.trace import TraceCtx, TraceProvenance, from_trace, tracectx
from thunder.executors.passes import transform_for_execution
from thunder.executors.torchex import ex as eager_executor
from thunder.executors.utils import Region
from thunder.extend import FusionExecutor
from torch.fx.experimental.proxy_tensor import make_fx

from .._fallbacks import Fallback
from .options import Options
from .partition import compile_graph

_VARIANTS = 16
"""How many shapes, strides and numbers a region is compiled for."""

_LEFT_TO_THUNDER = {
    prims.OpTags.RANDOM_OP: "it is random",
    prims.OpTags.IN_PLACE: "it has a side effect",
    prims.OpTags.DONT_DCE: "it has a side effect",
    prims.OpTags.DEVICE_SYNC_OP: "it waits for the device",
}
_BOOKKEEPING = {prims.PrimIDs.GET_GRAD, prims.PrimIDs.UPDATE_ALIASES}


def _nested(call: Any) -> Iterator[Any]:
    yield call
    for each in call.subsymbols:
        yield from _nested(each)


def _why_left(call: Any) -> str | None:
    """Why Thunder has to run this call itself. What the compiler refuses, a region runs in eager."""
    tags = {tag for each in _nested(call) for tag in each.sym.tags or ()}
    if reason := next((reason for tag, reason in _LEFT_TO_THUNDER.items() if tag in tags), None):
        return reason
    tensors = [each for each in call.flat_proxy_args if isinstance(each, TensorProxy)]
    if not call.flat_proxy_outs or any(type(x) is not TensorProxy for x in [*tensors, *call.flat_proxy_outs]):
        return "it does not compute plain tensors"
    if call.sym.executor is not eager_executor and not eager_executor.can_fuse(call):
        return "it is not an operation of PyTorch"
    return None


def _computes(call: Any) -> bool:
    """Whether this is work on tensors that no other executor has taken."""
    is_free = call.sym.executor in (None, eager_executor) and call.sym.python_impl is None
    uses_tensors = any(isinstance(x, TensorProxy) for x in call.flat_proxy_outs)
    return is_free and uses_tensors and not any(each.sym.id in _BOOKKEEPING for each in _nested(call))


def _phase(call: Any) -> str:
    return "backward" if BoundSymbolTag.BACKWARD in call.tags else "forward"


def _in_eager(calls: Sequence[Any], inputs: Sequence[Any], outputs: Sequence[Any]) -> Any:
    """The function that Thunder would run for these calls if it had no other executor than PyTorch."""
    trace = TraceCtx(None)
    trace.args, trace.kwargs = inputs, {}
    made = [x for call in calls for each in _nested(call) for x in each.flat_proxy_outs]
    trace.names = {x.name for x in [*inputs, *made]}
    trace._siginfo = SigInfo.from_name_and_args("region", inputs)
    with tracectx(trace):
        for x in inputs:
            prims.unpack_trivial(x, name=x.name)
    trace.bound_symbols += [*calls, prims.python_return.bind(tuple(outputs), output=None)]
    return transform_for_execution(trace, (eager_executor,)).python_callable(include_decorators=False)


def _describe(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.shape, value.stride()
    # As text, 1 differs from 1.0, and 0.0 from -0.0.
    return repr(value)


class _Fusion:
    def __init__(self, name: str, eager: Callable[..., Any], options: Options, phase: str) -> None:
        self._name, self._eager, self._options, self._phase = name, eager, options, phase
        self._variants: dict[Any, Callable[..., Any]] = {}

    def __call__(self, *args: Any) -> Any:
        key = tuple(map(_describe, args))
        if key not in self._variants and len(self._variants) <= _VARIANTS:
            self._variants[key] = self._compile(args)
        return self._variants.get(key, self._eager)(*args)

    def _leave(self, reason: str) -> Callable[..., Any]:
        self._options.fall_back(Fallback(self._name, reason, self._phase, ""))
        return self._eager

    def _compile(self, args: Sequence[Any]) -> Callable[..., Any]:
        if len(self._variants) == _VARIANTS:
            return self._leave(f"it has been compiled for {_VARIANTS} other shapes, strides or numbers")
        # One tensor that is given twice has to stay two arguments.
        examples = [each.detach() if isinstance(each, torch.Tensor) else each for each in args]
        try:
            graph = make_fx(lambda *args: self._eager(*args), tracing_mode="fake")(*examples)
            schemas = [getattr(node.target, "_schema", None) for node in graph.graph.nodes]
            if any(schema and schema.is_mutable for schema in schemas):
                graph = make_fx(torch.func.functionalize(graph), tracing_mode="fake")(*examples)
        except Exception as error:
            return self._leave(f"it cannot be traced: {type(error).__name__}: {error}".partition("\n")[0])
        return compile_graph(graph, self._options, self._phase)


class Executor(FusionExecutor):  # type: ignore[misc]
    def __init__(self, options: Options) -> None:
        super().__init__("thunderc")
        self._options = options

    def can_fuse(self, call: Any) -> bool:
        return _computes(call) and _why_left(call) is None

    def fuse(self, region: Any, number: int) -> Any:
        inputs, outputs = list(map(unvariableify, region.inputs)), list(map(unvariableify, region.outputs))
        name, calls = f"Thunderc{number}", region.bound_symbols
        fusion = _Fusion(name, _in_eager(calls, inputs, outputs), self._options, _phase(calls[0]))
        symbol = Symbol(name, meta=None, is_fusion=True, executor=self)
        tags = calls[0].tags & {BoundSymbolTag.BACKWARD}
        return BoundSymbol(symbol, inputs, {}, outputs, calls, _call_ctx={name: fusion}, tags=tags)

    def fusion_pass(self, trace: Any) -> Any:
        producers, consumers = utils.producers_and_consumers(trace)
        fused, numbers = from_trace(trace), itertools.count()
        # The trace holds both passes, and is split after this.
        for (phase, is_ours), run in itertools.groupby(
            trace.bound_symbols, lambda call: (_phase(call), self.can_fuse(call))
        ):
            calls = list(run)
            if is_ours:
                fused.bound_symbols.append(self.fuse(Region(producers, consumers, calls), next(numbers)))
                continue
            fused.bound_symbols += calls
            for call in filter(_computes, calls):
                source = (
                    f"{call.source_filename}:{call.source_positions.lineno}" if call.source_positions else ""
                )
                self._options.fall_back(Fallback(call.sym.name, _why_left(call) or "", phase, source))
        fused.set_provenance(TraceProvenance("thunderc's fusion"))
        return fused
