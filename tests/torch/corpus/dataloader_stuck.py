"""Rank 1 waits forever for a batch and never reaches the gradient all-reduce of step 4."""

import queue

from torch.nn.parallel import DistributedDataParallel as DDP

from common import batch, checksum, mlp, sgd


def main(rank, world):
    model = DDP(mlp(16, 32, 4))
    opt = sgd(model)
    ready = queue.Queue()
    for step in range(4 if rank == 1 else 6):
        ready.put(batch(rank, step, 16))
    for _ in range(6):
        x = ready.get()  # FAULT
        opt.zero_grad()
        model(x).square().mean().backward()
        opt.step()
    return checksum(model)


CASE = {"world": 4, "kind": "missing-collective", "culprits": [1]}
