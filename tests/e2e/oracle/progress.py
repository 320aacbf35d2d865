"""Rules 4, 5 and 7: which of the operations issued so far can finish, and whether they match.

Work finishes as soon as it can. That loses no run, since a thread that it wakes is free to be slow.
"""

from .host import connection
from .syntax import COLLECTIVES, FROM_ROOT, GIB, P2P, SLOTS, TO_ROOT, Statement


class Progress:
    def __init__(self, hosts, before=None):
        self.hosts = hosts
        self.schedule, self.open_points = hosts[0].schedule, hosts[0].open_points
        self.finished = [set(done) for done in before.finished] if before else [set() for _ in hosts]
        while new := [(host.rank, k) for host in hosts for k in self.unfinished(host) if self.can_finish(host, k)]:
            for rank, position in new:
                self.finished[rank].add(position)

    def unfinished(self, host):
        return set(range(len(host.operations))) - self.finished[host.rank]

    def has_started(self, rank, position):
        operations, finished = self.hosts[rank].operations, self.finished[rank]
        if not operations[position].after <= finished:
            return False
        held = "overlap" in self.open_points and operations[position].on_gpu
        return not held or all(k in finished or not operations[k].on_gpu for k in range(position))

    def can_finish(self, host, position):
        if not self.has_started(host.rank, position):
            return False
        for rank, queue, k in self.partners(host, position):
            entries = self.hosts[rank].queues.get(queue, ())
            if k >= len(entries) or not self.has_started(rank, entries[k][0]):
                return False
        return True

    def partners(self, host, position):
        """What must start before the operation finishes: each as a rank, a queue of that rank and a place in it."""
        s, _, on_gpu, communicator = host.operations[position]
        if s.verb in COLLECTIVES:
            yield from self.partners_in_collective(host, position)
        elif communicator:
            for link, verb in {(connection(host.rank, part, communicator), part.verb) for part in s.body or (s,)}:
                for k, (owner, part) in enumerate(host.queues[link, verb]):
                    if owner == position and verb == "recv":
                        yield part.peer, (link, "send"), k
                    elif owner == position:
                        for place in self.receives_needed(range(k + 1), part.size, on_gpu):
                            yield part.peer, (link, "recv"), place

    def partners_in_collective(self, host, position):
        s, _, on_gpu, communicator = host.operations[position]
        queue = host.queues[communicator]
        k = [owner for owner, _ in queue].index(position)
        size = (s.size or 0) // (len(communicator.members) if s.verb in ("gather", "scatter") else 1)
        for other in communicator.members:
            if s.peer is None or self.may_wait(size, on_gpu) or flows(s, other, host.rank):
                yield other, communicator, k
            elif flows(s, host.rank, other):
                sent = [j for j in range(k + 1) if flows(queue[j][1], host.rank, other)]
                for place in self.receives_needed(sent, size, on_gpu):
                    yield other, communicator, place

    def receives_needed(self, sent, size, on_gpu):
        """Of the messages on a connection, the one that must be taken before the last is sent, if there is one."""
        if not on_gpu or size >= GIB or self.may_wait(size, on_gpu):
            return sent[-1:]
        return sent[-SLOTS - 1 : -SLOTS]

    def may_wait(self, size, on_gpu):
        return "buffer" in self.open_points and (not on_gpu or size > int(self.schedule.settings.get("p2p_buffer", -1)))

    def all_match(self):
        for host in self.hosts:
            for key, queue in host.queues.items():
                position, first = queue[0]
                if first.verb in P2P:
                    others = [self.hosts[first.peer].queues.get((key[0], "recv" if key[1] == "send" else "send"), ())]
                else:
                    others = [self.hosts[member].queues.get(key, ()) for member in key.members]
                on_gpu = host.operations[position].on_gpu
                if not all(agree(queue, other, on_gpu) for other in others):
                    return False
        return True


def flows(s, sender, receiver):
    """Whether a rooted collective carries data from one rank to another."""
    return sender != receiver and (
        (s.verb in FROM_ROOT and s.peer == sender) or (s.verb in TO_ROOT and s.peer == receiver)
    )


def agree(queue, other, on_gpu):
    def signature(s):
        if s.verb == "barrier" and on_gpu:
            s = Statement("all_reduce", size=4)
        if s.verb in P2P:
            return s.size, s.dtype
        return s.verb, None if s.verb == "all_to_all" else s.size, s.dtype, s.peer, s.op

    return len(queue) == len(other) and all(
        signature(a) == signature(b) and len({a.label, b.label} - {""}) <= 1
        for (_, a), (_, b) in zip(queue, other, strict=True)
    )
