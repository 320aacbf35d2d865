import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
EXIT_STATUS = {"ok": 0, "fail": 1, "may-fail": 1, "unknown": 3}
# A sanitizer's report must not pass for one of the program's own statuses.
SANITIZER_STATUS = 70


class Lockstep:
    """The real program, run from the project's root."""

    def __init__(self):
        self.program = ROOT / os.environ.get("LOCKSTEP", "build/lockstep")
        options = f"exitcode={SANITIZER_STATUS}"
        self.environment = {**os.environ, "ASAN_OPTIONS": options, "UBSAN_OPTIONS": options}

    def __call__(self, *args, stdin=None, cwd=ROOT):
        done = subprocess.run(
            [self.program, *map(str, args)],
            input=stdin.encode() if isinstance(stdin, str) else stdin or b"",
            capture_output=True,
            cwd=cwd,
            env=self.environment,
            timeout=120,
            check=False,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert done.returncode in (0, 1, 2, 3), done.stderr
        return done

    def ask(self, command, source, *flags, stdin=None):
        done = self(command, source, "--json", *flags, stdin=stdin)
        assert done.returncode != 2, done.stderr
        answer = json.loads(done.stdout)
        assert done.returncode == EXIT_STATUS[answer["verdict"]]
        return answer

    def check(self, source, *flags, stdin=None):
        return self.ask("check", source, *flags, stdin=stdin)

    def run(self, source, *flags, stdin=None):
        return self.ask("run", source, *flags, stdin=stdin)

    def refuse(self, *args, stdin=None):
        """The error message for bad input."""
        done = self(*args, stdin=stdin)
        assert (done.returncode, done.stdout) == (2, "")
        return done.stderr


@pytest.fixture(scope="session")
def lockstep():
    return Lockstep()
