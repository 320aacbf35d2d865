"""`lockstep run` on profiles written by an independent model, which knows the truth under every setting."""

import json
import random
from dataclasses import replace
from functools import partial
from statistics import median

import pytest

from cuda_profiles import LAYOUTS, TIMESTAMPS, Config, ddp, pipeline

FIGURES = ("gpu_span_us", "compute_us", "comm_us", "overlapped_comm_us", "exposed_comm_us", "wait_us")
REPLAY, PREDICTION = 0.01, 0.03
SETTINGS = ("comm_scale=4", "compute_scale=0.5", "cpu_scale=2", "compute_scale@1=3")

# A slow rank makes most recorded NCCL time waiting, which a replay must not mistake for transfer.
UNEVEN = Config(compute_scale={3: 1.3})
# Hosts whose clocks are off by less than a collective, by about a step, and by enough to change the base time.
OFFSETS = {1: 300, 2: -2_500_000, 3: 16_000}
PIPELINES = {"rendezvous": pipeline, "buffered": partial(pipeline, buffered=True)}


def under(config, setting):
    """The same job, really run under a `--set`."""
    key, value = setting.split("=")
    key, _, only = key.partition("@")
    if key == "comm_scale":
        return replace(config, comm_scale=config.comm_scale * float(value))
    scales = dict(getattr(config, key))
    for rank in [int(only)] if only else range(config.world):
        scales[rank] = scales.get(rank, 1) * float(value)
    return replace(config, **{key: scales})


def by_rank(result):
    return {row["rank"]: row for row in result["ranks"]}


def step_us(run):
    return median(step for truth in run.figures() for step in truth.steps_us)


def assert_recorded(result, run, ranks=None, keys=FIGURES):
    for rank in ranks or range(run.config.world):
        recorded, truth = by_rank(result)[rank]["recorded"], run.figures()[rank]
        for key in (*keys, "steps_us"):
            assert recorded[key] == pytest.approx(getattr(truth, key), abs=1), f"recorded {key} of rank {rank}"


def assert_simulated(result, run, tolerance):
    assert (result["verdict"], result["world"]) == ("ok", run.config.world)
    assert result["step_us"] == pytest.approx(step_us(run), rel=tolerance)
    assert result["total_us"] == pytest.approx(run.total_us(), rel=tolerance)
    for rank, truth in enumerate(run.figures()):
        # A figure near zero has no useful relative error, so it is judged as if it were a tenth of the span.
        floor = tolerance * truth.gpu_span_us / 10
        for key in (*FIGURES, "steps_us"):
            expected = pytest.approx(getattr(truth, key), rel=tolerance, abs=floor)
            assert by_rank(result)[rank][key] == expected, f"simulated {key} of rank {rank}"


def assert_replays(lockstep, folder, run):
    result = lockstep.run(run.write(folder))
    assert_recorded(result, run)
    assert_simulated(result, run, REPLAY)
    return result


def assert_predicts(lockstep, folder, job, config, setting):
    baseline = job(config)
    result = lockstep.run(baseline.write(folder), "--set", setting)
    assert_simulated(result, job(under(config, setting)), PREDICTION)
    assert_recorded(result, baseline)  # what was measured does not move
    return result


# Replay


@pytest.mark.parametrize("timestamps", TIMESTAMPS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_replay(lockstep, tmp_path, layout, timestamps):
    assert_replays(lockstep, tmp_path, ddp(replace(UNEVEN, layout=layout, timestamps=timestamps)))


@pytest.mark.parametrize(
    "config",
    [
        Config(gzip=True),
        Config(world=8, jitter=0.3, seed=7),
        Config(sync="stream", comm_scale=4),
        Config(sync="none"),
        Config(cpu_scale={0: 3, 1: 3, 2: 3, 3: 3}),
        Config(start_delay_us={1: 4000, 2: 900}),
    ],
    ids=["gzip", "noisy", "network-bound", "host-runs-ahead", "host-bound", "late-starters"],
)
def test_replay_of_other_jobs(lockstep, tmp_path, config):
    assert_replays(lockstep, tmp_path, ddp(config))


@pytest.mark.parametrize("messages", PIPELINES)
@pytest.mark.parametrize("layout", ["cuda", "old-cuda"])
def test_replay_of_a_pipeline(lockstep, tmp_path, layout, messages):
    assert_replays(lockstep, tmp_path, PIPELINES[messages](Config(world=2, layout=layout)))


# Prediction


@pytest.mark.parametrize("setting", SETTINGS)
def test_each_setting_moves_the_truth(setting):
    # Otherwise, repeating the recording would pass for a prediction.
    assert abs(step_us(ddp(under(UNEVEN, setting))) / step_us(ddp(UNEVEN)) - 1) > 3 * PREDICTION


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_prediction(lockstep, tmp_path, layout, setting):
    assert_predicts(lockstep, tmp_path, ddp, replace(UNEVEN, layout=layout), setting)


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("sync", ["stream", "none"])
def test_prediction_with_other_host_syncs(lockstep, tmp_path, sync, setting):
    assert_predicts(lockstep, tmp_path, ddp, Config(sync=sync), setting)


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("messages", PIPELINES)
def test_prediction_for_a_pipeline(lockstep, tmp_path, messages, setting):
    assert_predicts(lockstep, tmp_path, PIPELINES[messages], Config(world=2), setting)


def test_prediction_from_a_host_bound_recording(lockstep, tmp_path):
    # The GPU is mostly idle here. Its gaps are the host's doing, and must close once communication dominates.
    config = Config(cpu_scale=dict.fromkeys(range(4), 4), comm_scale=0.25, jitter=0)
    assert_predicts(lockstep, tmp_path, ddp, config, "comm_scale=40")


def test_cpu_scale_stretches_the_delay_before_the_first_event(lockstep, tmp_path):
    assert_predicts(lockstep, tmp_path, ddp, Config(start_delay_us={2: 6000}), "cpu_scale=2")


# Stragglers


@pytest.mark.parametrize(
    ("config", "stragglers"),
    [(Config(jitter=0), []), (Config(compute_scale={2: 1.5}), [2]), (Config(cpu_scale={1: 3}), [1])],
    ids=["none", "slow-gpu", "slow-host"],
)
def test_stragglers(lockstep, tmp_path, config, stragglers):
    assert lockstep.run(ddp(config).write(tmp_path))["stragglers"] == stragglers


def test_slowing_a_rank_makes_it_the_straggler(lockstep, tmp_path):
    assert lockstep.run(ddp(UNEVEN).write(tmp_path), "--set", "compute_scale@1=3")["stragglers"] == [1]


def test_curing_the_straggler_removes_the_waiting(lockstep, tmp_path):
    assert_predicts(lockstep, tmp_path, ddp, Config(compute_scale={2: 2}), "compute_scale@2=0.5")


# Imperfect recordings


@pytest.mark.parametrize("timestamps", TIMESTAMPS)
def test_clock_offsets_change_nothing(lockstep, tmp_path, timestamps):
    run = ddp(replace(UNEVEN, clock_offset_us=OFFSETS, timestamps=timestamps))
    assert assert_replays(lockstep, tmp_path, run)["stragglers"] == [3]


def test_prediction_with_clock_offsets(lockstep, tmp_path):
    assert_predicts(lockstep, tmp_path, ddp, replace(UNEVEN, clock_offset_us=OFFSETS), "compute_scale@1=3")


@pytest.mark.parametrize("offsets", [{}, OFFSETS], ids=["one-clock", "clock-offsets"])
@pytest.mark.parametrize("layout", ["cuda", "old-cuda"])
def test_ragged_windows_change_nothing(lockstep, tmp_path, layout, offsets):
    # Every step issues the same collectives, so pairing each rank's k-th kernels looks right and is a step out.
    run = ddp(replace(UNEVEN, steps=4, first_step={1: 1}, layout=layout, clock_offset_us=offsets))
    assert assert_replays(lockstep, tmp_path, run)["stragglers"] == [3]


def test_prediction_with_ragged_windows(lockstep, tmp_path):
    config = replace(UNEVEN, steps=5, first_step={1: 1})
    result = lockstep.run(ddp(config).write(tmp_path), "--set", "comm_scale=4")
    # The late rank's absence counts as host time and does not scale, which distorts its first step but not the median.
    assert result["step_us"] == pytest.approx(step_us(ddp(under(config, "comm_scale=4"))), rel=PREDICTION)


@pytest.mark.parametrize("present", [[0, 1, 2], [2]], ids=str)
def test_missing_ranks_are_noted(lockstep, tmp_path, present):
    run = ddp(UNEVEN)
    result = lockstep.run(run.write(tmp_path, missing=[rank for rank in range(4) if rank not in present]))
    assert result["world"] == 4
    assert isinstance(result["notes"], list)
    assert result["notes"]
    assert all(isinstance(note, str) and note for note in result["notes"])
    # Without the straggler's file, waiting cannot be told from transfer. The rest can still be measured and replayed.
    assert_recorded(result, run, present, [key for key in FIGURES if key != "wait_us"])
    assert result["step_us"] == pytest.approx(step_us(run), rel=REPLAY)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_arguments_that_are_passed_over_do_not_matter(lockstep, tmp_path, layout):
    """They are passed over only where they follow the event's name and category."""
    folder = ddp(replace(UNEVEN, layout=layout)).write(tmp_path)
    expected = lockstep.run(folder)
    rng = random.Random(layout)
    for path in folder.iterdir():
        profile = json.loads(path.read_text(), parse_float=str)
        shuffled = [dict(rng.sample(list(event.items()), len(event))) for event in profile["traceEvents"]]
        profile["traceEvents"] = [{"args": {}, **event} for event in shuffled]
        path.write_text(json.dumps(profile))
    assert lockstep.run(folder) == expected
