"""Exports models from Hugging Face as a user would, compiles them, and compares them with eager."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import thunderc
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

ROOT = Path(__file__).resolve().parents[2]
LARGEST_ERROR = 1e-4
Inputs = dict[str, Tensor]


class Architecture(NamedTuple):
    model: Callable[[], Any]
    # The first is exported. A size that differs among them is dynamic.
    inputs: Callable[[], list[Inputs]]


def published(kind: str, name: str) -> Callable[[], Any]:
    def load() -> Any:
        import transformers

        return getattr(transformers, kind).from_pretrained(name, dtype=torch.float32)

    return load


def small(kind: str, model_type: str, **sizes: Any) -> Callable[[], Any]:
    def make() -> Any:
        import transformers

        return getattr(transformers, kind).from_config(transformers.AutoConfig.for_model(model_type, **sizes))

    return make


def classifier(model_type: str, **sizes: Any) -> Callable[[], Any]:
    def make() -> Any:
        model = small("AutoModelForImageClassification", model_type, num_labels=100, **sizes)()
        # Untrained batch norms, and branches that start near 0, would hide most of the layers.
        for key, parameter in model.named_parameters():
            if parameter.ndim == 1:
                parameter.uniform_(*((-0.2, 0.2) if key.endswith("bias") else (0.5, 1.5)))
        torch.optim.swa_utils.update_bn([torch.randn(4, 3, 224, 224)], model)
        return model

    return make


def text(batch: int, length: int, **others: Tensor) -> Inputs:
    """All but the first sequence are padded."""
    lengths = length - torch.arange(batch)[:, None] * (length // (batch + 1))
    return {
        "input_ids": tokens(batch, length),
        "attention_mask": (torch.arange(length) < lengths).long(),
        **others,
    }


def tokens(*shape: int) -> Tensor:
    return torch.randint(5, 1000, shape)


def texts() -> list[Inputs]:
    return [text(2, 24), text(1, 7), text(3, 130)]


def pictures(*batches: int) -> Callable[[], list[Inputs]]:
    return lambda: [{"pixel_values": torch.randn(batch, 3, 224, 224)} for batch in batches]


LAYERS = dict(vocab_size=1000, hidden_size=128, intermediate_size=256, num_hidden_layers=2)
HEADS = dict(LAYERS, num_attention_heads=4)
DECODER = dict(HEADS, num_key_value_heads=2, head_dim=32)

ARCHITECTURES = {
    "distilbert": Architecture(
        published(
            "AutoModelForSequenceClassification", "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
        ),
        texts,
    ),
    "mpnet": Architecture(published("AutoModel", "sentence-transformers/all-mpnet-base-v2"), texts),
    "t5": Architecture(
        published("AutoModelForSeq2SeqLM", "google-t5/t5-small"),
        lambda: [text(b, n, decoder_input_ids=tokens(b, m)) for b, n, m in ((2, 24, 9), (1, 70, 3))],
    ),
    "smollm2": Architecture(
        published("AutoModelForCausalLM", "HuggingFaceTB/SmolLM2-135M-Instruct"),
        lambda: [text(1, 24), text(1, 100)],
    ),
    "whisper": Architecture(
        published("AutoModelForSpeechSeq2Seq", "openai/whisper-tiny"),
        lambda: [
            {"input_features": torch.randn(1, 80, 3000), "decoder_input_ids": tokens(1, n)} for n in (6, 20)
        ],
    ),
    "wav2vec2": Architecture(
        published("AutoModelForCTC", "facebook/wav2vec2-base-960h"),
        lambda: [{"input_values": torch.randn(1, n)} for n in (16000, 23456)],
    ),
    "vit": Architecture(
        published("AutoModelForImageClassification", "google/vit-base-patch16-224"), pictures(1)
    ),
    "dinov2": Architecture(published("AutoModel", "facebook/dinov2-small"), pictures(2, 1)),
    "deberta": Architecture(
        small(
            "AutoModel",
            "deberta-v2",
            **HEADS,
            relative_attention=True,
            position_buckets=32,
            pos_att_type=["p2c", "c2p"],
        ),
        texts,
    ),
    "gemma2": Architecture(small("AutoModelForCausalLM", "gemma2", **DECODER, sliding_window=16), texts),
    "mixtral": Architecture(
        small("AutoModelForCausalLM", "mixtral", **DECODER, num_local_experts=4), lambda: [text(2, 24)]
    ),
    "mamba": Architecture(
        small("AutoModelForCausalLM", "mamba", **LAYERS), lambda: [{"input_ids": tokens(2, 12)}]
    ),
    "segformer": Architecture(
        small("AutoModelForSemanticSegmentation", "segformer", depths=[1] * 4), pictures(1)
    ),
    "convnext": Architecture(classifier("convnext", depths=[1, 1, 2, 1]), pictures(2, 1)),
    "mobilenet": Architecture(classifier("mobilenet_v2"), pictures(1)),
    "efficientnet": Architecture(
        classifier("efficientnet", width_coefficient=1.0, depth_coefficient=1.0, hidden_dim=1280),
        pictures(2, 3),
    ),
    "swin": Architecture(classifier("swin", depths=[2, 2, 2, 2]), pictures(1)),
}


def dynamic_sizes(inputs: list[Inputs]) -> dict[str, dict[int, Any]]:
    return {
        name: {
            dim: torch.export.Dim.DYNAMIC
            for dim, size in enumerate(example.shape)
            if any(other[name].shape[dim] != size for other in inputs)
        }
        for name, example in inputs[0].items()
    }


def export(architecture: Architecture, folder: Path) -> None:
    torch.manual_seed(0)
    model, inputs = architecture.model().eval(), architecture.inputs()
    for module in model.modules():
        if hasattr(module, "config"):
            module.config.use_cache = False
    dynamic = dynamic_sizes(inputs)
    folder.mkdir(parents=True, exist_ok=True)
    torch.export.save(torch.export.export(model, (), inputs[0], dynamic_shapes=dynamic), folder / "model.pt2")
    torch.save([(each, tree_leaves(model(**each))) for each in inputs], folder / "answers.pt")


def check(folder: Path, flags: list[str]) -> tuple[float, float]:
    """The seconds to compile it, and the largest error of a result, relative to its norm."""
    library = folder / "model.so"
    start = time.perf_counter()
    subprocess.run(
        [ROOT / "build/bin/thunderc", folder / "model.pt2", "-o", library, *flags], check=True, env={}
    )
    seconds = time.perf_counter() - start
    model, errors = thunderc.load(library), []
    for arguments, answers in torch.load(folder / "answers.pt"):
        for result, answer in zip(tree_leaves(model(**arguments)), answers, strict=True):
            same = (result.shape, result.dtype) == (answer.shape, answer.dtype)
            errors.append((result - answer).norm() / answer.norm() if same else torch.tensor(torch.inf))
    library.unlink()
    return seconds, float(torch.stack(errors).max())


@torch.no_grad()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=ARCHITECTURES, help=", ".join(ARCHITECTURES))
    parser.add_argument("--folder", type=Path, default=ROOT / "build/architectures", help="keeps the exports")
    parser.add_argument("--flags", type=str.split, default=[], help="for thunderc")
    options = parser.parse_args()
    if unknown := set(options.names) - set(ARCHITECTURES):
        parser.error(f"unknown architectures: {', '.join(sorted(unknown))}")
    failures = 0
    for name in options.names:
        folder = options.folder / name
        try:
            if not (folder / "answers.pt").exists():
                export(ARCHITECTURES[name], folder)
            seconds, error = check(folder, options.flags)
            passed, report = error < LARGEST_ERROR, f"compiled in {seconds:.1f} s, error {error:.1e}"
        except (subprocess.CalledProcessError, RuntimeError, OSError) as problem:
            passed, report = False, str(problem)
        print(f"{name:14}{'ok' if passed else 'FAILED':8}{report}", flush=True)
        failures += not passed
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
