"""A seeded draw of PyTorch's OpInfo samples, each exported, saved and compiled from its archive."""

import random
import subprocess
from types import SimpleNamespace

import pytest
import thunderc
import torch
from conftest import COMPILER
from opinfo.cases import OPERATORS, Case, cases_of
from opinfo.comparing import difference
from opinfo.running import judge
from torch.utils import _pytree as pytree

DRAW = random.Random(0).sample([name for name in OPERATORS if not name.startswith("_refs")], 90)
SHARDS = 3


class Call(torch.nn.Module):
    """Takes the tensors among a sample's arguments."""

    def __init__(self, call):
        super().__init__()
        leaves, structure = pytree.tree_flatten((call.args, call.keywords))
        self.parts = SimpleNamespace(function=call.func, leaves=leaves, structure=structure)

    def tensors(self):
        return list(filter(torch.is_tensor, self.parts.leaves))

    def forward(self, *tensors):
        given = iter(tensors)
        leaves = [next(given) if torch.is_tensor(each) else each for each in self.parts.leaves]
        args, kwargs = pytree.tree_unflatten(leaves, self.parts.structure)
        return list(filter(torch.is_tensor, pytree.tree_leaves(self.parts.function(*args, **kwargs))))


def check(case, folder):
    """False if it cannot be exported. The reference is the exported program."""
    model, ours, theirs = (Call(case.prepare()) for _ in range(3))
    try:
        program = torch.export.export(model, tuple(model.tensors()))
        torch.export.save(program, folder / "case.pt2")
        outputs = program.module()(*theirs.tensors())
    except Exception:
        return False
    run = subprocess.run([COMPILER, "case.pt2", "-o", "case.so"], cwd=folder, capture_output=True, text=True)
    if "unsupported operation" in run.stderr:
        torch.export.save(program.run_decompositions(), folder / "case.pt2")
        run = subprocess.run(run.args, cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, f"{case}: {run.stderr}"
    results = thunderc.load(folder / "case.so")(*ours.tensors())
    recording = SimpleNamespace(
        outputs=outputs, before=ours.tensors(), after=theirs.tensors(), draws=case.record().draws
    )
    assert difference(case, recording, results) is None, str(case)
    return True


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("shard", range(SHARDS))
def test_what_passes_as_text_passes_as_an_archive(shard, tmp_path):
    cases = {
        str(case): case
        for name in DRAW[shard::SHARDS]
        for case in cases_of(name, ["float32"], ["whole"], limit=1)
        if isinstance(case, Case)
    }
    passing = [cases[each.case] for each in judge(cases.values()) if each.verdict == "passed"]
    assert sum(check(case, tmp_path) for case in passing) > len(cases) / 2
