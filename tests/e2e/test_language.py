"""Errors in schedules, and the forms in which people save them."""

import gzip

import pytest

SOUND = 'world 4\nparam size = 25MiB\nif rank == 3 { all_reduce size label="é" } else { all_reduce 1MiB }\n'


@pytest.mark.parametrize(
    ("line", "column", "message"),
    [
        ("all_redcue 4", 1, "did you mean 'all_reduce'?"),
        ("all_reduce 4 gruop=world", 14, "did you mean 'group'?"),
        ("all_reduce 4 group=wrold", 20, "did you mean 'world'?"),
        ("all_reduce 4 dtype=flaot16", 20, "did you mean 'float16'?"),
        ("all_reduce 4MeB", 13, "no unit 'MeB'"),
        ("all_reduce 4ms", 12, "expected a size"),
        ("all_reduce group=world", 12, "expected a size"),
        ("compute 5", 9, "expected a time"),
        ("compute (rnak * 1ms)", 10, "did you mean 'rank'?"),
        ("compute 8ms..2ms", 12, "ends before it starts"),
        ("broadcast 4", 12, "expected root=RANK"),
        ("broadcast 4 root=7", 18, "the ranks are 0 to 3"),
        ("send 4 to=rank + 1", 16, "needs parentheses"),
        ("send 4 to=rank", 11, "names itself"),
        ("all_reduce (4 / rank)", 15, "division by zero"),
        ("all_reduce (1GB * 1GB * 1GB)", 23, "too large"),
        ("if rank = 0 { barrier }", 9, "did you mean '=='?"),
        ("if rank == 1 $ { barrier }", 14, "unexpected character"),
        ("repeat 2 { barrier", 10, "never closed"),
        ("barrier }", 9, "closes nothing"),
        ("batch { barrier }", 9, "only sends and receives"),
        ("batch { send 4 to=1 async=h }", 21, "goes on the batch"),
        ("step { world 3 }", 8, "inside a block"),
        ("set timeuot=5s", 5, "did you mean 'timeout'?"),
        ("set init=cold", 10, "lazy, warm or eager"),
        ("set compute_scale@9=2", 5, "no rank 9"),
        ("group g = [0, 0]", 7, "a rank twice"),
        ("group g = [0, 1]; barrier group=g", 19, "rank 2 is not in group 'g'"),
        ("destroy; barrier", 10, "after destroying it"),
        ('barrier label="open', 15, "no closing quote"),
        ("batch { thread t { } }", 9, "inside a batch"),
        ("maybe 1.5 { }", 7, "from 0 to 1"),
        ("layer stem", 1, "inside a model"),
        ("compute 1ms writes=x[4:2]", 22, "not end before"),
    ],
)
def test_error_points_at_the_fault(lockstep, line, column, message):
    first, excerpt, caret = lockstep.refuse("check", "-", stdin=f"world 4\n{line}\n").splitlines()
    assert first.startswith(f"<stdin>:2:{column}: error: ")
    assert message in first
    assert excerpt == "    " + line
    assert caret == " " * (3 + column) + "^"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("barrier\n", "'world 4'"),
        ("world 2000000\n", "from 1 to 1048576"),
        ("world 2\nrepeat 1000000 { repeat 1000000 { barrier } }\n", "the limit is 500000000"),
        ("world 2\n" + "if 1 { " * 100, "more than 64 deep"),
        ("world 2\ncompute " + "(" * 500, "more than 128 deep"),
        ("world 2\nparam p0 = rank\n" + "".join(f"param p{i + 1} = p{i} + p{i}\n" for i in range(60)), "4096 parts"),
        ("world 1\nrepeat 99 { cpu 10000000min }\n", "73 years"),
        ("world 2\nbarrier\0\n", "<stdin>:2:8"),
    ],
    ids=lambda value: value[:24],
)
def test_input_past_a_limit_is_refused(lockstep, text, message):
    assert message in lockstep.refuse("check", "-", stdin=text)


@pytest.mark.parametrize(
    "saved",
    [
        SOUND.replace("\n", "\r\n").encode(),
        SOUND.replace("\n", "\r").encode(),
        SOUND.encode("utf-8-sig"),
        SOUND.encode("utf-16"),
        gzip.compress(SOUND.encode()),
        SOUND.replace(" ", "\t").encode(),
        SOUND.replace(" ", "\u00a0").encode(),
        SOUND.replace("25MiB", "25 mib").replace("all_reduce", "ALL_REDUCE").replace("world", "World").encode(),
        SOUND.replace('"é"', "\u201cé\u201d").rstrip().encode(),
    ],
    ids=["crlf", "cr", "bom", "utf-16", "gzip", "tabs", "no-break-spaces", "case", "curly-quotes"],
)
def test_saved_forms_read_alike(lockstep, saved):
    assert lockstep.check("-", "--no-fixes", stdin=saved) == lockstep.check("-", "--no-fixes", stdin=SOUND)


@pytest.mark.parametrize(
    ("setting", "message"),
    [("sise=1", "did you mean 'size'?"), ("size=5x", "no unit 'x'"), ("size", "KEY=VALUE"), ("world=0", "from 1")],
)
def test_bad_override(lockstep, setting, message):
    assert message in lockstep.refuse("check", "-", "--set", setting, stdin=SOUND)


def test_a_wait_for_nothing_is_legal_but_warned_of(lockstep):
    done = lockstep("check", "-", stdin="world 2\nall_reduce 4 async=grads\nwait grad\n")
    assert done.returncode == 0
    assert "<stdin>:3:6" in done.stderr
    assert "did you mean 'grads'?" in done.stderr
