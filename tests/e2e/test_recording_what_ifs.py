"""Other worlds, networks and compression for the recorder's files."""

import json

import pytest

MS = 10**6
LINKS = "version = 1\ngpu = cpu\ngpus_per_node = 1\ninter = tcp\nnics_per_node = 1\nnic_gbps = 1\n"


def write_recording(folder, *, world=2, finished=True, message=False):
    """Each step has 30 ms on the host, and then reduces for 70 ms."""
    folder.mkdir()
    for rank in range(world):
        header = {"lockstep_recording": 1, "rank": rank, "world": world, "attempt": 1, "host": f"node{rank}"}
        records = [
            {**header, "started": 10**18, "torch": "2.13.0"},
            {"is": "stack", "id": 1, "frames": [["train.py", 7, "main"]]},
            {"is": "thread", "id": 2, "name": "MainThread", "main": True},
            {"is": "group", "id": 3, "name": "0", "ranks": list(range(world)), "backend": "gloo"},
        ]
        place = {"thread": 2, "stack": 1}
        for step in range(5):
            call, begin = 10 + 3 * step, (5000 + 100 * step) * MS
            what = {"is": "all_reduce", "op": "sum"}
            what = {"is": ("send", "recv")[rank], "peer": 1 - rank} if message else what
            tensor = {"group": 3, "bytes": 64 << 20, "dtype": "float32"}
            records += [
                {**what, **place, **tensor, "id": call, "t": begin + 30 * MS},
                {"is": "wait", **place, "id": call + 1, "for": call, "t": begin + 30 * MS},
                {"is": "return", "of": call + 1, "t": begin + 100 * MS},
                {"is": "step", **place, "id": call + 2, "t": begin + 100 * MS},
            ]
        records += [{"is": "end", "t": 5501 * MS}] if finished else []
        (folder / f"rank{rank}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return folder


@pytest.fixture
def links(tmp_path):
    (tmp_path / "links.ini").write_text(LINKS)
    return f"--recorded-on={tmp_path / 'links.ini'}"


@pytest.mark.parametrize(
    ("setting", "step_ms"),
    [
        ("nic_gbps=1", 100),
        ("nic_gbps=2", 65),
        ("compression=fp16", 65),
        ("comm_scale=2", 170),
        ("cpu_scale@1=2", 130),
        ("world=1", 30),
        ("world=4", 135),
    ],
)
def test_a_setting_moves_the_step_as_a_ring_would(lockstep, tmp_path, links, setting, step_ms):
    folder = write_recording(tmp_path / "job")
    sweep = json.loads(lockstep("whatif", folder, links, "--json", f"--set={setting}").stdout)
    variant = sweep["variants"][0]
    assert sweep["baseline"]["step_us"] == 100_000
    assert (variant["verdict"], variant["step_us"]) == ("ok", pytest.approx(1000 * step_ms, rel=0.02))
    assert lockstep.run(folder, links, f"--set={setting}")["step_us"] == variant["step_us"]


def test_a_copy_can_be_the_straggler(lockstep, tmp_path, links):
    answer = lockstep.run(write_recording(tmp_path / "job"), links, "--set=world=6", "--set=cpu_scale@5=2")
    assert (answer["world"], answer["stragglers"], answer["cost_basis"]) == (6, [5], "uncalibrated")


def test_the_start_of_a_job_does_not_hide_what_a_step_would_gain(lockstep, tmp_path):
    answer = lockstep.run(write_recording(tmp_path / "job"))
    first = answer["critical_path"]["parts"][0]
    assert (first["what"], first["file"]) == ("host time before the first step", "train.py")
    assert (answer["gains"][0]["settings"], answer["gains"][0]["step_us"]) == ({"comm_scale": "0.5"}, 65_000)


@pytest.mark.parametrize(
    ("job", "setting", "complaint"),
    [
        ({}, "bucket_cap=1MiB", "when each gradient was ready"),
        ({"finished": False}, "world=4", "not all the recorded ranks finished"),
        ({"message": True}, "world=4", "sends and receives between particular ranks"),
    ],
)
def test_what_a_recording_cannot_answer_is_refused(lockstep, tmp_path, job, setting, complaint):
    assert complaint in lockstep.refuse("whatif", write_recording(tmp_path / "job", **job), f"--set={setting}")


def test_standard_input_cannot_be_read_again(lockstep, tmp_path):
    text = (write_recording(tmp_path / "job", world=1) / "rank0.jsonl").read_text()
    assert "must be in files" in lockstep.refuse("whatif", "-", "--set=world=2", stdin=text)
