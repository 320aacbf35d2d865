"""Input past a limit is refused in words that name it, and no input can drive the terminal."""

import gzip
import json
import lzma
import re
import tarfile

import pytest

from chakra_traces import COMPUTE, HEADER, all_reduce, node
from conftest import ROOT

MIB = 1 << 20
LOG = b"[rank0]: x\n"
BOMB = LOG + (b" " * 65535 + b"\n") * 80
POINTS = b"collective,ranks,nodes,bytes,time_us\n"
ON_HOSTS = "check examples/dumps --hostfile"


def member(name, size=0):
    info = tarfile.TarInfo(name)
    info.size = size
    return info.tobuf() + bytes(size)


def hidden_loop(condition):
    loop = "for i in 1..1000000 { for j in 1..1000000 { compute (1us * (i + j)) } }"
    return lambda: f"world 8; for k in 0..3 {{ if {condition} {{ {loop} }} }}".encode()


PAST = {
    "loop-in-one-round": ("check", hidden_loop("k == 3"), "in this loop, and the limit is 500000000"),
    "loop-on-one-rank": ("run", hidden_loop("rank == 3"), "in this loop, and the limit is 500000000"),
    "line": ("check", lambda: LOG + b"y" * 17 * MIB, "2:1: error: this line is longer than 16 MiB"),
    "rank": ("check", lambda: LOG + b"[rank1048576]: x\n", "the limit is 1048576 ranks"),
    "processes": ("check", lambda: b"".join(b"[rank%d]:\n" % rank for rank in range(524289)), "524288 processes"),
    "gzip": ("check", lambda: gzip.compress(BOMB), "500 times its size"),
    "xz": ("check", lambda: lzma.compress(BOMB, preset=0), "500 times its size"),
    "skipped-member": ("check", lambda: lzma.compress(member("x.pt", 5 * MIB), preset=0), "500 times its size"),
    "members": ("check", lambda: lzma.compress(member("x.pt", 3 * MIB), preset=0) * 90, "the limit past 256 MiB"),
    "columns": ("calibrate", lambda: POINTS[:-1] + b",x" * 4096, "4096 columns"),
    "row": ("calibrate", lambda: POINTS + b"x" * (MIB + 1), "2:1: error: this line is longer than 1 MiB"),
    "nesting": ("calibrate", lambda: b'{"results":' + b"[" * 256, "256 deep"),
    "hosts": (ON_HOSTS, lambda: b"a\n" * (MIB + 1), "1048576 hosts"),
}


@pytest.mark.parametrize("case", PAST)
def test_a_pipe_past_a_limit(lockstep, case):
    command, make, words = PAST[case]
    assert words in lockstep.refuse(*command.split(), "-", stdin=make())


def test_the_files_of_equal_ranks_are_no_bomb(lockstep, tmp_path):
    trace = HEADER + b"".join(node(number, COMPUTE, [number - 1] * (number > 0), 5) for number in range(4000))
    padded = trace + bytes(-len(trace) % 512)
    members = b"".join(member(f"job.{rank}.et", len(trace))[:512] + padded for rank in range(128))
    packed = lzma.compress(members + bytes(1024), preset=1)
    assert len(members) > max(4 * MIB, 500 * len(packed))
    (tmp_path / "traces.tar.xz").write_bytes(packed)
    assert lockstep.check(tmp_path / "traces.tar.xz")["world"] == 128


@pytest.mark.parametrize("case", ["gzip", "xz", "skipped-member"])
def test_a_file_that_is_a_bomb(lockstep, tmp_path, case):
    (tmp_path / "packed").write_bytes(PAST[case][1]())
    assert "500 times its size" in lockstep.refuse("check", tmp_path / "packed")


@pytest.mark.parametrize(("start", "limit"), [(LOG * 9000, "64 GiB"), (HEADER + node(0, COMPUTE), "1 GiB")], ids=[0, 1])
def test_a_file_is_refused_by_its_size_and_not_read(lockstep, tmp_path, start, limit):
    with (tmp_path / "large").open("wb") as file:
        file.write(start)
        file.truncate(65 << 30)
    assert f"than {limit}, which is the limit" in lockstep.refuse("check", tmp_path / "large")


def test_a_folder_past_the_limit_is_not_skipped_in_silence(lockstep, tmp_path):
    (tmp_path / "job.log").write_bytes(LOG)
    tmp_path.joinpath(*"abcdefghijkl").mkdir(parents=True)
    assert "/l: skipped, like any folder that lies 12 deep" in lockstep("check", tmp_path).stderr


EVIL = "e\x1b]0;t\x07\x9b\x08"
QUOTED = json.dumps(EVIL)[1:-1]
KERNEL = {"ph": "X", "cat": "kernel", "name": EVIL, "ts": 1, "dur": 9, "args": {"stream": 7}}
RECORDING = (ROOT / "examples/recording/rank0.jsonl").read_text()
SEAT = {"rank": 0, "host": EVIL, "pid": 9, "status": {"considered_dead": True}}
HOSTILE = {
    "schedule": ("check run convert shrink", f'world 2; note "{EVIL}"; if rank == 0 {{ barrier label="{EVIL}" }}'),
    "bad-schedule": ("check", f"world 2; {EVIL}"),
    "profile": ("run convert info", json.dumps({"host_name": EVIL, "traceEvents": [KERNEL]})),
    "recording": ("check convert", RECORDING.replace(".py", QUOTED)),
    "chakra": ("run convert", HEADER + all_reduce(0, [], name=EVIL, pg_name=EVIL)),
    "nccl": ("check info", f"h:1:1 [0] NCCL INFO x\nh:1:1 [0] NCCL WARN Cuda failure {EVIL}\n"),
    "ras": ("check", json.dumps({"communicators": [{"hash": EVIL, "size": 2, "ranks": [], "missing_ranks": [SEAT]}]})),
    "csv": ("cost calibrate", f"system,gpu,{POINTS.decode()}{EVIL},{EVIL},all_reduce,2,1,4,5\n"),
    "cluster": ("cost+all_reduce+4+--ranks+2+--cluster", f"version = 1\ngpu = {EVIL}\n"),
    "sound-cluster": ("cost+--describe+--cluster", "version = 1\n"),
    "hosts": ("check+examples/dumps+--hostfile", f"{EVIL}\n"),
}


@pytest.mark.parametrize("case", HOSTILE)
def test_neither_a_file_nor_its_name_can_drive_the_terminal(lockstep, tmp_path, case):
    commands, data = HOSTILE[case]
    path = tmp_path / f"{EVIL}.0"
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    shown = ""
    for command in commands.split():
        for flags in ([], ["--json"]):
            done = lockstep(*command.split("+"), path, *flags)
            shown += done.stdout + done.stderr
    assert "]0;t" in shown
    assert not re.findall(".{0,40}[\x00-\x08\x0b-\x1f\x7f-\x9f]", shown)
