"""Rank 1 runs two SyncBN-like heads of equal width in the opposite order, so one head's statistics are summed with
the other's."""

import torch
import torch.distributed as dist

from common import batch, mlp


def sync_mean(x):
    mean = x.detach().mean(0)
    dist.all_reduce(mean)
    return mean / dist.get_world_size()


def main(rank, world):
    box, label = mlp(16, 24), mlp(16, 8, 24)
    right = True
    for step in range(3):
        x = batch(rank, step, 16)
        todo = ["label", "box"] if rank == 1 else ["box", "label"]
        for name in todo:
            if name == "box":
                box_mean = sync_mean(box(x))
            else:
                sync_mean(label(x))  # FAULT
        everyone = torch.cat([batch(r, step, 16) for r in range(world)])
        right &= torch.allclose(box_mean, box(everyone).mean(0), atol=1e-5)
    return right


CASE = {"world": 4, "kind": "op-mismatch", "culprits": [1]}
