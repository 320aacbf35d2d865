"""Made-up measurements, as CSV and as each version of nccl-tests prints them."""

import csv
import io
import json
from dataclasses import dataclass, field

SIZES = [1 << power for power in range(10, 31, 2)]
SHARED = ("all_gather", "reduce_scatter", "alltoall", "gather", "scatter")
REDUCING = ("all_reduce", "reduce_scatter", "reduce")
ROOTED = ("broadcast", "reduce", "gather", "scatter")


def answer_of(lockstep, *arguments, stdin=None):
    done = lockstep(*arguments, "--json", stdin=stdin)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def to_csv(rows, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], **{"lineterminator": "\n", **dialect})
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def from_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


@dataclass
class Run:
    """One run of nccl-tests, whose time is a latency plus its bus traffic at a fixed rate."""

    collective: str = "all_reduce"
    hosts: list = field(default_factory=lambda: ["node01", "node02"])
    per_node: int = 4
    bus_gb_per_s: float = 80
    layout: str = "C"
    devices: bool = True

    @property
    def ranks(self):
        return len(self.hosts) * self.per_node

    @property
    def bus_factor(self):
        others = (self.ranks - 1) / self.ranks
        return 2 * others if self.collective == "all_reduce" else others if self.collective in SHARED else 1

    def time_us(self, size):
        return round(30 + size * self.bus_factor / self.bus_gb_per_s / 1000, 1)

    def points(self):
        """As `calibrate --json` should list them."""
        return [(self.collective, len(self.hosts), self.ranks, size, self.time_us(size)) for size in SIZES]

    def _description(self, size):
        """A row's first cells, under their headings."""
        cells = {"size": size, "count": size // 4 // (self.ranks if self.collective in SHARED else 1), "type": "float"}
        if self.layout >= "C" or self.collective in REDUCING:
            cells["redop"] = "sum" if self.collective in REDUCING else "none"
        if self.layout >= "C" or self.collective in ROOTED:
            cells["root"] = 0 if self.collective in ROOTED else -1
        return cells

    def _half(self, size, in_place):
        time = self.time_us(size) * (1.02 if in_place else 1)
        algbw = size / time / 1000
        unchecked = in_place and self.collective in ("alltoall", "sendrecv")
        check = "N/A" if unchecked else "0" if self.layout >= "C" else "2e-07"
        shown = f"{time / 1000:.4f}" if self.layout == "A" else f"{time:.1f}"
        more = f" {shown}" * 4 if self.layout == "F" else ""
        return f" {shown:>8} {algbw:7.2f} {algbw * self.bus_factor:7.2f} {check:>6}{more}"

    def _headings(self):
        names = list(self._description(4))
        if self.layout == "A":
            names = [{"size": "bytes", "count": "N", "redop": "op"}.get(name, name) for name in names]
        check = {"A": "res", "B": "error"}.get(self.layout, "#wrong")
        more = " i_min i_max i_p99 i_cv%" if self.layout == "F" else ""
        return "#   " + "   ".join(names) + f"   time   algbw   busbw {check}{more}" * 2

    def _device_lines(self):
        group = "Group  0 " if self.layout >= "C" else ""
        address = "0000:1b:00" if self.layout >= "D" else "0x1b"
        return [
            f"#  Rank {rank:2} {group}Pid {900 + rank} on {self.hosts[rank // self.per_node]:>10} "
            f"device {rank % self.per_node:2} [{address}] NVIDIA H100 80GB HBM3"
            for rank in range(self.ranks)
        ]

    def text(self):
        """Layouts A to E are those of 2017, 2019, 2022, mid-2025 and late 2025. F has E's optional columns."""
        lines = ["# nccl-tests version 2.17.6 nccl-headers=22902 nccl-library=22902"] if self.layout >= "E" else []
        lines += [f"# Collective test starting: {self.collective}_perf_mpi"] if self.layout >= "D" else []
        lines += ["# nThread 1 nGpus 1 minBytes 1024 maxBytes 1073741824 step: 4(factor) iters: 20 validation: 1", "#"]
        lines += ["# Using devices", *self._device_lines()] if self.devices else []
        lines += ["#", "#            out-of-place                       in-place", self._headings()]
        for size in SIZES:
            cells = "".join(f" {cell:>11}" for cell in self._description(size).values())
            stamp = "  2026-06-01 12:00:00" if self.layout == "F" else ""
            lines.append(cells + self._half(size, False) + self._half(size, True) + stamp)
        return "\n".join([*lines, "# Out of bounds values : 0 OK", "# Avg bus bandwidth    : 31.5", ""])

    def json(self, env=()):
        def half(size):
            algbw = size / self.time_us(size) / 1000
            return {"time": self.time_us(size), "alg_bw": algbw, "bus_bw": algbw * self.bus_factor, "nwrong": 0}

        devices = [{"hostname": host, "device_info": "NVIDIA H100"} for host in self.hosts] * self.per_node
        results = [{**self._description(size), "out_of_place": half(size), "in_place": half(size)} for size in SIZES]
        program = f"./build/{self.collective}_perf"
        config = {"ngpus": 1, "devices": devices}
        return json.dumps({"args": [program], "env": env, "nccl_version": 22902, "config": config, "results": results})
