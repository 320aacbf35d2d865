"""Schedules whose answers follow from the rules."""

from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "data" / "schedules"
QUESTIONS = (FOLDER / "answers.txt").read_text().splitlines()


def assert_key(answer, key, value):
    finding = (answer["findings"] or [{}])[0]
    if key == "kind":
        assert finding["kind"] == value
    elif key == "culprits":
        assert (",".join(map(str, finding["culprits"])) or "none") == value
    elif key == "line":
        assert {site["line"] for site in finding["sites"]} & set(map(int, value.split("|")))
    elif key == "stragglers":
        assert answer[key][0] == int(value)
    elif key == "probability":
        assert answer[key] == pytest.approx(float(value), rel=0.1 if "samples" in answer else 1e-3)
    elif key.endswith("_us"):
        rank, _, figure = key.rpartition(".")
        assert (answer["ranks"][int(rank)] if rank else answer)[figure] == pytest.approx(float(value), abs=0.5), key
    else:
        assert str(answer[key]).lower() == value


@pytest.mark.parametrize("question", QUESTIONS, ids=[question.split(" ->")[0] for question in QUESTIONS])
def test_answer(lockstep, question):
    (name, command, *settings), expected = (half.split() for half in question.split("->"))
    answer = lockstep.ask(command, FOLDER / f"{name}.sched", *(f"--set={setting}" for setting in settings))
    for pair in expected:
        assert_key(answer, *pair.split("="))
