"""Four ranks form a 2x2 grid, and the two rows do different amounts of work between column all-reduces."""

import torch
import torch.distributed as dist


def main(rank, world):
    rows = [dist.new_group(r, group_desc="row") for r in ([0, 1], [2, 3])]
    columns = [dist.new_group(r, group_desc="column") for r in ([0, 2], [1, 3])]
    for _ in range(3):
        for _ in range(1 + 2 * (rank // 2)):
            dist.all_reduce(torch.ones(8 + 8 * (rank // 2)), group=rows[rank // 2])
        total = torch.ones(20)
        dist.all_reduce(total, group=columns[rank % 2])
    dist.barrier()
    return bool((total == 2).all())


CASE = {"world": 4, "kind": "none"}
