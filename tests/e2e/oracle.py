"""A slow, obvious reference for `lockstep check`, and random schedules to compare the two on.

It covers straight-line programs with one host thread a rank, and has no notion of time. Each statement gives rise to a
few facts, and each fact holds once the facts that it needs do:

    reached --> issued --> started --> finished
       |           '-----> the next statement is reached, once whatever blocks the host is over
       '--> lets the other members finish setting up the communicator

An open point can only add needs. So if every fact comes to hold with all of those added (the restrictive resolution),
no resolution hangs; and if some fact never holds with none added (the permissive one), all do.
"""

import random
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

KIB, MIB, GIB = 2**10, 2**20, 2**30
SLOTS = 8  # unreceived messages that one NCCL connection holds

FROM_ROOT = ("broadcast", "scatter")
TO_ROOT = ("reduce", "gather")
COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter", "all_to_all", "barrier", *FROM_ROOT, *TO_ROOT)
P2P = ("send", "recv")

Verdict = Literal["ok", "may-fail", "fail"]


@dataclass(frozen=True)
class Statement:
    verb: str  # as in the language, but `sync stream=S` is "sync_stream"
    name: str = ""  # the argument, if it is no size: a handle, an event, a stream or a time
    size: int | None = None
    peer: int | None = None  # to=, from= or root=
    group: str = ""  # empty only where there is none, and in a `destroy` of all groups
    stream: str = "main"
    handle: str = ""  # async=
    dtype: str = "float32"
    op: str = "sum"
    label: str = ""
    parts: tuple["Statement", ...] = ()  # of a batch

    def text(self) -> str:
        peer_key = {"send": "to", "recv": "from"}.get(self.verb, "root")
        options = [
            (peer_key, self.peer, None),
            ("group", self.group or "world", "world"),
            ("stream", self.stream, "" if self.verb == "sync_stream" else "main"),
            ("async", self.handle, ""),
            ("dtype", self.dtype, "float32"),
            ("op", self.op, "sum"),
            ("label", f'"{self.label}"', '""'),
        ]
        words = ["sync" if self.verb == "sync_stream" else self.verb, self.name or str(self.size or "")]
        words += [f"{key}={value}" for key, value, default in options if value != default]
        if self.parts:
            words.append("{ " + "; ".join(part.text() for part in self.parts) + " }")
        return " ".join(filter(None, words))


@dataclass(frozen=True)
class Group:
    members: tuple[int, ...]
    gloo: bool = False


@dataclass
class Schedule:
    groups: dict[str, Group]  # oldest first, so "world" leads
    programs: list[list[Statement]]
    settings: dict[str, str] = field(default_factory=dict)  # p2p_buffer is in bytes

    def text(self) -> str:
        lines = [f"world {len(self.programs)}"]
        lines += [f"set {key}={value}" for key, value in self.settings.items()]
        for name, group in self.groups.items():
            backend = "gloo" if group.gloo else "nccl"
            declaration = "set" if name == "world" else f"group {name} = {list(group.members)}"
            lines.append(f"{declaration} backend={backend}")
        for rank, program in enumerate(self.programs):
            lines += [f"if rank == {rank} {{", *(f"  {statement.text()}" for statement in program), "}"]
        return "\n".join(lines) + "\n"

    def torch(self) -> tuple[int, ...]:
        return tuple(map(int, self.settings.get("torch", "99.0").split(".")))

    def executed(self, rank: int) -> list[Statement]:
        """The rank's statements up to its `exit`, with a `destroy` of all groups spelled out."""
        alive = [name for name, group in self.groups.items() if rank in group.members]
        statements = []
        for statement in self.programs[rank]:
            if statement.verb == "exit":
                break
            if statement.verb != "destroy":
                statements.append(statement)
                continue
            for name in [statement.group] if statement.group else alive[::-1]:
                statements.append(Statement("destroy", group=name))
                alive.remove(name)
        return statements


class Fact(NamedTuple):
    what: str  # reached, issued, started, finished or ended
    rank: int
    position: int = 0


class Communicator(NamedTuple):
    group: str
    pair: tuple[int, ...] = ()  # empty for the group's own


class Use(NamedTuple):
    """One rank's side of a collective or of a message. The parts of a batch share a position."""

    rank: int
    position: int
    statement: Statement

    def fact(self, what: str) -> Fact:
        return Fact(what, self.rank, self.position)


NEVER = Fact("never", -1)


def agree(statements: list[Statement], gloo: bool) -> bool:
    """Rule 4: whether operations that meet are alike."""

    def signature(s: Statement) -> tuple[object, ...]:
        if s.verb == "barrier" and not gloo:
            s = Statement("all_reduce", size=4)
        if s.verb in P2P:
            return s.size, s.dtype
        return s.verb, None if s.verb == "all_to_all" else s.size, s.dtype, s.peer, s.op

    return len(set(map(signature, statements))) == 1 and len({s.label for s in statements} - {""}) <= 1


class Resolution:
    """What each fact of a schedule needs, with all the open points resolved one way."""

    def __init__(self, schedule: Schedule, restrictive: bool) -> None:
        self.schedule = schedule
        self.settings = schedule.settings
        self.restrictive = restrictive
        self.matched = True
        self.needs: dict[Fact, set[Fact]] = defaultdict(set)
        self.collectives: dict[tuple[str, int], list[Use]] = defaultdict(list)  # by group and rank
        self.messages: dict[tuple[Communicator, int, int], dict[str, list[Use]]] = {}  # by connection, then verb
        self.first_use: dict[tuple[Communicator, int], Use] = {}
        self.destroys: dict[tuple[str, int], Use] = {}
        for rank in range(len(schedule.programs)):
            self.add_rank(rank)
        for name in schedule.groups:
            self.add_collectives(name)
        self.add_messages()
        self.add_set_up()
        self.add_teardown()

    def finishes(self) -> bool:
        held: set[Fact] = set()
        while new := {fact for fact, needs in self.needs.items() if fact not in held and needs <= held}:
            held |= new
        return self.matched and len(held) == len(self.needs)

    def add_rank(self, rank: int) -> None:
        """Rules 1 to 3, 7 and 8: the order within one rank."""
        streams: dict[str, set[Fact]] = defaultdict(set)  # what the stream's next work has to wait for
        events: dict[str, set[Fact]] = defaultdict(set)
        handles: dict[str, list[Use]] = defaultdict(list)
        waited: set[str] = set()
        work: dict[Communicator, set[Fact]] = defaultdict(set)
        gpu: set[Fact] = set()

        def wait(use: Use, stream: str) -> set[Fact]:
            """Waits for an operation, and returns what that makes the host wait for."""
            if self.is_gloo(use.statement):
                return {use.fact("finished")}
            streams[stream].add(use.fact("finished"))
            if use.statement.verb != "barrier":
                return set()
            return gpu if self.schedule.torch() <= (2, 2) else streams[use.statement.stream]

        statements = self.schedule.executed(rank)
        self.needs[Fact("reached", rank)] = set()
        for position, s in enumerate(statements):
            use = Use(rank, position, s)
            host = self.needs[Fact("reached", rank, position + 1)]
            host.add(use.fact("reached"))
            if s.verb in ("compute", "batch", *COLLECTIVES, *P2P):
                issued, started, finished = map(use.fact, ("issued", "started", "finished"))
                self.needs[issued].add(use.fact("reached"))
                self.needs[started].add(issued)
                self.needs[finished].add(started)
                host.add(issued)
                communicator = self.enrol(use) if s.group else None
                if not self.is_gloo(s):
                    self.needs[started] |= streams[s.stream] | (work[communicator] if communicator else set())
                    if self.restrictive and self.settings.get("overlap") != "yes":
                        self.needs[started] |= gpu
                    if self.settings.get("launch_blocking") == "yes":
                        host.add(finished)
                    gpu.add(finished)
                if communicator:
                    work[communicator].add(finished)
                if s.handle in waited:
                    waited.remove(s.handle)
                    handles[s.handle].clear()
                if s.handle:
                    handles[s.handle].append(use)
                else:
                    host |= wait(use, s.stream)
            elif s.verb == "wait":
                waited.add(s.name)
                for earlier in handles[s.name]:
                    host |= wait(earlier, s.stream)
            elif s.verb == "record":
                events[s.name] = set(streams[s.stream])
            elif s.verb in ("wait_event", "wait_stream"):
                streams[s.stream] |= (events if s.verb == "wait_event" else streams)[s.name]
            elif s.verb in ("sync", "sync_stream"):
                host |= gpu if s.verb == "sync" else streams[s.stream]
            elif s.verb == "destroy":
                host.update(*(facts for communicator, facts in work.items() if communicator.group == s.group))
                self.destroys[s.group, rank] = use
        self.needs[Fact("ended", rank)] = {Fact("reached", rank, len(statements))} | gpu

    def is_gloo(self, statement: Statement) -> bool:
        return bool(statement.group) and self.schedule.groups[statement.group].gloo

    def enrol(self, use: Use) -> Communicator:
        """Queues an operation for matching, and returns the communicator that rule 6 gives it."""
        s = use.statement
        shared = self.is_gloo(s) or (self.settings.get("init") == "eager" and self.schedule.torch() >= (2, 9))
        communicator = Communicator(s.group)
        if s.verb in P2P and s.peer is not None and not shared:
            communicator = Communicator(s.group, tuple(sorted((use.rank, s.peer))))
        self.first_use.setdefault((communicator, use.rank), use)
        if s.verb in COLLECTIVES:
            self.collectives[s.group, use.rank].append(use)
            return communicator
        for part in s.parts or (s,):
            assert part.peer is not None
            ends = (use.rank, part.peer) if part.verb == "send" else (part.peer, use.rank)
            sides = self.messages.setdefault((communicator, *ends), {"send": [], "recv": []})
            sides[part.verb].append(use._replace(statement=part))
        return communicator

    def add_collectives(self, name: str) -> None:
        """Rules 4 and 5 for one group."""
        group = self.schedule.groups[name]
        sequences = [self.collectives[name, rank] for rank in group.members]
        self.matched &= len(set(map(len, sequences))) == 1
        receives: dict[tuple[int, int], list[Use]] = defaultdict(list)  # collectives have their own connections
        for uses in zip(*sequences, strict=False):
            self.matched &= agree([use.statement for use in uses], group.gloo)
            s = uses[0].statement
            size = (s.size or 0) // (len(uses) if s.verb in ("gather", "scatter") else 1)
            if s.peer is None or self.may_wait(size, group.gloo):
                for use in uses:
                    self.needs[use.fact("finished")] |= {other.fact("started") for other in uses}
            if s.peer is not None:
                root = uses[group.members.index(s.peer)]
                for other in (use for use in uses if use is not root):
                    sender, receiver = (root, other) if s.verb in FROM_ROOT else (other, root)
                    earlier = receives[sender.rank, receiver.rank]
                    self.add_transfer(sender, receiver, earlier, size, group.gloo)
                    earlier.append(receiver)

    def add_messages(self) -> None:
        """Rules 4 and 5 for sends and receives, and the open point of rule 6."""
        for (communicator, _, _), sides in self.messages.items():
            gloo = self.schedule.groups[communicator.group].gloo
            self.matched &= len(sides["send"]) == len(sides["recv"])
            for k, (send, recv) in enumerate(zip(sides["send"], sides["recv"], strict=False)):
                self.matched &= agree([send.statement, recv.statement], gloo)
                self.add_transfer(send, recv, sides["recv"][:k], send.statement.size or 0, gloo)
                if k == 0 and self.restrictive and not gloo and self.settings.get("init") != "warm":
                    for own, peer in ((send, recv), (recv, send)):
                        self.needs[Fact("reached", own.rank, own.position + 1)].add(peer.fact("issued"))

    def add_transfer(self, sender: Use, receiver: Use, earlier: list[Use], size: int, gloo: bool) -> None:
        self.needs[receiver.fact("finished")].add(sender.fact("started"))
        if gloo or size >= GIB or self.may_wait(size, gloo):
            self.needs[sender.fact("finished")].add(receiver.fact("started"))
        elif len(earlier) >= SLOTS:
            self.needs[sender.fact("finished")].add(earlier[-SLOTS].fact("started"))

    def may_wait(self, size: int, gloo: bool) -> bool:
        """The open point of rule 5: whether a rank waits even for those whose data it does not need."""
        return self.restrictive and (gloo or size > int(self.settings.get("p2p_buffer", -1)))

    def add_set_up(self) -> None:
        """Rule 6."""
        init = self.settings.get("init", "lazy")
        for (communicator, _), use in self.first_use.items():
            if self.is_gloo(use.statement) or init == "warm" or (init == "eager" and not communicator.pair):
                continue
            for member in communicator.pair or self.schedule.groups[communicator.group].members:
                first = self.first_use.get((communicator, member))
                self.needs[use.fact("issued")].add(first.fact("reached") if first else NEVER)

    def add_teardown(self) -> None:
        """The open point of rule 9."""
        for (name, rank), use in self.destroys.items():
            for member in self.schedule.groups[name].members if self.restrictive else ():
                call = self.destroys.get((name, member))
                needed = call.fact("reached") if call else Fact("ended", member)
                self.needs[Fact("reached", rank, use.position + 1)].add(needed)


def verdict(schedule: Schedule) -> Verdict:
    if not Resolution(schedule, restrictive=False).finishes():
        return "fail"
    return "ok" if Resolution(schedule, restrictive=True).finishes() else "may-fail"


SIZES = (4, 4, KIB, KIB, 4 * MIB, 4 * MIB + 4, GIB - 4, GIB, 2 * GIB, 4 * GIB)
STREAMS = ("main", "main", "s", "t")
SETTINGS = {  # an empty value leaves the default
    "init": ("", "lazy", "eager", "eager", "warm", "warm", "warm", "warm"),
    "torch": ("", "", "1.13", "2.2", "2.3", "2.8", "2.9", "2.10"),
    "launch_blocking": ("", "", "", "", "", "", "no", "yes"),
    "overlap": ("", "", "yes"),
    "p2p_buffer": ("", "", "", "", str(KIB), str(4 * MIB)),
}


def generate(seed: int) -> Schedule:
    """A small schedule: all ranks follow one global order, and then a few stray from it."""
    rng = random.Random(seed)
    ranks = range(rng.choice((2, 2, 3, 3, 4)))
    groups = {"world": Group(tuple(ranks), gloo=rng.random() < 0.1)}
    for name in "abc"[: rng.randint(1, 3)]:
        groups[name] = Group(tuple(sorted(rng.sample(ranks, rng.randint(2, len(ranks))))), gloo=rng.random() < 0.2)
    settings = {key: value for key, values in SETTINGS.items() if (value := rng.choice(values))}

    # A turn is what one rank does for one piece of communication. It moves as a whole, so that a run can be overtaken.
    turns: list[list[list[Statement]]] = [[] for _ in ranks]
    for _ in range(rng.randint(2, 6)):
        name = rng.choice(list(groups))
        for rank, statements in communication(rng, name, groups[name].members).items():
            turns[rank].append(placed(rng, statements, groups[name].gloo) + local_work(rng))
    for _ in range(rng.choice((1, 2, 2, 3))):
        swap(rng, rng.choice(turns))
    programs = [[statement for turn in own for statement in turn] for own in turns]
    if rng.random() < 0.3:
        for rank in ranks:
            own = [name for name in list(groups)[1:] if rank in groups[name].members]
            names = rng.sample(own, rng.randint(0, len(own))) + [""] * rng.randint(0, 1)
            programs[rank] += [Statement("destroy", group=name) for name in names]
    if rng.random() < 0.25:
        damage(rng, rng.choice(programs), groups)
    return Schedule(groups, programs, settings)


def communication(rng: random.Random, group: str, members: tuple[int, ...]) -> dict[int, list[Statement]]:
    """Operations that match, by rank."""
    size, times = rng.choice(SIZES), rng.choice((1, 1, 1, 1, 1, 1, 2, SLOTS, SLOTS + 1, SLOTS + 2))
    kind = rng.choice(("collective", "rooted", "rooted", "message", "message", "batch"))
    if kind == "message":
        sender, receiver = rng.sample(members, 2)
        return {
            sender: [Statement("send", size=size, peer=receiver, group=group)] * times,
            receiver: [Statement("recv", size=size, peer=sender, group=group)] * times,
        }
    if kind == "batch":
        ring = rng.sample(members, rng.choice((2, len(members), len(members))))
        parts: dict[int, list[Statement]] = {rank: [] for rank in ring}
        for k in range(rng.randint(0, 1), len(ring)):  # from 1, the ring is only a chain
            parts[ring[k - 1]] += [Statement("send", size=size, peer=ring[k])] * times
            parts[ring[k]] += [Statement("recv", size=size, peer=ring[k - 1])] * times
        return {rank: [Statement("batch", group=group, parts=tuple(own))] for rank, own in parts.items()}
    if kind == "rooted":
        rooted = Statement(rng.choice(FROM_ROOT + TO_ROOT), size=size, peer=rng.choice(members), group=group)
        return {rank: [rooted] * times for rank in members}
    verb = rng.choice(("all_reduce", "all_gather", "reduce_scatter", "all_to_all", "barrier", "barrier"))
    label = rng.choice(("", "", "loss"))
    s = Statement(verb, group=group) if verb == "barrier" else Statement(verb, size=size, group=group, label=label)
    return {rank: [s] for rank in members}


def placed(rng: random.Random, statements: list[Statement], gloo: bool) -> list[Statement]:
    """Picks a stream and a handle, on which ranks need not agree."""
    stream, handle = "main" if gloo else rng.choice(STREAMS), rng.choice(("", "", "h", "k"))
    if handle and statements[0].verb == "barrier":
        # Issued and waited for on one stream, so that there is no doubt which is "the barrier's".
        stream, handle = "main", "gate"
    return [replace(s, stream=stream, handle=handle) for s in statements]


def local_work(rng: random.Random) -> list[Statement]:
    choices = [
        Statement("compute", "1ms", stream=rng.choice(STREAMS)),
        Statement("cpu", "1ms"),
        Statement("wait", "h", stream=rng.choice(STREAMS)),
        Statement("wait", "k", stream=rng.choice(STREAMS)),
        Statement("wait", "gate"),
        Statement("record", "e", stream=rng.choice(STREAMS)),
        Statement("wait_event", "e", stream=rng.choice(STREAMS)),
        Statement("wait_stream", rng.choice(STREAMS), stream=rng.choice(STREAMS)),
        Statement("sync_stream", stream=rng.choice(STREAMS)),
        Statement("sync"),
    ]
    return rng.sample(choices, rng.choice((0, 0, 1, 2, 3)))


def swap(rng: random.Random, turns: list[list[Statement]]) -> None:
    """Swaps two neighbours; mostly ones that still match afterwards, since a mismatch would hide everything else."""
    spots = list(range(1, len(turns)))
    if rng.random() < 0.9:
        spots = [k for k in spots if turns[k - 1][0].group != turns[k][0].group or turns[k][0].verb in P2P]
    if spots:
        k = rng.choice(spots)
        turns[k - 1], turns[k] = turns[k], turns[k - 1]


def damage(rng: random.Random, program: list[Statement], groups: dict[str, Group]) -> None:
    """Drops or alters one statement, or ends the program before it. The result is still legal input."""
    if not program:
        return
    k = rng.randrange(len(program))
    s = program[k]
    choices: list[list[Statement]] = [[], [Statement("exit"), s]]
    if s.size is not None:
        choices += [[replace(s, size=s.size + 4)], [replace(s, dtype="int32")], [replace(s, label="other")]]
    if s.verb in ("all_reduce", "reduce", "reduce_scatter"):
        choices.append([replace(s, op="max")])
    if s.verb in FROM_ROOT + TO_ROOT:
        choices.append([replace(s, peer=rng.choice(groups[s.group].members))])
    if s.verb == "barrier":
        choices += [[replace(s, verb="all_reduce", size=size)] for size in (4, 4, 8)]
    if s.verb in P2P:
        part = Statement(s.verb, size=s.size, peer=s.peer)
        choices.append([Statement("batch", group=s.group, stream=s.stream, handle=s.handle, parts=(part,))])
    program[k : k + 1] = rng.choice(choices)
