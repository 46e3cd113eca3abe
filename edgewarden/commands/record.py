"""The `record` command."""

import io
import logging
import re
import signal
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.live import Live
from rich.text import Text

from edge_app.apps.sound.application import MAX_RATE_HZ
from edge_app.apps.sound.plugin import RECORDING_RATE_HZ
from edge_app.config.device import DeviceConfig
from edge_app.config.monitor import MonitorConfig
from edge_app.core.recorder import LABEL_COLUMNS, LABEL_TABLE, Files, Recorder
from edge_app.ipc.commands import MAX_RECORDING_S
from edge_app.recording import remote_recording
from edge_app.recording.inputs import blocks_of
from edge_app.recording.recorders import check_label, recorder_for
from edgewarden.commands.options import OptionalBroker, OptionalConfig, broker_of, device_config, device_name
from edgewarden.printable import printable
from edgewarden.remote.device_client import DeviceClient
from firmware.atomic import write_file
from hw.errors import InputError
from hw.text import as_csv, read_text
from training.folders import is_simulated, mark_simulated

_PLAIN_METER_S = 5.0
_LATE_S = 15.0
log = logging.getLogger(__name__)

SaveFiles = Callable[[Files], None]


def record(
    label: Annotated[
        str, typer.Option(metavar="NAME", help="What the machine is doing; for frames, what to look for.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The set to add to.")] = Path("recordings"),
    seconds: Annotated[
        float, typer.Option(min=1, max=MAX_RECORDING_S, help="For how long. Ctrl-C ends it sooner.")
    ] = 60,
    config: OptionalConfig = None,
    monitor: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which monitor, if the device has several.")
    ] = None,
    rate: Annotated[
        int | None,
        typer.Option(
            min=1000,
            max=MAX_RATE_HZ,
            metavar="HZ",
            help=f"The sample rate. By default the model's, or {RECORDING_RATE_HZ}.",
        ),
    ] = None,
    broker: OptionalBroker = None,
    device: Annotated[str | None, typer.Option(metavar="ID", help="Record on this device, over MQTT.")] = None,
) -> None:
    """Capture training data from a monitor's own sensor, whether or not the device is running."""
    check_label(label)
    if device and (config or rate or not broker):
        raise InputError("--device needs --broker, and takes neither --config nor --rate")
    table = out / LABEL_TABLE
    if table.exists() and read_text(table).splitlines()[:1] != [",".join(LABEL_COLUMNS)]:
        raise InputError(
            f"{table}: `record` can add to it only with the header file,position,label; choose another --out"
        )
    out.mkdir(parents=True, exist_ok=True)
    saved: list[Path] = []

    def save(files: Files) -> None:
        if files:
            with _uninterrupted():
                saved.extend(_add_to_set(files, out))

    if device and broker:
        _record_over_mqtt(broker, device, monitor or "*", label, seconds, save)
    else:
        settings = device_config(config)
        site = settings.one_monitor(monitor or "*")
        if site.source.file and is_simulated(site.source.file):
            mark_simulated(out)
        _record_here(settings, site, label, seconds, rate, save)
    if not saved:
        raise InputError("nothing was worth saving")
    print(f"Saved {saved[0]}" + (f" and {len(saved) - 1} more" if len(saved) > 1 else ""))
    if saved[0].suffix == ".jpg":
        print(f"Draw the boxes with a labelling tool, and export them to {out} as YOLO, VOC or COCO.")


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C must not part a scan from its labels."""
    caught = []
    handlers = {
        number: signal.signal(number, lambda *_: caught.append(True)) for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if caught:
        raise KeyboardInterrupt


def _record_here(
    config: DeviceConfig, monitor: MonitorConfig, label: str, seconds: float, rate_hz: int | None, save: SaveFiles
) -> None:
    stored = config.slots(monitor).current() if (config.state_dir / "monitors").exists() else None
    manifest = stored.bundle.manifest if stored else None
    console = Console(stderr=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    recorder: Recorder | None = None
    start_s = 0.0
    next_meter_s = 0.0
    try:
        with suppress(KeyboardInterrupt), Live(console=console, transient=True) as live:
            for block in blocks_of(config, monitor, manifest, rate_hz):
                if recorder is None:
                    recorder = recorder_for(label, monitor, manifest)
                    start_s = getattr(block, "start_s", block.end_s)
                warned = len(recorder.warnings)
                save(recorder.take(block))
                for warning in list(recorder.warnings)[warned:]:
                    console.out(warning, highlight=False)
                passed_s = block.end_s - start_s
                meter = f"{passed_s:6.1f} s  {recorder.meter}"
                live.update(Text(meter))
                if not console.is_terminal and recorder.meter and passed_s >= next_meter_s:
                    console.out(meter, highlight=False)
                    next_meter_s += _PLAIN_METER_S
                if passed_s >= seconds - 1e-6:
                    break
            live.update("")
    finally:  # what came before a sensor was lost is worth keeping
        if recorder:
            save(recorder.finish())


def _record_over_mqtt(broker: str, device: str, monitor: str, label: str, seconds: float, save: SaveFiles) -> None:
    """Records in takes that each fit the device's memory. A moment is lost between two."""
    with closing(DeviceClient(broker_of(broker), device_name(device), ("evidence", "+/event"))) as client:
        while seconds >= 1:
            reply = client.ask({"command": "record", "monitor": monitor, "label": label, "seconds": seconds})
            take_id = reply["evidence"]
            log.info("%s is recording; %.0f s to go", device, seconds)
            events = (message.payload for message in client.messages(seconds + _LATE_S))
            ended = next((event for event in events if event.get("kind") == "recorded"), None)
            if not ended:
                raise InputError(
                    f"{device}: has not finished; fetch it later with `edgewarden evidence {device} {take_id}`"
                )
            log.info("%s", printable(ended.get("message"), 500))
            save(_unzipped(client.evidence(take_id).get(f"{take_id}.zip", b""), label, device))
            seconds -= float(ended.get("seconds") or seconds)


def _unzipped(packed: bytes, label: str, device: str) -> Files:
    expected = rf"({re.escape(label)}|images)/[\w-]+\.(wav|csv|jpg)|{LABEL_TABLE}|classes\.txt"
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            is_small = sum(entry.file_size for entry in archive.infolist()) <= 4 * remote_recording.MAX_BYTES
            if is_small and all(re.fullmatch(expected, name) for name in archive.namelist()):
                return {name: archive.read(name) for name in archive.namelist()}
    except zipfile.BadZipFile:
        pass
    raise InputError(f"{device}: answered with something that is not this recording, so none of it was saved")


def _add_to_set(files: Files, out: Path) -> list[Path]:
    """Saves the files without losing anything that the set has. Returns the recordings among them."""
    if (out / LABEL_TABLE).exists() and any(name.endswith(".wav") for name in files):
        raise InputError(f"{out}: is a set of scans; choose another --out")
    for name, content in files.items():
        path = out / name
        if name == LABEL_TABLE:
            earlier = read_text(path).rstrip() + "\r\n" if path.exists() else as_csv([LABEL_COLUMNS])
            content = earlier.encode() + content
        elif name == "classes.txt" and path.exists():
            classes = dict.fromkeys([*read_text(path).splitlines(), content.decode().strip()])
            content = "".join(f"{each}\n" for each in classes if each).encode()
        elif path.exists():
            raise InputError(f"{path}: already exists")
        write_file(path, content)
    return [out / name for name in files if "/" in name]
