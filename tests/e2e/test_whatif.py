"""`lockstep whatif`: its grid, its search, and what it refuses."""

import json
import os
import subprocess

import pytest

from conftest import ROOT

STEPS = """world 4
set init=warm launch=0us
param work = 10ms
param link = 5ms
repeat 3 { step { compute work; all_reduce 25MiB time=link; sync } }
"""
# Each chunk pays a fixed 100 us, and only the last one's transfer is exposed.
CHUNKS = """world 2
set init=warm launch=0us
param chunks = 1
repeat chunks { compute (100ms / chunks + 100us); all_reduce 4 time=(90ms / chunks) async=h }
wait h
"""
# The larger the message, the fewer; but from 4 MiB on, both ranks may be stuck sending.
EXCHANGE = """world 2
set init=warm p2p_buffer=4MiB
param size = 1MiB
cpu (1s * 1MiB / size)
send size to=(1 - rank)
recv size from=(1 - rank)
"""


def whatif(lockstep, source, *flags, stdin=None):
    done = lockstep("whatif", source, "--json", *flags, stdin=stdin)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def best_of(answer):
    return answer["variants"][answer["best"]]


def test_every_combination_in_order_beside_the_unchanged_input(lockstep):
    answer = whatif(lockstep, "-", "--set=work=1ms, 2ms", "--set=link=10ms,20ms,(3 * 10ms)", stdin=STEPS)
    assert (answer["baseline"]["settings"], answer["baseline"]["step_us"]) == ({}, 15000)
    assert [v["step_us"] for v in answer["variants"]] == [11000, 21000, 31000, 12000, 22000, 32000]
    assert answer["variants"][4]["settings"] == {"work": "2ms", "link": "20ms"}
    assert "best" not in answer


@pytest.mark.parametrize(
    ("source", "settings"),
    [
        ("examples/ddp.sched", ["world=64", "cluster=h100", "nic_gbps=25", "compression=fp16", "bucket=10MiB"]),
        ("examples/profiles", ["world=3", "bucket_cap=8MiB", "cpu_scale@2=1.1", "compression=fp8", "tcp_gbps=5"]),
    ],
)
def test_a_variant_is_what_run_gives(lockstep, source, settings):
    flags = [f"--set={setting}" for setting in settings]
    answer = whatif(lockstep, source, "--cluster=a100", *flags)
    for run, its_flags in ((answer["baseline"], []), (answer["variants"][0], flags)):
        alone = lockstep.run(source, "--cluster=a100", *its_flags)
        for key in ("world", "step_us", "total_us", "ranks", "stragglers", "cost_basis"):
            assert run[key] == alone[key]
    assert answer["variants"][0]["step_us"] != answer["baseline"]["step_us"]


def test_the_verdict_is_checks_and_the_status_stays_0(lockstep):
    answer = whatif(lockstep, "examples/exchange.sched", "--set=size=1KiB,1GiB")
    small, large = answer["variants"]
    assert (small["verdict"], large["verdict"], large["total_us"]) == ("may-fail", "fail", None)
    assert small["total_us"] > 0
    assert large["findings"][0]["kind"] == "cycle"
    text = lockstep("whatif", "examples/exchange.sched", "--set=size=1KiB,1GiB").stdout
    assert "hangs" in text
    assert text.count("[cycle]") == 1


def test_the_answer_is_the_same_on_one_core(lockstep):
    arguments = ["whatif", "examples/profiles", "--best", "--set=bucket_cap=1MiB..20MiB", "--set=world=2,3", "--json"]
    alone = subprocess.run(
        [lockstep.program, *arguments],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=True,
        preexec_fn=lambda: os.sched_setaffinity(0, {min(os.sched_getaffinity(0))}),
    )
    assert alone.stdout == lockstep(*arguments).stdout


def test_best_finds_an_optimum_inside_the_range(lockstep):
    answer = whatif(lockstep, "-", "--best", "chunks=1..5000", stdin=CHUNKS)
    assert best_of(answer)["settings"] == {"chunks": "30"}
    assert len(answer["variants"]) < 45


def test_best_must_pass_check(lockstep):
    answer = whatif(lockstep, "-", "--best", "--set=size=64KiB..512MiB", stdin=EXCHANGE)
    assert best_of(answer)["verdict"] == "ok"
    assert best_of(answer)["total_us"] == pytest.approx(250_000, rel=0.05)


def test_best_among_listed_values_and_with_none_that_passes(lockstep):
    assert whatif(lockstep, "-", "--best", "--set=size=1MiB,2MiB,8MiB", stdin=EXCHANGE)["best"] == 1
    assert whatif(lockstep, "-", "--best", "--set=size=8MiB,2GiB", stdin=EXCHANGE)["best"] is None
    assert lockstep("whatif", "-", "--best", "--set=size=8MiB,2GiB", stdin=EXCHANGE).stdout.startswith("NONE")


def test_best_searches_two_ranges(lockstep):
    schedule = "world 1\nparam a = 0\nparam b = 0\ncpu (1ms + 1us * ((a - 37) * (a - 37) + (b - 71) * (b - 71)))"
    answer = whatif(lockstep, "-", "--best", "--set=a=0..100", "--set=b=0..100", stdin=schedule)
    assert best_of(answer)["settings"] == {"a": "37", "b": "71"}


def test_a_search_passes_over_values_that_the_input_refuses(lockstep):
    schedule = "world 8\nif rank == 0 { cpu (world * 1ms); send 4 to=5 }\nif rank == 5 { recv 4 from=0 }"
    answer = whatif(lockstep, "-", "--best", "--set=world=1..8", stdin=schedule)
    assert [v["world"] for v in answer["variants"]] == [6, 7, 8]
    assert best_of(answer)["world"] == 6


def test_without_best_two_dots_are_a_drawn_time(lockstep):
    (variant,) = whatif(lockstep, "-", "--set=work=1ms..2ms", stdin=STEPS)["variants"]
    assert 6000 < variant["step_us"] < 7000


def test_only_modelled_costs_have_a_basis(lockstep):
    assert whatif(lockstep, "-", "--set=world=8", stdin=STEPS)["variants"][0]["cost_basis"] is None
    (modelled,) = whatif(lockstep, "examples/ddp.sched", "--set=world=8")["variants"]
    assert modelled["cost_basis"] == "uncalibrated"
    assert any("uncalibrated" in note for note in modelled["notes"])


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ([], "needs something to change"),
        (["--set=nic_gpbs=1,2"], "did you mean 'nic_gbps'"),
        (["--set=nic_gbps=1,fast"], "not 'fast'"),
        (["--set=nic_gbps=1,,2"], "is empty"),
        (["--set=nic_gbps=1,"], "is empty"),
        (["--set=nic_gbps=1", "--set=NIC_GBPS=2"], "given twice"),
        (["--set=nic_gbps=1..4"], "searched by --best"),
        (["--best", "--set=nic_gbps=4..1"], "from its lowest"),
        (["--best", "--set=nic_gpbs=1..4"], "did you mean 'nic_gbps'"),
        (["--set=world=2,8", "--set=compute_scale@5=2"], "there is no rank 5"),
        ([f"--set={key}={','.join(map(str, range(1, 20)))}" for key in ("world", "nic_gbps", "bucket")], "the limit"),
    ],
)
def test_bad_settings_are_refused(lockstep, flags, complaint):
    assert complaint in lockstep.refuse("whatif", "examples/ddp.sched", *flags)


def test_an_error_in_a_run_names_its_variant(lockstep):
    schedule = "world 4\nbroadcast 4 root=3"
    assert "(with world=2)" in lockstep.refuse("whatif", "-", "--set=world=4,2", stdin=schedule)


def test_dumps_have_no_times_to_vary(lockstep):
    assert "nothing to time" in lockstep.refuse("whatif", "examples/dumps", "--set=world=8")


def test_a_host_that_runs_ahead_is_judged_by_its_gpu(lockstep):
    done = lockstep("whatif", "-", "--best", "--set=work=20ms,4ms", stdin=STEPS.replace("; sync", ""))
    assert done.stdout.startswith("BEST  work=4ms is the fastest of 2 tried: a step takes 9 ms (-40.0%)")
    assert "runs ahead of its GPU" in done.stdout


@pytest.mark.parametrize(
    ("schedule", "settings", "note"),
    [
        (STEPS, ["nic_gbps=1,2"], "nic_gbps change nothing: no transfer takes its time from the cost model"),
        (STEPS.replace("time=link", ""), ["work=1ms,2ms", "nic_gbps=1,2"], "nothing: all the ranks are on one node"),
        (STEPS, ["bucket_cap=1MiB"], "only to a model with wrap=ddp"),
        (STEPS.replace("time=link", ""), ["cluster=v100"], "For faster GPUs, set compute_scale too"),
        (STEPS.replace("time=link", ""), ["world=4,16", "nic_gbps=1,2"], None),
        (STEPS, ["work=10ms,20ms"], None),
    ],
    ids=["given-times", "one-node", "no-buckets", "other-gpus", "matters-sometimes", "matters"],
)
def test_a_setting_that_cannot_show_its_effect_is_pointed_out(lockstep, schedule, settings, note):
    done = lockstep("whatif", "-", "--json", *(f"--set={setting}" for setting in settings), stdin=schedule)
    notes = [given for given in json.loads(done.stdout)["notes"] if not given.startswith("The baseline is")]
    assert [note in given for given in notes] == ([True] if note else [])


def notes_of(lockstep, *flags):
    return " ".join(whatif(lockstep, "examples/ddp.sched", *flags)["notes"])


def test_the_baselines_cluster_is_told_where_it_is_varied(lockstep):
    assert "8 x 400 Gbit/s roce, oversubscription=1." in notes_of(
        lockstep, "--cluster=h100-roce", "--set=oversubscription=2"
    )
    assert "like with like" in notes_of(lockstep, "--set=cluster=h100")
    assert "like with like" not in notes_of(lockstep, "--cluster=a100", "--set=cluster=h100")
    assert notes_of(lockstep, "--set=world=8") == ""


def test_a_faster_link_that_comes_out_slower_is_pointed_out(lockstep):
    schedule = "world 16\nset init=warm cluster=a100-ethernet\nall_gather 1MiB\n"
    for flags, slower in ([[], True], [["--set=NCCL_PROTO=Simple"], False]):
        notes = whatif(lockstep, "-", "--set=nic_gbps=200,100", *flags, stdin=schedule)["notes"]
        assert any("comes out slower" in note for note in notes) == slower


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--set=bucket_cap=25"], "needs a unit, as in 25MiB"),
        (["--best", "--set=bucket_cap=1..500"], "needs a unit"),
        (["--set=nic_efficiency=90"], "a share of the line rate"),
        (["--set=overlap_slowdown=0.2"], "a factor from 1 up"),
    ],
)
def test_a_value_in_the_wrong_unit_is_refused(lockstep, flags, message):
    assert message in lockstep.refuse("whatif", "examples/ddp.sched", *flags)


@pytest.mark.parametrize(("values", "at_an_end"), [("1..4", True), ("1..500", False)])
def test_a_best_value_at_an_end_of_its_range_is_pointed_out(lockstep, values, at_an_end):
    assert (
        "end of its range" in lockstep("whatif", "-", "--best", f"chunks={values}", stdin=CHUNKS).stdout
    ) == at_an_end


def test_json_passes_no_control_character_to_the_terminal(lockstep, tmp_path):
    path = tmp_path / "a\x9b\x7f.sched"
    path.write_text("world 2\nif rank == 0 { barrier }\n")
    printed = lockstep("whatif", path, "--set", "world=4", "--json").stdout
    assert "a\\u009B\\u007F.sched" in printed
    assert not {"\x9b", "\x7f"} & set(printed)
