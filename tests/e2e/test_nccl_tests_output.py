"""`calibrate` reads what nccl-tests printed, in any layout and under any launcher."""

import gzip
import random
import re

import pytest

from measurements import SIZES, Run, answer_of

INFO = "node01:900:950 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM\n"
COLLECTIVES = ["all_reduce", "all_gather", "reduce_scatter", "alltoall", "broadcast", "reduce", "sendrecv"]


def calibration(lockstep, text, *flags):
    return answer_of(lockstep, "calibrate", "-", "--cluster=h100", *flags, stdin=text)


def points(answer):
    return sorted((p["collective"], p["nodes"], p["ranks"], p["bytes"], p["time_us"]) for p in answer["points"])


def test_a_lost_write_costs_no_other_row(lockstep):
    run = Run("all_reduce")
    lines = run.text().splitlines(keepends=True)
    assert points(calibration(lockstep, "".join(lines[:-9]) + "\0" * 99 + "".join(lines[-9:]))) == sorted(run.points())


@pytest.mark.parametrize("layout", "ABCDEF")
def test_every_layout_gives_the_operations_placements_and_times(lockstep, layout):
    runs = [Run(collective, layout=layout) for collective in COLLECTIVES]
    answer = calibration(lockstep, "".join(run.text() for run in runs))
    assert points(answer) == sorted(point for run in runs for point in run.points())
    assert answer["cluster"]["nccl_version"] == ("2.29" if layout >= "E" else "unknown")


def cut_rows(text):
    return re.sub(r"( -1)( )", rf"\1{INFO}\2", text)


NOISE = {
    "mpirun": lambda text: re.sub(r"(?m)^", "[1,0]<stdout>:", text),
    "mpirun-in-rows": lambda text: re.sub(r"(?m)^|(?<= -1)", "[1,0]<stdout>:", text),
    "srun": lambda text: re.sub(r"(?m)^", " 0: ", text),
    "timestamps": lambda text: re.sub(r"(?m)^", "2026-01-05T10:11:12.131Z ", text),
    "info-between-rows": lambda text: text.replace("\n", "\n" + INFO),
    "info-in-rows": cut_rows,
    "warnings-ahead": lambda text: "[1653.2] [node01:900:0] parser.c:1895 UCX  WARN  unused env variable\n" * 20 + text,
    "colours": lambda text: re.sub(r"(?m)^(.+)$", "\x1b[32m\\1\x1b[0m", text),
    "web-page": lambda text: text.replace(" ", "\u00a0"),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("noise", NOISE)
def test_noise_changes_nothing(lockstep, noise):
    assert points(calibration(lockstep, NOISE[noise](Run().text()))) == Run().points()


def test_damage_loses_rows_and_never_invents_them(lockstep):
    generator = random.Random(5)
    text = Run().text()
    table = text.index(" 1024 ", text.index("#wrong"))
    for _ in range(8):
        cuts = sorted(generator.sample(range(table, len(text)), 4))
        damaged = INFO.join(text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True))
        read = points(calibration(lockstep, damaged))
        assert set(read) <= set(Run().points())
        assert len(read) >= len(SIZES) - len(cuts)


def test_a_row_that_is_cut_short_is_named(lockstep):
    text = Run().text()
    text = text[: text.rindex(" -1") + 8]
    answer = calibration(lockstep, text)
    assert points(answer) == Run().points()[:-1]
    assert f":{len(text.splitlines())}: this row is left out" in " ".join(answer["warnings"])


def test_json_is_read_and_its_environment_stays_private(lockstep):
    done = lockstep("calibrate", "-", "-o", "-", stdin=Run().json(["TOKEN=hunter2", "NCCL_PROTO=Simple"]))
    assert "nccl_proto = Simple" in done.stdout
    assert "hunter2" not in done.stdout + done.stderr
    assert points(calibration(lockstep, Run("all_gather").json())) == Run("all_gather").points()
    assert "not valid JSON" in lockstep.refuse("calibrate", "-", stdin=Run().json()[:-9])


@pytest.mark.parametrize("collective", ["all_reduce", "all_gather"])
def test_without_devices_the_figures_give_the_ranks(lockstep, collective):
    run = Run(collective, per_node=8, devices=False)
    answer = answer_of(lockstep, "calibrate", "-", stdin=run.text())
    assert points(answer) == run.points()
    assert "16 ranks ran 8 to a node" in " ".join(answer["warnings"])


def test_what_the_output_leaves_open_is_asked_for(lockstep, tmp_path):
    run = Run("broadcast", per_node=8, devices=False)
    assert "give --nodes" in lockstep.refuse("calibrate", "-", stdin=run.text())
    assert points(calibration(lockstep, run.text(), "--nodes=2")) == run.points()
    (tmp_path / "run_2x8.txt").write_text(run.text())
    assert points(answer_of(lockstep, "calibrate", tmp_path)) == run.points()
    assert "say which with --collective" in lockstep.refuse("calibrate", "-", stdin=Run("gather").text())
    assert points(calibration(lockstep, Run("gather").text(), "--collective=gather")) == Run("gather").points()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (Run("broadcast").text().replace("0 OK", "8 FAILED"), "its results were wrong"),
        (Run("broadcast").text().replace(" time ", " cputime "), "its times are the host's"),
        (Run(hosts=["node01"], per_node=1).text(), "it has only one rank"),
        (Run("hypercube", layout="D").text(), "no model of its operation"),
    ],
    ids=["failed", "cputime", "one-rank", "hypercube"],
)
def test_a_useless_run_is_left_out_with_its_reason(lockstep, text, reason):
    answer = calibration(lockstep, Run().text() + text)
    assert points(answer) == Run().points()
    assert reason in " ".join(answer["warnings"])


def test_a_bad_node_is_named_and_bends_nothing(lockstep, tmp_path):
    for index, hosts in enumerate([["n1", "n2"], ["n3", "n4"], ["n2", "n3"], ["n4", "n5"], ["n5", "n1"]]):
        (tmp_path / f"{index}.log").write_text(Run(hosts=hosts, bus_gb_per_s=30 if "n5" in hosts else 80).text())
    (tmp_path / "notes.txt").write_text("Pairs of nodes.\n")
    answer = answer_of(lockstep, "calibrate", tmp_path)
    assert [(o["file"][-5:], o["hosts"]) for o in answer["outliers"]] == [("3.log", ["n5"]), ("4.log", ["n5"])]
    assert points(answer) == Run().points()
    assert "notes.txt: skipped" in " ".join(answer["warnings"])


def test_runs_on_different_gpus_are_not_mixed(lockstep):
    text = Run().text() + Run().text().replace("H100", "A100")
    assert "calibrate one cluster at a time" in lockstep.refuse("calibrate", "-", stdin=text)


@pytest.mark.parametrize(
    ("flag", "warning", "given"),
    [
        ("--cluster=v100", "this ran with gpu=H100, and is taken for V100", True),
        ("--cluster=h100", "this ran with", False),
        ("--cluster=h100", "not fully described", False),
        ("--cluster=h100", "may not be the line rate", False),
        ("--set=inter=roce", "may not be the line rate", True),
    ],
)
def test_doubts_about_the_hardware(lockstep, flag, warning, given):
    assert (warning in lockstep("calibrate", "-", flag, stdin=Run().text()).stderr) == given
