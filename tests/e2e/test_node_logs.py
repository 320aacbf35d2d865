"""One log for each node, where ranks may be local, and where a rank's dump may be lost."""

import pytest

import nccl_dumps
from job_logs import Job, steps, text_of

CAUGHT = "OSError: image file is truncated"


def write(folder, **files):
    for name, parts in files.items():
        (folder / f"{name}.log").write_text(text_of(*parts))
    return folder


def ends(job, rank, status=-6):
    """torchrun's last words on a node of eight."""
    return [
        *job.launcher_stops(rank % 8, 8, status),
        "Root Cause (first observed failure):",
        f"  host      : node{rank // 8}",
        f"  rank      : {rank} (local_rank: {rank % 8})",
        f"  exitcode  : {status} (pid: {4410 + rank % 8})",
    ]


def verdict(answer):
    return [(finding["kind"], finding["culprits"]) for finding in answer["findings"]]


@pytest.mark.parametrize("launcher", ["plain", "torchrun"])
@pytest.mark.parametrize(("release", "clock"), [("2.0", "13:52:11"), ("2.3", "13:52:11"), ("2.8", "13:40:00")])
def test_a_node_that_died_is_of_the_run_that_timed_out(lockstep, tmp_path, launcher, release, clock):
    early, late = Job(release, launcher, clock), Job(release, launcher)
    write(tmp_path, node0=[late.timeouts(range(8)), ends(late, 0)], node1=[early.traceback(11), ends(early, 11, 1)])
    assert verdict(lockstep.check(tmp_path)) == [("missing-rank", [11])]


@pytest.mark.parametrize(("clock", "start"), [("09:00:00", []), ("13:30:00", ["2031-03-07 13:45:00 starting"])])
def test_a_node_that_died_long_before_or_before_the_start_is_not(lockstep, tmp_path, clock, start):
    early, late = Job(clock=clock), Job()
    write(
        tmp_path, node0=[start, late.timeouts([0, 1, 2, 4, 5, 6, 7])], node1=[early.traceback(11), ends(early, 11, 1)]
    )
    assert verdict(lockstep.check(tmp_path)) == [("missing-collective", [3])]


def stages(job, ranks):
    """Groups of four, each with its own size."""
    return [line for rank in ranks for line in job.timeout(rank, member=rank % 4, sizes=(rank // 4 + 1,) * 2)]


def test_ranks_within_groups_make_neither_two_runs_nor_a_mismatch(lockstep, tmp_path):
    job = Job("2.2")
    nodes = {f"node{n}": [[line.partition("]:")[2] for line in stages(job, range(8 * n, 8 * n + 8))]] for n in (0, 1)}
    answer = lockstep.check(write(tmp_path, **nodes))
    assert verdict(answer) == [("missing-rank", [])]
    assert "several runs" not in str(answer)


def test_the_launchers_summary_places_a_nodes_labels(lockstep, tmp_path):
    job = Job("2.0", "torchrun")
    rest = [rank for rank in range(8, 16) if rank != 13]
    write(tmp_path, node0=[stages(job, range(8)), ends(job, 0)], node1=[stages(job, rest), ends(job, 8)])
    assert verdict(lockstep.check(tmp_path)) == [("missing-collective", [13])]


def test_a_local_rank_is_not_given_as_a_global_one(lockstep, tmp_path):
    job = Job("2.0", "torchrun")
    write(tmp_path, node0=[job.python(0, *steps(1, 2, 3))], node1=[job.traceback(10, CAUGHT)])
    [finding] = lockstep.check(tmp_path)["findings"]
    assert (finding["culprits"], "local rank 2" in finding["message"]) == ([], True)


@pytest.mark.parametrize(("words", "suspected"), [("Training complete", False), ("Training complete: 40%", True)])
def test_a_job_that_finished_has_no_suspect(lockstep, tmp_path, words, suspected):
    job = Job("2.0", "torchrun")
    answer = lockstep.check(write(tmp_path, node0=[job.python(0, words)], node1=[job.traceback(10, CAUGHT)]))
    assert bool(answer["findings"]) == suspected
    assert ("Local rank 2 in node1.log raised" in str(answer["notes"])) != suspected


def dump(folder, came, lost=()):
    job = nccl_dumps.Job(8)
    job.collective()
    job.cut_network()
    job.collective(ranks=came)
    job.write(folder)
    for rank in lost:
        next(folder.glob(f"*_{rank}")).unlink()


@pytest.mark.parametrize(
    ("lost", "logged", "number", "expected"),
    [
        ([5], range(8), 2, ("stuck-collective", [])),
        ([5], [5], 2, ("stuck-collective", [])),
        ([2, 5], [0, 5], 2, ("missing-rank", [2])),
        ([5], [5], 900, ("missing-rank", [5])),
    ],
)
def test_a_timeout_stands_in_for_a_lost_dump(lockstep, tmp_path, lost, logged, number, expected):
    dump(tmp_path, range(8), lost)
    write(tmp_path, job=[Job(day="615").timeouts(logged, number=number, sizes=(1024, 1024))])
    assert verdict(lockstep.check(tmp_path)) == [expected]


def test_the_stack_of_the_dumps_culprit_is_shown(lockstep, tmp_path):
    dump(tmp_path, range(7))
    stack = ["Process 4417: python train.py", "Python v3.12.1 (/usr/bin/python3)", ""]
    stack += ['Thread 4417 (idle): "MainThread"', "    load (data.py:30)", "    <module> (train.py:9)"]
    [finding] = lockstep.check(write(tmp_path, rank7=[stack]))["findings"]
    assert ("at data.py:30 in load" in finding["advice"], "py-spy" in finding["advice"]) == (True, False)


def finding_of(lockstep, *parts):
    answer = lockstep.check("-", stdin=text_of(*parts))
    assert "several runs" not in str(answer)
    [finding] = answer["findings"]
    return finding


@pytest.mark.parametrize(
    ("before", "culprits", "words"),
    [
        ([f"[rank{rank}]: ready" for rank in range(16, 24)], [18], "rank 18 died"),
        ([f"[rank{rank}]: ready" for rank in range(24)], [], "a process with local rank 2 died"),
        (["WORLD_SIZE=24"], [], "a process with local rank 2 died"),
        ([], [2], "local rank 2 died"),
    ],
)
def test_a_dead_workers_rank_is_local_until_its_node_is_known(lockstep, before, culprits, words):
    finding = finding_of(lockstep, before, Job().launcher_stops(2, 8, -9))
    assert (finding["culprits"], finding["message"][: len(words)]) == (culprits, words)


@pytest.mark.parametrize("ranks", [[0, 2], [0, 1]])
def test_two_nodes_launchers_in_one_file_are_one_run(lockstep, ranks):
    late = Job(clock="14:03:00")
    lost = [late.traceback(rank, "torch.distributed.DistBackendError: NCCL error: remote exit") for rank in ranks]
    finding = finding_of(lockstep, Job().launcher_stops(2, 8, -9), *lost, late.launcher_stops(0, 8, 1))
    assert (finding["culprits"], "local rank 2 died of SIGKILL" in finding["message"]) == ([], True)


def test_a_dead_worker_is_of_the_node_that_does_not_wait(lockstep):
    late = Job(clock="14:12:11")
    parts = ["WORLD_SIZE=16"], Job().launcher_stops(2, 8, -9), late.timeouts(range(8)), late.launcher_stops(0, 8)
    assert finding_of(lockstep, *parts)["message"].startswith("rank 10 died of SIGKILL")


def test_a_task_that_ran_out_of_memory_before_the_timeouts_is_the_headline(lockstep):
    death = ["srun: error: gpu7: task 1: Out Of Memory"]
    timeouts = [f"0: {line}" for line in Job().timeouts(range(4))]
    assert "on gpu7 ran out of host memory" in finding_of(lockstep, death, timeouts)["message"]
    assert finding_of(lockstep, timeouts, death)["kind"] == "stuck-collective"


def test_a_rank_that_got_past_a_collective_is_only_suspected(lockstep):
    finding = finding_of(lockstep, Job().timeouts(range(5)), Job().timeout(5, number=732, sizes=(1, 1)))
    assert finding["message"].startswith("rank 5 is only suspected")


@pytest.mark.parametrize(("counts", "culprits"), [([40, 40, 38, 40], [2]), ([40, 38], [])])
def test_the_rank_whose_model_differs(lockstep, counts, culprits):
    error = "RuntimeError: DDP expects same model across all ranks, but Rank {} has {} params, while rank 0 has ..."
    finding = finding_of(lockstep, *(Job().traceback(rank, error.format(rank, n)) for rank, n in enumerate(counts)))
    assert (finding["kind"], finding["culprits"]) == ("size-mismatch", culprits)


def test_only_an_early_link_error_leads_the_advice(lockstep):
    error = ["gpu7:41:45 [1] net_ib.cc:99 NCCL WARN NET/IB : Got completion from peer 192.0.2.9<80> with error 12"]
    timeouts = Job().timeouts(range(4))
    assert finding_of(lockstep, error, timeouts)["advice"].startswith("Look at the network first")
    assert "InfiniBand" not in finding_of(lockstep, timeouts, error)["advice"]


@pytest.mark.parametrize(("loading", "culprits"), [([1], [1]), ([0, 2, 3], [])])
def test_stacks_in_backward_wait_for_their_peers(lockstep, tmp_path, loading, culprits):
    for rank in range(4):
        inner = (
            "__next__ (torch/utils/data/dataloader.py" if rank in loading else "backward (torch/autograd/__init__.py"
        )
        stack = [f"Process 441{rank}: python train.py", "Python v3.12.1 (/usr/bin/python3)", ""]
        stack += [f'Thread 441{rank} (idle): "MainThread"', f"    {inner}:30)", "    <module> (train.py:9)"]
        write(tmp_path, **{f"rank{rank}": [stack]})
    assert verdict(lockstep.check(tmp_path)) == [("missing-collective", culprits)]
