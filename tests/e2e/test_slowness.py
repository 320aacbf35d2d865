"""The critical path of `run`, and the changes that it proposes."""

from pathlib import Path

import pytest

from cuda_profiles import Config, ddp, pipeline

HEAD = "set init=warm launch=0us overlap_slowdown=1\n"
SHARES = ("compute_us", "transfer_us", "waiting_us", "host_us")
SCHEDULES = sorted((Path(__file__).parents[1] / "data" / "schedules").glob("*.sched"))


def run(lockstep, world, body, *settings):
    return lockstep.run("-", *(f"--set={setting}" for setting in settings), stdin=f"world {world}\n{HEAD}{body}")


def shares(answer):
    return [answer["critical_path"][key] / 1000 for key in SHARES]


@pytest.mark.parametrize(
    ("world", "body", "settings", "milliseconds"),
    [
        (2, "cpu 1ms; compute 10ms; all_reduce 4 time=5ms", [], [10, 5, 0, 1]),
        (2, "all_reduce 4 time=5ms async=h; compute 10ms; wait h", [], [10, 0, 0, 0]),
        (2, "repeat 4 { compute 5ms; all_reduce 4 time=8ms async=h }\nwait h; compute 2ms", [], [7, 32, 0, 0]),
        (1, "repeat 10 { cpu 2ms; compute 1ms }", [], [1, 0, 0, 20]),
        (1, "repeat 100 { compute 10us }", ["launch=100us"], [0.01, 0, 0, 10]),
        (4, "compute 10ms; all_reduce 4 time=5ms", ["compute_scale@2=3"], [10, 5, 20, 0]),
        (2, "if rank { cpu 7ms }\nall_reduce 4 time=1ms", ["backend=gloo"], [0, 1, 7, 0]),
        (2, "if rank { compute 9ms }\nall_reduce 4 time=1ms async=h\nif rank == 0 { compute 6ms }", [], [6, 1, 3, 0]),
        (2, "compute 8ms; all_reduce 4 time=0us async=h; compute 4ms", ["overlap_slowdown=1.5"], [12, 0, 0, 0]),
        (2, "repeat 10 { compute 1ms; all_reduce 4 time=0us async=h }", ["compute_scale@1=3"], [10, 0, 20, 0]),
        (2, "repeat 3 { cpu (10ms + 7ms * rank); all_reduce 4 time=1ms }", ["backend=gloo"], [0, 3, 21, 30]),
        (2, "group g = all\nrepeat 3 { all_reduce 4 time=2ms; all_reduce 4 time=1ms group=g }", [], [0, 9, 0, 0]),
        (1, "repeat 150000 { cpu 1us; compute 2us; sync }", [], [300, 0, 0, 150]),
    ],
    ids=[
        "serial",
        "hidden",
        "network-bound",
        "host-bound",
        "launch-bound",
        "straggler",
        "late-host",
        "waiting-behind-compute",
        "nothing-to-overlap",
        "waiting-at-many-buckets",
        "late-again-and-again",
        "two-groups-in-turn",
        "long",
    ],
)
def test_paths_that_can_be_worked_out_on_paper(lockstep, world, body, settings, milliseconds):
    assert shares(run(lockstep, world, body, *settings)) == pytest.approx(milliseconds)


def test_waiting_names_the_rank_and_the_line(lockstep):
    answer = run(lockstep, 4, "compute 10ms\nif rank == 2 { cpu 50ms }\nall_reduce 4 time=5ms")
    first = answer["critical_path"]["parts"][0]
    assert (first["kind"], first["late_rank"], first["line"], first["time_us"]) == ("waiting", 2, 4, 40000)


def test_time_lost_to_sharing_is_told_apart(lockstep):
    answer = run(lockstep, 2, "group g = all\nall_reduce 4GiB async=h\nall_reduce 4GiB group=g")
    lost = [part["time_us"] for part in answer["critical_path"]["parts"] if "sharing" in part["what"]]
    assert lost == [pytest.approx(answer["total_us"] / 2, rel=0.01)]


def test_the_path_is_as_long_as_the_run(lockstep, tmp_path):
    sources = [path for path in SCHEDULES if "thousand" not in path.name][::3]
    sources += [
        "examples/profiles",
        ddp(Config()).write(tmp_path / "a"),
        pipeline(Config(world=2)).write(tmp_path / "b"),
    ]
    finished = [answer for answer in map(lockstep.run, sources) if answer["total_us"] is not None]
    assert len(finished) > 12
    for answer in finished:
        assert sum(shares(answer)) * 1000 == pytest.approx(answer["total_us"], abs=0.01)


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        ("examples/ddp.sched", ["--set=compute_scale@3=2.5", "--set=nic_gbps=20", "--set=comm_scale=1.5"]),
        ("examples/profiles", ["--set=comm_scale=2"]),
    ],
)
def test_each_gain_is_what_its_settings_give(lockstep, source, flags):
    answer = lockstep.run(source, *flags)
    assert len(answer["gains"]) >= 2
    assert answer["gains"] == sorted(answer["gains"], key=lambda gain: -gain["gain"])
    for gain in answer["gains"]:
        changed = lockstep.run(source, *flags, *(f"--set={key}={value}" for key, value in gain["settings"].items()))
        assert changed["step_us"] == pytest.approx(gain["step_us"], rel=1e-4)
        assert gain["gain"] == pytest.approx(1 - changed["step_us"] / answer["step_us"], abs=1e-4)


@pytest.mark.parametrize(
    ("body", "settings", "first"),
    [
        ("compute 10ms; all_reduce 4 time=1ms", ["compute_scale@1=4"], {"compute_scale@1": "1"}),
        ("compute 1ms; all_reduce 4 time=10ms", [], {"comm_scale": "0.5"}),
        ("repeat 10 { cpu 2ms; compute 1ms }", [], {"cpu_scale": "0.5"}),
        ("repeat 100 { compute 1us }", ["launch=10us"], {"launch": "0us"}),
        (
            "repeat 9 { all_reduce 4 time=5ms async=h; cpu 5ms; compute 5ms }",
            ["launch_blocking=yes"],
            {"launch_blocking": "no"},
        ),
        ("if rank == 3 { cpu 1s }\nall_reduce 4 time=1ms", [], {"cpu_scale@3": "0.5"}),
    ],
)
def test_the_bottleneck_comes_first(lockstep, body, settings, first):
    assert run(lockstep, 4, body, *settings)["gains"][0]["settings"] == first


def test_a_change_that_gains_nothing_is_not_proposed(lockstep):
    answer = run(lockstep, 2, "all_reduce 4 time=10ms async=h\ncompute 10ms\nwait h")
    assert answer["gains"] == []


def test_a_hang_has_no_path(lockstep):
    assert "critical_path" not in run(lockstep, 2, "if rank { barrier }")


@pytest.mark.parametrize(("ending", "step_us"), [("", 1000), ("; sync", 16_000)], ids=["ahead", "in-step"])
def test_gains_count_a_step_until_its_gpu_work_is_done(lockstep, ending, step_us):
    answer = run(lockstep, 2, f"repeat 9 {{ step {{ cpu 1ms; compute 10ms; all_reduce 4 time=5ms{ending} }} }}")
    pace_us = max(step_us, 15_000)
    assert (answer["step_us"], answer["pace_us"]) == (step_us, pace_us)
    assert answer["gains"][0]["settings"] == {"compute_scale": "0.5"}
    assert answer["gains"][0]["gain"] == pytest.approx(5000 / pace_us, abs=1e-4)


@pytest.mark.parametrize(("world", "proposed"), [(8, False), (16, True)])
def test_faster_nics_are_proposed_where_they_are_used(lockstep, world, proposed):
    answer = run(lockstep, world, "all_reduce 1GiB", "nic_gbps=10")
    assert ({"nic_gbps": "20"} in [gain["settings"] for gain in answer["gains"]]) == proposed


def test_the_groups_of_a_family_share_a_row(lockstep):
    body = "group g = split (rank % 2)\nfor i in 0..1 { all_reduce 4 group=g time=(1ms + 1ms * (rank % 2 == i))\n"
    parts = run(lockstep, 4, body + "all_reduce 4 time=0us }")["critical_path"]["parts"]
    assert sorted(part["kind"] for part in parts) == ["transfer", "waiting"]


def test_a_little_jitter_in_a_large_group_makes_no_straggler(lockstep):
    answer = run(lockstep, 512, "repeat 3 { compute 1ms..2ms; all_reduce 4 time=500ms }")
    assert answer["stragglers"] == []


def test_a_models_buckets_are_tried(lockstep):
    model = "model net wrap=ddp bucket_cap_mb=999 { layer block count=24 params=8MiB forward=1ms backward=2ms }\n"
    answer = run(lockstep, 16, model + "repeat 5 { step { forward net; backward net; sync } }", "nic_gbps=10")
    assert any("bucket_cap" in gain["settings"] for gain in answer["gains"])
