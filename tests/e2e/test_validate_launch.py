"""How the ranks of a real run start and end, and sweeps."""

import csv
import os
import re
import signal
import socket
import subprocess
import sys
import time

import pytest

from harness import CONFORMANCE, GPUS, MPI, ONE_GPU, ROOT, WORKERS, Validation, schedule_file, wait_until

HANG = "world 2\nall_reduce 4\nif rank == 0 { all_reduce 4 }\ncpu 1min"


@pytest.fixture
def hanging(lockstep, tmp_path):
    """A run on the double whose communicator has been made."""
    log = tmp_path / "log"
    log.touch()
    validation = Validation(lockstep, {**GPUS, "DOUBLE_LOG": str(log)}, schedule_file(tmp_path, HANG), "--json")
    wait_until(lambda: log.read_text().count("made") == 2)
    return validation, log


def test_ctrl_c_aborts_the_communicators_and_leaves_no_process(hanging):
    validation, log = hanging
    validation.signal_all(signal.SIGINT)
    answer = validation.answer()
    assert (validation.status, answer["verdict"], answer["outcome"]) == (130, "unknown", "interrupted")
    assert [rank["state"] for rank in answer["ranks"]] == ["stopped", "stopped"]
    assert log.read_text().count("aborted") == 2


def test_crash_of_a_rank_ends_the_others(hanging):
    validation, log = hanging
    os.kill(validation.processes("lockstep-nccl")[1], signal.SIGKILL)
    answer = validation.answer()
    assert (validation.status, answer["outcome"]) == (1, "crash")
    assert sorted(rank["state"] for rank in answer["ranks"]) == ["died", "stopped"]
    assert log.read_text().count("aborted") == 1


def test_workers_end_when_lockstep_is_killed(hanging):
    validation, _ = hanging
    validation.process.kill()
    assert validation.finish().processes() == []


@pytest.mark.parametrize("victim", ["lockstep", "worker"])
def test_no_mpi_process_is_left(lockstep, tmp_path, victim):
    validation = Validation(lockstep, MPI, schedule_file(tmp_path, HANG))
    wait_until(lambda: len(validation.processes("lockstep-mpi")) == 2)
    if victim == "worker":
        # Open MPI's mpirun can hang if a rank dies while it connects, and then only the limit on starting ends the run.
        time.sleep(2)
        os.kill(validation.processes("lockstep-mpi")[0], signal.SIGKILL)
    else:
        validation.signal_all(signal.SIGINT)
    assert validation.finish().status in ((1, 2) if victim == "worker" else (130,))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def torchrun(rank, port):
    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2}
    return {**place, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port - 1}


def srun(rank, port):
    place = {"SLURM_PROCID": rank, "SLURM_LOCALID": rank, "SLURM_STEP_NUM_TASKS": 2, "SLURM_STEP_NUM_NODES": 2}
    return {**place, "SLURM_STEP_NODELIST": "127.0.0.[1-2]", "SLURM_JOB_ID": 7, "MASTER_PORT": port}


def start_ranks(lockstep, launcher, machine, *arguments):
    port = free_port()
    environments = [{key: str(value) for key, value in launcher(rank, port).items()} for rank in range(2)]
    return [Validation(lockstep, {**machine, **environment}, *arguments) for environment in environments]


@pytest.mark.parametrize(("launcher", "machine"), [(torchrun, GPUS), (srun, GPUS), (torchrun, MPI)])
def test_launcher_starts_the_ranks_and_rank_0_reports(lockstep, launcher, machine):
    first, second = start_ranks(lockstep, launcher, machine, CONFORMANCE / "types.sched", "--json", "--repeats=0")
    assert (first.answer()["outcome"], first.status) == ("finished", 0)
    assert (second.finish().output, second.status) == ("", 0)


# Starts two ranks as Slurm would, and keeps a sweep short.
SRUN = """
srun() {
    while [[ $1 == -* ]]; do shift; done
    [[ $* != *--sweep* ]] || set -- "$@" --max-size=4KiB --operations=all_reduce --repeats=1
    SLURM_PROCID=1 SLURM_LOCALID=1 "$@" &
    SLURM_PROCID=0 SLURM_LOCALID=0 "$@"
    wait $!
}
"""


def test_slurm_script_in_the_manual(lockstep, tmp_path):
    script = re.search(r"(?s)```sh\n(.*?)```", (ROOT / "docs/validate.md").read_text())[1]
    schedule_file(tmp_path, "world 8\nall_reduce 4KiB")
    job = {key: str(value) for key, value in srun(0, free_port()).items()} | {"SLURM_NTASKS": "2"}
    paths = {"PATH": f"{lockstep.program.parent}:{os.environ['PATH']}", "LOCKSTEP_WORKERS": str(WORKERS)}
    environment = lockstep.environment | GPUS | job | paths
    output = subprocess.check_output(
        ["bash", "-ec", SRUN + script], cwd=tmp_path, env=environment, text=True, timeout=100
    )
    assert "[corrections]" in (tmp_path / "ours.ini").read_text()
    assert "Run and prediction agree" in output


def test_mpirun_starts_the_ranks(lockstep):
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--host", "localhost:2", "-np", "2"]
    machine = {**MPI, "OMPI_MCA_btl": "self,vader", "OMPI_MCA_pml": "ob1", "OMPI_MCA_oob_tcp_if_include": "lo"}
    flags = ["--json", f"--rendezvous=127.0.0.1:{free_port()}"]
    answer = Validation(lockstep, machine, CONFORMANCE / "swapped.sched", *flags, launcher=mpirun).answer()
    assert (answer["backend"], answer["outcome"], answer["agreement"]) == ("mpi", "wrong-data", "agrees")


def test_launcher_must_start_one_process_for_each_rank(lockstep):
    machine = {**GPUS, **{key: str(value) for key, value in torchrun(0, free_port()).items()}}
    done = Validation(lockstep, machine, "examples/ddp.sched").finish()
    assert done.status == 2
    assert "--set world=2" in " ".join(done.errors.split())


def sweep(lockstep, machine, folder, *flags):
    return Validation(lockstep, machine, "--sweep", "-o", folder / "ours.ini", "--repeats=1", *flags)


def rows_in(folder):
    with (folder / "ours.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("machine", "gpu"), [(MPI, "cpu"), (GPUS, "test double of an H100")], ids=["mpi", "nccl"])
def test_sweep_gives_a_calibrated_cluster(lockstep, tmp_path, machine, gpu):
    flags = ["--set=world=3", "--max-size=16KiB", "--operations=all_reduce,broadcast,send"]
    done = sweep(lockstep, machine, tmp_path, *flags).finish()
    assert done.status == 0, done.errors
    rows = rows_in(tmp_path)
    curves = {("all_reduce", "2"), ("broadcast", "2"), ("sendrecv", "2"), ("all_reduce", "3"), ("broadcast", "3")}
    assert {(row["collective"], row["ranks"]) for row in rows} == curves
    assert [row["bytes"] for row in rows] == ["1024", "4096", "16384"] * len(curves)
    assert all(row["gpu"] == gpu and float(row["time_us"]) > 0 and float(row["launch_us"]) > 0 for row in rows)
    assert float(rows[0]["overlap_slowdown"]) >= 1
    cost = lockstep("cost", "all_reduce", "4KiB", "--ranks=3", "--cluster", tmp_path / "ours.ini", "--json")
    assert '"calibrated"' in cost.stdout


def test_sweep_on_a_shared_gpu_keeps_only_the_launch_cost(lockstep, tmp_path):
    done = sweep(lockstep, ONE_GPU, tmp_path, "--max-size=1KiB").finish()
    assert "took turns on a shared GPU" in done.output
    assert len({row["collective"] for row in rows_in(tmp_path)}) == 9
    cost = lockstep("cost", "all_reduce", "4KiB", "--ranks=2", "--cluster", tmp_path / "ours.ini", "--json")
    assert '"uncalibrated"' in cost.stdout


def test_interrupted_sweep_keeps_its_rows(lockstep, tmp_path):
    validation = sweep(lockstep, GPUS, tmp_path, "--set=world=2", "--max-size=256KiB")
    wait_until(lambda: (tmp_path / "ours.csv").exists() and rows_in(tmp_path))
    validation.signal_all(signal.SIGINT)
    assert validation.finish().status == 130
    assert f"the {len(rows_in(tmp_path))} measurements so far" in validation.errors
    assert not (tmp_path / "ours.ini").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--operations=allreduce,gossip"], "no operation 'gossip'"),
        (["--max-size=12"], "1KiB or more"),
        (["--set=world=1"], "from 2"),
        (["--set=nic_gbs=100"], "nic_gbps"),
        (["examples/ddp.sched"], "takes no input"),
        (["-o", "no/such/folder/ours.ini"], "no/such/folder"),
    ],
)
def test_sweep_is_refused_before_it_measures(lockstep, tmp_path, flags, message):
    done = sweep(lockstep, MPI, tmp_path, *flags).finish()
    assert done.status == 2
    assert message in done.errors
    assert list(tmp_path.iterdir()) == []


def test_conformance_report_says_what_passed_and_what_failed(lockstep, tmp_path):
    def run(machine):
        command = [sys.executable, CONFORMANCE / "run.py", lockstep.program, tmp_path, "types"]
        environment = {**lockstep.environment, "LOCKSTEP_WORKERS": str(WORKERS), **machine}
        status = subprocess.run(command, env=environment, capture_output=True, check=False).returncode
        return status, (tmp_path / "report.md").read_text()

    status, report = run(ONE_GPU)
    assert status == 0 and "| passed |" in report and "2 ranks shared a GPU" in report
    status, report = run({**ONE_GPU, "DOUBLE_FAIL": "ncclReduceScatter"})
    assert status == 1 and "FAILED" in report and "ncclReduceScatter" in report
