"""Runs a page's fenced blocks in order, in the current folder, as a reader would: python manual.py PAGE

After a block's language, `title=FILE` saves it as that file, and `norun` leaves it out.
"""

import doctest
import importlib.util
import re
import subprocess
import sys
from pathlib import Path

FENCE = re.compile(r"^```(\w*) ?(.*)\n((?:.*\n)*?)```$", re.MULTILINE)
TRACE = re.compile(r'def computation\(|class GraphModule|.*"calls":', re.DOTALL)


def run_shell(text, scope):
    # The project's scripts build, test and time it, and CI or a benchmark's user runs them.
    commands = [line for line in text.splitlines() if not re.search(r"scripts/|benchmarks/", line)]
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


def run_page(page, given=""):
    blocks = [block for block in FENCE.findall(page.read_text()) if block[1] != "norun"]
    for _, option, text in blocks:
        if option:
            Path(option.removeprefix("title=")).write_text(text)
    scope = {"__name__": "manual"}
    exec(given, scope)
    for language, _, text in blocks:
        if run := compile_trace if TRACE.match(text) else RUNNERS.get(language):
            run(text, scope)


if __name__ == "__main__":
    run_page(Path(sys.argv[1]))
