"""Profiles of Gloo on CPUs: real ones against real runs under other settings, and made-up ones for what is rare."""

import gzip
import json
from pathlib import Path

import pytest

PROFILES = Path(__file__).parents[1] / "data" / "profiles"
LINKS = (
    "version = 1\ngpu = cpu\ngpus_per_node = 1\ninter = tcp\nnics_per_node = 1\nnic_gbps = 0.4\nnic_efficiency = 1\n"
)
# The job of examples/profiles, really run with each setting: the median of 32 steps.
MEASURED_US = {
    "nic_gbps=0.2": 796_090,
    "nic_gbps=1": 441_110,
    "bucket_cap=8MiB": 595_720,
    "world=4": 642_460,
    "world=3 bucket_cap=25MiB": 829_636,
    "nic_gbps=0.25 bucket_cap=1MiB": 630_866,
}


@pytest.mark.parametrize("name", ["ddp_convnet", "slow_rank", "two_groups"])
def test_a_replay_that_keeps_the_hiccups_gives_each_recorded_step(lockstep, tmp_path, name):
    for path in (PROFILES / name).iterdir():
        profile = json.loads(gzip.decompress(path.read_bytes()))
        for number, event in enumerate(profile["traceEvents"]):
            if event["name"].startswith("aten::"):
                event["name"] += f"_{number}"
        (tmp_path / path.stem).write_text(json.dumps(profile))
    for rank in lockstep.run(tmp_path)["ranks"]:
        assert rank["steps_us"] == pytest.approx(rank["recorded"]["steps_us"], rel=0.01)
        assert rank["comm_us"] == pytest.approx(rank["recorded"]["comm_us"], rel=0.02)
    unchanged = lockstep.run(PROFILES / name)
    assert unchanged["step_us"] == pytest.approx(unchanged["recorded_step_us"], rel=0.01)
    assert lockstep.check(PROFILES / name)["verdict"] == "ok"


def test_curing_the_slow_rank_speeds_up_the_others(lockstep):
    before = lockstep.run(PROFILES / "slow_rank")
    after = lockstep.run(PROFILES / "slow_rank", "--set", "cpu_scale@1=0.15")
    assert before["stragglers"] == [1]
    assert sum(after["ranks"][0]["steps_us"]) < 0.4 * sum(before["ranks"][0]["steps_us"])


def test_a_slower_rank_is_predicted_as_it_was_measured(lockstep):
    measured_us = 662_434  # Only rank 1's layers were 1.5 times as long, and not its other work.
    answer = lockstep.run("examples/profiles", "--set", "cpu_scale@1=1.5")
    assert answer["step_us"] == pytest.approx(measured_us, rel=0.04)
    assert answer["stragglers"] == [1]


@pytest.mark.parametrize("settings", MEASURED_US)
def test_other_links_buckets_and_worlds_are_predicted_as_they_were_measured(lockstep, tmp_path, settings):
    (tmp_path / "links.ini").write_text(LINKS)
    flags = [f"--set={setting}" for setting in settings.split()]
    answer = lockstep.run("examples/profiles", f"--cluster={tmp_path / 'links.ini'}", *flags)
    assert answer["step_us"] == pytest.approx(MEASURED_US[settings], rel=0.02)


def write_ddp(folder, *, copies=True, noted_late_us=0, hiccups_us=(0, 0, 0, 0)):
    """Each step computes for 100 ms, reduces one bucket for 50 ms, and takes about 3 ms more."""
    tensor = {"Input Dims": [[1000]], "Input type": ["float"]}
    for rank in range(2):
        events = []

        def add(name, start, duration, tid=1, events=events):
            category = "user_annotation" if name.startswith(("Profiler", "gloo", "Optimizer")) else "cpu_op"
            event = {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": tid, "args": tensor}
            events.append({**event, "ts": start, "dur": duration})
            return start + duration

        now = 1000
        for step, hiccup in enumerate(hiccups_us):
            begin = now
            now = add("DistributedDataParallel.forward", now + 1, 98_000)
            now = add("aten::fill_", now + 1, 1900 + hiccup)
            add("torch::autograd::AccumulateGrad", now + 2, 10)
            add("c10d::allreduce_", now + 20, 50)
            now = add("autograd::engine::evaluate_function: torch::autograd::AccumulateGrad", now + 1, 97)
            add("gloo:all_reduce", now, 50_000 + noted_late_us * rank, tid=2)
            now = add("aten::as_strided", now + 50_010, 10)
            if copies:
                now = add("torch.distributed.ddp.reducer::copy_bucket_to_grad", now + 5, 100)
            now = add("Optimizer.step#SGD.step", now + 5, 2860)
            now = add(f"ProfilerStep#{step}", begin, now + 10 - begin)
        header = {"distributedInfo": {"backend": "gloo", "rank": rank, "world_size": 2}}
        (folder / f"rank{rank}.json").write_text(json.dumps({**header, "traceEvents": events}))
    return folder


@pytest.mark.parametrize("copies", [True, False], ids=["copies", "bucket-view"])
@pytest.mark.parametrize("noted_late_us", [0, 15, 80, 1000, 4000])
def test_the_wait_for_a_bucket_is_not_taken_for_compute(lockstep, tmp_path, copies, noted_late_us):
    answer = lockstep.run(write_ddp(tmp_path, copies=copies, noted_late_us=noted_late_us), "--set=comm_scale=0.1")
    assert answer["step_us"] == pytest.approx(108_000, rel=0.002)


@pytest.mark.parametrize(
    ("hiccups_us", "dropped_us"),
    [
        ((0, 20_000, 0, 9000), 29_000),
        ((0, 3000, 0, 0), 0),
        ((0, 300_000, 0, 0), 0),
        ((9000, 9000, 9000, 0), 0),
        ((0, 20_000), 0),
    ],
    ids=["some", "too-little", "too-much", "the-usual-time", "too-few-steps"],
)
def test_only_moderate_hiccups_are_left_out(lockstep, tmp_path, hiccups_us, dropped_us):
    answer = lockstep.run(write_ddp(tmp_path, hiccups_us=hiccups_us))
    rank = answer["ranks"][0]
    assert sum(rank["recorded"]["steps_us"]) - sum(rank["steps_us"]) == pytest.approx(dropped_us, abs=1)
    assert any("usual time" in note for note in answer["notes"]) == (dropped_us > 0)
