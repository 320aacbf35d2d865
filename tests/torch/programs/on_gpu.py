"""Small jobs on NCCL. `main` runs the one that is named."""

import os
import signal
import threading

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel


def ones(*shape):
    return torch.ones(*shape, device="cuda")


def network():
    return nn.Sequential(nn.Linear(64, 64), nn.BatchNorm1d(64), nn.Linear(64, 64)).cuda()


def train(model, steps):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(steps):
        loss = model(ones(8, 64)).sum()
        loss.backward()
        optimizer.step()
        loss.item()


def every_operation(rank, world):
    x = ones(4)
    dist.all_reduce(x)
    assert x.tolist() == [world] * 4
    dist.all_gather_into_tensor(ones(4 * world), x)
    dist.reduce_scatter_tensor(x, ones(4 * world))
    dist.all_to_all_single(ones(4), x)
    dist.broadcast(x, 1, async_op=True).wait()
    dist.gather(x, [ones(4) for _ in range(world)] if rank == 0 else None)
    ring = [dist.P2POp(dist.isend, x, 1 - rank), dist.P2POp(dist.irecv, ones(4), 1 - rank)]
    for work in dist.batch_isend_irecv(ring):
        work.wait()
    (dist.recv if rank else dist.send)(x, 1 - rank)
    dist.all_gather_object([None] * world, "text")
    dist.barrier()


def streams(rank, world):
    side, x = torch.cuda.Stream(), ones(4)
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        dist.all_reduce(x)
        reduced = side.record_event()
    torch.cuda.current_stream().wait_event(reduced)
    reduced.synchronize()
    side.synchronize()
    torch.cuda.synchronize()


def ddp(rank, world):
    train(DistributedDataParallel(nn.SyncBatchNorm.convert_sync_batchnorm(network())), 4)


def fsdp(rank, world):
    model, mesh = network(), init_device_mesh("cuda", (world,))
    for unit in (model[0], model[2], model):
        fully_shard(unit, mesh=mesh)
    train(model, 4)


def compiled_and_captured(rank, world):
    @torch.compile(backend="aot_eager", fullgraph=True)
    def whole(x):
        return functional.all_reduce(x * 2, "sum", dist.group.WORLD) + 1

    assert whole(ones(3)).tolist() == [2 * world + 1] * 3
    graph, x = torch.cuda.CUDAGraph(), ones(3)
    with torch.cuda.graph(graph):
        dist.all_reduce(x)
    graph.replay()
    assert x.tolist() == [world] * 3
    graph.reset()


def slow_gpu(rank, world):
    model = DistributedDataParallel(network())
    model.module[0].register_forward_hook(lambda *_: torch.cuda._sleep(400_000_000 * rank))
    train(model, 5)


def evaluates_alone(rank, world):
    model = DistributedDataParallel(network())
    train(model, 2)
    if rank == 0:
        with torch.no_grad():
            model(ones(8, 64)).sum().item()  # evaluates
    dist.barrier()


def loader_stuck(rank, world):
    model = DistributedDataParallel(network())
    train(model, 2)
    if rank == 1:
        threading.Event().wait()  # stuck
    train(model, 2)


def sends_first(rank, world):
    x = ones(1 << 26)
    dist.send(x, 1 - rank)  # sends
    dist.recv(x, 1 - rank)
    torch.cuda.synchronize()


def groups_cross(rank, world):
    groups = [dist.new_group(), dist.new_group()]
    for group in groups:
        dist.barrier(group)
    for group in groups[::-1] if rank else groups:
        dist.all_reduce(ones(4), group=group)  # crosses
    torch.cuda.synchronize()


def gpu_stalls(rank, world):
    x = ones(4)
    dist.all_reduce(x)
    torch.cuda._sleep(1)
    x.sum().item()
    torch.cuda._sleep(60_000_000_000 * rank)
    dist.all_reduce(x)  # stalls
    x.sum().item()


def killed(rank, world):
    dist.barrier()
    if rank == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    dist.barrier()


def stuck_before_barrier(rank, world):
    dist.barrier()
    if rank == 1:
        threading.Event().wait()  # never comes
    dist.barrier()


def main(rank, world, name):
    globals()[name](rank, world)
    dist.destroy_process_group()
