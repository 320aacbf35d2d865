"""Real runs beside their predictions: on MPI, and on the NCCL back end with its test double."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import CONFORMANCE, GPUS, MPI, ONE_GPU, ROOT, Validation, on_both_back_ends, schedule_file

MACHINES = {"mpi": MPI, "nccl": GPUS}
# The double has no room for a message of 1 GiB.
RUNS = [(path.stem, backend) for path in sorted(CONFORMANCE.glob("*.sched")) for backend in MACHINES]
RUNS.remove(("large_sends_first", "nccl"))


def header(name, key):
    found = re.search(rf"^# {key}: ([^,\n]*)", (CONFORMANCE / f"{name}.sched").read_text(), re.MULTILINE)
    return found[1] if found else ""


@pytest.fixture(scope="module")
def conformance(lockstep):
    """Most of a run is waiting, so they go side by side."""

    def run(name, backend):
        path = CONFORMANCE / f"{name}.sched"
        flags = ["--json", "--repeats=1", *header(name, "flags").split()]
        flags += ["--set=size=48KiB"] if "param size" in path.read_text() else []
        flags += ["--deadline=2s"] if "hang" in header(name, "expect") else []
        validation = Validation(lockstep, MACHINES[backend], path, *flags)
        return validation, validation.answer()

    with ThreadPoolExecutor(6) as pool:
        return {key: pool.submit(run, *key) for key in RUNS}


@pytest.mark.parametrize(("name", "backend"), RUNS)
def test_conformance_schedule_ends_as_expected(conformance, name, backend):
    validation, answer = conformance[name, backend].result()
    assert answer["backend"] == backend
    assert answer["outcome"] in header(name, "expect").split(" or ")
    assert answer["agreement"] in ("agrees", "allowed")
    assert validation.status == (0 if answer["outcome"] == "finished" else 1)
    assert "warning" not in validation.errors


@pytest.mark.parametrize("backend", MACHINES)
def test_each_rank_says_where_it_stood(conformance, backend):
    _, answer = conformance["missing_collective", backend].result()
    stop = answer["ranks"][0]["stop"]
    assert [rank["state"] for rank in answer["ranks"]] == ["stopped", "stopped", "ended"]
    assert (stop["operation"], stop["line"], stop["number"], stop["state"]) == ("all_reduce 4 KiB", 7, 3, "waiting")
    assert answer["ranks"][0]["predicted"]["stop"]["number"] == 3
    _, answer = conformance["ring_of_isends", backend].result()
    assert {rank["stop"]["state"] for rank in answer["ranks"]} == {"setting-up"}


@pytest.mark.parametrize("backend", MACHINES)
def test_times_stand_beside_the_predicted_ones(conformance, backend):
    _, answer = conformance["timed_kernels", backend].result()
    assert answer["predicted"]["step_us"] == pytest.approx(50_000, rel=0.01)
    assert answer["step_us"] > 49_000
    _, answer = conformance["groups", backend].result()
    rows = {(row["bytes"], row["ranks"], row["count"]) for row in answer["operations"]}
    assert rows == {(12 * 1024, 2, 4), (48 * 1024, 2, 4)}
    assert all(row["time_us"] > 0 and row["predicted"]["time_us"] > 0 for row in answer["operations"])
    assert all(rank["comm_us"] >= rank["overlapped_comm_us"] >= 0 for rank in answer["ranks"])


def test_text_says_that_it_is_mpi(lockstep):
    done = Validation(lockstep, MPI, CONFORMANCE / "types.sched", "--repeats=1").finish()
    assert done.output.startswith("OK  the run finished")
    assert "MPI back end" in done.output
    assert re.search(r"measured +predicted", done.output)
    assert "The predicted times are for GPUs" in done.output


def test_example_in_the_manual(lockstep):
    command, shown = re.search(
        r"(?s)```text\n\$ lockstep validate (.*?)\n(.*?)```", (ROOT / "docs/validate.md").read_text()
    ).groups()
    output = Validation(lockstep, MPI, *command.split()).finish().output
    assert re.sub(r"Open MPI v[\w.]+", "Open MPI v4.1.4", output) == shown


def test_ranks_share_a_single_gpu(lockstep):
    done = Validation(lockstep, ONE_GPU, CONFORMANCE / "types.sched", "--repeats=1").finish()
    assert done.status == 0
    assert "2 ranks sharing 1 GPU" in done.output
    assert "nothing about time" in " ".join(done.output.split())


def test_disagreement_is_said_plainly(lockstep, tmp_path):
    # The user vouches for a buffer that the double does not have.
    text = "world 2\nset init=warm p2p_buffer=4MiB\nsend 4MiB to=(1 - rank)\nrecv 4MiB from=(1 - rank)"
    done = Validation(lockstep, GPUS, schedule_file(tmp_path, text), "--deadline=2s").finish()
    assert done.status == 1
    assert "RUN AND PREDICTION DISAGREE: the run was predicted to finish, and it failed." in done.output
    assert "waits in send 4 MiB to=1 at line 3" in done.output


FORCED = {
    "buffering": "send 1KiB to=(1 - rank); recv 1KiB from=(1 - rank)",
    "branch": "maybe 0.0001 { exit }\nall_reduce 4",
    "overlap": "group a = all\nif rank == 0 { all_reduce 4 group=a async=h }\nall_reduce 4 async=h\n"
    "if rank == 1 { all_reduce 4 group=a async=h }",
    "teardown": "group a = all\ngroup b = all\nif rank == 0 { destroy group=a }\ndestroy group=b",
    "locks": "thread t { cpu 50ms; lock a { lock b { compute 1us } } }\nlock b { lock a { compute 1us } }\njoin t",
}


def test_witness_forces_what_a_free_run_is_spared(lockstep, tmp_path):
    def run(name):
        path = tmp_path / f"{name}.sched"
        path.write_text(f"world 2\nset init=warm\n{FORCED[name]}")
        free = Validation(lockstep, MPI, path, "--json", "--repeats=0").answer()
        forced = Validation(lockstep, MPI, path, "--json", "--witness=first", "--deadline=1s").answer()
        return free["outcome"], free["agreement"], forced["outcome"], forced["agreement"]

    with ThreadPoolExecutor(len(FORCED)) as pool:
        results = dict(zip(FORCED, pool.map(run, FORCED), strict=True))
    assert results == dict.fromkeys(FORCED, ("finished", "allowed", "hang", "agrees"))


@pytest.mark.parametrize(
    ("name", "init"), [("first_message_may_block_the_host", "eager"), ("listener_may_wait_for_listener", "warm")]
)
def test_forced_hang_stops_each_rank_where_predicted(lockstep, name, init):
    flags = [f"--set=init={init}", "--json", "--witness=first", "--deadline=1s"]
    answer = Validation(lockstep, MPI, f"tests/data/schedules/{name}.sched", *flags).answer()
    assert answer["comparison"] == "every rank stopped where predicted"


def test_slow_stand_in_for_the_links_sets_off_no_watchdog(lockstep, tmp_path):
    path = schedule_file(tmp_path, "world 2\nset init=warm timeout=5ms\nall_reduce 256MiB")
    answer = Validation(lockstep, MPI, path, "--json", "--repeats=0").answer()
    assert (answer["outcome"], answer["agreement"]) == ("finished", "agrees")


def test_timeout_that_rests_on_other_links_is_not_held_against_the_run(lockstep, tmp_path):
    path = schedule_file(tmp_path, "world 2\nset timeout=30s\nall_reduce 4 time=50s")
    answer = Validation(lockstep, MPI, path, "--json", "--repeats=0").answer()
    assert (answer["outcome"], answer["predicted"]["kind"], answer["agreement"]) == ("finished", "timeout", "undecided")


def test_threads_can_be_started_again_and_take_locks(lockstep, tmp_path):
    text = """world 2
    set init=lazy
    repeat 3 {
      thread t { lock l { all_reduce 4 async=h } }
      lock l { compute 1ms }
      join t
      wait h
    }"""
    answer = Validation(lockstep, GPUS, schedule_file(tmp_path, text), "--json").answer()
    assert (answer["outcome"], answer["agreement"], answer["operations"][0]["count"]) == ("finished", "agrees", 3)


@on_both_back_ends
def test_profile_is_run(lockstep, machine):
    answer = Validation(lockstep, machine, "tests/data/profiles/slow_rank", "--json", "--repeats=0").answer()
    assert (answer["outcome"], answer["agreement"], answer["world"]) == ("finished", "agrees", 3)


def test_deadline_that_is_too_short_shows_no_hang(lockstep, tmp_path):
    validation = Validation(lockstep, GPUS, schedule_file(tmp_path, "world 1\ncompute 1min"), "--json", "--deadline=1s")
    answer = validation.answer()
    assert (validation.status, answer["outcome"], answer["agreement"]) == (3, "cut-short", "undecided")


def test_deadline_grows_with_the_prediction(conformance):
    assert conformance["types", "mpi"].result()[1]["deadline_us"] == 10e6
    assert conformance["timeout", "mpi"].result()[1]["deadline_us"] == pytest.approx(12e6, rel=0.01)


@pytest.mark.parametrize("call", ["ncclAllReduce", "ncclCommInitRank", "launch_fill", "cudaEventElapsedTime"])
def test_failing_call_is_named(lockstep, call):
    answer = Validation(lockstep, {**GPUS, "DOUBLE_FAIL": call}, CONFORMANCE / "types.sched", "--json").answer()
    assert (answer["outcome"], answer["agreement"]) == ("error", "undecided")
    assert f": {call}: " in answer["message"]


@pytest.mark.parametrize(
    ("machine", "arguments", "message"),
    [
        (MPI, ["examples/ddp.sched", "--backend=nccl"], "CUDA finds no GPU"),
        (MPI, ["examples/ddp.sched", "--backend=gloo"], "expected nccl or mpi"),
        (MPI, ["examples/ddp.sched", "--deadline=5"], "expected a time"),
        (MPI, ["examples/ddp.sched", "--set=world=65"], "one machine runs 64 at most"),
        (MPI, ["examples/ddp.sched", "--max-size=1MiB"], "needs --sweep"),
        (MPI, ["examples/ddp.sched", "--witness=first"], "finds no way"),
        (MPI, ["examples/dumps"], "lockstep convert"),
        ({"LOCKSTEP_WORKERS": "examples"}, ["examples/ddp.sched"], "install Open MPI"),
        (GPUS, [CONFORMANCE / "large_sends_first.sched"], "cannot get a buffer of 1 GiB"),
        ({**GPUS, "DOUBLE_FAIL": "cudaSetDevice"}, ["examples/exchange.sched"], "cudaSetDevice"),
    ],
)
def test_what_cannot_run_is_refused(lockstep, machine, arguments, message):
    done = Validation(lockstep, machine, *arguments).finish()
    assert (done.status, done.output) == (2, "")
    assert message in " ".join(done.errors.split())


@pytest.mark.parametrize("body", ["broadcast 4KiB root=(rank)", "reduce 4KiB root=(1 - rank)"])
def test_ranks_that_all_only_send_have_not_finished_soundly(lockstep, tmp_path, body):
    validation = Validation(lockstep, MPI, schedule_file(tmp_path, f"world 2\n{body}"), "--json")
    assert (validation.answer()["outcome"], validation.status) == ("unreceived", 1)
