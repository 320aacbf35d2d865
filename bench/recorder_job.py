"""Trains a stack of transformer layers under DDP or FSDP2. Rank 0 prints each step's seconds as JSON."""

import argparse
import json
import time

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

WARM_UP_STEPS = 4


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("wrapper", choices=["ddp", "fsdp"])
    parser.add_argument("--device", default="cpu")
    for name in ("layers", "width", "tokens", "steps"):
        parser.add_argument(f"--{name}", type=int, required=True)
    options = parser.parse_args()

    dist.init_process_group("gloo" if options.device == "cpu" else "nccl")
    layers = [nn.TransformerEncoderLayer(options.width, 4, 4 * options.width, 0.0) for _ in range(options.layers)]
    model: nn.Module = nn.Sequential(*layers).to(options.device)
    if options.wrapper == "ddp":
        model = DistributedDataParallel(model)
    else:
        mesh = init_device_mesh(options.device, (dist.get_world_size(),))
        for unit in [*layers, model]:
            fully_shard(unit, mesh=mesh)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    batch = torch.randn(64, options.tokens // 64, options.width, device=options.device)

    steps = []
    for _ in range(WARM_UP_STEPS + options.steps):
        began = time.perf_counter()
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        dist.all_reduce(loss.detach())
        loss.item()
        steps.append(time.perf_counter() - began)
    if dist.get_rank() == 0:
        print(json.dumps(steps[WARM_UP_STEPS:]))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
