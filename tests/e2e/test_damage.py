"""Invalid JSON, and files cut short by a kill: they yield what they hold, and are never blamed or passed."""

import gzip
import json
import os
import random
import shutil

import pytest

from conftest import ROOT
from nccl_dumps import FORMATS, Job
from test_nccl_dumps import Grid, blamed, exchange_ring, train

PROFILES = ROOT / "examples/profiles"


def kernel(start, name):
    return {"ph": "X", "cat": "kernel", "name": name, "ts": start, "dur": 10, "args": {"note": "NOTE", "stream": 7}}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("sound", "flawed"),
    [
        ('"NOTE"', ""),
        ('"NOTE"', "N/A"),
        ('"NOTE"', "-inf"),
        ('"NOTE"', '""default_pg""'),
        ("NAME", 'f("a", "b") of "c"'),
        ("NAME", 'g {"a": "b", "c": ["d"]} h'),
        ("NAME", "C:\\users\\me\\train.py"),
        ("NAME", "C:\\logs\\"),
        ("NAME", "a\tb\nc\x01"),
        ("INFO TEXT", 'option "x" is set'),
    ],
)
def test_kinetos_invalid_json_reads_like_valid(lockstep, tmp_path, sound, flawed, indent):
    events = [kernel(20 * i + 1, "ncclKernel_NAME" if i % 2 else "NAME") for i in range(800)]
    text = json.dumps({"INFO": ["INFO TEXT", "more"], "traceEvents": events}, indent=indent)
    path = tmp_path / "trace.json"
    path.write_text(text.replace(sound, flawed))
    done = lockstep("run", path, "--json")
    assert "invalid JSON" in done.stderr
    assert json.loads(done.stdout) == lockstep.run("-", stdin=text)


def test_a_cut_profile_gives_the_events_that_are_whole(lockstep):
    text = json.dumps({"traceEvents": [kernel(20 * i + 1, "k") for i in range(4)]})
    for end in range(text.rindex('{"ph"') - 2, len(text) - 2, 9):
        assert lockstep.run("-", stdin=text[:end])["ranks"][0]["recorded"]["compute_us"] == 30


@pytest.mark.parametrize("share", [0.0001, 0.3, 0.9])
@pytest.mark.parametrize("form", ["gzip", "plain", "zeros"])
def test_a_cut_profile_is_neither_a_straggler_nor_ok(lockstep, tmp_path, form, share):
    shutil.copy(PROFILES / "rank0.json.gz", tmp_path)
    data = (PROFILES / "rank1.json.gz").read_bytes()
    data = data if form == "gzip" else gzip.decompress(data)
    (tmp_path / "rank1.json.gz").write_bytes(data[: int(len(data) * share) + 5] + bytes(999 * (form == "zeros")))
    done = lockstep("run", tmp_path, "--json")
    assert "rank1.json.gz" in done.stderr and "cut short" in done.stderr
    assert json.loads(done.stdout)["stragglers"] == []
    assert json.loads(done.stdout)["verdict"] == "unknown"
    answer = lockstep.check(tmp_path)
    assert (answer["verdict"], answer["findings"]) == ("unknown", [])


@pytest.mark.parametrize("rank", range(4))
@pytest.mark.parametrize("case", ["rank0_eval_fixed", "broadcast_root"])
def test_an_empty_dump_is_no_missing_rank(lockstep, tmp_path, case, rank):
    folder = shutil.copytree(ROOT / "tests/data/gloo" / case, tmp_path / case)
    (folder / f"trace_{rank}").write_bytes(b"")
    answer = lockstep.check(folder)
    assert (answer["verdict"], blamed(answer)) == ("unknown", set())


def test_a_cut_dump_does_not_move_the_blame_to_a_missing_one(lockstep, tmp_path):
    folder = shutil.copytree(ROOT / "tests/data/gloo/size_mismatch_abort", tmp_path / "dumps")
    (folder / "trace_2").write_bytes(b"\x80\x02")
    assert blamed(lockstep.check(folder)) == set()


@pytest.mark.parametrize("command", ["check", "run"])
@pytest.mark.parametrize("case", ["nccl_ddp", "nccl_groups_cross"])
def test_an_empty_recording_is_neither_blamed_nor_passed(lockstep, tmp_path, case, command):
    folder = shutil.copytree(ROOT / "tests/data/recordings_v1" / case, tmp_path / case)
    (folder / "rank0.jsonl.gz").write_bytes(b"")
    answer = lockstep.ask(command, folder)
    assert (answer["verdict"], blamed(answer)) == ("unknown", set())
    (folder / "rank0.jsonl.gz").write_text("<html>403 Forbidden</html>")
    assert "rank0.jsonl.gz: error" in lockstep.refuse(command, folder)


def faulty_job(rng):
    job = rng.choice([lambda: Job(6), Grid])()
    culprit = rng.choice([None, rng.randrange(job.world)])
    for round_ in range(3):
        if round_ == 2 and culprit is not None:
            job.freeze_host(culprit)
        if isinstance(job, Grid):
            job.step()
        else:
            exchange_ring(train(job))
    return job


@pytest.mark.parametrize("seed", range(int(os.environ.get("LOCKSTEP_CUT_DUMPS", "15"))))
def test_a_cut_dump_adds_no_blame_and_is_never_ok(lockstep, tmp_path, seed):
    rng = random.Random(seed)
    version, form = rng.choice(FORMATS)
    folder = faulty_job(rng).write(tmp_path, version=version, form=form)
    whole = lockstep.check(folder)
    path = rng.choice(sorted(folder.iterdir()))
    data = rng.choice([bytes, gzip.compress])(path.read_bytes())
    path.write_bytes(data[: rng.choice([rng.randrange(1, 99), rng.randrange(1, len(data) - 20), len(data) - 20])])
    done = lockstep("check", folder, "--json")
    assert "cut short" in done.stderr
    answer = json.loads(done.stdout)
    assert answer["verdict"] in ("unknown", "unknown" if whole["verdict"] == "ok" else "fail")
    assert blamed(answer) <= blamed(whole)


@pytest.mark.parametrize("form", ["pickle", "json"])
def test_a_cut_dump_still_shows_its_mismatch(lockstep, tmp_path, form):
    job = train(Job(4))
    job.collective("all_reduce", shape=(8,), ranks=[0, 1, 3])
    job.collective("all_reduce", shape=(9,), ranks=[2])
    folder = train(job, steps=9).write(tmp_path, form=form)
    path = sorted(folder.iterdir())[2]
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    finding = lockstep.check(folder)["findings"][0]
    assert (finding["kind"], finding["culprits"]) == ("size-mismatch", [2])
