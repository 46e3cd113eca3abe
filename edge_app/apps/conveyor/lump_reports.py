"""How lumps appear in alarms, in evidence and in the console."""

from collections.abc import Collection, Iterable

from edge_app.apps.conveyor.events import BLOCKAGE
from edge_app.apps.conveyor.site import ConveyorSite
from edge_app.apps.conveyor.tracked_lump import Lump
from edge_app.apps.vision.picture import Size
from edge_app.apps.vision.snapshots import Snapshot
from edge_app.core.events import Event, Payload
from edge_app.core.payloads import JsonObject
from firmware.manifest import Q15_ONE, Manifest
from hw.source import Image


class LumpReports:
    """Words and draws what the judge has decided. `unit` is that of the lumps' sizes."""

    def __init__(self, manifest: Manifest, site: ConveyorSite, unit: str) -> None:
        self._labels = manifest.labels
        self.on_q15 = manifest.alarm_rule.on_q15
        self._roi = site.roi
        self._unit = unit

    def label(self, lump: Lump) -> str:
        """The model's label for it."""
        return self._labels[lump.track.kind]

    def alarm(self, lump: Lump, label: str, at_s: float, snapshot: Snapshot | None) -> Event:
        subject = f"'{self.label(lump)}' of {self._size_text(lump)}"
        if label == BLOCKAGE:
            finding = f"Blockage: {subject} is stuck while the conveyor runs."
            advice = "Stop the conveyor and free it."
        else:
            finding = f"On the conveyor: {subject}."
            advice = "Break it up or take it off."
        message = f"{finding} {advice}"
        details: JsonObject = {
            "lump": lump.track.number,
            f"size_{self._unit}": round(lump.size),
            "whole": lump.whole_sightings > 0,
            "box": [round(edge) for edge in lump.track.box.tolist()],
        }
        confidence = round(lump.track.score_q15 / Q15_ONE, 3)
        return Event("alarm", at_s, message, label, confidence, details=details, evidence=snapshot, advice=advice)

    def snapshot(self, lumps: Collection[Lump], image: Image, frame_px: Size) -> Snapshot:
        """The oversized lumps are drawn. All that the model is sure of are listed, whatever their size."""
        oversized = [lump for lump in lumps if lump.is_oversized]
        boxes = [lump.track.box.tolist() for lump in oversized]
        captions = [self._caption(lump) for lump in oversized]
        return Snapshot(image, frame_px, boxes, captions, self._roi, {"lumps": self.listed(lumps)})

    def listed(self, lumps: Iterable[Lump]) -> list[Payload]:
        """Those that are oversized, or that the model is sure of."""
        return [
            {
                "lump": lump.track.number,
                "label": self.label(lump),
                "box": lump.track.box.tolist(),
                "caption": self._caption(lump),
                "is_oversized": lump.is_oversized,
            }
            for lump in lumps
            if lump.is_oversized or lump.track.score_q15 >= self.on_q15
        ]

    def _caption(self, lump: Lump) -> str:
        label = BLOCKAGE if lump.is_stuck else self.label(lump)
        return f"{label} {self._size_text(lump)}"

    def _size_text(self, lump: Lump) -> str:
        size = f"{lump.size:.0f} {self._unit}"
        return size if lump.whole_sightings else f"at least {size}"
