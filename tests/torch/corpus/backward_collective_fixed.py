"""Every rank leaves the custom autograd function out in the same step, so the graphs agree."""

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel as DDP

from common import batch, checksum, mlp, sgd


class MeanGrad(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, grad):
        grad = grad.contiguous().clone()
        dist.all_reduce(grad)
        return grad / dist.get_world_size()


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = mlp(16, 32), mlp(32, 4)

    def forward(self, x, mix):
        hidden = self.body(x)
        return self.head(MeanGrad.apply(hidden) if mix else hidden)


def main(rank, world):
    model = DDP(Net(), bucket_cap_mb=0.0004)
    opt = sgd(model)
    for step in range(6):
        opt.zero_grad()
        mix = step != 3
        model(batch(rank, step, 16), mix).square().mean().backward()
        opt.step()
    return checksum(model)


CASE = {"world": 4, "kind": "none"}
