"""What an application tells the device about itself, before any of its models is loaded."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from edge_app.core.commands import OwnCommand
from edge_app.core.events import OwnKind
from edge_app.core.interfaces import Application
from edge_app.core.payloads import EventPayload
from edge_app.core.recorder import Recorder
from edge_app.core.site import Site
from firmware.atomic import write_file
from firmware.manifest import Manifest
from hw.errors import InputError
from hw.source import Block, Source
from hw.source_url import SourceUrl


@dataclass(frozen=True)
class RecordFormat:
    """A kind of event that is also saved as files, such as an inspection's report."""

    event_kind: OwnKind
    folder: str  # in the state folder, with one folder in it for each monitor
    kept: int  # how many of the newest, for each monitor
    bulky_fields: tuple[str, ...]  # left out of the history, since the files have them
    files: Callable[[EventPayload], Mapping[str, bytes]]  # by name; the names differ only in their suffixes
    text: Callable[[EventPayload], str]  # for a terminal

    def save(self, event: EventPayload, folder: Path) -> list[Path]:
        paths = []
        for name, content in self.files(event).items():
            write_file(folder / name, content)
            paths.append(folder / name)
        return paths


class OwnPins(Protocol):
    """An application's own pins, by their keys in device.toml. One that is not wired reads low."""

    def read(self, key: str) -> bool: ...

    def write(self, key: str, is_active: bool) -> None: ...


class Plugin:
    """The entry point of an application, in the group `edgewarden.applications`.

    Every device loads every installed plugin, to check its config. So a plugin imports large libraries only inside its
    methods: OpenCV alone would add half to a sound monitor's memory.
    """

    sensor: ClassVar[str] = "sensor"  # for messages, such as "microphone"
    site_type: ClassVar[type[Site]] = Site
    unused_keys: ClassVar[tuple[str, ...]] = ()  # of Site itself
    commands: ClassVar[tuple[type[OwnCommand], ...]] = ()
    event_fields: ClassVar[type | None] = None  # a TypedDict of what it adds to events, for the schema
    records: ClassVar[RecordFormat | None] = None
    console_folder: ClassVar[Path | None] = None  # with view.js, which draws its views, and perhaps view.css

    def application_type(self) -> type[Application]:
        raise NotImplementedError

    def application_without_model(self) -> Application | None:
        """What opens its kind of sensor for a baseline alone, if that can have one."""
        return None

    def command_for_pin(self, key: str, is_high: bool) -> OwnCommand | None:
        """What a change of one of its own input pins stands for."""
        return None

    # For `record`

    def can_record(self, url: SourceUrl) -> bool:
        """Whether this is a source of its kind of sensor."""
        return False

    def open_without_model(self, url: SourceUrl, site: Site, rate_hz: int | None) -> Source[Block]:
        raise InputError(f"{url}: can be recorded only once its monitor has a model")

    def blocks_to_record(
        self, source: Source[Block], url: SourceUrl, site: Site, pins: AbstractContextManager[OwnPins]
    ) -> Iterator[Block]:
        """The input as a running device would pass it on, while none runs. Entering `pins` claims them."""
        return iter(source.read, None)

    def recorder(self, label: str, stem: str, site: Site, manifest: Manifest | None) -> Recorder:
        """`stem` is for the files' names, and is new for each recording."""
        raise InputError("this application cannot record")

    # For `mark`

    def labels_in_evidence(self, alarm: EventPayload, events: Sequence[EventPayload]) -> list[str]:
        """The model's label for each item, where an alarm's evidence holds several. `events` are its monitor's."""
        return []

    def why_not_learnt(self, alarm: EventPayload, labels: Sequence[str]) -> str | None:
        """Why this alarm's evidence cannot become training data. `labels` are those of `labels_in_evidence`."""
        return None
