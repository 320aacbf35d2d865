"""The recorder's files, written here by hand: how ranks' endings are weighed, and what damage does."""

import gzip
import json
import random
import sys
from pathlib import Path

import pytest

KEPT = Path(__file__).parents[1] / "data/recordings_v1"
SECOND = 10**9
LOST = "RuntimeError: [gloo/transport/tcp/pair.cc:553] Connection closed by peer"


class Rank:
    """Writes what the recorder would. A stack's id is its line."""

    def __init__(self, rank, world, backend="gloo", host="a"):
        self.header = {"lockstep_recording": 1, "rank": rank, "world": world, "attempt": 1}
        self.on_gpu = backend == "nccl"
        self.time, self.signal = 0, None
        self.records = [{**self.header, "host": host, "started": 0, "torch": "2.11.0"}]
        self.add("thread", id=0, name="MainThread", main=True)
        self.add("group", id=0, name="0", ranks=list(range(world)), backend=backend)
        for line in range(1, 6):
            self.add("stack", id=line, frames=[["train.py", line, "main"]])

    def add(self, kind, **fields):
        self.records.append({"is": kind, **fields})
        return self

    def call(self, kind, line=1, **fields):
        self.time += SECOND // 10
        self.add(kind, id=len(self.records), t=self.time, thread=0, stack=line, **fields)
        return self.records[-1]["id"]

    def all_reduce(self, returns=True, error=None, group=0):
        fields = {"group": group, "bytes": 64, "dtype": "float32", "op": "sum"}
        if self.on_gpu:
            issued = self.call("all_reduce", stream=0, **fields)
            self.add("gpu", of=issued, ns=1000)
            return self.add("done", of=issued, t=self.time) if returns else self
        wait = self.call("wait", **{"for": self.call("all_reduce", **fields, **{"async": True})})
        return self.add("return", of=wait, t=self.time, **({"error": error} if error else {})) if returns else self

    def steps(self, count):
        for _ in range(count):
            self.all_reduce().call("step")
        return self

    def stands(self, line, *seconds):
        for spell in seconds or (1, 2):
            self.add("quiet", t=self.time + spell * SECOND, since=self.time, stacks=[[0, line]])
        return self

    def waits(self, *seconds):
        return self.all_reduce(returns=False).stands(1, *seconds)

    def ends(self):
        return self.add("end", t=self.time)

    def gets(self, line, fatal=None):
        opening = f"Fatal Python error: {fatal}\n\n" if fatal else ""
        self.signal = f'{opening}Current thread 0x1 (most recent call first):\n  File "train.py", line {line} in main\n'
        return self

    def text(self):
        return "".join(f"{json.dumps(record)}\n" for record in self.records)


def job(world, steps=2, **facts):
    return [Rank(rank, world, **facts).steps(steps) for rank in range(world)]


@pytest.fixture
def save(tmp_path):
    def write(ranks):
        for rank in ranks:
            stem = tmp_path / f"rank{rank.header['rank']}"
            stem.with_suffix(".jsonl").write_text(rank.text())
            if rank.signal:
                stem.with_suffix(".signal").write_text(
                    f"{json.dumps({**rank.header, 'part': 'signal'})}\n{rank.signal}"
                )
        return tmp_path

    return write


def gist(answer):
    return answer["verdict"], *((finding["kind"], finding["culprits"]) for finding in answer["findings"])


def test_a_job_that_is_still_running_is_undecided_and_can_be_timed(lockstep, save):
    a, b = job(2, steps=5)
    folder = save([a.all_reduce(returns=False), b])
    assert gist(lockstep.check(folder)) == ("unknown",)
    answer = lockstep.run(folder)
    assert (answer["verdict"], answer["step_us"]) == ("ok", 300_000)
    assert any("had not finished" in note for note in answer["notes"])


def test_stopping_a_sound_job_blames_nobody(lockstep, save):
    a, b = job(2)
    assert gist(lockstep.check(save([a.gets(2), b.all_reduce(error=LOST).gets(1)]))) == ("unknown",)


def test_stopping_one_machine_does_not_mean_that_the_other_was_killed(lockstep, save):
    ranks = [Rank(0, 2, host="a").steps(2).gets(2), Rank(1, 2, host="b").steps(2)]
    assert gist(lockstep.check(save(ranks))) == ("unknown",)


def test_a_rank_without_the_launchers_signal_was_killed(lockstep, save):
    a, b, c = job(3)
    assert gist(lockstep.check(save([a.gets(2), b, c.gets(2)]))) == ("fail", ("missing-rank", [1]))


def test_silence_is_suspected_at_first_and_blamed_when_it_lasts(lockstep, save):
    a, b = job(2, backend="nccl")
    assert gist(lockstep.check(save([a.waits(), b]))) == ("unknown", ("missing-collective", [1]))
    answer = lockstep.check(save([a.stands(1, 16), b]))
    assert gist(answer) == ("fail", ("missing-rank", [1]))
    assert "rank 1 fell silent for 16 s" in answer["findings"][0]["message"]


def test_a_rank_that_the_watchdog_aborts_is_not_the_culprit(lockstep, save):
    a, b = job(2, backend="nccl")
    answer = lockstep.check(save([a.waits(1, 600).gets(1, "Aborted"), b.stands(3, 1, 600).gets(3)]))
    assert gist(answer) == ("fail", ("missing-collective", [1]))


def test_nobody_is_named_where_most_ranks_stand_elsewhere(lockstep, save):
    a, b, c = job(3)
    answer = lockstep.check(save([a.waits(), b.stands(3), c.stands(3)]))
    assert gist(answer) == ("fail", ("missing-collective", []))
    assert "Either rank 0 went too far" in answer["findings"][0]["advice"]


def test_calls_that_agree_and_never_finish(lockstep, save):
    ranks = [rank.waits() for rank in job(2, backend="nccl")]
    folder = save(ranks)
    converted = lockstep("convert", folder, "--set", "timeout=60min").stdout
    answers = [lockstep.check(folder), lockstep.check(folder, "--set", "timeout=60min")]
    for answer in [*answers, lockstep.check("-", stdin=converted)]:
        assert gist(answer) == ("fail", ("stuck-collective", []))


def test_an_attempt_that_finished_does_not_hide_a_later_one_that_hung(lockstep, save):
    first = job(2)
    for rank in first:
        rank.ends()
    folder = save(first)
    (folder / "attempt2").mkdir()
    for number, rank in enumerate(job(2, backend="nccl")):
        rank.records[0]["attempt"] = 2
        (folder / f"attempt2/rank{number}.jsonl").write_text(rank.waits().text())
    answer = lockstep("check", folder, "--json")
    assert gist(json.loads(answer.stdout)) == ("fail", ("stuck-collective", []))
    assert "attempt 2" in answer.stderr


def test_a_group_made_under_two_names(lockstep, save):
    ranks = job(2)
    for rank, name in zip(ranks, "12", strict=True):
        rank.call("new_group", 2, name=name, ranks=[0, 1], backend="gloo")
        rank.stands(2)
    (finding,) = lockstep.check(save(ranks))["findings"]
    assert "must call new_group for every group" in finding["advice"]


def test_a_default_group_on_gloo_beside_one_on_nccl(lockstep, save):
    ranks = job(2)
    for rank in ranks:
        rank.on_gpu = True
        rank.add("group", id=1, name="1", description="tp", ranks=[0, 1], backend="nccl").all_reduce(group=1).ends()
    assert gist(lockstep.check(save(ranks))) == ("ok",)


def test_a_missing_file_leaves_the_others_comparable(lockstep, save):
    a, b, _ = job(3)
    assert gist(lockstep.check(save([a.ends(), b.ends()]))) == ("unknown",)
    a, b, _ = job(3)
    b.all_reduce().records[-3]["bytes"] = 32
    answer = lockstep.check(save([a.all_reduce().ends(), b.ends()]))
    assert (answer["verdict"], answer["findings"][0]["kind"], answer["findings"][0]["group"]) == (
        "fail",
        "size-mismatch",
        "world",
    )


@pytest.mark.parametrize("share", [0, 0.5, 0.8])
def test_a_cut_file_does_not_get_its_rank_the_blame(lockstep, save, share):
    def cut(folder):
        text = (folder / "rank1.jsonl").read_text()
        (folder / "rank1.jsonl").write_text(text[: int(share * len(text))])
        return folder

    assert gist(lockstep.check(cut(save([rank.ends() for rank in job(4, steps=60)])))) == ("unknown",)
    a, b, c, d = job(4, steps=60)
    answer = lockstep.check(cut(save([a.waits(), b.waits(), c.stands(3), d.waits()])))
    assert gist(answer) == ("fail", ("missing-collective", [2]))
    assert any("no whole recording of rank 1" in note for note in answer["notes"])


def test_half_a_last_line_is_left_out(lockstep, save):
    a, b = job(2)
    folder = save([a.waits(), b.stands(3)])
    whole = lockstep.check(folder)
    (folder / "rank1.jsonl").write_text(b.text() + '{"is":"quiet","t":40')
    assert lockstep.check(folder) == whole


def test_a_cut_gzip_file_is_refused(lockstep, save):
    folder = save([rank.ends() for rank in job(2, steps=50)])
    packed = gzip.compress((folder / "rank1.jsonl").read_bytes())
    (folder / "rank1.jsonl").write_bytes(packed[: len(packed) // 2])
    assert "rank1.jsonl" in lockstep.refuse("check", folder)


def test_what_a_later_release_adds_is_passed_over(lockstep, save):
    ranks = [rank.add("weather", sky={"is": "wait", "of": [1.5, None]}).ends() for rank in job(2)]
    assert gist(lockstep.check(save(ranks))) == ("ok",)


@pytest.mark.parametrize(
    ("line", "change", "words"),
    [
        (1, {"lockstep_recording": 2}, "version 2 of the format"),
        (1, {"rank": 2}, '"rank" should be a number from 0 to 1'),
        (1, {"world": 10**9}, '"world" should be a number'),
        (3, {"ranks": [1, 1]}, "different ranks of the job"),
        (4, {"frames": [["train.py", 1]]}, "a file, a line and a function"),
        (9, {"bytes": -1}, '"bytes" should be a number'),
        (9, {"group": 7}, '"group" should name an earlier record'),
        (9, {"is": "send", "peer": 5}, '"peer" should be a rank of the group'),
        (9, {"is": None}, "does not say what it"),
        (10, {"for": 99}, '"for" should name an earlier record'),
    ],
)
def test_a_bad_record_is_refused_at_its_line(lockstep, save, line, change, words):
    a, b = job(2)
    b.records[line - 1] |= change
    message = lockstep.refuse("check", save([a, b]))
    assert f"rank1.jsonl:{line}:" in message
    assert words in " ".join(message.split())


@pytest.mark.parametrize("damage", ["\0" * 50, '{"is":"step"', "Traceback (most recent call last):", "{}{}"])
def test_a_damaged_line_is_refused(lockstep, save, damage):
    a, b = job(2)
    lines = b.text().splitlines()
    (save([a]) / "rank1.jsonl").write_text("\n".join([*lines[:9], damage, *lines[9:], ""]))
    assert "rank1.jsonl:10:" in lockstep.refuse("check", save([a]))


def test_files_of_two_runs_are_refused(lockstep, save):
    folder = save(job(2))
    (folder / "copy.jsonl").write_text(Rank(1, 2).text())
    assert "both recordings of rank 1" in " ".join(lockstep.refuse("check", folder).split())
    (folder / "copy.jsonl").write_text(Rank(2, 3).text())
    assert "give the files of one run" in " ".join(lockstep.refuse("check", folder).split())


def test_names_stay_text(lockstep, save):
    name = 'a"b\\\n}; exit #\x1b.py'
    a, b = job(2, host=name)
    b.add("stack", id=9, frames=[[name, 7, name]]).add("raise", t=b.time, stack=9, error=name, status=1)
    folder = save([a.waits(), b])
    (finding,) = lockstep.check(folder)["findings"]
    assert (finding["culprits"], finding["sites"][0]["line"]) == ([1], 7)
    assert "\x1b" not in lockstep("check", folder).stdout


def mutate(records, chance):
    index = chance.randrange(1, len(records))
    key = chance.choice(list(records[index]))
    other = chance.choice(records[1:])
    change = chance.randrange(4)
    if change == 0:
        del records[index:]
    elif change == 1:
        records.insert(index, other)
    elif change == 2:
        records[index] = {**records[index], key: other.get(key, 0)}
    else:
        records[index] = {**records[index], key: chance.choice([0, 1, -1, 2**60, "", [], None])}


@pytest.mark.parametrize("seed", range(30))
def test_mutated_recordings_are_answered_or_refused_in_their_own_terms(lockstep, tmp_path, seed):
    chance = random.Random(seed)
    paths = sorted(chance.choice(sorted(KEPT.iterdir())).iterdir())
    victim = chance.choice([path for path in paths if "jsonl" in path.name])
    records = [json.loads(line) for line in gzip.decompress(victim.read_bytes()).splitlines()]
    mutate(records, chance)
    (tmp_path / "mutant.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))
    done = lockstep(chance.choice(["check", "run"]), tmp_path, *(path for path in paths if path != victim))
    assert done.returncode != 2 or "mutant.jsonl:" in done.stderr


def test_record_passes_on_the_status_and_says_that_nothing_was_recorded(lockstep, tmp_path):
    done = lockstep("record", "-o", tmp_path / "new/run", "--", sys.executable, "-c", "print('hello'); exit(3)")
    assert (done.returncode, done.stdout) == (3, "hello\n")
    assert "nothing was recorded" in done.stderr


def test_record_keeps_the_users_own_sitecustomize(lockstep, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('theirs')")
    script = f'PYTHONPATH="$PYTHONPATH:{tmp_path}" "{sys.executable}" -c ""'
    assert lockstep("record", "-o", tmp_path / "run", "--", "sh", "-c", script).stdout == "theirs\n"


def test_record_refuses_what_it_cannot_do(lockstep, save, tmp_path):
    assert "give a folder and a command" in lockstep.refuse("record", "--", "true")
    assert "cannot run it" in lockstep.refuse("record", "-o", tmp_path, "--", "no-such-program")
    assert "only gloo" in lockstep.refuse("record", "-o", tmp_path, "--backend", "mpi", "--", "true")
    assert "holds a recording already" in lockstep.refuse("record", "-o", save(job(1)), "--", "true")
