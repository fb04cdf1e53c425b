"""Whisper as its example builds it, against CTranslate2. Each goes from samples to tokens."""

import runpy
import sys
from collections.abc import Callable
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import thunderc
import torch
from harness.timing import time_interleaved

from .entries import Entry

EXAMPLES = Path(__file__).resolve().parents[3] / "examples/models"
SPEECH = (
    "A compiler reads a program, and writes another that does the same thing in less time. "
    "It looks at the whole model at once, so it can join many small steps into one. "
    "The result is a single file, which you can copy to any machine and call from any language."
)


def transcription(precision: str | None, scratch: Path, rounds: int) -> dict[str, Entry]:
    """The error is the share of tokens that differ from eager's."""
    import ctranslate2
    from transformers import AutoModelForSpeechSeq2Seq, AutoProcessor

    sys.path.append(str(EXAMPLES))
    example = runpy.run_path(str(EXAMPLES / "whisper.py"))
    name, samples = example["NAME"], example["read_samples"](example["speak"](SPEECH))
    processor = AutoProcessor.from_pretrained(name)
    model = AutoModelForSpeechSeq2Seq.from_pretrained(name).eval()
    path = example["build"](model, processor, precision)
    library = thunderc.load(path)

    kind, folder = precision or "float32", scratch / "theirs"
    ctranslate2.converters.TransformersConverter(name).convert(str(folder), quantization=kind)
    peer = ctranslate2.models.Whisper(str(folder), compute_type=kind, intra_threads=torch.get_num_threads())

    def features() -> Any:
        return processor(samples.numpy(), sampling_rate=example["RATE"], return_tensors="pt").input_features

    def theirs() -> Any:
        spectrum = ctranslate2.StorageView.from_array(features().numpy())
        return peer.generate(spectrum, [example["PROMPT"]], beam_size=1)[0].sequences_ids[0]

    runners: dict[str, Callable[[], Any]] = {
        f"ctranslate2 {kind}": theirs,
        "thunderc": lambda: example["transcribe"](library, samples, processor.tokenizer),
    }
    want = model.generate(features(), language="en", task="transcribe")[0].tolist()
    errors = [1 - SequenceMatcher(None, run(), want).ratio() for run in runners.values()]
    times = time_interleaved(runners, rounds)
    return {
        who: Entry(file.stat().st_size, bool(precision), error, {"call": times[who]})
        for who, file, error in zip(runners, (folder / "model.bin", path), errors, strict=True)
    }
