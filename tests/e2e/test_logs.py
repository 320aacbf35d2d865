"""Job logs: who is blamed, and above all who is not."""

import gzip
import os
import random
from pathlib import Path

import pytest

from job_logs import DAMAGE, LAUNCHERS, RELEASES, Job, steps, text_of

DATA = Path(__file__).parents[1] / "data" / "logs"
NEW = Job()
OLD = Job("2.0")


def verdict(answer):
    finding = answer["findings"][0] if answer["findings"] else {}
    return answer["verdict"], finding.get("kind"), finding.get("culprits")


def judge(lockstep, *parts):
    return verdict(lockstep.check("-", stdin=text_of(*parts)))


def sites(answer):
    return {(Path(site["file"]).name, site["line"]) for site in answer["findings"][0]["sites"]}


def but(world, *absent):
    return [rank for rank in range(world) if rank not in absent]


@pytest.mark.parametrize("release", RELEASES)
def test_each_release(lockstep, release):
    job = Job(release)
    assert judge(lockstep, job.timeouts(but(8, 5))) == ("fail", "missing-collective", [5])
    assert judge(lockstep, job.timeouts(but(4, 1)), job.timeout(1, op="BROADCAST")) == ("fail", "op-mismatch", [1])
    assert judge(lockstep, job.timeouts(range(4))) == ("fail", "stuck-collective", [])


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_each_launcher_with_interleaved_ranks(lockstep, launcher):
    job = Job("2.8", launcher)
    lines = [line for row in zip(*(job.timeout(rank) for rank in but(8, 6)), strict=True) for line in row]
    assert judge(lockstep, lines) == ("fail", "missing-collective", [6])
    answer = lockstep.check("-", stdin=text_of(job.traceback(6), lines))
    assert (verdict(answer), sites(answer)) == (("fail", "missing-rank", [6]), {("train.py", 88)})


@pytest.mark.parametrize("launcher", ["torchrun", "srun", "mpi"])
def test_an_old_traceback_has_the_rank_of_its_label(lockstep, launcher):
    job = Job("2.0", launcher)
    assert judge(lockstep, job.traceback(3), job.timeouts([0, 1])) == ("fail", "missing-rank", [3])


def test_a_label_that_counts_nodes_is_no_rank(lockstep):
    lines = [f"1: {line}" for line in OLD.traceback(9)]
    lines += [f"{rank // 8}: {line}" for rank in but(16, 9, 12, 13) for line in OLD.timeout(rank)]
    assert judge(lockstep, lines) == ("fail", "missing-rank", [])


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_changes_nothing(lockstep, damage):
    cases = [
        ([NEW.timeouts(but(8, 5))], ("fail", "missing-collective", [5])),
        ([OLD.timeouts(but(4, 2))], ("fail", "missing-collective", [2])),
        ([NEW.timeouts(range(4))], ("fail", "stuck-collective", [])),
        ([NEW.timeouts(but(4, 3)), NEW.timeout(3, sizes=(409, 409))], ("fail", "size-mismatch", [3])),
        ([NEW.traceback(2), NEW.timeouts([0, 1])], ("fail", "missing-rank", [2])),
    ]
    for parts, expected in cases:
        assert verdict(lockstep.check("-", stdin=DAMAGE[damage](text_of(*parts)))) == expected


def subgroup(job, ranks, group, absent=(), **what):
    present = [(member, rank) for member, rank in enumerate(ranks) if rank not in absent]
    return [line for member, rank in present for line in job.timeout(rank, group=group, member=member, **what)]


STUCK_WATCHDOG = "[PG ID 0 PG GUID 0(default_pg) Rank 3] ProcessGroupNCCL's watchdog got stuck for 480 seconds"
SET_UP = (
    "torch.distributed.DistBackendError: [{}] is setting up NCCL communicator and retrieving ncclUniqueId from [0] via "
    "c10d key-value store by key '0', but store->get('0') got error: wait timeout after 600000ms"
)
ECC = "[PG 0 Rank 1] Process group watchdog thread terminated with exception: CUDA error: uncorrectable ECC error"
DESYNC = ["\t - [0] Timeout at collective: ALLREDUCE, #42", "\t - To our best knowledge, the lagging ranks are:"]
NAMED = {
    "counters": (
        [NEW.timeouts([0, 1]), NEW.signal(2, 730, 730), NEW.signal(3, 730, 730)],
        "missing-collective",
        [2, 3],
    ),
    "counters-alone": ([NEW.signal(r, 731 - (r == 2), 730) for r in (1, 2, 3)], "missing-collective", [2]),
    "highest-rank": ([NEW.timeouts(range(7)), NEW.launcher_stops(3, 8)], "missing-collective", [7]),
    "one-of-two": ([OLD.timeout(1), OLD.launcher_stops(1, 2)], "missing-collective", [0]),
    "one-node-of-two": ([NEW.timeouts([8, 9, 10, 12, 13, 14, 15])], "missing-collective", [11]),
    "subgroup": ([subgroup(NEW, [1, 3, 5, 7], 4, [5], op="_ALLGATHER_BASE", sizes=(2, 8))], "missing-collective", [5]),
    "through-two-groups": (
        [subgroup(NEW, [0, 1, 2, 3], 1, [2]), NEW.timeouts(range(4, 8), number=9)],
        "missing-collective",
        [2],
    ),
    "behind": ([NEW.timeouts(but(8, 4)), NEW.timeout(4, number=729)], "stalled-rank", [4]),
    "ahead": ([NEW.timeouts(range(1, 4), sizes=(1, 1)), NEW.timeout(0, 732, sizes=(1, 1))], "op-mismatch", [0]),
    "late": ([NEW.timeouts(range(1, 4)), Job(clock="14:15:40").timeout(0)], "timeout", [0]),
    "queued-behind": (
        [OLD.timeout(r, n, op) for r in but(4, 1) for n, op in [(88, "ALLGATHER"), (89, "BROADCAST")]],
        "missing-collective",
        [1],
    ),
    "stuck-watchdog": ([NEW.timeouts(range(3)), [NEW.native(3, STUCK_WATCHDOG)]], "stalled-rank", [3]),
    "set-up": ([NEW.traceback(rank, SET_UP.format(rank)) for rank in (2, 3)], "missing-collective", [0]),
    "gpu-error": ([[NEW.native(1, ECC)], NEW.timeout(5)], "missing-rank", [1]),
    "killed": ([NEW.launcher_stops(5, 8, -9)], "missing-rank", [5]),
    "raised-then-hung": ([NEW.traceback(1), NEW.timeouts([1, 0], op="BROADCAST")], "missing-rank", [1]),
    "own-class": ([NEW.traceback(1, "data.ShardMissing: part-7"), NEW.timeout(3)], "missing-rank", [1]),
    "bare-traceback": ([OLD.traceback(2), OLD.launcher_stops(2, 4, 1)], "missing-rank", [2]),
    "never-joined": (
        [OLD.timeout(0), DESYNC[:1], ["\t - To our best knowledge, ranks [3] are the lagging ranks that caused"]],
        "missing-collective",
        [3],
    ),
    "desync-lagging": (
        [OLD.timeouts([0, 3]), DESYNC, ["\t   - [2] joined but didn't finish collective #41 (count from 1)"]],
        "stalled-rank",
        [2],
    ),
    "desync-snapshot": (
        [DESYNC, ["\t   #42 started ranks:", "\t     [1] started BROADCAST", "\t     [0, 2, 3] started ALLREDUCE"]],
        "op-mismatch",
        [1],
    ),
}


@pytest.mark.parametrize("case", NAMED)
def test_the_culprit_is_named(lockstep, case):
    parts, kind, culprits = NAMED[case]
    assert judge(lockstep, *parts) == ("fail", kind, culprits)


SUMMARY = ["  host      : node07", "  rank      : 5 (local_rank: 5)", "  exitcode  : -6 (pid: 4415)"]
NOBODY = {
    "one-line": [NEW.timeout(1)[:1]],
    "two-of-three": [NEW.timeouts([0, 2])],
    "half": [NEW.timeouts([0, 2, 5, 7])],
    "another-node-is-not-here": [NEW.timeouts(range(8, 16))],
    "odd-world": [NEW.timeouts([0, 1, 2, 4])],
    "folded": [NEW.timeouts(but(4, 2)), [NEW.timeout(3)[0] + " [repeated 2x across cluster]"]],
    "shortened": [NEW.timeouts([0, 1]), ["..."], NEW.timeout(3)],
    "aborted-without-its-line": [NEW.timeouts(but(8, 5)), SUMMARY],
    "killed-at-once": [NEW.timeouts(but(8, 2, 5)), NEW.launcher_stops(0, 8)],
    "killed-afterwards": [NEW.timeouts([0, 1]), NEW.launcher_stops(3, 8, -9)],
    "most-are-idle": [NEW.timeout(0), *(NEW.signal(rank, 730, 730) for rank in range(1, 8))],
    "tie": [NEW.timeout(0), NEW.timeout(1, op="BROADCAST")],
    "few-of-many": [["world_size=64"], NEW.timeouts([0, 1]), NEW.timeout(2, op="BROADCAST")],
    "all-to-all-sizes": [NEW.timeout(rank, op="ALLTOALL_BASE", sizes=(9 if rank else 5, 9)) for rank in range(4)],
    "batches": [NEW.timeout(rank, 50 + (rank == 2), "COALESCED", (0, 0)) for rank in range(4)],
    "two-groups": [subgroup(NEW, range(4), 1), subgroup(NEW, range(4, 6), 2, op="BROADCAST")],
    "two-unnamed-groups": [subgroup(Job("2.2"), range(4), 1), subgroup(Job("2.2"), range(4, 6), 2, op="BROADCAST")],
    "two-old-groups": [subgroup(OLD, range(4), 1, [2]), subgroup(OLD, range(4, 8), 2, [5, 6])],
    "some-finish-when-a-link-fails": [NEW.timeouts(but(8, 3)), NEW.timeout(3, number=732)],
    "everyone-raises": [NEW.traceback(rank, "KeyError: 'labels'") for rank in range(4)],
    "each-closes-its-bar": [[*NEW.traceback(rank), "3/9 [00:01<00:02, 1.20it/s]"] for rank in range(8)],
    "went-on-and-others-are-absent": [NEW.traceback(1), steps(1, 2, 3), NEW.timeouts([0, 2, 7])],
    "raised-afterwards": [NEW.timeouts([0, 3]), NEW.traceback(1, "ValueError: loss is nan")],
    "victims-exception": [NEW.traceback(1, "torch.distributed.DistBackendError: NCCL error in: remote process exited")],
    "handled": [
        [
            "[rank0]:" + line
            for line in OLD.traceback(0, "OSError: upload failed")[:1] + OLD.traceback(0, "OSError: x")[3:]
        ],
        steps(1, 2, 3),
        NEW.timeouts([5, 6, 7]),
    ],
    "garbage-from-a-mismatch": [
        NEW.python(
            1,
            '  File "/opt/env/torch/distributed/distributed_c10d.py", line 2, in all_gather_object',
            "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate more than 1EB memory.",
        )
    ],
    "a-line-number-is-no-rank": [["[train.py:12] " + line for line in OLD.traceback(0)]],
    "ends-in-a-header": [OLD.timeouts([0, 1, 3]), [OLD.timeout(2)[0][:20]]],
    "ends-in-a-counter": [NEW.timeouts([0, 1]), [NEW.signal(2, 731, 730)[0].partition("1, last")[0]]],
    "ends-before-two-ranks": [NEW.timeouts(but(8, 2, 5))],
    "could-be-a-tie": [NEW.timeouts([0, 3]), NEW.timeout(1, op="BROADCAST")],
    "trimmed-by-hand": [OLD.timeouts([0, 1, 3]), ["[Rank 2] Watchdog caught collective operation timeout"]],
    "torn-at-its-start": [OLD.timeouts([0, 1, 3]), [OLD.timeout(2)[0][50:]]],
    "launchers-first": [NEW.launcher_stops(2, 4, 1)],
}


@pytest.mark.parametrize("case", NOBODY)
def test_nobody_is_named(lockstep, case):
    answer = lockstep.check("-", stdin=text_of(*NOBODY[case]))
    assert (answer["verdict"], verdict(answer)[2]) == ("fail", [])
    assert "TORCH_NCCL_DUMP_ON_TIMEOUT=1" in answer["findings"][0]["advice"]


def test_a_log_without_trouble_is_never_ok(lockstep):
    answer = lockstep.check("-", stdin=text_of(steps(1, 2)))
    assert (answer["verdict"], answer["findings"]) == ("unknown", [])
    assert "py-spy dump" in answer["collect"]


CANCELLED = ["slurmstepd: error: *** JOB 77 ON node07 CANCELLED AT 2031-03-07T14:00:50 DUE TO TIME LIMIT ***"]


def test_a_cancellation_is_told_and_its_kills_blame_nobody(lockstep):
    lost = NEW.traceback(1, "RuntimeError: Connection closed by peer")
    for after in ([], lost + NEW.launcher_stops(2, 4, -9), ["srun: error: node07: tasks 0-3: Killed"]):
        answer = lockstep.check("-", stdin=text_of(steps(1), CANCELLED, after))
        assert verdict(answer) == ("unknown", None, None)
        assert "due to TIME LIMIT" in answer["reason"]
    assert judge(lockstep, NEW.traceback(2), CANCELLED) == ("fail", "missing-rank", [2])
    assert judge(lockstep, CANCELLED, steps(1, 2, 3), NEW.launcher_stops(2, 4, -9)) == ("fail", "missing-rank", [2])


def warned(rank):
    header = f"[rank{rank}]:W0307 13:00:01.100000 44 torch/_dynamo/convert_frame.py:1233] "
    return [header + line for line in OLD.traceback(rank, "torch._dynamo.exc.Unsupported: call_function")]


BAD_SAMPLE = "ValueError: bad sample"
HANDLED = {
    "warning": warned(1),
    "warnings-of-all": [line for rank in range(4) for line in warned(rank)],
    "old-warning": [f"[2031-03-07 13:00:01] [WARNING] {line}" for line in OLD.traceback(1, BAD_SAMPLE)],
    "steps-follow": NEW.traceback(1, BAD_SAMPLE) + steps(1, 2, 3),
    "without-a-rank": OLD.traceback(1, BAD_SAMPLE) + steps(1, 2, 3),
    "batch-size-finder": NEW.python(0, "64 failed: torch.OutOfMemoryError: CUDA out of memory.") + steps(1, 2, 3),
    "another-connection": NEW.traceback(1, "ConnectionResetError: Connection reset by peer") + steps(1, 2, 3),
    "very-many": NEW.traceback(1, BAD_SAMPLE) * 300 + steps(1, 2, 3),
}


@pytest.mark.parametrize("case", HANDLED)
def test_an_exception_that_was_handled_is_only_noted(lockstep, case):
    answer = lockstep.check("-", stdin=text_of(HANDLED[case]))
    assert verdict(answer) == ("unknown", None, None)
    assert any("looks handled" in note for note in answer["notes"])
    assert judge(lockstep, HANDLED[case], NEW.timeouts(but(4, 2))) == ("fail", "missing-collective", [2])
    assert judge(lockstep, HANDLED[case], NEW.timeouts(range(4))) == ("fail", "stuck-collective", [])
    assert judge(lockstep, HANDLED[case], NEW.traceback(3)) == ("fail", "missing-rank", [3])


def test_a_rank_that_waits_with_its_peers_did_not_die(lockstep):
    timeouts = NEW.timeouts(but(4, 2))
    assert judge(lockstep, NEW.traceback(1, BAD_SAMPLE), timeouts)[2] == [2]
    assert judge(lockstep, NEW.traceback(1, "RuntimeError: CUDA error: misaligned address"), timeouts)[2] == [1]


def test_steps_that_lag_do_not_clear_a_rank_that_is_missed(lockstep):
    for ending in (NEW.timeouts([0, 2, 3]), NEW.launcher_stops(1, 4, 1)):
        assert judge(lockstep, NEW.traceback(1), steps(1, 2, 3), ending) == ("fail", "missing-rank", [1])


def test_a_rank_that_skips_a_step_has_its_exception_named(lockstep):
    text = text_of(NEW.traceback(1), steps(1, 2, 3), NEW.timeouts(but(4, 1)), NEW.timeout(1, op="BROADCAST"))
    answer = lockstep.check("-", stdin=text)
    assert verdict(answer) == ("fail", "op-mismatch", [1])
    assert "earlier, rank 1 raised torch.OutOfMemoryError" in answer["findings"][0]["message"]


def test_silence_is_stated_as_fact_only_in_a_whole_log(lockstep):
    def message(*parts):
        return lockstep.check("-", stdin=text_of(*parts))["findings"][0]["message"]

    timeouts = NEW.timeouts(but(4, 2))
    soon, later = NEW.launcher_stops(0, 4), Job(clock="14:03:11").launcher_stops(0, 4)
    assert message(steps(1), timeouts, later).startswith("rank 2 never came")
    for parts in (
        [steps(1), timeouts],
        [timeouts, later],
        [steps(1), timeouts, soon],
        [steps(1), timeouts, soon[:-1], later[-1:]],
        [[line for line in timeouts if "] [Rank" in line]],
        [steps(1), [OLD.timeout(rank)[0] for rank in but(4, 2)], ["[INFO] [launch.py:315] Killing subprocess 4410"]],
    ):
        assert "rank 2 is only suspected" in message(*parts)


def test_a_log_that_ends_in_mid_sentence_blames_nobody(lockstep):
    text = text_of(steps(1), NEW.timeouts([0, 1, 3]))
    for cut in (5, 40, 90):
        assert verdict(lockstep.check("-", stdin=text[:-cut]))[2] == []
    assert verdict(lockstep.check("-", stdin=text[:-1]))[2] == [2]


def test_a_task_is_a_rank_where_the_labels_show_it(lockstep):
    killed = ["srun: error: node07: task 1: Out Of Memory"]
    answer = lockstep.check("-", stdin=text_of(killed, [f"{r}: {line}" for r in (0, 2) for line in NEW.timeout(r)]))
    assert answer["findings"][0]["message"].startswith("rank 1 ran out of host memory")
    assert judge(lockstep, killed, [f"0: {line}" for line in NEW.timeouts(range(8))])[2] == []


def test_a_label_that_may_be_no_rank_is_quoted(lockstep):
    finding = lockstep.check("-", stdin=text_of(["0: step 1"], [f"1: {line}" for line in OLD.traceback(1)]))["findings"]
    assert (finding[0]["message"][:29], finding[0]["actions"]) == ("a process with label 1 raised", [])


def test_ray_gives_the_rank_of_a_process(lockstep):
    listed = [f"(Trainer pid=70) - (ip=192.0.2.{rank}, pid=82) world_rank={rank}, local_rank=0" for rank in range(4)]
    retold = ["ray.exceptions.RayTaskError(ValueError): ray::Worker.get_next() (pid=82, ip=192.0.2.2, actor_id=a)"]
    assert judge(lockstep, listed, retold, OLD.traceback(2)[1:]) == ("fail", "missing-rank", [2])
    for address, culprits in ((", ip=192.0.2.3", [3]), ("", [])):
        assert judge(lockstep, listed, [f"(Worker pid=82{address}) {line}" for line in OLD.traceback(3)])[2] == culprits


def test_the_stack_of_the_failed_collective_gives_the_line(lockstep):
    def stack(rank, line):
        return [
            *NEW.timeout(rank, op="BROADCAST" if line == 7 else "ALLREDUCE")[:2],
            NEW.native(rank, "Stack trace of the failed collective: "),
            "#0 all_reduce from /opt/env/torch/distributed/distributed_c10d.py:3811",
            f"#1 collect from /srv/job/train.py:{line}",
            "",
        ]

    answer = lockstep.check("-", stdin=text_of(stack(0, 7), stack(1, 214), stack(2, 214)))
    assert [(site["line"], site["ranks"]) for site in answer["findings"][0]["sites"]] == [(7, [0]), (214, [1, 2])]


def fingerprint(rank, mine, peer, theirs):
    return (
        f"RuntimeError: Detected mismatch between collectives on ranks. Rank {rank} is running collective: "
        f"CollectiveFingerPrint({mine}), but Rank {peer} is running collective: CollectiveFingerPrint({theirs})."
    )


def test_the_false_half_of_a_fingerprint_is_not_repeated(lockstep):
    mine = "OpType=ALLREDUCE, TensorShape=[300], TensorDtypes=Float, TensorDeviceTypes=TensorOptions(dtype=float)"
    text = text_of([fingerprint(rank, mine, 1, "SequenceNumber=0OpType=REDUCE") for rank in (0, 2, 3)])
    answer = lockstep.check("-", stdin=text)
    assert verdict(answer) == ("fail", "op-mismatch", [1])
    assert "calls something else" in answer["findings"][0]["message"]


@pytest.mark.parametrize("job", [NEW, OLD], ids=["new", "old"])
@pytest.mark.parametrize("between", ["launcher", "steps"])
def test_only_the_last_run_counts(lockstep, job, between):
    boundary = job.launcher_stops(0, 4) if between == "launcher" else steps(1)
    answer = lockstep.check("-", stdin=text_of(job.timeouts([0, 1, 3]), boundary, job.timeouts([2, 0, 3], number=12)))
    assert verdict(answer) == ("fail", "missing-collective", [1])
    assert any("several runs" in note for note in answer["notes"])


def test_an_exception_of_an_earlier_run_is_no_cause(lockstep):
    first = [NEW.traceback(2), NEW.launcher_stops(2, 4, 1)]
    assert judge(lockstep, *first, Job(clock="16:40:00").timeouts([0, 2, 3])) == ("fail", "missing-collective", [1])


def test_one_nodes_launcher_does_not_end_the_run(lockstep):
    first = [NEW.traceback(10), Job(clock="13:52:15").launcher_stops(2, 8, 1)]
    assert judge(lockstep, *first, NEW.timeouts(range(8))) == ("fail", "missing-rank", [10])


@pytest.mark.parametrize(
    ("name", "kind", "culprit", "line"),
    [
        ("stall", "missing-collective", 2, 28),
        ("stall_detail", "missing-collective", 2, 28),
        ("raise", "missing-rank", 2, 11),
        ("kill", "missing-rank", 2, 28),
        ("barrier", "op-mismatch", 1, 25),
        ("shape", "size-mismatch", 1, 28),
    ],
)
def test_real_gloo_logs(lockstep, name, kind, culprit, line):
    answer = lockstep.check(DATA / "gloo" / f"{name}.log")
    assert (verdict(answer), answer["world"]) == (("fail", kind, [culprit]), 4)
    assert ("train.py", line) in sites(answer)


def test_a_real_restart_that_fails_keeps_the_first_cause_in_view(lockstep):
    answer = lockstep.check(DATA / "gloo" / "restart.log")
    assert verdict(answer) == ("fail", "missing-rank", [])
    assert any("earlier run, rank 2 raised ValueError" in note for note in answer["notes"])


@pytest.mark.parametrize("pattern", ["rank?.txt", "rank?.json", "locals.txt"])
def test_real_stack_dumps_give_a_suspect(lockstep, pattern):
    answer = lockstep.check(*sorted((DATA / "py-spy").glob(pattern)))
    assert verdict(answer) == ("unknown", "missing-collective", [2])
    assert sites(answer) == {("train.py", 9), ("train.py", 28)}


def test_interrupted_ranks_show_where_they_were(lockstep):
    def interrupted(rank):
        return NEW.python(rank, f'  File "train.py", line {9 if rank == 1 else 28}, in main', "KeyboardInterrupt")

    assert judge(lockstep, *map(interrupted, range(4))) == ("unknown", "missing-collective", [1])


def test_stack_dumps_without_ranks_name_the_process(lockstep):
    text = "".join(path.read_text() for path in sorted((DATA / "py-spy").glob("rank?.txt")))
    finding = lockstep.check("-", stdin=text)["findings"][0]
    assert (finding["culprits"], finding["message"][:30]) == ([], "process 10296 is at train.py:9")


def test_a_log_that_is_cut_short_blames_nobody_for_silence(lockstep):
    noise = random.Random(0).randbytes(4000).hex()
    packed = gzip.compress(text_of(NEW.timeouts([0, 1, 3]), [noise], NEW.timeout(2)).encode())
    done = lockstep("check", "-", stdin=packed[:2000])
    assert (done.returncode, "ends early" in done.stderr, "> rank" in done.stdout) == (1, True, False)


@pytest.mark.parametrize("job", [NEW, OLD], ids=["new", "old"])
def test_a_log_that_is_trimmed_within_a_ranks_lines_blames_nobody(lockstep, job):
    lines = steps(1) + job.timeouts([3, 0, 1, 2])
    each = len(job.timeout(0))
    for cut in range(1, each):
        for piece in (lines[: -each - cut], lines[1 + each + cut :]):
            answer = lockstep.check("-", "--set", "world=4", stdin=text_of(piece))
            assert verdict(answer) == ("fail", "missing-rank", [])
            assert any("the middle of the failure" in note for note in answer["notes"])


@pytest.mark.parametrize("seed", range(6))
def test_a_trimmed_log_of_interleaved_ranks_blames_nobody(lockstep, seed):
    rng = random.Random(seed)
    job = Job(rng.choice(RELEASES), rng.choice(list(LAUNCHERS)))
    lines = steps(1) + shuffled_together(rng, [job.timeout(rank) for rank in range(4)])
    for cut in rng.sample(range(2, len(lines)), 6):
        for piece in (lines[:cut], lines[cut:]):
            assert not judge(lockstep, piece, ["[rank0]: x"])[2]


def test_an_empty_file_is_no_silence_where_every_rank_prints(lockstep, tmp_path):
    for rank in range(4):
        (tmp_path / f"rank{rank}.log").write_text(text_of(steps(1), NEW.timeout(rank) * (rank != 2)))
    assert verdict(lockstep.check(tmp_path))[2] == [2]
    for lost in ("", text_of(steps(1)) + "\0" * 99):
        (tmp_path / "rank2.log").write_text(lost)
        assert verdict(lockstep.check(tmp_path))[2] == []


def test_text_from_a_log_cannot_drive_the_terminal(lockstep):
    text = text_of(NEW.traceback(1, "ValueError: \x1b]0;title\x07 \x9b2J \x08"), steps(*range(40)))
    shown = lockstep("check", "-", stdin=text).stdout
    assert "\\x1b]0;title\\x07 \\xc2\\x9b2J \\x08" in shown


@pytest.mark.parametrize("command", ["run", "whatif --set world=2,4", "convert -o -", "shrink -o -", "validate"])
def test_only_a_diagnosis_takes_logs(lockstep, command):
    assert "hold no schedule" in lockstep.refuse(*command.split(), "examples/logs")


def shuffled_together(rng, outputs):
    """Each output keeps its own order."""
    order = [turn for lines in outputs for turn in [iter(lines)] * len(lines)]
    rng.shuffle(order)
    return [next(turn) for turn in order]


@pytest.mark.parametrize("seed", range(int(os.environ.get("LOCKSTEP_RANDOM_LOGS", "20"))))
def test_a_random_fault_is_never_blamed_on_another_rank(lockstep, seed):
    rng = random.Random(seed)
    job = Job(rng.choice(RELEASES), rng.choice(list(LAUNCHERS)))
    world = rng.choice([2, 4, 8, 16])
    size = rng.choice([world, world, 2, max(world // 2, 2)]) if job.since("2.2") else world
    stride = rng.choice([1, world // size])
    culprit = rng.randrange(world)
    first = culprit - (culprit // stride % size) * stride
    group = [first + stride * member for member in range(size)]
    name = 0 if size == world else 5
    fault = rng.choice(["silent", "raises", "differs"])
    outputs = [job.timeout(rank, group=name, member=group.index(rank)) for rank in group if rank != culprit]
    outputs += [job.timeout(rank, number=40) for rank in but(world, *group)]
    outputs += [job.timeout(culprit, op="BROADCAST", group=name, member=group.index(culprit))] * (fault == "differs")
    text = text_of(job.traceback(culprit) * (fault == "raises"), shuffled_together(rng, outputs))
    damage = rng.choice([None, *DAMAGE])
    answer = lockstep.check("-", stdin=DAMAGE[damage](text) if damage else text)
    assert answer["verdict"] == "fail"
    assert verdict(answer)[2] in ([], [culprit])
    if size == world >= 4 and culprit < world - 1 and not damage:
        assert verdict(answer)[2] == [culprit]


@pytest.mark.parametrize("seed", range(8))
def test_torn_lines_never_crash(lockstep, seed):
    rng = random.Random(seed)
    sources = [*sorted((DATA / "gloo").iterdir()), DATA / "py-spy" / "locals.txt"]
    text = sources[seed % len(sources)].read_text() + text_of(*rng.choice(list(NAMED.values()))[0])
    pieces = [text[at : at + rng.randrange(400)] for at in rng.choices(range(len(text)), k=200)]
    assert lockstep("check", "-", stdin="[rank0]: x\n" + "".join(pieces)).returncode in (1, 3)
