"""Runs the manual's fenced blocks, a page at a time and in order, as a reader would.

After a block's language, `title=FILE` saves it as that file, and `norun` leaves it out.
"""

import doctest
import importlib.util
import os
import re
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*) ?(.*)\n((?:.*\n)*?)```$", re.MULTILINE)
TRACE = re.compile(r'def computation\(|class GraphModule|.*"calls":', re.DOTALL)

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


def run_shell(text, scope):
    # The project's scripts build, test and time it, and CI or a benchmark's user runs them.
    commands = [line for line in text.splitlines() if not re.search(r"scripts/|benchmarks/", line)]
    for script in re.findall(r"\b(?:scripts|benchmarks)/[\w./-]+", text):
        assert (ROOT / script).exists()
    subprocess.run(["bash", "-euo", "pipefail", "-c", "\n".join(commands)], check=True)


def run_python(text, scope):
    if text.startswith(">>>"):
        example = doctest.DocTestParser().get_doctest(text, scope, "block", None, 0)
        assert doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example).failed == 0
    elif re.search(r"\bthunder\.", text) and not importlib.util.find_spec("thunder"):
        compile(text, "block", "exec")
    else:
        exec(text, scope)


def compile_trace(text, scope):
    subprocess.run(["thunderc", "-", "-o", "block.so"], input=text, text=True, check=True)


RUNNERS = {"sh": run_shell, "python": run_python}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_blocks_run(page, tmp_path, monkeypatch, compilations):
    for folder in ("build", "examples"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(ROOT / "build/bin"), prepend=os.pathsep)
    monkeypatch.setenv("CPATH", str(ROOT / "include"))
    blocks = [block for block in FENCE.findall(page.read_text()) if block[1] != "norun"]
    for _, option, text in blocks:
        if option:
            Path(option.removeprefix("title=")).write_text(text)
    scope = {"__name__": "manual"}
    exec(MODEL + GIVEN.get(page.name, ""), scope)
    for language, _, text in blocks:
        if run := compile_trace if TRACE.match(text) else RUNNERS.get(language):
            run(text, scope)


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
