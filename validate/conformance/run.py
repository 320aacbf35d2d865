"""Runs the conformance schedules and a short sweep, and writes a report.

Each schedule's first line says what it shows, `# expect:` gives the outcomes that pass, and `# flags:` adds flags.
"""

from __future__ import annotations

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SECONDS_FOR_A_RUN = 90
SWEEP = ["--sweep", "--max-size", "16MiB", "--operations", "all_reduce,all_gather,broadcast,send", "--repeats", "1"]


@dataclass
class Run:
    status: int
    output: str
    errors: str
    seconds: float
    trouble: str


@dataclass
class Result:
    name: str
    subject: str
    outcome: str
    problem: str
    run: Run

    def row(self) -> str:
        verdict = f"FAILED: {self.problem}" if self.problem else "passed"
        return f"| {self.name} | {self.subject} | {self.outcome} | {self.run.seconds:.1f} s | {verdict} |"


def processes_in_session(session: int) -> list[int]:
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _parent, _group, its_session = status.read_text().rpartition(")")[2].split()[:4]
            if int(its_session) == session and state != "Z":
                found.append(int(status.parent.name))
    return found


def launch(command: list[str]) -> Run:
    start = time.monotonic()
    trouble = ""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdout=pipe, stderr=pipe, text=True, errors="replace", start_new_session=True
    ) as process:
        try:
            output, errors = process.communicate(timeout=SECONDS_FOR_A_RUN)
        except subprocess.TimeoutExpired:
            trouble = f"it took over {SECONDS_FOR_A_RUN} s"
            process.terminate()
            output, errors = process.communicate()
        finally:
            for left in processes_in_session(process.pid):
                trouble = trouble or "a process was left behind"
                with suppress(ProcessLookupError):
                    os.kill(left, signal.SIGKILL)
    return Run(process.returncode, output, errors, time.monotonic() - start, trouble)


def header(lines: list[str], key: str) -> str:
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(f"# {key}:")), "")


def find_problem(answer: dict[str, Any], expected: str) -> str:
    outcomes, _, timing = expected.partition(", ")
    if answer["outcome"] not in outcomes.split(" or "):
        return f"expected {outcomes}, but {answer['message']}"
    if answer["agreement"] not in ("agrees", "allowed"):
        return str(answer["comparison"])
    if timing and answer["timing_agreement"] != "agrees":
        return f"a step took {answer['step_us']} us, and {answer['predicted']['step_us']} us were predicted"
    return ""


def try_schedule(validate: list[str], path: Path) -> tuple[Result, dict[str, Any]]:
    lines = path.read_text().splitlines()
    subject = lines[0].removeprefix("# ")
    run = launch([*validate, str(path), "--json", *header(lines, "flags").split()])
    if not run.output:
        return Result(path.stem, subject, "none", run.trouble or f"exit status {run.status}", run), {}
    answer = json.loads(run.output)
    problem = run.trouble or find_problem(answer, header(lines, "expect"))
    return Result(path.stem, subject, answer["outcome"], problem, run), answer


def try_sweep(validate: list[str], folder: Path) -> Result:
    run = launch([*validate, *SWEEP, "-o", str(folder / "cluster.ini")])
    problem = run.trouble or (f"exit status {run.status}" if run.status else "")
    return Result(
        "sweep", "A short sweep writes cluster.csv and cluster.ini.", "none" if problem else "finished", problem, run
    )


def describe_machine(answers: list[dict[str, Any]]) -> str:
    if not answers:
        return "Nothing ran."
    sharing = max(answer["ranks_per_gpu"] for answer in answers)
    text = f"{answers[0]['library']} on {answers[0]['gpu'] or 'CPUs, through the MPI back end'}."
    if sharing > 1:
        text += f" Up to {sharing} ranks shared a GPU."
        text += " That shows hangs, matching and streams, and not the time of a collective."
    return text


def write_report(path: Path, machine: str, results: list[Result]) -> None:
    lines = ["# Conformance of lockstep's model", "", machine, ""]
    lines += ["| Schedule | What it shows | Outcome | Took | Result |", "|---|---|---|---|---|"]
    lines += [result.row() for result in results]
    for result in results:
        if result.problem or result.name == "sweep":
            lines += ["", f"## {result.name}", "", "```", (result.run.errors + result.run.output).strip(), "```"]
    path.write_text("\n".join(lines) + "\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lockstep")
    parser.add_argument("folder", type=Path, help="for the report")
    parser.add_argument("names", nargs="*", help="schedules to run, or 'sweep' (default: all)")
    parser.add_argument("--backend", default="nccl")
    arguments = parser.parse_intermixed_args()
    validate = [arguments.lockstep, "validate", "--backend", arguments.backend]
    schedules = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.sched"))}
    report = arguments.folder / "report.md"
    arguments.folder.mkdir(parents=True, exist_ok=True)

    results: list[Result] = []
    answers: list[dict[str, Any]] = []
    for name in arguments.names or [*schedules, "sweep"]:
        if name == "sweep":
            result = try_sweep(validate, arguments.folder)
        elif name in schedules:
            result, answer = try_schedule(validate, schedules[name])
            answers += [{"schedule": name, **answer}] if answer else []
        else:
            parser.error(f"there is no schedule '{name}'")
        results.append(result)
        print(f"{name:24}{result.outcome:14}{result.run.seconds:5.1f} s  {result.problem or 'passed'}", flush=True)
        write_report(report, describe_machine(answers), results)
        (arguments.folder / "results.json").write_text(json.dumps(answers, indent=1))
        if result.run.status == 2 and not answers:
            print(result.run.errors, end="", file=sys.stderr)
            break
    failed = sum(bool(result.problem) for result in results)
    print(f"{len(results) - failed} passed and {failed} failed. The report is {report}.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
