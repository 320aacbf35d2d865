"""`run` says where the cost model does not take a key at its word."""

import pytest

SCHEDULE = "world 16\nset init=warm\nall_reduce 1MiB\nall_gather 1MiB\n"


@pytest.mark.parametrize(
    ("flags", "note"),
    [
        (["--set=NCCL_ALGO=Tree"], "cannot run all_gather here with NCCL_ALGO=Tree"),
        (["--set=NCCL_ALGO=NVLS"], "cannot run all_reduce, all_gather here"),
        (["--set=NCCL_ALGO=Ring"], None),
        (["--cluster=a100-ethernet"], "at most tcp_gbps=25"),
        (["--cluster=a100-ethernet", "--set=world=8"], None),
        (["--cluster=a100-ethernet", "--set=tcp_gbps=100"], None),
    ],
)
def test_a_key_that_cannot_have_its_effect(lockstep, flags, note):
    notes = [given for given in lockstep.run("-", *flags, stdin=SCHEDULE)["notes"] if "uncalibrated" not in given]
    assert [note in given for given in notes] == ([True] if note else [])
