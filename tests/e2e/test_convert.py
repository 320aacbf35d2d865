"""`lockstep convert`: the answers survive, the text is folded, and edits take effect."""

import json
import os
import random
import re
from pathlib import Path

import pytest

from cuda_profiles import Config, ddp, pipeline, wrapped_ddp
from nccl_dumps import FORMATS, START_NS, TICK_NS, Job

DATA = Path(__file__).parents[1] / "data"
SEEDS = range(int(os.environ.get("LOCKSTEP_RANDOM_DUMPS", "12")))


def convert(lockstep, source, *flags, stdin=None):
    done = lockstep("convert", source, *flags, stdin=stdin)
    assert done.returncode == 0, done.stderr
    assert "trust the recording" not in done.stderr
    return done.stdout


def program(text):
    """The lines that are neither comments nor declarations."""
    declaration = re.compile(r"#|$|(recorded|world|set|group|site|ranks|absent|note|measured) ")
    return [line for line in text.splitlines() if not declaration.match(line)]


def edited(text, pattern, replacement):
    result, count = re.subn(pattern, replacement, text, flags=re.MULTILINE)
    assert count
    return result


def gist(answer):
    return answer["verdict"], [(finding["kind"], finding["culprits"]) for finding in answer["findings"]]


def times(answer):
    return {key: answer[key] for key in ("verdict", "total_us", "step_us", "stragglers", "ranks")}


@pytest.mark.parametrize("name", list(json.loads((DATA / "gloo" / "answers.json").read_text()))[::4])
def test_real_dumps_keep_their_findings(lockstep, name):
    before = lockstep.check(DATA / "gloo" / name)
    after = lockstep.check("-", stdin=convert(lockstep, DATA / "gloo" / name))
    assert (after["verdict"], after["findings"]) == (before["verdict"], before["findings"])


def random_call(rng, job, group):
    members = job.members(group)
    odd = rng.choice(members)
    rest = [rank for rank in members if rank != odd]
    usual = [
        lambda: job.collective(rng.choice(["all_reduce", "_all_gather_base", "all_to_all"]), group=group),
        lambda: job.collective("broadcast", group=group, root=odd, line=12),
        lambda: job.barrier(group=group),
        lambda: job.transfer(odd, rest[0], group=group),
        lambda: (job.batch(odd, sends=rest[:1], group=group), job.batch(rest[0], recvs=[odd], group=group)),
    ]
    faults = [
        lambda: job.collective(group=group, ranks=rest),
        lambda: (job.collective(group=group, ranks=rest), job.collective(group=group, ranks=[odd], shape=(7,))),
        lambda: job.send(odd, rest[0], group=group),
        lambda: job.freeze_host(odd),
        lambda: job.kill_gpu(odd),
        job.cut_network,
    ]
    rng.choice(faults if rng.random() < 0.08 else usual)()


def random_dumps(seed, folder):
    rng = random.Random(seed)
    job = Job(rng.randint(2, 6), timing=rng.random() < 0.3, transfer_ns=rng.choice([TICK_NS // 5, 2 * TICK_NS]))
    groups = ["0"] + [job.group(rng.sample(range(job.world), rng.randint(2, job.world))) for _ in range(2)]
    for _ in range(rng.randint(4, 24)):
        random_call(rng, job, rng.choice(groups))
    early = {rng.randrange(job.world): rng.randint(START_NS, job.now)} if rng.random() < 0.2 else None
    return job.write(
        folder,
        *rng.choice(FORMATS),
        capacity=rng.choice([5, 2000, 2000]),
        unfinished_only=rng.random() < 0.2,
        missing=[rng.randrange(job.world)] if rng.random() < 0.2 else [],
        moments=early,
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_random_nccl_dumps_keep_their_answers(lockstep, tmp_path, seed):
    dumps = random_dumps(seed, tmp_path)
    assert gist(lockstep.check("-", stdin=convert(lockstep, dumps))) == gist(lockstep.check(dumps))
    assert lockstep("convert", dumps, "--plain").returncode == 0


def test_loops_and_equal_ranks_fold(lockstep, tmp_path):
    job = Job(8)
    pairs = [job.group([rank, rank + 1], "TENSOR") for rank in range(0, 8, 2)]
    for _ in range(20):
        for pair in pairs * 3:
            job.collective(group=pair)
        for rank in range(8):
            job.batch(rank, sends=[(rank + 1) % 8], recvs=[(rank - 1) % 8])
    job.collective(ranks=[5])
    assert program(convert(lockstep, job.write(tmp_path, frames=False))) == [
        "repeat 20 {",
        "  repeat 3 { all_reduce 4KiB group=tensor }",
        "  batch {",
        "    send 64MiB to=((rank + 1) % world)",
        "    recv 64MiB from=((rank - 1) % world)",
        "  }",
        "}",
        "if rank == 5 {",
        "  all_reduce 4KiB state=issued",
        "  unknown_rest",
        "}",
    ]


def test_mending_a_dump_clears_its_finding_and_breaking_it_makes_one(lockstep):
    text = convert(lockstep, "examples/dumps")
    mended = edited(text, r"^  broadcast .* state=issued .*\n", "")
    assert gist(lockstep.check("-", stdin=mended)) == ("ok", [])

    broken = edited(mended, r"^(all_reduce 2992B .*)$", r"if rank != 2 { \1 }")
    assert gist(lockstep.check("-", stdin=broken)) == ("fail", [("op-mismatch", [2])])


def test_plain_dumps_are_simulated(lockstep):
    text = convert(lockstep, DATA / "gloo" / "fsdp2", "--plain")
    assert lockstep.run("-", stdin=text)["total_us"] > 0


def test_a_plain_cycle_stays_a_cycle(lockstep):
    text = convert(lockstep, DATA / "gloo" / "groups_opposite_order", "--plain")
    assert gist(lockstep.check("-", stdin=text)) == ("fail", [("cycle", [])])


def test_plain_warns_when_it_changes_the_answer(lockstep):
    warning = " ".join(lockstep("convert", DATA / "gloo" / "rank_dies", "--plain").stderr.split())
    assert "gives ok, and the recording unknown [missing-rank] at rank 2" in warning


@pytest.mark.parametrize("name", sorted(path.name for path in (DATA / "profiles").iterdir()))
def test_real_profiles_keep_their_times(lockstep, name):
    source = DATA / "profiles" / name
    assert times(lockstep.run("-", stdin=convert(lockstep, source))) == times(lockstep.run(source))


@pytest.mark.parametrize(
    ("job", "setting"),
    [(ddp, "comm_scale=3"), (ddp, "world=8"), (pipeline, "compute_scale@1=2"), (wrapped_ddp, "bucket_cap=8MiB")],
)
def test_profiles_keep_their_what_ifs(lockstep, tmp_path, job, setting):
    source = job(Config(world=2, compute_scale={1: 1.3})).write(tmp_path)
    text = convert(lockstep, source)
    wanted = times(lockstep.run(source, "--set", setting))
    assert times(lockstep.run("-", stdin=text)) == times(lockstep.run(source)) != wanted
    assert times(lockstep.run("-", "--set", setting, stdin=text)) == wanted
    assert times(lockstep.run("-", stdin=convert(lockstep, source, "--set", setting))) == wanted


def test_a_profiles_steps_and_ranks_fold_and_can_be_edited(lockstep, tmp_path):
    source = ddp(Config(steps=8)).write(tmp_path)
    text = convert(lockstep, source)
    assert re.search(r"repeat [78] {\s+step {", text)
    assert "if rank" not in text
    step_us = lockstep.run(source)["step_us"]

    slower = edited(text, r"(all_reduce .* time=)(\S+)", r"\1(3 * \2)")
    truth = lockstep.run(source, "--set", "comm_scale=3")["step_us"]
    assert lockstep.run("-", stdin=slower)["step_us"] == pytest.approx(truth, rel=0.01)

    plain = convert(lockstep, source, "--plain")
    assert lockstep.run("-", stdin=plain)["step_us"] == pytest.approx(step_us, rel=0.05)


PROFILES = "recorded profiles\nworld 2\n"
SAMPLES = 'measured m [0] "k1000, k2000 k1000"\n'


@pytest.mark.parametrize(
    ("statement", "compute_us"),
    [
        ("compute 2us measured=m", [1, 2]),
        ("repeat 3 { compute 2us measured=m }", [5, 6]),
        ("repeat 2 { compute 20us measured=m }", [40, 40]),
        ("compute 0ns measured=m; compute 2us measured=m", [3, 2]),
    ],
)
def test_samples_are_taken_in_turn_and_scaled(lockstep, statement, compute_us):
    answer = lockstep.run("-", stdin=f"{PROFILES}{statement}\n{SAMPLES}")
    assert [rank["compute_us"] for rank in answer["ranks"]] == compute_us


@pytest.mark.parametrize(
    ("statement", "compute_us"),
    [
        ("repeat 3 { compute 2us measured=m }", [5, 6]),
        ("repeat 2 { for i in 5..6 { if i == 6 { compute 2us measured=m } } }", [6, 4]),
        ("repeat 2 { compute (4us * (rank + 1)) measured=m }", [8, 16]),
    ],
)
def test_a_written_schedule_has_a_sample_for_each_round(lockstep, statement, compute_us):
    answer = lockstep.run("-", stdin=f'world 2\n{statement}\nmeasured m [0] "1000, 3000"')
    assert [rank["compute_us"] for rank in answer["ranks"]] == compute_us


def test_without_samples_the_host_time_comes_before_one_kernel(lockstep):
    assert lockstep.run("-", stdin=PROFILES + "compute 2ms host=3ms")["total_us"] == 5000


DUMPS = "recorded dumps\nworld 2\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("world 2\nrecorded dumps", "2:1: error: 'recorded' must be the first statement"),
        ("recorded dumps version=99\nworld 2", "a newer lockstep wrote this"),
        ("world 2\nbarrier state=issued", "2:9: error: 'state=' needs a file that opens with 'recorded dumps'"),
        ("world 2\nbarrier at=nowhere", "no site 'nowhere'"),
        ('world 2\nbarrier at="train.py"', "a file and a line in quotes"),
        (DUMPS + "compute 1ms", "3:1: error: recorded dumps cannot hold 'compute'; 'lockstep convert --plain'"),
        (DUMPS + "unknown_rest\nbarrier", "4:1: error: rank 0 comes to this after its 'unknown_rest'"),
        (DUMPS + "absent [0, 1]", "every rank is absent"),
        (DUMPS + "absent [2]", "there is no rank 2"),
        (DUMPS + "barrier state=done stuck=yes", "cannot be stuck"),
        (DUMPS + "repeat 1000000000 { barrier }", "use fewer iterations"),
        (PROFILES + "thread t { await main }", "'await's"),
        (PROFILES + 'measured m [0] "k10 x5"', "3:21: error: expected samples in nanoseconds"),
        ("world 1\ncompute 1ms measured=m\n" + SAMPLES, "2:1: error: 'm' was measured of another kind"),
        (PROFILES + SAMPLES + SAMPLES, "already has samples for rank 0"),
        (PROFILES + "barrier measured=m\n" + SAMPLES, "measured of another kind of statement"),
    ],
)
def test_bad_recording_text_is_refused_with_its_place(lockstep, text, message):
    assert message in lockstep.refuse("check", "-", stdin=text)


def test_a_schedule_stays_as_written_with_its_settings_put_in(lockstep):
    text = "# Mine.\nworld 2\nparam size = 1KiB  # small\nall_reduce size\n"
    assert convert(lockstep, "-", stdin=text) == text
    changed = convert(lockstep, "-", "--set", "size=2MiB", "--set", "world=8", "--set", "init=warm", stdin=text)
    assert changed == "# Mine.\nworld 8\nparam size = 2MiB  # small\nall_reduce size\nset init=warm\n"


def test_a_dump_in_a_folder_is_not_overwritten(lockstep, tmp_path):
    job = Job(2)
    job.barrier()
    dump = job.write(tmp_path) / "trace_0"
    before = dump.read_bytes()
    assert "this is an input" in lockstep.refuse("convert", tmp_path, "-o", dump)
    assert dump.read_bytes() == before


def test_logs_are_refused_alone_and_warned_of_beside_dumps(lockstep, tmp_path):
    (tmp_path / "job.log").write_text(
        "[rank2]: Traceback (most recent call last):\n"
        '[rank2]:   File "train.py", line 9, in main\n'
        "[rank2]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n"
    )
    for command in ("convert", "shrink"):
        assert "logs hold no schedule" in lockstep.refuse(command, tmp_path)
    done = lockstep("convert", tmp_path, DATA / "gloo" / "rank_dies")
    assert "the logs beside the dumps" in " ".join(done.stderr.split())
    assert "absent [2]" in done.stdout


def test_an_option_named_like_a_unit_is_no_unit(lockstep):
    assert lockstep.check("-", stdin="world 8\nmesh a=2 b=4\nall_reduce 2 b group=b")["verdict"] == "ok"


def test_the_output_file_is_never_an_input(lockstep, tmp_path):
    source, output = tmp_path / "job.sched", tmp_path / "out.sched"
    source.write_text("world 2\nbarrier\n")
    assert str(source) in lockstep.refuse("convert", source, "-o", source, "--set", "world=4")
    assert source.read_text() == "world 2\nbarrier\n"
    assert json.loads(lockstep("convert", source, "-o", output, "--json").stdout) == {"output": str(output), "lines": 2}
    assert output.read_text() == source.read_text()
