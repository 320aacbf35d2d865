"""What the search promises beyond its verdicts, which test_random_schedules.py checks: budgets, scale and stories."""

import os
import subprocess

import pytest

# Any order is harmless, but only trying them shows it.
MANY_ORDERS = """
world 4
set init=warm
thread logger { repeat 6 { all_reduce 4 } }
repeat 6 { all_reduce 4 }
join logger
"""
SKIPPED_STEPS = """
world 12
repeat 30 { maybe 0.001 { cpu 1ms } else { all_reduce 1MiB } }
barrier
"""
SLOW_CHECKPOINT = """
world 4
set timeout=60s
barrier
if rank == 0 { cpu 30s..70s }
barrier
"""


def first(answer):
    return answer["findings"][0]


def assert_replays(lockstep, text, finding):
    assert first(lockstep.run("-", "--witness", finding["witness"], stdin=text))["kind"] == finding["kind"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
@pytest.mark.parametrize(
    ("text", "budget"),
    [(MANY_ORDERS, "1"), (MANY_ORDERS, "0.0005"), (SKIPPED_STEPS, "0.005"), (SLOW_CHECKPOINT, "0.005")],
)
def test_one_core_and_two_give_the_same_bytes(lockstep, text, budget):
    def check_on(cores):
        command = ["taskset", "-c", ",".join(map(str, cores)), lockstep.program, "check", "-", "--json"]
        done = subprocess.run([*command, "--budget", budget], input=text, capture_output=True, text=True, check=False)
        assert done.stdout, done.stderr
        return done.returncode, done.stdout

    cores = sorted(os.sched_getaffinity(0))
    assert check_on(cores[:1]) == check_on(cores[:2])


@pytest.mark.parametrize(
    ("text", "sought", "covered"),
    [
        (MANY_ORDERS, "a hang", "states"),
        ("world 2\nrepeat 300 { any_order { compute 1ms writes=x; compute 1ms reads=x } }", "a race", "0 of 2 ranks"),
        ("world 2\nexpect a before b\nrepeat 300 { mark a; barrier; mark b }", "a rank that overtakes", "0 of 2 ranks"),
    ],
)
def test_a_search_that_runs_out_is_unknown_and_says_how_far_it_got(lockstep, text, sought, covered):
    answer = lockstep.check("-", "--budget", "0.00001", stdin=text)
    assert (answer["verdict"], answer["exhaustive"]) == ("unknown", False)
    assert sought in answer["reason"]
    assert covered in answer["reason"]
    assert "--budget 0.0001" in answer["collect"]
    assert lockstep.check("-", stdin=text)["verdict"] == "ok"


@pytest.mark.parametrize("budget", ["0.000001", "0.00001", "0.0001", "0.001"])
def test_no_budget_makes_a_failure_ok(lockstep, budget):
    text = """
    world 3
    set init=warm
    thread logger { repeat 8 { all_reduce 4 }; all_reduce 8 }
    repeat 8 { all_reduce 4 }
    join logger
    maybe 0.5 { if rank == 2 { maybe 0.5 { exit } } }
    barrier
    """
    assert lockstep.check("-", "--budget", budget, stdin=text)["verdict"] in ("unknown", "may-fail")


@pytest.mark.parametrize(
    "program",
    [
        "group log = all backend=gloo\nthread logger { all_gather 1KiB group=log }\nall_reduce 1MiB\njoin logger",
        "repeat 2 { maybe 0.1 { sync }; all_reduce 1MiB }",
        "repeat 2 { maybe 0.1 same { barrier }; all_reduce 1MiB }",
        "expect saved before loaded\nmaybe 0.1 same { mark saved; barrier; mark loaded }",
    ],
)
def test_many_ranks_take_no_more_of_the_budget_than_a_few(lockstep, program):
    answer = lockstep.check("-", "--budget", "0.0001", stdin=f"world 4096\n{program}")
    assert (answer["verdict"], answer["exhaustive"]) == ("ok", True)


@pytest.mark.parametrize(
    ("program", "kind"),
    [
        ("thread logger { all_reduce 4 }\nrepeat 3 { all_reduce 1MiB }\njoin logger", "size-mismatch"),
        ("repeat 3 { maybe 0.000000001 { barrier }; all_gather 1MiB }", "op-mismatch"),
        ("expect saved before loaded\nmark saved\nall_reduce 4\nmaybe 0.1 { mark loaded }", "order"),
    ],
)
def test_a_failure_among_a_few_ranks_replays_among_all(lockstep, program, kind):
    text = f"world 1024\nset init=warm\n{program}"
    finding = first(lockstep.check("-", "--budget", "0.0001", stdin=text))
    assert finding["kind"] == kind
    assert_replays(lockstep, text, finding)


def test_what_fails_whichever_way_it_goes_is_certain_at_any_size(lockstep):
    text = "world 1024\nany_order { all_reduce 4; all_reduce 8 }\nif rank == 7 { barrier }"
    assert lockstep.check("-", "--budget", "0.0001", stdin=text)["verdict"] == "fail"


def test_a_circle_that_needs_three_alike_ranks_is_found(lockstep):
    text = """
    world 2
    set init=warm
    group a = all backend=gloo
    group b = all backend=gloo
    group c = all backend=gloo
    maybe 0.5 {
      barrier group=a async=x; barrier group=b async=y; wait x; barrier group=c; wait y
    } else {
      maybe 0.5 {
        barrier group=b async=x; barrier group=c async=y; wait x; barrier group=a; wait y
      } else {
        barrier group=c async=x; barrier group=a async=y; wait x; barrier group=b; wait y
      }
    }
    """
    assert lockstep.check("-", stdin=text)["verdict"] == "ok"
    answer = lockstep.check("-", "--set=world=3", stdin=text)
    assert (first(answer)["kind"], answer["probability"]) == ("cycle", 6 / 2 / 4 / 4)


def test_the_witness_has_no_step_that_it_does_not_need(lockstep):
    text = """world 6
    for i in 1..8 {
      maybe 0.2 { sync }
      any_order { all_reduce 4; all_reduce 4 }
      if i == 5 { maybe 0.1 { maybe 0.1 { barrier } } }
    }
    """
    finding = first(lockstep.check("-", "--budget", "0.01", stdin=text))
    assert finding["witness"].count("line") == finding["witness"].count(":line5") == 2
    assert len({tuple(row["ranks"]) for row in finding["story"]}) == 1
    assert_replays(lockstep, text, finding)


def test_an_expect_breaks_when_all_the_threads_that_serve_it_are_late(lockstep):
    text = """
    world 2
    expect saved before loaded
    if rank == 0 { thread saver { mark saved }; mark saved } else { mark loaded }
    """
    finding = first(lockstep.check("-", stdin=text))
    assert finding["kind"] == "order"
    assert_replays(lockstep, text, finding)


def test_a_thread_sets_up_a_communicator_while_another_is_busy(lockstep):
    text = """
    world 2
    if rank == 0 { thread early { all_reduce 4 time=1ms }; cpu 5s } else { all_reduce 4 time=1ms; sync; cpu 5s }
    all_reduce 4 time=1ms
    """
    assert lockstep.run("-", stdin=text)["total_us"] == pytest.approx(5e6, rel=0.01)


@pytest.mark.parametrize("ending", ["join t; destroy", "if rank == 1 { destroy }"])
def test_a_stuck_thread_does_not_use_a_group_that_is_destroyed_after_it_ends(lockstep, ending):
    text = f"world 2\nset backend=gloo\nif rank == 0 {{ thread t {{ barrier; barrier }} }}\n{ending}"
    assert first(lockstep.check("-", stdin=text))["kind"] == "missing-collective"


def test_a_shared_draw_is_shared_in_the_slowest_run_too(lockstep):
    text = "world 2\nmaybe 0.5 same { if rank == 0 { cpu 1s } } else { all_reduce 4 }"
    assert lockstep.check("-", stdin=text)["verdict"] == "ok"
