"""The recorder on NCCL, with all ranks on one GPU. LOCKSTEP_GPU_PYTHON names a Python that has PyTorch for CUDA."""

import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif("LOCKSTEP_GPU_PYTHON" not in os.environ, reason="needs a GPU")
ON_GPU = Path(__file__).parent / "programs/on_gpu.py"


def line_of(mark):
    return next(number for number, line in enumerate(ON_GPU.read_text().splitlines(), 1) if line.endswith(f"# {mark}"))


@pytest.mark.parametrize("name", ["every_operation", "streams", "ddp", "fsdp", "compiled_and_captured"])
def test_a_sound_job_raises_no_alarm(lockstep, record, name):
    recording = record(ON_GPU, 2, name, backend="nccl")
    assert recording.statuses == [0, 0], recording.output(0)
    assert recording.operations(0)
    assert lockstep.check(recording.folder)["verdict"] == "ok"


def test_run_finds_the_slow_gpu(lockstep, record):
    assert lockstep.run(record(ON_GPU, 2, "slow_gpu", backend="nccl").folder)["stragglers"] == [1]


@pytest.mark.parametrize(
    ("name", "world", "kind", "culprits", "mark"),
    [
        ("evaluates_alone", 3, "op-mismatch", [0], "evaluates"),
        ("loader_stuck", 2, "missing-collective", [1], "stuck"),
        ("sends_first", 2, "p2p-unmatched", [0, 1], "sends"),
        ("groups_cross", 2, "cycle", [], "crosses"),
        ("gpu_stalls", 2, "stalled-rank", [1], "stalls"),
        ("killed", 2, "missing-rank", [1], None),
        ("stuck_before_barrier", 2, "missing-collective", [1], "never comes"),
    ],
)
def test_faults(lockstep, record, name, world, kind, culprits, mark):
    answer = lockstep.check(record(ON_GPU, world, name, backend="nccl", hangs=True).folder)
    (finding,) = answer["findings"]
    assert (answer["verdict"], finding["kind"], finding["culprits"]) == ("fail", kind, culprits)
    assert not mark or line_of(mark) in [site["line"] for site in finding["sites"]]
