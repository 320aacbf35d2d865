"""A three-stage pipeline passes activations and gradients with send and recv, and all-reduces a norm in each step."""

import torch
import torch.distributed as dist

from common import batch, mlp


def main(rank, world):
    stage = mlp(16, 16)
    for step in range(3):
        for micro in range(2):
            x = batch(0, 2 * step + micro, 16)
            if rank > 0:
                dist.recv(x, rank - 1)
            y = stage(x.requires_grad_())
            grad = torch.ones_like(y)
            if rank < world - 1:
                dist.send(y.detach(), rank + 1)
                dist.recv(grad, rank + 1)
            y.backward(grad)
            if rank > 0:
                dist.send(x.grad, rank - 1)
        norm = sum(p.grad.square().sum() for p in stage.parameters())
        dist.all_reduce(norm)
    return norm.item()


CASE = {"world": 3, "kind": "none"}
