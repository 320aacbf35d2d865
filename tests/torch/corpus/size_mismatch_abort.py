"""Rank 2 all-reduces a longer metrics vector, and Gloo aborts an innocent neighbour."""

import time

import torch
import torch.distributed as dist


def main(rank, world):
    for step in range(4):
        metrics = torch.ones(40 if (rank, step) == (2, 2) else 16)
        time.sleep(0.2 if rank == 2 else 0)
        dist.all_reduce(metrics)  # FAULT


CASE = {"world": 4, "kind": "size-mismatch", "culprits": [2]}
