"""What NCCL itself writes: its log of calls, the Inspector's records and RAS's report."""

import json

import pytest

from job_logs import Job, text_of

STEP = [("AllReduce", 4096), ("AllGather", 512), ("AllReduce", 4096)]


def line(rank, text, pid=4410):
    return f"node{rank // 2}:{pid + rank}:{pid + rank} [{rank % 2}] NCCL INFO {text}"


def life(rank, member, size, what, comm=1, pid=4410):
    ids = f"cudaDev {rank % 2} nvmlDev {rank % 2} busId {rank % 2}7000 commId 0xabc{comm}{pid}"
    return [line(rank, f"comm 0x5{comm}{rank} rank {member} nranks {size} {ids} - {what} COMPLETE", pid)]


def calls(rank, made, size=4, comm=1, pid=4410):
    def text(op, count, dtype=7, root=0, reduction=0):
        return (
            f"{op}: opCount 0 sendbuff 0x7f10 recvbuff (nil) count {count} datatype {dtype} op {reduction} "
            f"root {root} comm 0x5{comm}{rank} [nranks={size}] stream 0x56"
        )

    return [line(rank, text(*call), pid) for call in made]


def job(odd=STEP, destroy=False, pid=4410):
    made = [
        life(rank, rank, 4, "Init", pid=pid) + calls(rank, odd if rank == 2 else STEP, pid=pid) for rank in range(4)
    ]
    return [*made, *(life(rank, rank, 4, "Destroy", pid=pid) for rank in range(4) if destroy)]


def judge(lockstep, *parts):
    answer = lockstep.check("-", stdin=text_of(*parts))
    return answer["verdict"], [(finding["kind"], finding["culprits"]) for finding in answer["findings"]]


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (("Broadcast", 4096), "op-mismatch"),
        (("AllReduce", 4000), "size-mismatch"),
        (("AllReduce", 4096, 2), "dtype-mismatch"),
        (("AllReduce", 4096, 7, 0, 2), "reduce-op-mismatch"),
    ],
)
def test_calls_that_differ(lockstep, call, kind):
    assert judge(lockstep, *job([*STEP[:2], call])) == ("fail", [(kind, [2])])


def test_the_culprits_machine_is_known(lockstep):
    assert lockstep.check("-", stdin=text_of(*job(STEP[1:])))["findings"][0]["hosts"] == ["node1"]


def test_only_an_orderly_end_is_ok(lockstep):
    assert judge(lockstep, *job(destroy=True)) == ("ok", [])
    assert judge(lockstep, *job()) == ("unknown", [])


def test_a_laggard_is_a_suspect_until_something_shows_a_failure(lockstep):
    found = [("missing-collective", [2])]
    assert judge(lockstep, *job(STEP[:2])) == ("unknown", found)
    assert judge(lockstep, *job(STEP[:2]), life(2, 2, 4, "Destroy")) == ("fail", found)
    assert judge(lockstep, *job(STEP[:2]), Job().timeout(0, number=3)) == ("fail", found)


def test_a_rank_that_is_held_up_elsewhere_is_no_suspect(lockstep):
    world = [life(rank, rank, 4, "Init") + calls(rank, STEP[: 2 if rank in (1, 2) else 3]) for rank in range(4)]
    pair = [life(rank, rank - 1, 2, "Init", 2) + calls(rank, STEP[: 3 - rank], 2, 2) for rank in (1, 2)]
    assert judge(lockstep, *world, *pair) == ("unknown", [("missing-collective", [2])])


@pytest.mark.parametrize("size", [2, 3])
def test_communicators_in_opposite_orders(lockstep, size):
    ranks = range(size)
    made = [life(rank, rank, size, "Init", comm + 1) for comm in ranks for rank in ranks]
    issued = [calls(rank, STEP[:1], size, rank + 1) for rank in ranks]
    assert judge(lockstep, *made, *issued) == ("unknown", [("cycle", [])])


def test_messages(lockstep):
    sent = calls(0, [("Send", 8, 7, 1)])
    assert judge(lockstep, *job(), sent) == ("unknown", [("p2p-unmatched", [1])])
    assert judge(lockstep, *job(), sent, calls(1, [("Recv", 9, 7, 0)])) == ("fail", [("size-mismatch", [])])


def test_a_job_that_ended_well_has_only_lost_a_line(lockstep):
    assert judge(lockstep, *job(STEP[:2], destroy=True)) == ("unknown", [])
    assert judge(lockstep, *job(STEP[1:], destroy=True))[0] == "unknown"


def test_torn_lines_are_not_counted(lockstep):
    assert judge(lockstep, *job(STEP[1:]), [calls(1, STEP)[0][:70] + calls(3, STEP)[0]]) == ("unknown", [])


def test_calls_without_the_making_of_their_communicator_prove_nothing(lockstep):
    assert judge(lockstep, *(calls(rank, STEP[rank == 2 :]) for rank in range(4)))[0] == "unknown"


def test_an_earlier_job_in_the_file_is_left_out(lockstep):
    assert judge(lockstep, *job(STEP[1:], pid=100), *job(destroy=True)) == ("ok", [])


def test_inspector_records_that_are_lost_are_no_hang(lockstep, tmp_path):
    def write(rank, numbers):
        header = {"header": {"id": "0x14", "rank": rank, "n_ranks": 4}, "metadata": {"hostname": "a", "pid": rank + 9}}
        records = [{**header, "coll_perf": {"coll": "AllReduce", "coll_sn": number}} for number in numbers]
        (tmp_path / f"a-pid{rank}.log").write_text(text_of(map(json.dumps, records)) + '{"header":{"id"')

    for rank in range(4):
        write(rank, [rank, 9])
    assert (lockstep.check(tmp_path)["verdict"], lockstep.check(tmp_path)["findings"]) == ("unknown", [])
    write(3, [1, 7])
    assert (lockstep.check(tmp_path)["verdict"], lockstep.check(tmp_path)["findings"][0]["culprits"]) == (
        "unknown",
        [3],
    )


def ras(counts, missing=()):
    ranks = [
        {"rank": rank, "host": "a", "pid": rank + 9, "cuda_dev": rank, "collective_counts": {"AllReduce": count}}
        for rank, count in enumerate(counts)
    ]
    return [json.dumps({"communicators": [{"hash": "0x1", "size": 4, "ranks": ranks, "missing_ranks": list(missing)}]})]


def test_ras(lockstep):
    dead = {"rank": 3, "host": "b", "pid": 7, "status": {"unresponsive": True, "considered_dead": True}}
    assert judge(lockstep, ras([5, 5, 5, 5])) == ("unknown", [])
    assert judge(lockstep, ras([5, 4, 5, 5])) == ("unknown", [("missing-collective", [1])])
    assert judge(lockstep, ras([5, 5, 5], [dead])) == ("fail", [("missing-rank", [3])])
    assert "rank outside" in lockstep.refuse("check", "-", stdin=ras([5] * 5)[0])
    assert "invalid JSON" in lockstep.refuse("check", "-", stdin=ras([5] * 4)[0][:-9])


def test_a_log_without_its_start_is_not_lined_up(lockstep):
    assert judge(lockstep, *(calls(rank, STEP[rank == 2 :]) for rank in range(4))) == ("unknown", [])
