"""The example's service under load, while a replica dies and the weights change."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import thunderc
import torch
from thunderc._compiler import find_compiler
from tokenizers import Tokenizer, models, pre_tokenizers
from torch import nn
from torch.export import Dim

ROOT = Path(__file__).resolve().parents[2]
WORDS, LONGEST, CLIENTS = 50, 12, 16


class Embedder(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.project = nn.Embedding(WORDS, 32), nn.Linear(32, 8)

    def forward(self, tokens, mask):
        weights = mask[..., None].float()
        return (self.project(self.words(tokens)).tanh() * weights).sum(1) / weights.sum(1)


def build(folder):
    """Two versions of a model: a library with the first, and new.weights."""
    torch.manual_seed(0)
    versions = [Embedder().requires_grad_(False) for _ in range(2)]
    example = torch.ones(2, 3, dtype=torch.int64), torch.ones(2, 3, dtype=torch.int64)
    sizes = {0: Dim("batch"), 1: Dim("length", max=LONGEST)}
    for name, model in zip(("old.pt2", "new.pt2"), versions, strict=True):
        torch.export.save(torch.export.export(model, example, dynamic_shapes=(sizes, sizes)), folder / name)
    for flags in (
        "old.pt2 --external-weights -o embed.so",
        "embed.so --repack --weights new.pt2 -o new.weights",
    ):
        subprocess.run([find_compiler(), *flags.split()], cwd=folder, check=True)
    # Its last word is one that the model lacks.
    tokenizer = Tokenizer(models.WordLevel({f"w{k}": k for k in range(WORDS + 1)}, unk_token="w0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    return versions


def post(body):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open("http://127.0.0.1:8000", body, timeout=120) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def ask(ids):
    return post(json.dumps({"text": " ".join(f"w{k}" for k in ids)}).encode())


def processes_that_map(file):
    def maps(process):
        try:
            return str(file) in (process / "maps").read_text()
        except OSError:
            return False

    return {int(process.name) for process in Path("/proc").glob("[0-9]*") if maps(process)}


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    assert [name for _, name in socket.if_nameindex() if name.startswith("e")] == [], (
        "use scripts/test-serving"
    )
    folder = tmp_path_factory.mktemp("service")
    versions = build(folder)
    command = [sys.executable, ROOT / "examples/serve/service.py", "embed.so", "tokenizer.json"]
    with subprocess.Popen(
        command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:

        def say(line=None):
            if line:
                print(line, file=server.stdin, flush=True)
            return next(each for each in server.stdout if each.startswith(("Serving", "Keeping")))

        say()
        yield folder, versions, server.pid, say


def test_bad_requests_get_a_message_and_spoil_no_other(service):
    folder = service[0]
    library = thunderc.load(folder / "embed.so")
    good, bad = [1, 2, 3], [[1] * (LONGEST + 1), [WORDS]]
    with ThreadPoolExecutor(CLIENTS) as pool:
        answers = list(pool.map(ask, [good, *bad] * CLIENTS))
    assert {status for status, _ in answers[::3]} == {200}
    for place, ids in enumerate(bad, 1):
        with pytest.raises(thunderc.Error) as raised:
            library(torch.tensor([ids]), torch.ones(1, len(ids), dtype=torch.int64))
        assert {(status, json.loads(text)["error"]) for status, text in answers[place::3]} == {
            (400, str(raised.value))
        }
    for body in b"text", b"[]", b'{"text": 3}', b"\xff", b'{"text": ""}':
        status, text = post(body)
        assert status == 400 and json.loads(text)["error"]


def test_every_answer_is_right_while_a_replica_dies_and_the_weights_change(service):
    folder, versions, server, say = service
    stop, seen = threading.Event(), []

    def client(seed):
        generator = torch.Generator().manual_seed(seed)
        while not stop.is_set():
            length = int(torch.randint(1, LONGEST + 1, (), generator=generator))
            tokens = torch.randint(WORDS, (1, length), generator=generator)
            status, text = ask(tokens[0].tolist())
            if status != 200:
                assert status >= 500 and text
                seen.append("error")
                continue
            got = torch.tensor([json.loads(text)["embedding"]])
            wanted = [model(tokens, torch.ones_like(tokens)) for model in versions]
            seen.append([torch.allclose(got, each, atol=1e-5) for each in wanted].index(True))
            time.sleep(0.1)

    def replicas():
        return processes_that_map(folder / "embed.so.weights") - {server, os.getpid()}

    def serve_some():
        count = len(seen)
        wait_for(lambda: len(seen) > count + 4 * CLIENTS or any(each.done() for each in clients))

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client, seed) for seed in range(CLIENTS)]
        try:
            serve_some()
            victim, _ = replicas()
            os.kill(victim, signal.SIGKILL)
            wait_for(lambda: len(replicas() - {victim}) == 2)
            serve_some()
            assert set(seen) <= {0, "error"} and seen.count("error") <= CLIENTS

            before = len(seen)
            assert "Keeping the old weights" in say("tokenizer.json")
            assert say("new.weights") == "Serving new.weights\n"
            serve_some()
            assert "error" not in seen[before:] and set(seen[-CLIENTS:]) == {1}
        finally:
            stop.set()
            for each in clients:
                each.result()
