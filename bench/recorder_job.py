"""Transformer layers under DDP or FSDP2, or bare all-reduces.

Each rank runs a step for each byte that it reads from standard input, and prints the step's wall and CPU seconds.
"""

import argparse
import os
import time
from collections.abc import Callable

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel


def training(options: argparse.Namespace) -> Callable[[], None]:
    layers = [nn.TransformerEncoderLayer(options.width, 4, 4 * options.width, 0.0) for _ in range(options.layers)]
    model: nn.Module = nn.Sequential(*layers).to(options.device)
    if options.job == "ddp":
        model = DistributedDataParallel(model)
    else:
        mesh = init_device_mesh(options.device, (dist.get_world_size(),))
        for unit in [*layers, model]:
            fully_shard(unit, mesh=mesh)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    batch = torch.randn(64, options.tokens // 64, options.width, device=options.device)

    def step() -> None:
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        dist.all_reduce(loss.detach())
        loss.item()

    return step


def bare_calls(options: argparse.Namespace) -> Callable[[], None]:
    value = torch.zeros(1, device=options.device)

    def step() -> None:
        for _ in range(options.calls):
            dist.all_reduce(value, async_op=True).wait()
        value.item()

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["ddp", "fsdp", "bare"])
    parser.add_argument("--device", default="cpu")
    for name in ("layers", "width", "tokens", "calls"):
        parser.add_argument(f"--{name}", type=int, required=True)
    options = parser.parse_args()

    if options.device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("gloo" if options.device == "cpu" else "nccl")
    step = bare_calls(options) if options.job == "bare" else training(options)
    while os.read(0, 1):
        wall, cpu = time.perf_counter(), time.process_time()
        step()
        os.write(1, f"[{time.perf_counter() - wall}, {time.process_time() - cpu}]\n".encode())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
