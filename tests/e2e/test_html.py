"""The data and the frame of `--html`, and the flags of all pictures. tests/browser looks at what is made of them."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest

from nccl_dumps import Job

ROOT = Path(__file__).resolve().parents[2]
MARKUP = "</script><img src=x onerror=alert(1)><!--{{data}}"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.inside = [], {}, None
        self.source = path.read_text()
        self.feed(self.source)
        self.about, self.data = json.loads(self.texts["about"]), json.loads(self.texts["data"])

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.inside = dict(attributes).get("id", tag)

    def handle_data(self, text):
        self.texts.setdefault(self.inside, text)

    def parting(self):
        """For each set of ranks, what it does where the sequences are lined up."""
        return [
            (each["ranks"], each["calls"][each["at"]]["name"] if each["at"] < len(each["calls"]) else each["ending"])
            for each in self.data["sequences"]
        ]

    def waits(self):
        return [
            ([rank for side in each["sides"] for rank in side["ranks"]], each["absent"], each["doubtful"])
            for each in self.data["blockages"]
        ]


@pytest.fixture
def page(lockstep, tmp_path):
    def write(command, source, *flags):
        path, is_text = tmp_path / "report.html", "\n" in str(source)
        done = lockstep(command, "-" if is_text else source, "--html", path, *flags, stdin=source if is_text else None)
        assert done.returncode != 2, done.stderr
        return Page(path)

    return write


def test_page_has_the_whole_answer_and_needs_nothing_else(lockstep, page):
    source = "examples/tutorial/evaluate_on_rank0.sched"
    report, answer = page("check", source), lockstep.check(source)
    assert answer["fixes"] and answer.items() <= report.data["answer"].items()
    assert report.texts["title"] == f"lockstep: fail: {answer['findings'][0]['message']}"
    assert set(re.findall(r"https?://[^\"]+", report.source)) == {"http://www.w3.org/2000/svg"}
    assert "default-src 'none'" in report.source and not {"link", "img", "iframe"} & set(report.tags)


def test_answer_and_page_do_not_depend_on_where_it_goes(lockstep, tmp_path):
    plain = lockstep("run", "examples/grid.sched")
    drawn = [lockstep("run", "examples/grid.sched", "--html", tmp_path / name) for name in "ab"]
    assert (drawn[0].returncode, drawn[0].stdout) == (plain.returncode, plain.stdout)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_labels_and_paths_stay_text(page, tmp_path):
    source = tmp_path / "<b>&amp;\udcff.sched"
    source.write_text(f'world 2\nif rank == 0 {{ barrier label="{MARKUP}" }} else {{ barrier label="b" }}\n')
    report = page("check", source)
    assert report.tags == page("check", "examples/dumps").tags
    assert report.parting()[0] == ([0], f'barrier "{MARKUP}"') and MARKUP in report.texts["title"]
    assert report.about["inputs"] == [f"{tmp_path}/<b>&amp;\ufffd.sched"]


def test_sequences_part_at_the_mismatch_though_the_root_went_on(page):
    report = page("check", "world 3\nset init=warm\nbarrier\nif rank == 1 { broadcast 8 root=1 }\nbarrier\n")
    assert report.parting() == [([1], "broadcast 8 B root=1"), ([0, 2], "barrier")]
    assert [call["differs"] for call in report.data["sequences"][0]["calls"]] == [False, True, False]


def test_ring_of_receives_waits_in_a_circle(page):
    report = page("check", "world 3\nset init=warm\nrecv 8 from=((rank + 1) % 3)\nsend 8 to=((rank + 2) % 3)\n")
    assert sorted(report.waits()) == [([0], [1], []), ([1], [2], []), ([2], [0], [])]


def test_waiting_passes_through_groups_and_the_nearest_ranks_come_first(page):
    text = """world 64
    set init=warm
    group tp = split (rank / 2)
    group dp = split (rank % 2)
    if rank != 41 { all_reduce 8 group=tp }
    all_reduce 16 group=dp
    """
    report = page("check", text, "--no-fixes")
    others = [rank for rank in range(0, 64, 2) if rank != 40]
    assert report.parting()[:3] == [
        ([41], "issues nothing more"),
        ([40], "all_reduce 8 B"),
        (others, "all_reduce 16 B"),
    ]
    assert sorted(report.waits()) == [(others, [40], []), ([40], [41], [])]


def test_dumps_are_lined_up_from_their_entries(page):
    report = page("check", "examples/dumps")
    assert report.parting() == [([0], "broadcast float32[72]"), ([1, 2, 3], "barrier")]
    assert [call["number"] for call in report.data["sequences"][1]["calls"]] == [12, 13, 14, 15, 16]
    assert "heat" not in report.data


def test_rank_without_a_dump_is_not_drawn_as_absent(page, tmp_path):
    job = Job(4)
    job.collective("all_reduce")
    job.collective("all_reduce", ranks=[0, 1, 3])
    job.write(tmp_path / "dumps", missing=[3])
    report = page("check", tmp_path / "dumps")
    assert report.waits() == [([0, 1], [2], [3])]
    assert ([3], "left no dump") in report.parting()


def test_logs_are_lined_up_from_their_counters(page):
    report = page("check", "examples/logs")
    others = [0, 1, 2, 3, 4, 6, 7]
    assert report.parting() == [([5], "had issued nothing more in this group"), (others, "all_reduce[6553600]")]
    assert report.waits() == [(others, [5], [])]


@pytest.mark.parametrize("name", ["rank0_eval_fixed", "groups_opposite_order", "grid8_killed", "ok_mid_run_grid"])
def test_every_rank_of_real_dumps_has_one_sequence(page, name):
    data = page("check", ROOT / "tests/data/gloo" / name).data
    assert sorted(rank for each in data["sequences"] for rank in each["ranks"]) == list(range(data["answer"]["world"]))
    assert data["answer"]["verdict"] != "ok" or data["blockages"] == []


def test_heat_map_charges_the_late_rank_in_its_step(page):
    text = """world 3
    set init=warm launch=0us
    for i in 1..2 { step { compute 5ms; if rank == 1 and i == 2 { compute 7ms }; all_reduce 8 time=1ms; sync } }
    """
    heat = page("run", text).data["heat"]
    assert heat["late_us"] == [0, 0, 0, 7000, 0, 0]
    assert heat["waiting_us"] == [0, 7000, 0, 0, 0, 7000]
    assert heat["compute_us"] == [5000, 5000, 5000, 12000, 5000, 5000]


def test_thousands_of_ranks_make_a_small_page_with_the_straggler(page):
    report = page("check", "world 4096\nset init=warm compute_scale@1234=2\nstep { compute 9ms..10ms; barrier }\n")
    timeline, late = report.data["timeline"], report.data["heat"]["late_us"]
    assert len(timeline["roles"]) == 32 and "4064 more ranks" in timeline["caption"]
    assert [role["ranks"] for role in timeline["roles"] if role["mark"]] == [[1234]]
    assert late.index(max(late)) == 1234 and len(report.source) < 300_000


def test_long_hang_keeps_its_end(page):
    text = "world 2\nset init=warm\nrepeat 30000 { compute 1ms }\nif rank == 0 { barrier }\n"
    timeline = page("check", text, "--no-fixes").data["timeline"]
    assert 0 < timeline["from_ns"] < timeline["stuck_at_ns"] < timeline["to_ns"]
    assert "room only for" in timeline["caption"] and "barrier" in [look["name"] for look in timeline["looks"]]


def test_run_that_ends_is_not_passed_off_as_proof(page):
    data = page("check", "examples/side_stream.sched", "--no-fixes").data
    assert data["answer"]["verdict"] == "may-fail" and "does not rule out" in data["timeline"]["caption"]
    assert (data["sequences"], data["blockages"]) == ([], []) and "figures" not in data


def test_whatif_page_has_the_printed_times(lockstep, page):
    flags = ("examples/ddp.sched", "--set", "nic_gbps=25,100")
    variants = page("whatif", *flags).data["variants"]
    printed = json.loads(lockstep("whatif", *flags, "--json").stdout)["variants"]
    assert [each["time_us"] for each in variants] == [each["step_us"] for each in printed]
    assert [(each["values"], each["best"]) for each in variants] == [(["25"], False), (["100"], True)]


def test_calibration_page_has_the_printed_points(lockstep, page):
    printed = json.loads(lockstep("calibrate", "examples/gloo.csv", "--json").stdout)
    assert printed["points"] and page("calibrate", "examples/gloo.csv").data == printed


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--html", "nowhere/report.html"], "cannot write it"),
        (["--timeline", "."], "this is a folder"),
        (["--html", "job.sched"], "would be overwritten"),
        (["--html", "-"], "name a file"),
        (["--html", "out", "--timeline", "./out"], "need a file each"),
        (["--timeline", "out", "--db", "out"], "need a file each"),
        (["--chart", "--json"], "both the JSON and a chart"),
        (["--draw-ranks", "1"], "needs --html"),
        *((["--chart", "--draw-ranks", ranks], "expected ranks") for ranks in ["", "1,", "3-1", "-1", "1x"]),
        (["--chart", "--draw-ranks", "0-99999999999999999999"], "there is no rank"),
    ],
)
def test_bad_flags_are_refused_before_any_work(lockstep, tmp_path, flags, complaint):
    (tmp_path / "job.sched").write_text("world 2\n")
    done = lockstep("check", "job.sched", *flags, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "") and complaint in done.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("job.sched", "world 2\n")]


def test_file_of_an_input_folder_is_not_replaced(lockstep, tmp_path):
    job = Job(2)
    job.barrier()
    job.write(tmp_path)
    dump = min(tmp_path.iterdir())
    before = dump.read_bytes()
    for flag in ("--html", "--timeline"):
        done = lockstep("check", tmp_path, flag, dump)
        assert done.returncode == 2 and "would be overwritten" in done.stderr and dump.read_bytes() == before


def test_full_disk_is_an_error_after_the_answer(lockstep):
    done = lockstep("check", "examples/dumps", "--html", "/dev/full")
    assert done.returncode == 2 and done.stdout.startswith("FAIL") and "No space left" in done.stderr
