"""Running commands, and waiting for what they do."""

import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path


def edgewarden(*arguments, **options):
    """Run the real command, and return what it printed."""
    command = [sys.executable, "-m", "edgewarden", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wait_for(condition):
    """The first truthy result. The limit is against hangs, and is no speed target."""
    deadline_s = time.monotonic() + 30
    while not (result := condition()):
        assert time.monotonic() < deadline_s
        time.sleep(0.02)
    return result


@contextmanager
def background(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


def is_running(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False
