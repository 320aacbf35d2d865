"""The marks for speed, each against a baseline from the same run where it has one."""

import gzip
import sys
from pathlib import Path

from growth import SLACK
from inputs import chakra, dumps, profiles, schedules
from stopwatch import Bench, Command, Usage, show

# 8 GPUs a node, 300 GB/s within a node, and 25 GB/s a GPU between nodes.
PEERS_CLUSTER = ("gpus_per_node=8", "nvlink_gbps=2400", "nics_per_node=8", "nic_gbps=200")
# Each file is dropped before the next is loaded, which is the cheapest way for Python.
EACH_FILE = "import gzip, json, pathlib, pickle, sys\nfor p in pathlib.Path(sys.argv[1]).iterdir(): "
LOAD_DUMPS = EACH_FILE + "pickle.loads(p.read_bytes())"
LOAD_PROFILES = EACH_FILE + "json.load(gzip.open(p) if p.suffix == '.gz' else p.open())"


def judge_ratio(bench: Bench, ours: Usage, baseline: Usage, most: float, most_mib: int) -> None:
    ratio = ours.cpu_s / baseline.cpu_s
    held = ratio <= most and ours.peak_mib <= most_mib
    bench.judge(held, f"{ratio:.2f} times the baseline's CPU time", f"{most:.2g} times, in {most_mib} MiB")


def run_on_peers_cluster(bench: Bench, folder: Path) -> Command:
    return [bench.program, "run", folder, *(word for setting in PEERS_CLUSTER for word in ("--set", setting))]


def chakra_512(bench: Bench) -> None:
    folder = bench.generate(chakra.write, 512, 10)
    command = run_on_peers_cluster(bench, folder)
    predicted_ms = bench.answer(command, "ok")["total_us"] / 1000
    ours, baseline = bench.measure(command, ["gzip", "-1", "-c", *folder.iterdir()])
    show("run on Chakra traces of DDP, 512 ranks, 10 steps", ours)
    show("  baseline: gzip -1", baseline)
    judge_ratio(bench, ours, baseline, 2, 64)
    print(f"  It predicts {predicted_ms:.1f} ms, pricing each collective as a whole.")
    print("  The peers, which play every message and were measured separately, predict 634 to 644 ms.")


def chakra_4096(bench: Bench) -> None:
    large, small = (run_on_peers_cluster(bench, bench.generate(chakra.write, ranks, 10)) for ranks in (4096, 512))
    bench.answer(large, "ok")
    ours, baseline = bench.measure(large, small)
    show("run on Chakra traces of DDP, 4,096 ranks, 10 steps", ours)
    show("  baseline: the same on 512 ranks", baseline)
    ratio = ours.cpu_s / baseline.cpu_s
    bench.judge(ratio <= 10, f"{ratio:.2f} times the baseline's CPU time", "10 times")


def dumps_512(bench: Bench) -> None:
    folder = bench.dumps or bench.generate(dumps.write, 512, 2000)
    command: Command = [bench.program, "check", folder]
    if not bench.dumps:
        bench.answer(command, "fail", 511)
    ours, baseline = bench.measure(command, [sys.executable, "-c", LOAD_DUMPS, folder])
    show(f"check on {bench.dumps or 'dumps of 512 ranks, 2,000 entries each'}", ours)
    show("  baseline: Python's pickle.load", baseline)
    judge_ratio(bench, ours, baseline, 1 / 5, 100)


def unpacked_size(path: Path) -> int:
    return len(gzip.decompress(path.read_bytes())) if path.suffix == ".gz" else path.stat().st_size


def profiles_4(bench: Bench) -> None:
    folder = bench.profiles or bench.generate(profiles.write, 4, 3)
    command: Command = [bench.program, "run", folder]
    world = bench.answer(command, None if bench.profiles else "ok")["world"]
    ours, baseline = bench.measure(command, [sys.executable, "-c", LOAD_PROFILES, folder])
    show(f"run on profiles of {world} ranks, {sum(map(unpacked_size, folder.iterdir())) / 1e6:.0f} MB of JSON", ours)
    show("  baseline: Python's gzip and json.load", baseline)
    judge_ratio(bench, ours, baseline, 1 / 3, 64)


def largest_job(bench: Bench) -> None:
    commands: list[Command] = []
    for ranks in (131072, 16384):
        commands.append([bench.program, "check", bench.generate(schedules.write_grid, ranks)])
        bench.answer(commands[-1], "fail", schedules.odd_rank(ranks))
    ours, baseline = bench.measure(*commands)
    show("check on 131,072 ranks, one of which has a wrong size", ours)
    show("  baseline: the same on 16,384 ranks", baseline)
    times, memory = ours.cpu_s / baseline.cpu_s, ours.peak_mib / baseline.peak_mib
    bench.judge(
        ours.cpu_s <= 5 and ours.peak_mib <= 1024 and max(times, memory) <= 8 * SLACK,
        f"{times:.1f} times the CPU time and {memory:.1f} times the memory, for 8 times the ranks",
        f"5 s, 1 GiB, {8 * SLACK:.0f} times",
    )


def sampling(bench: Bench) -> None:
    command: Command = [bench.program, "check", bench.generate(schedules.write_chancy_step), "--no-fixes"]
    samples = bench.answer(command, "may-fail")["samples"]
    [ours] = bench.measure(command)
    show(f"check with {samples:,} sampled runs, 64 ranks, 20 collectives", ours)
    rate = samples / ours.cpu_s
    bench.judge(rate >= 5000, f"{rate:,.0f} runs a CPU second, the rest of the check included", "5,000")


ROWS = {
    "chakra": chakra_512,
    "chakra-4096": chakra_4096,
    "dumps": dumps_512,
    "profiles": profiles_4,
    "ranks": largest_job,
    "sampling": sampling,
}
