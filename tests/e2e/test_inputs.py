"""Finding the input, and what happens when it is damaged."""

import gzip
import json
import pickle
import random
import shutil
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def dumps(tmp_path):
    return Path(shutil.copytree(EXAMPLES / "dumps", tmp_path / "dumps"))


def culprits(answer):
    return answer["findings"][0]["culprits"]


def profile_text():
    return gzip.decompress((EXAMPLES / "profiles" / "rank0.json.gz").read_bytes())


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_dumps_pickled_again_by_python(lockstep, dumps, protocol):
    for path in dumps.iterdir():
        path.write_bytes(pickle.dumps(pickle.loads(path.read_bytes()), protocol))
    assert lockstep.check(dumps) == lockstep.check(EXAMPLES / "dumps")


@pytest.mark.parametrize("name", ["node7/nccl_trace_rank_{}.gz", "job42-rank{}-try3.pkl", "rank_{}/dump"])
def test_the_rank_comes_from_the_name(lockstep, tmp_path, name):
    for rank in range(4):
        path = tmp_path / name.format(3 - rank)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(gzip.compress((EXAMPLES / "dumps" / f"trace_{rank}").read_bytes()))
    assert culprits(lockstep.check(tmp_path)) == [3]


def test_other_files_in_the_folder_are_skipped(lockstep, dumps):
    (dumps / "train.log").write_text("step 1\n")
    (dumps / "model.pkl").write_bytes(pickle.dumps({"weights": [1.0]}))
    (dumps / "config.json").write_text('{"lr": 0.1}')
    (dumps / "loop").symlink_to(dumps)
    assert culprits(lockstep.check(dumps)) == [0]


def test_each_command_takes_its_own_kind_from_a_mixed_folder(lockstep, dumps):
    shutil.copytree(EXAMPLES / "profiles", dumps / "profiles")
    assert (lockstep.check(dumps)["world"], lockstep.run(dumps)["world"]) == (4, 2)


def test_other_json_beside_the_evidence_is_left_alone(lockstep, tmp_path):
    (tmp_path / "job.log").write_text("node1:9:9 [0] NCCL INFO NCCL version 2.21.5+cuda12.4\n")
    (tmp_path / "notes.json").write_text('{"about": "what pg_config holds"}')
    (tmp_path / "classes.json").write_text('{"0": [1, 2]}')
    assert lockstep.check(tmp_path)["verdict"] == "unknown"


def test_a_garbled_dump_is_an_error_and_never_a_missing_rank(lockstep, dumps):
    path = dumps / "trace_2"
    path.write_bytes(path.read_bytes()[:3000] + b"\xff" * 999)
    assert lockstep.refuse("check", dumps).startswith(f"{path}: error: ")


def test_a_pickle_is_never_executed(lockstep, dumps, tmp_path):
    class Intruder:
        def __reduce__(self):
            return Path.touch, (tmp_path / "executed",)

    (dumps / "trace_1").write_bytes(pickle.dumps({"pg_config": {}, "entries": [Intruder()]}, 2))
    assert "at byte" in lockstep.refuse("check", dumps)
    assert not (tmp_path / "executed").exists()


def test_text_from_a_dump_cannot_drive_the_terminal(lockstep, dumps):
    for path in dumps.iterdir():
        path.write_bytes(path.read_bytes().replace(b"rank0_eval", b'\x1b[2J\xff\n\xc2\x9b"x'))
    assert "\\x1b[2J\\xff\\x0a\\xc2\\x9b" in lockstep("check", dumps).stdout
    assert "\x1b[2J\ufffd\n" in lockstep.check(dumps)["findings"][0]["sites"][0]["file"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: text.index(b"traceEvents") + 20], "cut short before its first event"),
        (lambda text: text.replace(b'"ts":', b'"ts": ]', 1), "invalid JSON"),
        (lambda text: text.replace(b'"ts":', b'"when":'), "lacks a number for ts"),
        (lambda text: b'{"traceEvents": []}', "no events"),
        (lambda text: b'{"traceEvents": ' + b"[" * 999, "256 deep"),
    ],
)
def test_a_damaged_profile_is_an_error_with_its_place(lockstep, damage, message):
    error = lockstep.refuse("run", "-", stdin=damage(profile_text()))
    assert error.startswith("<stdin>")
    assert message in error


def test_a_profile_saved_on_windows_reads_alike(lockstep):
    saved = b"\xef\xbb\xbf" + profile_text().replace(b"\n", b"\r\n")
    assert lockstep.run("-", stdin=saved) == lockstep.run(EXAMPLES / "profiles" / "rank0.json.gz")


def test_a_merged_profile_is_split_by_rank(lockstep):
    events = []
    for rank in range(2):
        profile = json.loads(gzip.decompress((EXAMPLES / "profiles" / f"rank{rank}.json.gz").read_bytes()))
        events += [{**event, "args": {**event.get("args", {}), "rank": rank}} for event in profile["traceEvents"]]
    merged = lockstep.run("-", stdin=json.dumps({"traceEvents": events}))
    assert merged["world"] == 2
    assert merged["step_us"] == pytest.approx(lockstep.run(EXAMPLES / "profiles")["step_us"], abs=1)


@pytest.mark.parametrize("seed", range(40))
def test_random_damage_never_crashes(lockstep, dumps, seed):
    rng = random.Random(seed)
    path = dumps / f"trace_{seed % 4}"
    data = bytearray(path.read_bytes())
    for _ in range(rng.randint(1, 3)):
        data[rng.randrange(len(data))] = rng.choice([0, 1, 255, rng.randrange(256)])
    path.write_bytes(data)
    done = lockstep("check", dumps)
    assert (done.stdout == "") == (done.returncode == 2)
