"""Programs with one planted fault, on the line marked FAULT, or with none."""

import ast
from pathlib import Path

import pytest

PROGRAMS = {
    path.stem: path for path in sorted((Path(__file__).parent / "corpus").glob("*.py")) if path.stem != "common"
}
# Nothing but their stacks shows that two tensors of one shape were swapped.
HINTED = "parallel_heads_same_width"
KILLED = "rank_dies"


def case_of(name):
    return ast.literal_eval(PROGRAMS[name].read_text().split("CASE = ")[1])


def fault_of(name):
    lines = PROGRAMS[name].read_text().splitlines()
    return f"{name}.py:{next(number for number, line in enumerate(lines, 1) if '# FAULT' in line)}"


@pytest.mark.parametrize("name", [name for name in PROGRAMS if case_of(name)["kind"] == "none"])
def test_a_sound_program_raises_no_alarm(lockstep, record, name):
    recording = record(PROGRAMS[name], case_of(name)["world"])
    answer = lockstep.check(recording.folder)
    assert not any(recording.statuses)
    assert (answer["verdict"], answer["findings"], answer["notes"]) == ("ok", [], [])


@pytest.mark.parametrize("name", [name for name in PROGRAMS if case_of(name)["kind"] != "none" and name != HINTED])
def test_the_fault_and_its_line_are_named(lockstep, record, name):
    case = case_of(name)
    answer = lockstep.check(record(PROGRAMS[name], case["world"], hangs=True).folder)
    (finding,) = answer["findings"]
    assert (answer["verdict"], finding["kind"]) == ("fail", case["kind"])
    # Gloo aborts as soon as two ranks disagree on a size, and a majority may not have come by then.
    tie = case["kind"] == "size-mismatch" and len(finding["waiting"]) == 2
    assert finding["culprits"] == ([] if tie else case["culprits"])
    if name != KILLED:
        assert fault_of(name) in [f"{Path(site['file']).name}:{site['line']}" for site in finding["sites"]]


def test_swapped_tensors_of_one_shape_get_a_hint(lockstep, record):
    (note,) = lockstep.check(record(PROGRAMS[HINTED], case_of(HINTED)["world"]).folder)["notes"]
    assert f"rank 1 came from {fault_of(HINTED)}" in note
