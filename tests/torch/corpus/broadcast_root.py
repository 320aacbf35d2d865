"""Rank 2 names rank 1 as the source of a broadcast that the others take from rank 0."""

import torch
import torch.distributed as dist


def main(rank, world):
    dist.barrier()
    rate = torch.full((4,), float(rank))
    dist.broadcast(rate, src=1 if rank == 2 else 0)  # FAULT
    dist.barrier()
    return bool((rate == 0).all())


CASE = {"world": 4, "kind": "root-mismatch", "culprits": [2]}
