"""Rank 1 skips the backward pass of a NaN batch, runs one step out of phase, and reaches the closing barrier while
the others still reduce gradients."""

import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

from common import batch, checksum, mlp, sgd


def main(rank, world):
    model = DDP(mlp(16, 32, 4))
    opt = sgd(model)
    for step in range(7):
        x = batch(rank, step, 16)
        if (rank, step) == (1, 3):
            x[0, 0] = float("nan")
        opt.zero_grad()
        loss = model(x).square().mean()
        if loss.isfinite():
            loss.backward()  # FAULT
            opt.step()
    dist.barrier()
    return checksum(model)


CASE = {"world": 4, "kind": "op-mismatch", "culprits": [1]}
