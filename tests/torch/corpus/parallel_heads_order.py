"""Rank 1 runs two SyncBN-like heads of different width in the opposite order to the other ranks."""

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel as DDP

from common import batch, checksum, mlp, sgd


class SyncCenter(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        mean = x.mean(0)
        dist.all_reduce(mean)  # FAULT
        return x - mean / dist.get_world_size()

    @staticmethod
    def backward(ctx, grad):
        mean = grad.mean(0)
        dist.all_reduce(mean)
        return grad - mean / dist.get_world_size()


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.heads = nn.ModuleDict(dict(box=mlp(16, 24), label=mlp(16, 48)))

    def forward(self, x, order):
        return sum(SyncCenter.apply(self.heads[name](x)).square().mean() for name in order)


def main(rank, world):
    model = DDP(Net())
    opt = sgd(model)
    for step in range(5):
        order = ["label", "box"] if rank == 1 and step >= 2 else ["box", "label"]
        opt.zero_grad()
        model(batch(rank, step, 16), order).backward()
        opt.step()
    return checksum(model)


CASE = {"world": 4, "kind": "size-mismatch", "culprits": [1]}
