"""`cost`, for one operation and for a file of them."""

from copy import copy

import pytest

from measurements import answer_of, from_csv, to_csv


def cost(lockstep, question):
    return answer_of(lockstep, "cost", *question.split())


@pytest.mark.parametrize(
    ("question", "algorithm", "protocol"),
    [
        ("all_reduce 8 --ranks 512 --cluster h100", "Tree", "LL"),
        ("all_reduce 1GiB --ranks 8 --cluster h100", "NVLS", "Simple"),
        ("all_reduce 1GiB --ranks 8 --cluster a100", "Ring", "Simple"),
        ("all_reduce 1GiB --ranks 16 --cluster h100", "NVLSTree", "Simple"),
        ("all_reduce 1GiB --ranks 8 --cluster h100 --set nccl_version=2.16", "Ring", "Simple"),
        ("all_gather 4MiB --ranks 64 --nodes 64 --cluster h100", "PAT", "Simple"),
        ("all_reduce 1GiB --ranks 8 --cluster h100 --set NCCL_ALGO=tree --set NCCL_PROTO=LL128", "Tree", "LL128"),
        ("all_reduce 8 --ranks 8 --set NCCL_PROTO=^LL,LL128", "Ring", "Simple"),
        ("send 1KiB", "Direct", "LL"),
        ("all_reduce 1MiB --ranks 4 --set backend=gloo", "Ring", "TCP"),
        ("broadcast 1MiB --ranks 4 --cluster cpu", "Tree", "TCP"),
    ],
)
def test_the_choice(lockstep, question, algorithm, protocol):
    answer = cost(lockstep, question)
    assert (answer["algorithm"], answer["protocol"]) == (algorithm, protocol)
    assert answer["latency_us"] + answer["transfer_us"] == pytest.approx(answer["time_us"])
    assert answer["basis"] == "uncalibrated"


def test_the_environment_applies_unless_a_setting_does(lockstep):
    forced = copy(lockstep)
    forced.environment = {**lockstep.environment, "NCCL_ALGO": "Tree"}
    assert "NCCL_ALGO=Tree in the environment applies" in forced("cost", "all_reduce", "1GiB", "--ranks=8").stderr
    assert cost(forced, "all_reduce 1GiB --ranks 8")["algorithm"] == "Tree"
    assert cost(forced, "all_reduce 1GiB --ranks 8 --set NCCL_ALGO=Ring")["algorithm"] == "Ring"


def test_an_impossible_choice_is_warned_of(lockstep):
    assert "a ring is assumed" in lockstep("cost", "all_gather", "1MiB", "--ranks=8", "--set=NCCL_ALGO=Tree").stderr


@pytest.mark.parametrize(
    ("flags", "bottleneck", "line_rate"),
    [
        ("--ranks 8 --cluster a100", "NVLink", 300),
        ("--ranks 2 --cluster pcie4", "PCIe", 31.5),
        ("--ranks 32 --cluster a100-efa", "NICs", 50),
        ("--ranks 32 --cluster h100 --set oversubscription=4", "fabric", 100),
        ("--ranks 4 --cluster cpu", "NICs", 1.25),
    ],
)
def test_large_sizes_come_near_the_slowest_link(lockstep, flags, bottleneck, line_rate):
    answer = cost(lockstep, f"all_gather 16GiB {flags}")
    assert answer["bottleneck"] == bottleneck
    assert 0.55 * line_rate < answer["busbw_gb_per_s"] < line_rate


def test_a_range_doubles(lockstep):
    assert [row["bytes"] for row in cost(lockstep, "reduce 1KiB..4KiB 5 --nodes 2")["sizes"]] == [1024, 2048, 4096, 5]


def test_run_takes_the_time_that_cost_gives(lockstep):
    run = lockstep.run("-", "--cluster=h100", stdin="world 32\nset init=warm\nall_reduce 25MiB\n")
    alone = cost(lockstep, "all_reduce 25MiB --ranks 32 --cluster h100")
    assert run["ranks"][0]["comm_us"] == pytest.approx(alone["time_us"], abs=0.01)


ROW = {"collective": "all_reduce", "nodes": "2", "gpus_per_node": "8", "bytes": "1048576", "gpu": "H100"}
ROW |= {"intra": "nvlink4-switch", "inter": "efa", "nics_per_node": "32", "nic_gbps": "100", "note": 'a, "b"'}


def test_a_row_describes_its_cluster_unless_one_is_named(lockstep):
    for flags, cluster in (([], "h100-efa"), (["--cluster=v100"], "v100")):
        [row] = from_csv(lockstep("cost", "-", *flags, stdin=to_csv([ROW])).stdout)
        expected = cost(lockstep, f"all_reduce 1MiB --ranks 16 --cluster {cluster}")["time_us"]
        assert row == {**ROW, "predicted_us": f"{expected:.3f}"}


def test_predictions_can_be_fed_back(lockstep):
    first = lockstep("cost", "-", stdin=to_csv([{**ROW, "time_us": "12,900"}], delimiter=";")).stdout
    assert from_csv(first)[0]["time_us"] == "12.900"
    assert lockstep("cost", "-", stdin=first).stdout == first


def test_unknown_hardware_gets_stated_defaults(lockstep):
    done = lockstep("cost", "-", stdin=to_csv([{**ROW, "gpu": "Z9000", "inter": "pigeon"}]))
    assert "gpu 'Z9000' is not known" in done.stderr
    assert "inter=infiniband" in done.stderr
    assert float(from_csv(done.stdout)[0]["predicted_us"]) > 0


def test_a_cell_never_becomes_a_formula_or_drives_a_terminal(lockstep):
    [row] = from_csv(lockstep("cost", "-", stdin=to_csv([{**ROW, "note": "=1+1\x1b[2J"}])).stdout)
    assert row["note"] == "'=1+1\\x1b[2J"


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ("", "needs an operation and a size"),
        ("all_redcue 1MiB --ranks 2", "did you mean 'all_reduce'"),
        ("all_reduce --ranks 2", "give a size"),
        ("all_reduce 5ms --ranks 2", "expected a size"),
        ("all_reduce 1MiB", "say how many ranks"),
        ("all_reduce 1MiB --ranks 16 --nodes 1", "16 ranks take from 2 to 16 nodes"),
        ("all_reduce 1MiB --ranks 2 --set NCCL_ALGO=Star", "one or more of Ring, Tree"),
        ("all_reduce 1MiB --ranks 2 --set nic_gbps=0", "a number above 0"),
        ("all_reduce 1MiB --ranks 2 --set timeout=1s", "no key of a cluster"),
        ("examples/gloo.csv --ranks 2", "does not apply to a file of points"),
    ],
)
def test_bad_questions_are_refused(lockstep, question, message):
    assert message in lockstep.refuse("cost", *question.split())


def test_sizes_as_nccl_tests_flags_give_them(lockstep):
    sizes = cost(lockstep, "all_reduce 8k 512M..1G --ranks 8")["sizes"]
    assert [size["bytes"] for size in sizes] == [8 << 10, 512 << 20, 1 << 30]


@pytest.mark.parametrize(("cluster", "limit"), [("a100-ethernet", "sockets"), ("v100-ethernet", "NICs")])
def test_what_limits_nccl_over_tcp(lockstep, cluster, limit):
    assert cost(lockstep, f"all_reduce 1GiB --ranks 16 --cluster {cluster}")["bottleneck"] == limit
