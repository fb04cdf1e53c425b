"""Serves a compiled embedding model over HTTP, with Ray Serve.

    python service.py minilm.so tokenizer.json
    curl localhost:8000 --data '{"text": "Cats sleep."}'

Each line of standard input names new weights for it, which `thunderc --repack` has written.
"""

import argparse
import asyncio
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import ray
import thunderc
from ray import serve
from starlette.requests import Request
from starlette.responses import JSONResponse
from tokenizers import Tokenizer

# From tokens and their mask, both [batch, length], to embeddings.
Model = Callable[[Any, Any], Any]
MAX_BATCH = 16


class Embedder:
    def __init__(self, model: Model, tokenizer: str) -> None:
        # Ray has pickled the model. Each replica maps its files, so a machine holds the weights once.
        self.model, self.tokenizer = model, Tokenizer.from_str(tokenizer)
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()

    def embed(self, texts: list[list[int]]) -> list[JSONResponse]:
        lengths = np.array([len(ids) for ids in texts])
        mask = np.arange(lengths.max()) < lengths[:, None]
        tokens = np.zeros(mask.shape, np.int64)
        tokens[mask] = np.concatenate(texts)
        try:
            embeddings = self.model(tokens, mask.astype(np.int64))
        except (thunderc.ArgumentError, thunderc.GuardError, thunderc.IndexOutOfRangeError) as error:
            if len(texts) == 1:
                return [JSONResponse({"error": str(error)}, 400)]
            # One bad request must not fail the others of its batch.
            return [self.embed([ids])[0] for ids in texts]
        return [JSONResponse({"embedding": row.tolist()}) for row in embeddings]

    @serve.batch(max_batch_size=MAX_BATCH, batch_wait_timeout_s=0.002)  # type: ignore[untyped-decorator]
    async def embed_batch(self, texts: list[list[int]]) -> list[JSONResponse]:
        # A call releases the GIL, so the next batch gathers meanwhile.
        return await asyncio.to_thread(self.embed, texts)

    async def __call__(self, request: Request) -> Any:
        try:
            ids = self.tokenizer.encode((await request.json())["text"]).ids
        except (KeyError, TypeError, ValueError):
            return JSONResponse({"error": 'expected JSON such as {"text": "Cats sleep."}'}, 400)
        if not ids:
            return JSONResponse({"error": "the text has no tokens"}, 400)
        return await self.embed_batch(ids)


def start_ray(port: int, home: Path) -> None:
    """Joins the cluster that RAY_ADDRESS names, or starts one here that reports to nobody."""
    if "RAY_ADDRESS" not in os.environ:
        # Without this file, Ray asks three clouds' metadata servers where it is.
        (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        os.environ.update(HOME=str(home), RAY_USAGE_STATS_ENABLED="0")
    ray.init(include_dashboard=False, log_to_driver=False)
    serve.start(http_options={"host": "127.0.0.1", "port": port})


def deploy(model: Model, tokenizer: Path, replicas: int) -> None:
    """Starts the replicas. If some run already, each finishes its requests and is then replaced."""
    deployment = serve.deployment(
        Embedder,
        num_replicas=replicas,
        max_ongoing_requests=2 * MAX_BATCH,
        # No cores are reserved, so that a new replica can start beside the old one.
        ray_actor_options={"num_cpus": 0},
        logging_config={"enable_access_log": False},
    )
    serve.run(deployment.bind(model, tokenizer.read_text(encoding="utf-8")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("library", type=Path, help="compiled with --external-weights")
    parser.add_argument("tokenizer", type=Path, help="the model's tokenizer.json")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--replicas", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1, help="of each replica")
    options = parser.parse_args()

    def load(weights: str | None = None) -> Model:
        return thunderc.load(options.library, weights=weights, threads=options.threads)

    model = load()
    with tempfile.TemporaryDirectory() as home:
        start_ray(options.port, Path(home))
        deploy(model, options.tokenizer, options.replicas)
        print(f"Serving at http://127.0.0.1:{options.port}", flush=True)
        for line in sys.stdin:
            try:
                deploy(load(line.strip()), options.tokenizer, options.replicas)
                print(f"Serving {line.strip()}", flush=True)
            except thunderc.LoadError as error:
                print(f"Keeping the old weights: {error}", flush=True)
        ray.shutdown()


if __name__ == "__main__":
    main()
