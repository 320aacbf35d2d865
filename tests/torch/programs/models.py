"""Real PyTorch programs, each the twin of a schedule in test_models.py. A layer is one square matrix."""

import contextlib

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import pipelining
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.nn.functional import all_to_all_single
from torch.distributed.tensor import Shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint

BATCH = 4


class Exchange(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        dist.all_reduce(torch.zeros(3))
        return x.clone()

    @staticmethod
    def backward(ctx, grad):
        dist.all_reduce(torch.zeros(5))
        return grad


class Layer(nn.Module):
    def __init__(self, width, buffers=False, exchanges=False):
        super().__init__()
        self.weight = nn.Parameter(torch.eye(width))
        self.exchanges = exchanges
        if buffers:
            self.register_buffer("mean", torch.zeros(width))
            self.register_buffer("count", torch.zeros((), dtype=torch.int64))

    def forward(self, x):
        y = x @ self.weight
        return (Exchange.apply(y) if self.exchanges else y).tanh()


class Net(nn.Module):
    def __init__(self, layers, reentrant=None):
        super().__init__()
        self.layers = nn.ModuleList(layers)
        self.reentrant = reentrant

    def forward(self, x, skip=None):
        for index, layer in enumerate(self.layers):
            if index != skip:
                x = layer(x) if self.reentrant is None else checkpoint(layer, x, use_reentrant=self.reentrant)
        return x


def run_script(model, width, script):
    """Each word is a forward, and a backward if there is a graph. The words are those of a schedule's `forward`."""
    for words in script:
        skip = next((int(word[-1]) for word in words.split() if word.startswith("skip")), None)
        module = model.module if "unwrapped" in words else model
        model.train("eval" not in words)
        context = contextlib.nullcontext()
        if isinstance(model, DistributedDataParallel):
            context = model.no_sync() if "no_sync" in words else context
        else:
            model.set_requires_gradient_sync("no_sync" not in words)
        with context, torch.set_grad_enabled("no_grad" not in words):
            loss = module(torch.ones(BATCH, width, requires_grad=True), skip).sum()
            if loss.requires_grad and "alone" not in words:
                loss.backward()


def ddp(rank, world, width, options, scripts):
    layers = [Layer(width, options.pop(f"buffers{i}", False), options.pop(f"exchange{i}", False)) for i in range(5)]
    hook, joins = options.pop("comm_hook", None), options.pop("join", False)
    model = DistributedDataParallel(Net(layers, options.pop("reentrant", None)), **options)
    if hook:
        model.register_comm_hook(None, getattr(default_hooks, f"{hook}_compress_hook"))
    for _ in range(2 if joins else 1):
        with model.join() if joins else contextlib.nullcontext():
            run_script(model, width, scripts[rank % len(scripts)])
    if joins:
        run_script(model, width, ["no_grad"])


def delayed(rank, world):
    net = Net([Layer(16) for _ in range(5)])
    parameters = list(net.named_parameters())
    # With every parameter delayed, the constructor finds no device and ends too soon.
    net.frozen = nn.Parameter(torch.ones(1), requires_grad=False)
    model = DistributedDataParallel(
        net, delay_all_reduce_named_params=parameters, param_to_hook_all_reduce=net.layers[0].weight
    )
    model._lazy_init_ran = True
    dist.barrier()
    for _ in range(3):
        model(torch.ones(BATCH, 16)).sum().backward()
    dist.barrier()


def fsdp(rank, world, options, script):
    shape = (2, world // 2) if options.get("replicate") else (world,)
    mesh = init_device_mesh("cpu", shape, mesh_dim_names=("replicate", "shard")[-len(shape) :])
    dtypes = {key: getattr(torch, options[key]) for key in ("param_dtype", "reduce_dtype") if key in options}
    model = Net([Layer(16, exchanges=i == 2) for i in range(5)], options.get("reentrant"))
    layers = list(model.layers)
    for layer in layers:
        reshards = options.get("reshard_after_forward", True)
        fully_shard(layer, mesh=mesh, reshard_after_forward=reshards, mp_policy=MixedPrecisionPolicy(**dtypes))
    fully_shard(model, mesh=mesh)
    for index, layer in enumerate(layers):
        if "forward_prefetch" in options:
            layer.set_modules_to_forward_prefetch(layers[index + 1 :][: options["forward_prefetch"]])
        if "backward_prefetch" in options:
            layer.set_modules_to_backward_prefetch(layers[:index][::-1][: options["backward_prefetch"]])
    run_script(model, 16, script)


class FixedPoint(torch.autograd.Function):
    """Runs autograd.grad through an inner module in a loop, as an implicit layer does."""

    @staticmethod
    def forward(ctx, x, inner):
        with torch.enable_grad():
            ctx.x = x.detach().requires_grad_()
            ctx.y = inner(ctx.x)
        return ctx.y.detach()

    @staticmethod
    def backward(ctx, grad):
        for _ in range(3):
            (grad,) = torch.autograd.grad(ctx.y, ctx.x, grad, retain_graph=True)
        return grad, None


class Implicit(nn.Module):
    def forward(self, x):
        return FixedPoint.apply(x, Exchange.apply)


def nested_grad(rank, world):
    run_script(DistributedDataParallel(Net([Layer(512), Implicit(), Layer(512)])), 512, ["", ""])


def sync_batch_norm(rank, world):
    """The real autograd function, whose CUDA kernels are replaced by tensors of the right shapes."""
    torch.batch_norm_stats = lambda x, eps: (x.mean(0), x.std(0))
    torch.batch_norm_gather_stats_with_counts = lambda x, *rest: (x.mean(0), x.std(0))
    torch.batch_norm_elemt = lambda x, *rest: x.clone()
    torch.batch_norm_backward_reduce = lambda grad, *rest: tuple(grad.sum(0) for _ in range(4))
    torch.batch_norm_backward_elemt = lambda grad, *rest: grad

    class Normed(Layer):
        def forward(self, x):
            arguments = (None, None, None, None, 1e-5, 0.1, dist.group.WORLD, world)
            return nn.modules._functions.SyncBatchNorm.apply(super().forward(x), *arguments)

    model = DistributedDataParallel(Net([Normed(512) for _ in range(3)]))
    run_script(model, 512, ["", "", "no_grad"])


class Pair(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(16, 16, bias=False), nn.Linear(16, 16, bias=False))


def split_pair(pair, mesh, sequence_parallel):
    columns, rows = ({"input_layouts": Shard(0)}, {"output_layouts": Shard(0)}) if sequence_parallel else ({}, {})
    plan = {"0": ColwiseParallel(**columns), "1": RowwiseParallel(**rows)}
    return parallelize_module(pair, mesh, plan, src_data_rank=None)


def tensor_parallel(rank, world, sequence_parallel):
    mesh = init_device_mesh("cpu", (world,))
    model = Net([split_pair(Pair(), mesh, sequence_parallel) for _ in range(4)])
    model(torch.ones(BATCH // (world if sequence_parallel else 1), 16, requires_grad=True)).sum().backward()


class Experts(Layer):
    def forward(self, x):
        counts = torch.full((dist.get_world_size(),), BATCH // dist.get_world_size())
        received = torch.empty_like(counts)
        dist.all_to_all_single(received, counts)
        x = all_to_all_single(torch.empty_like(x), x, received.tolist(), counts.tolist())
        return all_to_all_single(torch.empty_like(x), super().forward(x), counts.tolist(), received.tolist())


def experts(rank, world):
    model = Net([Layer(16), Experts(16), Layer(16)])
    DistributedDataParallel._set_params_and_buffers_to_ignore_for_model(model, ["layers.1.weight"])
    run_script(DistributedDataParallel(model), 16, ["", ""])


def pipeline(rank, world, shape, schedule, chunks, microbatches, wrap):
    mesh = init_device_mesh("cpu", shape, mesh_dim_names=("pp", "dp", "tp"))
    ranks, stages = shape[0], []
    for index in range(mesh["pp"].get_local_rank(), ranks * chunks, ranks):
        layers = [split_pair(Pair(), mesh["tp"], False) if shape[2] > 1 else Layer(16) for _ in range(2)]
        module = nn.Sequential(*layers, Plain())
        if wrap == "fsdp":
            for part in [*layers, module]:
                fully_shard(part, mesh=mesh["dp"])
        elif wrap == "ddp":
            module = DistributedDataParallel(module, process_group=mesh["dp"].get_group())
        shapes = {"input_args": example(), "output_args": example(), "group": mesh["pp"].get_group()}
        gradients = {"input_grads": torch.ones(BATCH, 16), "output_grads": torch.ones(BATCH, 16)}
        stages.append(
            pipelining.PipelineStage(module, index, ranks * chunks, torch.device("cpu"), **shapes, **gradients)
        )
    kinds = {"gpipe": "ScheduleGPipe", "1f1b": "Schedule1F1B", "interleaved": "ScheduleInterleaved1F1B"}
    runner = getattr(pipelining, kinds[schedule])(
        stages if schedule == "interleaved" else stages[0], microbatches, loss_fn=lambda y, target: y.sum()
    )
    data = torch.ones(BATCH * microbatches, 16, requires_grad=True)
    for _ in range(2):
        runner.step(*([data] if stages[0].is_first else []), target=data.detach() if stages[-1].is_last else None)


class Plain(nn.Module):
    def forward(self, x):
        return x + 0


def example():
    return torch.ones(BATCH, 16, requires_grad=True)


def objects(rank, world):
    own = "x" * 100 * (rank + 1)
    dist.all_gather_object([None] * world, own)
    dist.gather_object(own, [None] * world if rank == 1 else None, dst=1)
    dist.broadcast_object_list(["x" * 100 * world if rank == 1 else None], src=1)
    dist.scatter_object_list([None], ["x" * 100 * (peer + 1) for peer in range(world)] if rank == 0 else None, src=0)
    if rank == 0:
        dist.send_object_list(["x" * 100 * world], dst=1)
    elif rank == 1:
        dist.recv_object_list([None], src=0)


def opposite_orders(rank, world, detail):
    dist.set_debug_level(dist.DebugLevel.DETAIL if detail else dist.DebugLevel.OFF)
    groups = [dist.new_group(), dist.new_group()]
    works = [dist.all_reduce(torch.ones(1), group=group, async_op=True) for group in groups[:: 1 - 2 * rank]]
    for work in works:
        work.wait()


def main(rank, world, name, *args):
    globals()[name](rank, world, *args)
    dist.destroy_process_group()
