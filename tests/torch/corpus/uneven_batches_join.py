"""The ranks have 3, 4 and 6 batches, and Join stands in for those that have run out."""

from torch.distributed.algorithms.join import Join
from torch.nn.parallel import DistributedDataParallel as DDP

from common import batch, checksum, mlp, sgd


def main(rank, world):
    model = DDP(mlp(16, 32, 4))
    opt = sgd(model)
    with Join([model]):
        for step in range((3, 4, 6)[rank]):
            opt.zero_grad()
            model(batch(rank, step, 16)).square().mean().backward()
            opt.step()
    return checksum(model)


CASE = {"world": 3, "kind": "none"}
