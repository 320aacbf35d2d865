"""Lists every run of a schedule: each fall of its choices, each resolution of the open points, each interleaving."""

from dataclasses import dataclass, field
from fractions import Fraction
from itertools import combinations, islice

from .choices import outcomes
from .host import Host
from .progress import Progress
from .races import conflicts
from .syntax import COLLECTIVES, COMMUNICATION, FROM_ROOT, P2P, TO_ROOT, walk


class TooLarge(Exception):
    pass


@dataclass
class Answer:
    """A run is stuck if it hangs or mismatches. A hazard is a race, a use after free or a broken order."""

    surely_stuck: Fraction = Fraction(0)  # the odds of the choices under which every run is
    possibly_stuck: Fraction = Fraction(0)  # and of those under which some run is
    deviations: set = field(default_factory=set)  # how many unusual draws each of the former takes
    hazards: set = field(default_factory=set)  # each as its kind and its lines
    sole_hazards: set = field(default_factory=set)  # those under choices that cannot get stuck

    @property
    def verdict(self):
        return "fail" if self.surely_stuck == 1 else "may-fail" if self.possibly_stuck or self.hazards else "ok"


class State:
    def __init__(self, hosts, before=None):
        self.hosts = hosts
        self.progress = Progress(hosts, before and before.progress)

    def after(self, rank, thread):
        return State([host.step(thread) if host.rank == rank else host for host in self.hosts], self)

    def has_met(self, meeting):
        return all(
            sign in self.hosts[rank].signs or (sign[0] == "destroy" and self.has_ended(self.hosts[rank]))
            for rank, sign in meeting
        )

    def is_held(self, host, thread):
        """Whether it waits for work to finish, or for other ranks."""
        if not thread.past <= self.progress.finished[host.rank] or not self.has_met(thread.meeting):
            return True
        return bool(thread.steps) and not self.has_met(host.next_preparation(thread.steps[0])[1])

    def is_running(self, host, name):
        thread = host.threads.get(name)
        return thread is not None and (bool(thread.steps) or self.is_held(host, thread))

    def has_ended(self, host):
        if any(thread.steps for thread in host.threads.values()):
            return False
        on_gpu = any(host.operations[k].on_gpu for k in self.progress.unfinished(host))
        return not on_gpu and not any(self.is_running(host, name) for name in host.threads)

    def can_step(self, host, thread):
        if not thread.steps or self.is_held(host, thread):
            return False
        s = thread.steps[0]
        locked = s.verb == "acquire" and s.name in host.holders
        return not locked and not (s.verb == "join" and self.is_running(host, s.name))

    def moves(self, shortcut):
        """The threads that can take a step.

        The one shortcut: no step disables another rank's, so a rank none of whose threads is held loses nothing by
        going first, unless it matters how late it comes.
        """
        moves = []
        for host in self.hosts:
            own = [(host.rank, name) for name, thread in host.threads.items() if self.can_step(host, thread)]
            if (
                shortcut
                and own
                and not any(self.is_held(host, t) or is_awaited(host, t) for t in host.threads.values())
            ):
                return own
            moves += own
        return moves

    def has_succeeded(self):
        done = all(self.has_ended(host) and not self.progress.unfinished(host) for host in self.hosts)
        return done and self.progress.all_match()

    def breaks_expect(self, saves):
        loaded = max(host.marks.count("loaded") for host in self.hosts)
        return any(host.marks.count("saved") < min(loaded, saves[host.rank]) for host in self.hosts)

    def barrier_fell_through(self):
        for host in self.hosts:
            for position in host.barriers_passed:
                communicator = host.operations[position].communicator
                k = [owner for owner, _ in host.queues[communicator]].index(position)
                if any(arrivals(self.hosts[member], communicator) <= k for member in communicator.members):
                    return True
        return False


def is_awaited(host, thread):
    """Whether an `expect` or a barrier could break by the thread's next step coming late."""
    verb = thread.steps[0].verb if thread.steps else None
    return verb == "mark" or (host.schedule.barriers_leak and verb in COMMUNICATION)


def arrivals(host, communicator):
    """How many collectives the rank has come to, counting those that are still in their set-up."""
    setting_up = [t for t in host.threads.values() if (host.rank, communicator) in t.meeting]
    return len(host.queues.get(communicator, ())) + sum(t.steps[0].verb in COLLECTIVES for t in setting_up)


def resolutions(schedule):
    """The sets of open points that can go the restrictive way together."""
    verbs = {s.verb for s in walk(schedule.program)}
    applies = {
        "buffer": verbs & {*P2P, *FROM_ROOT, *TO_ROOT},  # rule 5
        "connect": verbs & {*P2P} and schedule.settings.get("init") != "warm",  # rule 6
        "overlap": verbs & {*COMMUNICATION} and schedule.settings.get("overlap") != "yes",  # rule 7
        "destroy": "destroy" in verbs,  # rule 9
    }
    points = [point for point in applies if applies[point]]
    # With one thread a rank, waiting is monotone.
    counts = range(len(points) + 1) if "thread" in verbs else {0, len(points)}
    return [frozenset(chosen) for count in counts for chosen in combinations(points, count)]


def runs(schedule, programs, open_points, shortcut):
    """Yields every state once, and whether it is the last of its run."""
    stack = [State([Host(schedule, rank, steps, open_points) for rank, steps in enumerate(programs)])]
    seen = set()
    while stack:
        state = stack.pop()
        moves = state.moves(shortcut)
        yield state, not moves
        for rank, thread in moves:
            histories = tuple(host.history + (thread,) * (host.rank == rank) for host in state.hosts)
            if histories not in seen:
                seen.add(histories)
                stack.append(state.after(rank, thread))


def decide(schedule, most_states=10**6, shortcut=True):
    answer = Answer()
    falls = list(islice(outcomes(schedule), most_states // 20))
    if sum(probability for _, probability, _ in falls) < 1:
        raise TooLarge
    open_point_sets = resolutions(schedule)
    for programs, probability, deviations in falls:
        saves = [sum(s.verb == "mark" and s.name == "saved" for s in walk(steps)) for steps in programs]
        successes, hazards = set(), set()
        for open_points in open_point_sets:
            for count, (state, is_last) in enumerate(runs(schedule, programs, open_points, shortcut)):
                if count * len(falls) * len(open_point_sets) > most_states:
                    raise TooLarge
                if (schedule.expects and state.breaks_expect(saves)) or state.barrier_fell_through():
                    hazards.add(("order", frozenset()))
                if is_last:
                    successes.add(state.has_succeeded())
                    hazards.update(*(conflicts(host.operations) for host in state.hosts))
        answer.surely_stuck += probability * (True not in successes)
        answer.possibly_stuck += probability * (False in successes)
        answer.deviations |= set() if True in successes else {deviations}
        answer.hazards |= hazards
        answer.sole_hazards |= set() if False in successes else hazards
    return answer
