"""Tokens are routed with uneven all-to-all splits, so input and output sizes differ on every rank."""

import torch
import torch.distributed as dist


def main(rank, world):
    right = True
    for step in range(3):
        give = torch.tensor([(rank * 2 + peer * peer + step) % 5 for peer in range(world)])
        take = torch.empty_like(give)
        dist.all_to_all_single(take, give)
        tokens = torch.full((int(give.sum()), 4), float(rank))
        routed = torch.empty(int(take.sum()), 4)
        dist.all_to_all_single(routed, tokens, take.tolist(), give.tolist())
        right &= torch.equal(routed[:, 0], torch.arange(world).float().repeat_interleave(take))
    return right


CASE = {"world": 4, "kind": "none"}
