"""Two of four ranks also work in a subgroup."""

import torch
import torch.distributed as dist


def main(rank, world):
    pair = dist.new_group([0, 1], group_desc="embedding")
    for _ in range(12):
        if rank < 2:
            dist.all_reduce(torch.ones(6), group=pair)
        total = torch.ones(32)
        dist.all_reduce(total)
    return bool((total == world).all())


CASE = {"world": 4, "kind": "none"}
