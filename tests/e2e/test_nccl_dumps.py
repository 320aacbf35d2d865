"""`lockstep check` on synthetic NCCL Flight Recorder dumps."""

import pickle

import pytest

import nccl_dumps
from nccl_dumps import FORMATS, TICK_NS, Job

every_format = pytest.mark.parametrize(("version", "form"), FORMATS)
both_forms = pytest.mark.parametrize("form", ["pickle", "json"])
full_or_unfinished = pytest.mark.parametrize("unfinished_only", [False, True], ids=["full", "unfinished-only"])
missing_or_empty = pytest.mark.parametrize("lost", ["missing", "empty"])


def blamed(result):
    return {rank for finding in result["findings"] for rank in finding["culprits"]}


def assert_healthy(result):
    assert (result["verdict"], result["findings"]) == ("ok", [])


def diagnosis(result, kind, culprits, verdicts=("fail",)):
    """Checks the first finding, and that no other finding blames anyone else."""
    assert result["verdict"] in verdicts
    finding = result["findings"][0]
    assert (finding["kind"], finding["culprits"]) == (kind, culprits)
    assert blamed(result) == set(culprits)
    return finding


def others(job, *ranks):
    return [rank for rank in range(job.world) if rank not in ranks]


def train(job, steps=3):
    for _ in range(steps):
        job.collective("_all_gather_base", shape=(256,), dtype="BFloat16", line=5)
        job.collective("_reduce_scatter_base", shape=(256,), line=6)
        job.collective("all_reduce", shape=(8,), line=7)
    return job


def exchange_ring(job, group=nccl_dumps.WORLD):
    ring = job.members(group)
    for i, rank in enumerate(ring):
        job.batch(rank, sends=[ring[(i + 1) % len(ring)]], recvs=[ring[i - 1]], group=group)


class Grid(Job):
    """Tensor x data x pipeline parallelism, 2 x 2 x 3. A rank is tp + 2 * dp + 4 * stage."""

    def __init__(self, **options):
        super().__init__(12, **options)
        # With this group on the outer stages only, the members of a pipeline disagree on its pg_id.
        self.embedding = [self.group([r, r + 8], "EMBEDDING") for r in range(4)]
        self.tensor = [self.group([r, r + 1], "TENSOR") for r in range(0, 12, 2)]
        self.data = [self.group([r, r + 2], "DATA") for r in (0, 1, 4, 5, 8, 9)]
        self.pipelines = [self.group([r, r + 4, r + 8], "PIPELINE") for r in range(4)]
        self.barrier()

    def step(self, count=1):
        for _ in range(count):
            for stage, following in ((0, 1), (1, 2), (2, 1), (1, 0), (0, None)):
                for group in self.tensor[2 * stage : 2 * stage + 2]:
                    self.collective(group=group, shape=(512, 64), line=30)
                if following is not None:
                    for r, group in enumerate(self.pipelines):
                        self.transfer(r + 4 * stage, r + 4 * following, group=group)
            for group in self.embedding + self.data:
                self.collective(group=group, shape=(65536,), line=40)
            self.collective(shape=(1,), line=50)
            self.sync()
        return self


# Healthy jobs


@every_format
def test_healthy_grid(lockstep, tmp_path, version, form):
    result = lockstep.check(Grid().step(2).write(tmp_path, version, form))
    assert_healthy(result)
    assert result["world"] == 12


@pytest.mark.parametrize("version", ["2.1", "2.10"])
def test_healthy_pipeline_on_the_default_group(lockstep, tmp_path, version):
    # Inner stages send and receive twice as often as outer ones, so p2p_seq_id, op_id and pg_status all differ.
    job = train(Job(4), 1)
    for _ in range(3):
        for rank in range(3):
            job.transfer(rank, rank + 1)
    job.collective()
    job.transfer(3, 0)
    assert_healthy(lockstep.check(job.write(tmp_path, version)))


@every_format
def test_batch_members_that_stay_scheduled_are_not_stuck(lockstep, tmp_path, version, form):
    job = train(Job(4), 1)
    exchange_ring(job)
    job.collective()
    exchange_ring(job)
    assert_healthy(lockstep.check(job.write(tmp_path, version, form)))


def test_finished_batches_in_unfinished_only_dumps(lockstep, tmp_path):
    # The members are left behind, while the closing entries that show success are filtered out.
    job = train(Job(4), 1)
    exchange_ring(job)
    exchange_ring(job)
    assert lockstep.check(job.write(tmp_path, unfinished_only=True))["verdict"] != "fail"


def test_uneven_all_to_all_is_healthy(lockstep, tmp_path):
    job = train(Job(4))
    for rank in range(4):
        job.collective("all_to_all", ranks=[rank], shape=(100 + 7 * rank, 64))
    assert_healthy(lockstep.check(job.write(tmp_path)))


@both_forms
def test_gather_and_scatter_look_different_at_the_root(lockstep, tmp_path, form):
    job = train(Job(4))
    job.collective("gather", root=2)
    job.collective("scatter", root=1)
    assert_healthy(lockstep.check(job.write(tmp_path, form=form)))


@pytest.mark.parametrize(("version", "form"), [("1.4", "pickle"), ("2.4", "json"), ("2.10", "pickle")])
def test_buffers_wrapped_at_different_points(lockstep, tmp_path, version, form):
    # The middle stage records more per step, so its buffer reaches less far back, and it can cut a send from its recv.
    assert_healthy(lockstep.check(Grid().step(5).write(tmp_path, version, form, capacity=17)))


def test_buffer_wrapped_inside_a_batch(lockstep, tmp_path):
    job = train(Job(4), 1)
    for _ in range(4):
        exchange_ring(job)
    assert_healthy(lockstep.check(job.write(tmp_path, capacity=8)))


@pytest.mark.parametrize("version", ["2.1", "2.10"])
def test_barrier_matches_a_one_element_all_reduce(lockstep, tmp_path, version):
    job = train(Job(4))
    job.barrier(ranks=[0])
    job.collective(ranks=[1, 2, 3], shape=(1,))
    # The call sites differ, which may earn a hint but never a failure.
    assert lockstep.check(job.write(tmp_path, version))["verdict"] == "ok"


# Mismatches

ODD_CALLS = {
    "op-mismatch": {"op": "broadcast"},
    "size-mismatch": {"shape": (1000,)},
    "dtype-mismatch": {"dtype": "Int"},  # as wide as Float, so the sizes agree in bytes too
}
# Version 1.4 records no dtypes.
MISMATCHES = [(kind, *fmt) for kind in ODD_CALLS for fmt in FORMATS if (kind, fmt[0]) != ("dtype-mismatch", "1.4")]


def diverge(job, odd, **call):
    job.collective(ranks=odd, line=12, **call)
    job.collective(ranks=others(job, *odd), line=27)
    return train(job, 1)


@pytest.mark.parametrize(("kind", "version", "form"), MISMATCHES)
def test_mismatch(lockstep, tmp_path, kind, version, form):
    job = diverge(train(Job(4)), [2], **ODD_CALLS[kind])
    finding = diagnosis(lockstep.check(job.write(tmp_path, version, form)), kind, [2])
    assert finding["message"]
    assert finding["advice"]
    if form == "pickle":  # JSON has no frames
        assert {site["line"]: site["ranks"] for site in finding["sites"]} == {12: [2], 27: [0, 1, 3]}
        assert all(site["file"].endswith("train.py") for site in finding["sites"])


@pytest.mark.parametrize(
    ("kind", "call"),
    [
        ("op-mismatch", {"op": "broadcast", "shape": (10,), "dtype": "Half"}),
        ("size-mismatch", {"shape": (10,), "dtype": "Half"}),
        ("op-mismatch", {"op": "all_reduce_barrier", "shape": (1,)}),
    ],
    ids=["op-first", "size-before-dtype", "barrier-against-large-all-reduce"],
)
def test_which_kind_applies(lockstep, tmp_path, kind, call):
    diagnosis(lockstep.check(diverge(train(Job(4)), [0], **call).write(tmp_path)), kind, [0])


@pytest.mark.parametrize(("odd", "culprits"), [([1, 4, 5], [1, 4, 5]), ([0, 1, 2, 3], [])], ids=["minority", "tie"])
def test_culprits_are_outside_a_strict_majority(lockstep, tmp_path, odd, culprits):
    job = diverge(train(Job(8)), odd, shape=(1000,))
    diagnosis(lockstep.check(job.write(tmp_path)), "size-mismatch", culprits)


def test_mismatch_that_finished_still_fails(lockstep, tmp_path):
    job = diverge(train(Job(4, mismatches_finish=True)), [3], dtype="Int")
    diagnosis(lockstep.check(job.write(tmp_path)), "dtype-mismatch", [3])


@pytest.mark.parametrize("options", [{"capacity": 9}, {"unfinished_only": True, "frames": False}], ids=str)
def test_mismatch_in_a_subgroup_names_the_global_rank(lockstep, tmp_path, options):
    job = Job(8)
    job.collective(group=job.group([1, 2]))  # shifts rank 1's pg_ids
    odd_ranks = job.group([1, 3, 5, 7])
    for _ in range(4):
        job.collective(group=odd_ranks)
        train(job, 1)
    job.collective("broadcast", group=odd_ranks, ranks=[5])
    job.collective(group=odd_ranks, ranks=[1, 3, 7])
    diagnosis(lockstep.check(train(job, 1).write(tmp_path, **options)), "op-mismatch", [5])


# Frozen hosts and dead GPUs


@every_format
def test_frozen_host_in_a_grid(lockstep, tmp_path, version, form):
    # Every other rank ends up blocked too, most of them on ranks that merely wait.
    job = Grid().step(2)
    job.freeze_host(5)
    diagnosis(lockstep.check(job.step(2).write(tmp_path, version, form)), "missing-collective", [5])


@both_forms
@pytest.mark.parametrize("frozen", [[1], [1, 2]], ids=str)
def test_frozen_host_with_no_entries(lockstep, tmp_path, form, frozen):
    job = Grid().step(2)
    for rank in frozen:
        job.freeze_host(rank)
    result = lockstep.check(job.step(2).write(tmp_path, "2.9", form, unfinished_only=True))
    assert (result["verdict"], blamed(result)) == ("fail", set(frozen))


def test_waiting_and_absent_ranks_are_listed(lockstep, tmp_path):
    job = train(Job(4))
    job.freeze_host(2)
    finding = diagnosis(lockstep.check(train(job).write(tmp_path)), "missing-collective", [2])
    assert (finding["waiting"], finding["absent"]) == ([0, 1, 3], [2])
    assert any(site["line"] == 5 and site["ranks"] == [0, 1, 3] for site in finding["sites"])


@full_or_unfinished
@pytest.mark.parametrize("evidence", ["never-started", "fell-behind"])
def test_dead_gpu_whose_host_ran_on(lockstep, tmp_path, evidence, unfinished_only):
    # All ranks issue the same entries. Only their progress tells rank 3 from the rest.
    job = train(Job(8, timing=evidence == "never-started"))
    job.kill_gpu(3, unnoticed=4 if evidence == "fell-behind" else 0)
    diagnosis(lockstep.check(train(job, 2).write(tmp_path, unfinished_only=unfinished_only)), "stalled-rank", [3])


@full_or_unfinished
def test_dead_gpu_in_a_grid(lockstep, tmp_path, unfinished_only):
    job = Grid().step(2)
    job.kill_gpu(6, unnoticed=3)
    diagnosis(lockstep.check(job.step(2).write(tmp_path, unfinished_only=unfinished_only)), "stalled-rank", [6])


@pytest.mark.parametrize("timing", [False, True])
def test_stuck_collective(lockstep, tmp_path, timing):
    job = train(Job(4, timing=timing))
    job.cut_network()
    path = train(job, 1).write(tmp_path)
    # A dump does not say when it was taken, so it cannot prove that the operation would never have finished.
    diagnosis(lockstep.check(path), "stuck-collective", [], verdicts=("fail", "unknown"))


def test_one_rank_with_an_extra_operation(lockstep, tmp_path):
    # Either rank 1 went astray or all the others froze, and the dumps do not say which.
    job = train(Job(8))
    job.collective(ranks=[1])
    finding = diagnosis(lockstep.check(job.write(tmp_path)), "missing-collective", [], verdicts=("fail", "unknown"))
    assert (finding["waiting"], finding["absent"]) == ([1], others(job, 1))


# Lost dumps


def frozen_job(rank):
    job = train(Job(8))
    job.freeze_host(rank)
    return train(job, 1)


@pytest.mark.parametrize("rank", [2, 7])  # without the last file, only pg_config gives the world's size
def test_culprit_left_no_dump(lockstep, tmp_path, rank):
    result = lockstep.check(frozen_job(rank).write(tmp_path, missing=[rank]))
    diagnosis(result, "missing-rank", [rank], verdicts=("fail", "unknown"))
    assert result["world"] == 8


@missing_or_empty
def test_innocent_rank_left_no_dump(lockstep, tmp_path, lost):
    diagnosis(lockstep.check(frozen_job(5).write(tmp_path, **{lost: [1]})), "missing-collective", [5])


@missing_or_empty
def test_most_ranks_left_no_dump(lockstep, tmp_path, lost):
    result = lockstep.check(frozen_job(5).write(tmp_path, **{lost: [1, 2, 4, 5, 6, 7]}))
    assert result["verdict"] in ("fail", "unknown")
    assert blamed(result) == set()


@missing_or_empty
def test_healthy_job_with_a_lost_dump_does_not_fail(lockstep, tmp_path, lost):
    assert lockstep.check(train(Job(4)).write(tmp_path, **{lost: [2]}))["verdict"] in ("ok", "unknown")


# Dumps taken at different moments


@pytest.mark.parametrize(
    ("transfer_ns", "ticks"),
    [
        (TICK_NS // 5, {1: 4.5}),
        (TICK_NS // 5, {1: 4.1}),
        (TICK_NS // 5, {0: 2.1, 1: 5.1, 2: 8.1, 3: 11.1}),
        (TICK_NS * 3, {1: 12}),
    ],
    ids=["one-early-and-idle", "one-early-and-busy", "all-apart-and-busy", "one-early-with-all-issued"],
)
def test_dumps_from_different_moments_do_not_fail(lockstep, tmp_path, transfer_ns, ticks):
    # In each case a later dump shows that what an earlier one lacks, or waits for, did finish.
    job = train(Job(4, transfer_ns=transfer_ns), 4)
    moments = {rank: nccl_dumps.START_NS + int(tick * TICK_NS) for rank, tick in ticks.items()}
    assert lockstep.check(job.write(tmp_path, moments=moments))["verdict"] in ("ok", "unknown")


def test_early_dump_in_a_grid_does_not_fail(lockstep, tmp_path):
    job = Grid().step(2)
    early = job.now + 10 * TICK_NS
    assert lockstep.check(job.step(2).write(tmp_path, moments={4: early, 9: early}))["verdict"] in ("ok", "unknown")


# Cycles and point-to-point


@pytest.mark.parametrize("hosts_wait", [True, False], ids=["hosts-wait", "hosts-run-on"])
def test_two_groups_in_opposite_order(lockstep, tmp_path, hosts_wait):
    job = train(Job(4), 1)
    first, second = job.group(range(4)), job.group(range(4))
    job.collective(group=first)
    job.collective(group=second)
    for low, high in ((first, second), (second, first)):
        job.collective(group=low, ranks=[0, 1])
        job.collective(group=high, ranks=[2, 3])
        if hosts_wait:
            job.sync()
    diagnosis(lockstep.check(job.write(tmp_path)), "cycle", [])


def test_cycle_through_three_groups(lockstep, tmp_path):
    job = train(Job(3), 1)
    pairs = [job.group([rank, (rank + 1) % 3]) for rank in range(3)]
    for pair in pairs:
        job.collective(group=pair)
    for rank, pair in enumerate(pairs):
        job.collective(group=pair, ranks=[rank])
    diagnosis(lockstep.check(job.write(tmp_path)), "cycle", [])


def test_ring_where_everyone_receives_first(lockstep, tmp_path):
    job = train(Job(3), 1)
    for rank in range(3):
        job.transfer(rank, (rank + 1) % 3)
    for rank in range(3):
        job.recv(rank, (rank - 1) % 3)
        job.send(rank, (rank + 1) % 3)
    diagnosis(lockstep.check(job.write(tmp_path)), "cycle", [])


def assert_unmatched(result, ends, line):
    finding = result["findings"][0]
    assert (result["verdict"], finding["kind"]) == ("fail", "p2p-unmatched")
    assert blamed(result) <= set(ends)  # either end may be the one at fault
    assert any(site["line"] == line and ends[0] in site["ranks"] for site in finding["sites"])


@pytest.mark.parametrize("version", ["1.4", "2.10"])
@pytest.mark.parametrize("call", ["send", "recv"])
def test_unmatched_message(lockstep, tmp_path, call, version):
    # Entries name peers by group rank: here 0 and 1 stand for ranks 3 and 5.
    job = train(Job(6), 1)
    pair = job.group([3, 5])
    job.transfer(3, 5, group=pair)
    job.transfer(5, 3, group=pair)
    getattr(job, call)(3, 5, group=pair, line=66)
    assert_unmatched(lockstep.check(job.write(tmp_path, version)), [3, 5], 66)


@pytest.mark.parametrize("version", ["2.1", "2.10"])
def test_unmatched_message_in_a_batch(lockstep, tmp_path, version):
    job = train(Job(4), 1)
    exchange_ring(job)
    job.batch(0, sends=[1], recvs=[3])
    job.batch(1, recvs=[0])  # forgets to send to rank 2
    job.batch(2, sends=[3], recvs=[1], line=66)
    job.batch(3, sends=[0], recvs=[2])
    assert_unmatched(lockstep.check(job.write(tmp_path, version)), [2, 1], 66)


# Entries that are lost or mislead


def edit_dumps(folder, edit):
    for path in folder.iterdir():
        dump = pickle.loads(path.read_bytes())
        edit(int(path.name.rpartition("_")[2]), dump)
        path.write_bytes(pickle.dumps(dump, 2))
    return folder


def test_finished_batches_of_one_message_in_unfinished_only_dumps(lockstep, tmp_path):
    job = Job(2)
    pair = job.group([0, 1])
    for _ in range(3):
        job.batch(0, sends=[1], group=pair)
        job.batch(1, recvs=[0], group=pair)
    assert_healthy(lockstep.check(job.write(tmp_path, unfinished_only=True)))


def test_counters_stand_in_for_lost_entries(lockstep, tmp_path):
    job = train(Job(4), 2)
    job.freeze_host(2)
    job.collective()
    folder = edit_dumps(job.write(tmp_path), lambda rank, dump: rank == 1 and dump["entries"].clear())
    diagnosis(lockstep.check(folder), "missing-collective", [2])


def test_an_operation_retired_by_its_timeout_is_unfinished(lockstep, tmp_path):
    def retire(_, dump):
        for entry in dump["entries"]:
            entry["retired"] = True

    job = train(Job(4), 2)
    job.freeze_host(2)
    job.collective()
    folder = edit_dumps(job.write(tmp_path, unfinished_only=True), retire)
    diagnosis(lockstep.check(folder), "missing-collective", [2])


def test_only_the_latest_start_of_a_job_counts(lockstep, tmp_path):
    earlier = train(Job(4), 3).write(tmp_path / "earlier")

    def prepend(rank, dump):
        dump["entries"][:0] = pickle.loads((earlier / f"trace_{rank}").read_bytes())["entries"]

    job = train(Job(4), 1)
    job.freeze_host(3)
    job.collective()
    diagnosis(lockstep.check(edit_dumps(job.write(tmp_path / "both"), prepend)), "missing-collective", [3])


def test_a_start_that_has_got_no_further_than_messages_counts_too(lockstep, tmp_path):
    earlier = diverge(train(Job(4, mismatches_finish=True)), [3], dtype="Int").write(tmp_path / "earlier")

    def prepend(rank, dump):
        dump["entries"][:0] = pickle.loads((earlier / f"trace_{rank}").read_bytes())["entries"]

    job = Job(4)
    job.transfer(0, 1)
    job.transfer(2, 3)
    assert lockstep.check(earlier)["verdict"] == "fail"
    assert lockstep.check(edit_dumps(job.write(tmp_path / "both"), prepend))["verdict"] == "ok"


@pytest.mark.parametrize("missing", [range(8, 16), (1, 4, 9, 14)], ids=["one-of-two-nodes", "scattered"])
def test_dumps_that_were_probably_not_collected_blame_nobody(lockstep, tmp_path, missing):
    job = train(Job(16), 1)
    job.freeze_host(9)
    job.collective()
    result = lockstep.check(job.write(tmp_path, missing=list(missing)))
    assert (result["verdict"], blamed(result)) == ("unknown", set())
