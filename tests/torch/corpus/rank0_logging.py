"""Rank 0 alone all-reduces the loss for logging, and that call meets the others' next gradient bucket."""

import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

from common import batch, checksum, mlp, sgd


def main(rank, world):
    model = DDP(mlp(16, 32, 4))
    opt = sgd(model)
    for step in range(6):
        opt.zero_grad()
        loss = model(batch(rank, step, 16)).square().mean()
        loss.backward()
        opt.step()
        if rank == 0 and step == 3:
            dist.all_reduce(loss.detach())  # FAULT
    return checksum(model)


CASE = {"world": 4, "kind": "size-mismatch", "culprits": [0]}
