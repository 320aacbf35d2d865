"""Runs the jobs that it reads from standard input, one JSON object a line, and answers each with its ranks' statuses.

PyTorch takes seconds to import, so the ranks are forked. As under torchrun, the first rank to fail gets the others a
SIGTERM.
"""

import json
import multiprocessing
import os
import runpy
import sys
import time
from pathlib import Path

import torch._dynamo  # Optimizers import it when they are first used.
import torch.distributed.fsdp

DEADLINE_S = 60
# How long all ranks stand still before that counts as the hang that is expected. CUDA is slow to start.
STEADY_NS = {"gloo": 2e9, "nccl": 8e9}


def share_one_gpu(rank):
    """NCCL takes ranks that claim different machines, and connects them over loopback."""
    os.environ.update(NCCL_HOSTID=f"rank{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_NET="Socket", NCCL_IB_DISABLE="1")
    os.environ.update(NCCL_NVLS_ENABLE="0", NCCL_MNNVL_ENABLE="0", NCCL_RAS_ENABLE="0")
    torch.cuda.set_device(0)
    torch.ones(4, 4, device="cuda").sum().item()


def run_rank(job, rank):
    folder, program = Path(job["folder"]), Path(job["program"])
    os.environ["LOCKSTEP_RECORD_FOLDER"] = str(folder)
    output = os.open(f"{folder}.{rank}.log", os.O_WRONLY | os.O_CREAT)
    os.dup2(output, 1)
    os.dup2(output, 2)
    sys.path.insert(0, str(program.parent))
    main = runpy.run_path(str(program))["main"]
    if job["backend"] == "nccl":
        share_one_gpu(rank)
    torch.distributed.init_process_group(job["backend"], f"file://{folder}.store", rank=rank, world_size=job["world"])
    main(rank, job["world"], *job["args"])


def stands_still(path, steady_ns):
    try:
        last = json.loads(path.read_text().splitlines()[-1])
    except (OSError, IndexError, ValueError):
        return False
    return last.get("is") == "quiet" and last["t"] - last["since"] >= steady_ns


def run_job(job):
    context = multiprocessing.get_context("fork" if job["backend"] == "gloo" else "spawn")
    ranks = [context.Process(target=run_rank, args=(job, rank)) for rank in range(job["world"])]
    for process in ranks:
        process.start()
    deadline = time.monotonic() + DEADLINE_S
    while time.monotonic() < deadline and not any(process.exitcode for process in ranks):
        alive = [Path(job["folder"], f"rank{rank}.jsonl") for rank, process in enumerate(ranks) if process.is_alive()]
        if not alive or (job["hangs"] and all(stands_still(path, STEADY_NS[job["backend"]]) for path in alive)):
            break
        time.sleep(0.1)
    for process in ranks:
        getattr(process, job["stop"])()
    for process in ranks:
        process.join()
    return [process.exitcode for process in ranks]


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(run_job(json.loads(line))), flush=True)
