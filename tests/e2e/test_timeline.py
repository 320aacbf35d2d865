"""`--timeline` against the Trace Event format and against `run`'s own figures, and `--chart`."""

import json
from collections import defaultdict
from decimal import Decimal
from itertools import pairwise

import pytest

LATE_RANK = """world 3
set init=warm launch=0us
repeat 2 { step {
  compute (10ms + rank * 5ms) label="forward"
  all_reduce 1MiB time=2ms
  sync
} }
"""
THREADS_AND_STREAMS = """world 2
set init=warm
group side = all backend=gloo
thread saver { cpu 3ms; barrier group=side }
compute 4ms stream=copy
repeat 3 { all_reduce 1MiB group=world async=h time=5ms; compute 1ms }
wait h
if rank == 0 { send 1GiB to=1 } else { compute 2ms; recv 1GiB from=0 }
join saver
"""
ONE_LEAVES = """world 3
set init=warm
compute 1ms
if rank != 1 { all_reduce 4KiB; all_gather 3KiB }
"""


class Trace:
    """Reads a timeline, and checks what the format demands of any."""

    def __init__(self, path):
        whole = json.loads(path.read_text(), parse_float=Decimal)
        self.about, self.events = whole["otherData"], whole["traceEvents"]
        assert {event["ph"] for event in self.events} <= set("MXisf")
        self.processes = {event["pid"]: event["args"]["name"] for event in self.named("process_name")}
        self.threads = {event["tid"]: event["args"]["name"] for event in self.named("thread_name")}
        assert len(self.threads) == len(self.named("thread_name")) and not self.threads.keys() & self.processes.keys()
        self.slices = self.of_phase("X")
        self.tracks = defaultdict(list)
        for event in self.slices:
            assert event["pid"] in self.processes and event["tid"] in self.threads
            assert event["ts"] >= 0 and event["dur"] >= 0
            self.tracks[event["tid"]].append(event)
        for track in self.tracks.values():
            assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in pairwise(track))
        ends = {event["id"]: event for event in self.of_phase("f")}
        assert sorted(ends) == sorted(event["id"] for event in self.of_phase("s"))
        assert all(start["ts"] <= ends[start["id"]]["ts"] for start in self.of_phase("s"))
        self.arrows = [(self.around(start), self.around(ends[start["id"]])) for start in self.of_phase("s")]

    def named(self, name):
        return [event for event in self.events if event["name"] == name]

    def of_phase(self, phase):
        return [event for event in self.events if event["ph"] == phase]

    def of(self, category):
        return [event for event in self.slices if event["cat"] == category]

    def around(self, point):
        (found,) = [each for each in self.tracks[point["tid"]] if each["ts"] <= point["ts"] < each["ts"] + each["dur"]]
        return found


@pytest.fixture
def timeline(lockstep, tmp_path):
    def draw(command, source, *flags):
        path, is_text = tmp_path / "timeline.json", "\n" in source
        flags = ("--timeline", path, *flags)
        answer = lockstep.ask(command, "-" if is_text else source, *flags, stdin=source if is_text else None)
        return Trace(path), answer

    return draw


def rank_of(event):
    return event["args"]["rank"]


def test_waiting_stands_apart_from_transfer(timeline):
    trace, _ = timeline("run", LATE_RANK)
    waits = [(rank_of(each), each["ts"], each["dur"], each["args"]["waits_for_rank"]) for each in trace.of("waiting")]
    assert waits == [(0, 10000, 10000, 2), (0, 32000, 10000, 2), (1, 15000, 5000, 2), (1, 37000, 5000, 2)]
    transfers = {(each["name"], each["ts"], each["dur"], each["args"]["line"]) for each in trace.of("transfer")}
    assert transfers == {("all_reduce 1 MiB", 20000, 2000, 5), ("all_reduce 1 MiB", 42000, 2000, 5)}
    assert list(trace.processes.values()) == ["job", "rank 0", "rank 1", "rank 2 (straggler)"]


def test_arrows_lead_from_the_last_to_come(timeline):
    trace, _ = timeline("run", LATE_RANK)
    arrows = sorted((a["args"]["number"], b["args"]["number"], rank_of(a), rank_of(b)) for a, b in trace.arrows)
    assert arrows == [(1, 1, 2, 0), (1, 1, 2, 1), (2, 2, 2, 0), (2, 2, 2, 1)]


def test_critical_path_runs_through_the_late_rank(timeline):
    trace, answer = timeline("run", LATE_RANK)
    path = trace.of("critical")
    assert [each["name"] for each in path] == ["forward", "all_reduce 1 MiB"] * 2
    assert [rank_of(each) for each in path if each["name"] == "forward"] == [2, 2]
    assert sum(each["dur"] for each in path) == answer["total_us"] == 44000


def test_threads_streams_and_groups_have_tracks_of_their_own(timeline):
    trace, _ = timeline("run", THREADS_AND_STREAMS)
    assert {"host", "thread saver", "stream main", "stream copy", "group world", "group side"} <= {
        *trace.threads.values()
    }
    assert ("send 1 GiB to=1", "recv 1 GiB from=0") in [(a["name"], b["name"]) for a, b in trace.arrows]


@pytest.mark.parametrize("source", ["examples/ddp.sched", "examples/profiles"])
def test_compute_adds_up_to_the_reported_figure(timeline, source):
    trace, answer = timeline("run", source, "--draw-ranks", "1")
    assert {rank_of(each) for each in trace.of("compute")} == {1}
    assert float(sum(each["dur"] for each in trace.of("compute"))) == pytest.approx(answer["ranks"][1]["compute_us"])


def test_hang_shows_its_last_state(timeline):
    trace, answer = timeline("check", ONE_LEAVES)
    stuck = [each for each in trace.of("stuck") if "group" in each["args"]]
    assert [(rank_of(each), each["name"], each["args"]["waits_for_rank"]) for each in stuck] == [
        (0, "stuck: all_reduce 4 KiB", 1),
        (2, "stuck: all_reduce 4 KiB", 1),
    ]
    marks = [each["name"] for each in trace.of_phase("i")]
    assert marks == [answer["findings"][0]["message"], "all_gather 3 KiB", "all_gather 3 KiB"]
    assert "rank 1 (culprit)" in trace.processes.values() and not trace.of("critical")


def test_may_fail_shows_the_witness_and_not_the_likely_run(timeline):
    trace, answer = timeline(
        "check", "world 2\nset init=warm\nmaybe 0.0001 { cpu 1ms } else { barrier }\n", "--no-fixes"
    )
    assert answer["verdict"] == "may-fail"
    assert [each["args"]["waits_for_rank"] for each in trace.named("stuck: barrier")] == answer["findings"][0]["absent"]


def test_dumps_show_issues_and_no_durations(timeline):
    trace, _ = timeline("check", "examples/dumps")
    assert {each["dur"] for each in trace.of("issue")} == {0}
    assert {rank_of(each) for each in trace.of("stuck") if each["name"] == "stuck: barrier"} == {1, 2, 3}
    assert "own machine's clock" in trace.about["caption"]


def test_logs_have_no_timeline_and_say_so(lockstep, tmp_path):
    done = lockstep("check", "examples/logs", "--timeline", tmp_path / "t.json", "--chart")
    assert done.returncode == 1 and "holds no times" in done.stderr and "Timeline" not in done.stdout
    assert Trace(tmp_path / "t.json").about["verdict"] == "fail"


def chart(lockstep, command, text, *flags):
    output = lockstep(command, "-", "--chart", *flags, stdin=text).stdout
    return output[output.index("\nTimeline") + 1 :].splitlines()


def strips(lines):
    return [line.split("|")[1] for line in lines if "|" in line]


def test_chart_is_to_scale(lockstep):
    text = "world 2\nset init=warm launch=0us\ncompute (18ms + rank * 36ms)\nall_reduce 1MiB time=18ms\n"
    assert strips(chart(lockstep, "run", text)) == [
        "#" * 18 + " " * 54,
        " " * 18 + "." * 36 + "=" * 18,
        "#" * 54 + " " * 18,
        " " * 54 + "=" * 18,
    ]


def test_chart_says_who_is_stuck_and_why(lockstep):
    lines = chart(lockstep, "check", ONE_LEAVES)
    assert lines[2].startswith("  ranks 0, 2") and lines[3].endswith("!!!|")
    assert lines[4].strip() == "stuck in all_reduce 4 KiB (#1 on group world), which rank 1 has not come to"
    assert lines[5].startswith("> rank 1") and "!" not in lines[6]


def test_chart_of_many_ranks_fits_a_screen_and_keeps_the_straggler(lockstep):
    text = "world 300\nset init=warm compute_scale@217=2\nrepeat 5 { step { compute 9ms..10ms; barrier } }\n"
    lines = chart(lockstep, "run", text)
    assert len(lines) <= 24 and max(map(len, lines)) <= 100
    assert any(line.startswith("> rank 217") for line in lines)
    assert "From step 3 on" in lines[0] and "292 more ranks" in " ".join(" ".join(lines).split())
    assert len(strips(chart(lockstep, "run", text, "--draw-ranks", "5-6, 299"))) == 6


def test_labels_cannot_drive_the_terminal(lockstep):
    lines = chart(lockstep, "check", 'world 2\nset init=warm\nif rank == 0 { barrier label="\x1b[2J" }\n')
    assert "\\x1b[2J" in "".join(lines) and "\x1b" not in "".join(lines)
