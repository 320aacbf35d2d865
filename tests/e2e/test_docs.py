"""Runs the examples in the README and the manual. Run as a program, it rewrites the output that the pages show."""

import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Any page can have `console` and `sched` blocks. Each of these is the only other one of its kind, and has its own test.
SINGLE_BLOCKS = [
    ("clusters.md", "ini"),  # test_clusters.py
    ("database.md", "python"),
    ("validate.md", "text"),  # test_validate.py
    ("validate.md", "sh"),  # test_validate_launch.py
]

on_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def examples(page):
    return [each.split("\n", 1) for block in blocks(page, "console") for each in re.split(r"(?m)^\$ ", block)[1:]]


def replay(lockstep, page, folder):
    """A page's commands run in order, in a folder of their own, so that one can read what another wrote."""
    (folder / "examples").symlink_to(ROOT / "examples")
    for command, shown in examples(page):
        call, _, trimming = command.partition(" | ")
        program, *arguments = shlex.split(call)
        assert program == "lockstep"
        done = lockstep(*arguments, cwd=folder)
        if trimming:
            done.stdout = subprocess.check_output(shlex.split(trimming), input=done.stdout, text=True)
        same_json = "--json" in arguments and json.loads(done.stdout) == json.loads(shown or "0")
        yield command, shown, shown if same_json else done.stderr + done.stdout


@on_each_page
def test_shown_output_is_the_real_output(lockstep, page, tmp_path):
    for command, shown, real in replay(lockstep, page, tmp_path):
        assert real.strip() == shown.strip(), command
    for script in blocks(page, "python") if page.name == "database.md" else []:
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("schedule", [block for page in PAGES for block in blocks(page, "sched")])
def test_schedule_is_sound(lockstep, schedule):
    done = lockstep("check", "-", stdin=schedule)
    assert (done.returncode, done.stderr) == (0, "")


@on_each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_block_is_of_a_kind_that_a_test_runs():
    openings = [
        (page.name, kind) for page in PAGES for kind in re.findall(r"(?m)^\s*(?:```|~~~)(.*)", page.read_text())[::2]
    ]
    assert [(name, kind) for name, kind in openings if kind not in ("console", "sched")] == SINGLE_BLOCKS
    assert [page.name for page in PAGES if re.search(r"(?m)^[ \t]+```|^~~~", page.read_text())] == []
    assert all(block.startswith("$ ") for page in PAGES for block in blocks(page, "console"))
    # The one indented block is the drawing of the architecture.
    assert [page.name for page in PAGES for _ in re.findall(r"\n\n(?: {4}|\t)", prose(page))] == ["architecture.md"]


def test_commands_in_the_prose_have_their_flags(lockstep):
    flags = defaultdict(set)
    for page in PAGES:
        for command, rest in re.findall(r"`[^`\n]*\blockstep ([a-z]+)\b([^`\n]*)`", prose(page)):
            flags[command] |= set(re.findall(r" (--?[a-z][a-z-]*)", rest.split(" -- ")[0]))
    assert "--sweep" in flags["validate"]
    for command, used in flags.items():
        done = lockstep(command, "--help")
        assert done.returncode == 0, command
        assert used <= set(re.findall(r"--?[a-z][a-z-]*", done.stdout)), command


def test_make_targets_exist():
    rules = "\n".join(
        path.read_text() for path in [ROOT / "Makefile", *ROOT.glob("*/rules.mk"), *ROOT.glob("*/*/rules.mk")]
    )
    named = {target for page in PAGES for target in re.findall(r"`make ([a-z][a-z-]*)", prose(page))}
    assert "demo" in named
    assert named <= set(re.findall(r"(?m)^([a-z-]+):", rules))


def test_edits_that_the_tutorial_suggests(lockstep):
    heads = (ROOT / "examples/tutorial/parallel_heads.sched").read_text()
    for old, new, kind in [
        ("wrap=ddp", "wrap=ddp reduce=after_backward", "size-mismatch"),
        ("=512", "=256", "swapped"),
    ]:
        assert old in heads
        assert lockstep.check("-", "--no-fixes", stdin=heads.replace(old, new))["findings"][0]["kind"] == kind


def test_edit_that_the_page_on_converting_suggests(lockstep):
    edited, deleted = re.subn(r".*broadcast .* state=issued .*", "", lockstep("convert", "examples/dumps").stdout)
    assert (deleted, lockstep.check("-", stdin=edited)["verdict"]) == (2, "ok")


def refresh(lockstep, page):
    text, at = page.read_text(), 0
    with tempfile.TemporaryDirectory() as folder:
        for command, shown, real in list(replay(lockstep, page, Path(folder))):
            at = text.index(f"$ {command}\n{shown}", at) + len(f"$ {command}\n")
            if real.strip() != shown.strip():
                rest = text[at + len(shown) :]
                text = text[:at] + real.strip("\n") + ("\n\n" if rest.startswith("$") else "\n") + rest
    page.write_text(text)


if __name__ == "__main__":
    from conftest import Lockstep

    for each in map(Path, sys.argv[1:]) if sys.argv[1:] else PAGES:
        refresh(Lockstep(), each)
