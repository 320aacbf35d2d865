import runpy
from pathlib import Path

import pytest
from chromium import Chromium

Lockstep = runpy.run_path(str(Path(__file__).resolve().parents[1] / "e2e/conftest.py"))["Lockstep"]


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    chromium = Chromium(tmp_path_factory.mktemp("profile"))
    yield chromium
    chromium.close()


@pytest.fixture
def show(browser, tmp_path):
    """Writes a command's page and opens it. Whatever the test then does, the browser must not complain."""

    def write_and_open(command, source, *flags, **window):
        path, is_text = tmp_path / "report.html", "\n" in str(source)
        done = Lockstep()(command, "-" if is_text else source, "--html", path, *flags, stdin=is_text and source)
        assert done.returncode != 2, done.stderr
        browser.open(path, **window)
        assert browser.complaints() == []
        return browser

    yield write_and_open
    assert browser.complaints() == []
