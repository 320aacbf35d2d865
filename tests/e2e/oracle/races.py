"""Rules 11 and 12, by comparing every access of a rank with every earlier one."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from .syntax import Range


class Access(NamedTuple):
    range: Range
    writes: bool
    position: int
    line: int
    stale: bool = False  # it was to an earlier tensor, whose memory the present one may have got


def accesses(position, statement):
    for s in (statement, *statement.body):
        yield from (Access(touched, False, position, s.line) for touched in s.reads)
        yield from (Access(touched, True, position, s.line) for touched in s.writes)
        if s.buf:
            yield Access(s.buf, s.verb != "send", position, s.line)


@dataclass
class Tensor:
    stream: str = "main"
    accesses: list[Access] = field(default_factory=list)
    recorded: set[str] = field(default_factory=set)
    freed_at: int = 0

    def is_protected(self, operation):
        stream = operation.statement.stream
        return operation.communicator or (operation.on_gpu and stream != self.stream and stream in self.recorded)


def conflicts(operations):
    """Yields the kind of each, and its two lines."""
    tensors = defaultdict(Tensor)
    for position, (s, after, _, communicator) in enumerate(operations):
        tensor = tensors[s.name]
        if s.verb == "alloc":
            reused = tensor.freed_at and tensor.stream == s.stream
            tensors[s.name] = Tensor(s.stream, tensor.accesses if reused else [])
        elif s.verb == "record_stream":
            tensor.recorded.add(s.stream)
        elif s.verb == "free":
            exposed = [access for access in tensor.accesses if not tensor.is_protected(operations[access.position])]
            yield from (("use-after-free", frozenset((a.line, s.line))) for a in exposed if a.position not in after)
            tensors[s.name] = Tensor(tensor.stream, [a._replace(stale=True) for a in exposed], freed_at=s.line)
        for access in accesses(position, s):
            tensor = tensors[access.range.buffer]
            if tensor.freed_at:
                yield "use-after-free", frozenset((tensor.freed_at, access.line))
            for other in tensor.accesses:
                itself = (other.position, other.line) == (position, access.line)
                clash = (access.writes or other.writes) and access.range.overlaps(other.range)
                if clash and not itself and other.position not in after and not (other.stale and communicator):
                    yield "use-after-free" if other.stale else "race", frozenset((other.line, access.line))
            tensor.accesses.append(access)
