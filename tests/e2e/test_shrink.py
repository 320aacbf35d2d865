"""`lockstep shrink`: the result is small, and fails as the input does."""

import json
import os
import re
from pathlib import Path

import pytest

import oracle

DATA = Path(__file__).parents[1] / "data"
SEEDS = range(int(os.environ.get("LOCKSTEP_RANDOM_SHRINKS", "10")))


def shrink(lockstep, source, *flags, stdin=None):
    done = lockstep("shrink", source, *flags, stdin=stdin)
    assert done.returncode == 0, done.stderr
    return done.stdout


def statements(text):
    return [bare for line in text.splitlines() if (bare := line.split("#")[0].strip())]


def failure(answer):
    return answer["verdict"], answer["findings"][0]["kind"]


def test_one_rank_of_many_in_one_round_of_many(lockstep, tmp_path):
    text = (DATA / "schedules" / "one_in_sixteen_thousand.sched").read_text().replace("11213", "213")
    output = tmp_path / "small.sched"
    summary = json.loads(shrink(lockstep, "-", "--set", "world=256", "-o", output, "--json", stdin=text))
    assert summary["after"] == {"world": 3, "statements": 3, "loops": 0}
    (culprit,) = lockstep.check(output)["findings"][0]["culprits"]
    assert summary["original_ranks"][culprit] == 213


def test_statements_name_their_original_lines(lockstep):
    text = "world 8\ncompute 1ms\nrepeat 5 {\n  barrier\n  all_reduce (4 + 4 * (rank == 6))\n}\n"
    assert shrink(lockstep, "-", stdin=text).splitlines()[2:] == [
        "world 3",
        "if rank == 2 {",
        "  all_reduce 8B  # line 5",
        "} else {",
        "  all_reduce 4B  # line 5",
        "}",
    ]


def test_a_ring_gets_a_smaller_world(lockstep):
    text = shrink(lockstep, DATA / "schedules" / "ring_of_isends.sched", "--set", "world=64")
    assert statements(text) == [
        "world 3",
        "send 1KiB to=((rank + 1) % world) async=h",
        "recv 1KiB from=((rank - 1) % world) async=h",
    ]


def test_rounds_that_the_failure_needs_stay(lockstep):
    text = """world 2
        set init=warm p2p_buffer=4MiB
        if rank == 0 { repeat 50 { send 4 to=1 }; barrier } else { barrier; repeat 50 { recv 4 from=0 } }"""
    assert re.findall(r"repeat (\d+) {\n *send", shrink(lockstep, "-", stdin=text)) == ["9"]


@pytest.mark.parametrize(
    ("name", "cause"), [("batch_meets_plain_recv", "recv 1KiB from=0"), ("second_barrier_falls_through", "barrier")]
)
def test_the_cause_stays_though_less_would_fail(lockstep, name, cause):
    assert cause in statements(shrink(lockstep, DATA / "schedules" / f"{name}.sched"))


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("repeat 4 { compute 1ms; maybe 0.1 { all_reduce 4 }; all_reduce 8 }", 3),
        ("barrier; any_order { compute 1ms; all_reduce 4; do { cpu 1ms; all_reduce 8 } }", 3),
        ("thread t { lock l { all_gather 8 } }; lock l { all_reduce 8 }; join t", 3),
        ("for i in 0..3 { compute 1ms writes=b[i:i + 1] }; compute 1ms stream=s reads=b[2:3]; sync", 2),
    ],
)
def test_threads_choices_and_races(lockstep, tmp_path, body, left):
    text, output = "world 4\n" + body.replace("; ", "\n"), tmp_path / "small.sched"
    summary = json.loads(shrink(lockstep, "-", "-o", output, "--json", stdin=text))
    assert failure(lockstep.check(output)) == failure(lockstep.check("-", stdin=text))
    assert summary["after"]["world"] <= 2
    assert (summary["after"]["statements"], summary["complete"]) == (left, True)


def test_a_model_loses_its_layers_and_keeps_the_one_that_is_skipped(lockstep):
    text = """world 8
        mesh dp=-1 tp=2
        model net wrap=ddp group=dp {
          layer trunk count=3 params=30MiB forward=2ms backward=4ms
          layer extra params=30MiB forward=1ms backward=2ms
        }
        for i in 1..4 {
          if rank == 5 and i == 3 { forward net skip=extra } else { forward net }
          backward net
          all_reduce 1MiB group=tp
        }"""
    small = shrink(lockstep, "-", stdin=text)
    assert failure(lockstep.check("-", stdin=small)) == failure(lockstep.check("-", stdin=text))
    assert "forward net skip=extra" in statements(small)
    assert not re.search(r"world [4-8]|mesh|count=3|for i|tp", small)


@pytest.mark.parametrize("name", ["nan_skip", "grid8_stall", "cycle_three_groups", "rank_dies", "wrapped_fault"])
def test_dumps_keep_their_finding_backend_and_lines(lockstep, name):
    before = lockstep.check(DATA / "gloo" / name)
    text = shrink(lockstep, DATA / "gloo" / name)
    after = lockstep.check("-", stdin=text)
    assert failure(after) == failure(before)
    assert after["world"] <= 3
    assert "backend=gloo" in text
    assert "repeat" not in text
    lines = [{(site["file"], site["line"]) for site in answer["findings"][0]["sites"]} for answer in (before, after)]
    assert lines[1] <= lines[0]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_schedules_fail_alike(lockstep, seed):
    text = oracle.generate(seed).text()
    before = lockstep.check("-", stdin=text)
    if before["verdict"] == "ok":
        assert "there is no failure to shrink" in lockstep.refuse("shrink", "-", stdin=text)
    else:
        after = lockstep.check("-", stdin=shrink(lockstep, "-", stdin=text))
        assert failure(after) == failure(before)
        assert after["world"] <= before["world"]


def test_a_spent_budget_is_said_and_the_result_still_fails(lockstep):
    text = shrink(lockstep, DATA / "schedules" / "one_rank_leaves_a_grid.sched", "--budget", "0.0001")
    assert "--budget allows more" in text
    assert lockstep.check("-", stdin=text)["verdict"] == "fail"
