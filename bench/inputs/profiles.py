"""Gzipped Kineto profiles of DDP, with shapes recorded. A step of one rank is 4.3 MB of JSON."""

import gzip
import json
import random
from collections.abc import Iterator
from pathlib import Path

KERNELS = 1840  # In a step. Each has four operators around its launch, and every 200th is an all-reduce.
PERIOD_US = 40.0
OPERATORS = ("aten::conv2d", "aten::convolution", "aten::batch_norm", "aten::empty_strided", "aten::add_", "aten::to")


def members(**values: object) -> str:
    return json.dumps({key.replace("_", " "): value for key, value in values.items()})[1:-1]


def shapes(width: int) -> str:
    return members(
        Record_function_id=0,
        Concrete_Inputs=["", "", "", "[1, 1]", "False"],
        Input_type=["c10::Half", "float", "", "ScalarList", "Scalar"],
        Input_Strides=[[width * 3136, 3136, 56, 1], [1], [], [], []],
        Input_Dims=[[64, width, 56, 56], [width], [], [], []],
    )


def event(category: str, name: str, start: float, duration: float, arguments: str) -> str:
    return (
        f'{{"ph": "X", "cat": "{category}", "name": "{name}", "pid": 31945, "tid": 31945, '
        f'"ts": {1e12 + start:.3f}, "dur": {duration:.3f}, "args": {{{arguments}}}}}'
    )


def flow(phase: str, number: int, time: float) -> str:
    return (
        f'{{"ph": "{phase}", "id": {number}, "pid": 31945, "tid": 31945, "ts": {1e12 + time:.3f}, '
        '"cat": "ac2g", "name": "ac2g"}'
    )


def events_of_step(step: int, ranks: int, rng: random.Random) -> Iterator[str]:
    inputs = [shapes(64 << size) for size in range(5)]
    group = members(Process_Group_Name="0", Process_Group_Ranks=str(list(range(ranks))), Group_size=ranks)
    all_reduce = members(stream=4, Collective_name="allreduce", In_msg_nelems=6_000_000, dtype="Float")
    compute = members(stream=0, device=0, grid=[784, 1, 1], block=[256, 1, 1])
    yield event("user_annotation", f"ProfilerStep#{step}", PERIOD_US * KERNELS * step, PERIOD_US * KERNELS, "")
    for index in range(step * KERNELS, (step + 1) * KERNELS):
        start = PERIOD_US * index + rng.uniform(0, 4)
        for depth in range(4):
            arguments = f'"External id": {4 * index + depth}, {inputs[index % len(inputs)]}'
            name = OPERATORS[(index + depth) % len(OPERATORS)]
            yield event("cpu_op", name, start + depth, 30 - 2 * depth - rng.random(), arguments)
        ids = f'"External id": {4 * index + 3}, "correlation": {index}'
        yield event("cuda_runtime", "cudaLaunchKernel", start + 10, rng.uniform(4, 6), ids)
        yield flow("s", index, start + 10)
        if index % 200 == 199:
            duration = PERIOD_US * index + 900 - start
            yield event("kernel", "ncclDevKernel_Generic", start + 20, duration, f"{ids}, {all_reduce}, {group}")
        else:
            yield event("kernel", "gemm_f16_128x128", start + 20, rng.uniform(5, 25), f"{ids}, {compute}")
        yield flow("f", index, start + 20)


def write(folder: Path, ranks: int, steps: int) -> None:
    for rank in range(ranks):
        rng = random.Random(rank)
        info = json.dumps({"backend": "nccl", "rank": rank, "world_size": ranks})
        with gzip.open(folder / f"rank{rank}.json.gz", "wt", compresslevel=6) as file:
            file.write(f'{{"distributedInfo": {info}, "traceEvents": [\n  ')
            for step in range(steps):
                file.write((",\n  " if step else "") + ",\n  ".join(events_of_step(step, ranks, rng)))
            file.write("\n]}\n")
