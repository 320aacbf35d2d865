"""Dumps and profiles of real PyTorch runs on Gloo."""

import json
from pathlib import Path

import pytest

DATA = Path(__file__).parents[1] / "data"
ANSWERS = json.loads((DATA / "gloo" / "answers.json").read_text())


@pytest.mark.parametrize("name", ANSWERS)
def test_dumps(lockstep, name):
    truth = ANSWERS[name]
    answer = lockstep.check(DATA / "gloo" / name)
    blamed = sorted({rank for finding in answer["findings"] for rank in finding["culprits"]})
    if "may_blame" in truth:
        assert set(blamed) <= set(truth["may_blame"])
        assert answer["verdict"] != "ok" or truth["outcome"] != "hung"
    elif truth["outcome"] == "completed":
        assert answer["verdict"] == ("unknown" if truth.get("different_moments") else "ok")
    else:
        finding = answer["findings"][0]
        # Gloo retires what failed, so the dumps of a crash may also be those of a sound job.
        assert answer["verdict"] in (("fail", "unknown") if truth["outcome"] == "crashed" else ("fail",))
        assert (finding["kind"], blamed) == (truth["kind"], truth["culprits"])
        if "site" in truth:
            assert truth["site"] in [f"{Path(site['file']).name}:{site['line']}" for site in finding["sites"]]
    if answer["verdict"] == "unknown":
        assert answer["reason"]
        assert answer["collect"]


def test_swapped_calls_of_one_shape_get_a_hint(lockstep):
    notes = lockstep.check(DATA / "gloo" / "parallel_heads_same_width")["notes"]
    assert any("rank 1 came from parallel_heads_same_width.py:24" in note for note in notes)


@pytest.mark.parametrize("name", ["ddp_convnet", "slow_rank", "two_groups"])
def test_profile_replays(lockstep, name):
    answer = lockstep.run(DATA / "profiles" / name)
    for rank in answer["ranks"]:
        assert rank["steps_us"] == pytest.approx(rank["recorded"]["steps_us"], rel=0.01)
        assert rank["comm_us"] == pytest.approx(rank["recorded"]["comm_us"], rel=0.02)
    assert lockstep.check(DATA / "profiles" / name)["verdict"] == "ok"


def test_curing_the_slow_rank_speeds_up_the_others(lockstep):
    before = lockstep.run(DATA / "profiles" / "slow_rank")
    after = lockstep.run(DATA / "profiles" / "slow_rank", "--set", "cpu_scale@1=0.15")
    assert before["stragglers"] == [1]
    assert sum(after["ranks"][0]["steps_us"]) < 0.4 * sum(before["ranks"][0]["steps_us"])


def test_a_slower_rank_is_predicted_as_it_was_measured(lockstep):
    measured_us = 662_434  # The median of 32 real steps of that job with rank 1's layers 1.5 times as long.
    answer = lockstep.run("examples/profiles", "--set", "cpu_scale@1=1.5")
    assert answer["step_us"] == pytest.approx(measured_us, rel=0.06)
    assert answer["stragglers"] == [1]
