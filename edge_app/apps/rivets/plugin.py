"""The rivet inspector's entry point."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from edge_app.apps.rivets.commands import EndRow, StartRow
from edge_app.apps.rivets.events import PLATE, RivetFields
from edge_app.apps.rivets.records import as_files, as_text
from edge_app.apps.rivets.site import RivetSite
from edge_app.core.commands import OwnCommand
from edge_app.core.interfaces import Application
from edge_app.core.payloads import EventPayload
from edge_app.core.plugin import OwnPins, Plugin, RecordFormat
from edge_app.core.recorder import Recorder
from edge_app.core.site import Site
from firmware.manifest import Manifest
from hw.errors import InputError
from hw.source import Block, Source
from hw.source_url import SourceUrl

PLATE_RECORDS = RecordFormat(PLATE, "plates", kept=10_000, bulky_fields=("rivets",), files=as_files, text=as_text)


class RivetsPlugin(Plugin):
    """Registers the rivet inspector with the device."""

    sensor = "probe"
    site_type = RivetSite
    unused_keys = ("channel", "hop_ms")
    commands = (StartRow, EndRow)
    event_fields = RivetFields
    records = PLATE_RECORDS
    console_folder = Path(__file__).parent / "console"

    def application_type(self) -> type[Application]:
        from edge_app.apps.rivets.application import Rivets

        return Rivets

    def command_for_pin(self, key: str, is_high: bool) -> OwnCommand:
        return StartRow() if is_high else EndRow()

    def can_record(self, url: SourceUrl) -> bool:
        from hw.scan_file import SUFFIXES

        if url.file:
            return url.file.suffix.lower() in SUFFIXES
        return url.kind == "serial"

    def open_without_model(self, url: SourceUrl, site: Site, rate_hz: int | None) -> Source[Block]:
        from edge_app.apps.rivets.application import open_probe

        return open_probe(url, RivetSite.of(site), 0.0)

    def blocks_to_record(
        self, source: Source[Block], url: SourceUrl, site: Site, pins: AbstractContextManager[OwnPins]
    ) -> Iterator[Block]:
        from edge_app.apps.rivets.recorder import with_row_marks

        if url.file:  # it marks its own rows
            return iter(source.read, None)
        return with_row_marks(source, RivetSite.of(site).row_pin is not None, pins)

    def recorder(self, label: str, stem: str, site: Site, manifest: Manifest | None) -> Recorder:
        from edge_app.apps.rivets.recorder import ScanRecorder

        as_trained = manifest.front_end.get("rivets_per_row") if manifest else None
        rivets_per_row = RivetSite.of(site).rivets_per_row or as_trained
        if not rivets_per_row:
            raise InputError("labels.csv needs a line for each rivet; give the monitor a rivets_per_row")
        return ScanRecorder(f"{label}/{stem}", label, rivets_per_row)

    def labels_in_evidence(self, alarm: EventPayload, events: Sequence[EventPayload]) -> list[str]:
        """The labels of the alarm's row, unless its first results have left the history."""
        row = [event for event in events if event["kind"] == "result" and _row_of(event) == _row_of(alarm)]
        return [event["label"] for event in row] if row and row[0].get("position") == 1 else []

    def why_not_learnt(self, alarm: EventPayload, labels: Sequence[str]) -> str | None:
        return None if labels else "its row was not judged, or its results are no longer in the history"


def _row_of(event: Mapping[str, object]) -> tuple[object, ...]:
    """A key that all events from one scan of a row share."""
    return event.get("plate"), event.get("row"), event["at_s"], event["time"]
