"""Probabilities of failing, against those worked out on paper."""

from math import comb, prod

import pytest

# Too little for the search to settle the odds, and enough to sample them.
SAMPLED = ("--no-fixes", "--budget", "0.02")


def skipped_steps(world, steps, chance):
    """A schedule and its odds. It gets through only if all ranks skip equally many steps. No two ranks are alike."""
    skip = f"maybe ({chance:.12f} * (1 + rank / {world}.0)) {{ cpu 1ms }} else {{ all_reduce 1MiB }}"
    chances = [chance * (1 + rank / world) for rank in range(world)]
    alike = sum(prod(comb(steps, k) * p**k * (1 - p) ** (steps - k) for p in chances) for k in range(steps + 1))
    return f"world {world}\nrepeat {steps} {{ {skip} }}\nbarrier", 1 - alike


def slow_ranks(condition, duration):
    return f"world 4\nset timeout=60s\nbarrier\nif {condition} {{ {duration} }}\nbarrier"


def assert_replays(lockstep, text, answer):
    finding = answer["findings"][0]
    assert lockstep.run("-", "--witness", finding["witness"], stdin=text)["findings"][0]["kind"] == finding["kind"]


@pytest.mark.parametrize("chance", [0.3, 0.001, 1e-9])
def test_small_searches_give_exact_odds(lockstep, chance):
    text, odds = skipped_steps(3, 4, chance)
    answer = lockstep.check("-", stdin=text)
    assert "samples" not in answer
    assert answer["probability"] == pytest.approx(odds, rel=1e-5)
    assert answer["one_run_in"] == pytest.approx(1 / odds, rel=1e-5)


@pytest.mark.parametrize("chance", [0.01, 0.001])
def test_sampled_odds_are_within_a_tenth(lockstep, chance):
    text, odds = skipped_steps(12, 6, chance)
    answer = lockstep.check("-", *SAMPLED, stdin=text)
    low, high = answer["probability_interval"]
    assert answer["probability"] == pytest.approx(odds, rel=0.1)
    assert 0.88 * answer["probability"] < low < answer["probability"] < high < 1.12 * answer["probability"]


def test_a_failure_too_rare_to_sample_is_found_and_weighed(lockstep):
    text, odds = skipped_steps(64, 3, 1e-9)
    answer = lockstep.check("-", *SAMPLED, stdin=text)
    assert (answer["verdict"], answer["exhaustive"]) == ("may-fail", False)
    assert answer["probability"] == pytest.approx(odds, rel=0.1)
    assert_replays(lockstep, text, answer)


@pytest.mark.parametrize(
    ("condition", "duration", "odds"),
    [
        ("rank == 0", "cpu 30s..70s", 1 / 4),
        ("rank < 2", "cpu 0s..100s", 1 - 0.6**2),
        ("rank == 0", "cpu 0s..40s; cpu 0s..40s", 1 / 8),
        ("rank == 3", "maybe 0.5 { cpu 30s..70s }", 1 / 8),
        ("rank == 3", "maybe 0.000001 { cpu 2min }", 1e-6),
        ("rank >= 0", "maybe 0.2 same { if rank == 2 { cpu 2min } }", 0.2),
    ],
)
def test_odds_of_a_timeout(lockstep, condition, duration, odds):
    text = slow_ranks(condition, duration)
    answer = lockstep.check("-", "--no-fixes", "--budget=0.04", stdin=text)
    assert (answer["verdict"], answer["findings"][0]["kind"]) == ("may-fail", "timeout")
    assert answer["probability"] == pytest.approx(odds, rel=0.1)
    assert_replays(lockstep, text, answer)


def test_intervals_mostly_hold_the_true_odds(lockstep):
    text = "world 2\nset timeout=60s init=warm\nif rank == 0 { cpu 0s..240s }\nbarrier"
    answers = [lockstep.check("-", "--no-fixes", "--budget=0.001", "--seed", seed, stdin=text) for seed in range(20)]
    intervals = [answer["probability_interval"] for answer in answers]
    assert len(set(map(tuple, intervals))) > 10
    assert sum(low <= 0.75 <= high for low, high in intervals) >= 17


@pytest.mark.parametrize(("duration", "verdict"), [("cpu 10s..59s", "ok"), ("cpu 61s..70s", "fail")])
def test_a_timeout_that_no_draw_changes_is_certain(lockstep, duration, verdict):
    assert lockstep.check("-", stdin=slow_ranks("rank == 0", duration))["verdict"] == verdict


def test_a_timeout_at_the_very_end_of_a_range_is_found(lockstep):
    text = slow_ranks("rank == 0", "cpu 0s..60.0001s")
    answer = lockstep.check("-", "--budget", "0.005", stdin=text)
    assert answer["verdict"] == "may-fail"
    assert answer["probability_interval"][0] <= 1.7e-6 <= answer["probability_interval"][1]
    assert_replays(lockstep, text, answer)


BOTH_SEND_FIRST = "send 4 to=(1 - rank); recv 4 from=(1 - rank)"


@pytest.mark.parametrize(
    ("program", "note"),
    [
        (f"maybe 0.25 same {{ {BOTH_SEND_FIRST} }}", "unlucky way, a run fails with probability 0.25"),
        (f"maybe 0.5 {{ barrier }}; {BOTH_SEND_FIRST}", "alone makes a run fail with probability 0.5"),
        ("compute 1ms writes=x; compute 1ms stream=s reads=x; maybe 0.5 { barrier }", "probability 0.5"),
    ],
)
def test_an_open_point_or_a_race_leaves_no_odds_but_a_note(lockstep, program, note):
    answer = lockstep.check("-", stdin=f"world 2\n{program}")
    assert (answer["verdict"], answer["probability"]) == ("may-fail", None)
    assert note in " ".join(answer["notes"])


def test_a_nearly_certain_failure_has_odds(lockstep):
    answer = lockstep.check("-", stdin="world 64\nrepeat 3 { any_order { all_reduce 4; all_reduce 8 } }")
    assert (answer["verdict"], answer["probability"]) == ("may-fail", 1)
