"""Real recordings in version 1 of the format, which every later release has to read. Never record them anew."""

import gzip
import json
import re
from pathlib import Path

import pytest

KEPT = Path(__file__).parents[1] / "data/recordings_v1"
SOUND = ["gloo_pipeline", "gloo_slow_rank", "nccl_compiled_and_captured", "nccl_ddp", "nccl_every_operation"]
SOUND += ["nccl_fsdp", "nccl_slow_gpu", "nccl_streams"]
# The verdict, the kind, the culprits, a line, and words of the message or the advice.
FAULTY = {
    "gloo_batch_of_two": ("may-fail", "missing-collective", [2], 110, "on NCCL, rank 2 never uses group world"),
    "gloo_broadcast_root": ("fail", "root-mismatch", [2], 10, "root=1"),
    "gloo_crossed_tags": ("may-fail", "swapped", [], 116, "NCCL ignores tags"),
    "gloo_exchange": ("may-fail", "cycle", [], 102, "batch_isend_irecv"),
    "gloo_exits": ("fail", "missing-collective", [1], 157, "rank 1 left with exit status 3"),
    "gloo_late": ("fail", "timeout", [1], 182, "no deadlock"),
    "gloo_p2p_both_recv": ("fail", "p2p-unmatched", [1, 2], 15, "none of them sends"),
    "gloo_rank_dies": ("fail", "missing-rank", [2], 20, "rank 2 was killed"),
    "gloo_segfaults": ("fail", "missing-rank", [1], 164, "Segmentation fault"),
    "gloo_skips_new_group": ("fail", "missing-collective", [1], 139, "new_group"),
    "gloo_splits_disagree": ("fail", "size-mismatch", [], 134, "Exchange the split sizes"),
    # Here a peer lost its connection before the rank that timed out had raised.
    "gloo_timeout_then_dump": ("fail", "missing-collective", [3], 17, "rank 3 stood still"),
    "gloo_uneven_batches": ("fail", "missing-collective", [3], 13, "never issue"),
    "gloo_unused_parameters": ("fail", "missing-collective", [2], 25, "find_unused_parameters=True"),
    "nccl_evaluates_alone": ("fail", "op-mismatch", [0], 99, "model.module"),
    "nccl_gpu_stalls": ("fail", "stalled-rank", [1], 133, "waited for the GPU"),
    "nccl_groups_cross": ("fail", "cycle", [], 123, "in one order"),
    "nccl_killed": ("fail", "missing-rank", [1], 141, "rank 1 was killed"),
    "nccl_loader_stuck": ("fail", "missing-collective", [1], 107, "data loader"),
    "nccl_sends_first": ("fail", "p2p-unmatched", [0, 1], 113, "none of them receives"),
}


@pytest.mark.parametrize("name", SOUND)
def test_sound(lockstep, name):
    assert lockstep.check(KEPT / name)["verdict"] == "ok"


@pytest.mark.parametrize("name", FAULTY)
def test_faulty_and_converted_alike(lockstep, name):
    verdict, kind, culprits, line, words = FAULTY[name]
    answer = lockstep.check(KEPT / name)
    (finding,) = answer["findings"]
    assert (answer["verdict"], finding["kind"], finding["culprits"]) == (verdict, kind, culprits)
    assert line in [site["line"] for site in finding["sites"]]
    assert words in f"{finding['message']} {finding['advice']}"
    assert lockstep.check("-", stdin=lockstep("convert", KEPT / name).stdout)["findings"] == [finding]


@pytest.mark.parametrize(("name", "scale"), [("gloo_slow_rank", "cpu_scale"), ("nccl_slow_gpu", "compute_scale")])
def test_the_slow_rank_sets_the_step(lockstep, name, scale):
    answer = lockstep.run(KEPT / name)
    assert answer["stragglers"] == [1]
    assert 200_000 < answer["step_us"] < 250_000
    (doubled,) = json.loads(lockstep("whatif", KEPT / name, "--set", f"{scale}@1=2", "--json").stdout)["variants"]
    assert doubled["step_us"] > 1.8 * answer["step_us"]


def test_making_a_communicator_is_not_compute(lockstep):
    """It took each rank over 5 s."""
    assert all(rank["compute_us"] < 2e6 for rank in lockstep.run(KEPT / "nccl_ddp")["ranks"])


def test_run_gives_the_finding_of_a_job_that_hung(lockstep):
    assert lockstep.run(KEPT / "nccl_gpu_stalls")["findings"] == lockstep.check(KEPT / "nccl_gpu_stalls")["findings"]


@pytest.mark.parametrize(
    ("name", "settings", "verdict"),
    [
        ("gloo_late", ["timeout=2s"], "ok"),
        # Its ranks never got to their receives.
        ("nccl_sends_first", ["p2p_buffer=1GiB", "init=warm", "overlap=yes"], "unknown"),
    ],
)
def test_settings_that_mend_a_recorded_job_do_not_shift_the_blame_to_the_network(lockstep, name, settings, verdict):
    flags = [word for setting in settings for word in ("--set", setting)]
    converted = lockstep("convert", KEPT / name, *flags).stdout
    for answer in (lockstep.check(KEPT / name, *flags), lockstep.check("-", stdin=converted)):
        assert answer["verdict"] == verdict
        assert "The recorded run itself failed" in " ".join(answer["notes"])


def test_an_edit_that_mends_a_recorded_job_outweighs_its_endings(lockstep):
    text = lockstep("convert", KEPT / "gloo_late").stdout
    resaved = "# mine\n" + text.replace("\n", " \r\n")
    assert lockstep.check("-", stdin=resaved) == lockstep.check("-", stdin=text)
    answer = lockstep.check("-", stdin=re.sub(r"timeout=\S+", "timeout=2s", text))
    assert answer["verdict"] == "ok"
    assert "has been edited" in " ".join(answer["notes"])


def test_a_schedule_may_be_checked_on_the_backend_that_ran(lockstep):
    assert lockstep.check(KEPT / "gloo_exchange", "--set", "backend=gloo")["verdict"] == "ok"


@pytest.mark.parametrize(
    "save",
    [lambda text: text, lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"), lambda text: text + b"\n\n"],
    ids=["unzipped", "windows", "blank lines"],
)
def test_files_read_alike_however_they_were_saved(lockstep, tmp_path, save):
    for number, path in enumerate(sorted((KEPT / "gloo_segfaults").iterdir(), reverse=True)):
        (tmp_path / f"{'abcd'[number]}.txt").write_bytes(save(gzip.decompress(path.read_bytes())))
    assert lockstep.check(tmp_path) == lockstep.check(KEPT / "gloo_segfaults")
