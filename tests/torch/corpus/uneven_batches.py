"""Rank 3 has one batch more than the others, so nobody joins its last gradient all-reduce."""

from torch.nn.parallel import DistributedDataParallel as DDP

from common import batch, checksum, mlp, sgd


def main(rank, world):
    model = DDP(mlp(16, 32, 4))
    opt = sgd(model)
    for step in range(6 if rank == 3 else 5):
        opt.zero_grad()
        model(batch(rank, step, 16)).square().mean().backward()  # FAULT
        opt.step()
    return checksum(model)


CASE = {"world": 4, "kind": "missing-collective", "culprits": [3]}
