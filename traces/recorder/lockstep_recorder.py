"""Records what each rank of a PyTorch job asks of torch.distributed. docs/recorder.md gives the format.

`lockstep record` puts this module on PYTHONPATH as sitecustomize, where it lies idle until torch is imported.
Every collective and message, from Python or from C++, passes PyTorch's dispatcher as a c10d operator, and is
recorded there. Waits, streams and the making of groups do not, so their Python functions are wrapped.

A call is written before it runs, and with a system call of its own, so that a hang or a kill loses nothing.
"""

from __future__ import annotations

import atexit
import contextlib
import faulthandler
import functools
import importlib.machinery
import importlib.util
import itertools
import json
import os
import signal
import sys
import threading
import time
import types
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

FORMAT_VERSION = 1
FOLDER_VARIABLE = "LOCKSTEP_RECORD_FOLDER"
BACKEND_VARIABLE = "LOCKSTEP_RECORD_BACKEND"
OLDEST_TORCH = (2, 4)

POLL_S = 0.25
FIRST_QUIET_S = 1
LONGEST_QUIET_INTERVAL_S = 30
DEEPEST_STACK = 256
LONGEST_ERROR = 400
# An operator that takes longer than this has blocked, as in making a communicator.
BLOCKED_NS = 2_000_000
DEFAULT_STREAM = 0

# Each operator's name in a recording, the argument that holds its data, and whether that is one member's share.
OPERATORS = {
    "allreduce_": ("all_reduce", 0, False),
    "allreduce_coalesced_": ("all_reduce", 0, False),
    "allgather_": ("all_gather", 0, False),
    "_allgather_base_": ("all_gather", 0, False),
    "allgather_coalesced_": ("all_gather", 0, False),
    "allgather_into_tensor_coalesced_": ("all_gather", 0, False),
    "reduce_scatter_": ("reduce_scatter", 1, False),
    "_reduce_scatter_base_": ("reduce_scatter", 1, False),
    "reduce_scatter_tensor_coalesced_": ("reduce_scatter", 1, False),
    "alltoall_": ("all_to_all", 1, False),
    "alltoall_base_": ("all_to_all", 1, False),
    "broadcast_": ("broadcast", 0, False),
    "reduce_": ("reduce", 0, False),
    "gather_": ("gather", 1, True),
    "scatter_": ("scatter", 0, True),
    "barrier": ("barrier", 0, False),
    "monitored_barrier_": ("barrier", 0, False),
    "send": ("send", 0, False),
    "recv_": ("recv", 0, False),
    "recv_any_source_": ("recv", 0, False),
}
REDUCE_OPS = ("sum", "avg", "product", "min", "max", "band", "bor", "bxor", "premul_sum")

Function = Callable[..., Any]


def warn(message: str) -> None:
    print(f"lockstep record: {message}", file=sys.stderr, flush=True)


def fields(**values: object) -> str:
    """JSON members, each after a comma. Frequent records format their own, which is several times as fast."""
    return "".join(
        f',"{key}":{json.dumps(value, separators=(",", ":"))}' for key, value in values.items() if value is not None
    )


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}".removesuffix(": ")[:LONGEST_ERROR]


def tensors_in(argument: Any) -> list[Any]:
    if not isinstance(argument, list):
        return [argument]
    if argument and isinstance(argument[0], list):
        return [tensor for inner in argument for tensor in inner]
    return argument


def size_of(tensor: Any) -> int:
    return int(tensor.numel() * tensor.element_size())


def splits_of(data: Any, rows: Sequence[int], members: int) -> list[int]:
    """The bytes that an all-to-all has for each member."""
    if isinstance(data, list):
        return [size_of(tensor) for tensor in data]
    if not rows:
        return [size_of(data) // members] * members
    return [size_of(data) // max(len(data), 1) * count for count in rows]


def wrap(owners: Sequence[Any], name: str, around: Function) -> None:
    """Makes `around(original, ...)` stand in for the first owner's attribute, in every owner that has the same."""
    original = getattr(owners[0], name, None)
    if original is None:
        return

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs)

    for owner in [owner for owner in owners[1:] if getattr(owner, name, None) is original]:
        setattr(owner, name, wrapper)
    setattr(owners[0], name, wrapper)


class Log:
    """One rank's file, and the stacks and threads that it has defined."""

    def __init__(self, folder: str, rank: int, world: int, **facts: object) -> None:
        self.place = (rank, world)
        # A rank's file is there already if the launcher has restarted the job.
        for attempt in itertools.count(1):
            home = folder if attempt == 1 else os.path.join(folder, f"attempt{attempt}")
            self.path = os.path.join(home, f"rank{rank}.jsonl")
            os.makedirs(home, exist_ok=True)
            with contextlib.suppress(FileExistsError):
                self.file = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o666)
                break
        self.open = True
        self.start = time.monotonic_ns()
        self.active_at = self.latest_call = 0
        self.ids = itertools.count()
        self.stacks: dict[tuple[int, ...], int] = {}
        self.codes: list[types.CodeType] = []  # Kept, since `stacks` knows them by address.
        self.threads: dict[int, int] = {}
        self.foreign_threads: set[int] = set()
        opening = f'{{"lockstep_recording":{FORMAT_VERSION}{fields(rank=rank, world=world, attempt=attempt)}'
        self.put(opening + fields(host=os.uname().nodename, pid=os.getpid(), started=time.time_ns(), **facts))
        self.watch_signals(os.path.join(home, f"rank{rank}.signal"), opening)

    def watch_signals(self, path: str, opening: str) -> None:
        """A handler in Python would not run while a thread is blocked in C++, and faulthandler's does."""
        self.signal_path = path
        self.signal_file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND, 0o666)
        self.signal_header_size = os.write(self.signal_file, f'{opening},"part":"signal"}}\n'.encode())
        faulthandler.register(signal.SIGTERM, self.signal_file, chain=True)
        if not faulthandler.is_enabled():
            faulthandler.enable(self.signal_file)

    def now(self) -> int:
        return time.monotonic_ns() - self.start

    def put(self, record: str) -> None:
        line = f"{record}}}\n".encode()
        try:
            if self.open and os.write(self.file, line) < len(line):
                self.abandon("the disk is full")
        except OSError as error:
            self.abandon(describe(error))

    def abandon(self, reason: str) -> None:
        """Hides the file: one that merely stopped would get its rank the blame for a hang."""
        if self.open:
            self.open = False
            warn(f"rank {self.place[0]} goes on unrecorded: {reason}")
            home, name = os.path.split(self.path)
            with contextlib.suppress(OSError):
                os.rename(self.path, os.path.join(home, f".{name}.abandoned"))

    def close(self) -> None:
        self.open = False
        with contextlib.suppress(OSError):
            if os.fstat(self.signal_file).st_size == self.signal_header_size:
                os.remove(self.signal_path)

    def call(self, kind: str, details: str = "") -> int:
        """Writes a call of the present thread, and gives its id."""
        call = self.latest_call = next(self.ids)
        stack = self.stack(sys._getframe(1))
        thread = self.thread(threading.get_ident())
        self.active_at = now = self.now()
        self.put(f'{{"is":"{kind}","id":{call},"t":{now},"thread":{thread},"stack":{stack}{details}')
        return call

    def about(self, kind: str, call: int, details: str = "") -> None:
        self.active_at = now = self.now()
        self.put(f'{{"is":"{kind}","of":{call},"t":{now}{details}')

    def stack(self, innermost: types.FrameType | None) -> int:
        places = []
        frame = innermost
        while frame:
            places.append(id(frame.f_code))
            places.append(frame.f_lasti)
            frame = frame.f_back
        key = tuple(places)
        known = self.stacks.get(key)
        if known is None:
            frames = []
            while innermost:
                frames.append((innermost.f_code, innermost.f_lineno))
                innermost = innermost.f_back
            self.codes.extend(code for code, _ in frames)
            known = self.stacks[key] = self.define_stack(frames)
        return known

    def stack_of(self, error: BaseException) -> int:
        frames = []
        trace = error.__traceback__
        while trace:
            frames.append((trace.tb_frame.f_code, trace.tb_lineno))
            trace = trace.tb_next
        return self.define_stack(frames[::-1])

    def define_stack(self, frames: list[tuple[types.CodeType, int]]) -> int:
        stack = next(self.ids)
        theirs = [[code.co_filename, line or 0, code.co_name] for code, line in frames if code.co_filename != __file__]
        self.put('{"is":"stack"' + fields(id=stack, frames=theirs[:DEEPEST_STACK]))
        return stack

    def thread(self, ident: int) -> int:
        known = self.threads.get(ident)
        if known is None:
            known = next(self.ids)
            own = (each for each in threading.enumerate() if not type(each).__name__.startswith("_Dummy"))
            name = next((each.name for each in own if each.ident == ident), None)
            if name is None:
                self.foreign_threads.add(ident)
            self.put('{"is":"thread"' + fields(id=known, name=name, main=ident == threading.main_thread().ident))
            self.threads[ident] = known
        return known


class Progress:
    """Finds out when work has finished, by asking and never by waiting."""

    MOST_MISSES = 4

    def __init__(self, log: Log, torch: Any) -> None:
        self.log = log
        self.torch = torch
        self.lock = threading.Lock()
        self.probes: dict[int, Callable[[], bool]] = {}
        self.marks: list[tuple[Any, int | None]] = []  # Events in the default stream, and the calls they precede.
        self.passed: Any = None
        self.capturing = False  # Asking would spoil the capture of a CUDA graph.

    def event(self, stream: Any) -> Any:
        event = self.torch._C._CudaEventBase(enable_timing=True)
        event.record(stream)
        return event

    def mark(self, stream: Any, before_call: int | None = None) -> None:
        """From one mark to the next that precedes a call, the default stream does the work that is not recorded."""
        if stream.stream_id == DEFAULT_STREAM:
            self.marks.append((self.event(stream), before_call))

    def watch_stream(self, stream: Any, call: int) -> None:
        """The call is finished once the stream has got this far. Unlike a Work, an event keeps no tensor alive."""
        event = self.event(stream)
        self.probes[call] = event.query
        if stream.stream_id == DEFAULT_STREAM:
            self.marks.append((event, None))

    def poll(self, thorough: bool = False) -> None:
        if not (self.probes or self.marks) or not self.lock.acquire(blocking=False):
            return
        try:
            if not self.capturing:
                self.poll_probes(thorough)
                self.poll_marks()
        except RuntimeError:  # The device has failed, and the job will hear of it.
            self.probes.clear()
            self.marks.clear()
        finally:
            self.lock.release()

    def poll_probes(self, thorough: bool) -> None:
        misses = 0
        for call, finished in list(self.probes.items()):
            if finished():
                self.probes.pop(call, None)
                self.log.about("done", call)
            elif not thorough and (misses := misses + 1) == self.MOST_MISSES:
                break

    def poll_marks(self) -> None:
        while self.marks and self.marks[0][0].query():
            event, call = self.marks.pop(0)
            if call is not None:
                comparable = self.passed and self.passed.device == event.device
                milliseconds = max(self.passed.elapsed_time(event), 0) if comparable else 0
                self.log.put(f'{{"is":"gpu","of":{call},"ns":{int(milliseconds * 1e6)}')
            self.passed = event


class Group:
    """A process group's backend for one kind of device."""

    def __init__(self, number: int, ranks: list[int], on_gpu: bool) -> None:
        self.number = number
        self.ranks = ranks
        self.on_gpu = on_gpu


class Operator:
    """One of the dispatcher's c10d operators. Its arguments' places differ between releases."""

    def __init__(self, name: str, overload: Any) -> None:
        self.kind, self.data, self.is_share = OPERATORS[name]
        self.overload = overload
        self.blocks = name == "monitored_barrier_"
        self.is_message = self.kind in ("send", "recv")
        self.places = {argument.name: place for place, argument in enumerate(overload._schema.arguments)}
        self.group = self.places["process_group"]
        self.reduce_op = self.places.get("reduce_op")
        self.peer = next((self.places[key] for key in ("root_rank", "dst", "src") if key in self.places), None)
        self.async_op = self.places.get("async_op", self.places.get("asyncOp", len(self.places)))

    def is_async(self, args: Sequence[Any]) -> bool:
        return not self.blocks and (self.async_op >= len(args) or bool(args[self.async_op]))

    def details(self, args: Sequence[Any], tensors: list[Any], group: Group) -> str:
        details = f',"group":{group.number}'
        if self.kind == "barrier":
            return details
        size = sum(map(size_of, tensors)) * (len(group.ranks) if self.is_share else 1)
        details += f',"bytes":{size},"dtype":"{str(tensors[0].dtype).removeprefix("torch.")}"'
        if self.reduce_op is not None and hasattr(args[self.reduce_op], "op"):
            details += f',"op":"{REDUCE_OPS[args[self.reduce_op].op()]}"'
        if self.peer is not None and 0 <= args[self.peer] < len(group.ranks):
            details += f',"{"peer" if self.is_message else "root"}":{group.ranks[args[self.peer]]}'
        if self.is_message and args[self.places["tag"]]:
            details += f',"tag":{args[self.places["tag"]]}'
        if self.kind == "all_to_all":
            rows = args[3:5] if "input_split_sizes" in self.places else ((), ())
            receives, sends = (splits_of(args[side], rows[side], len(group.ranks)) for side in (0, 1))
            details += fields(sends=sends, receives=receives)
        return details


class ThreadState(threading.local):
    backward: int | None = None
    batch: int | None = None
    latest_work: Any = None  # Kept until PyTorch has handed it to the caller.


class Rank:
    """Records this process's calls. Each `on_` method stands in for the function that it is given first."""

    def __init__(self, torch: Any, log: Log) -> None:
        self.torch = torch
        self.c10d = torch.distributed.distributed_c10d
        self.log = log
        self.progress = Progress(log, torch)
        self.own = ThreadState()
        self.groups: weakref.WeakKeyDictionary[Any, dict[str, Group]] = weakref.WeakKeyDictionary()
        self.made: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()  # By which call.
        self.works: weakref.WeakKeyDictionary[Any, tuple[int, Group]] = weakref.WeakKeyDictionary()
        self.events: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self.results: dict[int, tuple[int, Group]] = {}  # Functional collectives, by their result's storage.
        self.from_anyone: set[int] = set()  # Receives that have yet to learn their sender.
        self.backward: int | None = None  # The outermost, for the autograd engine's own threads.
        self.optimizer: int | None = None
        self.uses_gpu = False
        self.batch_group: Group | None = None
        self.latest_sync: object = None

    @contextlib.contextmanager
    def blocked(self, call: int) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.log.about("return", call, fields(error=describe(error)))
            raise
        self.log.about("return", call)

    def context(self) -> str:
        backward = self.own.backward
        if backward is None and self.backward is not None:
            self.log.thread(threading.get_ident())
            backward = self.backward if threading.get_ident() in self.log.foreign_threads else None
        return "" if backward is None else f',"backward":{backward}'

    def stream_call(self, kind: str, stream: Any, details: str = "") -> int:
        if stream is None:
            return self.log.call(kind, details + self.context())
        call = self.log.call(kind, f'{details},"stream":{stream.stream_id}{self.context()}')
        self.progress.mark(stream, call)
        return call

    def group_of(self, process_group: Any, device: Any) -> Group:
        by_device = self.groups.get(process_group) or self.groups.setdefault(process_group, {})
        if device.type not in by_device:
            backend = process_group._get_backend(device).name().lower()
            ranks = self.c10d.get_process_group_ranks(process_group)
            group = Group(next(self.log.ids), ranks, on_gpu=device.type == "cuda" and backend != "gloo")
            names = fields(id=group.number, name=process_group.group_name, description=process_group.group_desc)
            self.log.put(
                '{"is":"group"' + names + fields(ranks=ranks, backend=backend, of=self.made.get(process_group))
            )
            self.uses_gpu |= group.on_gpu
            by_device[device.type] = group
        return by_device[device.type]

    def note_issue(self, operator: Operator, args: Sequence[Any], caller: Any) -> tuple[int, Group, Any] | None:
        tensors = tensors_in(args[operator.data])
        process_group = self.c10d.ProcessGroup.unbox(args[operator.group])
        if not tensors or tensors[0].is_meta or process_group not in self.c10d._world.pg_group_ranks:
            return None
        device = tensors[0].device
        if device.type not in (each.type for each in process_group._device_types):
            return None  # PyTorch is about to refuse it.
        group = self.group_of(process_group, device)
        details = operator.details(args, tensors, group)
        if operator.is_async(args):
            details += ',"async":true'
        if caller is None or caller.f_globals is not self.c10d.__dict__:
            details += ',"native":true'
        if self.own.batch is not None:
            details += f',"batch":{self.own.batch}'
            self.batch_group = group
        else:
            self.progress.poll()
        stream = self.torch.cuda.current_stream(device) if group.on_gpu else None
        return self.stream_call(operator.kind, stream, details), group, stream

    def on_operator(self, operator: Operator, caller: Any, keys: Any, args: Sequence[Any], kwargs: Any) -> Any:
        try:
            issue = self.note_issue(operator, args, caller)
        except Exception as error:  # A backend or a release that we do not know must not stop the job.
            self.log.abandon(describe(error))
            issue = None
        if issue is None:
            return operator.overload.redispatch(keys, *args, **kwargs)
        call, group, stream = issue
        began = time.monotonic_ns()
        try:
            result = operator.overload.redispatch(keys, *args, **kwargs)
        except BaseException as error:
            self.log.about("return", call, fields(error=describe(error)))
            raise
        if operator.blocks or time.monotonic_ns() - began > BLOCKED_NS:
            self.log.about("return", call)
        boxed = result[-1] if isinstance(result, tuple) else result
        work = self.own.latest_work = None if boxed is None else self.c10d.Work.unbox(boxed)
        if work is not None:
            self.works[work] = (call, group)
        if operator.is_message and operator.peer is None:
            self.from_anyone.add(call)
        elif not operator.is_message and operator.is_async(args):
            self.note_result(args[0], call, group)
        if stream is not None and self.own.batch is not None:
            return result
        if stream is not None and work is None:
            self.progress.watch_stream(stream, call)
        elif work is not None and (stream is not None or (operator.is_async(args) and not operator.is_message)):
            self.progress.probes[call] = work.is_completed
        return result

    def note_result(self, output: Any, call: int, group: Group) -> None:
        enough = 1024
        for tensor in tensors_in(output):
            if tensor.layout == self.torch.strided:
                self.results[tensor.untyped_storage()._cdata] = (call, group)
        while len(self.results) > enough:
            self.results.pop(next(iter(self.results)), None)

    def wait_for(self, issue: tuple[int, Group] | None, wait: Callable[[], Any], work: Any = None) -> Any:
        if issue is None:
            return wait()
        issued, group = issue
        stream = self.torch.cuda.current_stream() if group.on_gpu else None
        call = self.stream_call("wait", stream, f',"for":{issued}')
        try:
            result = wait()
        except BaseException as error:
            self.log.about("return", call, fields(error=describe(error)))
            raise
        self.log.about("return", call)
        if work is self.own.latest_work:
            self.own.latest_work = None
        if stream is None:
            self.progress.probes.pop(issued, None)
        else:
            self.progress.watch_stream(stream, issued)
        return result

    def on_wait(self, wait: Function, work: Any, *args: Any, **kwargs: Any) -> Any:
        issue = self.works.get(work)
        result = self.wait_for(issue, lambda: wait(work, *args, **kwargs), work)
        if issue and issue[0] in self.from_anyone:
            self.from_anyone.remove(issue[0])
            self.log.about("source", issue[0], fields(peer=issue[1].ranks[work._source_rank()]))
        return result

    def on_wait_tensor(self, wait: Function, tensor: Any) -> Any:
        issue = None if tensor.is_meta else self.results.pop(tensor.untyped_storage()._cdata, None)
        return self.wait_for(issue, lambda: wait(tensor))

    def on_future(self, get_future: Function, work: Any) -> Any:
        if work in self.works:
            self.log.about("future", self.works[work][0])
        return get_future(work)

    def on_batch(self, batch_isend_irecv: Function, *args: Any, **kwargs: Any) -> Any:
        self.own.batch = next(self.log.ids)
        try:
            return batch_isend_irecv(*args, **kwargs)
        finally:
            self.own.batch = None

    def on_start_coalescing(self, start: Function, *args: Any) -> Any:
        if self.own.batch is None:
            self.own.batch = next(self.log.ids)
        self.batch_group = None
        return start(*args)

    def on_end_coalescing(self, end: Function, *args: Any) -> Any:
        batch, self.own.batch = self.own.batch, None
        work = end(*args)
        if batch is None or not self.batch_group or not self.batch_group.on_gpu:
            return work
        if work is None:
            self.progress.watch_stream(self.torch.cuda.current_stream(), batch)
        else:
            self.works[work] = (batch, self.batch_group)
            self.progress.probes[batch] = work.is_completed
        return work

    def on_backward(self, run_backward: Function, *args: Any, **kwargs: Any) -> Any:
        if self.context():
            return run_backward(*args, **kwargs)
        self.backward = self.own.backward = call = self.log.call("backward")
        try:
            with self.blocked(call):
                return run_backward(*args, **kwargs)
        finally:
            self.backward = self.own.backward = None
            if self.uses_gpu and not sys.exc_info()[1]:
                self.progress.mark(self.torch.cuda.current_stream())

    def on_step(self, optimizer: Any) -> None:
        self.optimizer = self.optimizer or id(optimizer)
        if self.optimizer == id(optimizer):
            self.stream_call("step", self.torch.cuda.current_stream() if self.uses_gpu else None)

    def on_destroy(self, destroy: Function, group: Any = None) -> Any:
        if sys.exc_info()[1] is not None:
            self.note_leaving(None)
        everything = group is None or group is self.c10d.GroupMember.WORLD
        if not everything and not (isinstance(group, self.c10d.ProcessGroup) and group in self.made):
            return destroy(group)
        self.progress.poll(thorough=True)
        self.own.latest_work = None
        with self.blocked(self.log.call("destroy", "" if everything else fields(**{"for": self.made[group]}))):
            return destroy(group)

    def sync(self, wait: Callable[[], Any], stream: Any, details: str = "") -> Any:
        # Printing one tensor syncs dozens of times, and only the first can wait for anything recorded.
        what = (stream and stream.stream_id, details)
        if self.latest_sync == (what, self.log.latest_call):
            return wait()
        call = self.stream_call("sync", stream, details)
        self.latest_sync = (what, call)
        with self.blocked(call):
            result = wait()
        if stream is not None:
            self.progress.mark(stream)
        return result

    def on_device_sync(self, synchronize: Function, *args: Any, **kwargs: Any) -> Any:
        stream = self.torch.cuda.default_stream() if self.uses_gpu else None
        return self.sync(lambda: synchronize(*args, **kwargs), stream, ',"device":true')

    def on_stream_sync(self, synchronize: Function, stream: Any) -> Any:
        return self.sync(lambda: synchronize(stream), stream)

    def on_event_sync(self, synchronize: Function, event: Any) -> Any:
        if event not in self.events:
            return synchronize(event)
        return self.sync(lambda: synchronize(event), None, f',"for":{self.events[event]}')

    def on_read(self, read: Function, tensor: Any, *args: Any, **kwargs: Any) -> Any:
        stream = self.torch.cuda.current_stream(tensor.device) if tensor.is_cuda else None
        return self.sync(lambda: read(tensor, *args, **kwargs), stream)

    def on_event_record(self, record: Function, event: Any, stream: Any = None) -> Any:
        self.events[event] = self.stream_call("record", stream or self.torch.cuda.current_stream())
        return record(event, stream)

    def on_event_wait(self, wait: Function, event: Any, stream: Any = None) -> Any:
        if event not in self.events:
            return wait(event, stream)
        waiting = stream or self.torch.cuda.current_stream()
        self.stream_call("wait_event", waiting, f',"for":{self.events[event]}')
        wait(event, stream)
        return self.progress.mark(waiting)

    def on_capture_begin(self, begin: Function, *args: Any, **kwargs: Any) -> Any:
        with self.progress.lock:
            self.progress.capturing = True
        self.log.call("capture")
        return begin(*args, **kwargs)

    def note_leaving(self, status: int | None, error: BaseException | None = None) -> None:
        """The process is on its way out, and may yet hang."""
        error = error or sys.exc_info()[1]
        if error is None or isinstance(error, SystemExit):
            self.log.call("exit", fields(status=status))
        else:
            record = fields(t=self.log.now(), stack=self.log.stack_of(error), error=describe(error), status=status)
            self.log.put('{"is":"raise"' + record)

    def end(self) -> None:
        self.progress.poll(thorough=True)
        self.log.put(f'{{"is":"end","t":{self.log.now()}')
        self.log.close()
        self.progress.probes.clear()
        self.own.latest_work = None

    def watch(self, ended: threading.Event) -> None:
        """Saves each thread's stack after a quiet spell, and again at ever longer intervals."""
        active_at, due_s = None, FIRST_QUIET_S
        while not ended.wait(POLL_S) and self.log.open:
            self.progress.poll(thorough=True)
            if active_at != self.log.active_at:
                active_at, due_s = self.log.active_at, FIRST_QUIET_S
            if (self.log.now() - self.log.active_at) / 1e9 >= due_s:
                due_s += min(due_s, LONGEST_QUIET_INTERVAL_S)
                frames = sys._current_frames()
                del frames[threading.get_ident()]
                stacks = [[self.log.thread(ident), self.log.stack(frame)] for ident, frame in frames.items()]
                frames.clear()  # They would keep the job's tensors alive.
                self.log.put('{"is":"quiet"' + fields(t=self.log.now(), since=active_at, stacks=stacks))


class Recorder:
    """Hooks into PyTorch, and passes its calls to the Rank once there is one."""

    def __init__(self, torch: Any, folder: str, gloo_stands_in: bool) -> None:
        self.torch = torch
        self.dist = torch.distributed
        self.c10d = torch.distributed.distributed_c10d
        self.folder = folder
        self.gloo_stands_in = gloo_stands_in
        self.rank: Rank | None = None
        self.libraries: list[Any] = []  # A kernel is registered for as long as its library lives.
        self.device: int | None = None
        self.eager = self.process_returned = False
        self.ended = threading.Event()
        self.watcher: threading.Thread | None = None

    def recording(self) -> Rank | None:
        """Nothing is recorded during the capture of a CUDA graph, since nothing runs then."""
        rank = self.rank
        return rank if rank and rank.log.open and not rank.progress.capturing else None

    def forward(self, owners: Sequence[Any], name: str, method: Function) -> None:
        def around(original: Function, *args: Any, **kwargs: Any) -> Any:
            rank = None if self.torch.compiler.is_dynamo_compiling() else self.recording()
            return method(rank, original, *args, **kwargs) if rank else original(*args, **kwargs)

        wrap(owners, name, around)

    def hook_early(self) -> None:
        """What a script may import by name, or call, before it makes a group."""
        modules = [self.c10d, self.dist, sys.modules.get("torch.distributed.device_mesh")]
        wrap(modules, "init_process_group", self.on_init)
        wrap(modules, "_new_process_group_helper", self.on_new_group)
        wrap([self.torch.cuda], "set_device", self.on_set_device)
        self.forward(modules, "destroy_process_group", Rank.on_destroy)
        self.forward(modules, "batch_isend_irecv", Rank.on_batch)
        if self.gloo_stands_in:
            wrap(modules, "barrier", lambda barrier, *args, device_ids=None, **kwargs: barrier(*args[:2], **kwargs))
            wrap([self.torch.cuda], "synchronize", self.where_cuda_is)
        self.forward([self.torch.cuda], "synchronize", Rank.on_device_sync)
        wrap([sys.modules["multiprocessing.process"].BaseProcess], "run", self.on_process)
        os.register_at_fork(after_in_child=self.forget)

    def hook(self) -> None:
        torch, work, process_group = self.torch, self.c10d.Work, self.c10d.ProcessGroup
        for name in OPERATORS:
            self.hook_operator(name)
        self.hook_kernel("_c10d_functional", "wait_tensor", "BackendSelect", Rank.on_wait_tensor)
        self.forward([work], "wait", Rank.on_wait)
        self.forward([work], "get_future", Rank.on_future)
        self.forward([process_group], "_start_coalescing", Rank.on_start_coalescing)
        self.forward([process_group], "_end_coalescing", Rank.on_end_coalescing)
        self.forward([torch.autograd], "_engine_run_backward", Rank.on_backward)
        sys.modules["torch.optim.optimizer"].register_optimizer_step_post_hook(self.on_step)
        if torch.backends.cuda.is_built():
            self.hook_cuda()
        if self.gloo_stands_in and not torch.cuda.is_available():
            self.hook_kernel("aten", "_local_scalar_dense", "AutogradCPU", Rank.on_read)
        wrap([sys], "exit", self.on_exit)
        wrap([os], "_exit", self.on_hard_exit)
        wrap([sys], "excepthook", self.on_uncaught)

    def hook_cuda(self) -> None:
        torch = self.torch
        self.forward([torch.cuda.Event], "record", Rank.on_event_record)
        self.forward([torch.cuda.Event], "wait", Rank.on_event_wait)
        self.forward([torch.cuda.Event], "synchronize", Rank.on_event_sync)
        self.forward([torch.cuda.Stream], "synchronize", Rank.on_stream_sync)
        self.forward([torch.cuda.CUDAGraph], "capture_begin", Rank.on_capture_begin)
        wrap([torch.cuda.CUDAGraph], "capture_end", self.on_capture_end)
        # This is behind item(), bool() and float(). Under this key, tensors on the host do not pay for it.
        self.hook_kernel("aten", "_local_scalar_dense", "AutogradCUDA", Rank.on_read)
        for name in ("cpu", "tolist"):
            wrap([torch.Tensor], name, self.on_copy_to_host)

    def register(self, namespace: str, name: str, key: str, kernel: Function) -> None:
        self.libraries.append(self.torch.library.Library(namespace, "IMPL"))
        self.libraries[-1].impl(name, kernel, key, with_keyset=True)

    def keys_below(self, key: str) -> Any:
        key = "AutogradOther" if key.startswith("Autograd") else key
        return self.torch._C._dispatch_keyset_full_after(getattr(self.torch._C.DispatchKey, key))

    def hook_operator(self, name: str) -> None:
        operator = Operator(name, getattr(self.torch.ops.c10d, name).default)
        below = self.keys_below("BackendSelect")

        def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
            if rank := self.recording():
                return rank.on_operator(operator, sys._getframe().f_back, keys & below, args, kwargs)
            return operator.overload.redispatch(keys & below, *args, **kwargs)

        # Every call passes this key, also under inference_mode, and c10d has no kernel of its own there.
        self.register("c10d", name, "BackendSelect", kernel)

    def hook_kernel(self, namespace: str, name: str, key: str, method: Function) -> None:
        overload = getattr(getattr(self.torch.ops, namespace), name).default
        below = self.keys_below(key)

        def kernel(keys: Any, tensor: Any) -> Any:
            original = functools.partial(overload.redispatch, keys & below)
            rank = self.recording()
            return method(rank, original, tensor) if rank and not self.is_fake(tensor) else original(tensor)

        self.register(namespace, name, key, kernel)

    def is_fake(self, tensor: Any) -> bool:
        return isinstance(tensor, self.torch._subclasses.FakeTensor)

    def begin(self, rank: int, world: int) -> Rank:
        if self.rank and self.rank.log.place == (rank, world):
            return self.rank
        self.end()
        facts = {"torch": str(self.torch.__version__), "launch_blocking": os.getenv("CUDA_LAUNCH_BLOCKING") == "1"}
        self.rank = Rank(self.torch, Log(os.getenv(FOLDER_VARIABLE, self.folder), rank, world, **facts))
        if self.device is not None:
            self.rank.log.call("set_device", fields(index=self.device))
        if not self.libraries:
            self.hook()
        self.ended = threading.Event()
        self.watcher = threading.Thread(target=self.rank.watch, args=(self.ended,), name="lockstep", daemon=True)
        self.watcher.start()
        atexit.register(self.end)
        return self.rank

    def end(self) -> None:
        if self.rank and self.watcher:
            self.ended.set()
            self.watcher.join(timeout=POLL_S)
            self.rank.end()

    def forget(self) -> None:
        """A forked child, such as a data loader's, is no rank."""
        if self.rank:
            self.rank.log.open = False
            self.watcher = None
            faulthandler.unregister(signal.SIGTERM)
            faulthandler.disable()
            self.libraries.append(self.rank)  # Freeing its events would call CUDA, which a forked child cannot.
            self.rank = None

    def on_init(self, init: Function, backend: Any = None, *args: Any, **kwargs: Any) -> Any:
        self.eager = kwargs.get("device_id") is not None
        if self.gloo_stands_in:
            kwargs.pop("device_id", None)
            warnings.filterwarnings("ignore", "Attempted to get default timeout for nccl")
        return init(backend, *args, **kwargs)

    def on_new_group(
        self, make: Function, size: int, place: int, ranks: Any, asked: Any, *args: Any, **kwargs: Any
    ) -> Any:
        backend = asked
        if self.gloo_stands_in and ("nccl" in asked or asked == "undefined"):
            backend = self.c10d.Backend("gloo")
            kwargs = {key: value for key, value in kwargs.items() if not key.endswith(("_options", "device_id"))}
        rank = self.recording()
        if not ranks and asked != "fake":
            try:
                rank = self.begin(place, size)
            except Exception as error:  # As on a full disk, or in a release that we do not know.
                if rank := self.recording():
                    rank.log.abandon(describe(error))
                else:
                    warn(f"rank {place} goes on unrecorded: {describe(error)}")
                rank = None
        if not rank or (ranks and rank.log.place[0] not in ranks):
            return make(size, place, ranks, backend, *args, **kwargs)
        timeout = kwargs.get("timeout")
        facts = fields(
            name=args[1] if len(args) > 1 else kwargs.get("group_name"),
            ranks=list(ranks or range(size)),
            backend=str(backend),
            asked=str(asked) if backend is not asked else None,
            eager=self.eager,
            timeout=int(timeout.total_seconds() * 1e9) if timeout else None,
        )
        call = rank.log.call("new_group", facts)
        with rank.blocked(call):
            made = make(size, place, ranks, backend, *args, **kwargs)
        rank.made[made[0]] = call
        return made

    def where_cuda_is(self, function: Function, *args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs) if self.torch.cuda.is_available() else None

    def on_set_device(self, set_device: Function, device: Any) -> None:
        (functools.partial(self.where_cuda_is, set_device) if self.gloo_stands_in else set_device)(device)
        self.device = device if isinstance(device, int) else self.torch.device(device).index or 0
        if rank := self.recording():
            rank.log.call("set_device", fields(index=self.device))

    def on_copy_to_host(self, copy: Function, tensor: Any, *args: Any, **kwargs: Any) -> Any:
        rank = self.recording() if tensor.is_cuda and not self.is_fake(tensor) else None
        return rank.on_read(copy, tensor, *args, **kwargs) if rank else copy(tensor, *args, **kwargs)

    def on_capture_end(self, end: Function, graph: Any) -> Any:
        try:
            return end(graph)
        finally:
            if self.rank:
                self.rank.progress.capturing = False

    def on_step(self, optimizer: Any, *_: Any) -> None:
        if not self.torch.compiler.is_dynamo_compiling() and (rank := self.recording()):
            rank.on_step(optimizer)

    def on_process(self, run: Function, process: Any) -> None:
        """multiprocessing prints its children's exceptions itself."""
        try:
            run(process)
        except Exception as error:
            if rank := self.recording():
                rank.note_leaving(1, error)
            raise
        self.process_returned = True

    def on_exit(self, leave: Function, status: Any = None) -> None:
        if (rank := self.recording()) and threading.current_thread() is threading.main_thread():
            rank.note_leaving(status if isinstance(status, int) else int(status is not None))
        leave(status)

    def on_hard_exit(self, leave: Function, status: int) -> None:
        if rank := self.recording():
            if status or not self.process_returned:
                rank.note_leaving(status)
            rank.end()
        leave(status)

    def on_uncaught(self, report: Function, kind: Any, error: BaseException, trace: Any) -> None:
        if rank := self.recording():
            rank.note_leaving(1, error)
        report(kind, error, trace)


class AfterImport:
    """An entry of sys.meta_path that calls a function once a module has been imported."""

    def __init__(self, name: str, then: Callable[[types.ModuleType], None]) -> None:
        self.name = name
        self.then = then
        self.searching = False
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, *_: Any) -> importlib.machinery.ModuleSpec | None:
        if name != self.name or self.searching:
            return None
        self.searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec and spec.loader:
            wrap([spec.loader], "exec_module", self.on_load)
        return spec

    def on_load(self, load: Function, module: types.ModuleType) -> None:
        load(module)
        if module.__name__ == self.name and self in sys.meta_path:
            sys.meta_path.remove(self)
            self.then(module)


def codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from codes_in(constant)


def start(folder: str, module_code: types.CodeType) -> None:
    def hook_torch(torch: Any) -> None:
        if tuple(int(part) for part in torch.__version__.split(".")[:2]) < OLDEST_TORCH:
            warn(f"nothing is recorded: it needs PyTorch {OLDEST_TORCH[0]}.{OLDEST_TORCH[1]}, not {torch.__version__}")
        elif torch.distributed.is_available():
            Recorder(torch, folder, gloo_stands_in=os.getenv(BACKEND_VARIABLE) == "gloo").hook_early()

    def hide_from_compiler(dynamo: Any) -> None:
        for code in codes_in(module_code):
            dynamo.eval_frame.skip_code(code)

    AfterImport("torch", hook_torch)
    AfterImport("torch._dynamo", hide_from_compiler)


def run_hidden_sitecustomize() -> None:
    others = [path for path in sys.path if os.path.abspath(path) != os.path.dirname(os.path.abspath(__file__))]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if FOLDER_VARIABLE in os.environ:
    start(os.environ[FOLDER_VARIABLE], sys._getframe().f_code)
if __name__ == "sitecustomize":
    run_hidden_sitecustomize()
