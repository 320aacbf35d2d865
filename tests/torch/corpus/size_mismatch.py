"""Rank 3 sizes its class histogram from its own labels and all-reduces 8 counts where the others have 12."""

import torch
import torch.distributed as dist


def main(rank, world):
    for step in range(4):
        top = 8 if (rank, step) == (3, 2) else 12
        counts = torch.bincount(torch.arange(48) % top)
        dist.all_reduce(counts)  # FAULT
    return counts.sum().item() == 48 * world


CASE = {"world": 4, "kind": "size-mismatch", "culprits": [3]}
