import pytest

GRID = "examples/grid.sched"


def blocked(answer):
    return {tuple(row["ranks"]): (row["action"], row.get("line")) for row in answer["blocked"]}


@pytest.mark.parametrize("command", ["check", "run"])
@pytest.mark.parametrize("point", ["op5", "line9.3", "grid.sched:9.3", "step3", "STEP3"])
def test_a_killed_rank_stops_its_group_and_then_the_rest(lockstep, command, point):
    answer = lockstep.ask(command, GRID, "--inject", f"kill:5@{point}")
    (finding,) = answer["findings"]
    assert (answer["verdict"], finding["kind"], finding["culprits"]) == ("fail", "missing-rank", [5])
    assert blocked(answer) == {
        (4, 6, 7): ("all_reduce 8 MiB on tp", 9),
        (0, 1, 2, 3, *range(8, 16)): ("all_reduce 32 MiB on dp", 11),
        (5,): ("in no operation", None),
    }
    assert answer["first_watchdog"]["ranks"] == [4, 6, 7]


def test_the_first_watchdog_can_be_far_from_the_fault(lockstep):
    chain = """world 3; set init=warm timeout=60s
    if rank == 0 { send 1GiB to=1 }
    if rank == 1 { cpu 5s; recv 1GiB from=0; send 1GiB to=2 }
    if rank == 2 { cpu 1s; recv 1GiB from=1 }"""
    first = lockstep.check("-", "--inject", "kill:0", stdin=chain)["first_watchdog"]
    assert first["ranks"] == [2]
    assert (first["at_us"], first["next_at_us"]) == (pytest.approx(61e6, abs=50), pytest.approx(65e6, abs=50))


def test_no_watchdog_watches_set_up(lockstep):
    assert lockstep.check(GRID, "--inject", "kill:0")["first_watchdog"]["ranks"] == []


def test_the_dead_are_the_culprits_even_as_a_majority(lockstep):
    answer = lockstep.check("-", "--inject", "kill:1-3@op2", stdin="world 4; barrier; barrier")
    assert answer["findings"][0]["culprits"] == [1, 2, 3]


def test_a_short_delay_costs_its_time(lockstep):
    answer = lockstep.run(GRID, "--inject", "delay:5@step2=1s")
    assert answer["total_us"] - lockstep.run(GRID)["total_us"] == pytest.approx(1e6, abs=100)
    assert answer["stragglers"] == [5]


def test_a_long_delay_is_a_timeout(lockstep):
    answer = lockstep.check(GRID, "--inject", "delay:5@step2=11min")
    assert [(each["kind"], each["culprits"]) for each in answer["findings"]] == [("timeout", [5])]
    assert answer["first_watchdog"]["ranks"] == [4, 6, 7]


def test_a_skipped_operation_meets_the_next(lockstep):
    answer = lockstep.check("-", "--inject", "skip:2@op1", stdin="world 4; all_reduce 8; all_gather 8")
    assert (answer["findings"][0]["kind"], answer["findings"][0]["culprits"]) == ("op-mismatch", [2])


def test_a_kill_that_nobody_waits_for_is_a_failure_too(lockstep):
    answer = lockstep.check(GRID, "--inject", "kill:0-15@step2")
    assert (answer["verdict"], answer["findings"][0]["culprits"]) == ("fail", list(range(16)))


def test_faults_add_up(lockstep):
    flags = ["--inject", "skip:0@op1", "--inject", "skip:1@op2"]
    assert lockstep.check("-", *flags, stdin="world 2; barrier; barrier")["verdict"] == "ok"


def test_a_fault_in_a_rare_branch_is_searched_for(lockstep):
    text = "world 4\nmaybe 0.001 {\n cpu 1ms\n}\nbarrier\n"
    answer = lockstep.check("-", "--inject", "kill:2@line3", stdin=text)
    assert (answer["verdict"], answer["probability"]) == ("may-fail", pytest.approx(0.001))
    assert answer["findings"][0]["culprits"] == [2]


def test_a_kill_ends_every_thread(lockstep):
    text = "world 2; group g = all backend=gloo\nthread t { cpu 1s; barrier group=g }\ncpu 1ms\njoin t\n"
    assert lockstep.run("-", "--inject", "kill:1@line3", stdin=text)["findings"][0]["kind"] == "missing-rank"


@pytest.mark.parametrize("recording", ["examples/profiles", "examples/dumps", "examples/recording"])
def test_recordings_take_faults(lockstep, recording):
    answer = lockstep.check(recording, "--inject", "kill:1@op3")
    assert (answer["findings"][0]["kind"], answer["findings"][0]["culprits"]) == ("missing-rank", [1])
    assert 1 not in answer["first_watchdog"]["ranks"]


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ("maim:1", "expected kill:"),
        ("kill:16", "from 0 to 15"),
        ("kill:3-1", "from 0 to 15"),
        ("kill:1@op0", "a point is"),
        ("kill:1@op9", "its operations number 8"),
        ("kill:1@line99", "nothing is done on that line"),
        ("kill:1@other.py:9", "nothing is done on that line"),
        ("skip:1@line8", "no operation is issued"),
        ("kill:1=5s", "only a delay"),
        ("delay:1@op1", "how long"),
        ("delay:1@op1=5MiB", "how long"),
    ],
)
def test_a_fault_that_cannot_strike_is_refused(lockstep, fault, complaint):
    assert complaint in lockstep.refuse("check", GRID, "--inject", fault)
