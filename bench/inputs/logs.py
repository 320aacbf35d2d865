"""The log of a long job, which ends with all ranks but the first timing out."""

from pathlib import Path

STEP = "{0}: [rank{0}]: 2031-03-07 14:00:01,123 - INFO - step 4411 | loss 2.8889 | lr 3.0e-04 | 10234 tokens/s\n"
TIMEOUT = (
    "{0}: [rank{0}]:[E307 14:02:11.482913775 ProcessGroupNCCL.cpp:632] [Rank {0}] Watchdog caught collective operation "
    "timeout: WorkNCCL(SeqNum=731, OpType=ALLREDUCE, NumelIn=4096, NumelOut=4096, Timeout(ms)=600000) ran for 600011 "
    "milliseconds before timing out.\n"
)


def write(folder: Path, ranks: int, steps: int) -> None:
    step = "".join(STEP.format(rank) for rank in range(ranks))
    with (folder / "job.log").open("w") as file:
        file.writelines(step for _ in range(steps))
        file.writelines(TIMEOUT.format(rank) for rank in range(1, ranks))
