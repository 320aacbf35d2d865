"""Runs the examples in the README and the manual."""

import json
import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [block for page in PAGES for block in pattern.findall(page.read_text())]


SESSIONS = [example.split("\n", 1) for block in blocks("console") for example in re.split(r"(?m)^\$ ", block)[1:]]


@pytest.mark.parametrize(("command", "shown"), SESSIONS, ids=[command for command, _ in SESSIONS])
def test_shown_output_is_the_real_output(lockstep, command, shown):
    program, *arguments = shlex.split(command)
    assert program == "lockstep"
    done = lockstep(*arguments)
    if "--json" in arguments:
        assert json.loads(done.stdout) == json.loads(shown)
    else:
        assert (done.stderr + done.stdout).strip() == shown.strip()


@pytest.mark.parametrize("schedule", blocks("sched"))
def test_schedule_is_sound(lockstep, schedule):
    done = lockstep("check", "-", stdin=schedule)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
