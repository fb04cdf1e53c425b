"""Requests a second from examples/serve, with thunderc and with ONNX Runtime in the same server.

    scripts/test-serving scripts/python benchmarks/run_time/serving.py

The model has MiniLM's architecture and random weights. Each client sends texts of 8 to 64 tokens.
"""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import ray
import thunderc
import torch
import transformers
from harness.contenders import ROOT
from tokenizers import Tokenizer, models, pre_tokenizers
from torch import Tensor
from workloads import MINILM

sys.path.insert(0, str(ROOT / "examples/serve"))
import service

CLIENTS, REPLICAS, SECONDS, WORDS, PORT = 16, 2, 10, 30000, 8000


class Embedder(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.BertModel(transformers.BertConfig(**MINILM))

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        states: Tensor = self.model(input_ids=tokens, attention_mask=mask).last_hidden_state
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


class OnnxRuntime:
    """A session cannot be pickled, so each replica opens its own."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def session(self) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(self.path, options)

    def __call__(self, tokens: Any, mask: Any) -> Any:
        return self.session.run(None, {"tokens": tokens, "mask": mask})[0]


def ask(ids: list[int]) -> list[float]:
    body = json.dumps({"text": " ".join(f"w{k}" for k in ids)}).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{PORT}", body) as response:
        embedding: list[float] = json.load(response)["embedding"]
    return embedding


def load(seconds: float) -> list[float]:
    """The latency of each request."""
    end = time.perf_counter() + seconds

    def client(seed: int) -> list[float]:
        numbers, latencies = random.Random(seed), []
        while (start := time.perf_counter()) < end:
            ask(numbers.choices(range(WORDS), k=numbers.randint(8, 64)))
            latencies.append(time.perf_counter() - start)
        return latencies

    with ThreadPoolExecutor(CLIENTS) as pool:
        return [latency for own in pool.map(client, range(CLIENTS)) for latency in own]


@torch.no_grad()
def race(folder: Path) -> None:
    model, example = Embedder().eval(), (torch.randint(WORDS, (2, 9)), torch.ones(2, 9, dtype=torch.int64))
    sizes = {0: torch.export.Dim("batch"), 1: torch.export.Dim("length", max=512)}
    program = torch.export.export(model, example, dynamic_shapes=(sizes, sizes))
    torch.export.save(program, folder / "model.pt2")
    torch.onnx.export(program, f=folder / "model.onnx", verbose=False)
    subprocess.run([ROOT / "build/bin/thunderc", "model.pt2", "-o", "model.so"], cwd=folder, check=True)
    tokenizer = Tokenizer(models.WordLevel({f"w{k}": k for k in range(WORDS)}, unk_token="w0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))

    ray.cloudpickle.register_pickle_by_value(service)
    service.start_ray(PORT, folder)
    contenders: dict[str, service.Model] = {
        "ONNX Runtime": OnnxRuntime(folder / "model.onnx"),
        "thunderc": thunderc.load(folder / "model.so", threads=1),
    }
    print("| Model's engine | Requests a second | Median latency, ms |\n| --- | --: | --: |")
    for name, contender in contenders.items():
        service.deploy(contender, folder / "tokenizer.json", REPLICAS)
        load(SECONDS / 2)
        np.testing.assert_allclose(ask(example[0][0].tolist()), model(*example)[0], atol=1e-4)
        start, latencies = time.perf_counter(), load(SECONDS)
        rate = len(latencies) / (time.perf_counter() - start)
        print(f"| {name} | {rate:.0f} | {statistics.median(latencies) * 1e3:.0f} |", flush=True)
    ray.shutdown()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        race(Path(scratch))
