"""Runs PyTorch's OpInfo samples and error inputs through thunderc, and compares with eager.

PYTHONPATH=test/python scripts/python -m opinfo sort 'nn.functional.*pool*' --limit 40
"""

import argparse
import fnmatch
import itertools
import shlex
import sys
from collections import Counter
from pathlib import Path

from .cases import DTYPES, FORMS, OPERATORS, OUT
from .known import explanation
from .running import judge_apart


def counts(outcomes):
    return ", ".join(
        f"{count} {verdict}" for verdict, count in Counter(o.verdict for o in outcomes).most_common()
    )


def kinds(outcomes):
    """Those of one operator that fail in one way are told once."""

    def kind(outcome):
        return outcome.operator, outcome.verdict, outcome.reason.split(":")[0]

    return [list(group) for _, group in itertools.groupby(sorted(outcomes, key=kind), kind)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "patterns", nargs="*", default=["*"], help="OpInfo names, with wildcards; default: all"
    )
    parser.add_argument("--limit", type=int, help="draw this many cases, and error inputs, for each operator")
    parser.add_argument("--seed", type=int, default=0, help="of that draw")
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=list(DTYPES))
    parser.add_argument("--forms", nargs="+", choices=[*FORMS, OUT], default=FORMS)
    parser.add_argument("--flags", type=shlex.split, default=[], help="passed on to thunderc")
    parser.add_argument("--declined", action="store_true", help="also print what meets a stated limit")
    parser.add_argument("--traces", action="store_true", help="print the trace of each kind of failure")
    parser.add_argument("--report", type=Path, help="write every outcome here, as tab-separated values")
    options = parser.parse_args()

    operators = [name for name in OPERATORS if any(fnmatch.fnmatchcase(name, p) for p in options.patterns)]
    if not operators:
        parser.error("no OpInfo has such a name")
    selection = {key: getattr(options, key) for key in ("dtypes", "forms", "limit", "seed")}
    together = max(1, 64 // (options.limit or 64))
    outcomes = []
    for start in range(0, len(operators), together):
        found = judge_apart(operators[start : start + together], options.flags, **selection)
        outcomes += found
        for group in kinds(
            o for o in found if o.is_failure or (options.declined and o.verdict == "declined")
        ):
            first = min(group, key=lambda outcome: len(outcome.trace))
            reason = f"known: {why}" if (why := explanation(first)) else first.reason[:240]
            print(f"{len(group):3} {first.verdict} {first.case}: {reason}", flush=True)
            print(first.trace * options.traces, end="")
        if options.report:
            options.report.write_text("".join("\t".join(outcome[:4]) + "\n" for outcome in outcomes))
    dense = [outcome for outcome in outcomes if outcome.is_dense]
    share = sum(outcome.verdict == "passed" for outcome in dense) / max(len(dense), 1)
    print(f"{len(outcomes) - len(dense)} cases with sparse or nested tensors are left out")
    print(f"{len(operators)} operators, {len(dense)} cases: {counts(dense)}; {share:.1%} pass")
    return any(outcome.is_failure and not explanation(outcome) for outcome in outcomes)


sys.exit(main())
