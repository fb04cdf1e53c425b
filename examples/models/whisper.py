"""Compiles Whisper's front end, encoder and cached decoder into one library, and transcribes English."""

import argparse
import subprocess
import wave
from pathlib import Path
from typing import Any

import thunderc
import torch
from compiling import add_quantize, compare, compile_entries, folder_of
from torch import Tensor
from transformers import AutoModelForSpeechSeq2Seq, AutoProcessor, EncoderDecoderCache, StaticCache

NAME = "openai/whisper-tiny"
SPEECH = (
    "The quick brown fox jumps over the lazy dog, and then it runs back into the forest to find some food."
)
RATE, SECONDS = 16000, 30
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]


class Caches(torch.nn.Module):
    """Both entries have these buffers under the same names, so they are one state."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model, config = model, model.config
        heads = config.decoder_attention_heads
        lengths = {"text": config.max_target_positions, "audio": config.max_source_positions}
        self.text, self.audio = caches = [StaticCache(config, length) for length in lengths.values()]
        for kind, cache in zip(lengths, caches, strict=True):
            cache.early_initialization(1, heads, config.d_model // heads, torch.float32, "cpu")
            for index, layer in enumerate(cache.layers):
                for part in ("keys", "values", "cumulative_length"):
                    self.register_buffer(f"{kind}_{part}_{index}", getattr(layer, part), persistent=False)
        self.both = EncoderDecoderCache(*caches)
        self.both.is_updated = dict.fromkeys(range(config.decoder_layers), True)


class Listen(Caches):
    """From 30 seconds of samples to the keys and values that the decoder attends to."""

    def __init__(self, model: Any, features: Any) -> None:
        super().__init__(model)
        self.hop, self.window = features.hop_length, torch.hann_window(features.n_fft)
        self.filters = torch.tensor(features.mel_filters, dtype=torch.float32)

    def forward(self, samples: Tensor) -> None:
        spectrum = torch.stft(samples, len(self.window), self.hop, window=self.window, return_complex=True)
        power = torch.view_as_real(spectrum[:, :-1]).square().sum(-1)
        mel = (self.filters.T @ power).clamp(min=1e-10).log10()
        states = self.model.get_encoder()((mel.maximum(mel.max() - 8)[None] + 4) / 4)[0]
        for layer, cache in zip(self.model.get_decoder().layers, self.audio.layers, strict=True):
            attention = layer.encoder_attn
            for project, buffer in ((attention.k_proj, cache.keys), (attention.v_proj, cache.values)):
                buffer.copy_(project(states).unflatten(-1, (attention.num_heads, -1)).transpose(1, 2))


class Decode(Caches):
    """Adds tokens to the text from `position` on, and gives the likeliest next one."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.suppressed = torch.zeros(model.config.vocab_size, dtype=torch.bool)
        self.suppressed[model.generation_config.suppress_tokens] = True

    def forward(self, tokens: Tensor, position: Tensor) -> Any:
        for layer in self.text.layers:
            layer.cumulative_length.copy_(position)
        # Any encoder's states will do, since their keys and values are cached.
        states = self.model.get_decoder()(tokens[None], encoder_hidden_states=tokens, cache=self.both)[0]
        return self.model.proj_out(states[0, -1]).masked_fill(self.suppressed, -torch.inf).argmax()


def build(model: Any, processor: Any, quantize: str | None) -> Path:
    count = {0: torch.export.Dim("count", max=model.config.max_target_positions - 1)}
    entries = {
        "listen": torch.export.export(
            Listen(model, processor.feature_extractor), (torch.ones(RATE * SECONDS),)
        ),
        "decode": torch.export.export(
            Decode(model), (torch.arange(4), torch.tensor(0)), dynamic_shapes=(count, None)
        ),
    }
    return compile_entries("whisper", entries, quantize)


def transcribe(library: Any, samples: Tensor, tokenizer: Any, limit: int = 200) -> list[int]:
    library.entries["listen"](torch.nn.functional.pad(samples, (0, RATE * SECONDS - len(samples))))
    tokens, read, end = tokenizer.convert_tokens_to_ids(PROMPT), 0, tokenizer.eos_token_id
    while tokens[-1] != end and len(tokens) < len(PROMPT) + limit:
        token = library.entries["decode"](torch.tensor(tokens[read:]), torch.tensor(read))
        read = len(tokens)
        tokens.append(int(token))
    return [token for token in tokens[len(PROMPT) :] if token != end]


def speak(text: str) -> Path:
    path = folder_of("whisper") / "speech.wav"
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "130", "-w", path, text], check=True)
    return path


def read_samples(path: Path) -> Tensor:
    """The first 30 seconds, as one channel at Whisper's rate."""
    with wave.open(str(path)) as file:
        if file.getsampwidth() != 2:
            raise SystemExit(f"{path} does not have 16-bit samples")
        rate, channels = file.getframerate(), file.getnchannels()
        samples = torch.frombuffer(bytearray(file.readframes(rate * SECONDS)), dtype=torch.int16) / 32768
    mono = samples.view(1, 1, -1, channels).mean(-1)
    return torch.nn.functional.interpolate(mono, mono.numel() * RATE // rate, mode="linear")[0, 0]


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", nargs="?", type=Path, help="a WAV file; by default, a synthetic voice")
    add_quantize(parser)
    options = parser.parse_args()
    samples = read_samples(options.recording or speak(SPEECH))
    processor = AutoProcessor.from_pretrained(NAME)
    model = AutoModelForSpeechSeq2Seq.from_pretrained(NAME).eval()

    library = thunderc.load(build(model, processor, options.quantize))
    text = processor.decode(transcribe(library, samples, processor.tokenizer))
    print(text)

    features = processor(samples.numpy(), sampling_rate=RATE, return_tensors="pt").input_features
    tokens = model.generate(features, language="en", task="transcribe", max_new_tokens=200)
    compare(text, processor.decode(tokens[0], skip_special_tokens=True), options.quantize)


if __name__ == "__main__":
    main()
