"""Reads what `convert --plain` says that a schedule's ranks issue."""

import re
from typing import NamedTuple

UNITS = {"B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "KB": 10**3, "MB": 10**6, "GB": 10**9}


class Issued(NamedTuple):
    kind: str
    size: int
    dtype: str
    op: str
    peer: int | None
    ranks: tuple


def as_python(line):
    """The listing's blocks are Python's but for their braces."""
    indent, words = re.fullmatch(r"( *)(.*)", line).groups()
    if not words.endswith("{"):
        return "" if words == "}" else f"{indent}issue({words!r})"
    words = words.removeprefix("} ").removesuffix(" {")
    if words.startswith("batch"):
        return f"{indent}with_batch = {words!r}\n{indent}if True:"
    return (
        indent
        + re.sub(r"^repeat (.*)", r"for _ in range(\1)", words).replace("else if", "elif").replace("/", "//")
        + ":"
    )


def members_of(text):
    ends = [[int(end) for end in item.split("..")] for item in text.split(", ")]
    return tuple(rank for item in ends for rank in range(item[0], item[-1] + 1))


def issued(lockstep, schedule, *flags):
    """A list of operations for each rank."""
    done = lockstep("convert", "-", "--plain", *flags, stdin=schedule)
    assert done.returncode == 0, done.stderr
    declarations, body = done.stdout.split("\n\n", 1)
    world = int(re.search(r"^world (\d+)", declarations, re.MULTILINE)[1])
    groups = [("world", tuple(range(world)))]
    groups += [(name, members_of(ranks)) for name, ranks in re.findall(r"group (\w+) = \[(.*)\]", declarations)]
    program = compile("\n".join(map(as_python, unfolded(body))), "listing", "exec")
    return [follow(program, rank, world, groups) for rank in range(world)]


def unfolded(body):
    """One statement a line."""
    depth = 0
    for piece in re.findall(r'(?:"[^"]*"|[^{};\n])+\{?|\}', body):
        words = piece.strip()
        depth -= words == "}"
        if words:
            yield "  " * depth + words
        depth += words.endswith("{")


def follow(program, rank, world, groups):
    operations = []
    scope = {"rank": rank, "world": world}

    def issue(line):
        kind, *rest = line.split()
        if kind == "wait":
            return
        options = dict(re.findall(r'(\w+)=(\([^)]*\)|"[^"]*"|\S+)', line))
        if kind in ("send", "recv") and "async" not in options:
            options = dict(re.findall(r"(group)=(\w+)", scope.get("with_batch", ""))) | options
        size = re.fullmatch(r"([\d.]+)(\w+)", rest[0]) if kind != "barrier" else None
        peer = next((eval(options[key], scope) for key in ("root", "to", "from") if key in options), None)
        ranks = next(ranks for name, ranks in groups if name == options.get("group", "world") and rank in ranks)
        size = round(float(size[1]) * UNITS[size[2]]) if size else 0
        operations.append(Issued(kind, size, options.get("dtype", "float32"), options.get("op", "sum"), peer, ranks))

    scope["issue"] = issue
    exec(program, scope)
    return operations
