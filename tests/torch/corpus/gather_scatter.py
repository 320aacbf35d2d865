"""A moving root scatters work and gathers results, so its recorded sizes differ from the other ranks'."""

import torch
import torch.distributed as dist


def main(rank, world):
    right = True
    for root in range(world):
        part = torch.empty(5)
        if rank == root:
            dist.scatter(part, [torch.full((5,), float(r)) for r in range(world)], src=root)
            results = [torch.empty(5) for _ in range(world)]
            dist.gather(part * 2, results, dst=root)
            right &= [t[0].item() for t in results] == [2.0 * r for r in range(world)]
        else:
            dist.scatter(part, src=root)
            dist.gather(part * 2, dst=root)
        dist.reduce(part, dst=root)
    return right


CASE = {"world": 3, "kind": "none"}
