"""Rank 2 is killed in step 3."""

import os
import signal
import time

from torch.nn.parallel import DistributedDataParallel as DDP

from common import batch, checksum, mlp, sgd


def main(rank, world):
    model = DDP(mlp(16, 32, 4))
    opt = sgd(model)
    for step in range(6):
        if (rank, step) == (2, 3):
            time.sleep(0.5)
            os.kill(os.getpid(), signal.SIGKILL)  # FAULT
        opt.zero_grad()
        model(batch(rank, step, 16)).square().mean().backward()
        opt.step()
    return checksum(model)


CASE = {"world": 4, "kind": "missing-rank", "culprits": [2]}
