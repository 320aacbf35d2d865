"""Ranks 1 and 2 both receive before they send, while ranks 0 and 3 exchange correctly and go on to an all-reduce."""

import torch
import torch.distributed as dist


def main(rank, world):
    halo, ghost = torch.full((8,), float(rank)), torch.empty(8)
    dist.all_reduce(halo.clone())
    peer = world - 1 - rank
    if rank == 0:
        dist.send(halo, peer)
        dist.recv(ghost, peer)
    else:
        dist.recv(ghost, peer)  # FAULT
        dist.send(halo, peer)
    dist.all_reduce(ghost)


CASE = {"world": 4, "kind": "p2p-unmatched", "culprits": [1, 2]}
