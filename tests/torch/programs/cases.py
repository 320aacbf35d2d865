"""Small jobs, each of which shows the recorder one thing. `main` runs the one that is named."""

import ctypes
import datetime
import os
import signal
import sys
import threading
import time

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook
from torch.nn.parallel import DistributedDataParallel


def every_operation(rank, world):
    odd = dist.new_group([1, 2], group_desc="odd")
    x = torch.ones(6, dtype=torch.int64)
    dist.all_reduce(x, dist.ReduceOp.MAX)
    dist.all_gather([x.clone() for _ in range(world)], x)
    dist.reduce_scatter(x, [x.clone() for _ in range(world)])
    dist.all_to_all_single(x.clone(), x)
    dist.gather(x, [x.clone() for _ in range(world)] if rank == 2 else None, dst=2)
    dist.scatter(x, [x.clone() for _ in range(world)] if rank == 0 else None, src=0)
    if rank:
        dist.broadcast(x, src=2, group=odd, async_op=True).wait()
        with torch.inference_mode():
            dist.reduce(torch.ones(2), dst=1, op=dist.ReduceOp.MIN, group=odd)
    ring = [dist.P2POp(dist.isend, x, (rank + 1) % world), dist.P2POp(dist.irecv, x.clone(), (rank - 1) % world)]
    for work in dist.batch_isend_irecv(ring):
        work.wait()
    if rank == 1:
        dist.recv(x)
    elif rank == 2:
        dist.send(x, 1)
    dist.monitored_barrier()
    dist.destroy_process_group()


def compiled(rank, world):
    @torch.compile(backend="eager", fullgraph=True)
    def whole(x):
        return functional.all_reduce(x * 2, "sum", dist.group.WORLD) + 1

    @torch.compile(backend="eager")
    def broken_up(x):
        x = x + 1
        dist.all_reduce(x, async_op=True).wait()
        return x * 2

    for _ in range(2):
        assert whole(torch.ones(3)).tolist() == [2 * world + 1] * 3
        assert broken_up(torch.ones(5)).tolist() == [4 * world] * 5


def train(rank, steps, pause=0.0, hook=None):
    model = DistributedDataParallel(nn.Linear(8, 8))
    if hook:
        model.register_comm_hook(None, hook)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(steps):
        time.sleep(pause)
        model(torch.ones(2, 8)).sum().backward()
        optimizer.step()


def slow_rank(rank, world):
    train(rank, 6, pause=0.2 if rank == 1 else 0.0)


def hook_on_uneven_batches(rank, world):
    train(rank, 2 + (rank == 0), hook=fp16_compress_hook)  # extra


def data_loader(rank, world):
    for batch in torch.utils.data.DataLoader(torch.ones(4, 2), batch_size=2, num_workers=1):
        dist.all_reduce(batch)


def two_threads(rank, world):
    """They start in opposite orders, which is sound on Gloo."""
    groups = [dist.new_group(), dist.new_group()]
    threads = [threading.Thread(target=dist.all_reduce, args=(torch.ones(2),), kwargs={"group": g}) for g in groups]
    for thread in threads[::-1] if rank else threads:
        thread.start()
        time.sleep(0.3)
    for thread in threads:
        thread.join()


def thread_shares_group(rank, world):
    saver = threading.Thread(target=dist.barrier, name="saver")
    saver.start()
    saver.join()
    dist.barrier()


def exchange(rank, world):
    works = [dist.isend(torch.ones(4), 1 - rank), dist.irecv(torch.empty(4), 1 - rank)]  # exchange
    for work in works:
        work.wait()


def batch_of_two(rank, world):
    if rank < 2:
        ring = [dist.P2POp(dist.isend, torch.ones(4), 1 - rank), dist.P2POp(dist.irecv, torch.empty(4), 1 - rank)]
        for work in dist.batch_isend_irecv(ring):  # first batch
            work.wait()


def crossed_tags(rank, world):
    post = dist.irecv if rank else dist.isend
    works = [post(torch.ones(4), 1 - rank, tag=tag) for tag in ((2, 1) if rank else (1, 2))]  # tags
    for work in works:
        work.wait()


def crossed_tags_then_stuck(rank, world):
    crossed_tags(rank, world)
    if rank:
        threading.Event().wait()  # stuck
    dist.barrier()


def reduce_ops_differ(rank, world):
    dist.all_reduce(torch.ones(2), dist.ReduceOp.MAX if rank == 1 else dist.ReduceOp.SUM)  # reduce op


def splits_disagree(rank, world):
    takes = [2, 1] if rank == 0 else [2, 2]
    dist.all_to_all_single(torch.empty(sum(takes)), torch.ones(4), takes, [2, 2])  # splits


def skips_new_group(rank, world):
    if rank != 1:
        dist.new_group([0, 1, 2])  # new group
    else:
        threading.Event().wait()


def raises(rank, world):
    dist.barrier()
    try:
        if rank == 1:
            raise ValueError('no "data"\nleft')  # raise
        dist.barrier()
    finally:
        dist.destroy_process_group()


def exits(rank, world):
    dist.barrier()
    if rank == 1:
        sys.exit(3)  # exit
    dist.barrier()


def segfaults(rank, world):
    dist.barrier()
    if rank == 1:
        ctypes.string_at(0)  # segfault
    dist.barrier()


def killed_while_others_compute(rank, world):
    dist.barrier()
    time.sleep(0.2)
    if rank == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(60)


def late(rank, world):
    group = dist.new_group(timeout=datetime.timedelta(seconds=30))
    dist.barrier(group)
    dist.distributed_c10d._set_pg_timeout(datetime.timedelta(seconds=0.5), group)
    time.sleep(1.5 * rank)
    try:
        dist.all_reduce(torch.ones(2), group=group)  # late
    except RuntimeError:
        time.sleep(2 - 2 * rank)


def bad_argument(rank, world):
    if rank:
        try:
            dist.all_gather([torch.ones(1), torch.ones(2)], torch.ones(2))
        except RuntimeError:
            print("refused")
    dist.barrier()


def starts_again(rank, world):
    dist.barrier()
    dist.destroy_process_group()
    dist.init_process_group("gloo", f"file://{os.environ['LOCKSTEP_RECORD_FOLDER']}.again", rank=rank, world_size=world)
    dist.all_reduce(torch.ones(2))
    dist.destroy_process_group()


def main(rank, world, name):
    globals()[name](rank, world)
