"""What `lockstep record` writes of a sound job on Gloo, with ten all-reduces in a step."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

MAIN, WORLD, STACK, FIRST_CALL = 1, 2, 3, 10
PERIOD_NS = 1_000_000


def records(rank: int, ranks: int, steps: int) -> Iterator[dict[str, object]]:
    rng = random.Random(rank)
    call = {"thread": MAIN, "stack": STACK}
    group = {"name": "0", "ranks": list(range(ranks)), "backend": "gloo"}
    yield {"lockstep_recording": 1, "rank": rank, "world": ranks, "attempt": 1, "started": 1_750_000_000_000_000_000}
    yield {"is": "thread", "id": MAIN, "name": "MainThread", "main": True}
    yield {"is": "stack", "id": STACK, "frames": [["train.py", 40, "<module>"]]}
    yield {"is": "new_group", "id": 0, "t": 0, **call, **group}
    yield {"is": "return", "of": 0, "t": PERIOD_NS}
    yield {"is": "group", "id": WORLD, "description": "default_pg", "of": 0, **group}
    end = FIRST_CALL + 11 * steps
    for number in range(FIRST_CALL, end):
        issue = {"id": number, "t": number * PERIOD_NS + rng.randrange(PERIOD_NS // 4), **call}
        if (number - FIRST_CALL) % 11 == 10:
            yield {"is": "step", **issue}
        else:
            yield {"is": "all_reduce", **issue, "group": WORLD, "bytes": 1 << 20, "dtype": "float32", "op": "sum"}
            yield {"is": "done", "of": number, "t": number * PERIOD_NS + PERIOD_NS // 2}
            yield {"is": "return", "of": number, "t": number * PERIOD_NS + PERIOD_NS // 2}
    yield {"is": "end", "t": end * PERIOD_NS}


def write(folder: Path, ranks: int, steps: int) -> None:
    for rank in range(ranks):
        with (folder / f"rank{rank}.jsonl").open("w") as file:
            file.writelines(json.dumps(record, separators=(",", ":")) + "\n" for record in records(rank, ranks, steps))
