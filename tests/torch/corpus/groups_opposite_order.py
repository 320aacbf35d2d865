"""Ranks 1 and 2 belong to two subgroups and enter them in opposite order."""

import torch
import torch.distributed as dist


def main(rank, world):
    left = dist.new_group([0, 1, 2], group_desc="left")
    right = dist.new_group([1, 2, 3], group_desc="right")
    mine = [[left], [left, right], [left, right], [right]][rank]
    for group in mine:
        dist.broadcast(torch.zeros(4), src=1, group=group)
    for group in mine[::-1] if rank == 2 else mine:
        dist.all_reduce(torch.ones(16), group=group)  # FAULT
    dist.barrier()


CASE = {"world": 4, "kind": "cycle", "culprits": []}
