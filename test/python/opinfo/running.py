"""Compiles and judges cases, many to a trace."""

import multiprocessing
import re
import subprocess
import tempfile
import warnings
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import thunderc
import torch

from .cases import ErrorInput, cases_of
from .comparing import difference
from .recording import NOT_DENSE, THUNDERC, trace_of

BATCH = 32
# A limit that thunderc states, unlike a refusal in PyTorch's terms.
STATED_LIMIT = re.compile(
    r"unsupported operation|(is|are) not supported(?! for)|are supported|depends on data"
)


class Outcome(NamedTuple):
    operator: str
    case: str
    # passed; declined, for a stated limit; or a failure: wrong, rejected, accepted, crashed.
    verdict: str
    reason: str = ""
    trace: str = ""

    @property
    def is_failure(self):
        return self.verdict not in ("passed", "declined")

    @property
    def is_dense(self):
        return NOT_DENSE not in self.reason


class Failure(Exception):
    def __init__(self, verdict, reason, recording=None):
        self.verdict, self.reason, self.recording = verdict, reason, recording


def compile_and_call(recordings, flags):
    text, owners = trace_of(recordings)
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "case.so")
        command = [THUNDERC, "-", "-o", library, *flags]
        try:
            compiled = subprocess.run(command, input=text, capture_output=True, text=True, timeout=120)
        except subprocess.TimeoutExpired:
            raise Failure("crashed", "thunderc did not finish") from None
        if compiled.returncode:
            place = re.search(r":(\d+):\d+: error: (.*)", compiled.stderr)
            if compiled.returncode != 1 or not place:
                raise Failure("crashed", f"exit status {compiled.returncode}: {compiled.stderr[:200]}")
            verdict = "declined" if STATED_LIMIT.search(place[2]) else "rejected"
            raise Failure(verdict, place[2], owners[int(place[1]) - 1])
        function = thunderc.load(str(library))
    try:
        return function(*(x for recording in recordings for x in recording.before))
    except thunderc.Error as error:
        raise Failure("rejected", f"the call raised: {error}") from None


def outcome(case, recording, verdict, reason=""):
    return Outcome(case.operator, str(case), verdict, reason, trace_of([recording])[0] if reason else "")


def judge_batch(batch, flags):
    """A batch is split only if it fails as a whole."""
    if not batch:
        return []
    try:
        results = iter(compile_and_call([recording for _, recording in batch], flags))
    except Failure as failure:
        blamed = [pair for pair in batch if pair[1] is failure.recording or len(batch) == 1]
        if blamed:
            rest = [pair for pair in batch if pair is not blamed[0]]
            return [outcome(*blamed[0], failure.verdict, failure.reason), *judge_batch(rest, flags)]
        # A call that failed may have written to its arguments.
        batch = [(case, case.record()) for case, _ in batch]
        return judge_batch(batch[::2], flags) + judge_batch(batch[1::2], flags)
    outcomes = []
    for case, recording in batch:
        found = difference(case, recording, [next(results) for _ in recording.results])
        outcomes.append(outcome(case, recording, "wrong" if found else "passed", found or ""))
    return outcomes


def judge_error(case, recording, flags):
    try:
        compile_and_call([recording], flags)
    except Failure as failure:
        if failure.verdict == "crashed":
            return outcome(case, recording, failure.verdict, failure.reason)
        return outcome(case, recording, "passed")
    return outcome(case, recording, "accepted", f"eager says: {str(recording.error).splitlines()[0]}")


def judge(cases, flags=()):
    """A case in which no operator runs, or which Python itself rejects, has no trace and so no outcome."""
    outcomes, valid = [], []
    for case in cases:
        recording = case.record()
        if recording.missing:
            outcomes.append(outcome(case, recording, "declined", f"unsupported: {min(recording.missing)}"))
        elif recording.error and recording.failed:
            outcomes.append(judge_error(case, recording, flags))
        elif recording.lines and recording.results and not isinstance(case, ErrorInput):
            valid.append((case, recording))
    for start in range(0, len(valid), BATCH):
        outcomes += judge_batch(valid[start : start + BATCH], flags)
    return outcomes


def judge_operators(operators, flags, selection):
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    return judge([case for operator in operators for case in cases_of(operator, **selection)], flags)


def judge_apart(operators, flags=(), **selection):
    """Runs in a process of its own, so that a library that crashes costs only its operator."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        try:
            return pool.submit(judge_operators, operators, flags, selection).result()
        except BrokenExecutor:
            if len(operators) == 1:
                return [Outcome(operators[0], operators[0], "crashed", "the process died")]
    return [found for operator in operators for found in judge_apart([operator], flags, **selection)]
