"""Rank 3 is stuck in file I/O until the others' all-reduce has timed out."""

import datetime
import os

import torch
import torch.distributed as dist


def main(rank, world):
    dist.barrier()
    never_written, _ = os.pipe()
    for step in range(5):
        if step == 3:
            dist.distributed_c10d._set_pg_timeout(datetime.timedelta(seconds=1.5))
            if rank == 3:
                os.read(never_written, 1)  # FAULT
        dist.all_reduce(torch.ones(64))


CASE = {"world": 4, "kind": "missing-collective", "culprits": [3]}
