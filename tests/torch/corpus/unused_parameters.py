"""In step 3 rank 2 does not use one branch of the model, so DDP never reduces its bucket and raises in the next
forward pass."""

from torch import nn
from torch.nn.parallel import DistributedDataParallel as DDP

from common import batch, checksum, mlp, sgd


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.main, self.aux = mlp(16, 32, 4), mlp(16, 4)

    def forward(self, x, use_aux):
        return self.main(x) + self.aux(x) if use_aux else self.main(x)


def main(rank, world):
    model = DDP(Net())
    opt = sgd(model)
    for step in range(6):
        opt.zero_grad()
        use_aux = (rank, step) != (2, 3)
        model(batch(rank, step, 16), use_aux).square().mean().backward()  # FAULT
        opt.step()
    return checksum(model)


CASE = {"world": 3, "kind": "missing-collective", "culprits": [2]}
