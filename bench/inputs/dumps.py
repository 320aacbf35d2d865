"""Flight Recorder dumps of an FSDP-like loop, which is stuck because the last rank gives another size."""

import random
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

START_NS = 1_750_000_000_000_000_000
THREAD = 140_000_000_000_000
LAYERS = 12
TORCH = "venv/lib/python3.12/site-packages/torch"


class Frame(NamedTuple):
    name: str
    filename: str
    line: int


class Pickler:
    """Writes as PyTorch's C++ does, which unlike Python's puts only strings and frames into the memo."""

    def __init__(self) -> None:
        self.slots: dict[str | Frame, int] = {}

    def shared(self, value: str | Frame) -> bytes:
        if value in self.slots:
            return b"h" + bytes([self.slots[value]])
        if isinstance(value, str):
            body = b"X" + struct.pack("<I", len(value)) + value.encode()
        else:
            body = self.write(value._asdict())
        self.slots[value] = len(self.slots)
        return body + b"q" + bytes([self.slots[value]])

    def write(self, value: Any) -> bytes:
        if isinstance(value, str | Frame):
            return self.shared(value)
        if isinstance(value, dict):
            return b"}(" + b"".join(self.shared(key) + self.write(item) for key, item in value.items()) + b"u"
        if isinstance(value, list):
            return b"](" + b"".join(map(self.write, value)) + b"e"
        if isinstance(value, tuple):
            return b"".join(map(self.write, value)) + b"\x86"
        if value is None or isinstance(value, bool):
            return {None: b"N", True: b"\x88", False: b"\x89"}[value]
        for opcode, form, limit in ((b"K", "<B", 1 << 8), (b"M", "<H", 1 << 16), (b"J", "<i", 1 << 31)):
            if value < limit:
                return opcode + struct.pack(form, value)
        return b"\x8a\x08" + struct.pack("<q", value)


def calls_of_a_step(ranks: int) -> Iterator[tuple[str, int, int, int]]:
    """Each has a name, the elements that go in and come out, and the user's line."""
    shards = [4096 + 1024 * layer for layer in range(LAYERS)]
    for shard in shards:
        yield "_all_gather_base", shard, shard * ranks, 52
    for shard in reversed(shards):
        yield "_all_gather_base", shard, shard * ranks, 55
        yield "_reduce_scatter_base", shard * ranks, shard, 55
    yield "all_reduce", 1, 1, 58


def entry(index: int, call: tuple[str, int, int, int], done: bool) -> dict[str, Any]:
    name, elements_in, elements_out, line = call
    inside = [Frame(f"layer_{depth}", f"{TORCH}/nn/modules/module.py", 1700 + depth) for depth in range(17)]
    user = [Frame("train_step", "train.py", line), Frame("<module>", "train.py", 90)]
    return {
        "frames": [Frame(name, f"{TORCH}/distributed/distributed_c10d.py", 2900), *inside, *user],
        "record_id": index,
        "pg_id": 0,
        "process_group": ("0", "default_pg"),
        "thread_name": "python",
        "thread_id": str(THREAD),
        "collective_seq_id": index + 1,
        "p2p_seq_id": 0,
        "op_id": index + 1,
        "profiling_name": f"nccl:{name}",
        "time_created_ns": START_NS,
        "input_sizes": [[elements_in]],
        "input_dtypes": ["Float"],
        "output_sizes": [[elements_out]],
        "output_dtypes": ["Float"],
        "state": "completed" if done else "scheduled",
        "time_discovered_started_ns": None,
        "time_discovered_completed_ns": None,
        "retired": done,
        "timeout_ms": 600_000,
        "is_p2p": False,
    }


def between_times(ranks: int, entries: int, last_size: int) -> list[bytes]:
    step = list(calls_of_a_step(ranks))
    done = [entry(index, step[index % len(step)], True) for index in range(entries - 1)]
    dump = {
        "version": "2.10",
        "pg_config": {"0": {"name": "0", "desc": "default_pg", "ranks": str(list(range(ranks)))}},
        "pg_status": {"0": {"last_enqueued_collective": entries, "last_completed_collective": entries - 1}},
        "entries": [*done, entry(entries - 1, ("all_reduce", last_size, last_size, 61), False)],
    }
    return (b"\x80\x02" + Pickler().write(dump) + b".").split(struct.pack("<q", START_NS))


def write(folder: Path, ranks: int, entries: int) -> None:
    """Each rank has its own times and thread."""
    usual, odd = between_times(ranks, entries, 1000), between_times(ranks, entries, 1001)
    for rank in range(ranks):
        rng = random.Random(rank)
        head, *rest = odd if rank == ranks - 1 else usual
        parts = [head.replace(b"%d" % THREAD, b"%d" % (THREAD + rng.getrandbits(36)))]
        for index, part in enumerate(rest):
            parts += struct.pack("<q", START_NS + 2_000_000 * index + rng.getrandbits(19)), part
        (folder / f"trace_{rank}").write_bytes(b"".join(parts))
