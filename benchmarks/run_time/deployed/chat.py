"""Language models of Llama's architecture, against llama.cpp."""

import json
import os
import re
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .entries import CALIBRATION_TEXT, TEST_TEXT, Entry, compile_ours, divergence

PROMPT, CONTEXT, CHUNKS, GENERATED = 256, 512, 2, 64


class Step(nn.Module):
    """Adds tokens to the cache, and gives the logits of the next. `seen` has all the positions so far."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor, positions: Tensor, seen: Tensor, cache: Tensor) -> Any:
        body = self.model.model
        x = body.embed_tokens(tokens)[None]
        cos, sin = body.rotary_emb(x, positions[None])
        mask = seen <= positions[:, None]

        def rotate(heads: Tensor) -> Any:
            low, high = heads.chunk(2, -1)
            return heads * cos + torch.cat((-high, low), -1) * sin

        for index, layer in enumerate(body.layers):
            at, normed = layer.self_attn, layer.input_layernorm(x)
            q, k, v = (
                p(normed).unflatten(-1, (-1, at.head_dim)).transpose(1, 2)
                for p in (at.q_proj, at.k_proj, at.v_proj)
            )
            k, v = (
                cache[index, part].index_copy_(2, positions, new).narrow(2, 0, seen.shape[0])
                for part, new in enumerate((rotate(k), v))
            )
            mixed = F.scaled_dot_product_attention(rotate(q), k, v, mask, enable_gqa=True)
            x = x + at.o_proj(mixed.transpose(1, 2).flatten(2))
            x = x + layer.mlp(layer.post_attention_layernorm(x))
        return self.model.lm_head(body.norm(x[0, -1]))


def write_gguf(model: Any, tokenizer: Any, path: Path) -> None:
    import gguf

    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(range(config.vocab_size)))
    writer.add_token_merges(
        [" ".join(pair) for pair in json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]]
    )
    writer.add_add_bos_token(False)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, and not halves
            weight = weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight.detach().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def llama_cpp(tool: str, *arguments: Any) -> str:
    folder = Path(os.environ.get("LLAMA_CPP", Path.home() / ".cache/llama-cpp-native/bin"))
    done = subprocess.run(
        [folder / f"llama-{tool}", *map(str, arguments)], capture_output=True, errors="replace"
    )
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout if tool == "bench" else done.stdout + done.stderr


def chat(name: str, precision: str, formats: list[str], scratch: Path, rounds: int) -> dict[str, Entry]:
    """Times a prompt, and each token after it. Error is taken as llama-perplexity takes it."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    config, threads = model.config, torch.get_num_threads()

    def chunks(text: str, count: int) -> Any:
        return (
            tokenizer(text[:20000], return_tensors="pt").input_ids[0, : count * CONTEXT].view(count, CONTEXT)
        )

    cache = torch.zeros(
        config.num_hidden_layers, 2, 1, config.num_key_value_heads, CONTEXT + 1, config.head_dim
    )
    places = torch.arange(CONTEXT)
    calibration = [(tokens, places, places.clone(), cache) for tokens in chunks(CALIBRATION_TEXT, 4)]
    new, seen = ({0: torch.export.Dim(symbol, max=CONTEXT)} for symbol in ("new", "seen"))
    step, ours = compile_ours(
        Step(model), calibration, precision, scratch, dynamic_shapes=(new, new, seen, None)
    )

    def feed(tokens: Tensor, start: int, stop: int) -> Any:
        return step(tokens[start:stop], places[start:stop], places[:stop], cache)

    tests, errors = chunks(TEST_TEXT, CHUNKS), []
    for tokens in tests:
        feed(tokens, 0, PROMPT)
        logits = torch.stack([feed(tokens, at, at + 1) for at in range(PROMPT, CONTEXT - 1)])
        errors.append(divergence(logits, model(tokens[None]).logits[0, PROMPT:-1]))
    ours.error = statistics.mean(errors)

    write_gguf(model, tokenizer, scratch / "f32.gguf")
    (scratch / "test.txt").write_text(TEST_TEXT[:20000])
    (scratch / "calibration.txt").write_text(CALIBRATION_TEXT[:20000])
    common = ["-c", CONTEXT, "-b", CONTEXT, "-t", threads]
    scoring = [
        "-f",
        scratch / "test.txt",
        "--chunks",
        CHUNKS,
        "--kl-divergence-base",
        scratch / "base",
        *common,
    ]
    llama_cpp("perplexity", "-m", scratch / "f32.gguf", *scoring)
    calibrating = [
        "-f",
        scratch / "calibration.txt",
        "--chunks",
        len(calibration),
        "-o",
        scratch / "matrix.gguf",
    ]
    llama_cpp("imatrix", "-m", scratch / "f32.gguf", *calibrating, *common)
    entries, files = {}, {f"llama.cpp {kind}": scratch / f"{kind}.gguf" for kind in formats}
    for who, file in files.items():
        llama_cpp("quantize", "--imatrix", scratch / "matrix.gguf", scratch / "f32.gguf", file, file.stem)
        said = llama_cpp("perplexity", "-m", file, "--kl-divergence", *scoring)
        entries[who] = Entry(file.stat().st_size, True, float(re.findall(r"Mean +KLD: +([\d.]+)", said)[0]))
    entries["thunderc"] = ours

    def time_ours() -> tuple[float, float]:
        start = time.perf_counter()
        feed(tests[0], 0, PROMPT)
        middle = time.perf_counter()
        for at in range(PROMPT, PROMPT + GENERATED):
            feed(tests[0], at, at + 1)
        return middle - start, (time.perf_counter() - middle) / GENERATED

    def time_theirs(file: Path) -> tuple[float, float]:
        def fastest(*test: Any) -> Any:
            rows = llama_cpp("bench", "-m", file, "-t", threads, "-r", 1, "-fa", "0,1", "-o", "json", *test)
            return min(row["avg_ns"] for row in json.loads(rows)) / 1e9

        return fastest("-p", PROMPT, "-n", 0), fastest("-p", 0, "-n", GENERATED, "-d", PROMPT) / GENERATED

    timers = {who: partial(time_theirs, file) for who, file in files.items()} | {"thunderc": time_ours}
    samples = [{who: timer() for who, timer in timers.items()} for _ in range(rounds)]
    for who, entry in entries.items():
        entry.times = {
            phase: statistics.median(s[who][k] for s in samples)
            for k, phase in enumerate(("prompt", "token"))
        }
    return entries
