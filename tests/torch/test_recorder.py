import json
import socket
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
CASES = PROGRAMS / "cases.py"


def line_of(mark, program=CASES):
    return next(number for number, line in enumerate(program.read_text().splitlines(), 1) if line.endswith(f"# {mark}"))


def lines_in(finding):
    return [site["line"] for site in finding["sites"]]


def test_every_operation_is_recorded_with_its_arguments(lockstep, record):
    recording = record(CASES, 3, "every_operation")
    keys = ("is", "bytes", "dtype", "op", "root", "peer", "ranks")
    assert [tuple(each[key] for key in keys if key in each) for each in recording.operations(1)] == [
        ("all_reduce", 48, "int64", "max", [0, 1, 2]),
        ("all_gather", 144, "int64", [0, 1, 2]),
        ("reduce_scatter", 144, "int64", "sum", [0, 1, 2]),
        ("all_to_all", 48, "int64", [0, 1, 2]),
        ("gather", 144, "int64", 2, [0, 1, 2]),
        ("scatter", 144, "int64", 0, [0, 1, 2]),
        ("broadcast", 48, "int64", 2, [1, 2]),
        ("reduce", 8, "float32", "min", 1, [1, 2]),
        ("send", 48, "int64", 2, [0, 1, 2]),
        ("recv", 48, "int64", 0, [0, 1, 2]),
        ("recv", 48, "int64", [0, 1, 2]),
        ("barrier", [0, 1, 2]),
    ]
    assert [each["peer"] for each in recording.records(1) if each.get("is") == "source"] == [2]
    header = recording.records(1)[0]
    assert (header["host"], header["torch"][:2]) == (socket.gethostname(), "2.")
    assert lockstep.check(recording.folder)["verdict"] == "ok"


def test_compiled_code_is_recorded_when_it_runs_and_not_when_it_is_traced(lockstep, record):
    recording = record(CASES, 2, "compiled")
    assert recording.statuses == [0, 0], recording.output(0)
    assert [each["bytes"] for each in recording.operations(0)] == [12, 20, 12, 20]
    assert lockstep.check(recording.folder)["verdict"] == "ok"


@pytest.mark.parametrize("name", ["data_loader", "bad_argument", "starts_again"])
def test_what_is_unusual_but_sound(lockstep, record, name):
    recording = record(CASES, 2, name)
    assert recording.statuses == [0, 0], recording.output(1)
    assert sorted(path.name for path in recording.folder.iterdir()) == ["rank0.jsonl", "rank1.jsonl"]
    assert lockstep.check(recording.folder)["verdict"] == "ok"


@pytest.mark.parametrize(
    ("name", "world", "kind", "culprits", "mark"),
    [
        ("reduce_ops_differ", 3, "reduce-op-mismatch", [1], "reduce op"),
        ("splits_disagree", 2, "size-mismatch", [], "splits"),
        ("skips_new_group", 3, "missing-collective", [1], "new group"),
        ("crossed_tags_then_stuck", 2, "missing-collective", [1], "stuck"),
        ("raises", 3, "missing-collective", [1], "raise"),
        ("exits", 2, "missing-collective", [1], "exit"),
        ("segfaults", 2, "missing-rank", [1], "segfault"),
        ("killed_while_others_compute", 3, "missing-rank", [1], None),
        ("late", 2, "timeout", [1], "late"),
        ("hook_on_uneven_batches", 3, "missing-collective", [0], None),
    ],
)
def test_faults(lockstep, record, name, world, kind, culprits, mark):
    answer = lockstep.check(record(CASES, world, name, hangs=True).folder)
    (finding,) = answer["findings"]
    # A rank that goes wrong may get the others stopped before they have come to miss it.
    early = name in ("raises", "exits") and finding["kind"] == "missing-rank"
    assert (answer["verdict"], kind if early else finding["kind"], finding["culprits"]) == ("fail", kind, culprits)
    assert not mark or line_of(mark) in lines_in(finding)


def test_kill_9_of_every_rank_loses_nothing(lockstep, record):
    recording = record(CASES, 2, "crossed_tags_then_stuck", hangs=True, stop="kill")
    (finding,) = lockstep.check(recording.folder)["findings"]
    assert finding["culprits"] == [1]
    assert line_of("stuck") in lines_in(finding)


@pytest.mark.parametrize(
    ("name", "world", "kind", "mark"),
    [
        ("exchange", 2, "cycle", "exchange"),
        ("batch_of_two", 3, "missing-collective", "first batch"),
        ("crossed_tags", 2, "swapped", "tags"),
        ("two_threads", 2, "cycle", None),
    ],
)
def test_what_finishes_on_gloo_and_may_hang_on_nccl(lockstep, record, name, world, kind, mark):
    recording = record(CASES, world, name)
    answer = lockstep.check(recording.folder)
    assert not any(recording.statuses)
    assert (answer["verdict"], answer["findings"][0]["kind"]) == ("may-fail", kind)
    assert not mark or line_of(mark) in lines_in(answer["findings"][0])
    if kind != "swapped":
        assert lockstep.check(recording.folder, "--set", "backend=gloo")["verdict"] == "ok"


def test_threads_that_share_a_group_get_a_note(lockstep, record):
    (note,) = lockstep.check(record(CASES, 2, "thread_shares_group").folder)["notes"]
    assert "the threads saver and MainThread both use group world" in note


def test_run_finds_the_slow_rank(lockstep, record):
    folder = record(CASES, 2, "slow_rank").folder
    answer = lockstep.run(folder)
    assert answer["stragglers"] == [1]
    assert answer["step_us"] >= 200_000
    assert lockstep.run(folder, "--set", "cpu_scale@1=2")["step_us"] >= 400_000


def test_torchrun_with_gloo_standing_in_and_a_restart(lockstep, python, tmp_path):
    program = PROGRAMS / "asks_for_nccl.py"
    torchrun = [
        python,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--max-restarts=1",
        "--local-addr=127.0.0.1",
    ]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    # With the launcher's store, a restarted Gloo can read its peers' old addresses, and hang.
    torchrun = ["env", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1", *torchrun]
    done = lockstep("record", "-o", tmp_path, "--backend", "gloo", "--", *torchrun, program)
    assert done.returncode == 0, done.stderr
    assert "Recorded 2 ranks" in done.stderr

    first = lockstep("check", tmp_path, "--json")
    (finding,) = json.loads(first.stdout)["findings"]
    assert "attempt2" in first.stderr
    assert finding["culprits"] == [1]
    assert line_of("first attempt", program) in lines_in(finding)
    assert lockstep.check(tmp_path / "attempt2")["verdict"] == "ok"
    kinds = {json.loads(line).get("is") for line in (tmp_path / "attempt2/rank1.jsonl").read_text().splitlines()}
    assert {"set_device", "sync", "backward", "destroy", "end"} <= kinds
