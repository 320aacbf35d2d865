"""Measures lockstep's time and memory, beside what Python needs merely to load the same files."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import inputs
import log_input

RUNS = 5
MEMORY_MARK_MIB = 200
LARGEST_JOB_MARK_S, LARGEST_JOB_MARK_MIB = 5, 1024
SAMPLING_AIM = 5000
# Each file is dropped before the next is loaded, which is the cheapest way for Python.
LOAD_DUMPS = "import pathlib, pickle, sys\nfor p in pathlib.Path(sys.argv[1]).iterdir(): pickle.loads(p.read_bytes())"
LOAD_PROFILES = """import gzip, json, pathlib, sys
for p in pathlib.Path(sys.argv[1]).iterdir(): json.load(gzip.open(p) if p.suffix == '.gz' else p.open())"""


@dataclass
class Usage:
    wall_s: float
    cpu_s: float
    peak_mib: float

    def __str__(self) -> str:
        return f"{self.wall_s:6.2f} s {self.cpu_s:6.2f} s {self.peak_mib:6.0f} MiB"


def run_once(command: list[str]) -> Usage:
    # GNU time is the parent, because a child's peak memory starts from its parent's.
    started = time.perf_counter()
    done = subprocess.run(["/usr/bin/time", "-f", "%U %S %M", *command], capture_output=True, text=True, check=False)
    wall = time.perf_counter() - started
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        raise RuntimeError(f"{command[0]} failed:\n{done.stderr}")
    user, system, peak_kib = map(float, done.stderr.splitlines()[-1].split())
    return Usage(wall, user + system, peak_kib / 1024)


def measure(command: list[str]) -> Usage:
    runs = [run_once(command) for _ in range(RUNS)]
    wall, cpu = statistics.median(r.wall_s for r in runs), statistics.median(r.cpu_s for r in runs)
    return Usage(wall, cpu, max(r.peak_mib for r in runs))


def compare(program: str, command: str, folder: Path, loader: str) -> bool:
    ours = measure([program, command, str(folder)])
    python = measure([sys.executable, "-c", loader, str(folder)])
    held = ours.wall_s < python.wall_s and ours.cpu_s < python.cpu_s and ours.peak_mib < MEMORY_MARK_MIB
    print(f"{command + ' on ' + str(len(list(folder.iterdir()))) + ' files':<28}{ours}")
    print(f"{'  Python only loading them':<28}{python}   {'mark held' if held else 'MARK MISSED'}", flush=True)
    return held


def check_schedule(program: str, title: str, schedule: Path) -> Usage:
    usage = measure([program, "check", str(schedule)])
    print(f"{title:<28}{usage}", flush=True)
    return usage


def measure_large_jobs(program: str, schedule: Path) -> bool:
    inputs.write_model(schedule)
    check_schedule(program, "check on a model", schedule)
    inputs.write_grid(schedule, 1024, compute="(1ms + rank * 1ns)")
    check_schedule(program, "check on 1024 unequal ranks", schedule)
    for ranks in (1024, 16384):
        inputs.write_grid(schedule, ranks)
        check_schedule(program, f"check on {ranks} ranks", schedule)
    inputs.write_grid(schedule, 131072)
    largest = measure([program, "check", str(schedule)])
    held = largest.cpu_s < LARGEST_JOB_MARK_S and largest.peak_mib < LARGEST_JOB_MARK_MIB
    print(f"{'check on 131072 ranks':<28}{largest}   {'mark held' if held else 'MARK MISSED'}", flush=True)
    return held


def measure_sampling(program: str, schedule: Path) -> None:
    inputs.write_chancy_step(schedule)
    command = [program, "check", str(schedule), "--no-fixes", "--json"]
    samples = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)["samples"]
    usage = measure(command)
    rate = f"{samples / usage.cpu_s:.0f} a CPU second; the aim is {SAMPLING_AIM}"
    print(f"{f'check with {samples} samples':<28}{usage}   {rate}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--dumps", type=Path, help="a folder of pickle dumps, in place of generated ones")
    parser.add_argument("--profiles", type=Path, help="a folder of profiles, in place of generated ones")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        dumps, profiles = options.dumps or Path(name, "dumps"), options.profiles or Path(name, "profiles")
        if not options.dumps:
            inputs.write_dumps(dumps, ranks=512, entries=2000)
        if not options.profiles:
            inputs.write_profiles(profiles, ranks=4, steps=3, kernels=2000)
        print(f"{'median of ' + str(RUNS) + ' runs':<28}{'wall':>8} {'CPU':>8} {'peak':>10}")
        held = [
            compare(options.program, "check", dumps, LOAD_DUMPS),
            compare(options.program, "run", profiles, LOAD_PROFILES),
        ]
        schedule = Path(name, "job.sched")
        held.append(measure_large_jobs(options.program, schedule))
        measure_sampling(options.program, schedule)
        for ranks in (1024, 10240):
            log = Path(name, "job.log")
            log_input.write_log(log, ranks)
            print(
                f"{f'check on a {log.stat().st_size >> 20} MiB log':<28}{measure([options.program, 'check', str(log)])}"
            )
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
