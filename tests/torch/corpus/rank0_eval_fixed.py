"""Rank 0 evaluates through model.module, which does not communicate."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

from common import batch, checksum, mlp, sgd


@torch.no_grad()
def evaluate(model):
    model.eval()
    score = model(batch(9, 0, 16)).mean()
    model.train()
    return score


def main(rank, world):
    model = DDP(mlp(16, 32, 4, norm=True))
    opt = sgd(model)
    for epoch in range(2):
        for step in range(3):
            opt.zero_grad()
            model(batch(rank, 3 * epoch + step, 16)).square().mean().backward()
            opt.step()
        if rank == 0:
            evaluate(model.module)
        dist.barrier()
    return checksum(model)


CASE = {"world": 4, "kind": "none"}
