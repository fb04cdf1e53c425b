"""The peers from outside PyTorch, as builders like those in contenders.py.

None of them takes strides, so each gets contiguous copies of the arguments in its own array type. Neither
those copies nor the conversion of results to tensors is timed.
"""

import functools
import importlib
import os
import pickle
import re
import signal
import subprocess
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch._decomp import get_decompositions
from torch.fx.experimental.proxy_tensor import make_fx
from workloads import Program, Tensors

from harness.contenders import Runner, captured


def as_array(tensor: Tensor) -> Any:
    import ml_dtypes

    tensor = tensor.detach().contiguous()
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.numpy()


def portable(program: Program, args: Tensors) -> torch.export.ExportedProgram:
    """The importers know few of autograd's operators, so those are decomposed for them."""
    exported = captured(program, args)
    backward = [node.target for node in exported.graph.nodes if "_backward" in str(node.target)]
    if not backward:
        return exported
    table: Any = get_decompositions(backward)
    return torch.export.export(make_fx(program, table)(*args), args)


def onnx_file(program: Program, args: Tensors, folder: Path) -> Path:
    model = folder / "model.onnx"
    if not model.exists():
        torch.onnx.export(portable(program, args), args, model, dynamo=True, opset_version=20, verbose=False)
    return model


def openvino(program: Program, args: Tensors, folder: Path) -> Runner:
    import ml_dtypes
    from openvino import Core, Type

    # Its defaults would round to bf16 on some CPUs, and tie the calling thread to a core.
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_CPU_PINNING": False,
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "PERFORMANCE_HINT": "LATENCY",
    }
    request = Core().compile_model(onnx_file(program, args, folder), "CPU", settings).create_infer_request()
    # It holds bf16 in NumPy's f16.
    for port, array in zip(request.model_inputs, map(as_array, args), strict=True):
        bits = array.view("float16") if port.element_type == Type.bf16 else array
        request.get_tensor(port).data[...] = bits
    is_bf16 = [port.element_type == Type.bf16 for port in request.model_outputs]

    def run() -> list[Any]:
        results = request.infer(share_outputs=True).to_tuple()
        return [x.view(ml_dtypes.bfloat16) if bf16 else x for x, bf16 in zip(results, is_bf16, strict=True)]

    return run


def onnx_runtime(program: Program, args: Tensors, folder: Path) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(onnx_file(program, args, folder), options)
    feed = {port.name: as_array(arg) for port, arg in zip(session.get_inputs(), args, strict=True)}
    return lambda: session.run(None, feed)


@functools.cache
def configured_jax() -> Any:
    """Fast math, and weights as constants, were tried and gain nothing."""
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_prefer_vector_width=512")
    os.environ["PJRT_NPROC"] = str(torch.get_num_threads())
    import jax

    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    # Each call is awaited, so handing it to another thread would only add latency.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    return jax


@functools.cache
def torchax_export() -> Any:
    """Imports torchax without its device, which the other contenders would notice.

    Its tables also name operators that PyTorch 2.14 has dropped. They get a stand-in while it loads.
    """
    aten, missing = torch.ops.aten, torch._ops.OpOverloadPacket.__getattr__

    def overload(packet: Any, name: str) -> Any:
        return aten._foobar.default if re.search("[Dd]imname|names_|_names", name) else missing(packet, name)

    with (
        mock.patch.object(torch._ops.OpOverloadPacket, "__getattr__", overload),
        mock.patch.multiple(aten, create=True, qr=aten._foobar, cholesky=aten._foobar),
        mock.patch("torch.utils.rename_privateuse1_backend"),
        mock.patch("torch._register_device_module"),
        mock.patch("torch.backends.mha.set_fastpath_enabled"),
    ):
        importlib.import_module("torchax.ops.jaten")
        return importlib.import_module("torchax.export")


def xla(program: Program, args: Tensors, folder: Path) -> Runner:
    jax = configured_jax()
    from jax.experimental import serialize_executable

    executable = folder / "executable.pickle"
    arrays = [jax.device_put(as_array(arg)) for arg in args]
    if not executable.exists():
        _, state, function = torchax_export().exported_program_to_jax(
            portable(program, args), export_raw=True
        )
        weights = [as_array(weight) for weight in state]
        lowered = jax.jit(function).lower(weights, arrays)
        executable.write_bytes(pickle.dumps((serialize_executable.serialize(lowered.compile()), weights)))
    serialized, weights = pickle.loads(executable.read_bytes())
    compiled, weights = serialize_executable.deserialize_and_load(*serialized), jax.device_put(weights)
    return lambda: [result.block_until_ready() for result in compiled(weights, arrays)]


# It refuses some fused kernels at its default of 32 KiB.
IREE_STACK_BYTES = 1 << 22
IREE_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
    "--iree-opt-data-tiling",
    "--iree-llvmcpu-enable-ukernels=all",
    "--iree-llvmcpu-loop-unrolling",
    "--iree-llvmcpu-loop-vectorization",
    "--iree-llvmcpu-slp-vectorization",
    "--iree-llvmcpu-use-fast-min-max-ops",
    "--iree-llvmcpu-max-allowed-number-of-native-vectors=4096",
    f"--iree-llvmcpu-stack-allocation-limit={IREE_STACK_BYTES}",
]
# Of processor time, so that one program cannot hold up the race.
IREE_COMPILE_SECONDS = 180


@functools.cache
def iree_config() -> Any:
    """Workers that spin were tried, and are slower."""
    from iree import runtime

    runtime.flags.parse_flags(
        f"--task_topology_max_group_count={torch.get_num_threads()}",
        f"--task_worker_stack_size={2 * IREE_STACK_BYTES}",
    )
    return runtime.Config(
        device=runtime.get_driver("local-task").create_default_device(allocators=["caching"])
    )


def compile_with_iree(exported: torch.export.ExportedProgram, module: Path) -> None:
    from iree.compiler.tools.binaries import find_tool
    from iree.turbine import aot

    source = module.with_suffix(".mlirbc")
    aot.export(exported).save_mlir(source)
    command = [
        "prlimit",
        f"--cpu={IREE_COMPILE_SECONDS}",
        find_tool("iree-compile"),
        *IREE_FLAGS,
        source,
        "-o",
        module,
    ]
    if any(arg.dtype == torch.float64 for arg in exported.example_inputs[0]):
        command.append("--iree-input-demote-f64-to-f32=false")
    done = subprocess.run(command, capture_output=True, text=True)
    source.unlink()
    if done.returncode == -signal.SIGKILL:
        raise TimeoutError("iree-compile was stopped")
    if done.returncode:
        raise RuntimeError(done.stderr)


def iree(program: Program, args: Tensors, folder: Path) -> Runner:
    from iree import runtime

    module = folder / "model.vmfb"
    if not module.exists():
        exported = portable(program, args)
        try:
            compile_with_iree(exported, module)
        except RuntimeError:
            # It does best with whole operators, but lacks some.
            compile_with_iree(exported.run_decompositions(), module)
    config = iree_config()
    main = runtime.load_vm_module(runtime.VmModule.mmap(config.vm_instance, str(module)), config).main
    arrays = [runtime.asdevicearray(config.device, as_array(arg)) for arg in args]
    return lambda: main(*arrays)
