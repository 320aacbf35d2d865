"""Measures lockstep's CPU time and peak memory on inputs that it generates, and says which marks hold."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path

import growth
import marks
from stopwatch import Bench

ROWS: dict[str, Callable[[Bench], None]] = {**marks.ROWS, **growth.ROWS}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--rows", default="*", help=f"names or patterns, between commas: {', '.join(ROWS)}")
    parser.add_argument("--runs", type=int, default=3, help="of each command (default 3)")
    parser.add_argument("--dumps", type=Path, help="a folder of pickle dumps, in place of generated ones")
    parser.add_argument("--profiles", type=Path, help="a folder of profiles, in place of generated ones")
    options = parser.parse_args()
    patterns = options.rows.replace(",", " ").split()
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in ROWS):
            parser.error(f"there is no row {pattern}; the rows are {', '.join(ROWS)}")
    if options.runs < 1:
        parser.error("--runs must be at least 1")

    print(f"Median CPU time and largest peak memory of {options.runs} runs")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.program.resolve(), options.runs, Path(scratch), options.dumps, options.profiles)
        for name, row in ROWS.items():
            if any(fnmatch(name, pattern) for pattern in patterns):
                print(f"\n[{name}]", flush=True)
                row(bench)
                for folder in bench.scratch.iterdir():
                    shutil.rmtree(folder)
    print(f"\nMarks missed: {bench.missed}" if bench.missed else "\nAll marks held")
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main())
