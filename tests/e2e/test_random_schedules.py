"""The program against a slow, obvious reference, on random schedules.

LOCKSTEP_RANDOM_SCHEDULES sets how many. A test's parameter is its seed, and a failure shows the schedule.
"""

import os
from collections import Counter

import pytest

import oracle

SEEDS = range(int(os.environ.get("LOCKSTEP_RANDOM_SCHEDULES", "300")))


def write(schedule, folder):
    path = folder / "random.sched"
    path.write_text(schedule.text())
    print(schedule.text())  # pytest shows this on any failure, one inside the fixture included
    return path


@pytest.mark.parametrize("seed", SEEDS)
def test_check_agrees_with_the_oracle_and_what_it_passes_runs(lockstep, tmp_path, seed):
    schedule = oracle.generate(seed)
    path = write(schedule, tmp_path)

    answer = lockstep.check(path)

    assert answer["verdict"] == oracle.verdict(schedule), answer
    if answer["verdict"] == "ok":
        assert lockstep.run(path)["verdict"] == "ok"
    else:
        assert answer["findings"], "a failure without a finding"


@pytest.mark.parametrize("seed", SEEDS[::5])
def test_the_same_input_gives_the_same_bytes(lockstep, tmp_path, seed):
    path = str(write(oracle.generate(seed), tmp_path))
    for args in (["check", path], ["check", path, "--json"], ["run", path], ["run", path, "--json"]):
        first, second = lockstep(*args), lockstep(*args)
        assert first.returncode in (0, 1), first.stderr
        assert (first.returncode, first.stdout, first.stderr) == (second.returncode, second.stdout, second.stderr)


def test_every_verdict_is_common():
    # Agreement would prove little if a change to the generator made nearly every schedule fail.
    verdicts = Counter(oracle.verdict(oracle.generate(seed)) for seed in range(300))
    assert min(verdicts[verdict] for verdict in ("ok", "may-fail", "fail")) >= 45, verdicts
