"""Writes the logs of stuck NCCL jobs as each release of PyTorch and each launcher would."""

import json
import textwrap
from dataclasses import dataclass

RELEASES = ["1.10", "2.0", "2.2", "2.3", "2.5", "2.8"]
LAUNCHERS = {
    "plain": lambda rank: "",
    "torchrun": lambda rank: f"[default{rank % 8}]:",
    "srun": lambda rank: f"{rank:2}: ",
    "mpi": lambda rank: f"[1,{rank}]<stderr>:",
    "ray": lambda rank: f"\x1b[36m(TrainWorker pid={8120 + rank}, ip=192.0.2.14)\x1b[0m ",
    "kubernetes": lambda rank: f"[pod/job-{rank // 8}/main] 2031-03-07T14:02:11.512Z ",
    "pdsh": lambda rank: f"node{rank // 8:02}: ",
    "collector": lambda rank: "job.node07 [stderr] ",
}


@dataclass
class Job:
    release: str = "2.8"
    launcher: str = "plain"
    clock: str = "14:02:11"
    day: str = "307"

    def since(self, release):
        return RELEASES.index(self.release) >= RELEASES.index(release)

    def python(self, rank, *lines):
        prefix = LAUNCHERS[self.launcher](rank) + (f"[rank{rank}]: " if self.since("2.3") else "")
        return [prefix + line for line in lines]

    def native(self, rank, text):
        header = f"E{self.day} {self.clock}.482913775" if self.since("2.5") else "E"
        own = f"[rank{rank}]:" if self.since("2.2") else ""
        return f"{LAUNCHERS[self.launcher](rank)}{own}[{header} ProcessGroupNCCL.cpp:632] {text}"

    def timeout(self, rank, number=731, op="ALLREDUCE", sizes=(4096, 4096), group=0, member=None):
        member = rank if member is None else member
        fields = [f"SeqNum={number}"] * self.since("2.0") + [f"OpType={op}"]
        fields += [f"NumelIn={sizes[0]}", f"NumelOut={sizes[1]}"] * self.since("2.2") + ["Timeout(ms)=600000"]
        caught = (
            f"[Rank {member}] Watchdog caught collective operation timeout: WorkNCCL({', '.join(fields)}) "
            f"ran for {600011 + 7 * rank + number % 7} milliseconds before timing out."
        )
        name = f"{group}(default_pg)" if group == 0 else group
        where = (
            f"[PG ID {min(group, 1)} PG GUID {name} Rank {member}]"
            if self.since("2.5")
            else f"[PG {group} Rank {member}]"
        )
        texts = [caught]
        if self.since("2.8"):
            texts += [
                f"{where}  failure detected by watchdog at work sequence id: {number} PG status: "
                f"last enqueued work: {number + 2}, last completed work: {number - 1}"
            ]
        elif self.since("2.3"):
            texts += [
                f"{where} Timeout at NCCL work: {number}, last enqueued NCCL work: {number + 2}, "
                f"last completed NCCL work: {number - 1}."
            ]
        texts += ["Some NCCL operations have failed or timed out. Due to the asynchronous nature of CUDA kernels."]
        texts += [f"{where} Process group watchdog thread terminated with exception: {caught}"] * self.since("2.3")
        prefix = LAUNCHERS[self.launcher](rank)
        return [self.native(rank, text) for text in texts] + [
            f"{prefix}terminate called after throwing an instance of 'c10::DistBackendError'",
            f"{prefix}  what():  {caught}",
        ]

    def timeouts(self, ranks, **what):
        return [line for rank in ranks for line in self.timeout(rank, **what)]

    def signal(self, rank, enqueued, completed, source=0):
        return [
            self.native(
                rank,
                f"[PG ID 0 PG GUID 0(default_pg) Rank {rank}] Received a dump signal due to a collective timeout from "
                f" rank {source} and we will try our best to dump the debug info. Last enqueued NCCL work: {enqueued}, "
                f"last completed NCCL work: {completed}.This is most likely caused by incorrect usages of collectives",
            )
        ]

    def traceback(self, rank, exception="torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."):
        return self.python(
            rank,
            "Traceback (most recent call last):",
            '  File "/srv/job/train.py", line 90, in <module>',
            "    main()",
            '  File "/srv/job/train.py", line 88, in main',
            "    loss.backward()",
            '  File "/opt/env/site-packages/torch/_tensor.py", line 521, in backward',
            "    torch.autograd.backward(",
            exception,
        )

    def launcher_stops(self, local_rank, workers, status=-6):
        header = f"0{self.day} {self.clock}.118000 4400 torch/distributed/elastic/multiprocessing/api.py:900]"
        others = [pid for pid in range(workers) if pid != local_rank]
        return [f"W{header} Sending process {4410 + pid} closing signal SIGTERM" for pid in others] + [
            f"E{header} failed (exitcode: {status}) local_rank: {local_rank} (pid: {4410 + local_rank})"
        ]


def steps(*numbers):
    return [f"step {number} loss 2.8889" for number in numbers]


def text_of(*parts):
    return "".join(f"{line}\n" for part in parts for line in part)


def cut(text, width):
    return "".join(f"{line[at : at + width]}\n" for line in text.splitlines() for at in range(0, len(line), width))


DAMAGE = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "quoted": lambda text: textwrap.indent(text, "> "),
    "one-line": lambda text: text.replace("\n", " "),
    "terminal-80": lambda text: cut(text, 80),
    "terminal-133-trimmed": lambda text: cut(text, 133).replace(" \n", "\n"),
    "mail": lambda text: text_of(*(textwrap.wrap(line, 100, break_on_hyphens=False) for line in text.splitlines())),
    "progress-bar": lambda text: text.replace("[rank", "\r 45%|████▌     | 450/1000 [12:01<14:42, 1.60s/it][rank"),
    "colour-remains": lambda text: text.replace("[rank", "[31m[rank").replace("\n", "[0m\n"),
    "nul-run": lambda text: text.replace("\n", "\n" + "\0" * 4096, 1),
    "docker": lambda text: text_of(
        [json.dumps({"log": line + "\n", "stream": "stderr"}) for line in text.splitlines()]
    ),
    "after-a-long-run": lambda text: "epoch done\n" * 20000 + text,
}
