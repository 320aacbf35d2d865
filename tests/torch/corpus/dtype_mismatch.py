"""Rank 2 all-reduces its sample counts as int32 while the others use float32 of the same byte size."""

import torch
import torch.distributed as dist


def main(rank, world):
    dist.barrier()
    right = True
    for step in range(3):
        seen = torch.full((8,), 5, dtype=torch.int32 if (rank, step) == (2, 1) else torch.float32)
        dist.all_reduce(seen)  # FAULT
        right &= bool((seen == 5 * world).all())
    return right


CASE = {"world": 4, "kind": "dtype-mismatch", "culprits": [2]}
