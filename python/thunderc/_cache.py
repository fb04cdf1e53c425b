"""Compiled libraries on disk, shared by all of a user's processes.

An entry is one file, named after its key: a library or a refusal as JSON, and then a digest of both. One
that a killed process left unfinished lacks the digest, and so counts as damaged. Whoever reads, makes or
removes an entry holds the lock for the start of its name, which the kernel releases however the process ends.
"""

import contextlib
import fcntl
import functools
import hashlib
import itertools
import json
import os
import platform
import re
import shlex
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ._compiler import Refusal, find_compiler, run_compiler
from ._native import Function

_FORMAT = 2
_DEFAULT_MEGABYTES = 2000
_DIGEST_BYTES = 32
_LOCK_DIGITS = 2
_CPU_FIELDS = {"vendor_id", "cpu family", "model", "stepping", "flags", "CPU part", "Features"}


def _limit() -> int:
    text = os.environ.get("THUNDERC_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not re.fullmatch(r"\d+(\.\d+)?", text):
        raise ValueError(f"THUNDERC_CACHE_MB is {text!r}, expected a number of megabytes")
    return int(float(text) * 1e6)


def _open_folder() -> Path | None:
    """None if the cache cannot be used. Its entries are code, so nobody else may have had a hand in them."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("THUNDERC_CACHE_DIR") or Path(home, "thunderc"), "libraries").absolute()
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.stat()
        if status.st_uid != os.geteuid() or status.st_mode & 0o077:
            raise PermissionError("it is not private to this user")
        (folder / "locks").mkdir(0o700, exist_ok=True)
        with _locked(folder, "probe"):
            return folder
    except OSError as error:
        warnings.warn(f"thunderc does not use its cache in {folder}: {error}", stacklevel=1)
        return None


@contextlib.contextmanager
def _locked(folder: Path, name: str, flags: int = 0) -> Iterator[None]:
    with (folder / "locks" / name[:_LOCK_DIGITS]).open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX | flags)
        try:
            yield
        finally:
            # Closing is not enough if the process has forked meanwhile.
            fcntl.flock(file, fcntl.LOCK_UN)


def _digest(path: Path, key: str = "", omit: int = 0) -> bytes:
    """Of `key`, and of the file but for its last `omit` bytes."""
    digest, left = hashlib.sha256(key.encode()), path.stat().st_size - omit
    with path.open("rb") as file:
        while left > 0 and (block := file.read(min(left, 1 << 20))):
            digest.update(block)
            left -= len(block)
    return digest.digest()


@functools.cache
def _describe_cpu() -> list[str]:
    try:
        with open("/proc/cpuinfo", encoding="utf-8") as file:
            first = itertools.takewhile(str.strip, file)
            return [line for line in first if line.partition(":")[0].strip() in _CPU_FIELDS]
    except OSError:
        return [platform.node()]


def _identify(program: str) -> tuple[str, int, int]:
    status = os.stat(program)
    return os.path.realpath(program), status.st_size, status.st_mtime_ns


def _identify_toolkits(chosen: str | None) -> list[Any]:
    """The files of each CUDA Toolkit that the compiler might take, in the order in which it looks."""
    on_path = shutil.which("ptxas")
    usual = [
        os.environ.get("CUDA_HOME"),
        os.environ.get("CUDA_PATH"),
        on_path and Path(on_path).resolve().parents[1],
        "/usr/local/cuda",
        "/opt/cuda",
        "/usr",
    ]
    parts = "bin/ptxas", "nvvm/libdevice/libdevice.10.bc", "lib/nvidia-cuda-toolkit/libdevice/libdevice.10.bc"
    files = (os.path.join(root, part) for root in ([chosen] if chosen else usual) if root for part in parts)
    return [_identify(file) for file in files if os.path.exists(file)]


def _words(flags: Sequence[str], within: tuple[str, ...] = ()) -> Iterator[str]:
    """The flags with each `@FILE` read, and with values apart from their options."""
    for flag in map(os.fspath, flags):
        if flag.startswith("@") and flag not in within and os.path.isfile(flag[1:]):
            yield from _words(shlex.split(os.fsdecode(Path(flag[1:]).read_bytes())), (*within, flag))
        else:
            yield from flag.split("=", 1) if flag.startswith("--") else [flag]


def _key(trace: str, flags: Sequence[str]) -> str:
    words = list(_words(flags))
    for option in "--external-weights", "--tune":
        if option in words:
            raise ValueError(f"{option} makes two files; use the command line for that")
    for position, (option, value) in enumerate(itertools.pairwise(list(words)), 1):
        if option in ("--weights", "--calibrate", "--codes", "--tuning"):
            words[position] = _digest(Path(value)).hex()
    toolkit = (
        _identify_toolkits(dict(itertools.pairwise(words)).get("--cuda-path")) if "cuda" in words else []
    )
    parts = [_FORMAT, _identify(find_compiler()), _describe_cpu(), toolkit, words, trace]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _is_intact(entry: Path) -> bool:
    try:
        with entry.open("rb") as file:
            file.seek(-_DIGEST_BYTES, os.SEEK_END)
            return file.read() == _digest(entry, entry.name, _DIGEST_BYTES)
    except OSError:
        return False


def _build(entry: Path, trace: str, flags: Sequence[str]) -> None:
    entry.unlink(missing_ok=True)
    try:
        run_compiler(trace, entry, flags)
    except Refusal as refusal:
        if not refusal.places:
            # The trace may not be to blame, so this may not happen again.
            raise
        entry.write_text(json.dumps([str(refusal), refusal.places]), encoding="utf-8")
    digest = _digest(entry, entry.name)
    with entry.open("ab") as file:
        file.write(digest)


def _read(entry: Path, threads: int, copy: Path | None) -> Function:
    with entry.open("rb") as file:
        if file.read(4) != b"\x7fELF":
            raise Refusal(*json.loads(entry.read_bytes()[:-_DIGEST_BYTES]))
    if copy:
        # A library that is in use must be replaced, not overwritten.
        with tempfile.TemporaryDirectory(dir=copy.parent) as scratch:
            made = Path(shutil.copy(entry, scratch))
            os.truncate(made, made.stat().st_size - _DIGEST_BYTES)
            made.replace(copy)
    # The entry's digest has vouched for the weights.
    return Function(entry, threads, b"", False)


def _trim(folder: Path, limit: int) -> None:
    """Keeps the most recently used entries that fit the limit."""
    found = []
    for path in folder.glob("[0-9a-f]" * 64):
        with contextlib.suppress(FileNotFoundError):
            found.append((path.stat(), path))
    for status, path in sorted(found, key=lambda each: -each[0].st_mtime_ns):
        if status.st_size <= limit:
            limit -= status.st_size
            continue
        with contextlib.suppress(OSError), _locked(folder, path.name, fcntl.LOCK_NB):
            path.unlink()


def load_cached(
    trace: str, flags: Sequence[str] = (), threads: int = 0, copy: Path | None = None
) -> Function:
    """Loads the library of a trace, and compiles it first unless the cache has it. `copy` gets its file."""
    key, limit = _key(trace, flags), _limit()
    with contextlib.ExitStack() as stack:
        # An entry holds only the library, and not the codes that are saved beside it.
        folder = _open_folder() if limit and "--save-codes" not in _words(flags) else None
        if folder is None:
            entry = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="thunderc-")), key)
            _build(entry, trace, flags)
            return _read(entry, threads, copy)
        entry = folder / key
        with _locked(folder, key):
            if not _is_intact(entry):
                stack.callback(_trim, folder, limit)
                _build(entry, trace, flags)
            os.utime(entry)
            return _read(entry, threads, copy)
