"""FSDP2 trains three sharded layers on four ranks."""

from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

from common import batch, mlp, sgd


def main(rank, world):
    mesh = init_device_mesh("cpu", (world,))
    model = mlp(16, 32, 24, 4)
    for layer in model[::2]:
        fully_shard(layer, mesh=mesh)
    fully_shard(model, mesh=mesh)
    opt = sgd(model)
    for step in range(3):
        opt.zero_grad()
        model(batch(rank, step, 16)).square().mean().backward()
        opt.step()
    return sum(p.full_tensor().abs().sum().item() for p in model.parameters())


CASE = {"world": 4, "kind": "none"}
