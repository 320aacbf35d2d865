"""Nsight Systems' SQLite exports."""

import gzip
import sqlite3
from contextlib import closing

import pytest

ON_GPU = "start, end, deviceId, streamId, correlationId, globalPid"
TABLES = f"""
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL ({ON_GPU}, shortName);
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId);
CREATE TABLE NVTX_EVENTS (start, end, globalTid, text, textId);
CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
INSERT INTO StringIds VALUES (1, 'gemm'), (2, 'ncclDevKernel_AllReduce_Sum_f32_RING_LL'), (3, 'cudaLaunchKernel_v7000'),
                             (4, 'cudaStreamSynchronize_v3020');
"""
MS = 1_000_000


def export(path, devices, before="", after="", one_process=False):
    """Three steps of 10 ms: device 1 computes for 8 ms and the others for 5, then all reduce for 1 ms."""
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA synchronous=OFF;" + before + TABLES)
        for device in devices:
            process = (1 << 48) + ((100 if one_process else 100 - device) << 24)
            thread, work = process + 5 + device, (8 if device == 1 else 5) * MS
            for step in range(3):
                at, call = (step + 1) * 10 * MS, 100 * device + 10 * step
                database.executemany(
                    "INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (?, ?, ?, 7, ?, ?, ?)",
                    [(at, at + work, device, call, process, 1), (at + work, at + 9 * MS, device, call + 1, process, 2)],
                )
                database.executemany(
                    "INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (?, ?, ?, ?, ?)",
                    [
                        (at - 5000, at - 1000, thread, call, 3),
                        (at, at + 4000, thread, call + 1, 3),
                        (at + 5000, at + 9 * MS + 1000, thread, call + 2, 4),
                    ],
                )
                database.executemany(
                    "INSERT INTO NVTX_EVENTS VALUES (?, ?, ?, ?, NULL)",
                    [
                        (at - 6000, at - 6000 + 10 * MS, thread, f"ProfilerStep#{step}, op_id = 4"),
                        (at, None, thread, "mark"),
                    ],
                )
        database.executescript(after)
    return path


@pytest.mark.parametrize("one_process", [False, True])
def test_an_export_gives_the_figures_of_each_gpu(lockstep, tmp_path, one_process):
    answer = lockstep.run(export(tmp_path / "a?b%20.db", [0, 1, 2], one_process=one_process))
    assert [(rank["recorded"]["gpu_span_us"], rank["recorded"]["comm_us"]) for rank in answer["ranks"]] == [
        (29000, 12000),
        (29000, 3000),
        (29000, 12000),
    ]
    assert answer["stragglers"] == [1]


def test_the_replay_follows_a_what_if(lockstep, tmp_path):
    path = export(tmp_path / "report.sqlite", [0, 1])
    assert lockstep.run(path)["step_us"] == pytest.approx(10000, rel=0.01)
    assert lockstep.run(path, "--set", "compute_scale@1=0.5")["step_us"] == pytest.approx(7000, rel=0.01)


def test_files_of_one_rank_each_are_joined(lockstep, tmp_path):
    export(tmp_path / "report31001.sqlite", [1])
    assert lockstep.check(tmp_path)["verdict"] == "unknown"
    export(tmp_path / "report31002.sqlite", [0])
    assert (lockstep.run(tmp_path)["world"], lockstep.run(tmp_path)["stragglers"]) == (2, [0])
    (tmp_path / "report31001.sqlite").rename(tmp_path / "rank3.sqlite")
    assert lockstep.run((tmp_path / "report31002.sqlite").rename(tmp_path / "rank0.sqlite").parent)["stragglers"] == [3]


def test_a_packed_or_piped_export_reads_alike_and_none_is_written_to(lockstep, tmp_path):
    path = export(tmp_path / "report.sqlite", [0, 1], before="PRAGMA journal_mode=WAL;")
    data = path.read_bytes()
    assert lockstep.run("-", stdin=gzip.compress(data)) == lockstep.run(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], data)


def test_an_export_is_told_from_other_databases_wherever_its_tables_are(lockstep, tmp_path):
    filler = "".join(f"CREATE TABLE other{i} ({'x' * 3000});" for i in range(30))
    export(tmp_path / "report.sqlite", [0, 1], before=filler)
    with closing(sqlite3.connect(tmp_path / "runs.db")) as database:
        database.execute("CREATE TABLE runs (name)")
    assert lockstep.run(tmp_path)["world"] == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("DROP TABLE CUPTI_ACTIVITY_KIND_KERNEL", "no kernels"),
        ("ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL DROP streamId", "no such column: streamId"),
        ("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET end = 9e18 WHERE rowid = 2", "row 2 of CUPTI_ACTIVITY_KIND_KERNEL"),
    ],
)
def test_a_bad_export_is_refused(lockstep, tmp_path, change, message):
    assert message in lockstep.refuse("run", export(tmp_path / "report.sqlite", [0], after=change))


def test_a_cut_export_is_refused(lockstep, tmp_path):
    data = export(tmp_path / "report.sqlite", [0]).read_bytes()
    assert "nsys export" in lockstep.refuse("run", "-", stdin=data[:6000])
