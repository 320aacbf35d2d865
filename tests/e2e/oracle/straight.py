"""Random schedules without threads or choices, for the rules of matching, buffering, set-up and teardown."""

import random
from dataclasses import replace

from .syntax import FROM_ROOT, GIB, KIB, MIB, P2P, SLOTS, TO_ROOT, Group, Schedule, Statement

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
    branches = [Statement("if", f"rank == {rank}", body=tuple(own)) for rank, own in enumerate(programs)]
    return Schedule(groups, tuple(branches), settings)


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
        return {rank: [Statement("batch", group=group, body=tuple(own))] for rank, own in parts.items()}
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
        choices.append([Statement("batch", group=s.group, stream=s.stream, handle=s.handle, body=(part,))])
    program[k : k + 1] = rng.choice(choices)
