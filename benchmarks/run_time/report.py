"""Prints the manual's tables from the JSON that race.py saves, and draws its chart. Needs no PyTorch.

python3 benchmarks/run_time/report.py race.json --chart docs/performance.svg
"""

import argparse
import json
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from harness import chart
from harness.results import CONTENDERS, TITLES, Result, by_suite


def figure(value: float) -> str:
    """At least three digits."""
    return f"{value:,.{sum(value < bound for bound in (0.0995, 0.995, 9.95, 99.5))}f}"


def table(head: list[str], rows: Iterable[list[str]]) -> str:
    lines = [head, ["---", *["--:"] * (len(head) - 1)], *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def level(result: Result, caches: dict[str, int]) -> str:
    """What sets the limit."""
    if result.limits["arithmetic"] > result.limits["bytes"]:
        return "arithmetic"
    size = result.work["read"] + result.work["written"]
    return next((name for name, capacity in caches.items() if size <= capacity), "memory")


def machine_section(run: dict[str, Any]) -> str:
    machine = run["machine"]
    rows = (
        [name, f"{rates['bytes'] >> 10:,}", *(f"{rates[way]:.0f}" for way in ("read", "plain", "streaming"))]
        for name, rates in machine["levels"].items()
    )
    head = ["Level", "Buffer, KiB", "Read, GB/s", "Read and write", "With streaming stores"]
    packages = ", ".join(f"{name} {version}" for name, version in run["packages"].items())
    held = " thunderc and PyTorch are held to AVX2." if run["avx2"] else ""
    return (
        f"## The machine\n\n{machine['cpu']}, {machine['threads']} threads, with {packages}.{held}\n"
        f"The peak of float32 multiply-adds is {machine['gflops']:.0f} GFLOP/s.\n\n{table(head, rows)}"
    )


def times_table(results: list[Result], caches: dict[str, int]) -> str:
    peers = [who for who in CONTENDERS if any(who in result.seconds for result in results)]
    scale, unit = (1e3, "ms") if results[0].suite.endswith("models") else (1e6, "us")

    def row(result: Result) -> list[str]:
        cells = {who: figure(seconds * scale) for who, seconds in result.seconds.items()}
        cells[result.fastest_peer] = f"*{cells[result.fastest_peer]}*"
        ours = [f"{result.ratio:.2f}", f"{result.share('thunderc'):.0%}"] if result.ran else ["", ""]
        return [result.name, *(cells.get(who, "out") for who in peers), *ours, level(result, caches)]

    head = [f"Time, {unit}", *(CONTENDERS[who] for who in peers), "Speed-up", "Of the limit", "Limit"]
    return table(head, map(row, results))


def summary(results: list[Result]) -> str:
    ran = [result for result in results if result.ran]
    if not ran:
        return "thunderc ran none."
    worst = min(ran, key=lambda result: result.ratio)
    text = (
        f"Over {len(ran)} of {len(results)}, the geometric mean over the fastest peer is "
        f"**{statistics.geometric_mean(result.ratio for result in ran):.2f}x**, and the least is "
        f"{worst.ratio:.2f}x ({worst.name}).\n"
        f"The median share of the limit is {statistics.median(r.share('thunderc') for r in ran):.0%}."
    )
    if built := [result.builds for result in ran if "build" in result.builds.get("aoti", {})]:
        ratios = [builds["aoti"]["build"] / builds["thunderc"]["build"] for builds in built]
        kept = ", some of its times kept from an earlier run" * any("kept" in each["aoti"] for each in built)
        text += f"\nAOTInductor takes {min(ratios):.0f} to {max(ratios):.0f} times as long to build{kept}."
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runs", nargs="+", type=Path, help="the machine's figures are from the first")
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    options = parser.parse_args()
    runs = [json.loads(path.read_text()) for path in options.runs]
    if any(run["version"] != 1 for run in runs):
        parser.error("a file is from another version of race.py")
    suites = by_suite(Result(**result) for run in runs for result in run["results"])
    print(machine_section(runs[0]))
    for suite, results in suites.items():
        print(
            f"\n## {TITLES[suite]}",
            times_table(results, runs[0]["machine"]["caches"]),
            summary(results),
            sep="\n\n",
        )
    if options.chart:
        options.chart.write_text(chart.draw(suites))


if __name__ == "__main__":
    main()
