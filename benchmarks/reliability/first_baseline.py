"""Follows docs/start/first-baseline.md as it is written, and times it: a new virtualenv, libasound and Chromium.

python -m benchmarks.reliability.first_baseline

The machine is a simulated blade, and the change is a simulated pump beside it. pip needs its index.
"""

import json
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from selenium.webdriver import Chrome

from tests.support.browser import chromium
from tests.support.fake_board import FakeBoard
from tests.support.simulated_blade import LISTENING_PERIOD, SimulatedBlade

_ROOT = Path(__file__).parents[2]
_PAGE = _ROOT / "docs" / "start" / "first-baseline.md"
_CONSOLE = "http://127.0.0.1:8080/"
_LIMIT_S = 600.0
_WATCHED_S = 20.0  # of each sound that should raise no alarm
_PIN = "pin GPIO12"


class Reader:
    """Does what the page says, and notes when each step is done."""

    def __init__(self, browser: Chrome, terminal: Path) -> None:
        self.done_at_s: dict[str, float] = {}
        self._browser = browser
        self._terminal = terminal
        self._started_s = time.monotonic()

    def wait(self, step: str, condition: Callable[[], object]) -> None:
        while not condition():
            if time.monotonic() - self._started_s > _LIMIT_S:
                raise SystemExit(f"{self._terminal.read_text()}\nTen minutes have passed without: {step}")
            time.sleep(0.1)
        self.done_at_s[step] = round(time.monotonic() - self._started_s, 1)

    def sees(self, selector: str, text: str) -> bool:
        shown = self._browser.execute_script("return document.querySelector(arguments[0])?.innerText", selector)
        return text.lower() in (shown or "").lower()

    def press(self, text: str) -> None:
        if f"**{text}**" not in _PAGE.read_text():
            raise SystemExit(f"The page does not say to press {text}")
        self._browser.find_element("xpath", f"//button[.='{text}']").click()

    def count(self, line: str) -> int:
        return self._terminal.read_text().count(line)


def main() -> None:
    install, start = re.findall(r"```sh\n(.*?)```", _PAGE.read_text(), re.DOTALL)
    blade = SimulatedBlade(stable_s=_LIMIT_S, period_samples=LISTENING_PERIOD)
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        home = Path(scratch)
        clone = _copy_of_clone(home / "edgewarden")
        board = FakeBoard(home)
        with (home / "asound.conf").open("a") as config:
            config.write("\npcm.default mic\n")
        environment = {key: value for key, value in board.environment.items() if key != "PYTHONPATH"}
        environment.setdefault("XDG_CONFIG_HOME", str(Path.home() / ".config"))  # for pip's settings
        environment["HOME"] = scratch
        terminal = home / "terminal.log"
        browser.set_window_size(1024, 768)
        reader = Reader(browser, terminal)
        with blade.playing(board), _shell(install + start, clone, environment, terminal) as shell:
            reader.wait("installed", lambda: shell.poll() is not None or (home / "first-baseline").exists())
            reader.wait("started", lambda: shell.poll() is not None or reader.count("The console is at"))
            if shell.poll() is not None:
                raise SystemExit(terminal.read_text())
            if list(clone.glob(".venv/lib/*/site-packages/tensorflow*")):
                raise SystemExit("TensorFlow has been installed")
            browser.get(_CONSOLE)
            alarms = _follow(reader, blade)
    print(json.dumps({"done_at_s": reader.done_at_s, "alarms": alarms}))


def _follow(reader: Reader, blade: SimulatedBlade) -> dict[str, int]:
    """Returns how often the pin rose in each part."""
    rise = f"{_PIN} HIGH"
    reader.wait("ready", lambda: reader.sees(".word", "Not yet monitoring") and reader.sees("#level", "Good"))
    reader.press("Learn")
    reader.wait("learnt", lambda: reader.sees(".word", "Normal"))
    time.sleep(_WATCHED_S)
    rises_before = reader.count(rise)
    blade.state = "pump"
    reader.wait("changed", lambda: True)
    reader.wait("pin high", lambda: reader.count(rise) > rises_before)
    reader.wait("alarm shown", lambda: reader.sees(".word", "Unusual") and reader.sees("#departure", " dB"))
    reader.press("Acknowledge")
    falls = reader.count(f"{_PIN} low")
    reader.press("This is normal")
    reader.wait("pin low", lambda: reader.count(f"{_PIN} low") > falls and reader.sees(".word", "Normal"))
    rises = reader.count(rise)
    for state in ("pump", "stable"):
        blade.state = state
        time.sleep(_WATCHED_S)
    rises_after = reader.count(rise)
    blade.state = "pump"
    reader.press("Undo")
    reader.wait("pin high after undo", lambda: reader.count(rise) > rises_after)
    return {"before the change": rises_before, "at the change": rises - rises_before, "once added": rises_after - rises}


def _copy_of_clone(folder: Path) -> Path:
    """So that the new .venv replaces nobody's."""
    listed = subprocess.check_output(["git", "ls-files", "-z"], cwd=_ROOT, text=True)
    for name in filter(None, listed.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(_ROOT / name, folder / name)
    return folder


@contextmanager
def _shell(script: str, folder: Path, environment: dict[str, str], log: Path) -> Iterator["subprocess.Popen[bytes]"]:
    """Its last command takes the shell's place, so that it can be stopped."""
    *first, last = script.splitlines()
    command = ["bash", "-ec", "\n".join((*first, f"exec {last}"))]
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()


if __name__ == "__main__":
    main()
