"""What the examples share: from a module to a library."""

import argparse
import os
import subprocess
import time
from pathlib import Path
from typing import Any

import thunderc
import torch
from torch.export import ExportedProgram

ROOT = Path(__file__).resolve().parents[2]


def folder_of(name: str) -> Path:
    folder = ROOT / "build/examples" / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def run_compiler(name: str, *arguments: str | Path) -> Path:
    """Returns the library, which is in build/examples."""
    library, start = folder_of(name) / f"lib{name}.so", time.perf_counter()
    subprocess.run([ROOT / "build/bin/thunderc", *arguments, "-o", library], check=True)
    megabytes, seconds = library.stat().st_size / 1e6, time.perf_counter() - start
    print(f"Compiled {library.relative_to(ROOT)}, {megabytes:.0f} MB, in {seconds:.1f} s.")
    return library


def compile_model(name: str, model: torch.nn.Module, arguments: tuple[Any, ...], dynamic: Any = None) -> Path:
    program = torch.export.export(model, arguments, dynamic_shapes=dynamic)
    trace, weights = thunderc.save(program, folder_of(name))
    return run_compiler(name, trace, "--weights", weights)


def compile_entries(name: str, programs: dict[str, ExportedProgram], quantize: str | None) -> Path:
    """Saves each program as an archive, and makes one library of them, with a header."""
    folder = folder_of(name)
    flags = ["--header", str(folder / f"{name}.h"), *(["--quantize", quantize] if quantize else [])]
    for entry, program in programs.items():
        torch.export.save(program, folder / f"{entry}.pt2")
        flags += ["--entry", f"{entry}={folder / entry}.pt2"]
    return run_compiler(name, *flags)


def add_quantize(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--quantize", choices=["int8", "int4"], help="store the weights in so many bits")


def build_program(source: str, library: Path) -> Path:
    """Links one of the C++ files here with the library, and nothing else."""
    path, program = Path(__file__).with_name(source), library.with_name(source).with_suffix("")
    flags = ["-std=c++17", "-O1", f"-I{ROOT}/include", f"-I{library.parent}"]
    subprocess.run([os.environ.get("CXX", "clang++-22"), *flags, path, library, "-o", program], check=True)
    return program


def compare(text: str, eager: str, quantize: str | None) -> None:
    if text == eager:
        print("These are the same tokens as eager's.")
    elif quantize:
        print(f"Eager, in float32, says:\n{eager}")
    else:
        raise SystemExit(f"Eager gives other tokens:\n{eager}")


def write_vocabulary(tokenizer: Any, path: Path) -> None:
    """Each token's bytes, as a line of hexadecimal. The tokenizer spells unprintable ones from 256 up."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    byte_of = {chr(byte): byte for byte in printable} | {chr(256 + k): byte for k, byte in enumerate(others)}
    tokens = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    path.write_text("".join(bytes(byte_of[letter] for letter in token).hex() + "\n" for token in tokens))
