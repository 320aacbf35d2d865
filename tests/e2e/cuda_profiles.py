"""A tiny model of a multi-rank CUDA job that writes Kineto profiles and knows their true figures.

Running it again under other scales gives the truth for a prediction made from the first run's profiles. It shares
no logic with lockstep. Times are whole nanoseconds inside, and microseconds in the files and figures.
"""

import gzip
import json
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

LAYOUTS = ("cuda", "old-cuda", "rocm")
TIMESTAMPS = ("integer-epoch", "decimal-epoch", "relative")

BASE_PERIOD_NS = 7_889_238 * 10**9  # Kineto floors its clock to this for baseTimeNanoseconds
START_NS = 220 * BASE_PERIOD_NS + 10**9  # just past a boundary, so a clock that is behind gets another base
LAUNCH_NS = 5000
COPY_NS = 3000
BUFFERED_BYTES = 1 << 20
LAYERS = 8
MICROBATCHES = 4

Interval = tuple[int, int]


@dataclass(frozen=True)
class Config:
    """The job and how it is recorded. Mappings are by rank."""

    world: int = 4
    steps: int = 3
    compute_scale: Mapping[int, float] = field(default_factory=dict)
    cpu_scale: Mapping[int, float] = field(default_factory=dict)
    comm_scale: float = 1.0
    jitter: float = 0.05  # each duration is drawn within this fraction of its mean, alike under every scale
    seed: int = 1
    sync: str = "copy"  # a step ends in a blocking "copy", a "stream" sync, or "none"
    start_delay_us: Mapping[int, int] = field(default_factory=dict)
    clock_offset_us: Mapping[int, int] = field(default_factory=dict)
    first_step: Mapping[int, int] = field(default_factory=dict)  # where a rank's file begins
    layout: str = "cuda"
    timestamps: str = "relative"
    gzip: bool = False
    bucket_cap: int = 25 << 20
    shapes: bool = True  # record_shapes
    bucket_view: bool = False  # gradient_as_bucket_view


@dataclass
class Event:
    cat: str
    name: str
    tid: int  # a thread or a stream
    start: int
    end: int
    step: int
    args: dict[str, Any]
    waited: int = 0

    @property
    def on_gpu(self) -> bool:
        return self.cat in ("kernel", "gpu_memcpy", "gpu_user_annotation")


@dataclass(frozen=True)
class Figures:
    """One rank's true figures, over the part of the run that its file covers."""

    gpu_span_us: float
    compute_us: float
    comm_us: float
    overlapped_comm_us: float
    exposed_comm_us: float
    wait_us: float
    steps_us: list[float]


class Rank:
    """A process and its GPU. One host clock serves both threads, since each sleeps while the other runs."""

    def __init__(self, config: Config, rank: int) -> None:
        self.config, self.rank = config, rank
        self.random = random.Random(1000 * config.seed + rank)
        self.cpu_scale = config.cpu_scale.get(rank, 1.0)
        self.rocm = config.layout == "rocm"
        self.pid = self.thread = 4000 + 100 * rank
        self.compute_stream = 0 if self.rocm else 7
        self.device = rank + 2 if self.rocm else rank % 8
        self.now = _ns(config, config.start_delay_us.get(rank, 0) * self.cpu_scale)
        self.free: dict[int, int] = {self.compute_stream: 0}  # when each stream can start its next work
        self.events: list[Event] = []
        self.step = 0
        self.correlation = 100 + 17 * rank
        self.external_id = 0

    def draw(self, us: float) -> int:
        return _ns(self.config, us * self.random.uniform(1 - self.config.jitter, 1 + self.config.jitter))

    def cpu(self, us: float) -> None:
        self.now += self.draw(us * self.cpu_scale)

    def open(self, cat: str, name: str, args: Mapping[str, Any] | None = None) -> Event:
        """Starts a host event, whose `end` the caller sets."""
        self.external_id += 1
        event = Event(cat, name, self.thread, self.now, self.now, self.step, {"External id": self.external_id})
        event.args.update(args or {})
        self.events.append(event)
        return event

    @contextmanager
    def scope(self, cat: str, name: str, args: Mapping[str, Any] | None = None) -> Iterator[Event]:
        event = self.open(cat, name, args)
        yield event
        event.end = self.now

    def call(self, name: str, ns: int = 1000) -> Event:
        """A runtime call."""
        self.correlation += 1
        external_id = self.correlation if self.config.layout == "old-cuda" else self.external_id
        args = {"External id": external_id, "correlation": self.correlation}
        name = ("hip" if self.rocm else "cuda") + name
        ns = round(ns * self.cpu_scale)
        self.events.append(Event("cuda_runtime", name, self.thread, self.now, self.now + ns, self.step, args))
        self.now += ns
        return self.events[-1]

    def block(self, call: Event, until: int) -> None:
        self.now = call.end = max(call.end, until) + 1000

    def enqueue(self, launch: Event, cat: str, name: str, stream: int, ns: int) -> Event:
        start = max(launch.end, self.free.get(stream, 0))
        self.free[stream] = start + ns
        args = {**launch.args, "device": self.device, "stream": stream}
        self.events.append(Event(cat, name, stream, start, start + ns, self.step, args))
        return self.events[-1]

    def compute(self, op: str, host_us: float, gpu_us: float) -> None:
        with self.scope("cpu_op", op):
            self.cpu(host_us)
            ns = self.draw(gpu_us * self.config.compute_scale.get(self.rank, 1.0))
            self.enqueue(self.call("LaunchKernel", LAUNCH_NS), "kernel", "gemm_128x128", self.compute_stream, ns)

    def copy(self, direction: str, call: str = "MemcpyAsync") -> None:
        with self.scope("cpu_op", "aten::copy_"):
            launch = self.call(call, LAUNCH_NS)
            copy = self.enqueue(launch, "gpu_memcpy", f"Memcpy {direction}", self.compute_stream, COPY_NS)
            copy.args["bytes"] = 4096
            if direction.startswith("DtoH"):
                self.block(launch, copy.end)

    def record_event(self) -> None:
        if self.config.layout == "cuda":  # the other layouts leave these calls out
            self.call("EventRecord")

    def launch_nccl(self, op: str, stream: int, elements: int, peer: int | None = None) -> Event:
        """Issues "all_reduce", "send" or "recv". The kernel has no length until it meets its peers."""
        c10d, label, kernel_name = {
            "all_reduce": ("allreduce_", "all_reduce", "AllReduce_Sum_f32_RING_LL"),
            "send": ("send", f"send {self.rank}->{peer}", "SendRecv"),
            "recv": ("recv_", f"recv {self.rank}<-{peer}", "SendRecv"),
        }[op]
        name, launch = {
            "cuda": (f"ncclDevKernel_{kernel_name}(ncclDevKernelArgsStorage<4096ul>)", "LaunchKernelExC"),
            "old-cuda": (f"ncclKernel_{kernel_name}(ncclDevComm*, unsigned long, ncclWork*)", "LaunchKernel"),
            "rocm": ("ncclDevKernel_Generic(ncclDevComm*, channelMasks, ncclWork*)", "ExtLaunchKernel"),
        }[self.config.layout]
        args = {} if self.config.layout == "old-cuda" else self.collective_args(op, elements, peer)
        with self.scope("cpu_op", f"c10d::{c10d}"), self.scope("cpu_op", "record_param_comms", args) as parent:
            self.cpu(20)
            self.record_event()
            self.call("StreamWaitEvent")
            self.free[stream] = max(self.free.get(stream, 0), self.free[self.compute_stream])
            with self.scope("user_annotation", f"nccl:{label}", {"Input Dims": [[elements]], "Input type": ["float"]}):
                self.nccl_internal_wait()
                call = self.call(launch, LAUNCH_NS)
                if args:
                    call.args["External id"] = parent.args["External id"]
                kernel = self.enqueue(call, "kernel", name, stream, 0)
                kernel.args.update(args)
                self.nccl_internal_wait()
                self.cpu(10)
            self.record_event()
        return kernel

    def nccl_internal_wait(self) -> None:
        """NCCL orders its own streams around a launch. These waits do not hold up compute."""
        if not self.rocm:
            self.record_event()
            self.call("StreamWaitEvent")

    def collective_args(self, op: str, elements: int, peer: int | None) -> dict[str, Any]:
        return {
            "Collective name": op.replace("_", ""),
            "In msg nelems": elements,
            "Out msg nelems": elements,
            "dtype": "Float",
            "Group size": self.config.world,
            "In split size": "[]",
            "Out split size": "[]",
            "Process Group Name": "0",
            "Process Group Description": "default_pg",
            "Process Group Ranks": str(list(range(self.config.world))),
            **({} if peer is None else {"Dst Rank" if op == "send" else "Src Rank": peer}),
        }

    def finish(self, kernel: Event, peers_ready: int, transfer_ns: int) -> None:
        kernel.waited = max(0, peers_ready - kernel.start)
        kernel.end = self.free[kernel.tid] = kernel.start + kernel.waited + transfer_ns
        if self.config.layout == "cuda":  # a copy on the GPU's row, which must not be counted again
            label = next(event.name for event in reversed(self.events) if event.name.startswith("nccl:"))
            self.events.append(Event("gpu_user_annotation", label, kernel.tid, kernel.start, kernel.end, self.step, {}))

    def wait(self, kernel: Event) -> None:
        """Work.wait(): the compute stream waits and the host goes on."""
        self.cpu(10)
        self.call("StreamWaitEvent")
        self.free[self.compute_stream] = max(self.free[self.compute_stream], kernel.end)

    def read_loss(self) -> None:
        if self.config.sync == "copy" and self.rocm:
            self.copy("DtoH (Device -> Host)", "MemcpyWithStream")
        elif self.config.sync == "copy":
            self.copy("DtoH (Device -> Pageable)")
            self.call("StreamSynchronize")
        elif self.config.sync == "stream":
            self.block(self.call("StreamSynchronize"), self.free[self.compute_stream])

    def window(self) -> list[Event]:
        return [event for event in self.events if event.step >= self.config.first_step.get(self.rank, 0)]

    def figures(self) -> Figures:
        events = self.window()
        gpu = [e for e in events if e.cat in ("kernel", "gpu_memcpy")]
        comm = [(e.start, e.end) for e in gpu if e.name.startswith("nccl")]
        compute = [(e.start, e.end) for e in gpu if e.cat == "kernel" and not e.name.startswith("nccl")]
        overlapped = _union(comm) + _union(compute) - _union(comm + compute)
        return Figures(
            gpu_span_us=(max(e.end for e in gpu) - min(e.start for e in gpu)) / 1000,
            compute_us=_union(compute) / 1000,
            comm_us=_union(comm) / 1000,
            overlapped_comm_us=overlapped / 1000,
            exposed_comm_us=(_union(comm) - overlapped) / 1000,
            wait_us=sum(e.waited for e in gpu) / 1000,
            steps_us=[(e.end - e.start) / 1000 for e in events if e.name.startswith("ProfilerStep#")],
        )

    def kineto(self) -> str:
        config = self.config
        clock = START_NS + 1000 * config.clock_offset_us.get(self.rank, 0)
        base = clock - clock % BASE_PERIOD_NS if config.timestamps == "relative" else 0

        def micros(ns: int) -> str:  # as text, because an epoch with decimals does not fit a float
            return str(ns // 1000) if config.timestamps == "integer-epoch" else f"{ns // 1000}.{ns % 1000:03}"

        rows = [json.dumps({"ph": "M", "name": "process_name", "pid": self.pid, "tid": 0, "args": {"name": "python"}})]
        for e in sorted(self.window(), key=lambda e: e.cat):  # real files are not in time order either
            row = {"ph": "X", "cat": e.cat, "name": e.name, "pid": self.device if e.on_gpu else self.pid, "tid": e.tid}
            times = f'"ts": {micros(clock - base + e.start)}, "dur": {micros(e.end - e.start)}'
            rows.append(f'{json.dumps(row)[:-1]}, {times}, "args": {json.dumps(e.args)}}}')
        info: dict[str, Any] = {"backend": "nccl", "rank": self.rank, "world_size": config.world}
        if config.layout != "old-cuda":
            everyone = list(range(config.world))
            info["pg_config"] = [{"pg_name": "0", "pg_desc": "default_pg", "pg_size": config.world, "ranks": everyone}]
        head = f'"schemaVersion": 1, "distributedInfo": {json.dumps(info)}'
        tail = '"displayTimeUnit": "ms"' + (f', "baseTimeNanoseconds": {base}' if base else "")
        return "{" + head + ', "traceEvents": [\n' + ",\n".join(rows) + "\n], " + tail + "}\n"


class Run:
    """One run of a job: the truth, and the profiles that it would leave."""

    def __init__(self, config: Config) -> None:
        assert config.layout in LAYOUTS
        assert config.timestamps in TIMESTAMPS
        self.config = config
        self.ranks = [Rank(config, rank) for rank in range(config.world)]

    def figures(self) -> list[Figures]:
        return [rank.figures() for rank in self.ranks]

    def total_us(self) -> float:
        events = [event for rank in self.ranks for event in rank.window()]
        return (max(event.end for event in events) - min(event.start for event in events)) / 1000

    def write(self, folder: Path, missing: Sequence[int] = ()) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        for rank in self.ranks:
            if rank.rank in missing:
                continue
            # The names sort against the ranks: a reader must take the rank from inside the file.
            name, data = f"worker_{9000 - rank.rank}.pt.trace.json", rank.kineto().encode()
            if self.config.gzip:
                name, data = f"{name}.gz", gzip.compress(data, mtime=0)
            (folder / name).write_bytes(data)
        return folder

    def steps(self) -> Iterator[int]:
        """Surrounds the caller's forward and backward passes with the rest of each step."""
        for step in range(self.config.steps):
            marks = []
            for rank in self.ranks:
                rank.step = step
                marks.append(rank.open("user_annotation", f"ProfilerStep#{step + 5}"))
                with rank.scope("user_annotation", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"):
                    rank.cpu(1500)
            yield step
            for rank, mark in zip(self.ranks, marks, strict=True):
                with rank.scope("user_annotation", "Optimizer.step#SGD.step"):
                    rank.compute("aten::_foreach_add_", 300, 500)
                rank.read_loss()
                rank.cpu(100)
                mark.end = rank.now
        for rank in self.ranks:  # the profiler drains the GPU when it stops
            rank.block(rank.call("DeviceSynchronize"), max(rank.free.values()))

    def all_reduce(self, elements: int, transfer_us: float) -> list[Event]:
        kernels = [rank.launch_nccl("all_reduce", 20, elements) for rank in self.ranks]
        transfer = self.ranks[0].draw(transfer_us * self.config.comm_scale)
        for rank, kernel in zip(self.ranks, kernels, strict=True):
            rank.finish(kernel, max(other.start for other in kernels), transfer)
        return kernels

    def transfer(self, source: Rank, target: Rank, size: int, transfer_us: float) -> None:
        """A blocking send and its receive, on the pair's own stream."""
        send = source.launch_nccl("send", 24, size // 4, target.rank)
        recv = target.launch_nccl("recv", 24, size // 4, source.rank)
        transfer = source.draw(transfer_us * self.config.comm_scale)
        source.finish(send, send.start if size <= BUFFERED_BYTES else recv.start, transfer)
        target.finish(recv, send.start, transfer)
        source.wait(send)
        target.wait(recv)


def ddp(config: Config) -> Run:
    """Data-parallel training. It is bound by the GPU, but halving compute or doubling host time changes that."""
    run = Run(config)
    for _ in run.steps():
        for rank in run.ranks:
            for _ in range(LAYERS):
                rank.compute("aten::addmm", 250, 400)
            rank.cpu(50)
            rank.thread = rank.pid + 50  # backward runs on the autograd thread
        buckets = []
        for bucket in range(LAYERS // 2):
            for rank in run.ranks:
                for _ in range(2):
                    rank.compute("autograd::engine::evaluate_function: AddmmBackward0", 500, 800)
            buckets.append(run.all_reduce((4 + bucket) << 20, 600 + 100 * bucket))
        for rank in run.ranks:
            for kernels in buckets:
                rank.wait(kernels[rank.rank])
                rank.copy("DtoD (Device -> Device)")
            rank.thread = rank.pid
            rank.cpu(50)
    return run


GRADIENTS = [n << 18 for n in (16, 1, 8, 8, 2, 12, 4, 4, 6, 1, 3, 9)]  # elements, in the order of the backward pass
BUS_BYTES_PER_US = 10_000


def wrapped_ddp(config: Config) -> Run:
    """A job under DistributedDataParallel, whose hooks fill buckets. Its link is slow, and costs a ring's traffic."""
    run = Run(config)
    for _ in run.steps():
        for rank in run.ranks:
            with rank.scope("user_annotation", "DistributedDataParallel.forward"):
                for _ in GRADIENTS:
                    rank.compute("aten::addmm", 100, 400)
            rank.thread = rank.pid + 50
        buckets = []
        held = []
        for index, elements in enumerate(GRADIENTS):
            shape = {"Input Dims": [[elements]], "Input type": ["float"]} if config.shapes else {}
            hooks = []
            for rank in run.ranks:
                rank.compute("autograd::engine::evaluate_function: AddmmBackward0", 150, 900)
                hooks.append(
                    rank.open("cpu_op", "autograd::engine::evaluate_function: torch::autograd::AccumulateGrad")
                )
                with rank.scope("cpu_op", "torch::autograd::AccumulateGrad", shape):
                    rank.cpu(10)
                rank.compute("torch::distributed::reducer::mul_out", 20, 20)
            held.append(elements)
            if 4 * sum(held) >= config.bucket_cap or index + 1 == len(GRADIENTS):
                buckets.append((len(held), _reduce_bucket(run, sum(held))))
                held = []
            for rank, hook in zip(run.ranks, hooks, strict=True):
                rank.cpu(5)
                hook.end = rank.now
        for rank in run.ranks:
            for gradients, kernels in buckets:
                if kernels:
                    rank.wait(kernels[rank.rank])
                for _ in range(0 if config.bucket_view else gradients):
                    with rank.scope("cpu_op", "torch.distributed.ddp.reducer::copy_bucket_to_grad"):
                        rank.copy("DtoD (Device -> Device)")
            rank.thread = rank.pid
            rank.cpu(50)
    return run


def _reduce_bucket(run: Run, elements: int) -> list[Event]:
    world = run.config.world
    if world > 1:
        return run.all_reduce(elements, 4 * elements * 2 * (world - 1) / world / BUS_BYTES_PER_US)
    with run.ranks[0].scope("cpu_op", "c10d::allreduce_", {"Input Dims": [[[elements]]], "Input type": ["TensorList"]}):
        run.ranks[0].cpu(40)  # NCCL launches nothing
    return []


def pipeline(config: Config, *, buffered: bool = False) -> Run:
    """Two stages under GPipe. Messages either surely fit NCCL's buffers or surely do not."""
    assert config.world == 2
    size, transfer_us = (BUFFERED_BYTES // 2, 100) if buffered else (1 << 30, 4000)
    run = Run(config)
    first, last = run.ranks
    for _ in run.steps():
        for source, target, source_us, target_us in ((first, last, 5000, 7000), (last, first, 12000, 9000)):
            for _ in range(MICROBATCHES):
                source.compute("aten::mm", 1000, source_us)
                run.transfer(source, target, size, transfer_us)
                target.compute("aten::mm", 1000, target_us)
        for rank, kernel in zip(run.ranks, run.all_reduce(1, 50), strict=True):  # the gradients' norm
            rank.wait(kernel)
    return run


def _ns(config: Config, us: float) -> int:
    """Rounds to what the file can hold, so that the truth is exact."""
    return 1000 * round(us) if config.timestamps == "integer-epoch" else round(1000 * us)


def _union(intervals: list[Interval]) -> int:
    total = reached = 0
    for start, end in sorted(intervals):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total
