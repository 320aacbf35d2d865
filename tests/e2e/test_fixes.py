"""Each fix is applied as a user would apply it, and must then pass."""

import re

import pytest

HEAD = "world 4\nset init=warm\n"
PAIR = "world 2\nset init=warm\n"
CASES = {
    "wait": HEAD + "all_reduce 1MiB buf=g async=h\ncompute 1ms stream=opt reads=g",
    "wait_stream": HEAD + "compute 1ms writes=x\ncompute 1ms stream=side reads=x\n",
    "move_wait": HEAD + "wait_event e stream=s\ncompute 1ms writes=x; record e\ncompute 1ms stream=s reads=x\n",
    "sync": HEAD + "group host = all backend=gloo\ncompute 1ms writes=x\nall_reduce 4 group=host buf=x\n",
    "lock": HEAD + "thread t { cpu 1ms writes=x }\ncpu 1ms writes=x\n",
    "record_stream": HEAD + "alloc x\nwait_stream main stream=s\ncompute 1ms stream=s reads=x\nfree x\n",
    "free_later": HEAD + "alloc x; free x; repeat 2 { compute 1ms reads=x }\n",
    "barrier": HEAD + "expect saved before loaded\nif rank == 0 {\n\tcpu 1s\n\tmark saved\n}\nmark loaded\n",
    "set_device": HEAD + "set torch=2.4 set_device=no\nif rank == 0 { cpu 1s }\nbarrier\n",
    "timeout": HEAD + "if rank == 0 { cpu 11min }\nbarrier\n",
    "background": HEAD + "if rank == 0 { cpu 11min }\nbarrier\n",
    "agree": HEAD + "repeat 3 {\n  maybe 0.1 { all_reduce 4KiB }\n  all_reduce 1MiB\n}\n",
    "every_rank": HEAD + "if rank == 0 {\n  cpu 1ms\n  all_reduce 8\n}\nbarrier\n",
    "drop": HEAD + "if rank == 0 { cpu 1ms; all_gather 8; cpu 2ms }\nbarrier\n",
    "equal_rounds": HEAD + "repeat (5 - (rank == 3)) { all_reduce 1MiB }\nbarrier\n",
    "fixed_order": HEAD + "any_order { all_reduce 8; all_reduce 16 }\n",
    "same_branch": HEAD + "if rank == 1 { all_gather 8; all_gather 8 } else { all_reduce 8 }\n",
    "pad": HEAD + "all_gather (1KiB * (rank + 1))\n",
    "same_dtype": HEAD + "if rank == 1 { all_reduce 8 dtype=float16 } else { all_reduce 8 }\n",
    "same_root": HEAD + "broadcast 8 root=(rank == 3)\n",
    "same_op": HEAD + "if rank == 1 { all_reduce 8 } else { all_reduce 8 op=max }\n",
    "order": PAIR + "group a = all\nif rank { barrier; barrier group=a } else { barrier group=a; barrier }\n",
    "batch": PAIR + "recv 1GiB from=(1 - rank) async=h\nsend 1GiB to=(1 - rank)\nwait h\n",
    "same_group": PAIR + "group a = all\nif rank { send 8 to=0 group=a } else { recv 8 from=1 }\n",
    "peer": HEAD + "if rank == 0 { send 8 to=2 }\nif rank == 1 { recv 8 from=0 }\n",
    "other_end": PAIR + "if rank == 0 { send 8 to=1; recv 8 from=1 } else { recv 8 from=0 }\n",
    "subgroup": HEAD + "group pair = [0, 1]\nif rank < 2 { all_reduce 8 }\n",
    "stay": HEAD + "if rank == 3 { exit }\nall_reduce 8\n",
    "first_barrier": "world 3\nif rank < 2 { batch { send 8 to=(1 - rank); recv 8 from=(1 - rank) } }\n",
    "eager_init": "world 3\nif rank < 2 { batch { send 8 to=(1 - rank); recv 8 from=(1 - rank) } }\n",
    "own_group": HEAD + "group dp = split (rank % 2)\nthread t { all_gather 8 group=dp }\nall_reduce 8 group=dp\n",
    "join": HEAD + "thread t { all_gather 8 }\ncompute 1ms\nbarrier\n",
    "lock_order": "world 1\nthread t { lock a { lock b { compute 1ms } } }\nlock b { lock a { compute 1ms } }\n",
    "release_lock": "world 1\nthread t { lock a { compute 1ms } }\nlock a { compute 1ms; join t }\n",
}


def patched(text, diff):
    old, new, at = text.splitlines(keepends=True), [], 0
    for line in diff.replace("\n\\ No newline at end of file\n", "\0\n").splitlines(keepends=True)[2:]:
        line = line.replace("\0\n", "")
        if hunk := re.match(r"@@ -(\d+),", line):
            new += old[at : int(hunk[1]) - 1]
            at = int(hunk[1]) - 1
            continue
        if line[0] != "+":
            assert old[at] == line[1:]
            at += 1
        if line[0] != "-":
            new.append(line[1:])
    return "".join(new + old[at:])


def fixes_of(lockstep, text, *flags):
    return {fix["name"]: fix for fix in lockstep.check("-", *flags, stdin=text)["fixes"]}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", CASES)
def test_the_usual_repair_is_offered_and_passes(lockstep, name, newline):
    text = CASES[name].replace("\n", newline)
    fixes = fixes_of(lockstep, text)
    assert name in fixes
    for fix in fixes.values():
        assert fix["summary"]
        assert fix["pytorch"]
        assert lockstep.check("-", stdin=patched(text, fix["diff"]))["verdict"] == "ok"


def test_the_price_is_the_step_time_of_the_patched_schedule(lockstep):
    text = HEAD + "repeat 3 { step { compute 5ms stream=s writes=x; compute 7ms reads=x; sync } }\n"
    fix = fixes_of(lockstep, text)["wait_stream"]
    assert fix["timed"] == "step"
    assert fix["before_us"] == lockstep.run("-", stdin=text)["step_us"]
    assert fix["after_us"] == lockstep.run("-", stdin=patched(text, fix["diff"]))["step_us"]
    assert fix["after_us"] - fix["before_us"] == pytest.approx(5000, abs=50)


def test_an_event_is_offered_where_it_is_cheaper(lockstep):
    half = "compute 2ms writes=B\nwait_stream main stream=s\nall_reduce 25MiB stream=s buf=B\n"
    fixes = fixes_of(lockstep, PAIR + "repeat 3 {\n" + half.replace("=B", "=a") + half.replace("=B", "=b") + "}\n")
    assert fixes["wait_event"]["after_us"] < fixes["wait_stream"]["after_us"]
    assert "wait_event" not in fixes_of(lockstep, CASES["wait_stream"])


def test_different_faults_are_repaired_together(lockstep):
    text = CASES["agree"] + "compute 1ms writes=x\ncompute 1ms stream=side reads=x\n"
    (fix,) = fixes_of(lockstep, text).values()
    assert "same" in fix["diff"]
    assert "wait_stream" in fix["diff"]
    assert lockstep.check("-", stdin=patched(text, fix["diff"]))["verdict"] == "ok"


def test_a_fix_says_when_it_overrules_the_command_line(lockstep):
    fix = fixes_of(lockstep, HEAD + "if rank == 0 { cpu 2min }\nbarrier\n", "--set", "timeout=1min")["timeout"]
    assert "--set" in fix["summary"]


def test_advice_without_a_fix_is_called_unchecked(lockstep):
    text = PAIR + "send 8 to=(1 - rank)\n"
    assert fixes_of(lockstep, text) == {}
    assert "unchecked" in lockstep("check", "-", stdin=text).stdout


def test_a_large_job_names_the_budget_that_checks_its_fixes(lockstep):
    text = HEAD + "repeat 300 { all_reduce 8 }\nif rank == 0 { all_reduce 8 }\n"
    answer = lockstep.check("-", "--budget", "0.0001", stdin=text)
    assert answer["fixes"] == []
    budget = re.search(r"--budget (\d+)", " ".join(answer["notes"]))[1]
    assert fixes_of(lockstep, text, "--budget", budget)


@pytest.mark.parametrize(
    "body",
    [
        "for i in 1..6 { all_reduce 8MiB; if (i + (rank == 1)) % 3 == 0 { all_reduce 4 } }",
        'if rank == 0 { all_reduce 4MiB label="loss" } else { all_reduce 8MiB }',
        "if rank == 0 { all_reduce 4 } else { all_reduce 8MiB }",
    ],
)
def test_calls_that_only_meet_are_not_padded(lockstep, body):
    assert "pad" not in fixes_of(lockstep, HEAD + body)


@pytest.mark.parametrize(
    "body",
    [
        "if rank == 3 { exit }\nall_reduce 1MiB\n",
        "for i in 1..(4 - 4 * (rank == 3)) { all_reduce 1MiB }\n",
        "if rank == 0 { cpu 1ms; send 1MiB to=1 } else if rank == 1 { cpu 1ms }\n",
        "if rank == 0 { cpu 2s; broadcast 1MiB root=0 } else { cpu 1ms }\n",
        "if rank == 0 { all_reduce 4 }\nall_reduce 1MiB\nif rank != 0 { all_reduce 4 }\n",
    ],
)
def test_the_first_fix_keeps_the_jobs_communication(lockstep, body):
    first = next(iter(fixes_of(lockstep, HEAD + body).values()))
    fixed = lockstep("convert", "-", "--plain", stdin=patched(HEAD + body, first["diff"])).stdout
    assert "exit" not in fixed
    assert lockstep.run("-", stdin=fixed)["ranks"][0]["comm_us"] > 0


def test_fixes_can_be_skipped(lockstep):
    assert "fixes" not in lockstep.check("-", "--no-fixes", stdin=CASES["agree"])
