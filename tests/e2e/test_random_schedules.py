"""The program against a slow, obvious reference, on random schedules.

LOCKSTEP_RANDOM_SCHEDULES sets how many. A test's parameter is its seed, and a failure shows the schedule.
"""

import os
import re
from collections import Counter
from functools import cache

import pytest

import oracle
from oracle.syntax import walk

SEEDS = range(int(os.environ.get("LOCKSTEP_RANDOM_SCHEDULES", "120")))
RACES = {"race", "use-after-free"}
HAZARDS = {*RACES, "order"}

case = cache(oracle.case)


def kinds(answer):
    return {finding["kind"] for finding in answer["findings"]}


def lines(finding):
    return frozenset(site["line"] for site in finding["sites"])


def verbs(schedule):
    return {s.verb for s in walk(schedule.program)}


def assert_hazards(answer, expected):
    """Each that is reported is real. A search ends at the first run that races, so it need not report them all."""
    for finding in answer["findings"]:
        if finding["kind"] in HAZARDS:
            assert (finding["kind"], lines(finding) if finding["kind"] in RACES else frozenset()) in expected.hazards
    for family in (RACES, {"order"}):
        if any(kind in family for kind, _ in expected.sole_hazards):
            assert kinds(answer) & family


def assert_probability(answer, expected):
    if expected.surely_stuck == expected.possibly_stuck and not kinds(answer) & HAZARDS:
        assert answer["probability"] == pytest.approx(float(expected.surely_stuck), rel=1e-5)
    else:
        assert answer["probability"] is None


def assert_witnesses_replay(lockstep, text, answer):
    for witness in {finding["witness"] for finding in answer["findings"]}:
        replay = lockstep.run("-", "--witness", witness, stdin=text)
        shown = {(finding["kind"], lines(finding)) for finding in replay["findings"]}
        assert {(f["kind"], lines(f)) for f in answer["findings"] if f["witness"] == witness} <= shown


def unusual_draws(witness):
    ranks = re.findall(r"(?:all|(\d+)(?:-(\d+))?):line", witness)
    return sum(int(last) - int(first) + 1 if last else 1 for first, last in ranks)


@pytest.mark.parametrize("seed", SEEDS)
def test_check_agrees_with_the_oracle(lockstep, seed):
    schedule, expected = case(seed)
    text = schedule.text()
    print(text)  # pytest shows this on any failure

    answer = lockstep.check("-", "--no-fixes", stdin=text)

    assert (answer["verdict"], answer["exhaustive"]) == (expected.verdict, True), answer
    assert bool(kinds(answer) - HAZARDS) == bool(expected.possibly_stuck)
    if expected.verdict == "ok":
        assert lockstep.run("-", "--seed", seed, stdin=text)["verdict"] == "ok"
    if expected.verdict != "may-fail":
        return
    assert_hazards(answer, expected)
    assert_probability(answer, expected)
    assert_witnesses_replay(lockstep, text, answer)
    if expected.surely_stuck and "thread" not in verbs(schedule):
        assert unusual_draws(answer["findings"][0]["witness"]) == min(expected.deviations)


@pytest.mark.parametrize("seed", SEEDS[::24])
def test_the_same_input_gives_the_same_bytes(lockstep, seed):
    text = case(seed + 1)[0].text()
    for args in (["check", "-"], ["run", "-"]):
        first, second = lockstep(*args, stdin=text), lockstep(*args, stdin=text)
        assert first.returncode in (0, 1), first.stderr
        assert (first.returncode, first.stdout, first.stderr) == (second.returncode, second.stdout, second.stderr)


def test_the_oracles_one_shortcut_loses_nothing():
    compared = 0
    for seed in range(0, 120, 4):
        schedule, expected = case(seed)
        try:
            assert oracle.decide(schedule, oracle.MOST_STATES, shortcut=False) == expected, schedule.text()
            compared += 1
        except oracle.TooLarge:
            continue
    assert compared > 10


def test_every_verdict_and_every_feature_is_common():
    # Agreement would prove little if a change to the generators made nearly every schedule fail, or trivial.
    seen = Counter()
    for schedule, expected in map(case, range(120)):
        seen.update({expected.verdict, *verbs(schedule), *(kind for kind, _ in expected.hazards)})
        seen["odds"] += 0 < expected.surely_stuck == expected.possibly_stuck < 1
    assert min(seen[verdict] for verdict in ("ok", "may-fail", "fail")) >= 18, seen
    assert min(seen[feature] for feature in ("thread", "lock", "maybe", "any_order", "odds", *HAZARDS)) >= 3, seen
