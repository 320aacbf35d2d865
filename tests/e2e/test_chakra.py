"""Chakra execution traces, read and written."""

import gzip
import json
import random

import pytest

from chakra_traces import (
    ALL_GATHER,
    COLLECTIVE,
    COMPUTE,
    HEADER,
    METADATA,
    MIB,
    RECEIVE,
    SEND,
    all_reduce,
    field,
    load,
    node,
    save,
)

FREE_NETWORK = ("--set", "comm_scale=0", "--set", "overlap_slowdown=1")


def step(second=None, third=None):
    return [
        node(0, COMPUTE, [], 2000),
        all_reduce(1, [0]),
        node(2, COMPUTE, [0], 1000),
        all_reduce(3, [1, 2], name="bucket", **(second or {})),
        all_reduce(4, [3], **(third or {})),
        node(5, COMPUTE, [2, 4], 500),
    ]


def gist(answer):
    return answer["verdict"], [(finding["kind"], finding["culprits"]) for finding in answer["findings"]]


def test_a_workload_takes_as_long_as_its_schedule(lockstep, tmp_path):
    schedule = """world 4; set init=warm launch=0us
        compute 2ms; all_reduce 1MiB async=h; compute 1ms; all_reduce 1MiB; all_reduce 1MiB; compute 500us"""
    save(tmp_path, [step()] * 4)
    assert gist(lockstep.check(tmp_path)) == ("ok", [])
    assert lockstep.run(tmp_path)["ranks"] == lockstep.run("-", stdin=schedule)["ranks"]


@pytest.mark.parametrize(
    ("change", "kind"), [({"comm_type": ALL_GATHER}, "op-mismatch"), ({"comm_size": 8}, "size-mismatch")]
)
def test_a_mismatch_names_its_rank_and_node(lockstep, tmp_path, change, kind):
    answer = lockstep.check(save(tmp_path, [step(), step(), step(change), step()]))
    assert gist(answer) == ("fail", [(kind, [2])])
    assert {(site["file"], site["line"]) for site in answer["findings"][0]["sites"]} == {("job.*.et", 3)}


def test_groups_in_opposite_orders_are_a_cycle(lockstep, tmp_path):
    one, two = {"pg_name": "1"}, {"pg_name": "2"}
    save(tmp_path, [step(two, one), step(one, two), step(one, two)])
    (tmp_path / "comm_groups.json").write_text(json.dumps({"1": [0, 1, 2], "2": [0, 1, 2]}))
    assert gist(lockstep.check(tmp_path)) == ("fail", [("cycle", [])])


def test_groups_come_from_a_metadata_node_or_are_doubted(lockstep, tmp_path):
    groups = json.dumps([{"pg_name": "7", "ranks": []}])
    stated = node(9, METADATA, name="## process_group:init ##", extra=field(8, field(1, f"['{groups}']")))
    uses = all_reduce(0, pg_name="7")
    assert gist(lockstep.check(save(tmp_path, [[uses], [uses], [node(0, COMPUTE)]]))) == ("unknown", [])
    assert gist(lockstep.check(save(tmp_path, [[uses, stated], [uses, stated], [stated]]))) == (
        "fail",
        [("missing-collective", [2])],
    )


def test_work_that_is_ready_does_not_queue_behind_work_that_waits(lockstep, tmp_path):
    first = [
        node(0, RECEIVE, comm_src=1, comm_size=MIB),
        node(1, COMPUTE, [0], 10),
        node(2, COMPUTE, [], 100),
        node(3, SEND, [2], comm_dst=1, comm_size=MIB),
    ]
    second = [node(0, RECEIVE, comm_src=0, comm_size=MIB), node(1, SEND, [0], comm_dst=0, comm_size=MIB)]
    assert gist(lockstep.check(save(tmp_path, [first, second]))) == ("ok", [])
    assert lockstep.run(tmp_path, *FREE_NETWORK)["total_us"] == 110
    assert gist(lockstep.check(save(tmp_path, [second[:1], second])))[0] == "fail"


def test_messages_meet_by_their_tags(lockstep, tmp_path):
    sends = [node(i, SEND, range(i), comm_dst=1, comm_size=8 << i, comm_tag=i) for i in range(3)]
    receives = [node(i, RECEIVE, range(i), comm_src=0, comm_size=32 >> i, comm_tag=2 - i) for i in range(3)]
    assert gist(lockstep.check(save(tmp_path, [sends, receives]))) == ("ok", [])


@pytest.mark.parametrize("seed", range(5))
def test_a_random_graph_takes_as_long_as_its_longest_path(lockstep, seed):
    rng = random.Random(seed)
    ids, ends, nodes = rng.sample(range(999), 40), {}, []
    for stream, number in enumerate(ids):
        needs, micros = rng.sample(list(ends), min(len(ends), rng.randrange(4))), rng.randrange(1, 99)
        ends[number] = max((ends[need] for need in needs), default=0) + micros
        nodes.append(node(number, COMPUTE, needs, micros, stream=stream))
    rng.shuffle(nodes)
    assert lockstep.run("-", stdin=gzip.compress(b"".join(nodes)))["total_us"] == max(ends.values())


def test_control_dependencies_count_unless_they_name_pytorchs_callers(lockstep):
    def total(**attributes):
        later = node(1, COMPUTE, [], 10, field(4, 0) + field(4, 77), stream=2, **attributes)
        return lockstep.run("-", stdin=HEADER + node(0, COMPUTE, [], 10, stream=1) + later)["total_us"]

    assert (total(), total(rf_id=1)) == (20, 10)


def test_one_rank_alone_keeps_its_recorded_times(lockstep):
    trace = HEADER + node(0, COLLECTIVE, [], 5, is_cpu_op=True) + all_reduce(1, [0], micros=70)
    assert lockstep.run("-", stdin=trace)["total_us"] == 75
    assert gist(lockstep.check("-", stdin=trace)) == ("unknown", [])


@pytest.mark.parametrize("length", [0, 3, 100])
@pytest.mark.parametrize("rank", [0, 3])
def test_a_cut_trace_is_neither_blamed_nor_passed(lockstep, tmp_path, rank, length):
    path = save(tmp_path, [step()] * 4) / f"job.{rank}.et"
    (tmp_path / "groups.json").write_text('{"1": [0, 1]}')
    path.write_bytes(path.read_bytes()[:length])
    assert gist(lockstep.check(tmp_path)) == ("unknown", [])
    assert gist(lockstep.check("-", stdin=lockstep("convert", tmp_path).stdout)) == ("unknown", [])
    assert gist(lockstep.run(tmp_path)) == ("unknown", [])
    assert f"{path}: the trace is cut short" in lockstep("check", tmp_path).stderr


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([node(1, COMPUTE, [2]), node(2, COMPUTE, [1])], "node 1 can never start"),
        ([node(1, COMPUTE, [5])], "depends on node 5, which is not there"),
        ([node(1, COMPUTE)] * 2, "two nodes have the id 1"),
        ([node(1, COLLECTIVE)], "without a known comm_type"),
        ([all_reduce(1, comm_size=-1)], "negative"),
        ([node(1, SEND, comm_dst=1 << 40)], "past the limit"),
        ([node(1, COMPUTE, extra=field(13, 1))], "before October 2023"),
        ([b"\x02\xff\xff"], "at byte 9"),
    ],
)
def test_a_bad_trace_is_refused(lockstep, nodes, message):
    assert message in lockstep.refuse("check", "-", stdin=HEADER + b"".join(nodes))


SCHEDULE = """world 4; set init=warm launch=0us p2p_buffer=1MiB
group tp = split (rank / 2)
repeat 2 {
  cpu 100us; compute (1ms * (rank + 1)); record e
  all_gather 8MiB group=tp
  all_reduce 64MiB async=h
  wait_event e stream=side; compute 3ms stream=side
  batch { send 1MiB to=((rank + 1) % world); recv 1MiB from=((rank - 1) % world) }
  wait h; broadcast 2MiB root=1; sync
}
barrier
"""


def test_a_written_workload_reads_back_with_the_same_time(lockstep, tmp_path):
    assert lockstep("convert", "-", "--to", "chakra", "-o", f"{tmp_path}/new/", stdin=SCHEDULE).returncode == 0
    assert lockstep.check(tmp_path)["verdict"] == "ok"
    assert lockstep.run(tmp_path)["total_us"] == pytest.approx(lockstep.run("-", stdin=SCHEDULE)["total_us"], rel=0.01)
    gather = load(tmp_path / "new/job.3.et")[2]
    assert (gather[3], gather["comm_type"], gather["comm_size"]) == (COLLECTIVE, ALL_GATHER, 4 * MIB)
    assert json.loads((tmp_path / "new/job.groups.json").read_text())[gather["pg_name"].decode()] == [2, 3]


def test_profiles_are_written_with_their_threads_in_order(lockstep, tmp_path):
    assert lockstep("convert", "examples/profiles", "--to", "chakra", "-o", tmp_path).returncode == 0
    assert lockstep.run(tmp_path, *FREE_NETWORK)["total_us"] == pytest.approx(
        lockstep.run("examples/profiles", "--set", "comm_scale=0")["total_us"], rel=0.02
    )


def test_only_equal_ranks_can_be_copied_into_another_world(lockstep, tmp_path):
    assert lockstep.run(save(tmp_path, [step()] * 2), "--set", "world=64")["world"] == 64
    save(tmp_path, [step(), step({"comm_size": 8})])
    assert "keep their 2 ranks" in lockstep.refuse("run", tmp_path, "--set", "world=64")


def test_traces_become_a_schedule_with_the_same_answer(lockstep, tmp_path):
    save(tmp_path, [step(), step({"comm_size": 8}), step()])
    assert gist(lockstep.check("-", stdin=lockstep("convert", tmp_path).stdout)) == gist(lockstep.check(tmp_path))


def test_writing_never_replaces_its_input_or_mixes_two_workloads(lockstep, tmp_path):
    save(tmp_path, [step()] * 3)
    assert "input" in lockstep.refuse("convert", tmp_path, "--to", "chakra", "-o", tmp_path)
    assert "larger workload" in lockstep.refuse("convert", "-", "--to", "chakra", "-o", tmp_path, stdin="world 2")
    assert "-o PREFIX" in lockstep.refuse("convert", tmp_path, "--to", "chakra")


@pytest.mark.parametrize("kinds", [3, 100])
def test_equal_files_are_read_as_if_each_were_unpacked(lockstep, tmp_path, kinds):
    """A start time, which is not used, makes each rank's bytes its own."""
    rng = random.Random(kinds)
    durations = [1000 + rng.randrange(kinds) for _ in range(200)]

    def run(start_of):
        ranks = [
            [node(0, COMPUTE, micros=micros, extra=field(6, start_of(rank))), all_reduce(1, [0])]
            for rank, micros in enumerate(durations)
        ]
        return lockstep.run(save(tmp_path, ranks))

    shared = run(lambda rank: 0)
    assert [rank["compute_us"] for rank in shared["ranks"]] == durations
    assert shared == run(lambda rank: rank)


@pytest.mark.parametrize(
    ("statements", "verdict"),
    [
        ("if rank == 0 { all_reduce 1MiB dtype=float16 } else { all_reduce 1MiB }", "fail [dtype-mismatch]"),
        ("send 256MiB to=(1 - rank); recv 256MiB from=(1 - rank)", "may-fail"),
        ("if rank == 0 { all_reduce 2MiB } else { all_reduce 1MiB }", None),
        ("all_reduce 1MiB", None),
    ],
)
def test_export_warns_exactly_if_the_verdict_changes(lockstep, tmp_path, statements, verdict):
    done = lockstep("convert", "-", "--to", "chakra", "-o", tmp_path, stdin=f"world 2\n{statements}\nsync")
    assert f"and {verdict}" in " ".join(done.stderr.split()) if verdict else not done.stderr
