"""Builds synthetic NCCL Flight Recorder dump sets.

A test says what each rank issues. The builder works out what finishes, taking each GPU to run its operations one
at a time with no buffering, and writes what PyTorch would have dumped. It shares no logic with lockstep.
"""

import json
import pickle
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

VERSIONS = ("1.4", "2.1", "2.4", "2.9", "2.10")
# The JSON form arrived with dump version 2.4.
FORMATS = [(version, "pickle") for version in VERSIONS] + [(version, "json") for version in VERSIONS[2:]]

WORLD = "0"
SCRIPT = "/job/train.py"
TORCH = "/venv/lib/python3.11/site-packages/torch/distributed"
START_NS = 1_750_000_000_000_000_000
TICK_NS = 10_000_000  # host time from one call of the builder to the next
NEVER = 2**63

Shape = tuple[int, ...]
Record = dict[str, Any]


def at_least(version: str, other: str) -> bool:
    return VERSIONS.index(version) >= VERSIONS.index(other)


@dataclass
class Message:
    """One end of a point-to-point transfer."""

    kind: str  # "send" or "recv"
    peer: int  # a global rank
    shape: Shape = (4096, 4096)
    met_ns: int | None = None


@dataclass
class Work:
    """A collective, a lone send or receive, or a batch, as one rank issued it."""

    group: str
    op: str  # a collective's profiling name, "p2p" or "batch"
    line: int
    created_ns: int
    shape: Shape = ()
    dtype: str = "Float"
    is_root: bool = False
    messages: list[Message] = field(default_factory=list)
    host_waits: bool = False
    completed_ns: int | None = None

    def signature(self) -> tuple[object, ...]:
        op = "all_reduce" if self.op == "all_reduce_barrier" else self.op
        return op, self.dtype, None if op == "all_to_all" else self.shape


class Job:
    """What the ranks of one job issue, in the order of the calls made here.

    `timing` is TORCH_NCCL_ENABLE_TIMING. Mismatched collectives hang, unless `mismatches_finish`.
    A `transfer_ns` above TICK_NS lets the hosts run ahead of their GPUs.
    """

    def __init__(
        self, world: int, *, timing: bool = False, mismatches_finish: bool = False, transfer_ns: int = TICK_NS // 5
    ) -> None:
        self.world = world
        self.timing = timing
        self.mismatches_finish = mismatches_finish
        self.transfer_ns = transfer_ns
        self.now = START_NS
        self.groups: dict[str, tuple[str, list[int]]] = {WORLD: ("default_pg", list(range(world)))}
        self.works: list[list[Work]] = [[] for _ in range(world)]
        self.frozen: set[int] = set()
        self.gpu_stops_at: dict[int, int] = {}
        self.unnoticed: dict[int, int] = {}
        self.network_cut_ns = NEVER

    def group(self, ranks: Iterable[int], desc: str = "undefined") -> str:
        """As new_group: returns the group's name, a counter that all ranks share."""
        name = str(len(self.groups))
        self.groups[name] = (desc, sorted(ranks))
        return name

    def members(self, group: str) -> list[int]:
        return self.groups[group][1]

    def collective(
        self,
        op: str = "all_reduce",
        *,
        group: str = WORLD,
        ranks: Iterable[int] | None = None,
        shape: Shape = (1024,),
        dtype: str = "Float",
        root: int = 0,
        line: int = 10,
    ) -> None:
        """`ranks`, by default all the members, issue a collective. `shape` is one rank's share."""
        for rank in self.members(group) if ranks is None else ranks:
            self._issue(rank, Work(group, op, line, self.now + 1000 * rank, shape, dtype, rank == root))
        self.now += TICK_NS

    def barrier(self, *, group: str = WORLD, ranks: Sequence[int] | None = None, line: int = 11) -> None:
        self.collective("all_reduce_barrier", group=group, ranks=ranks, shape=(1,), line=line)
        self.sync(self.members(group) if ranks is None else ranks)

    def send(self, rank: int, peer: int, *, group: str = WORLD, line: int = 20) -> None:
        self._point_to_point(rank, "p2p", [Message("send", peer)], group, line)

    def recv(self, rank: int, peer: int, *, group: str = WORLD, line: int = 21) -> None:
        self._point_to_point(rank, "p2p", [Message("recv", peer)], group, line)

    def transfer(self, source: int, target: int, *, group: str = WORLD) -> None:
        self.send(source, target, group=group)
        self.recv(target, source, group=group)

    def batch(
        self, rank: int, *, sends: Sequence[int] = (), recvs: Sequence[int] = (), group: str = WORLD, line: int = 22
    ) -> None:
        messages = [Message("send", peer) for peer in sends] + [Message("recv", peer) for peer in recvs]
        self._point_to_point(rank, "batch", messages, group, line)

    def sync(self, ranks: Iterable[int] | None = None) -> None:
        """The hosts wait for their GPUs, as in loss.item(). Dumps show it only by what is never issued."""
        for rank in range(self.world) if ranks is None else ranks:
            if self.works[rank]:
                self.works[rank][-1].host_waits = True

    def freeze_host(self, rank: int) -> None:
        """The rank issues nothing from here on."""
        self.frozen.add(rank)

    def kill_gpu(self, rank: int, *, unnoticed: int = 0) -> None:
        """The rank's GPU runs nothing from here on, though its host keeps issuing.

        The watchdog polls, so it may never learn that the last `unnoticed` operations finished. The peers do.
        """
        self.gpu_stops_at[rank] = len(self.works[rank])
        self.unnoticed[rank] = unnoticed

    def cut_network(self) -> None:
        """Operations issued from here on start, and never finish."""
        self.network_cut_ns = self.now

    def write(
        self,
        folder: Path,
        version: str = "2.10",
        form: str = "pickle",
        *,
        capacity: int = 2000,
        unfinished_only: bool = False,
        frames: bool = True,
        missing: Sequence[int] = (),
        empty: Sequence[int] = (),
        moments: Mapping[int, int] | None = None,
    ) -> Path:
        """Writes a dump for each rank. `moments` holds the times of those taken before the job came to rest."""
        assert (version, form) in FORMATS
        self._run()
        folder.mkdir(parents=True, exist_ok=True)
        for rank in range(self.world):
            if rank in missing:
                continue
            recorder = _Recorder(self, rank, version, frames and form == "pickle")
            dump = recorder.dump((moments or {}).get(rank, NEVER), capacity, unfinished_only)
            data = pickle.dumps(dump, protocol=2) if form == "pickle" else _as_json(dump)
            name = f"trace_{rank}" if form == "pickle" else f"trace_{rank}.json"
            (folder / name).write_bytes(b"" if rank in empty else data)
        return folder

    def _issue(self, rank: int, work: Work) -> None:
        assert rank in self.members(work.group)
        if rank not in self.frozen:
            self.works[rank].append(work)

    def _point_to_point(self, rank: int, op: str, messages: list[Message], group: str, line: int) -> None:
        self._issue(rank, Work(group, op, line, self.now, messages=messages))
        self.now += TICK_NS

    def _running(self, rank: int) -> tuple[Work, int] | None:
        """The operation that the rank's GPU is in, and when it got there."""
        free_ns = 0
        for work in self.works[rank][: self.gpu_stops_at.get(rank)]:
            if work.completed_ns is None:
                return work, max(free_ns, work.created_ns)
            free_ns = work.completed_ns
        return None

    def _run(self) -> None:
        while any(self._advance(rank) for rank in range(self.world)):
            pass

    def _advance(self, rank: int) -> bool:
        running = self._running(rank)
        if running is None or running[0].created_ns >= self.network_cut_ns:
            return False
        work, start_ns = running
        return self._meet_messages(rank, work, start_ns) if work.messages else self._meet_collective(work)

    def _meet_collective(self, work: Work) -> bool:
        members = self.members(work.group)
        there = [r for r in map(self._running, members) if r and r[0].group == work.group and not r[0].messages]
        alike = all(other.signature() == work.signature() for other, _ in there)
        if len(there) < len(members) or not (alike or self.mismatches_finish):
            return False
        for other, _ in there:
            other.completed_ns = max(start_ns for _, start_ns in there) + self.transfer_ns
        return True

    def _meet_messages(self, rank: int, work: Work, start_ns: int) -> bool:
        if all(message.met_ns for message in work.messages):
            work.completed_ns = max(message.met_ns or 0 for message in work.messages) + self.transfer_ns
            return True
        for mine in work.messages:
            running = self._running(mine.peer)
            # Batched and lone messages use different communicators, so they never meet.
            if mine.met_ns or not running or (running[0].group, running[0].op) != (work.group, work.op):
                continue
            for theirs in running[0].messages:
                if not theirs.met_ns and theirs.peer == rank and theirs.kind != mine.kind:
                    mine.met_ns = theirs.met_ns = max(start_ns, running[1])
                    return True
        return False


class _Recorder:
    """One rank's Flight Recorder."""

    def __init__(self, job: Job, rank: int, version: str, frames: bool) -> None:
        self.job, self.rank, self.version, self.frames = job, rank, version, frames
        # A rank numbers only the groups that it is in, so one group can have different ids on its members.
        self.pg_ids = {name: i for i, name in enumerate(name for name in job.groups if rank in job.members(name))}
        self.collectives: Counter[str] = Counter()
        self.p2ps: Counter[str] = Counter()
        self.ops: Counter[str] = Counter()
        self.entries: list[Record] = []
        self.status: dict[str, dict[str, int]] = {}

    def dump(self, moment_ns: int, capacity: int, unfinished_only: bool) -> Record:
        works = self.job.works[self.rank]
        noticed = self.job.gpu_stops_at.get(self.rank, len(works)) - self.job.unnoticed.get(self.rank, 0)
        free_ns: int | None = 0
        for index, work in enumerate(works):
            if work.created_ns > moment_ns:
                break
            started = None if free_ns is None or index >= noticed else max(free_ns, work.created_ns)
            free_ns = work.completed_ns if started and (work.completed_ns or 0) <= moment_ns else None
            self._record(work, started, free_ns)
            if work.host_waits and work.completed_ns is None:
                break
        entries = [e for e in self.entries[-capacity:] if not (unfinished_only and e["state"] == "completed")]
        return {"version": self.version, **self._header(), "entries": entries}

    def _header(self) -> Record:
        used = [name for name in self.pg_ids if name in self.status]  # the others have no communicator yet
        if self.version == "1.4":
            return {"pg_config": {self.pg_ids[name]: self.job.members(name) for name in used}}
        header: Record = {
            "pg_config": {
                name: {"name": name, "desc": self.job.groups[name][0], "ranks": str(self.job.members(name))}
                for name in sorted(used)
            }
        }
        if at_least(self.version, "2.4"):
            header["pg_status"] = {str(self.pg_ids[name]): self.status[name] for name in used}
        if at_least(self.version, "2.9"):
            header["nccl_version" if self.version == "2.9" else "comm_lib_version"] = "2.27.5"
        return header

    def _record(self, work: Work, started: int | None, completed: int | None) -> None:
        group, members = work.group, self.job.members(work.group)
        started = started if self.job.timing else None
        counter = self.p2ps if work.messages else self.collectives
        counter[group] += 1
        # Sends and receives write their own numbers into the same three counters.
        status = self.status.setdefault(group, {})
        for stage, reached in (("enqueued", True), ("started", started), ("completed", completed)):
            key = f"last_{stage}_collective"
            status[key] = counter[group] if reached else status.get(key, -1)

        if not work.messages:
            self.ops[group] += 1
            plain = work.op == "all_reduce_barrier" and not at_least(self.version, "2.4")
            self._add(work, "all_reduce" if plain else work.op, _tensors(work, len(members)), started, completed)
        for message in work.messages:
            self.ops[group] += 1
            arrow = "->" if message.kind == "send" else "<-"
            name = f"{message.kind} {members.index(self.rank)}{arrow}{members.index(message.peer)}"
            # A batch's members have no events: only the closing entry ever makes progress.
            times = (None, None) if work.op == "batch" else (started, completed)
            self._add(work, name, ([message.shape], [message.shape]), *times)
        if work.op == "batch":
            self._add(work, "coalesced", ([], []), started, completed)

    def _add(
        self, work: Work, name: str, tensors: tuple[list[Shape], list[Shape]], started: int | None, done: int | None
    ) -> None:
        group = work.group
        entry: Record = {
            "record_id": len(self.entries),
            "pg_id": self.pg_ids[group],
            "op_id": self.ops[group],
            "profiling_name": f"nccl:{name}",
            "time_created_ns": work.created_ns,
            "input_sizes": [list(shape) for shape in tensors[0]],
            "output_sizes": [list(shape) for shape in tensors[1]],
            "state": "completed" if done else "started" if started else "scheduled",
            "time_discovered_started_ns": started,
            "time_discovered_completed_ns": done,
            "retired": done is not None,
        }
        if started and done:
            entry["duration_ms"] = (done - started) / 1e6
        if self.version == "1.4":
            entry["seq_id"] = self.collectives[group] + self.p2ps[group]
        else:
            entry["process_group"] = (group, self.job.groups[group][0])
            entry["collective_seq_id"] = self.collectives[group]
            entry["p2p_seq_id"] = self.p2ps[group]
            entry["is_p2p"] = name.startswith(("send", "recv"))
            entry["input_dtypes"] = [work.dtype] * len(tensors[0])
            entry["output_dtypes"] = [work.dtype] * len(tensors[1])
        if at_least(self.version, "2.4"):
            entry["timeout_ms"] = 600_000
        if at_least(self.version, "2.9"):
            entry["thread_id"] = str(140_000_000_000_000 + 4096 * self.rank)
            entry["thread_name"] = "python"
        if self.frames:
            entry["frames"] = [
                {"name": name.split()[0], "filename": f"{TORCH}/distributed_c10d.py", "line": 2800},
                {"name": "wrapper", "filename": f"{TORCH}/c10d_logger.py", "line": 81},
                {"name": "train_step", "filename": SCRIPT, "line": work.line},
                {"name": "<module>", "filename": SCRIPT, "line": 999},
            ]
        self.entries.append(entry)


def _tensors(work: Work, size: int) -> tuple[list[Shape], list[Shape]]:
    """The shapes of a collective's inputs and outputs."""
    share = [work.shape]
    whole = [(size * work.shape[0], *work.shape[1:])]
    at_root = share * size if work.is_root else []
    return {
        "_all_gather_base": (share, whole),
        "_reduce_scatter_base": (whole, share),
        "gather": (share, at_root),
        "scatter": (at_root, share),
    }.get(work.op, (share, share))


def _as_json(dump: Record) -> bytes:
    for entry in dump["entries"]:
        for key in ("time_discovered_started_ns", "time_discovered_completed_ns"):
            entry[key] = entry[key] or 0
    dump["pg_status"] = {pg: {key: str(n) for key, n in status.items()} for pg, status in dump["pg_status"].items()}
    dump["nccl_comm_state"] = {}
    if not dump["entries"]:
        del dump["entries"]
    return json.dumps(dump, sort_keys=True).encode()
