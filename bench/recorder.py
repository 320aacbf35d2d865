"""Measures what `lockstep record` adds to a training step.

A plain job and a recorded one take turns at single steps, so that the machine's drift hits both alike.
"""

import argparse
import contextlib
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

MARK = 0.03
WARM_UP_STEPS = 4
BARE_CALLS = 100
JOB = Path(__file__).with_name("recorder_job.py")
SIZES = {
    "cpu": ["--layers=4", "--width=256", "--tokens=512"],
    "cuda": ["--layers=12", "--width=1024", "--tokens=8192"],
}


class Step(NamedTuple):
    wall: float
    cpu: float


@contextlib.contextmanager
def started(command: list[str], ranks: int) -> Iterator[Callable[[], Step]]:
    """Gives a function that runs the job's next step."""
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, env=environment) as job:

        def step() -> Step:
            assert job.stdin and job.stdout
            job.stdin.write(b"." * ranks)
            times = [Step(*json.loads(job.stdout.readline())) for _ in range(ranks)]
            return Step(max(each.wall for each in times), statistics.mean(each.cpu for each in times))

        yield step


def take_turns(program: str, job: list[str], ranks: int, steps: int) -> list[tuple[Step, Step]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        started(job, ranks) as plain,
        started([program, "record", "-o", folder, "--", *job], ranks) as recorded,
    ):
        turns = range(WARM_UP_STEPS + steps)
        return [(plain(), recorded()) if turn % 2 else (recorded(), plain())[::-1] for turn in turns][WARM_UP_STEPS:]


def median_with_interval(values: list[float]) -> tuple[float, float, float]:
    """The 95% interval is from order statistics, and assumes no distribution."""
    values = sorted(values)
    outside = max(int(len(values) / 2 - 0.98 * math.sqrt(len(values))), 0)
    return statistics.median(values), values[outside], values[-1 - outside]


def report_step(name: str, pairs: list[tuple[float, float]]) -> float:
    added, low, high = median_with_interval([recorded / plain - 1 for plain, recorded in pairs])
    step_ms = 1000 * statistics.median(plain for plain, _ in pairs)
    print(f"  {name:4} {step_ms:8.1f} ms  {added:+.1%} ({low:+.1%} to {high:+.1%})", flush=True)
    return added


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("python", help="one that has PyTorch")
    parser.add_argument("--device", choices=SIZES, default="cpu")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--jobs", nargs="+", choices=["ddp", "fsdp", "bare"], default=["ddp", "fsdp", "bare"])
    options = parser.parse_args()
    torchrun = [options.python, "-m", "torch.distributed.run", f"--nproc-per-node={options.ranks}"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    within = True
    for name in options.jobs:
        job = [*torchrun, str(JOB), name, f"--device={options.device}", f"--calls={BARE_CALLS}", *SIZES[options.device]]
        pairs = take_turns(options.program, job, options.ranks, options.steps)
        if name == "bare":
            added = statistics.median(recorded.cpu - plain.cpu for plain, recorded in pairs) / BARE_CALLS
            print(f"One all_reduce and its wait take {1e6 * added:.0f} us more of a rank's CPU time.")
            continue
        print(f"{name}: the plain step, and what recording adds (median of {len(pairs)} pairs, 95% interval)")
        within &= report_step("wall", [(plain.wall, recorded.wall) for plain, recorded in pairs]) < MARK
        report_step("CPU", [(plain.cpu, recorded.cpu) for plain, recorded in pairs])
    print(f"The mark of {MARK:.0%} is {'met' if within else 'missed'}.")
    return int(not within)


if __name__ == "__main__":
    sys.exit(main())
