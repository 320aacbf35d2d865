"""Random schedules with threads, choices, buffers and marks.

All ranks share one text, so that many are alike. Each schedule draws a few themes and keeps to them: with everything
in it, nearly every one would fail at once.
"""

import random
from dataclasses import replace

from .syntax import FROM_ROOT, GIB, KIB, TO_ROOT, Group, Range, Schedule, Statement

THEMES = {
    "threads": 0.5,
    "locks": 0.3,
    "choices": 0.45,
    "loops": 0.3,
    "streams": 0.45,
    "buffers": 0.35,
    "allocator": 0.15,
    "marks": 0.2,
    "leaky barriers": 0.08,
    "messages": 0.3,
    "roots": 0.3,
    "strays": 0.4,
}
SETTINGS = {  # an empty value leaves the default
    "init": ("", "", "eager", "warm", "warm", "warm"),
    "torch": ("", "", "", "2.2", "2.4", "2.8"),
    "set_device": ("", "no"),
    "launch_blocking": ("",) * 11 + ("yes",),
    "overlap": ("", "", "yes"),
    "p2p_buffer": ("", "", "", str(KIB)),
}
RANGES = (Range("x"), Range("x", 0, 4), Range("x", 4, 8), Range("x", 2, 6), Range("y"))


def block(verb, name, body, otherwise=(), **fields):
    return Statement(verb, name, body=tuple(body), otherwise=tuple(otherwise), **fields)


class Author:
    """Each method that is named after a piece of a program returns a list of statements."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.themes = {theme for theme, share in THEMES.items() if rng.random() < share}
        if "allocator" in self.themes:
            self.themes |= {"buffers", "streams"}
        if "locks" in self.themes:
            self.themes |= {"threads"}
        sizes = (2, 2, 2, 3) if "threads" in self.themes else (2, 2, 3, 3, 4)
        self.ranks = tuple(range(rng.choice(sizes + (1, 1) * ("buffers" in self.themes))))
        self.groups = {"world": Group(self.ranks, gloo=self.chance(0.15))}
        for name in "ab"[: rng.randint(0, 2)]:
            members = self.ranks if self.chance(0.7) else rng.sample(self.ranks, min(2, len(self.ranks)))
            split = 2 if len(members) == 4 and self.chance(0.5) else 1
            self.groups[name] = Group(tuple(sorted(members)), self.chance(0.35), split)
        self.thread_names = ["u", "t"] if self.chance(0.3) else ["t"]
        self.in_loop = False

    def chance(self, odds):
        return self.rng.random() < odds

    def pick(self, *values):
        return self.rng.choice(values)

    def schedule(self):
        program = self.pieces(self.pick(0, 1, 1, 2), depth=2)
        program += self.thread(2) if "threads" in self.themes and self.thread_names else self.pieces(2, depth=2)
        program += self.pieces(self.pick(0, 0, 1), depth=1)
        if self.chance(0.12):
            names = list(self.groups)
            teardown = self.on_members(
                name := self.pick(*names), [Statement("destroy", group=name)] * (name != "world")
            )
            program += [Statement("join", "t"), Statement("join", "u"), Statement("join", "t")]
            program += self.on_some(teardown) + self.on_some([Statement("destroy")])
        settings = {key: value for key, values in SETTINGS.items() if (value := self.pick(*values))}
        settings |= {"torch": "2.4", "set_device": "no"} if "leaky barriers" in self.themes else {}
        return Schedule(self.groups, tuple(program), settings, expects="marks" in self.themes)

    def pieces(self, count, depth):
        return [statement for _ in range(count) for statement in self.piece(depth)]

    def piece(self, depth):
        simple = [(None, 3, self.collective), ("messages", 3, self.messages), ("streams", 3, self.ordering)]
        simple += [("buffers", 6, self.work), (None, 0.5, self.work), ("allocator", 4, self.allocation)]
        simple += [("marks", 6, self.marks), ("strays", 0.2, lambda: self.on_some([Statement("exit")]))]
        nested = [("choices", 3, self.maybe), ("choices", 2, self.any_order), ("loops", 2, self.loop)]
        nested += [("locks", 4, self.lock), ("strays", 2, self.stray), ("threads", 0.7, self.thread)]
        options = simple + [
            (theme, weight, lambda make=make: make(depth - 1)) for theme, weight, make in nested if depth > 0
        ]
        options = [option for option in options if option[0] is None or option[0] in self.themes]
        return self.rng.choices([make for _, _, make in options], [weight for _, weight, _ in options])[0]()

    def body(self, depth):
        return self.pieces(self.pick(1, 1, 2), depth)

    def condition(self):
        rank = self.pick(*self.ranks)
        return self.pick(f"rank == {rank}", f"rank == {rank}", f"rank != {rank}", "rank % 2 == 0")

    def on_some(self, statements):
        return statements if self.chance(0.5) else [block("if", self.condition(), statements)]

    def on_members(self, group, statements):
        members = self.groups[group].members
        condition = " or ".join(f"rank == {member}" for member in members)
        return statements if members == self.ranks else [block("if", condition, statements)]

    def stream(self):
        return self.pick("main", "main", "s", "s", "r") if "streams" in self.themes else "main"

    def buffer(self):
        return self.pick(*RANGES) if "buffers" in self.themes and self.chance(0.7) else None

    def placed(self, s):
        """Gives an operation a stream, and sometimes a handle."""
        stream = "main" if self.groups[s.group].gloo else self.stream()
        if not self.chance(0.3):
            return [replace(s, stream=stream)]
        if s.verb == "barrier":
            # Issued and waited for on one stream, so that there is no doubt which is "the barrier's".
            return [replace(s, handle="gate"), *self.pieces(self.pick(0, 1), 0), Statement("wait", "gate")]
        wait = [*self.pieces(self.pick(0, 1), 0), Statement("wait", "h", stream=self.stream())]
        return [replace(s, stream=stream, handle="h"), *(wait if self.chance(0.6) else [])]

    def collective(self):
        name = self.pick(*self.groups)
        group = self.groups[name]
        verb = self.pick("all_reduce", "all_reduce", "all_reduce", "all_gather", "barrier")
        verb = "barrier" if "leaky barriers" in self.themes and self.chance(0.5) else verb
        s = Statement(verb, size=self.pick(4, 4, 4, 2 * KIB), group=name, buf=self.buffer())
        if "roots" in self.themes and self.chance(0.6):
            root = self.pick(*group.members) if group.split == 1 else "(rank % 2)"
            s = replace(s, verb=self.pick(*FROM_ROOT, *TO_ROOT), peer=root, size=self.pick(4, 4, 4 * GIB))
        elif verb == "barrier":
            s = Statement(verb, group=name)
        elif self.chance(0.15):
            s = replace(s, label=self.pick("loss", "norm"))
        return self.on_members(name, self.placed(s))

    def messages(self):
        name = self.pick(*self.groups)
        group, size = self.groups[name], self.pick(4, 4, 2 * KIB, GIB)
        if len(group.members) < 2:
            return self.work()
        if group.members == self.ranks and self.chance(0.5):
            send = Statement("send", size=size, peer=f"((rank + {group.split}) % world)", buf=self.buffer())
            recv = Statement("recv", size=size, peer=f"((rank - {group.split}) % world)", buf=self.buffer())
            if self.chance(0.6):
                return self.placed(block("batch", "", [send, recv], group=name))
            return self.placed(replace(send, group=name)) + self.placed(replace(recv, group=name))
        ends = self.rng.sample(group.around(0), 2)
        sides = []
        for verb, rank, peer in (("send", *ends), ("recv", *ends[::-1])):
            s = Statement(verb, size=size, peer=peer, group=name, buf=self.buffer())
            sides.append(block("if", f"rank == {rank}", self.placed(s)))
        return sides

    def work(self):
        reads, writes = ((touched,) if (touched := self.buffer()) and self.chance(0.7) else () for _ in range(2))
        s = Statement("compute", "1ms", stream=self.stream()) if self.chance(0.85) else Statement("cpu", "1ms")
        return [replace(s, reads=reads, writes=writes), *(self.ordering() if self.chance(0.3) else [])]

    def ordering(self):
        record, wait = (Statement(verb, "e", stream=self.stream()) for verb in ("record", "wait_event"))
        return self.pick(
            [record],
            [wait],
            [record, wait],
            [Statement("wait", "h", stream=self.stream())],
            [Statement("wait_stream", self.stream(), stream=self.stream())],
            [Statement("sync_stream", stream=self.stream())],
            [Statement("sync")],
        )

    def allocation(self):
        name = self.pick("x", "x", "y")
        alloc, record = (Statement(verb, name, stream=self.stream()) for verb in ("alloc", "record_stream"))
        uses = self.work() + self.pieces(self.pick(0, 1), 0) + [record] * self.chance(0.4)
        return [alloc] * self.chance(0.9) + uses + [Statement("free", name)] * self.chance(0.85)

    def marks(self):
        saved, loaded = (self.on_some([Statement("mark", name)]) for name in ("saved", "loaded"))
        between = self.collective() + [Statement("sync")] * self.chance(0.5)
        return self.pick(saved, loaded, *[saved + between + loaded] * 4)

    def maybe(self, depth):
        odds = self.pick("0.5", "0.25", "0.1", "0.9", "0.03", "0.5", "0.25", "0", "1")
        otherwise = self.body(depth) if self.chance(0.4) else []
        return [block("maybe", odds, self.body(depth), otherwise, same=self.chance(0.4))]

    def any_order(self, depth):
        parts = [self.pieces(1, depth) for _ in range(self.pick(2, 2, 2, 3))]
        return [block("any_order", "", [part[0] if len(part) == 1 else block("do", "", part) for part in parts])]

    def loop(self, depth):
        outer, self.in_loop = self.in_loop, True
        body, extra = self.body(depth), self.pieces(1, 0)
        self.in_loop = outer
        if outer or self.chance(0.6):
            return [block("repeat", self.pick("2", "2", "3"), body)]
        return [block("for", "i in 0..1", [*body, block("if", self.pick("i == 1", "i == rank"), extra)])]

    def lock(self, depth):
        return [block("lock", self.pick("m", "m", "n"), self.body(depth))]

    def stray(self, depth):
        first, second = self.pieces(1, depth), self.pieces(1, depth)
        return [block("if", self.condition(), first + second, self.pick(second + first, second + first, first))]

    def thread(self, depth):
        if not self.thread_names:
            return self.work()
        name = self.thread_names.pop()
        body, beside = self.body(min(depth, 1)), self.body(min(depth, 1))
        # A thread is not started again while it runs.
        join = [Statement("join", name)] * (self.in_loop or self.chance(0.7))
        threaded = [block("thread", name, body), *beside, *join]
        if self.chance(0.5):
            return threaded
        return [block("if", self.condition(), threaded, self.pick(body + beside, beside + body))]


def generate(seed):
    return Author(seed).schedule()
