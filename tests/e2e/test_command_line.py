import os
import pty
import subprocess

import pytest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a command"),
        (["chekc", "x"], "did you mean 'check'?"),
        (["check"], "needs an input"),
        (["check", "no/such/file"], "No such file"),
        (["check", "packaging"], "found no"),
        (["check", "examples/dumps", "--jsno"], "did you mean '--json'?"),
        (["check", "examples/dumps", "--set"], "needs a value"),
        (["check", "examples/dumps", "--seed", "-1"], "whole number"),
        (["check", "examples/dumps", "--set", "comm_scale=2"], "does not apply to dumps"),
        (["check", "examples/dumps", "--set", "world=2"], "at least 4 ranks"),
        (["run", "examples/dumps"], "no durations"),
        (["run", "examples/profiles", "--set", "init=warm"], "does not apply to profiles"),
        (["run", "examples/ddp.sched", "examples/exchange.sched"], "one at a time"),
    ],
)
def test_bad_usage(lockstep, arguments, message):
    assert message in lockstep.refuse(*arguments)


def test_version(lockstep):
    assert lockstep("--version").stdout.startswith("lockstep 0.")


@pytest.mark.parametrize("command", [[], ["check"], ["run"]])
def test_the_examples_in_the_help_work(lockstep, command):
    examples = lockstep(*command, "--help").stdout.split("Examples:\n")[1].split("\n\n")[0].splitlines()
    assert len(examples) >= 3
    for example in examples:
        assert lockstep(*example.split()[1:]).returncode in (0, 1)


def on_a_terminal(lockstep, **environment):
    leader, follower = pty.openpty()
    command = [lockstep.program, "check", "-"]
    subprocess.run(command, input=b"world 1", stdout=follower, env={"TERM": "xterm", **environment}, check=True)
    os.close(follower)
    output = os.read(leader, 4096)
    os.close(leader)
    return output


def test_colour_is_for_terminals_that_want_it(lockstep):
    assert b"\x1b[" in on_a_terminal(lockstep)
    assert b"\x1b[" not in on_a_terminal(lockstep, NO_COLOR="1")
    assert "\x1b" not in lockstep("check", "-", stdin="world 1").stdout


def test_a_large_job_fits_one_screen(lockstep):
    text = "world 512\ngroup pair = split (rank / 2)\nall_reduce (4 + rank) group=pair\n"
    assert len(lockstep("check", "-", stdin=text).stdout.splitlines()) < 40
    assert lockstep("check", "-", "--all", stdin=text).stdout.count("size-mismatch") == 256


def test_a_full_disk_is_an_error(lockstep):
    with open("/dev/full", "wb") as full:
        command = [lockstep.program, "check", "-"]
        done = subprocess.run(command, input=b"world 1", stdout=full, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 2
    assert b"cannot write" in done.stderr


def test_one_core_gives_the_same_bytes(lockstep):
    cores = os.sched_getaffinity(0)
    questions = [("check", "examples/dumps", "--json"), ("run", "examples/profiles", "--json")]
    on_all = [lockstep(*question).stdout for question in questions]
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert [lockstep(*question).stdout for question in questions] == on_all
    finally:
        os.sched_setaffinity(0, cores)
