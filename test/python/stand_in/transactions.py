"""Reads what the stand-in writes to $STANDIN_PROFILE. As a program, it lists the wasteful accesses."""

import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Access:
    """One instruction in one launch."""

    kernel: str
    line: int
    space: str
    kind: str
    warps: int
    executions: int
    transactions: int
    needed: int
    text: str

    @property
    def is_in_loop(self):
        return self.executions > self.warps

    @property
    def waste(self):
        """1 where there is no bank conflict, or where every sector is used in full."""
        return self.transactions / self.needed


def read_profile(path):
    rows = (line.split("\t", 8) for line in Path(path).read_text().splitlines())
    return [Access(row[0], int(row[1]), *row[2:4], *map(int, row[4:8]), row[8]) for row in rows]


if __name__ == "__main__":
    for access in read_profile(sys.argv[1]):
        if access.waste > 1:
            place = "in a loop" if access.is_in_loop else "once"
            print(f"{access.kernel}:{access.line}: {access.space} {access.waste:.2f}x {place}: {access.text}")
