"""Measures commands, and prints what they took."""

import json
import resource
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Command = list[str | Path]
VERDICT_STATUSES = (0, 1, 3)


@dataclass
class Usage:
    cpu_s: float
    peak_mib: float


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_once(command: Command) -> Usage:
    # GNU time is the parent, because a child's peak memory starts from its parent's. Its own clock is too coarse.
    before = children_cpu_s()
    done = subprocess.run(
        ["/usr/bin/time", "-f", "%M", *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    if done.returncode not in VERDICT_STATUSES or "Traceback" in done.stderr:
        raise RuntimeError(f"{command[0]} failed:\n{done.stderr}")
    return Usage(children_cpu_s() - before, int(done.stderr.splitlines()[-1]) / 1024)


def show(title: str, usage: Usage, remark: str = "") -> None:
    print(f"{title:<58}{usage.cpu_s:7.3f} s {usage.peak_mib:5.0f} MiB  {remark}".rstrip(), flush=True)


@dataclass
class Bench:
    program: Path
    runs: int
    scratch: Path  # It is emptied after each row.
    dumps: Path | None  # The user's own, in place of generated ones.
    profiles: Path | None
    missed: int = 0

    def generate(self, write: Callable[..., None], *sizes: int) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        write(folder, *sizes)
        return folder

    def answer(self, command: Command, verdict: str | None, culprit: int | None = None) -> Any:
        """A wrong answer is not worth timing. This also brings the files into the page cache."""
        done = subprocess.run([*command, "--json"], capture_output=True, text=True)
        if done.returncode not in VERDICT_STATUSES:
            raise RuntimeError(done.stderr)
        answer = json.loads(done.stdout)
        culprits = {rank for finding in answer["findings"] for rank in finding["culprits"]}
        if verdict not in (None, answer["verdict"]) or (culprit is not None and culprits != {culprit}):
            raise RuntimeError(f"{command} answers {answer['verdict']}, with the culprits {culprits}")
        return answer

    def measure(self, *commands: Command) -> list[Usage]:
        """The commands take turns, so that a busy spell slows them alike."""
        rounds = [[run_once(command) for command in commands] for _ in range(self.runs)]
        return [
            Usage(statistics.median(run.cpu_s for run in runs), max(run.peak_mib for run in runs))
            for runs in zip(*rounds, strict=True)
        ]

    def judge(self, held: bool, figure: str, mark: str) -> None:
        self.missed += not held
        print(f"  {'held' if held else 'MISSED'}: {figure} (mark: {mark})", flush=True)
