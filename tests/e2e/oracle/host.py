"""One rank: what a step of one of its threads issues, and what the thread then waits for.

Order within the rank is kept as plain sets of the operations that have certainly finished: by the time that a stream's
next work starts, that an event fires, or that a thread goes on.
"""

from typing import NamedTuple

from .syntax import COLLECTIVES, COMMUNICATION, P2P, Statement

NOTHING = frozenset()


class Communicator(NamedTuple):
    group: str
    members: tuple[int, ...]
    pair: bool = False


class Operation(NamedTuple):
    """Work, or a call to the allocator. Sets of operations hold positions in the rank's `operations`."""

    statement: Statement
    after: frozenset
    on_gpu: bool = False
    communicator: Communicator | None = None


class Thread(NamedTuple):
    steps: tuple[Statement, ...]
    past: frozenset = NOTHING  # it stands still until these have finished
    meeting: tuple = ()  # and until each (rank, sign) here has been given


def connection(rank, part, communicator):
    return (communicator, rank, part.peer) if part.verb == "send" else (communicator, part.peer, rank)


class Host:
    """Never changes once made: `step` returns a new one."""

    def __init__(self, schedule, rank, steps, open_points):
        self.schedule, self.rank, self.open_points = schedule, rank, open_points
        self.history = ()  # the threads that took the steps so far, which determines all the rest
        self.successors = {}  # by thread
        self.threads = {"": Thread(steps)}
        self.operations = ()
        self.queues = {}  # (position, statement) of the collectives by group, and of messages by connection and verb
        self.pasts = {}  # by kind and name: of streams, events, locks, groups and communicators
        self.handles = {}
        self.waited = NOTHING
        self.holders = {}
        self.homes = {}  # the stream of each buffer's alloc
        self.signs = NOTHING  # the set-ups, connections and destroys that it has come to
        self.marks = ()
        self.barriers_passed = ()  # positions of operations

    def step(self, name):
        if name in self.successors:
            return self.successors[name]
        new = self.successors[name] = object.__new__(Host)
        new.__dict__ = {key: value.copy() if type(value) is dict else value for key, value in vars(self).items()}
        new.history += (name,)
        new.running, new.successors = name, {}
        thread = self.threads[name]
        new.threads[name] = Thread(thread.steps[1:], thread.past)
        new.perform(thread.steps[0])
        return new

    def perform(self, s):
        stream = ("stream", s.stream)
        match s.verb:
            case verb if verb in COMMUNICATION:
                self.communicate(s)
            case "compute":
                self.extend(stream, self.launch(s))
            case "cpu":
                self.wait_for(self.add(Operation(s, self.past())))
            case "wait":
                self.waited |= {s.name}
                self.wait(self.handles.get(s.name, ()), s.stream)
            case "pass":
                self.pass_barrier(s)
            case "record":
                self.pasts["event", s.name] = self.past(stream)
            case "wait_event" | "wait_stream":
                self.extend(stream, self.past((s.verb.removeprefix("wait_"), s.name)))
            case "sync" | "sync_stream":
                self.wait_for(self.past("device" if s.verb == "sync" else stream))
            case "alloc" | "record_stream":
                self.homes |= {s.name: stream} if s.verb == "alloc" else {}
                self.add(Operation(s, NOTHING))
            case "free":
                self.add(Operation(s, self.past(self.homes.get(s.name, ("stream", "main")))))
            case "mark":
                self.marks += (s.name,)
            case "destroy":
                self.destroy(s.group)
            case "thread":
                self.threads[s.name] = Thread(s.body, self.past())
            case "join":
                self.wait_for(self.threads.get(s.name, Thread(())).past)
            case "acquire":
                self.holders[s.name] = self.running
                self.wait_for(self.past(("lock", s.name)))
            case "release" | "exit":
                for lock in [s.name] if s.name else [k for k, holder in self.holders.items() if holder == self.running]:
                    del self.holders[lock]
                    self.pasts["lock", lock] = self.past()

    def past(self, *keys):
        """What the running thread knows to have finished, with the pasts of these streams, events and so on."""
        return self.threads[self.running].past.union(*(self.pasts.get(key, ()) for key in keys))

    def extend(self, key, past):
        self.pasts[key] = self.pasts.get(key, NOTHING) | past

    def change(self, **fields):
        self.threads[self.running] = self.threads[self.running]._replace(**fields)

    def wait_for(self, past):
        self.change(past=self.past() | past)

    def do_next(self, s):
        self.change(steps=(s, *self.threads[self.running].steps))

    def add(self, operation):
        """Returns what has finished once the operation has."""
        self.operations += (operation,)
        return operation.after | {len(self.operations) - 1}

    def launch(self, s, communicator=None):
        """Rules 1 and 2."""
        done = self.add(Operation(s, self.past(("stream", s.stream), communicator), True, communicator))
        self.extend("device", done)
        if communicator:
            self.extend(communicator, done)
        if self.schedule.settings.get("launch_blocking") == "yes":
            self.wait_for(done)
        return done

    def communicator(self, s):
        """Rule 6."""
        group = self.schedule.groups[s.group]
        shared = group.gloo or (self.schedule.settings.get("init") == "eager" and self.schedule.torch >= (2, 9))
        if s.verb in P2P and not shared:
            return Communicator(s.group, tuple(sorted((self.rank, s.peer))), pair=True)
        return Communicator(s.group, group.around(self.rank))

    def preparations(self, s):
        """Rule 6: the meetings, one after the other, that come before an operation's issue."""
        init = self.schedule.settings.get("init", "lazy")
        if s.verb not in COMMUNICATION or init == "warm" or self.schedule.groups[s.group].gloo:
            return
        communicator = self.communicator(s)
        if init == "lazy" or communicator.pair:
            yield tuple((member, communicator) for member in communicator.members)
        if "connect" in self.open_points and s.verb not in COLLECTIVES:
            yield tuple((part.peer, connection(self.rank, part, communicator)) for part in s.body or (s,))

    def next_preparation(self, s):
        """The first that the rank has not come to yet, and those before it."""
        earlier = ()
        for meeting in self.preparations(s):
            if any(sign not in self.signs for _, sign in meeting):
                return meeting, earlier
            earlier += meeting
        return (), earlier

    def communicate(self, s):
        if meeting := self.next_preparation(s)[0]:
            self.signs |= {sign for _, sign in meeting}
            self.change(meeting=meeting)
            self.do_next(s)
            return
        position, communicator = len(self.operations), self.communicator(s)
        if self.schedule.groups[s.group].gloo:
            done = self.add(Operation(s, self.past(), False, communicator))
        else:
            done = self.launch(s, communicator)
        self.extend(("group", s.group), done)
        for part in s.body or (s,):
            key = communicator if s.verb in COLLECTIVES else (connection(self.rank, part, communicator), part.verb)
            self.queues[key] = (*self.queues.get(key, ()), (position, part))
        if s.handle:
            earlier = () if s.handle in self.waited else self.handles.get(s.handle, ())
            self.handles[s.handle] = (*earlier, position)
            self.waited -= {s.handle}
        else:
            self.wait([position], s.stream)

    def wait(self, positions, stream):
        for position in positions:
            operation = self.operations[position]
            if not operation.on_gpu:
                self.wait_for(operation.after | {position})
                continue
            self.extend(("stream", stream), self.past() | operation.after | {position})
            if operation.statement.verb == "barrier":
                self.do_next(Statement("pass", size=position, stream=stream))

    def pass_barrier(self, s):
        """Rule 8. All ranks are on one node."""
        if self.schedule.barriers_leak and self.rank != 0:
            self.barriers_passed += (s.size,)
        else:
            self.wait_for(self.past("device" if self.schedule.torch <= (2, 2) else ("stream", s.stream)))

    def destroy(self, group):
        """Rule 9."""
        self.signs |= {("destroy", group)}
        self.wait_for(self.past(("group", group)))
        if "destroy" in self.open_points:
            members = self.schedule.groups[group].around(self.rank)
            self.change(meeting=tuple((member, ("destroy", group)) for member in members))
            self.do_next(Statement("return"))
