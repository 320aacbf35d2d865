"""Calibrates a cluster of network namespaces with `validate --sweep`, and holds its predictions against real runs.

Four machines hang on one bridge, by links that are limited in both directions. All of it lives in namespaces of this
script's own, so nothing is left behind.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

MACHINES = 4
SUBNET = "10.77.0"
TOLERANCE = 0.05
INSIDE = "LOCKSTEP_BENCH_INSIDE"
# A cluster's links have steady rates and short queues. BBR would probe for the rate, and buffers grow to megabytes.
TCP = {
    "congestion_control": "reno",
    "slow_start_after_idle": "0",
    "rmem": "4096 65536 131072",
    "wmem": "4096 65536 131072",
}
# mpirun calls this in place of ssh, with an address and a command.
AGENT = """#!/bin/sh
name=node${1##*.}; shift
exec ip netns exec "$name" unshare --uts sh -c "hostname $name; $*"
"""


def run(command: str) -> None:
    subprocess.run(command.split(), check=True)


def enter_own_namespaces() -> None:
    user = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
    os.environ[INSIDE] = "yes"
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    os.execvp("unshare", ["unshare", *user, "--net", "--mount", sys.executable, *sys.argv])


def build_network(mbits: int) -> None:
    limit = f"root tbf rate {mbits}mbit burst 32kb latency 100ms"
    run("mount -t tmpfs none /run")
    run("ip link set lo up")
    run("ip link add hub type bridge")
    run(f"ip address add {SUBNET}.254/24 dev hub")
    run("ip link set hub up")
    for number in range(1, MACHINES + 1):
        name = f"node{number}"
        run(f"ip netns add {name}")
        run(f"ip link add {name} type veth peer name eth0 netns {name}")
        run(f"ip link set {name} master hub up")
        run(f"ip -n {name} address add {SUBNET}.{number}/24 dev eth0")
        run(f"ip -n {name} link set eth0 up")
        run(f"ip -n {name} link set lo up")
        tuning = " && ".join(f"echo {value} >/proc/sys/net/ipv4/tcp_{key}" for key, value in TCP.items())
        subprocess.run(["ip", "netns", "exec", name, "sh", "-c", tuning], check=True)
        run(f"tc qdisc add dev {name} {limit}")
        run(f"tc -n {name} qdisc add dev eth0 {limit}")


def launcher(lockstep: Path, folder: Path) -> list[str]:
    agent = folder / "agent"
    agent.write_text(AGENT)
    agent.chmod(0o755)
    hosts = ",".join(f"{SUBNET}.{number}" for number in range(1, MACHINES + 1))
    options = {
        "plm_rsh_agent": str(agent),
        "plm_rsh_no_tree_spawn": "1",
        "orte_leave_session_attached": "1",
        "pml": "ob1",
        "btl": "self,tcp",
        "btl_tcp_if_include": f"{SUBNET}.0/24",
        "oob_tcp_if_include": f"{SUBNET}.0/24",
        "rtc": "^hwloc",
    }
    mpirun = ["mpirun", "--allow-run-as-root", "--bind-to", "none", "--host", hosts]
    mpirun += [word for option in options.items() for word in ("--mca", *option)]
    return [*mpirun, str(lockstep.resolve()), "validate", "--backend", "mpi", "--rendezvous", f"{SUBNET}.1:29500"]


def compare(validate: list[str], schedule: Path, cluster: Path) -> float:
    command = [*validate, str(schedule), "--cluster", str(cluster), "--json"]
    answer = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    measured, predicted = answer["step_us"], answer["predicted"]["step_us"]
    error = float(predicted / measured - 1)
    print(f"{schedule.stem:12}{measured / 1000:9.1f} ms{predicted / 1000:9.1f} ms{error:+9.1%}", flush=True)
    return error


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lockstep", type=Path)
    parser.add_argument("--mbits", type=int, default=200, help="the rate of each link")
    parser.add_argument("--cluster", type=Path, help="keeps the calibration here, and uses the one that is there")
    arguments = parser.parse_args()
    if INSIDE not in os.environ:
        enter_own_namespaces()
    build_network(arguments.mbits)
    with tempfile.TemporaryDirectory() as folder:
        validate = launcher(arguments.lockstep, Path(folder))
        cluster = (arguments.cluster or Path(folder) / "cluster.ini").resolve()
        if not cluster.exists():
            sweep = ["--sweep", "--max-size", "8MiB", "--operations", "all_reduce,all_gather,reduce_scatter,send"]
            subprocess.run([*validate, *sweep, "-o", str(cluster)], check=True)
        print(f"\n{'a step of':12}{'measured':>12}{'predicted':>12}{'error':>9}", flush=True)
        errors = [compare(validate, path, cluster) for path in sorted(Path(__file__).resolve().parent.glob("*.sched"))]
    return 0 if max(map(abs, errors)) <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
