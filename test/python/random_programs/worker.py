"""Checks programs in another process, so that a crash or a hang is a failure like any other."""

import contextlib
import io
import multiprocessing
import os
import warnings

import torch

from .check import check
from .recipes import generate

SECONDS_PER_PROGRAM = 60
# A process keeps every library that it loads, and may map only so many.
PROGRAMS_PER_PROCESS = 2000


def quieten_torch():
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)


def serve(connection, flags):
    quieten_torch()
    with contextlib.suppress(EOFError):
        while True:
            program = torch.load(io.BytesIO(connection.recv_bytes()), weights_only=False)
            connection.send(check(generate(program) if isinstance(program, int) else program, flags))


class Worker:
    def __init__(self, flags):
        self.flags = flags
        # Idle threads would otherwise spin while the next program compiles.
        os.environ.setdefault("OMP_WAIT_POLICY", "passive")
        os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
        self.start()

    def start(self):
        # Not forked: in a forked process, libraries use only one thread.
        context = multiprocessing.get_context("spawn")
        self.connection, other_end = context.Pipe()
        self.process = context.Process(target=serve, args=(other_end, self.flags), daemon=True)
        self.process.start()
        self.count = 0

    def check(self, program):
        """Takes a program or its seed."""
        if self.count == PROGRAMS_PER_PROCESS:
            self.process.kill()
            self.start()
        self.count += 1
        # Unlike pickle, torch.save keeps shared storages shared.
        saved = io.BytesIO()
        torch.save(program, saved)
        self.connection.send_bytes(saved.getvalue())
        try:
            if self.connection.poll(SECONDS_PER_PROGRAM):
                return self.connection.recv()
            self.process.kill()
        except EOFError:
            pass
        self.process.join()
        problem = f"crashed or hung: exit code {self.process.exitcode}"
        self.start()
        return problem
