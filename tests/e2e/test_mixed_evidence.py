"""A job's folder or archive, with several kinds of file and several runs."""

import bz2
import gzip
import io
import json
import lzma
import os
import pickle
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

import job_logs
import nccl_dumps
from job_logs import steps, text_of

EXAMPLES = Path(__file__).parents[2] / "examples"
# The day on which the dumps are made.
LOG = job_logs.Job(day="615")


def write(path, *parts):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text_of(*parts))
    return path


def dumps(folder, came, **options):
    """Collective #2 of four ranks is issued only by those that came."""
    job = nccl_dumps.Job(4)
    job.collective()
    job.collective(ranks=came)
    return job.write(folder, **options)


def culprits(answer):
    return answer["findings"][0]["culprits"]


def test_the_log_says_why_the_dumps_culprit_is_absent(lockstep, tmp_path):
    dumps(tmp_path / "dumps", [0, 1, 3])
    write(tmp_path / "job.log", LOG.traceback(2), LOG.timeouts([0, 1, 3], number=2))
    answer = lockstep.check(tmp_path)
    assert (culprits(answer), "out of memory" in answer["findings"][0]["message"]) == ([2], True)


def test_the_log_decides_what_the_dumps_cannot(lockstep, tmp_path):
    dumps(tmp_path, [0])
    assert culprits(lockstep.check(tmp_path)) == []
    write(tmp_path / "job.log", LOG.traceback(2), LOG.timeout(0, number=2))
    assert culprits(lockstep.check(tmp_path)) == [2]


def test_the_log_of_another_run_is_left_out(lockstep, tmp_path):
    dumps(tmp_path, [0])
    write(tmp_path / "job.log", LOG.traceback(2), LOG.timeout(0, number=500))
    answer = lockstep.check(tmp_path)
    assert culprits(answer) == []
    assert any("another run" in note for note in answer["notes"])


def test_sound_dumps_beside_a_failure_are_not_ok(lockstep, tmp_path):
    dumps(tmp_path, range(4))
    write(tmp_path / "job.log", LOG.traceback(2))
    assert lockstep.check(tmp_path)["verdict"] == "unknown"


def test_a_profile_gives_way_only_to_a_log_of_a_failure(lockstep, tmp_path):
    shutil.copytree(EXAMPLES / "profiles", tmp_path / "profiles")
    write(tmp_path / "job.log", steps(1))
    assert lockstep.check(tmp_path)["verdict"] == "ok"
    write(tmp_path / "job.log", LOG.timeouts([0, 1, 3]))
    assert (culprits(lockstep.check(tmp_path)), lockstep.run(tmp_path)["world"]) == ([2], 2)


@pytest.mark.parametrize("names", [("attempt_9", "attempt_10"), ("2031-03-06/fr", "2031-03-07/fr"), (".", "restart")])
def test_the_latest_dumps_are_read_and_never_filled_up(lockstep, tmp_path, names):
    for path in dumps(tmp_path / names[0], [0, 1, 3]).glob("*"):
        os.utime(path, (1, 1))
    dumps(tmp_path / names[1], [0, 2, 3], missing=[3])
    done = lockstep("check", tmp_path, "--json")
    answer = json.loads(done.stdout)
    assert (culprits(answer), answer["missing_ranks"], "several runs" in done.stderr) == ([1], [3], True)


def test_dumps_of_two_runs_that_are_named_are_refused(lockstep, tmp_path):
    files = [*dumps(tmp_path / "a", [0]).iterdir(), *dumps(tmp_path / "b", [1]).iterdir()]
    assert "both dumps of rank 0" in lockstep.refuse("check", *files)


@pytest.mark.parametrize("names", [("slurm-4101.out", "slurm-4102.out"), ("b.log", "a.log")])
def test_the_latest_log_is_read(lockstep, tmp_path, names):
    write(tmp_path / names[0], LOG.traceback(1), LOG.timeouts([2]))
    write(tmp_path / names[1], job_logs.Job(day="616").timeouts([0, 1, 3], number=40))
    assert culprits(lockstep.check(tmp_path)) == [2]


def dated(*stamps):
    return [f"{stamp} INFO step {10 * number} loss 2.5" for stamp in stamps for number in range(3)]


def hang(day="615", clock="16:00:00", number=731):
    """Rank 1 never comes."""
    return job_logs.Job(day=day, clock=clock).timeouts([0, 2, 3], number=number)


def set_mtimes(folder, seconds):
    for path in folder.rglob("*"):
        os.utime(path, (seconds, seconds))


def put_back(paths, hours):
    for path in paths:
        dump = pickle.loads(path.read_bytes())
        for entry in dump["entries"]:
            entry["time_created_ns"] -= hours * 3600 * 10**9
        path.write_bytes(pickle.dumps(dump, protocol=2))


def check_with_warnings(lockstep, *paths):
    done = lockstep("check", *paths, "--json")
    return json.loads(done.stdout), " ".join(done.stderr.split())


LATER_LOGS = {
    "next-day": ("job.log", hang("616", "18:00:00")),
    "same-number": ("job.log", hang("620", number=2)),
    "exception": ("job.log", dated("2025-06-17 09:00:00") + LOG.traceback(1)),
    "next-year": ("job.log", dated("06/01/2026 09:00:00") + LOG.traceback(1)),
    "same-day": ("job.log", LOG.timeouts([0, 1, 3], number=2) + steps(1, 2, 3) + hang()),
    "next-attempt": ("attempt_1/job.log", LOG.traceback(1)),
}


@pytest.mark.parametrize("case", LATER_LOGS)
def test_dumps_give_way_to_the_log_of_a_later_failure(lockstep, tmp_path, case):
    dumps(tmp_path / "attempt_0", [0, 1, 3])
    name, lines = LATER_LOGS[case]
    write(tmp_path / name, lines)
    answer, warnings = check_with_warnings(lockstep, tmp_path)
    assert (culprits(answer), "the dumps are left out" in warnings) == ([1], True)
    assert lockstep("convert", tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("lines", "note"),
    [
        (hang("612"), "an earlier run's"),
        (hang("615"), "do not show which run is the later"),
        (dated("2025-06-19 09:00:00"), ""),
        (job_logs.Job(day="618").launcher_stops(0, 4, status=-15), ""),
    ],
)
def test_dumps_stand_against_other_logs(lockstep, tmp_path, lines, note):
    dumps(tmp_path, [0, 1, 3])
    write(tmp_path / "job.log", lines)
    answer = lockstep.check(tmp_path)
    assert (culprits(answer), note in " ".join(answer["notes"])) == ([2], True)


def test_on_one_day_the_times_of_files_that_were_not_copied_decide(lockstep, tmp_path):
    written = nccl_dumps.START_NS // 10**9 + 600
    set_mtimes(dumps(tmp_path, [0, 1, 3]), written)
    os.utime(write(tmp_path / "job.log", hang()), (written + 7200, written + 7200))
    assert culprits(lockstep.check(tmp_path)) == [1]


OLD_FAULT = LOG.traceback(3)
NEW_FAULT = LOG.traceback(1, "KeyError: 'lr'")
# The later run's file, whose culprit is rank 1, and the earlier run's.
TWO_RUNS = {
    "clocks": {"a.log": hang(), "z.log": dated("2025-06-15 11:00:00") + OLD_FAULT},
    "exceptions": {
        "a.log": dated("06/15/2025 11:00:00") + NEW_FAULT,
        "z.log": dated("06/14/2025 11:00:00") + OLD_FAULT,
    },
    "new-year": {"a.log": hang("102"), "z.log": job_logs.Job(day="1230").timeouts([0, 1, 3])},
    "one-path": {"a.log": hang(), "z/2025-06-11/out.log": OLD_FAULT},
    "two-paths": {"b_20250615_1400.log": NEW_FAULT, "z_20250615_0900.log": OLD_FAULT},
    "rotated": {"job.log": hang(), "job.log.old": OLD_FAULT},
    "counters": {"a/attempt_0/job.log": hang(), "z/attempt_2/job.log": job_logs.Job(day="610").timeouts([0, 1, 3])},
}


@pytest.mark.parametrize("case", TWO_RUNS)
def test_a_copied_folder_gives_the_later_run(lockstep, tmp_path, case):
    _, earlier = (write(tmp_path / name, lines) for name, lines in TWO_RUNS[case].items())
    set_mtimes(tmp_path, 1_800_000_000)
    os.utime(earlier, (1_800_000_500, 1_800_000_500))
    answer, warnings = check_with_warnings(lockstep, tmp_path)
    assert (culprits(answer), "of another run" in warnings, "nothing shows" in warnings) == ([1], True, False)


def test_a_guess_at_the_later_run_is_called_one(lockstep, tmp_path):
    write(tmp_path / "logs" / "a.log", OLD_FAULT)
    write(tmp_path / "logs" / "b.log", LOG.traceback(3, "KeyError: 'lr'"))
    dumps(tmp_path / "dumps" / "a", [0, 1, 3])
    dumps(tmp_path / "dumps" / "b", [0, 2, 3])
    for kind in ("logs", "dumps"):
        assert "nothing shows which is the late" in check_with_warnings(lockstep, tmp_path / kind)[1]


def test_the_clocks_of_dumps_come_before_their_folders_names(lockstep, tmp_path):
    dumps(tmp_path / "new", [0, 2, 3])
    put_back(dumps(tmp_path / "old", [0, 1, 3]).iterdir(), hours=5)
    assert culprits(lockstep.check(tmp_path)) == [1]


@pytest.mark.parametrize(
    "later",
    [
        dated("2025-06-15 15:49:00") + hang(),
        ["2025-06-15 15:45:00 INFO loading the model", *hang()],
        dated("2025-06-15 15:49:00") + NEW_FAULT,
    ],
)
def test_work_after_a_failure_and_a_pause_is_another_run(lockstep, later):
    answer = lockstep.check("-", stdin=text_of(dated("2025-06-15 09:00:00"), OLD_FAULT, later))
    assert (culprits(answer), "several runs" in " ".join(answer["notes"])) == ([1], True)


def test_a_long_wait_for_a_dead_rank_is_no_other_run(lockstep):
    text = text_of(dated("2025-06-15 14:00:00"), LOG.traceback(1), hang()).replace("60001", "720001")
    answer = lockstep.check("-", stdin=text.replace("=600000", "=7200000"))
    assert ("out of memory" in answer["findings"][0]["message"], answer["notes"]) == (True, [])


def test_a_restart_that_went_well_is_told_of(lockstep, tmp_path):
    failure = OLD_FAULT + LOG.launcher_stops(3, 4, status=1)
    answer = lockstep.check("-", stdin=text_of(failure, steps(1, 2, 3), ["all done"]))
    assert (culprits(answer), "ends with 'all done'" in " ".join(answer["notes"])) == ([3], True)
    write(tmp_path / "slurm-4101.out", failure)
    write(tmp_path / "slurm-4102.out", steps(1, 2, 3))
    assert "that run shows no failure" in " ".join(lockstep.check(tmp_path)["notes"])


@pytest.mark.parametrize(("count", "op"), [(9, "all_reduce"), (1, "all_reduce"), (3, "broadcast")])
def test_a_dump_left_by_an_earlier_run_is_named(lockstep, tmp_path, count, op):
    for job, operations, missing in [
        (nccl_dumps.Job(4), [op] * count, []),
        (nccl_dumps.Job(4), ["all_reduce"] * 3, [2]),
    ]:
        for operation in operations:
            job.collective(operation)
        job.write(tmp_path, missing=missing)
    put_back([tmp_path / "trace_2"], hours=20)
    answer = lockstep.check(tmp_path)
    assert (answer["verdict"], "the dump of rank 2 is older" in " ".join(answer["notes"])) == ("unknown", True)


@pytest.mark.parametrize("kind", ["profiles", "schedule", "dumps"])
def test_nothing_passes_beside_the_log_of_a_cancelled_job(lockstep, tmp_path, kind):
    if kind == "profiles":
        shutil.copytree(EXAMPLES / "profiles", tmp_path / "profiles")
    elif kind == "schedule":
        write(tmp_path / "job.sched", ["world 2", "all_reduce 1MiB"])
    else:
        dumps(tmp_path, range(4))
    write(tmp_path / "job.log", steps(1))
    answer = lockstep.check(tmp_path)
    assert (answer["verdict"], "logs were read" in " ".join(answer["notes"])) == ("ok", kind != "dumps")
    cancelled = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2025-06-15T20:00:00 DUE TO TIME LIMIT ***"
    write(tmp_path / "job.log", steps(1), [cancelled])
    done = lockstep("check", tmp_path)
    assert (done.stdout.split()[0], "job.log:2" in done.stdout) == ("UNKNOWN", True)


def test_a_named_schedule_does_not_pass_beside_a_failure(lockstep, tmp_path):
    schedule = write(tmp_path / "job.sched", ["world 2", "all_reduce 1MiB"])
    assert lockstep.check(schedule, write(tmp_path / "job.log", hang()))["verdict"] == "unknown"


def test_a_rank_is_silent_only_if_its_file_is_here(lockstep, tmp_path):
    old = job_logs.Job("2.0")
    for rank in (0, 1, 3):
        write(tmp_path / "attempt_0" / str(rank) / "stderr.log", old.timeout(rank))
    assert culprits(lockstep.check(tmp_path)) == []
    write(tmp_path / "attempt_0" / "2" / "stderr.log")
    assert culprits(lockstep.check(tmp_path)) == [2]


def test_nodes_logs_are_combined_and_a_copy_does_no_harm(lockstep, tmp_path):
    write(tmp_path / "node0.log", LOG.timeouts(range(8)))
    write(tmp_path / "node1.log", LOG.timeouts(range(8, 15)), LOG.timeout(15, op="BROADCAST"))
    write(tmp_path / "rank3.log", LOG.timeout(3))
    answer = lockstep.check(tmp_path)
    assert (culprits(answer), answer["missing_ranks"]) == ([15], [])


def test_a_stack_dump_gives_the_silent_ranks_line(lockstep, tmp_path):
    write(tmp_path / "job.log", LOG.timeouts([0, 1, 3]))
    shutil.copy(Path(__file__).parents[1] / "data" / "logs" / "py-spy" / "rank2.txt", tmp_path)
    assert [(site["line"], site["ranks"]) for site in lockstep.check(tmp_path)["findings"][0]["sites"]] == [(9, [2])]


@pytest.fixture
def folder(tmp_path):
    job = tmp_path / "job"
    dumps(job / "dumps", [0, 1, 3], missing=[2])
    shutil.copytree(EXAMPLES / "profiles", job / "profiles")
    write(job / "job.log", LOG.traceback(2), LOG.timeouts([0, 1, 3], number=2))
    write(job / "train.py", ["import torch", "try: x[rank]", "except ValueError: pass"])
    with zipfile.ZipFile(job / "step100.pt", "w") as checkpoint:
        checkpoint.writestr("archive/data.pkl", b"\x80\x02}.")
    return job


@pytest.mark.parametrize("form", ["gztar", "zip"])
def test_an_archive_reads_as_its_folder(lockstep, folder, form):
    archive = Path(shutil.make_archive(folder.parent / "packed", form, folder))
    assert lockstep.check(archive) == lockstep.check("-", stdin=archive.read_bytes()) == lockstep.check(folder)
    assert lockstep.run(archive) == lockstep.run(folder)


def test_dumps_that_an_archive_stores_once(lockstep, tmp_path):
    folder = dumps(tmp_path / "job", [0, 1, 3], missing=[1])
    (folder / min(os.listdir(folder)).replace("0", "1")).hardlink_to(min(folder.iterdir()))
    answer = lockstep.check(shutil.make_archive(tmp_path / "packed", "tar", folder))
    assert (culprits(answer), answer["missing_ranks"]) == ([2], [])


def zstd_frame(data):
    """Of one block that is stored as it is."""
    return b"\x28\xb5\x2f\xfd\x00\x58" + (len(data) << 3 | 1).to_bytes(3, "little") + data


def two_gzip_members(data):
    return gzip.compress(data[:999]) + gzip.compress(data[999:]) + bytes(9)


@pytest.mark.parametrize("pack", [lzma.compress, bz2.compress, zstd_frame, two_gzip_members])
def test_each_compression_of_a_log_and_of_an_archive(lockstep, tmp_path, pack):
    assert culprits(lockstep.check("-", stdin=pack(text_of(LOG.timeouts([0, 1, 3])).encode()))) == [2]
    archive = Path(shutil.make_archive(tmp_path / "packed", "tar", dumps(tmp_path / "job", [0, 1, 3])))
    archive.write_bytes(pack(archive.read_bytes()))
    assert culprits(lockstep.check(archive)) == [2]
    assert "error" in lockstep.refuse("check", "-", stdin=archive.read_bytes()[: archive.stat().st_size // 2])


def profile_of(rank, start, took=10, world=2):
    event = {"ph": "X", "cat": "kernel", "name": "k", "ts": start, "dur": took, "args": {"stream": 7, "rank": rank}}
    return {"distributedInfo": {"rank": rank, "world_size": world}, "traceEvents": [event]}


WANTED = [profile_of(rank, 500, took=77) for rank in range(2)]
EARLIER = [profile_of(rank, 100) for rank in range(2)]
MERGED = {"traceEvents": [profile_of(rank, 900)["traceEvents"][0] for rank in range(2)]}
SETS = {
    "steps": {"it_20/0": WANTED[0], "it_20/1": WANTED[1], "it_9/0": EARLIER[0], "it_9/1": EARLIER[1]},
    "nodes": {"n0/a/t": WANTED[0], "n1/a/t": WANTED[1], "n0/b/t": EARLIER[0], "n1/b/t": EARLIER[1]},
    "partial": {"a/0": WANTED[0], "a/1": WANTED[1], "b/0": profile_of(0, 900)},
    "worlds": {"a/0": WANTED[0], "a/1": WANTED[1], "b/3": profile_of(3, 900, world=4)},
    "merged": {"trace/0": WANTED[0], "trace/1": WANTED[1], "z/all": MERGED},
    "merged-beside": {"0": WANTED[0], "1": WANTED[1], "all": MERGED},
    "cycles": {"h_7.20": WANTED[0], "h_8.20": WANTED[1], "h_7.10": EARLIER[0], "h_8.10": EARLIER[1]},
}


@pytest.mark.parametrize("case", SETS)
def test_one_whole_set_of_profiles_is_read(lockstep, tmp_path, case):
    files = [write(tmp_path / f"{name}.json", [json.dumps(profile)]) for name, profile in SETS[case].items()]
    done = lockstep("run", tmp_path, "--json")
    assert [rank["recorded"]["compute_us"] for rank in json.loads(done.stdout)["ranks"]] == [77, 77]
    assert f"reading the one that has {files[0]}" in done.stderr
    assert "error" in lockstep.refuse("run", *files)


def test_cycles_that_only_some_ranks_wrote_are_never_mixed(lockstep, tmp_path):
    for name, profile in {"h_7.20": WANTED[0], "h_7.10": EARLIER[0], "h_8.10": EARLIER[1]}.items():
        write(tmp_path / f"{name}.json", [json.dumps(profile)])
    assert "both profiles of rank 0" in lockstep.refuse("run", tmp_path)


def test_an_archive_that_is_cut_short_blames_no_rank(lockstep, tmp_path):
    archive = Path(shutil.make_archive(tmp_path / "packed", "tar", EXAMPLES / "dumps"))
    assert "cannot unpack it" in lockstep.refuse("check", "-", stdin=archive.read_bytes()[:-15000])
    with tarfile.open(archive) as whole:
        last_member = whole.getmembers()[-1].offset
    os.truncate(archive, last_member)
    assert "cut short" in lockstep.refuse("check", archive)


def test_a_name_in_an_archive_is_no_path(lockstep, tmp_path):
    text = text_of(LOG.timeouts([0, 1, 3])).encode()
    with tarfile.open(tmp_path / "job.tar", "w") as archive:
        member = tarfile.TarInfo(f"{tmp_path}/\x1b[2Jescaped.log")
        member.size = len(text)
        archive.addfile(member, io.BytesIO(text))
    assert "\\x1b[2Jescaped.log" in lockstep("info", tmp_path / "job.tar").stdout
    assert [path.name for path in tmp_path.iterdir()] == ["job.tar"]


def test_info(lockstep, folder):
    answer = json.loads(lockstep("info", folder, "--json").stdout)
    found = {each["kind"]: (len(each["files"]), each["world"], each["missing_ranks"]) for each in answer["found"]}
    assert found == {"dumps": (3, 4, [2]), "profiles": (2, 2, []), "job logs": (1, 4, [])}
    assert [Path(path).name for path in answer["skipped"]] == ["step100.pt", "train.py"]
    assert ["run" in each["commands"] for each in answer["found"]] == [False, True, False]


def test_info_says_why_a_kind_cannot_be_read(lockstep, folder):
    dump = folder / "dumps" / "trace_1"
    dump.write_bytes(dump.read_bytes().replace(b"X\x07\x00\x00\x00entries", b"\xff\x07\x00\x00\x00entries"))
    done = lockstep("info", folder)
    assert (done.returncode, "problem" in done.stdout, "trace_1" in done.stdout) == (0, True, True)
