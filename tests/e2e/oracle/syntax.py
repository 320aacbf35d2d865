"""Schedules as trees of statements, and their text."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

KIB, MIB, GIB = 2**10, 2**20, 2**30
SLOTS = 8  # unreceived messages that one NCCL connection holds

FROM_ROOT = ("broadcast", "scatter")
TO_ROOT = ("reduce", "gather")
COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter", "all_to_all", "barrier", *FROM_ROOT, *TO_ROOT)
P2P = ("send", "recv")
COMMUNICATION = (*COLLECTIVES, *P2P, "batch")
BLOCKS = ("if", "maybe", "any_order", "do", "repeat", "for", "thread", "lock", "batch")


class Range(NamedTuple):
    buffer: str
    start: int = 0
    end: int = GIB  # the whole buffer

    def __str__(self):
        return self.buffer if self.end == GIB else f"{self.buffer}[{self.start}:{self.end}]"

    def overlaps(self, other):
        return self.buffer == other.buffer and self.start < other.end and other.start < self.end


@dataclass(frozen=True)
class Statement:
    verb: str  # as in the language, but `sync stream=S` is "sync_stream"
    name: str = ""  # the argument, if it is no size. A condition must read the same in Python
    size: int | None = None
    peer: int | str | None = None  # to=, from= or root=: a rank or an expression
    group: str = ""  # empty only where there is none, and in a `destroy` of all groups
    stream: str = "main"
    handle: str = ""  # async=
    dtype: str = "float32"
    op: str = "sum"
    label: str = ""
    reads: tuple[Range, ...] = ()
    writes: tuple[Range, ...] = ()
    buf: Range | None = None
    same: bool = False
    body: tuple["Statement", ...] = ()
    otherwise: tuple["Statement", ...] = ()
    line: int = 0

    def heading(self):
        options = [
            ({"send": "to", "recv": "from"}.get(self.verb, "root"), self.peer, None),
            ("group", self.group or "world", "world"),
            ("stream", self.stream, "" if self.verb == "sync_stream" else "main"),
            ("async", self.handle, ""),
            ("dtype", self.dtype, "float32"),
            ("op", self.op, "sum"),
            ("label", f'"{self.label}"', '""'),
            ("reads", ",".join(map(str, self.reads)), ""),
            ("writes", ",".join(map(str, self.writes)), ""),
            ("buf", self.buf, None),
        ]
        words = ["sync" if self.verb == "sync_stream" else self.verb, self.name or str(self.size or "")]
        words += [f"{key}={value}" for key, value, default in options if value != default]
        return " ".join(filter(None, words)) + " same" * self.same


class Group(NamedTuple):
    members: tuple[int, ...]
    gloo: bool = False
    split: int = 1  # above 1, a family of groups by `rank % split`

    def around(self, rank):
        return tuple(member for member in self.members if member % self.split == rank % self.split)


@dataclass
class Schedule:
    groups: dict[str, Group]  # oldest first, so "world" leads
    program: tuple[Statement, ...]
    settings: dict[str, str] = field(default_factory=dict)  # p2p_buffer is in bytes
    expects: bool = False  # `expect saved before loaded`

    def __post_init__(self):
        self.ranks = self.groups["world"].members
        self.torch = tuple(map(int, self.settings.get("torch", "99.0").split(".")))
        self.barriers_leak = self.torch in ((2, 3), (2, 4)) and self.settings.get("set_device") == "no"
        self.lines = self.declarations()
        self.program = self.write(self.program, "")

    def text(self):
        return "\n".join(self.lines) + "\n"

    def declarations(self):
        lines = [f"world {len(self.ranks)}", *(f"set {key}={value}" for key, value in self.settings.items())]
        for name, group in self.groups.items():
            members = f"split (rank % {group.split})" if group.split > 1 else list(group.members)
            declaration = "set" if name == "world" else f"group {name} = {members}"
            lines.append(f"{declaration} backend={'gloo' if group.gloo else 'nccl'}")
        return lines + ["expect saved before loaded"] * self.expects

    def write(self, statements, indent):
        """Adds statements to the text, and returns them with their line numbers."""
        numbered = []
        for s in statements:
            self.lines.append(indent + s.heading() + " {" * (s.verb in BLOCKS))
            line = len(self.lines)
            body = self.write(s.body, indent + "  ")
            self.lines += [indent + "} else {"] * bool(s.otherwise)
            otherwise = self.write(s.otherwise, indent + "  ")
            self.lines += [indent + "}"] * (s.verb in BLOCKS)
            numbered.append(replace(s, line=line, body=body, otherwise=otherwise))
        return tuple(numbered)


def walk(statements):
    """Every statement, at any depth."""
    for s in statements:
        yield s
        yield from walk(s.body + s.otherwise)
