"""`lockstep run` on synthetic CUDA profiles with the blemishes of real ones."""

import json

import pytest

from cuda_profiles import Config, ddp, pipeline

UNEVEN = Config(compute_scale={3: 1.3}, steps=4)


def edit_rank(folder, rank, edit):
    """Calls `edit` with the rank's complete events, in order of time."""
    for path in folder.iterdir():
        profile = json.loads(path.read_text())
        if profile["distributedInfo"]["rank"] == rank:
            events = sorted((e for e in profile["traceEvents"] if e["ph"] == "X"), key=lambda e: e["ts"])
            edit(events)
            path.write_text(json.dumps({**profile, "traceEvents": events}))
    return folder


def nccl_kernels(events):
    return [e for e in events if e["cat"] == "kernel" and e["name"].startswith("nccl")]


def drift(events):
    first = events[0]["ts"]
    for event in events:
        event["ts"] = round(event["ts"] + (event["ts"] - first) * 0.002, 3)


def move_gpu_clock(shift_us):
    def edit(events):
        for event in events:
            event["ts"] += shift_us * event["cat"].startswith(("kernel", "gpu_"))

    return edit


def add_timeless_kernel(events):
    events.append({"ph": "X", "cat": "kernel", "name": "lost", "ts": 0, "dur": 0, "args": {"stream": 7}})


def lose_a_kernel(events):
    events.remove(nccl_kernels(events)[5])


@pytest.mark.parametrize(
    "edit",
    [drift, move_gpu_clock(-700), add_timeless_kernel, lose_a_kernel],
    ids=["drift", "gpu-clock", "timeless-kernel", "lost-kernel"],
)
def test_a_blemish_on_one_rank_leaves_the_prediction(lockstep, tmp_path, edit):
    folder = ddp(UNEVEN).write(tmp_path)
    intact = lockstep.run(folder, "--set=comm_scale=2")
    blemished = lockstep.run(edit_rank(folder, 1, edit), "--set=comm_scale=2")
    assert blemished["step_us"] == pytest.approx(intact["step_us"], rel=0.03)
    assert blemished["stragglers"] == [3]


@pytest.mark.parametrize("index", [0, 7, -1])
def test_a_mismatch_is_found_wherever_it_is(lockstep, tmp_path, index):
    def double(events):
        nccl_kernels(events)[index]["args"]["In msg nelems"] *= 2

    finding = lockstep.check(edit_rank(ddp(UNEVEN).write(tmp_path), 1, double))["findings"][0]
    assert (finding["kind"], finding["culprits"]) == ("size-mismatch", [1])


def test_a_lost_kernel_is_neither_a_fault_nor_sound(lockstep, tmp_path):
    assert lockstep.check(edit_rank(ddp(UNEVEN).write(tmp_path), 1, lose_a_kernel))["verdict"] == "unknown"


def test_batches_meet_where_they_end_together(lockstep, tmp_path):
    def forget_peers(events):
        events[:] = [e for e in events if not e["name"].startswith(("nccl:", "c10d::", "record_param_comms"))]
        for kernel in nccl_kernels(events):
            kernel["args"]["Collective name"] = "coalesced"

    folder = pipeline(Config(world=2)).write(tmp_path)
    named = lockstep.run(folder, "--set=compute_scale@1=3")
    for rank in range(2):
        edit_rank(folder, rank, forget_peers)
    assert lockstep.run(folder, "--set=compute_scale@1=3")["step_us"] == pytest.approx(named["step_us"], rel=0.03)


def test_a_job_that_got_through_had_a_long_enough_timeout(lockstep, tmp_path):
    folder = ddp(Config(start_delay_us={0: 12 * 60 * 10**6})).write(tmp_path)
    assert lockstep.check(folder)["verdict"] == "ok"
    assert lockstep.check(folder, "--set=timeout=10min")["findings"][0]["culprits"] == [0]


def test_a_full_launch_queue_holds_the_host_back(lockstep, tmp_path):
    events = []
    for index in range(4000):
        common = {"ph": "X", "tid": 1, "ts": 1 + 10 * index, "args": {"correlation": index, "stream": 7}}
        events.append({**common, "cat": "cuda_runtime", "name": "cudaLaunchKernel", "dur": 2})
        events.append({**common, "cat": "kernel", "name": "gemm", "ts": 3 + 10 * index, "dur": 5})
    events.append({"ph": "X", "cat": "user_annotation", "name": "ProfilerStep#1", "tid": 1, "ts": 1, "dur": 40_000})
    answer = lockstep.run("-", "--set=compute_scale=20", stdin=json.dumps({"traceEvents": events}))
    assert answer["step_us"] == pytest.approx((4000 - 1024) * 100, rel=0.02)


def test_a_missing_rank_cannot_be_scaled(lockstep, tmp_path):
    folder = ddp(UNEVEN).write(tmp_path, missing=[2])
    assert "no profile of rank 2" in lockstep.refuse("run", folder, "--set=compute_scale@2=2")
