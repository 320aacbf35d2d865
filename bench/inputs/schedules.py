"""Written schedules."""

from pathlib import Path


def odd_rank(ranks: int) -> int:
    return 11213 % ranks


def write_grid(folder: Path, ranks: int, steps: int = 20, unequal: bool = False) -> None:
    """Tensor and data parallelism, 17 operations a step. Near the end, one rank gets one size wrong."""
    (folder / "grid.sched").write_text(
        f"world {ranks}\n"
        "group tp = split (rank / 8)\n"
        "group dp = split (rank % 8)\n"
        f"for i in 1..{steps} {{\n"
        f"  repeat 8 {{ compute {'(1ms + rank * 1ns)' if unequal else '1ms'}; all_reduce 16MiB group=tp }}\n"
        f"  if rank == {odd_rank(ranks)} and i == {steps - 3} {{ all_reduce 24MiB group=dp }}"
        " else { all_reduce 25MiB group=dp }\n"
        "}\n"
    )


def write_model(folder: Path, ranks: int, steps: int) -> None:
    (folder / "model.sched").write_text(
        f"world {ranks}\n"
        "model net wrap=ddp { layer block count=50 params=8MiB forward=1ms backward=2ms }\n"
        f"repeat {steps} {{ step {{ forward net; backward net; compute 3ms; sync }} }}\n"
    )


def write_chancy_step(folder: Path) -> None:
    """A step of 20 collectives on 64 ranks, whose odds of timing out have to be sampled."""
    (folder / "chancy.sched").write_text(
        "world 64\nset init=warm timeout=1s\nmaybe 0.002 { cpu 2s }\nrepeat 20 { compute 1ms..2ms; all_reduce 4MiB }\n"
    )
