"""Starts `lockstep validate` in a session of its own, so that a test can signal it and see what it leaves behind."""

import json
import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CONFORMANCE = ROOT / "validate/conformance"
MPI = {"DOUBLE_GPUS": "0"}
GPUS = {"DOUBLE_GPUS": "4"}
ONE_GPU = {"DOUBLE_GPUS": "1"}
# `make test` builds the workers here, the NCCL one with tests/gpu_double.
WORKERS = ROOT / "build/sanitized"

on_both_back_ends = pytest.mark.parametrize("machine", [MPI, GPUS], ids=["mpi", "nccl"])


# A shell starts a job in the background with Ctrl-C ignored, which the runs would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Validation:
    def __init__(self, lockstep, machine, *arguments, launcher=()):
        self.process = subprocess.Popen(
            [*launcher, lockstep.program, "validate", *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            cwd=ROOT,
            env={**lockstep.environment, "LOCKSTEP_WORKERS": str(WORKERS), **machine},
            start_new_session=True,
        )

    def __del__(self):
        """A test that fails half way leaves nothing running."""
        self.process.terminate()

    def processes(self, name=""):
        found = []
        for path in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                head, _, rest = path.read_text().rpartition(")")
                state, _parent, _group, session = rest.split()[:4]
                if int(session) == self.process.pid and state != "Z" and name in head:
                    found.append(int(path.parent.name))
        return sorted(found)

    def signal_all(self, number):
        """As a terminal does."""
        os.killpg(self.process.pid, number)

    def finish(self):
        self.output, self.errors = self.process.communicate(timeout=100)
        self.status = self.process.returncode
        wait_until(lambda: not self.processes())
        assert "Sanitizer" not in self.errors and "runtime error" not in self.errors, self.errors
        return self

    def answer(self):
        assert self.finish().output, self.errors
        return json.loads(self.output)


def schedule_file(folder, text):
    path = folder / "job.sched"
    path.write_text(text)
    return path
