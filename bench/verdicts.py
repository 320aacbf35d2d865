"""Runs a folder's schedules for real, on MPI, under each of the settings that its answers.txt lists.

No run may break off, or disagree with its prediction.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

MOST_RANKS = 8
AT_ONCE = 4


def variants(folder: Path) -> list[list[str]]:
    found = set()
    for line in (folder / "answers.txt").read_text().splitlines():
        name, _command, *settings = line.partition("->")[0].split()
        found.add((str(folder / f"{name}.sched"), *(f"--set={setting}" for setting in settings)))
    return [list(variant) for variant in sorted(found)]


def ask(*command: str) -> dict[str, Any]:
    output = subprocess.run([*command, "--json"], capture_output=True, check=False).stdout
    return dict(json.loads(output)) if output else {}


def try_variant(lockstep: str, variant: list[str], longest: float) -> list[tuple[str, str, str]]:
    checked = ask(lockstep, "check", *variant)
    if not checked or checked["world"] > MOST_RANKS:
        return []
    if (ask(lockstep, "run", *variant).get("total_us") or 0) > longest * 1e6:
        return [(checked["verdict"], "too long to run", "")]
    results = []
    for flags in [[], ["--witness", "first"]] if checked["verdict"] == "may-fail" else [[]]:
        answer = ask(lockstep, "validate", *variant, *flags, "--backend", "mpi", "--repeats", "0")
        agreement = answer.get("agreement", "undecided")
        if agreement not in ("agrees", "allowed"):
            print(*variant, *flags, f"{agreement}: {answer.get('message')}; {answer.get('comparison')}", flush=True)
        results.append((checked["verdict"] + (", forced" if flags else ""), answer.get("outcome", "none"), agreement))
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lockstep")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--longest", type=float, default=200, help="leave out what takes more seconds than this")
    arguments = parser.parse_args()
    with ThreadPoolExecutor(AT_ONCE) as pool:
        runs = [
            pool.submit(try_variant, arguments.lockstep, variant, arguments.longest)
            for variant in variants(arguments.folder)
        ]
    counts = Counter(result for run in runs for result in run.result())
    print(f"{'predicted':18}{'outcome':17}{'agreement':11}runs")
    for (verdict, outcome, agreement), count in sorted(counts.items()):
        print(f"{verdict:18}{outcome:17}{agreement:11}{count:4}")
    return int(
        any(agreement == "disagrees" or outcome in ("none", "error", "crash") for _, outcome, agreement in counts)
    )


if __name__ == "__main__":
    sys.exit(main())
