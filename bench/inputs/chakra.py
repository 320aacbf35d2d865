"""DDP as Chakra traces: 20 ms forward, 16 times 2.5 ms backward with a 25 MiB all-reduce behind it, 3 ms optimizer."""

import random
from pathlib import Path

COMPUTE, COLLECTIVE = 4, 7
BUCKETS = 16


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def frame(body: bytes) -> bytes:
    return varint(len(body)) + body


def field(number: int, value: int | bytes) -> bytes:
    return varint(number << 3) + varint(value) if isinstance(value, int) else varint(number << 3 | 2) + frame(value)


def attribute(name: bytes, kind: int, value: int) -> bytes:
    return field(10, field(1, name) + field(kind, value))


ON_GPU = attribute(b"is_cpu_op", 27, 0)
ALL_REDUCE = attribute(b"comm_type", 9, 0) + attribute(b"comm_size", 9, 25 << 20)


def trace(steps: int, jitter: random.Random | None) -> bytes:
    nodes: list[bytes] = []

    def add(name: str, needs: list[int], micros: int = 0) -> int:
        body = field(1, len(nodes)) + field(2, name.encode()) + field(3, COMPUTE if micros else COLLECTIVE)
        body += field(5, b"".join(map(varint, needs))) + ON_GPU
        body += field(7, micros + (jitter.randrange(50) if jitter else 0)) if micros else ALL_REDUCE
        nodes.append(frame(body))
        return len(nodes) - 1

    for step in range(steps):
        last = add(f"s{step}.fwd", [len(nodes) - 1] if step else [], 20_000)
        reduces: list[int] = []
        for bucket in range(BUCKETS):
            last = add(f"s{step}.bwd{bucket}", [last], 2500)
            reduces.append(add(f"s{step}.comm{bucket}", [last, *reduces[-1:]]))
        add(f"s{step}.opt", [last, *reduces], 3000)
    return frame(field(1, b"0.0.4")) + b"".join(nodes)


def write(folder: Path, ranks: int, steps: int, unequal: bool = False) -> None:
    """Unequal ranks each have durations of their own, as recorded ones do."""
    common = trace(steps, None)
    for rank in range(ranks):
        (folder / f"ddp.{rank}.et").write_bytes(trace(steps, random.Random(rank)) if unequal else common)
