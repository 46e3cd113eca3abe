"""The real `edgewarden run` on a state folder whose files are flipped, cut or emptied in turn.

Half of the cases start from the folder that the first release wrote, and half from one that this code has written.
Both hold simulated data. Each case is a fork of this process, which saves the imports and nothing else.
"""

import gzip
import json
import os
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

import edge_app.supervisor  # noqa: F401
import edgewarden.commands.text.events  # noqa: F401
from edge_app.config.device import load_config
from edge_app.core.events import Payload
from edge_app.ipc import control_requests, control_socket
from edge_app.service.storage.file_check import store_checksum
from edge_app.service.storage.history import History
from edge_app.service.storage.outbox import Outbox
from edge_app.service.storage.stored_baselines import StoredBaseline
from edge_app.service.updates import local
from edgewarden import cli
from firmware.errors import FirmwareError
from hw.errors import InputError
from tests.support.baselines import baseline_of
from tests.support.fake_board import STANDINS
from tests.support.fake_probe import Instrument
from tests.support.paths import RELEASED
from tests.support.stored_state import WAYS, damage
from training.scalpel.simulator import RATE_HZ, record

_FAULT_PIN = "GPIO27"
_WORKING = (None, "damaged_keys", "damaged_model", "missed_deadlines", "overruns", "unfamiliar", "masked")
_TIMEOUT_S = 20.0
_REPORT_WITHIN_S = 3.0


class Case(NamedTuple):
    """One file of one state folder, damaged in one way."""

    origin: Path
    file: Path  # within the state folder
    way: str


class Run:
    """A forked `edgewarden run`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        for name in ("events.jsonl", "pins.log"):
            (folder / name).write_bytes(b"")
        sys.stdout.flush()
        self._pid = os.fork()
        if self._pid == 0:
            self._become_device()
        self.has_ended = False

    def events(self) -> list[Payload]:
        return [json.loads(line) for line in (self._folder / "events.jsonl").read_text().split("\n")[:-1]]

    def states(self) -> dict[str, Payload]:
        with suppress(InputError):
            return (control_socket.ask(self._folder / "state", control_requests.Status()) or {}).get("states", {})
        return {}

    def shows_fault(self) -> bool:
        rows = [line.split() for line in (self._folder / "pins.log").read_text().splitlines()]
        return [level for _, pin, level in rows if pin == _FAULT_PIN][-1:] == ["1"]

    def wait_for(self, condition: Callable[[], object], timeout_s: float = _TIMEOUT_S) -> bool:
        deadline_s = time.monotonic() + timeout_s
        while not condition():
            self.has_ended = self.has_ended or os.waitpid(self._pid, os.WNOHANG)[0] != 0
            if self.has_ended or time.monotonic() > deadline_s:
                return False
            time.sleep(0.03)
        return True

    def close(self) -> None:
        if not self.has_ended:
            os.kill(self._pid, signal.SIGTERM)
            os.waitpid(self._pid, 0)

    def _become_device(self) -> None:
        try:
            os.dup2(os.open(self._folder / "events.jsonl", os.O_WRONLY), 1)
            os.dup2(os.open(self._folder / "log.txt", os.O_WRONLY | os.O_CREAT), 2)
            os.environ["PIN_LOG"] = str(self._folder / "pins.log")
            sys.path.insert(0, str(STANDINS))
            sys.argv = ["edgewarden", "run", "--json", "--config", str(self._folder / "device.toml")]
            cli.main()
        except SystemExit as stopped:
            print(stopped.code or "", file=sys.stderr, flush=True)
        finally:
            os._exit(0)


def count_outcomes(cases: int, seed: int) -> dict[str, Counter[str]]:
    """How often each outcome came about, by the origin of the folder. It forks, so call it in a fresh process."""
    rng = np.random.default_rng(seed)
    outcomes: dict[str, Counter[str]] = {}
    with tempfile.TemporaryDirectory() as scratch, closing(Instrument()) as probe:
        released = _released_device(Path(scratch) / "released", probe.path)
        present = _present_device(released, Path(scratch) / "present")
        for case in islice(_cases([released, present], rng), cases):
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                outcome = _try(case, Path(folder), rng)
            outcomes.setdefault(case.origin.name, Counter())[outcome] += 1
            print(case.origin.name, case.file, case.way, outcome, file=sys.stderr)
    return outcomes


def _released_device(folder: Path, probe_path: str) -> Path:
    """With an alarm standing, waiting events, evidence, a plate, a key rotation, and a model on probation."""
    shutil.copytree(RELEASED / "device", folder, copy_function=shutil.copyfile)
    calm, _ = record(np.random.default_rng(11), [("stable", 5)])
    soundfile.write(folder.with_name("calm.wav"), np.tile(calm, 12), RATE_HZ)
    text = (folder / "device.toml").read_text().partition("[mqtt]")[0]
    (folder / "device.toml").write_text(
        text.replace("alsa:mic", "file:../calm.wav").replace("/dev/ttyUSB0", probe_path)
    )
    return folder


def _present_device(released: Path, folder: Path) -> Path:
    """The same contents, written again by this code, and a baseline."""
    shutil.copytree(released, folder)
    config = load_config(folder / "device.toml")
    config.keyring().complete_names()
    Outbox(config.state_dir / "outbox.sqlite", 1000).close()
    events = History(config.state_dir).events()
    (config.state_dir / "history.jsonl").unlink()
    history = History(config.state_dir)
    for event in events:
        history.add(event)
    for path in config.state_dir.glob("[ep]*/*/*"):
        store_checksum(path)
    calm, rate_hz = soundfile.read(folder.with_name("calm.wav"))
    StoredBaseline(config.state_dir, "cut").save(baseline_of([calm[: 10 * rate_hz]], rate_hz))
    return folder


def _cases(origins: list[Path], rng: np.random.Generator) -> Iterator[Case]:
    """Every file in every way, over and over. An empty file can be neither cut nor flipped, so it gets a byte."""
    cases = [
        Case(origin, path.relative_to(origin / "state"), way)
        for origin in origins
        for path in sorted((origin / "state").rglob("*"))
        for way in (WAYS if path.is_file() else ())
    ]
    return cycle(cases[index] for index in rng.permutation(len(cases)))


def _try(case: Case, folder: Path, rng: np.random.Generator) -> str:
    """What came of it. Anything in capitals is a failure."""
    shutil.copytree(case.origin, folder, dirs_exist_ok=True)
    path = folder / "state" / case.file
    damage(path, case.way, rng)
    is_harmless = _meaning(path) == _meaning(case.origin / "state" / case.file)
    has_model = is_harmless or case.file != Path("monitors/seam/active.ewb")
    with closing(Run(folder)) as run:

        def is_up() -> bool:
            causes = {name: state["cause"] for name, state in run.states().items()}
            is_judging = [causes.get(name, "starting") in _WORKING for name in ("cut", "seam")]
            return is_judging[0] and (is_judging[1] if has_model else causes.get("seam") == "no_model")

        if not run.wait_for(is_up):
            return "NOT MONITORING"
        if not (has_model or run.shows_fault()):
            return "NO FAULT PIN"
        if _takes_withdrawn_key(folder):
            return "TRUSTS A WITHDRAWN KEY"
        is_reported = run.wait_for(
            lambda: any(map(_tells_damage, run.events())), 0 if is_harmless else _REPORT_WITHIN_S
        )
    if "Traceback" in (folder / "log.txt").read_text():
        return "TRACEBACK"
    if is_harmless:
        return "nothing lost"
    if is_reported:
        return "reported" if has_model else "reported, and no model left"
    has_no_checksum = case.origin.name == "released" and case.way != "emptied"
    return f"unnoticed in {case.file.suffix}, which had no checksum" if has_no_checksum else "NOT REPORTED"


def _tells_damage(event: Payload) -> bool:
    is_named = event.get("cause") in ("damaged", "damaged_keys", "no_model")
    return is_named or event.get("outcome") == "fell_back"


def _takes_withdrawn_key(folder: Path) -> bool:
    config = load_config(folder / "device.toml")
    try:
        local.flash((RELEASED / "bundles" / "scalpel.ewb").read_bytes(), "old", config, config.monitor[:1])
    except FirmwareError as error:
        return "not signed by" not in str(error) and "no key is trusted" not in str(error)
    return True


def _meaning(path: Path) -> object:
    """What a file holds, by other means than the device's. A zip and a database have bytes that hold nothing."""
    if path.name.endswith("-journal") or path.parent.name == "commands":
        return None
    try:
        if path.suffix == ".ewb":
            with zipfile.ZipFile(path) as archive:
                return {name: archive.read(name) for name in archive.namelist()}
        if path.suffix == ".baseline":
            return gzip.decompress(path.read_bytes()) or None
        if path.suffix == ".sqlite":
            with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as db:
                return [db.execute(f"SELECT * FROM {table}").fetchall() for table in ("letters", "notes")]
    except Exception as error:
        return error
    return path.read_bytes()
