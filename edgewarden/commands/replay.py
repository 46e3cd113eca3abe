"""The `replay` command. It needs nothing from the `train` extra."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from edge_app.config.device import load_config
from edge_app.core.applications import record_format_of
from edge_app.core.baseline.record import SUFFIX, Baseline
from edge_app.core.interfaces import FoundRecording
from edge_app.core.payloads import EventPayload
from edge_app.offline.label_track import LabelTrack
from edge_app.offline.replay import READ_ERRORS, Replayer, ReplayStep
from edge_app.offline.replay_log import ReplayLog
from edge_app.service.baselines import describe_baseline
from edgewarden.commands.options import BaselineBeside, ModelOrBaseline, MonitorName
from edgewarden.commands.outputs import check_report_path
from edgewarden.commands.progress import ShowProgress, progress_bar
from edgewarden.commands.text.baselines import describe_contents
from edgewarden.commands.text.events import describe_event
from edgewarden.model_files import read_model_and_baseline
from edgewarden.printable import printable
from edgewarden.problems import one_line
from edgewarden.recordings import recordings_at
from edgewarden.report.summary import describe_replay
from edgewarden.units import counted
from firmware.atomic import write_file
from firmware.bundle import Bundle
from hw.errors import InputError
from hw.source import FileSeries

_LONGEST_LINE = 5000


def replay(
    model: ModelOrBaseline,
    recording: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT",
            help="Sound, a scan, a video or an image; a folder of images, which plays as one video; "
            "or a folder of recordings, as `record` and `collect` write it.",
        ),
    ],
    baseline: BaselineBeside = None,
    config: Annotated[
        Path | None, typer.Option(metavar="device.toml", help="Take the names and the monitors' settings from it.")
    ] = None,
    monitor: MonitorName = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="OUT.html", help="Write a page with the scores, events, health and near misses."),
    ] = None,
    frames: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each alarm's frame here, with its boxes.")
    ] = None,
    plates: Annotated[Path | None, typer.Option(metavar="DIR", help="Save each plate's map and table here.")] = None,
    labels: Annotated[
        Path | None, typer.Option(metavar="TRACK.txt", help="Save the stretches in alarm as an Audacity label track.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print each event as a line of JSON, and the summary on stderr.")
    ] = False,
) -> None:
    """Print the events that a device would raise on recordings.

    It runs at full speed and ends with a summary. In a folder of recordings, the monitor starts afresh with each, and
    each event names its file. A file there that cannot be read is named, the others are still replayed, and the exit
    status is 1. Alarms do not change the exit status. It never learns a baseline.
    """
    replayer = _replayer(*read_model_and_baseline(model, baseline), config, monitor)
    recordings = recordings_at(recording, replayer)
    _mention_baseline_beside(recording, replayer)
    is_set = recordings[0].path != recording
    track = _label_track(labels, replayer, is_set) if labels else None
    if report:
        check_report_path(report)
    log = ReplayLog(replayer.rules, replayer.distance_limits, keeps_scores=report is not None)
    session = _Session(replayer, log, recording, is_set, _Outputs(as_json, frames, plates, track))
    with progress_bar(len(recordings)) as show_progress:
        for found in recordings:
            session.play(found, show_progress)
    if log.duration_s:
        for line in describe_replay(log):
            print(printable(line, _LONGEST_LINE), file=sys.stderr if as_json else sys.stdout)
    if report and log.duration_s:
        from edgewarden.report.page import render_report

        write_file(report, render_report(log, _judged_by(replayer, model, baseline or model), recording.resolve().name))
    if log.unreadable:
        in_folder = f"{recording}: {counted(len(log.unreadable), 'file')} could not be read, as said above"
        raise InputError(in_folder if recording.is_dir() else log.unreadable[0])
    if labels and track:
        write_file(labels, track.track().encode())


def _replayer(bundle: Bundle | None, baseline: Baseline | None, config: Path | None, pattern: str | None) -> Replayer:
    if config is None:
        return Replayer(bundle, baseline=baseline)
    device = load_config(config)
    chosen = device.match_monitors(pattern or "*")
    names = ", ".join(each.name for each in chosen)
    if baseline and len(chosen) > 1:
        raise InputError(f"{config}: a baseline is one sensor's; name one of {names} with --monitor")
    if len({each.source for each in chosen}) > 1:
        raise InputError(f"{config}: {names} do not share a source; name those of one source with --monitor")
    return Replayer.for_device(bundle, device.device, chosen, baseline)


def _mention_baseline_beside(recording: Path, replayer: Replayer) -> None:
    """An alarm's evidence comes with the baseline that the device had."""
    if recording.is_file() and not replayer.baseline and recording.with_suffix(SUFFIX).is_file():
        beside = printable(recording.with_suffix(SUFFIX), _LONGEST_LINE)
        print(f"To judge it as its device did, add --baseline {beside}", file=sys.stderr)


def _label_track(path: Path, replayer: Replayer, is_set: bool) -> LabelTrack:
    if path.exists():
        raise InputError(f"{path}: already exists, and may hold names that you gave; remove it or choose another")
    if len(replayer.monitors) > 1:
        raise InputError("--labels: a track is for one monitor; name it with --monitor")
    if is_set:
        raise InputError("--labels: a track is for one recording; name a file in the folder")
    (monitor,) = replayer.monitors.values()
    return LabelTrack(monitor)


def _judged_by(replayer: Replayer, model: Path, baseline: Path) -> list[str]:
    sentences = []
    if manifest := replayer.manifest:
        model_text = f"{manifest.application} model {manifest.model_version}"
        sentences.append(f"{model.name}: {model_text}, trained on {manifest.data} data.")
    if replayer.baseline:
        report = describe_baseline(replayer.baseline)
        sentences.append(
            f"{baseline.name}: {report['status']} baseline {report['version']}, of {describe_contents(report)}."
        )
    return sentences


@dataclass(frozen=True)
class _Outputs:
    """What the options ask for at each step."""

    as_json: bool
    frames: Path | None
    plates: Path | None
    track: LabelTrack | None


class _Session:
    """Plays the recordings of one INPUT, prints and saves what they give, and keeps the log."""

    def __init__(self, replayer: Replayer, log: ReplayLog, given: Path, is_set: bool, outputs: _Outputs) -> None:
        self._replayer = replayer
        self._given = given
        self._is_folder = given.is_dir()
        self._is_set = is_set
        self._outputs = outputs
        self._log = log

    def play(self, recording: FoundRecording, show_progress: ShowProgress) -> None:
        finished = len(self._log.recordings)
        self._log.begin(self._short_name(recording.path))
        try:
            source = recording.open()
        except READ_ERRORS as error:
            self._note_unreadable(error)
            return
        series = source if isinstance(source, FileSeries) else None
        length_s = getattr(source, "duration_s", None)
        file = self._short_name(recording.path)
        shown_name = printable(file.name)
        for step in self._replayer.play(source, self._note_unreadable):
            if series:
                file = self._short_name(series.current_file)
            self._log.add(step, file)
            self._print_and_save(step, file)
            show_progress(finished, shown_name, step.at_s, length_s)
        self._log.end(self._replayer.position_s)

    def _short_name(self, path: Path) -> Path:
        return Path(path.absolute().name) if path == self._given else path.relative_to(self._given)

    def _note_unreadable(self, error: Exception) -> None:
        problem = printable(one_line(error), _LONGEST_LINE)
        self._log.unreadable.append(problem)
        if self._is_folder:  # a lone file's problem is the command's last line
            print(f"edgewarden: {problem}", file=sys.stderr, flush=True)

    def _print_and_save(self, step: ReplayStep, file: Path) -> None:
        outputs = self._outputs
        if outputs.track:
            outputs.track.follow(step.at_s)
        for payload in self._replayer.payloads(step):
            print(self._event_line(payload, file), flush=True)
            record_format = record_format_of(payload["kind"])
            if outputs.plates and record_format:
                record_format.save(payload, outputs.plates)
        if outputs.frames:
            self._save_frame(step, file, outputs.frames)

    def _event_line(self, payload: EventPayload, file: Path) -> str:
        if self._outputs.as_json:
            return json.dumps({**payload, "file": file.as_posix()} if self._is_set else payload)
        if self._is_folder:
            return f"{printable(file, _LONGEST_LINE)} {describe_event(payload)}"
        return describe_event(payload)

    def _save_frame(self, step: ReplayStep, file: Path, folder: Path) -> None:
        evidence = next((event.evidence for event in step.events if event.evidence), None)
        if evidence:
            stem = file if self._is_set else self._given.stem
            write_file(folder / f"{stem}-{step.at_s:09.3f}s.jpg", evidence.files(with_sound=False)[".jpg"])
