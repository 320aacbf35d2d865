"""A correct DDP run in which the ranks take turns at being slow."""

import time

from torch.nn.parallel import DistributedDataParallel as DDP

from common import batch, checksum, mlp, sgd


def main(rank, world):
    model = DDP(mlp(16, 32, 4))
    opt = sgd(model)
    for step in range(24):
        time.sleep(0.03 if rank == step % world else 0)
        opt.zero_grad()
        model(batch(rank, step, 16)).square().mean().backward()
        opt.step()
    return checksum(model)


CASE = {"world": 4, "kind": "none"}
