"""Job logs: victims that look like culprits, culprits that look like victims, and headlines true of all ranks."""

import pytest

from job_logs import Job, steps, text_of

NEW = Job()
LATER = Job(clock="14:03:20")
ALL_REDUCE = "all_reduce (torch/distributed/distributed_c10d.py:3252)"
PEER_GPU = "RuntimeError: CUDA error: Invalid access of peer GPU memory over nvlink or a hardware error"
REMOTE = "torch.distributed.DistBackendError: NCCL error: remote process exited or there was a network error"
NODE_FAILURE = ["srun: error: Node failure on gpu-b"]


def but(world, *absent):
    return [rank for rank in range(world) if rank not in absent]


def blame(answer):
    finding = answer["findings"][0]
    return finding["culprits"], finding["message"]


def judge(lockstep, *parts):
    return blame(lockstep.check("-", stdin=text_of(*parts)))


def judge_files(lockstep, folder, logs):
    for number, lines in logs.items():
        (folder / f"node{number}.log").write_text(text_of(steps(1), lines))
    return blame(lockstep.check(folder))


def stacks(odd):
    for rank in range(8):
        frames = [f"    {odd.get(rank, ALL_REDUCE)}", f"    main (train.py:{50 + rank if rank in odd else 40})"]
        yield [f"== rank {rank}", f"Process {90 + rank}: python", f'Thread {90 + rank} (idle): "MainThread"', *frames]


@pytest.mark.parametrize(
    "frame",
    [
        "synchronize (torch/cuda/__init__.py:985)",
        "__format__ (torch/_tensor.py:1097)",
        "at::native::_local_scalar_dense_cuda (libtorch_cuda.so)",
    ],
)
def test_a_rank_that_waits_for_its_gpu_is_no_suspect(lockstep, frame):
    assert judge(lockstep, *stacks({2: frame}))[0] == []
    assert judge(lockstep, *stacks({2: frame, 5: "load (data.py:7)"}))[0] == [5]


def test_each_different_error_shows(lockstep):
    errors = {1: "ValueError: bad shape 3", 2: "ValueError: no label", 4: "ValueError: bad shape 17"}
    culprits, message = judge(lockstep, *(NEW.traceback(*error) for error in errors.items()), NEW.timeouts([0, 7]))
    assert culprits == [1, 2, 4]
    assert "ranks 1, 4 raised ValueError: bad shape" in message
    assert "rank 2 raised ValueError: no label" in message


def test_an_error_about_a_peers_gpu_is_a_victims(lockstep):
    victim = NEW.traceback(1, PEER_GPU)
    cause = NEW.traceback(3, "RuntimeError: CUDA error: uncorrectable ECC error encountered")
    assert judge(lockstep, victim, cause, NEW.launcher_stops(1, 4, 1), LATER.timeouts([0, 2]))[0] == [3]
    assert judge(lockstep, victim)[0] == []


def test_the_headline_names_only_a_call_that_all_share(lockstep):
    message = judge(lockstep, NEW.timeouts(but(8, 2, 5)), NEW.timeout(2, 9, "RECV", group=3, member=0))[1]
    assert "gave up waiting; rank 5" in message
    uneven = [NEW.timeout(rank, op="ALLTOALL_BASE", sizes=(64 + rank, 64)) for rank in range(4)]
    assert "all issued all_to_all, and" in judge(lockstep, *uneven)[1]


def test_the_launcher_shows_how_large_the_last_node_is(lockstep, tmp_path):
    logs = {0: NEW.timeouts(range(4)), 1: NEW.timeouts([4, 5, 6])}
    logs = {node: lines + LATER.launcher_stops(0, 4) for node, lines in logs.items()}
    logs[1] += ["  rank      : 4 (local_rank: 0)", "  exitcode  : -6 (pid: 4410)"]
    assert judge_files(lockstep, tmp_path, logs)[0] == [7]


def test_errors_of_the_store(lockstep):
    taken = "torch.distributed.DistNetworkError: The server socket has failed to listen on any local network address."
    assert judge(lockstep, NEW.traceback(0, taken))[0] == [0]
    few = "torch.distributed.DistStoreError: Timed out after 61 seconds waiting for clients. 3/4 clients joined."
    assert "3/4 clients joined" in judge(lockstep, NEW.traceback(0, few))[1]
    barrier = (
        "RuntimeError: Timed out initializing process group in store based barrier on rank: {}, for key: "
        "store_based_barrier_key:1 (world_size=4, worker_count=3, timeout=0:30:00)"
    )
    old = Job("2.0")
    assert judge(lockstep, *(old.traceback(rank, barrier.format(rank)) for rank in but(4, 2)))[0] == [2]
    assert judge(lockstep, *(old.traceback(rank, barrier.format(rank)) for rank in (0, 1)))[0] == []


def test_a_failed_node(lockstep):
    culprits, message = judge(lockstep, NEW.timeouts(but(24, *range(8, 16))), NODE_FAILURE)
    assert (culprits, "gpu-b failed" in message) == (list(range(8, 16)), True)
    assert lockstep.check("-", stdin=text_of(steps(1), NODE_FAILURE))["verdict"] == "fail"
    assert judge(lockstep, NEW.timeouts(but(16, 5)), NODE_FAILURE)[0] == [5]


def test_a_log_that_stops_is_suspect_but_a_missing_one_is_not(lockstep, tmp_path):
    logs = {0: NEW.timeouts(range(8)), 2: NEW.timeouts(range(16, 24))}
    assert judge_files(lockstep, tmp_path, logs)[0] == []
    culprits, message = judge_files(lockstep, tmp_path, {1: steps(2)})
    assert (culprits, "only suspected" in message) == (list(range(8, 16)), True)


def test_a_member_that_never_began_a_communicator(lockstep):
    line = (
        "n0:{0}:{0} [{1}] NCCL INFO ncclCommInitRank comm 0x5a{1}0 rank {1} nranks 4 cudaDev {1} nvmlDev {1} "
        "busId {1}b000 commId 0x77f1 - Init START"
    )
    assert judge(lockstep, [line.format(700 + rank, rank) for rank in but(4, 1)])[0] == [1]
    assert not lockstep.check("-", stdin=text_of([line.format(700 + rank, rank) for rank in range(4)]))["findings"]


def test_a_rank_that_loses_its_peers_after_their_timeouts(lockstep):
    assert judge(lockstep, NEW.timeouts(but(8, 0)), NEW.traceback(0, REMOTE))[0] == [0]
    assert judge(lockstep, NEW.traceback(0, REMOTE), NEW.timeouts(but(8, 0)))[0] == []


@pytest.mark.parametrize("strays", [[], [4], [6], [7], [5, 6]])
def test_a_member_that_waits_on_the_world_instead(lockstep, strays):
    members = [rank for rank in range(4, 8) if rank not in strays]
    group = [NEW.timeout(rank, 9001, group=2, member=rank - 4) for rank in members]
    assert judge(lockstep, *group, NEW.timeouts(but(16, *members)))[0] == (strays if len(strays) == 1 else [])
