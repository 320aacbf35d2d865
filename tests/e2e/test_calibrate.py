"""`calibrate` on the times of a cluster whose keys are known, and on real Gloo runs."""

import gzip
import math
import random
import re
from statistics import median
from xml.etree import ElementTree as ET

import pytest

from measurements import answer_of, from_csv, to_csv

HARDWARE = {"gpu": "A100", "intra": "nvlink3-switch", "inter": "roce", "nics_per_node": 4, "nic_gbps": 100}
TRUTH = {"nic_efficiency": 0.7, "nvlink_efficiency": 0.6, "nic_latency": "12us", "base_latency": "15us"}
POWERS = range(8, 33, 2)


def true_rows(lockstep, nodes, powers=POWERS):
    rows = [
        {**HARDWARE, "collective": collective, "nodes": count, "gpus_per_node": 8, "bytes": 1 << power}
        for collective in ("all_reduce", "all_gather")
        for count in nodes
        for power in powers
    ]
    settings = [f"--set={key}={value}" for key, value in TRUTH.items()]
    predicted = from_csv(lockstep("cost", "-", *settings, stdin=to_csv(rows)).stdout)
    return [{**row, "time_us": float(got["predicted_us"])} for row, got in zip(rows, predicted, strict=True)]


@pytest.fixture(scope="module")
def rows(lockstep):
    return true_rows(lockstep, [1, 2, 4])


@pytest.fixture
def cluster(tmp_path):
    return tmp_path / "cluster.ini"


def calibrate(lockstep, rows, *flags):
    return answer_of(lockstep, "calibrate", "-", *flags, stdin=to_csv(rows))


def errors(lockstep, cluster, rows):
    points = answer_of(lockstep, "cost", "-", "--cluster", cluster, stdin=to_csv(rows))["points"]
    return [abs(point["predicted_us"] / point["time_us"] - 1) for point in points]


def test_noisy_times_give_back_the_keys_and_predict_a_larger_job(lockstep, rows, cluster):
    generator = random.Random(1)
    noisy = [{**row, "time_us": row["time_us"] * math.exp(generator.gauss(0, 0.03))} for row in rows]
    answer = calibrate(lockstep, noisy, "-o", cluster)
    assert answer["cluster"]["nic_efficiency"] == pytest.approx(0.7, rel=0.04)
    assert answer["cluster"]["nvlink_efficiency"] == pytest.approx(0.6, rel=0.04)
    assert float(answer["cluster"]["nic_latency"].removesuffix("us")) == pytest.approx(12, rel=0.15)
    assert (answer["outliers"], answer["warnings"]) == ([], [])
    # A held-out point cannot be predicted better than its own noise, though a seen one is.
    assert 1 < answer["unseen_sizes"]["median_pct"] < 5
    assert 1 < answer["next_scale"]["median_pct"] < 6
    assert max(errors(lockstep, cluster, noisy)) < 0.001
    assert median(errors(lockstep, cluster, true_rows(lockstep, [32], range(9, 33, 2)))) < 0.04


def test_a_bump_is_interpolated_and_fades(lockstep, rows, cluster):
    bumped = [{**row, "time_us": row["time_us"] * (1.5 if row["bytes"] in (1 << 12, 1 << 14) else 1)} for row in rows]
    calibrate(lockstep, bumped, "-o", cluster)
    near, _, far, _, *_ = errors(lockstep, cluster, true_rows(lockstep, [2, 1024], [13, 31]))
    assert near == pytest.approx(0.5, abs=0.05)
    assert far < 0.15


def test_strays_are_flagged_at_their_lines_and_left_out(lockstep, rows, cluster):
    strays = [0, 16, 17, 30, 32, 3 * len(POWERS) - 1]
    spoilt = [{**row, "time_us": row["time_us"] * (20 if i in strays else 1)} for i, row in enumerate(rows)]
    answer = calibrate(lockstep, spoilt, "-o", cluster)
    assert sorted(outlier["line"] - 2 for outlier in answer["outliers"]) == strays
    assert max(errors(lockstep, cluster, rows)) < 0.06


def test_a_slow_sweep_is_flagged_and_does_not_bend_the_keys(lockstep, rows):
    slow = [
        {**row, "time_us": row["time_us"] * (3 if (row["collective"], row["nodes"]) == ("all_gather", 2) else 1)}
        for row in rows
    ]
    answer = calibrate(lockstep, slow)
    assert [outlier["message"].split(" takes ")[0] for outlier in answer["outliers"]] == ["all_gather 2x8"]
    assert answer["cluster"]["nic_efficiency"] == pytest.approx(0.7, rel=0.05)


def test_one_node_says_nothing_of_the_network(lockstep, rows, cluster):
    answer = calibrate(lockstep, [row for row in rows if row["nodes"] == 1], "-o", cluster)
    assert {"nic_efficiency", "nic_latency"} <= set(answer["undetermined"])
    assert re.search(r"no run spans nodes.* nic_latency=[\d.]+us", " ".join(answer["warnings"]))
    assert re.search(r"(?m)^# nic_latency = .* # default", cluster.read_text())
    assert answer["next_scale"] is None
    for ranks, more, basis in [
        (8, [], "calibrated"),
        (4, [], "extrapolated"),
        (8, ["--set=nvlink_gbps=4800"], "extrapolated"),
        (16, [], "uncalibrated"),
    ]:
        cost = answer_of(lockstep, "cost", "all_reduce", "1MiB", "--ranks", ranks, "--cluster", cluster, *more)
        assert cost["basis"] == basis


def test_a_key_that_is_set_is_not_fitted(lockstep, rows):
    answer = calibrate(lockstep, rows[:26], "--set=base_latency=1us")
    assert answer["cluster"]["base_latency"] == "1us"
    assert "base_latency" not in answer["fitted"]


def test_a_single_point_is_enough(lockstep, rows, cluster):
    assert calibrate(lockstep, rows[20:21], "-o", cluster)["unseen_sizes"] is None
    assert errors(lockstep, cluster, rows[20:21])[0] < 0.001


def test_pcie_is_told_from_nvlink(lockstep):
    asked = [{"collective": "all_reduce", "nodes": 1, "ranks": 4, "bytes": 1 << p, "gpu": "A100"} for p in POWERS]
    timed = lockstep("cost", "-", "--set=intra=pcie4", stdin=to_csv(asked)).stdout.replace("predicted_us", "time_us")
    assert answer_of(lockstep, "calibrate", "-", stdin=timed)["cluster"]["intra"] == "pcie4"


def test_real_gloo_runs_give_the_link_and_a_plot(lockstep, tmp_path):
    answer = answer_of(lockstep, "calibrate", "examples/gloo.csv", "--plot", tmp_path / "plot.svg")
    assert answer["cluster"]["nic_efficiency"] == pytest.approx(1, abs=0.05)
    assert answer["unseen_sizes"]["median_pct"] < 4
    panels = ET.parse(tmp_path / "plot.svg").findall("{*}g")
    assert [panel.findtext("{*}text") for panel in panels] == ["all_reduce 3x1", "broadcast 3x1"]
    assert [len(panel.findall("{*}circle")) for panel in panels] == [16, 16]


def continental(rows):
    def number(value):
        return f"{value:,}".translate(str.maketrans(",.", ".,"))

    return to_csv([{**r, "bytes": number(r["bytes"]), "time_us": number(r["time_us"])} for r in rows], delimiter=";")


SAVED = {
    "excel": lambda rows: ("\ufeffsep=,\r\n" + to_csv(rows, lineterminator="\r\n") + ",,,,\r\n").encode(),
    "utf-16-tabs": lambda rows: to_csv(rows, delimiter="\t").encode("utf-16"),
    "continental": continental,
    "title": lambda rows: "Times by nodes, ranks and size\n\n" + to_csv(rows),
    "headings": lambda rows: to_csv([{k.replace("_", " ").title(): v for k, v in reversed(r.items())} for r in rows]),
    "joined-and-shuffled": lambda rows: to_csv(rows[9:][::-1]) + "# more\n" + to_csv(rows[:9]),
    "gzip": lambda rows: gzip.compress(to_csv(rows).replace("all_reduce", "AllReduce").encode()),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_same_cluster(lockstep, rows, form):
    clean = lockstep("calibrate", "-", "-o", "-", stdin=to_csv(rows[:13])).stdout
    assert "[corrections]" in clean
    assert lockstep("calibrate", "-", "-o", "-", stdin=SAVED[form](rows[:13])).stdout == clean


HEAD = "collective,nodes,ranks,bytes,time_us\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("hello\n", "neither the output of nccl-tests nor a CSV"),
        (HEAD, "no measurement of two ranks or more"),
        (HEAD.replace("time_us", "time_ms") + "all_reduce,1,2,4,5\n", "there is no column 'time_us', only 'time_ms'"),
        (HEAD + "all_reduce,1,2,4,-5\n", ":2:18: error: time_us takes a number"),
        (HEAD + "all_reduce,1,2,4.5,5\n", ":2:16: error: bytes takes a size"),
        (HEAD + "all_reduce,4,2,4,5\n", "2 ranks cannot run on 4 nodes"),
        (HEAD + "shuffle,1,2,4,5\n", ":2:1: error: expected all_reduce"),
        (HEAD + "all_reduce,1,2,4\n", "this row has 4 cells, but there are 5 headings"),
        (HEAD + '"all_reduce,1,2,4,5\n', "this quote is never closed"),
        ("system," + HEAD + "a,all_reduce,1,2,4,5\nb,all_reduce,1,2,4,5\n", "choose with --system"),
    ],
)
def test_bad_measurements_are_refused_and_the_old_cluster_is_kept(lockstep, cluster, text, message):
    cluster.write_text("old")
    assert message in lockstep.refuse("calibrate", "-", "-o", cluster, stdin=text)
    assert cluster.read_text() == "old"


def test_measurements_are_never_overwritten(lockstep, tmp_path):
    path = tmp_path / "points.csv"
    path.write_text(HEAD + "all_reduce,1,2,4,5\n")
    lockstep.refuse("calibrate", path, "-o", path)
    lockstep.refuse("calibrate", tmp_path, "--plot", path)
    assert path.read_text().startswith(HEAD)


@pytest.mark.parametrize(("scale", "warns"), [(1, False), (0.001, True)])
def test_times_that_the_hardware_cannot_give_are_pointed_out(lockstep, rows, scale, warns):
    scaled = [{**row, "time_us": row["time_us"] * scale} for row in rows[: len(POWERS)]]
    assert ("in microseconds" in lockstep("calibrate", "-", stdin=to_csv(scaled)).stderr) == warns
