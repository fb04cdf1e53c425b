"""What a race finds out about one workload, as it is saved in JSON."""

from collections.abc import Iterable
from typing import Any, NamedTuple

CONTENDERS = {
    "eager": "Eager",
    "inductor": "Inductor",
    "aoti": "AOTInductor",
    "ort": "ONNX Runtime",
    "openvino": "OpenVINO",
    "xla": "XLA",
    "iree": "IREE",
    "thunderc": "thunderc",
}
TITLES = {
    "kernels": "Kernels",
    "wide": "Wider kernels",
    "models": "Models",
    "held-out-kernels": "Held-out kernels",
    "held-out-models": "Held-out models",
}


class Result(NamedTuple):
    suite: str
    name: str
    # For one call, of each contender that ran.
    seconds: dict[str, float]
    # For each compiler: "build" in seconds, "out" with the reason, and "kept" if it is from an earlier run.
    builds: dict[str, dict[str, Any]]
    # "read" and "written" in bytes, and "operations".
    work: dict[str, int]
    # The least seconds for the "bytes" and for the "arithmetic".
    limits: dict[str, float]

    @property
    def ran(self) -> bool:
        return "thunderc" in self.seconds

    @property
    def fastest_peer(self) -> str:
        return min((who for who in self.seconds if who != "thunderc"), key=self.seconds.__getitem__)

    @property
    def ratio(self) -> float:
        return self.seconds[self.fastest_peer] / self.seconds["thunderc"]

    def share(self, who: str) -> float:
        """Of the speed that the hardware allows."""
        return max(self.limits.values()) / self.seconds[who]


def by_suite(results: Iterable[Result]) -> dict[str, list[Result]]:
    suites: dict[str, list[Result]] = {}
    for result in results:
        suites.setdefault(result.suite, []).append(result)
    return suites
