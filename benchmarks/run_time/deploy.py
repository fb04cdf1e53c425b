"""Races published models in the precision that people deploy them in, on speed, error and size together.

Error is measured against eager PyTorch in float32, on inputs that calibration never saw. A peer sets the time
to beat, and the error and size not to exceed.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from deployed.chat import chat
from deployed.encoders import classification, embedding
from deployed.entries import Entry
from deployed.speech import transcription
from harness.timing import keep_freed_memory

# Quantising is noisy, so a tie on error or size is anything within this factor.
SLACK = 1.1

JOBS: dict[str, Callable[[Path, int], dict[str, Entry]]] = {
    "chat_int8": partial(chat, "HuggingFaceTB/SmolLM2-135M-Instruct", "int8", ["Q8_0"]),
    "chat_int4": partial(chat, "HuggingFaceTB/SmolLM2-135M-Instruct", "int4", ["Q4_0", "IQ4_NL", "Q4_K_M"]),
    "minilm_32": partial(embedding, "sentence-transformers/all-MiniLM-L6-v2", 1, 32),
    "minilm_8x128": partial(embedding, "sentence-transformers/all-MiniLM-L6-v2", 8, 128),
    "resnet50": partial(classification, "resnet50.a1_in1k"),
    "whisper_f32": partial(transcription, None),
    "whisper_int8": partial(transcription, "int8"),
}


def judge(name: str, entries: dict[str, Entry]) -> list[float] | None:
    """Prints a job's table. Returns the speed-up in each phase, unless the error or the size is too large."""
    for who, entry in entries.items():
        times = "  ".join(f"{phase} {seconds * 1e3:8.2f} ms" for phase, seconds in entry.times.items())
        print(f"{name:18} {who:16} {times}  error {entry.error:.2e}  {entry.size / 1e6:6.1f} MB")
    ours = entries.pop("thunderc")
    ratios, faults = [], set()
    for phase, seconds in ours.times.items():
        who, peer = min(entries.items(), key=lambda item: item[1].times[phase])
        ratios.append(peer.times[phase] / seconds)
        print(f"{name:18} => {phase}: {ratios[-1]:.2f}x {who}")
        if peer.is_quantized and ours.error > SLACK * peer.error:
            faults.add(f"error is {ours.error / peer.error:.2f} times that of {who}")
    quantized = [peer for peer in entries.values() if peer.is_quantized]
    if quantized and ours.error > SLACK * max(peer.error for peer in quantized):
        faults.add("error is above every peer's")
    if quantized and ours.size > SLACK * max(peer.size for peer in quantized):
        faults.add("size is above every quantised peer's")
    for fault in sorted(faults):
        print(f"{name:18} => {fault}")
    sys.stdout.flush()
    return None if faults else ratios


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help=", ".join(JOBS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--geomean", type=float, default=0, help="fail below this mean speed-up")
    parser.add_argument("--worst", type=float, default=0, help="fail if any speed-up is below this")
    options = parser.parse_args()

    keep_freed_memory()
    results = []
    for name in options.names or JOBS:
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
            results.append(judge(name, JOBS[name](Path(scratch), options.rounds)))
    if None in results:
        print(f"{results.count(None)} of {len(results)} jobs are over their error or size")
        return 1
    ratios = [ratio for result in results for ratio in result or []]
    geomean = statistics.geometric_mean(ratios)
    print(f"over the fastest peer: geomean {geomean:.2f}x, worst {min(ratios):.2f}x")
    return 0 if geomean >= options.geomean and min(ratios) >= options.worst else 1


if __name__ == "__main__":
    sys.exit(main())
