"""Other buckets, worlds and networks for a recording, against jobs that were really run that way."""

import json
from dataclasses import replace
from statistics import median

import pytest

from cuda_profiles import Config, ddp, pipeline, wrapped_ddp

MIB = 1 << 20
STEADY = Config(jitter=0)
# As the model job's: the cost of a transfer is its bytes alone.
RING = """version = 1
gpu = A100
gpus_per_node = 1
nics_per_node = 1
nic_gbps = 80
nic_efficiency = 1
nic_latency = 0us
nic_ramp = 0.001
nccl_algo = Ring
nccl_proto = Simple
"""


@pytest.fixture
def ring(tmp_path_factory):
    path = tmp_path_factory.mktemp("cluster") / "ring.ini"
    path.write_text(RING)
    return f"--cluster={path}"


def true_step(config):
    return median(step for truth in wrapped_ddp(config).figures() for step in truth.steps_us)


def notes(answer):
    return " ".join(answer["notes"])


@pytest.mark.parametrize("cap_mib", [1, 8, 100])
@pytest.mark.parametrize(
    "config",
    [STEADY, replace(STEADY, layout="rocm"), replace(STEADY, bucket_view=True), Config(compute_scale={3: 1.3})],
    ids=["cuda", "rocm", "bucket-view", "straggler"],
)
def test_other_buckets(lockstep, tmp_path, ring, config, cap_mib):
    truth = true_step(replace(config, bucket_cap=cap_mib * MIB))
    assert abs(truth / true_step(config) - 1) > 0.04
    answer = lockstep.run(wrapped_ddp(config).write(tmp_path), ring, f"--set=bucket_cap={cap_mib}MiB")
    assert answer["step_us"] == pytest.approx(truth, rel=0.025)
    assert "estimated" not in notes(answer)


def test_the_recorded_cap_changes_nothing(lockstep, tmp_path):
    folder = wrapped_ddp(STEADY).write(tmp_path)
    same = lockstep.run(folder, "--set=bucket_cap=25MiB")
    assert same["step_us"] == pytest.approx(lockstep.run(folder)["step_us"], rel=0.005)


def test_without_shapes_the_sizes_are_estimated(lockstep, tmp_path, ring):
    folder = wrapped_ddp(replace(STEADY, shapes=False)).write(tmp_path)
    answer = lockstep.run(folder, ring, "--set=bucket_cap=100MiB")
    assert answer["step_us"] == pytest.approx(true_step(replace(STEADY, bucket_cap=100 * MIB)), rel=0.025)
    assert "record_shapes=True" in notes(answer)


def test_a_pass_that_one_rank_shows_only_in_part_keeps_its_buckets(lockstep, tmp_path, ring):
    folder = wrapped_ddp(replace(STEADY, steps=5)).write(tmp_path)
    path = sorted(folder.iterdir())[1]
    profile = json.loads(path.read_text())
    profile["traceEvents"].remove([e for e in profile["traceEvents"] if e["name"].startswith("ncclDev")][4])
    path.write_text(json.dumps(profile))
    answer = lockstep.run(folder, ring, "--set=bucket_cap=100MiB")
    assert answer["step_us"] == pytest.approx(true_step(replace(STEADY, bucket_cap=100 * MIB)), rel=0.025)
    assert "of the ranks' 20 backward passes keep their buckets" in notes(answer)


def test_buckets_need_ddp(lockstep, tmp_path):
    assert "nothing to regroup" in lockstep.refuse("run", ddp(STEADY).write(tmp_path), "--set=bucket_cap=1MiB")


@pytest.mark.parametrize(("recorded", "world"), [(2, 8), (4, 7), (4, 2), (4, 1), (1, 4)])
def test_another_world(lockstep, tmp_path, ring, recorded, world):
    folder = wrapped_ddp(replace(STEADY, world=recorded)).write(tmp_path)
    answer = lockstep.run(folder, ring, f"--set=world={world}")
    assert answer["step_us"] == pytest.approx(true_step(replace(STEADY, world=world)), rel=0.04)
    assert [row["rank"] for row in answer["ranks"]] == list(range(world))
    assert [row["rank"] for row in answer["ranks"] if "recorded" in row] == list(range(min(recorded, world)))


def test_one_rank_of_many_is_scaled_by_its_true_group(lockstep, tmp_path, ring):
    folder = wrapped_ddp(STEADY).write(tmp_path, missing=[0, 2, 3])
    answer = lockstep.run(folder, ring, "--set=world=8", "--set=nic_gbps=40", "--set=bucket_cap=8MiB")
    truth = true_step(replace(STEADY, world=8, comm_scale=2, bucket_cap=8 * MIB))
    assert answer["step_us"] == pytest.approx(truth, rel=0.04)
    assert "include waiting" in notes(answer)


def test_copies_take_turns_and_can_be_scaled(lockstep, tmp_path):
    folder = wrapped_ddp(replace(STEADY, world=2, compute_scale={1: 2})).write(tmp_path)
    answer = lockstep.run(folder, "--set=world=5", "--set=compute_scale@4=3")
    compute = [row["compute_us"] for row in answer["ranks"]]
    assert compute == pytest.approx([compute[0] * scale for scale in (1, 2, 1, 2, 3)], rel=0.001)
    assert answer["stragglers"] == [4]


def test_a_pipeline_is_repeated_and_never_split(lockstep, tmp_path):
    folder = pipeline(Config(world=2)).write(tmp_path)
    assert lockstep.run(folder, "--set=world=6")["step_us"] == pytest.approx(lockstep.run(folder)["step_us"], rel=0.01)
    assert "would split ranks" in lockstep.refuse("run", folder, "--set=world=3")


@pytest.mark.parametrize("setting", ["nic_gbps=160", "compression=fp16", "compression=2"])
def test_half_the_transfer_time(lockstep, tmp_path, ring, setting):
    answer = lockstep.run(wrapped_ddp(STEADY).write(tmp_path), ring, "--set", setting)
    assert answer["step_us"] == pytest.approx(true_step(replace(STEADY, comm_scale=0.5)), rel=0.02)
    assert answer["cost_basis"] == "uncalibrated"


def test_naming_the_cluster_changes_nothing(lockstep, tmp_path):
    folder = wrapped_ddp(STEADY).write(tmp_path)
    named = lockstep.run(folder, "--cluster=h100")
    assert (named["step_us"], named["cost_basis"]) == (lockstep.run(folder)["step_us"], None)


def test_a_model_that_is_far_from_the_recording_is_doubted(lockstep):
    answer = lockstep.run("examples/profiles", "--set=world=4")
    assert "--recorded-on" in notes(answer)
    assert "Do not trust" in notes(answer)


def test_a_world_past_the_limit_is_refused(lockstep):
    assert "which is the limit" in lockstep.refuse("run", "examples/profiles", "--set=world=1000000")
