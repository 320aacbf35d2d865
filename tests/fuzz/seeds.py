"""Writes the first inputs of each fuzz target, from the examples and from the tests' data and writers."""

import gzip
import hashlib
import io
import re
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

import chakra_traces as chakra
import cuda_profiles
import nccl_dumps
import test_chakra
import test_clusters
import test_nccl_logs
import test_nsight
from job_logs import text_of
from measurements import Run

ROOT = Path(__file__).resolve().parents[2]
LONGEST = 100_000


def files(*patterns: str, root: Path = ROOT) -> list[bytes]:
    found = [path.read_bytes() for pattern in patterns for path in sorted(root.glob(pattern)) if path.is_file()]
    return [gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data for data in found]


def shown(language: str) -> list[bytes]:
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```".encode(), b"".join(files("docs/*.md")))


def dumps(folder: Path) -> list[bytes]:
    job = nccl_dumps.Job(2)
    job.collective("all_reduce", shape=(8,), group=job.group([0, 1], "DATA"))
    job.transfer(0, 1)
    job.batch(0, sends=[1], recvs=[1])
    for version, form in nccl_dumps.FORMATS:
        job.write(folder / f"dumps_{version}_{form}", version, form)
    return files("dumps_*/trace_0*", root=folder) + files("tests/data/gloo/*/*_0*", "tests/data/gloo/*/*/*_0*")


def profiles() -> list[bytes]:
    configs = [cuda_profiles.Config(world=2, steps=1, layout=layout) for layout in cuda_profiles.LAYOUTS]
    made = [cuda_profiles.pipeline(config).ranks[0].kineto().encode() for config in configs]
    # Without its rank, a file can stand for two.
    return [data.replace(b'"rank"', b'"none"') for data in made + files("tests/data/profiles/*/rank0*")]


def traces() -> list[bytes]:
    messages = [
        chakra.node(0, chakra.SEND, comm_dst=1, comm_size=8, comm_tag=3),
        chakra.node(1, chakra.RECEIVE, [0], comm_src=0, comm_size=8, comm_tag=3),
        chakra.node(2, chakra.COMPUTE, [1], 5, is_cpu_op=True),
    ]
    groups = chakra.field(8, chakra.field(1, """['[{"pg_name": "7", "ranks": [0, 1]}]']"""))
    stated = [chakra.node(9, chakra.METADATA, name="process_group:init", extra=groups)]
    graphs = [test_chakra.step(), messages, stated + test_chakra.step({"pg_name": "7"})]
    return [chakra.HEADER + b"".join(nodes) for nodes in graphs]


def archives() -> list[bytes]:
    tar, zipped = io.BytesIO(), io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w") as archive:
        archive.add(ROOT / "examples/exchange.sched", "job/exchange.sched")
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.write(ROOT / "examples/logs/job.log", "job.log")
    return [tar.getvalue(), gzip.compress(tar.getvalue()), zipped.getvalue()]


def seeds(folder: Path) -> dict[str, Iterable[bytes | str]]:
    all_dumps = dumps(folder)
    return {
        "schedule": files("examples/**/*.sched", "tests/data/**/*.sched") + shown("sched"),
        "pickle": [data for data in all_dumps if data.startswith(b"\x80")],
        "dump_json": [data for data in all_dumps if data.startswith(b"{")],
        "profile": profiles(),
        "nsight": [test_nsight.export(folder / "export", [0, 1], before="PRAGMA page_size=512;").read_bytes()],
        "chakra": traces(),
        "recording": files("tests/data/recordings_v1/*/rank0*"),
        "log": [
            *files("examples/logs/*", "tests/data/logs/*/*"),
            text_of(*test_nccl_logs.job(destroy=True)),
            *test_nccl_logs.ras([5, 5, 4, 5]),
            '{"header":{"id":"0x1","rank":0,"n_ranks":2},"coll_perf":{"coll":"AllReduce","coll_sn":1}}\n',
        ],
        "archive": archives() + traces() + all_dumps[:2],
        "cluster": [
            *shown("ini"),
            test_clusters.matrix(4, lambda *_: "NV4", [0, 2]),
            '<system><cpu><pci link_speed="16 GT/s"><gpu sm="80"><nvlink count="2" tclass="0x068000"/></gpu></pci>'
            '<pci class="0x020700"><nic><net name="mlx5_0" speed="200000"/></nic></pci></cpu></system>',
        ],
        "measurements": [*files("examples/*.csv"), Run().json(), *(Run(layout=each).text() for each in "ABCDEF")],
        "hosts": ["a slots=4\nb slots=4\n", "0 a\n1 a\n7 b\n", "a\nb\n"],
        "witness": ["w1,open=4,0:line3@1=1,1:line4@1=1,0-1:turns=0x2.1x1"],
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for target, inputs in seeds(Path(scratch)).items():
            folder = Path(sys.argv[1], target)
            folder.mkdir(parents=True, exist_ok=True)
            for each in inputs:
                data = each.encode() if isinstance(each, str) else each
                (folder / hashlib.sha256(data).hexdigest()[:16]).write_bytes(data[:LONGEST])


if __name__ == "__main__":
    main()
