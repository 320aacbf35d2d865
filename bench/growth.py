"""Shows that time and memory grow linearly, with ten times the ranks and with ten times the length."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from inputs import chakra, dumps, logs, profiles, recordings, schedules
from stopwatch import Bench, Command, show

# A larger input fits the caches less well, so this much more than its size still counts as linear.
SLACK = 1.5


@dataclass
class Growth:
    verb: str
    subject: str
    write: Callable[..., None]
    ranks: int
    length: int
    verdict: str
    unit: str = "steps"
    flags: tuple[str, ...] = ()

    def __call__(self, bench: Bench) -> None:
        sizes = (self.ranks, self.length), (10 * self.ranks, self.length), (self.ranks, 10 * self.length)
        commands: list[Command] = []
        for size in sizes:
            commands.append([bench.program, self.verb, bench.generate(self.write, *size), *self.flags])
            bench.answer(commands[-1], self.verdict)
        usual, *larger = bench.measure(*commands)
        show(f"{self.verb} on {self.subject}, {self.ranks:,} ranks, {self.length:,} {self.unit}", usual)
        worst = 0.0
        for unit, usage in zip(("ranks", self.unit), larger, strict=True):
            times, memory = usage.cpu_s / usual.cpu_s, usage.peak_mib / usual.peak_mib
            show(f"  ten times the {unit}", usage, f"x{times:.1f}, x{memory:.1f}")
            worst = max(worst, times, memory)
        bench.judge(worst <= 10 * SLACK, f"at most {worst:.1f} times the CPU time or memory", f"{10 * SLACK:.0f} times")


write_unequal_traces = partial(chakra.write, unequal=True)
write_unequal_grid = partial(schedules.write_grid, unequal=True)

ROWS = {
    "grow-dumps": Growth("check", "dumps", dumps.write, 128, 2000, "fail", unit="entries"),
    "grow-profiles": Growth("run", "profiles", profiles.write, 4, 3, "ok"),
    "grow-chakra": Growth("run", "equal Chakra traces", chakra.write, 512, 10, "ok"),
    "grow-chakra-unequal": Growth("run", "unequal Chakra traces", write_unequal_traces, 64, 10, "ok"),
    "grow-logs": Growth("check", "a log", logs.write, 1024, 200, "fail", unit="lines each"),
    "grow-recordings": Growth("check", "a recording", recordings.write, 16, 200, "ok"),
    "grow-schedules": Growth("check", "unequal ranks", write_unequal_grid, 512, 20, "fail", flags=("--no-fixes",)),
    "grow-models": Growth("run", "a DDP model", schedules.write_model, 64, 20, "ok"),
}
