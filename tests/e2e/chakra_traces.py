"""Writes and reads Chakra's wire format by itself, so that the tests do not lean on the program's own schema."""

METADATA, COMPUTE, SEND, RECEIVE, COLLECTIVE = 1, 4, 5, 6, 7
ALL_REDUCE, ALL_GATHER = 0, 2
MIB = 1 << 20


def varint(number):
    number &= (1 << 64) - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def framed(payload):
    return varint(len(payload)) + payload


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + framed(value.encode() if isinstance(value, str) else value)


def node(number, kind, needs=(), micros=0, extra=b"", name="work", **attributes):
    body = (
        field(1, number) + field(2, name) + field(3, kind) + field(5, b"".join(map(varint, needs))) + field(7, micros)
    )
    for key, value in attributes.items():
        body += field(10, field(1, key) + field({bool: 27, int: 9, str: 29}[type(value)], value))
    return framed(body + extra)


def all_reduce(number, needs=(), **attributes):
    return node(number, COLLECTIVE, needs, **{"comm_type": ALL_REDUCE, "comm_size": MIB, **attributes})


HEADER = framed(field(1, "0.0.4"))


def save(folder, ranks):
    for rank, nodes in enumerate(ranks):
        (folder / f"job.{rank}.et").write_bytes(HEADER + b"".join(nodes))
    return folder


def take_varint(data, at):
    if data[at] < 128:
        return data[at], at + 1
    high, end = take_varint(data, at + 1)
    return data[at] & 127 | high << 7, end


def fields(data):
    at = 0
    while at < len(data):
        key, at = take_varint(data, at)
        value, at = take_varint(data, at)
        if key & 7 == 2:
            value, at = data[at : at + value], at + value
        yield key >> 3, value


def load(path):
    """Each node as a dict of its fields by number, and of its attributes by name."""
    data, at, nodes = path.read_bytes(), len(HEADER), []
    assert data.startswith(HEADER)
    while at < len(data):
        length, at = take_varint(data, at)
        found = list(fields(data[at : at + length]))
        pairs = [list(fields(value)) for number, value in found if number == 10]
        nodes.append(dict(found) | {name[1].decode(): value[1] for name, value in pairs})
        at += length
    return nodes
