"""A seeded draw from PyTorch's OpInfo samples and error inputs, and the table of operations in the docs."""

import subprocess

import pytest
import torch
from conftest import ROOT
from opinfo.cases import DTYPES, FORMS, OPERATORS, Case
from opinfo.comparing import difference
from opinfo.known import explanation
from opinfo.recording import THUNDERC, Recording
from opinfo.running import judge_apart

SHARDS = 12
ATEN = [name for name in OPERATORS if not name.startswith("_refs")]


@pytest.mark.parametrize("shard", range(SHARDS))
def test_a_sample_of_every_operator(shard):
    outcomes = judge_apart(ATEN[shard::SHARDS], dtypes=list(DTYPES), forms=FORMS, limit=1)
    assert [outcome for outcome in outcomes if outcome.is_failure and not explanation(outcome)] == []
    assert sum(outcome.verdict == "passed" for outcome in outcomes) > len(outcomes) / 2


@pytest.mark.parametrize(
    ("spoil", "kind"),
    [
        (lambda y: y + 0.01, "values"),
        (lambda y: y.double(), "type"),
        (lambda y: y.mT.contiguous().mT, "strides"),
    ],
)
def test_the_comparison_notices(spoil, kind):
    case = Case("tril", "float32", 0)
    recording = case.record()
    assert difference(case, recording, recording.outputs) is None
    assert difference(case, recording, [spoil(recording.outputs[0])]).startswith(kind)


def test_the_table_of_operations_is_current():
    table = subprocess.check_output([THUNDERC, "--list-operations"], text=True)
    page = ROOT / "docs/operations.md"
    assert page.read_text().endswith(table), "end the page with the output of thunderc --list-operations"


@pytest.mark.parametrize("probability", [0.0, 0.5])
def test_values_are_compared_unless_numbers_are_drawn(probability):
    x = torch.ones(8)
    recording = Recording(lambda: torch.dropout(x, probability, True), decomposed=False)
    assert recording.draws == (probability > 0)
