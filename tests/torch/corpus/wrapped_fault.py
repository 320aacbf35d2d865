"""Late in a run with two groups, rank 3 calls a barrier where the others all-reduce."""

import torch
import torch.distributed as dist


def main(rank, world):
    pair = dist.new_group([0, 1], group_desc="embedding")
    for step in range(40):
        if rank < 2:
            dist.all_reduce(torch.ones(6), group=pair)
            dist.broadcast(torch.ones(2), src=0, group=pair)
        if (rank, step) == (3, 33):
            dist.barrier()  # FAULT
        dist.all_reduce(torch.ones(32))


CASE = {"world": 4, "kind": "op-mismatch", "culprits": [3]}
