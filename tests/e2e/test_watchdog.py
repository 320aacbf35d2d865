"""Timeouts that only some choices, or some orders of threads, lead to."""

import pytest

SHARED_CHOICES = """world 2; set init=warm timeout=29s
repeat 15 {
  maybe 0.5 same { if rank == 0 { cpu 1s } }
  maybe 0.5 same { if rank == 1 { cpu 1s } }
  if rank == 0 { cpu 1s }
}
barrier"""
HELD_LOCK = """world 2; set init=warm timeout=10s
thread saver { lock state { cpu 20s } }
lock state { cpu 1ms }
barrier
join saver"""


SLOW_ON_ONE_RANK = """world 4; set init=warm timeout=5s
let mine = (rank == {})
cpu 0s..1ms
maybe 0.001 same {{ cpu (6s * mine) }} else {{ cpu {} }}
all_reduce 4"""
HIDDEN_BY_LET = [SLOW_ON_ONE_RANK.format(rank, other) for rank in (0, 3) for other in ("1ms", "3s")]


@pytest.mark.parametrize("text", [SHARED_CHOICES, HELD_LOCK, *HIDDEN_BY_LET])
def test_the_one_bad_way_is_found_and_replays(lockstep, text):
    answer = lockstep.check("-", "--no-fixes", "--budget", "0.01", stdin=text)
    (finding,) = answer["findings"]
    assert (answer["verdict"], finding["kind"]) == ("may-fail", "timeout")
    assert text != HELD_LOCK or "samples" not in answer
    replayed = lockstep.run("-", "--witness", finding["witness"], stdin=text)
    assert replayed["findings"][0]["kind"] == "timeout"
    assert (
        lockstep.run("-", "--witness", finding["witness"], "--set", finding["setting"], stdin=text)["verdict"] == "ok"
    )


def test_a_witness_that_the_run_never_comes_to_is_refused(lockstep):
    assert "never comes" in lockstep.refuse("run", "examples/skipped_step.sched", "--witness", "w1,open=0,7:line7@99=1")
