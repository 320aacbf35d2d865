"""Dumps of real PyTorch runs on Gloo."""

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
