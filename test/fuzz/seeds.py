"""Writes a fuzzer's seeds, which are the inputs of the tests, the manual and the examples.

seeds.py FUZZER FOLDER
"""

import hashlib
import io
import json
import re
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Mutations of longer traces are slow, and no deeper.
MAX_BYTES = 6000


def traces():
    parameters = "".join(
        re.findall(r"parameters\+?='(.*)'", (ROOT / "test/Import/Inputs/each-line").read_text())
    )
    for pattern in "test/**/*.trace", "test/**/*.test", "examples/*.trace":
        for path in sorted(ROOT.glob(pattern)):
            text = path.read_text(errors="replace")
            if "each-line %s" in text:
                for line in re.findall(r"(?m)^[^#\n].*", text):
                    yield f"def f({parameters}):\n  y = {line}\n  return y\n".replace("\\n", "\n")
                continue
            for part in re.split(r"(?m)^(?:#|//)--- .*\n", text):
                yield re.sub(r"(?m)^ *(# *|// *)?(RUN|[A-Z0-9-]{3,}):.*\n", "", part)
    for path in sorted(ROOT.glob("docs/*.md")):
        yield from re.findall(r"(?ms)^```(?:python|json)[^\n]*\n(.*?)^```", path.read_text())


def text():
    return [trace.encode() for trace in traces() if "def " in trace and " return " in trace]


def as_json():
    command = [ROOT / "build/bin/thunderc", "-", "--emit=json"]
    converted = (subprocess.run(command, input=trace, capture_output=True).stdout for trace in text())
    return [*converted, *(trace.encode() for trace in traces() if trace.lstrip().startswith("{"))]


def safetensors():
    tensors = {
        "fc.weight": ("F32", [4, 3], 48),
        "bias": ("F32", [4], 16),
        "count": ("I64", [], 8),
        "empty": ("BOOL", [0], 0),
        "unused": ("F8_E4M3", [2], 2),
    }
    header, end = {"__metadata__": {"format": "pt", "tied": "bias"}}, 0
    for name, (dtype, shape, size) in tensors.items():
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [end, end := end + size]}
        encoded = json.dumps(header).encode()
        yield struct.pack("<Q", len(encoded)) + encoded + bytes(end)


def archives():
    """Each as a ZIP file, and as its lines of JSON."""
    import torch

    class Model(torch.nn.Module):
        def __init__(self, function):
            super().__init__()
            self.function, self.w = function, torch.nn.Parameter(torch.ones(3, 4)[1:].t())
            self.count, self.ramp = torch.nn.Buffer(torch.zeros(2)), torch.arange(2.0)

        def forward(self, x, *, options):
            return self.function(self, x, options)

    for function in (
        lambda m, x, o: {"y": (*(x @ m.w + m.ramp).max(1),), "n": [x.shape[0] // 2, None]},
        lambda m, x, o: m.count.add_(x.split(2, 1)[0].sum(0) * o["scale"]).double(),
        lambda m, x, o: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)) if x.shape[0] % 3 == 0 else x,
    ):
        shapes = {"x": {0: torch.export.Dim.AUTO}, "options": {"scale": None}}
        keywords = {"options": {"scale": 0.5}}
        program = torch.export.export(Model(function), (torch.ones(6, 4),), keywords, dynamic_shapes=shapes)
        for each in program, program.run_decompositions():
            for node in each.graph.nodes:
                node.meta.pop("from_node", None)
            torch.export.save(each, file := io.BytesIO())
            yield file.getvalue()
            with zipfile.ZipFile(file) as files:
                ends = "model.json", "weights_config.json", "constants_config.json"
                yield b"\n".join(
                    files.read(name) for end in ends for name in files.namelist() if name.endswith(end)
                )


def npy():
    for version, length in (1, "<H"), (2, "<I"):
        for dtype, fortran, shape in ("<f4", False, (2, 3)), (">c16", True, (1, 2, 2)), ("|b1", False, ()):
            header = repr({"descr": dtype, "fortran_order": fortran, "shape": shape}).encode() + b"\n"
            yield (
                b"\x93NUMPY"
                + bytes([version, 0])
                + struct.pack(length, len(header))
                + header
                + bytes(range(99))
            )


SEEDS = {
    "text": text,
    "json": as_json,
    "pipeline": text,
    "safetensors": safetensors,
    "archive": archives,
    "npy": npy,
}

folder = Path(sys.argv[2])
folder.mkdir(parents=True, exist_ok=True)
for seed in SEEDS[sys.argv[1]]():
    if seed and (len(seed) <= MAX_BYTES or sys.argv[1] == "archive"):
        (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
