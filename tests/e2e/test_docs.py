"""Runs the examples in the README and the manual. Run as a program, it rewrites the output that the pages show."""

import json
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def examples(page):
    return [each.split("\n", 1) for block in blocks(page, "console") for each in re.split(r"(?m)^\$ ", block)[1:]]


def replay(lockstep, page, folder):
    """A page's commands run in order, in a folder of their own, so that one can read what another wrote."""
    (folder / "examples").symlink_to(ROOT / "examples")
    for command, shown in examples(page):
        program, *arguments = shlex.split(command)
        assert program == "lockstep"
        done = lockstep(*arguments, cwd=folder)
        same_json = "--json" in arguments and json.loads(done.stdout) == json.loads(shown or "0")
        yield command, shown, shown if same_json else done.stderr + done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_shown_output_is_the_real_output(lockstep, page, tmp_path):
    for command, shown, real in replay(lockstep, page, tmp_path):
        assert real.strip() == shown.strip(), command
    for script in blocks(page, "python") if page.name == "database.md" else []:
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("schedule", [block for page in PAGES for block in blocks(page, "sched")])
def test_schedule_is_sound(lockstep, schedule):
    done = lockstep("check", "-", stdin=schedule)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https://)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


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
