"""The pages of `--html`, as Chromium shows them."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SLOW_RANK = ("run", "examples/ddp.sched", "--set", "compute_scale@3=1.2")
GRID = """world 4096
set init=warm
group tp = split (rank / 8)
group dp = split (rank % 8)
"""
INPUTS = [
    *sorted(ROOT.glob("examples/tutorial/*.sched")),
    *(ROOT / "examples" / name for name in ("exchange.sched", "logs", "profiles", "recording")),
    *sorted(ROOT.glob("tests/data/gloo/g*")),
    *sorted(ROOT.glob("tests/data/gloo/ok_mid*")),
]


def assert_well_formed(page):
    text = page.value("document.querySelector('main').innerText")
    assert not re.search(r"\b(undefined|NaN|null|false|Infinity)\b|\[object", text)
    assert not page.value("/NaN|undefined/.test(document.querySelector('main').innerHTML)")
    assert page.value("document.documentElement.scrollWidth <= innerWidth")


def view_of(page):
    return [int(time) for time in page.value("document.querySelector('#timeline canvas').dataset.view").split()]


@pytest.mark.parametrize("source", INPUTS, ids=lambda path: path.name)
def test_any_input_makes_a_sound_page(show, source):
    page = show("check", source)
    assert page.text(".verdict .badge") in ("OK", "FAIL", "MAY FAIL", "UNKNOWN")
    assert_well_formed(page)


def test_hang_shows_verdict_fix_sequences_and_graph(show):
    page = show("check", "examples/tutorial/evaluate_on_rank0.sched")
    assert page.text("h1").startswith("Rank 0's forward")
    assert "unwrapped" in page.text("#fixes details[open] pre .good")
    assert [text.split()[0] for text in page.texts("#sequences td.bad .mono")] == ["broadcast", "barrier"]
    assert page.texts("#graph .title") == ["rank 0", "ranks 1\N{EN DASH}7"]
    assert page.texts("#graph .halo") == ["differs from"]


def test_circle_has_an_arrow_for_each_rank(show):
    page = show("check", "world 5\nset init=warm\nrecv 8 from=((rank + 1) % 5)\nsend 8 to=((rank + 4) % 5)\n")
    assert (len(page.texts("#graph .node")), page.texts("#graph .halo")) == (5, ["waits for"] * 5)


def test_chain_of_like_operations_is_not_drawn_as_a_circle(show):
    text = """world 4
    set init=warm
    group even = split (rank / 2)
    group odd = split ((rank + 1) / 2)
    if rank == 0 or rank == 2 { barrier group=even }
    if rank == 1 { barrier group=odd }
    if rank == 1 { barrier group=even }
    if rank == 2 { barrier group=odd }
    """
    page = show("check", text)
    assert sorted(page.texts("#graph .title")) == ["rank 0", "rank 1", "rank 2", "rank 3"]
    assert len(page.texts("#graph .edge")) == 3


def test_hang_of_thousands_of_ranks_is_three_boxes(show):
    page = show("check", GRID + "if rank != 1234 { barrier group=tp }\nbarrier group=dp\n", "--no-fixes")
    titles = page.texts("#graph .title")
    assert len(titles) == 3 and titles[0] == "rank 1234" and titles[2].endswith("(3577)")


def test_labels_and_paths_stay_text(show, tmp_path):
    label = "</script><img src=x onerror=document.title=1>"
    source = tmp_path / "<u>it's.sched"
    barriers = f'if rank == 0 {{ barrier label="{label}" }} else {{ barrier label="b" }}'
    source.write_text(f'world 2\ncompute 1ms label="{label}"\n{barriers}\n')
    page = show("check", source)
    assert label in page.text("#sequences") and "<u>it's.sched:3" in page.text("#findings")
    assert page.texts("img, u") == [] and page.value("document.title").startswith("lockstep")


def test_timeline_zooms_moves_and_tells(show):
    page = show(*SLOW_RANK)
    whole = view_of(page)
    page.click("[aria-label='Zoom in']")
    start, end = view_of(page)
    assert end - start == pytest.approx(whole[1] / 2, abs=2)
    box = page.box("#timeline canvas")
    x, y = box["x"] + 600, box["y"] + 36
    page.mouse("Pressed", x, y, button="left", clickCount=1)
    page.mouse("Moved", x - 100, y, button="left", buttons=1)
    page.mouse("Released", x - 100, y, button="left")
    assert view_of(page)[0] == pytest.approx(start + 100 * (end - start) / (box["width"] - 150), rel=0.01)
    page.mouse("Wheel", x, y, deltaX=0, deltaY=-200, modifiers=2)
    first, last = view_of(page)
    assert last - first < (end - start) / 2
    page.mouse("Moved", x, y)
    assert "on the critical path" in page.text("#tip") and "examples/ddp.sched:" in page.text("#tip")
    page.click("[aria-label='Show the whole run']")
    assert view_of(page) == whole


def test_timeline_goes_to_the_hang(show):
    page = show("check", "world 2\nrepeat 40 { compute 1ms; barrier }\nif rank == 0 { barrier }\n")
    whole = view_of(page)
    page.click("[aria-label='Show the last operations']")
    assert view_of(page)[0] > whole[1] / 3


def test_one_straggler_among_thousands_stands_out(show):
    steps = "repeat 4 { step { compute 18ms..20ms; all_gather 8MiB group=tp; all_reduce 100MiB; sync } }\n"
    page = show("check", GRID + "set compute_scale@1234=1.3\n" + steps)
    assert "most for rank 1234" in page.text("#heat p")
    box = page.box("#heat canvas")
    tips = []
    for aside in (-6, -3, 0, 3):
        page.mouse("Moved", box["x"] + 110 + (box["width"] - 110) * 1234 / 4096 + aside, box["y"] + 30)
        tips.append(page.text("#tip div"))
    assert "rank 1234, step 1" in tips
    page.click("#heat button:nth-child(3)")
    assert page.text("#heat p").startswith("How long the rank computed")


def test_theme_follows_the_system_and_the_button(show):
    def shade():
        return page.value("getComputedStyle(document.body).backgroundColor"), page.value(picture)

    picture = "document.querySelector('#timeline canvas').toDataURL()"
    page = show(*SLOW_RANK, scheme="dark")
    dark = shade()
    page.click("#theme")
    light = shade()
    assert (dark[0], light[0]) == ("rgb(16, 19, 24)", "rgb(246, 247, 249)") and dark[1] != light[1]


@pytest.mark.parametrize("command", [SLOW_RANK, ("check", "examples/dumps"), ("calibrate", "examples/gloo.csv")])
def test_page_fits_a_narrow_window(show, command):
    assert_well_formed(show(*command, width=420))


def test_whatif_has_a_curve_along_each_key(show):
    page = show("whatif", "examples/ddp.sched", "--set", "nic_gbps=25,100,400", "--set", "world=16,64")
    assert (len(page.texts("#curves polyline")), len(page.texts("#curves circle"))) == (2 + 3, 2 * 6)
    assert page.texts("#variants tr.good td")[:2] == ["400", "16"]
    assert_well_formed(page)


def test_whatif_shows_settings_that_fail(show):
    page = show("whatif", "examples/exchange.sched", "--set", "size=1KiB,1GiB")
    assert "hangs" in page.text("#variants") and page.text("h1").startswith("None of the settings")
    assert_well_formed(page)


def test_calibration_plots_every_point(show):
    page = show("calibrate", "examples/gloo.csv")
    assert len(page.texts("#agreement circle")) == 2 * 32 and "fitted" in page.text("#fit table")
    assert_well_formed(page)


@pytest.mark.parametrize(
    ("statement", "section", "words"),
    [("all_reduce 1MiB", "#agreement", "all_reduce 1 MiB"), ("if rank == 0 { barrier }", "#stops", "barrier")],
)
def test_validation_stands_beside_its_prediction(show, tmp_path, statement, section, words):
    source = tmp_path / "job.sched"
    source.write_text(f"world 2\nstep {{ {statement}; sync }}\n")
    page = show("validate", source, "--backend", "mpi", "--deadline", "3s")
    assert words in page.text(section)
    assert_well_formed(page)


def test_picture_for_the_manual_shows_the_whole_report(show):
    page = show("check", "examples/dumps", width=1100)
    assert page.texts("h2") == ["Finding", "Side by side", "Who waits for whom", "Timeline"]
    page.screenshot(ROOT / "build/report.png")
