"""DDP on Gloo, in which rank 1's data runs dry. examples/recording is a run of it, stopped once it hung."""

import queue

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

dist.init_process_group("gloo")
model = DistributedDataParallel(torch.nn.Linear(256, 256))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
batches: queue.Queue[torch.Tensor] = queue.Queue()
for _ in range(5 if dist.get_rank() == 1 else 8):
    batches.put(torch.randn(32, 256))

for _ in range(8):
    batch = batches.get()
    optimizer.zero_grad()
    model(batch).sum().backward()
    optimizer.step()
dist.destroy_process_group()
