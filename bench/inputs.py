"""Large synthetic inputs with the shape of real ones."""

import gzip
import json
import pickle
import random
from pathlib import Path
from typing import Any

Json = dict[str, Any]
EPOCH_NS = 1_750_000_000_000_000_000


def stack(line: int) -> list[Json]:
    library = "env/lib/python3.12/site-packages/torch/nn/modules/module.py"
    frames = [{"name": f"call_{depth}", "filename": library, "line": 1700 + depth} for depth in range(19)]
    return [*frames, {"name": "train_step", "filename": "train.py", "line": line}]


def write_dumps(folder: Path, ranks: int, entries: int) -> None:
    """An FSDP-like loop whose last operation is stuck, because the last rank gives another size."""
    calls = [("nccl:_all_gather_base", stack(120)), ("nccl:_reduce_scatter_base", stack(131))]
    config = {"0": {"name": "0", "desc": "default_pg", "ranks": str(list(range(ranks)))}}
    status = {"0": {"last_enqueued_collective": entries, "last_completed_collective": entries - 1}}

    def entry(rank: int, index: int) -> Json:
        name, frames = calls[index % 2]
        done = index < entries - 1
        size = 1024 * (4 + index % 12) + (not done and rank == ranks - 1)
        return {
            "frames": list(frames),
            "record_id": index,
            "pg_id": 0,
            "process_group": ("0", "default_pg"),
            "thread_name": "python",
            "thread_id": "140000000000000",
            "collective_seq_id": index + 1,
            "p2p_seq_id": 0,
            "op_id": index + 1,
            "profiling_name": name,
            "time_created_ns": EPOCH_NS + 2_000_000 * index + rank,
            "input_sizes": [[size]],
            "input_dtypes": ["Float"],
            "output_sizes": [[size]],
            "output_dtypes": ["Float"],
            "state": "completed" if done else "scheduled",
            "time_discovered_started_ns": None,
            "time_discovered_completed_ns": None,
            "retired": done,
            "timeout_ms": 600_000,
            "is_p2p": False,
        }

    folder.mkdir(parents=True)
    for rank in range(ranks):
        records = [entry(rank, index) for index in range(entries)]
        dump = {"version": "2.10", "pg_config": config, "pg_status": status, "entries": records}
        (folder / f"trace_{rank}").write_bytes(pickle.dumps(dump, protocol=2))


def profile_events(rank: int, ranks: int, steps: int, kernels: int) -> list[Json]:
    """Each kernel has five operators around its launch, and every 200th is an all-reduce."""
    rng = random.Random(rank)
    events: list[Json] = []
    shapes = {"Input Dims": [[64, 256, 56, 56], [256], []], "Input type": ["c10::Half", "float", "Scalar"]}
    shapes |= {"Input Strides": [[802816, 3136, 56, 1], [1], []], "Concrete Inputs": ["", "", "1"]}
    group = {"Process Group Name": "0", "Process Group Ranks": str(list(range(ranks))), "Group size": ranks}
    all_reduce = {"Collective name": "allreduce", "In msg nelems": 6_000_000, "dtype": "Float", **group}

    def add(category: str, name: str, start: float, duration: float, args: Json) -> None:
        times = {"ts": round(1e12 + start, 3), "dur": round(duration, 3)}
        args = {"External id": len(events), **args}
        events.append({"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, **times, "args": args})

    for step in range(steps):
        add("user_annotation", f"ProfilerStep#{step}", 40.0 * kernels * step, 40.0 * kernels, {})
        for index in range(step * kernels, (step + 1) * kernels):
            start = 40.0 * index + rng.uniform(0, 4)
            for depth in range(5):
                add("cpu_op", "aten::convolution", start + depth, 30 - 2 * depth, shapes)
            add("cuda_runtime", "hipLaunchKernel", start + 10, 5, {"correlation": index})
            if index % 200 == 199:
                args = {"correlation": index, "stream": 4, **all_reduce}
                add("kernel", "ncclDevKernel_Generic", start + 20, 40.0 * index + 900 - start, args)
            else:
                add("kernel", "gemm", start + 20, rng.uniform(5, 25), {"correlation": index, "stream": 0})
    return events


def write_profiles(folder: Path, ranks: int, steps: int, kernels: int) -> None:
    folder.mkdir(parents=True)
    for rank in range(ranks):
        info = {"backend": "nccl", "rank": rank, "world_size": ranks}
        text = json.dumps({"distributedInfo": info, "traceEvents": profile_events(rank, ranks, steps, kernels)})
        (folder / f"rank{rank}.json.gz").write_bytes(gzip.compress(text.encode(), compresslevel=6))


def write_grid(path: Path, ranks: int, compute: str = "1ms") -> None:
    """Twenty steps of tensor and data parallelism, 340 operations a rank, in which one rank gets one size wrong."""
    path.write_text(
        f"world {ranks}\n"
        "group tp = split (rank / 8)\n"
        "group dp = split (rank % 8)\n"
        "for i in 1..20 {\n"
        f"  repeat 8 {{ compute {compute}; all_reduce 16MiB group=tp }}\n"
        f"  if rank == {11213 % ranks} and i == 17 {{ all_reduce 24MiB group=dp }}"
        " else { all_reduce 25MiB group=dp }\n"
        "}\n"
    )


def write_model(path: Path) -> None:
    """A hundred steps of DDP with 50 layers, on 256 ranks."""
    path.write_text(
        "world 256\n"
        "model net wrap=ddp { layer block count=50 params=8MiB forward=1ms backward=2ms }\n"
        "repeat 100 { step { forward net; backward net; compute 3ms; sync } }\n"
    )


def write_chancy_step(path: Path) -> None:
    """A step of 20 collectives on 64 ranks, whose odds of timing out have to be sampled."""
    path.write_text(
        "world 64\nset init=warm timeout=1s\nmaybe 0.002 { cpu 2s }\nrepeat 20 { compute 1ms..2ms; all_reduce 4MiB }\n"
    )
