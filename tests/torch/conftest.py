import itertools
import json
import os
import runpy
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
PYTHON = os.environ.get("LOCKSTEP_GPU_PYTHON", HERE.parents[1] / "build/torch/bin/python")
Lockstep = runpy.run_path(str(HERE.parent / "e2e/conftest.py"))["Lockstep"]
OPERATIONS = {"all_reduce", "all_gather", "reduce_scatter", "all_to_all", "barrier"}
OPERATIONS |= {"broadcast", "reduce", "gather", "scatter", "send", "recv"}


@dataclass
class Recording:
    folder: Path
    statuses: list

    def records(self, rank):
        return [json.loads(line) for line in (self.folder / f"rank{rank}.jsonl").read_text().splitlines()]

    def operations(self, rank):
        """The rank's collectives and messages in order, each with its group's `ranks`."""
        records = self.records(rank)
        groups = {record["id"]: record["ranks"] for record in records if record.get("is") == "group"}
        return [{**each, "ranks": groups[each["group"]]} for each in records if each.get("is") in OPERATIONS]

    def output(self, rank):
        return Path(f"{self.folder}.{rank}.log").read_text()


@pytest.fixture(scope="session")
def lockstep():
    program = Lockstep()
    program.environment |= {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    return program


@pytest.fixture(scope="session")
def python():
    return PYTHON


@pytest.fixture(scope="session")
def record(lockstep, tmp_path_factory):
    """Records `main(rank, world, *args)` of a program, in a job whose default group is made already."""
    home = tmp_path_factory.mktemp("recordings")
    numbers = itertools.count()
    command = [lockstep.program, "record", "-o", home, "--", PYTHON, HERE / "launcher.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=lockstep.environment, **pipes) as launcher:

        def run(program, world, *args, backend="gloo", hangs=False, stop="terminate"):
            folder = home / f"{next(numbers)}_{args[0] if args and str(args[0]).isidentifier() else Path(program).stem}"
            job = {"program": str(program), "folder": str(folder), "world": world, "args": args}
            print(
                json.dumps({**job, "backend": backend, "hangs": hangs, "stop": stop}), file=launcher.stdin, flush=True
            )
            return Recording(folder, json.loads(launcher.stdout.readline()))

        yield run
