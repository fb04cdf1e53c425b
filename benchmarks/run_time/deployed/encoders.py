"""Encoders and image models, against ONNX Runtime and OpenVINO."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from harness.timing import time_interleaved
from torch import Tensor, nn

from .entries import (
    CALIBRATION_TEXT,
    TEST_TEXT,
    Entry,
    Inputs,
    Model,
    compile_ours,
    cosine_distance,
    divergence,
)


def onnx_runtime_int8(source: Path, calibration: Inputs, transformer: Any) -> tuple[Model, Entry]:
    """As its manual advises: dynamic for transformers, static for convolutions, and 7 bits without VNNI."""
    import onnxruntime
    from onnxruntime import quantization

    onnxruntime.disable_telemetry_events()
    target = source.with_name("int8.onnx")
    common = dict(per_channel=True, reduce_range="vnni" not in Path("/proc/cpuinfo").read_text())
    if transformer:
        from onnxruntime.transformers.optimizer import optimize_model

        fused = source.with_name("fused.onnx")
        sizes = dict(num_heads=transformer.num_attention_heads, hidden_size=transformer.hidden_size)
        optimize_model(str(source), opt_level=0, **sizes).save_model_to_file(str(fused))
        quantization.quantize_dynamic(fused, target, extra_options={"DefaultTensorType": 1}, **common)
    else:
        feeds = iter([{"x0": args[0].numpy()} for args in calibration])
        methods = {"get_next": lambda _: next(feeds, None)}
        reader = type("Reader", (quantization.CalibrationDataReader,), methods)()
        quantization.quantize_static(
            source, target, reader, activation_type=quantization.QuantType.QUInt8, **common
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(target, options)

    def run(*args: Tensor) -> Any:
        return session.run(None, {f"x{k}": arg.numpy() for k, arg in enumerate(args)})[0]

    return run, Entry(target.stat().st_size, True)


def openvino(source: Path, calibration: Inputs | None, transformer: Any) -> tuple[Model, Entry]:
    import nncf
    import openvino as ov

    model = ov.Core().read_model(source)
    if calibration:
        nncf.set_log_level(logging.ERROR)
        samples = nncf.Dataset([{f"x{k}": arg.numpy() for k, arg in enumerate(args)} for args in calibration])
        kind = nncf.ModelType.TRANSFORMER if transformer else None
        model = nncf.quantize(model, samples, subset_size=len(calibration), model_type=kind)
    ov.save_model(model, source.with_name("ov.xml"), compress_to_fp16=False)
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    request = ov.Core().compile_model(model, "CPU", settings).create_infer_request()

    def run(*args: Tensor) -> Any:
        return request.infer([arg.numpy() for arg in args], share_inputs=True)[0]

    return run, Entry(source.with_name("ov.bin").stat().st_size, bool(calibration))


def race_int8(
    model: nn.Module,
    calibration: Inputs,
    tests: Inputs,
    distance: Any,
    transformer: Any,
    scratch: Path,
    rounds: int,
) -> dict[str, Entry]:
    """`transformer` is a transformer's configuration, or None for a convolutional network."""
    source = scratch / "model.onnx"
    names = [f"x{k}" for k in range(len(tests[0]))]
    torch.onnx.export(model.eval(), tests[0], source, input_names=names, opset_version=17, dynamo=False)
    contenders = {
        "ort int8": onnx_runtime_int8(source, calibration, transformer),
        "openvino f32": openvino(source, None, transformer),
        "openvino int8": openvino(source, calibration, transformer),
        "thunderc": compile_ours(model, calibration, "int8", scratch),
    }
    want = torch.cat([model(*args) for args in tests])
    for run, entry in contenders.values():
        entry.error = distance(torch.cat([torch.as_tensor(run(*args)) for args in tests]), want)
    runners = {who: partial(run, *tests[0]) for who, (run, _) in contenders.items()}
    for who, seconds in time_interleaved(runners, rounds).items():
        contenders[who][1].times = {"call": seconds}
    return {who: entry for who, (_, entry) in contenders.items()}


class Embedder(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        states = self.model(input_ids=tokens, attention_mask=mask)[0] * mask[..., None]
        return F.normalize(states.sum(1), dim=-1)


def embedding(name: str, batch: int, length: int, scratch: Path, rounds: int) -> dict[str, Entry]:
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = (
        AutoTokenizer.from_pretrained(name),
        AutoModel.from_pretrained(name, attn_implementation="eager"),
    )

    def batches(text: str) -> Inputs:
        passages = [text[start : start + 12 * length] for start in range(0, 32 * 2000, 2000)]
        coded = tokenizer(
            passages, max_length=length, truncation=True, padding="max_length", return_tensors="pt"
        )
        return list(zip(coded.input_ids.split(batch), coded.attention_mask.split(batch), strict=True))

    return race_int8(
        Embedder(model),
        batches(CALIBRATION_TEXT),
        batches(TEST_TEXT),
        cosine_distance,
        model.config,
        scratch,
        rounds,
    )


def classification(name: str, scratch: Path, rounds: int) -> dict[str, Entry]:
    import timm
    from sklearn.datasets import load_sample_images
    from torchvision.transforms import v2

    photos = [torch.tensor(image).permute(2, 0, 1) / 255 for image in load_sample_images().images]
    crop = v2.Compose([v2.RandomResizedCrop(224), v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])])
    crops = [(crop(photos[k % 2])[None].contiguous(),) for k in range(48)]
    model = timm.create_model(name, pretrained=True)
    return race_int8(model, crops[:16], crops[16:], divergence, None, scratch, rounds)
