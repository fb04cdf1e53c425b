"""Traces as logs, terminals, notebooks and editors pass them on.

A form that keeps all of a trace must give its program, with locations in the file as given. One that loses
something must give that program or a located refusal, and never another program.
"""

import html
import itertools
import json
import pprint
import re
import subprocess
import textwrap

import pytest
from conftest import ROOT

THUNDERC = ROOT / "build/bin/thunderc"

# In each, a line whose result is unused writes to an argument, so that losing it would go unnoticed.
THUNDER = """\
# Constructed by Dead Code Elimination (took 0 milliseconds)
import thunder.torch as ltorch

@torch.no_grad()
@no_autocast
def computation(x, count):
  # x: "cpu f32[12, 34]"
  # count: "cpu f32[12, 34]"

  # model.py:7: \t    x = x.flip(0)  # the user's own "text"
  t1 = ltorch.step(x, count, -1.5e-05)  # t1: "cpu f32[12, 34]"
    # t0 = ltorch.mul(x, -1.5e-05)  # t0: "cpu f32[12, 34]"
      # t0 = prims.mul(x, -1.5e-05)  # t0: "cpu f32[12, 34]"
    # t1 = prims.add(t0, 1234.0)  # t1: "cpu f32[12, 34]"
    # t2 = prims.copy_(t1, count, grad_enabled=True)  # t2: "cpu f32[12, 34]"
  t12 = ltorch.gelu(t1, approximate='tanh')  # t12: "cpu f32[12, 34]"
  return (t12,)
"""
FX = """\
class <lambda>(torch.nn.Module):
    def forward(self, x: "f32[12, 34][1, 12]cpu", count: "f32[12, 34][34, 1]cpu"):
        # File: model.py:7 in forward, code: x = x.flip(0)
        add: "f32[12, 34][1, 12]cpu" = torch.ops.aten.add.Tensor(x, -1.5e-05);  x = None
        add_: "f32[12, 34][34, 1]cpu" = torch.ops.aten.add_.Tensor(count, 1234);  count = add_ = None
        inner = self.inner
        wrap = torch.ops.higher_order.wrap_with_set_grad_enabled(False, inner, add);  inner = add = None
        add_1: "f32[12, 34][1, 12]cpu" = wrap[0];  wrap = None
        return add_1

    class inner(torch.nn.Module):
        def forward(self, y: "f32[12, 34][1, 12]cpu"):
            gelu: "f32[12, 34][1, 12]cpu" = torch.ops.aten.gelu.default(y, approximate = 'tanh');  y = None
            return (gelu,)
"""
FLAT_FX = """\
class GraphModule(torch.nn.Module):
    def forward(self, x: "f32[12, 34]"):
        add: "f32[12, 34]" = torch.ops.aten.add.Tensor(x, 1234);  x = None
        add_1: "f32[12, 34]" = torch.ops.aten.gelu.default(add);  add = None
        return add_1
"""
JSON = """\
{
  "version": 1,
  "parameters": [{"name": "x", "dtype": "float32", "shape": [12, 34]}],
  "calls": [
    {"op": "aten.add_", "args": ["x", 1234], "comment": "from def computation(x): {"},
    {"result": "y", "op": "aten.gelu", "args": ["x"], "kwargs": {"approximate": {"str": "tanh"}}}
  ],
  "return": "y"
}
"""
TRACES = {"thunder": THUNDER, "fx": FX, "json": JSON}

CODE = """GraphModule()

def forward(self, x):
    neg = torch.ops.aten.neg.default(x);  x = None
    return neg
"""
SOURCE = """\
Here's my model:

class Model(torch.nn.Module):
    def forward(self, x: torch.Tensor, sizes: list[int]) -> torch.Tensor:
        # note: "flip" copies
        return x.flip(0) if sizes else x

def main():
    print(thunder.last_traces(f)[0], {"parameters": 3})

"""
TRACEBACK = 'Traceback (most recent call last):\n  File "train.py", line 3, in <module>\nKeyboardInterrupt\n'


def margin(template, start=5):
    """Puts the template before each line, with a number that grows from one digit to two."""
    return lambda text: "".join(
        template.format(n=n) + line + "\n" for n, line in enumerate(text.splitlines(), start)
    )


def interleaved(first, second):
    rows = itertools.zip_longest(first.splitlines(True), second.splitlines(True), fillvalue="")
    return "".join(a + b for a, b in rows)


def notebook(text):
    outputs = [
        {"name": "stdout", "output_type": "stream", "text": text.rstrip().splitlines(True)},
        {"data": {"text/plain": [repr(text)]}, "output_type": "execute_result"},
    ]
    return json.dumps({"cells": [{"outputs": outputs, "source": SOURCE.splitlines(True)}]}, indent=1)


def coloured(text):
    return re.sub(r"f32|float32", "\x1b[01;31m\x1b[K\\g<0>\x1b[m", text)


def changed_in_a_diff(text):
    lines = [
        f"-{line.replace('1234', '1')}+{line}" if "1234" in line else " " + line
        for line in text.splitlines(True)
    ]
    return "--- a/t\n+++ b/t\n@@ -1,9 +1,9 @@\n" + "".join(lines) + "\\ No newline at end of file\n"


TORCH_LOGS = "[rank3]:I0102 03:04:05.{n:06} 99 torch/a.py:45] [0/0] [__aot_graphs] "
# The first group keeps each line's columns, so a location can be checked to the byte.
FORMS = {
    "torch-logs": margin(TORCH_LOGS),
    "old-torch-logs": margin(
        "[2023-10-09 11:12:13,{n}] [0/0] torch._functorch.aot_autograd.__aot_graphs: [INFO] "
    ),
    "other-rank-between": lambda text: interleaved(margin(TORCH_LOGS)(text), "[rank4]:W0102 slow\n" * 30),
    "ci": margin("2025-01-02T03:04:{n:02}.1234567Z "),
    "compose": margin("trainer-1  | "),
    "journald": margin("Jan 02 03:04:{n:02} node7 python[123]: "),
    "ray": margin("(Worker pid=12) "),
    "slurm": margin("0: "),
    "pytest": lambda text: "E   AssertionError: " + margin("E     ")(text).removeprefix("E     "),
    "quoted": lambda text: margin("> > ")(f"```python\n{text}```"),
    "commented-out": margin("# "),
    "cat-n": margin("{n:6}\t"),
    "grep-n": margin("{n}:"),
    "gutter": margin("{n:<3}"),
    "bat": margin("{n:4} \u2502 "),
    "added": margin("+"),
    "diff": changed_in_a_diff,
    "logged-once": lambda text: "INFO:root:graph: " + text,
    "bug-report": lambda text: f"{SOURCE}It prints\n~~~\n{text}~~~\nand then\n{TRACEBACK}",
    "fence-abuts": lambda text: f"```{text.rstrip()}```",
    "in-a-script": lambda text: f'TRACE = """{text.rstrip()}"""\nprint(TRACE)\n',
    "indented": lambda text: textwrap.indent(text, " " * 8),
    "copied-from-first-word": lambda text: textwrap.indent(text, " " * 8).lstrip(),
    "tabs": lambda text: re.sub(r"(?m)^ +", lambda m: "\t" * (len(m[0]) // 2), text),
    "some-tabs": lambda text: re.sub(r"(?m)^ {8}", "\t", textwrap.indent(text, " " * 4)),
    "double-spaced": lambda text: text.replace("\n", "  \n\n"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "crcrlf": lambda text: text.replace("\n", "\r\r\n"),
    "repr": repr,
    "repr-of-bytes": lambda text: f"Out[3]: {text.encode()!r}",
    "unquoted-repr": lambda text: "got " + repr(text)[1:-1],
    "json-string": lambda text: json.dumps({"id": 3, "trace": coloured(text), "next": "x"}, indent=1),
    "docker-json": lambda text: "".join(
        json.dumps({"log": line, "stream": "stderr"}) + "\n"
        for line in margin(TORCH_LOGS)(text).splitlines(True)
    ),
    "notebook": notebook,
    "notebook-of-repr": lambda text: json.dumps({"text/plain": [repr(text)]}),
    "printed-and-echoed": lambda text: f"{text}\n{text!r}\n",
}
# These are located as an editor or a terminal shows them.
SHOWN = {
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "utf-16-le": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "coloured": coloured,
    "no-break-spaces": lambda text: text.replace(" ", "\xa0"),
    "smart-quotes": lambda text: re.sub(
        "'(.*?)'", "\u2018\\1\u2019", re.sub('"(.*?)"', "\u201c\\1\u201d", text)
    ),
    "html": html.escape,
}


def convert(folder, texts, *flags):
    """Returns each text's JSON trace, or its first diagnostic."""
    for index, text in enumerate(texts):
        (folder / f"{index}.in").write_bytes(text if isinstance(text, bytes) else text.encode())
    inputs = [f"{index}.in" for index in range(len(texts))]
    command = [THUNDERC, *inputs, "-o", "out/", "--emit=json", "--report=-", "-j1", *flags]
    report = json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=False).stdout)
    assert report["counts"]["crashed"] == 0
    return [
        entry["diagnostics"][0] if entry["status"] == "failed" else (folder / entry["output"]).read_text()
        for entry in report["inputs"]
    ]


def assert_all_same(folder, clean, forms):
    expected, *results = convert(folder, [clean, *forms.values()])
    assert isinstance(expected, str), expected
    assert {name: result for name, result in zip(forms, results, strict=True) if result != expected} == {}


@pytest.mark.parametrize("clean", TRACES.values(), ids=TRACES)
def test_a_form_gives_the_same_program(tmp_path, clean):
    assert_all_same(tmp_path, clean, {name: form(clean) for name, form in (FORMS | SHOWN).items()})


@pytest.mark.parametrize("clean", TRACES.values(), ids=TRACES)
def test_locations_point_into_the_file(tmp_path, clean):
    broken = re.sub(r"(torch\.ops\.)?(aten|ltorch)\.gelu", "aten.unheard_of", clean)
    texts = {name: form(broken) for name, form in (FORMS | SHOWN).items()}
    for (name, text), error in zip(texts.items(), convert(tmp_path, list(texts.values())), strict=True):
        assert "unheard_of" in error["message"], name
        line = error["source"] if name in SHOWN else text.split("\n")[error["line"] - 1]
        assert line.encode()[error["column"] - 1 :].lstrip(b'\\"').startswith(b"aten.unheard_of"), name
        if name in SHOWN:
            assert "unheard_of" in broken.splitlines()[error["line"] - 1], name


def test_other_spellings_of_thunder(tmp_path):
    bare = THUNDER[THUNDER.index("def ") :]
    forms = {
        "labelled": "forward trace: " + bare,
        "any name": bare.replace("computation", "step"),
        "unquoted": re.sub(r'"(cpu.*?)"', r"\1", bare),
        "single quotes": re.sub(r'"(cpu.*?)"', r"'\1'", bare),
        "on a GPU": bare.replace("cpu", "cuda:1"),
        "in a list": f"[{THUNDER.rstrip()}]",
        "pprint": pprint.pformat(THUNDER, width=40),
    }
    assert_all_same(tmp_path, THUNDER, forms)


def test_other_spellings_of_fx(tmp_path):
    exported = (
        "ExportedProgram:\n{}\nGraph signature:\n    # inputs\n    x: USER_INPUT\n\nRange constraints: {{}}\n"
    )
    forms = {
        "exported": exported.format(textwrap.indent(FLAT_FX, "    ")),
        "unquoted": FLAT_FX.replace('"', ""),
        "no class": textwrap.dedent(FLAT_FX.split("\n", 1)[1]),
        "indentation lost": re.sub(r"(?m)^ +", "", FLAT_FX),
        "beside its code": CODE + FLAT_FX,
    }
    assert_all_same(tmp_path, FLAT_FX, forms)


def test_a_formatter_gives_the_same_program(tmp_path):
    formatted = FX.replace(";  ", "\n        ", 4).replace("(self, x", "(\n        self,\n        x")
    command = [THUNDERC, "-", "--emit=prims"]
    assert len({subprocess.check_output(command, input=text, text=True) for text in (FX, formatted)}) == 1


def test_typography_in_a_string_is_kept(tmp_path):
    text = "\u201cit\u2019s\u201d &amp; \u2026"
    (result,) = convert(tmp_path, [FLAT_FX.replace("return add_1", f"return (add_1, '{text}')")])
    assert json.loads(result)["return"][1] == {"str": text}


def wrapped(text, width):
    return "".join(
        line[at : at + width] + "\n" for line in text.splitlines() for at in range(0, len(line), width)
    )


def folded(text, width):
    lines = (textwrap.wrap(line, width, break_on_hyphens=False) for line in text.splitlines())
    return "\n".join(itertools.chain.from_iterable(lines)) + "\n"


@pytest.mark.parametrize("clean", [*TRACES.values(), FLAT_FX], ids=[*TRACES, "flat"])
def test_damage_is_never_misread(tmp_path, clean):
    numbered = margin("{n} ")(clean)
    texts = [clean[:length] for length in (*range(0, len(clean), 7), *range(len(clean) - 16, len(clean)))]
    for text, damage, width in itertools.product((clean, numbered), (wrapped, folded), range(30, 110)):
        texts.append(damage(text, width))
    texts += [
        clean.replace(line, re.match(" *", line)[0] + "...\n")
        for line in clean.splitlines(True)
        if "(" in line
    ]
    expected, *results = convert(tmp_path, [clean, *texts])
    for text, result in zip(texts, results, strict=True):
        assert result == expected if isinstance(result, str) else result["line"] >= 1, text


GRAPH = "graph():\n    %x : [num_users=1] = placeholder[target=x]\n    return (x,)\n"
UNPACKING = """def forward(self, x):
    x: "f32[3]";
    x, = fx_pytree.tree_flatten_spec(([x], {}), self._in_spec)
    return pytree.tree_unflatten((x,), self._out_spec)
"""
DYNAMO = (
    'def forward(self, L_x_: "f32[3]"):\n    l_x_ = L_x_\n    sin: "f32[3]" = l_x_.sin()\n    return (sin,)\n'
)
SLOWER = margin("0: ")(FLAT_FX.replace("1234", "1")).splitlines(True)
MISSING = [
    (GRAPH, 2, "a list of a graph's nodes, which has no types; write .*print_readable"),
    (SOURCE + CODE, 13, "'forward' gives no types for its parameters; write .*print_readable"),
    (UNPACKING, 2, "a spec that is not in the text; write .*graph_module"),
    (DYNAMO, 3, "Dynamo's graph.*TORCH_LOGS=aot_graphs"),
    (FLAT_FX.replace("1234", "self._tensor_constant0"), 3, "not in the trace; print the graph_module"),
    (THUNDER.replace('  # x: "cpu f32[12, 34]"\n', ""), 12, "'x', whose type the trace does not give.*print"),
    (THUNDER[THUNDER.index("  # model") :], 2, "no 'def' above it; .* write .*last_traces"),
    (THUNDER[: THUNDER.index("  return")], 16, "without a return; was the trace cut short.*last_traces"),
    (THUNDER.replace("t1, count, ", "t1, count,\n"), 15, "was the text cut or wrapped.*last_traces"),
    (THUNDER.replace("1234.0)  #", "1234.0)\n#"), 16, "this decomposition has no call above it"),
    (FX.replace("code: x =", "code:\nx ="), 3, "this line wrapped.*print_readable"),
    (FX.replace("        inner = self", "      inner = self"), 6, "not indented like those above it"),
    (FX.replace("        inner = self.inner", "        ..."), 6, "expected an assignment or a call"),
    (FLAT_FX.removesuffix("_1\n"), 5, "this return is incomplete"),
    (margin("1: ")(FLAT_FX) + "".join(SLOWER[2:]), 8, "has already returned; are two traces mixed up"),
    (FX[FX.index("        return add_1") :], 4, "nested in one whose start was cut off"),
    (JSON[:-20], 7, "invalid JSON: .*was the trace cut short"),
    (JSON.replace(": 1,", ": 2,"), 2, "it needs a newer thunderc"),
    (THUNDER.encode("utf-32"), 1, "found no trace: .* in UTF-8, or in UTF-16"),
]


def test_what_is_missing_is_named(tmp_path):
    for (_, line, message), error in zip(
        MISSING, convert(tmp_path, [row[0] for row in MISSING]), strict=True
    ):
        assert re.search(message, error["message"]) and error["line"] == line, (message, error)


SECOND = THUNDER.replace("1234", "5")
SEVERAL = {
    "formats": (THUNDER + JSON + FX, [THUNDER, JSON, FX]),
    "a printed list": (f"[{THUNDER.rstrip()}, {SECOND.rstrip()}]", [THUNDER, SECOND]),
    "ranks": (interleaved(margin("[rank0]:")(THUNDER), margin("[rank1]:")(SECOND)), [THUNDER, SECOND]),
    "one is commented out": (margin("# ")(SECOND) + THUNDER, [SECOND, THUNDER]),
    "a JSON array": (json.dumps([json.loads(JSON)] * 2), [JSON, JSON]),
    "a broken one first": (FX.replace("inner = self", "inner = = self") + FLAT_FX, [None, FLAT_FX]),
}


@pytest.mark.parametrize(("text", "programs"), SEVERAL.values(), ids=SEVERAL)
def test_a_flag_chooses_among_programs(tmp_path, text, programs):
    (error,) = convert(tmp_path, [text])
    assert error["message"].startswith("choose one of the file's programs with --program")
    assert error["message"].count(" at line ") == len(programs)
    for number, program in enumerate(programs, 1):
        (chosen,) = convert(tmp_path, [text], f"--program={number}")
        assert [chosen] == convert(tmp_path, [program]) if program else chosen["line"] == 6


def test_a_run_of_backslashes_is_scanned_once(tmp_path):
    (error,) = convert(tmp_path, ["def computation(x):\n  return " + "\\" * 4_000_000])
    assert error["line"] == 2
