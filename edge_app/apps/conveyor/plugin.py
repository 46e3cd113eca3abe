"""The conveyor's entry point."""

from collections.abc import Sequence
from pathlib import Path

from edge_app.apps.conveyor.events import BLOCKAGE, LumpFields
from edge_app.apps.conveyor.site import ConveyorSite
from edge_app.apps.vision.plugin import CameraPlugin
from edge_app.core.interfaces import Application
from edge_app.core.payloads import EventPayload
from edge_app.core.site import Site


class ConveyorPlugin(CameraPlugin):
    """Registers the conveyor with the device."""

    site_type = ConveyorSite
    event_fields = LumpFields
    console_folder = Path(__file__).parent / "console"

    def application_type(self) -> type[Application]:
        from edge_app.apps.conveyor.application import Conveyor

        return Conveyor

    def frame_px(self, site: Site) -> tuple[int, int] | None:
        return ConveyorSite.of(site).frame_px

    def why_not_learnt(self, alarm: EventPayload, labels: Sequence[str]) -> str | None:
        if alarm.get("label") == BLOCKAGE:
            return "a blockage is found by rule, and is not learnt"
        return None
