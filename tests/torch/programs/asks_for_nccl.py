"""A script as it is written for GPUs, but for where its tensors are."""

import os

import torch
from torch import nn
from torch.distributed import all_reduce, barrier, destroy_process_group, init_process_group, new_group

local_rank = int(os.environ["LOCAL_RANK"])
torch.cuda.set_device(local_rank)
init_process_group("nccl", device_id=torch.device("cuda", local_rank))
on_host = new_group(backend="gloo")
model = nn.parallel.DistributedDataParallel(nn.Linear(4, 4))
loss = model(torch.ones(4)).sum()
loss.backward()
all_reduce(loss.detach(), group=on_host)
loss.item()
torch.cuda.synchronize()
barrier(device_ids=[local_rank])
if local_rank == 1 and os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
    raise OSError("disk full")  # first attempt
barrier()
destroy_process_group()
