"""The folders depend on each other one way, as the table in docs/architecture.md says."""

import graphlib
import re
from collections import defaultdict

import pytest
from conftest import ROOT

LEVELS = sorted(folder.name for folder in (ROOT / "lib").iterdir())


def includes(*folders):
    """Each source below the folders, with each name that it includes in quotes."""
    for path in (path for folder in folders for path in folder.rglob("*")):
        if path.suffix in (".h", ".cpp", ".def", ".td"):
            for name in re.findall(r'^#? *include "(.*)"', path.read_text(), re.MULTILINE):
                yield path, name


def allowed():
    """What each level may use: the levels that its row names, and what those may."""
    page = (ROOT / "docs/architecture.md").read_text()
    table = {}
    for level, uses in re.findall(r"^\| `lib/(\w+)`.*\|(.*)\|$", page, re.MULTILINE):
        # A name that is not in an earlier row is a KeyError.
        table[level] = {level}.union(*(table[name] for name in re.findall(r"\w+", uses)))
    return table


def level_of(name):
    folder = name.removeprefix("thunderc/").removeprefix("../").partition("/")[0]
    return folder if folder in LEVELS else None


def test_the_table_has_every_level():
    assert sorted(allowed()) == LEVELS


@pytest.mark.parametrize("level", LEVELS)
def test_a_level_uses_only_earlier_ones(level):
    may_use = {None, *allowed()[level]}
    found = includes(*(ROOT / above / level for above in ("lib", "include/thunderc", "dialects")))
    assert [(path, name) for path, name in found if level_of(name) not in may_use] == []


@pytest.mark.parametrize("folder", ["python/native", "tools/thunderc-run"])
def test_callers_need_no_compiler(folder):
    may_use = {None, *allowed()["Loader"]}
    found = includes(ROOT / folder)
    assert [(path, name) for path, name in found if level_of(name) not in may_use or "llvm/" in name] == []


@pytest.mark.parametrize("level", LEVELS)
def test_the_folders_of_a_level_form_no_cycle(level):
    top, uses = ROOT / "lib" / level, defaultdict(set)
    for path, name in includes(top):
        own, other = path.relative_to(top).parts[0], name.partition("/")[0]
        if own != other and (top / other).is_dir():
            uses[own].add(other)
    graphlib.TopologicalSorter(uses).prepare()
