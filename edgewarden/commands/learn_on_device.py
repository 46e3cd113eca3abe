"""`learn` for a device: one that runs is asked and followed, and for one that does not, this process listens."""

import logging
import math
import sys
import time
from collections.abc import Iterator, Sequence

from edge_app.config.device import DeviceConfig
from edge_app.core.baseline.learning import Learning
from edge_app.core.events import Payload
from edge_app.core.payloads import BaselineReport
from edge_app.ipc.commands import Learn
from edge_app.offline.learning import learnt_baseline
from edge_app.offline.sensor_learning import SensorLearning
from edge_app.service.baselines import describe_baseline
from edge_app.service.storage.stored_baselines import StoredBaseline
from edge_app.system.state_lock import claim_state
from edgewarden.commands.devices import Client
from edgewarden.commands.progress import progress_bar
from edgewarden.commands.text.baselines import describe_contents
from edgewarden.printable import printable
from edgewarden.problems import PROBLEMS, one_line
from edgewarden.units import counted, duration
from hw.errors import InputError

_POLL_S = 1.0
_MOST_UNANSWERED = 2  # polls in a row
_SILENT_S = 8.0  # in which a monitor that neither learns nor has an outcome would have shown one of them
_OVERDUE_S = 60.0
_PLAIN_PROGRESS_S = 30.0
_LONGEST_LINE = 2000
_SEE = "`edgewarden baseline` shows what it has"
log = logging.getLogger(__name__)


def cancel_learning(client: Client, pattern: str) -> None:
    names = client.ask({"command": "cancel_learning", "monitor": pattern})["monitors"]
    print(f"Cancelled: {printable(', '.join(names), _LONGEST_LINE)}." if names else "No monitor was learning.")


def learn_on_running_device(client: Client, command: Learn, waits: bool) -> None:
    pattern = command.monitor
    seconds = command.seconds
    reply = client.ask(command.model_dump(exclude={"id", "by"}))
    names = reply["monitors"]
    _announce(names, seconds)
    if not waits:
        print("`edgewarden baseline` shows how it goes.")
        return
    awaited = _AwaitedLearning(client, pattern, reply["learning"], names, seconds)
    try:
        _show_progress(awaited.follow(), seconds)
    except KeyboardInterrupt:
        log.warning("The device goes on learning. `edgewarden learn --cancel` ends that.")
        raise
    failures = {}
    for name, report in awaited.reports.items():
        outcome = report["last_learning"]
        assert outcome
        if outcome["ok"]:
            _print_success(name, outcome["message"], describe_contents(report))
        else:
            failures[name] = outcome["message"]
    _raise_failures(failures)


def learn_on_stopped_device(config: DeviceConfig, command: Learn, by: str) -> None:
    seconds = command.seconds
    with claim_state(config.state_dir):
        sensors = SensorLearning(config, config.match_monitors(command.monitor), seconds, command.despite_model)
        print(f"{config.device} is not running, so this command listens. Nothing is monitored meanwhile.")
        _announce(sensors.names, seconds)
        _show_progress(sensors.listen(), seconds)
        failures = {}
        for name in sensors.names:
            stored = StoredBaseline(config.state_dir, name)
            try:
                _store(name, *sensors.outcome(name), stored, command.add, by)
            except PROBLEMS as error:
                kept = "The baseline stays as it was" if stored.load().baseline else "There is still no baseline"
                failures[name] = f"Nothing was learnt: {one_line(error)}. {kept}."
    _raise_failures(failures)
    print("It is used from the device's next start.")


class _AwaitedLearning:
    """Asks a device about one learning, until each of its monitors has an outcome."""

    def __init__(self, client: Client, pattern: str, learning_id: str, names: Sequence[str], seconds: float) -> None:
        self._client = client
        self._command = {"command": "baseline", "monitor": pattern}
        self._id = learning_id
        self._names = names
        self._seconds = seconds
        self.reports: dict[str, BaselineReport] = {}  # by monitor, once it has its outcome

    def follow(self) -> Iterator[float]:
        """Yields the seconds that have been heard."""
        started_s = time.monotonic()
        seen_learning_s = started_s
        while len(self.reports) < len(self._names):
            reports = self._poll()
            for name in self._names:
                if (reports[name]["last_learning"] or {}).get("id") == self._id:
                    self.reports[name] = reports[name]
            awaited = [reports[name] for name in self._names if name not in self.reports]
            left_s = [report["learning_left_s"] for report in awaited if "learning_left_s" in report]
            now_s = time.monotonic()
            if left_s:
                seen_learning_s = now_s
                yield self._seconds - max(left_s)
            if awaited and now_s - seen_learning_s > _SILENT_S:
                raise InputError(f"the device no longer knows of this learning, as after a restart; {_SEE}")
            if awaited and now_s - started_s > self._seconds + _OVERDUE_S:
                raise InputError("the device has not finished in time; `edgewarden doctor` on its board says why")

    def _poll(self) -> Payload:
        for _ in range(_MOST_UNANSWERED):
            time.sleep(_POLL_S)
            try:
                return Payload(self._client.ask(self._command)["baselines"])
            except InputError as error:
                problem = error
        raise InputError(f"the device has gone away before it told the outcome ({problem}); {_SEE}")


def _announce(names: Sequence[str], seconds: float) -> None:
    listed = printable(", ".join(names), _LONGEST_LINE)
    print(f"Learning for {duration(seconds)}: {listed}. Keep the machine at its normal work.", flush=True)


def _show_progress(heard: Iterator[float], seconds: float) -> None:
    told_s = 0.0
    with progress_bar(1) as show:
        for heard_s in heard:
            show(0, duration(seconds), max(0.0, heard_s), seconds)
            if not sys.stderr.isatty() and heard_s - told_s >= max(_PLAIN_PROGRESS_S, seconds / 20):
                told_s = heard_s
                log.info("%s to go", duration(math.ceil(max(0.0, seconds - heard_s))))


def _store(name: str, learning: Learning, wanted_s: float, stored: StoredBaseline, adds: bool, by: str) -> None:
    observations = learning.result(wanted_s)
    old = stored.load().baseline if adds else None
    baseline = learnt_baseline(observations, old, by)
    stored.save(baseline)
    outcome = f"Added {duration(observations.heard_s)} of sound." if old else "Learnt a baseline."
    _print_success(name, " ".join((outcome, *learning.warnings())), describe_contents(describe_baseline(baseline)))


def _print_success(name: str, message: str, contents: str) -> None:
    print(printable(f"{name}: {message} The baseline holds {contents}.", _LONGEST_LINE))


def _raise_failures(failures: dict[str, str]) -> None:
    lines = [printable(f"{name}: {message}", _LONGEST_LINE) for name, message in failures.items()]
    if len(lines) == 1:
        raise InputError(lines[0])
    for line in lines:
        log.error("%s", line)
    if lines:
        raise InputError(f"{counted(len(lines), 'monitor')} learnt nothing, as said above")
