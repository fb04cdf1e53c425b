"""The manual's blocks run, and its links lead somewhere."""

import os
import re

import pytest
from conftest import ROOT
from manual import FENCE, run_page

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]

MODEL = """
import shutil, subprocess, thunderc, torch
from pathlib import Path
model, x = torch.nn.Linear(8, 8).eval(), torch.randn(4, 8)
inputs = (x,)
"""
SOFTMAX = "subprocess.run('thunderc examples/softmax.trace -o softmax.so'.split(), check=True)\n"
# What each page takes its reader to have.
GIVEN = {
    "architecture.md": "shutil.copy('examples/softmax.trace', 'in.trace')",
    "tools.md": "Path('traces').mkdir(); shutil.copy('examples/mlp.trace', 'traces');"
    "import numpy; numpy.save('x.npy', numpy.ones((512, 1024), 'float32'))",
    "calling.md": SOFTMAX,
    "pytorch.md": "weight, scaling = torch.randn(8), False",
    "symbolic-sizes.md": "x, w, n = torch.randn(2, 3, 8), torch.eye(8), 3",
    "weights.md": "thunderc.save(torch.export.export(torch.nn.Linear(8, 8), inputs), '.');"
    "shutil.move('weights.safetensors', 'tuned.safetensors')",
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_blocks_run(page, tmp_path, monkeypatch, compilations):
    for folder in ("build", "examples"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(ROOT / "build/bin"), prepend=os.pathsep)
    monkeypatch.setenv("CPATH", str(ROOT / "include"))
    run_page(page, MODEL + GIVEN.get(page.name, ""))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text()))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    for _, _, text in FENCE.findall(page.read_text()):
        for script in re.findall(r"\b(?:scripts|benchmarks)/[\w./-]+", text):
            assert (ROOT / script).exists(), script
