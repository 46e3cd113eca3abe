"""The judge for rivets: it follows rows and plates, and keeps an alarm active for the rest of its plate."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edge_app.apps.rivets.events import SCAN_AGAIN
from edge_app.apps.rivets.gates import UnfitRowError
from edge_app.apps.rivets.plate_report import PlateResults, plate_event
from edge_app.apps.rivets.site import MAX_ROWS_PER_PLATE
from edge_app.apps.rivets.verdicts import choose_label, type_and_grade
from edge_app.core.events import Event, Payload
from edge_app.core.ewma import Q15
from edge_app.core.interfaces import Judge, Window
from edge_app.core.payloads import JsonObject
from firmware.manifest import Q15_ONE, AlarmRule, Manifest
from hw.scan_block import ScanBlock

_LEAST_ALARM_S = 1.0  # even if the next plate follows at once
_ADVICE = "Set the plate aside."


class Rivet(NamedTuple):
    """What the front end passes on about a rivet, beside the network's input."""

    is_unfamiliar: bool  # unlike every normal rivet that the model has seen


class PlateJudge(Judge):
    """Gives a result for each rivet, an alarm for each defect or unread row, and a verdict for each plate."""

    counts_items = True
    is_tunable = True
    settle_s = math.inf  # until it has seen a whole plate

    def __init__(self, manifest: Manifest, rows_per_plate: int, rivets_per_row: int) -> None:
        self._labels = manifest.labels
        self._on_q15 = manifest.alarm_rule.on_q15
        self._is_fault = np.isin(manifest.labels, manifest.faults)
        self._rows_per_plate = rows_per_plate
        self._rivets_per_row = rivets_per_row
        self.faults = [*manifest.faults, SCAN_AGAIN]
        self.found = []
        self.is_scanning = False  # a row has started and not ended
        self._plate = PlateResults("", is_reported=True)
        self._row = 0
        self._unnamed_plates = 0
        # The list of the current plate, or of the previous one until the next is under way
        self._active_alarms: list[Event] = []
        self._judged_at_s = 0.0
        self._pending: list[tuple[Q15, Rivet]] = []
        self._judged_rivets = 0
        self._row_scores_q15: dict[int, int] = {}  # of the row that the newest window has completed

    def tune(self, rule: AlarmRule) -> None:
        self._on_q15 = rule.on_q15

    def item_scores_q15(self) -> dict[int, int]:
        return self._row_scores_q15

    @property
    def active_pins(self) -> tuple[str, ...]:
        return ("instrument_pin",) if self.is_scanning else ()

    def end_of_job(self, at_s: float) -> ScanBlock | None:
        """The plate's record then says which rows are left."""
        return ScanBlock(at_s, mark="end_plate") if self.is_amid_job else None

    def note(self, window: Window) -> list[Event]:
        self._row_scores_q15 = {}
        scene = window.scene
        at_s = window.at_s
        if isinstance(scene, UnfitRowError):
            return self._refuse(scene, at_s)
        events = []
        if scene.mark == "start_row":
            events = self._start_row(scene)
        elif scene.mark == "end_plate":
            events = self._report(at_s)
        if self._active_alarms is not self._plate.alarms and at_s - self._judged_at_s >= _LEAST_ALARM_S:
            events += self._clear_earlier(at_s)
        return events

    def update(self, scores_q15: Q15, window: Window) -> list[Event]:
        self._row_scores_q15 = {}
        self._pending.append((scores_q15, window.scene))
        if len(self._pending) < self._rivets_per_row:
            return []
        pending = self._pending
        self._pending = []
        at_s = window.at_s
        rivets = [self._describe(scores, position) for position, (scores, _) in enumerate(pending, 1)]
        # A network gives one of its labels to anything, and that may be normal.
        for rivet, (_, seen) in zip(rivets, pending, strict=True):
            if seen.is_unfamiliar and not rivet["defect"]:
                reason = f"rivet {rivet['position']} is unlike those of the training; if it stays so, inspect it"
                return self._refuse(UnfitRowError("unfamiliar", reason), at_s)
        self._plate.rows[self._row] = rivets
        for scores, _ in pending:
            self._judged_rivets += 1
            self._row_scores_q15[self._judged_rivets] = int(scores[self._is_fault].sum())
        events = self._clear_earlier(at_s)
        for rivet in rivets:
            place = f"Plate {self._plate.name}, row {self._row}, rivet {rivet['position']}"
            outcome = "is defective" if rivet["defect"] else "passes"
            message = f"{place} {outcome}."
            details = {"plate": self._plate.name, **rivet}
            label = details.pop("label")
            confidence = details.pop("confidence")
            result = Event("result", at_s, message, label, confidence, details=details)
            events.append(result)
            if rivet["defect"]:
                events += self._raise(replace(result, kind="alarm", message=f"{message} {_ADVICE}", advice=_ADVICE))
        return events + self._end_row(at_s)

    def alarms(self, at_s: float) -> list[Event]:
        return [replace(alarm, at_s=at_s) for alarm in self._active_alarms]

    def leader(self) -> tuple[str, float | None]:
        if self._active_alarms:
            return self.found[0], self._active_alarms[0].confidence
        label = "scanning" if self.is_scanning else "waiting"
        return label, None

    def view(self) -> JsonObject:
        rows: list[JsonObject] = [
            {
                "row": row,
                "labels": [rivet["label"] for rivet in rivets],
                "is_scanning": self.is_scanning and row == self._row,
            }
            for row, rivets in sorted(self._plate.rows.items())
        ]
        return {"plate": self._plate.name, "rows": rows, "faults": self.faults, "rivets_per_row": self._rivets_per_row}

    def _describe(self, scores_q15: Q15, position: int) -> Payload:
        index = choose_label(scores_q15, self._is_fault, self._on_q15)
        label = self._labels[index]
        is_defect = bool(self._is_fault[index])
        kind, grade = type_and_grade(label) if is_defect else (label, None)
        return {
            "row": self._row,
            "position": position,
            "label": label,
            "type": kind,
            "grade": grade,
            "defect": is_defect,
            "confidence": round(int(scores_q15[index]) / Q15_ONE, 3),
        }

    def _refuse(self, error: UnfitRowError, at_s: float) -> list[Event]:
        place: JsonObject = {"plate": self._plate.name, "row": self._row}
        message = f"Plate {self._plate.name}, row {self._row}: scan again, as {error}."
        alarm = Event("alarm", at_s, message, SCAN_AGAIN, cause=error.cause, details=place, advice="")
        events = self._raise(alarm)
        return events + self._end_row(at_s)

    def _start_row(self, mark: ScanBlock) -> list[Event]:
        """An unnamed row is always the next. Taken for a second try, it could fill in for a row that was never read."""
        plate = self._plate
        events = []
        if mark.plate is None:
            is_same_plate = not plate.is_reported and (mark.row is None or mark.row > self._row)
        elif mark.row is None:
            is_same_plate = mark.plate == plate.name and not plate.is_reported
        else:
            is_same_plate = mark.plate == plate.name and not plate.rows.get(mark.row)
        if not is_same_plate or len(plate.rows) > MAX_ROWS_PER_PLATE:
            events = self._report(mark.end_s)
            if mark.plate is None:
                self._unnamed_plates += 1
            plate = PlateResults(mark.plate or str(self._unnamed_plates))
            self._plate = plate
        if mark.row is None:
            self._row = max(plate.rows, default=0) + 1
        else:
            self._row = mark.row
        plate.rows[self._row] = []
        plate.is_reported = False
        self.is_scanning = True
        self.is_amid_job = True
        return events

    def _end_row(self, at_s: float) -> list[Event]:
        plate = self._plate
        events = []
        self.is_scanning = False
        self._judged_at_s = at_s
        if plate.rows[self._row]:
            had_alarm = bool(plate.alarms)
            plate.alarms[:] = [
                alarm for alarm in plate.alarms if (alarm.label, alarm.details["row"]) != (SCAN_AGAIN, self._row)
            ]
            self._activate(plate.alarms)
            if had_alarm and not plate.alarms:
                message = f"Plate {plate.name}, row {self._row} has now been read."
                events.append(Event("clear", at_s, message, SCAN_AGAIN, details={"plate": plate.name}))
        if len(plate.rows) >= self._rows_per_plate:
            events += self._report(at_s)
        return events

    def _raise(self, alarm: Event) -> list[Event]:
        events = self._clear_earlier(alarm.at_s)
        # One row that fails again and again is one active alarm.
        others = [other for other in self._plate.alarms if other.details != alarm.details]
        self._plate.alarms[:] = [*others, alarm]
        self._activate(self._plate.alarms)
        return [*events, alarm]

    def _clear_earlier(self, at_s: float) -> list[Event]:
        """Ends the previous plate's alarms, if they are still the active ones."""
        earlier = self._active_alarms
        self._activate(self._plate.alarms)
        if earlier is self._plate.alarms or not earlier:
            return []
        details: JsonObject = {"plate": earlier[0].details["plate"]}
        return [Event("clear", at_s, "The next plate is under way.", earlier[0].label, details=details)]

    def _activate(self, alarms: list[Event]) -> None:
        self._active_alarms = alarms
        self.found = list(dict.fromkeys(alarm.label for alarm in alarms if alarm.label))

    def _report(self, at_s: float) -> list[Event]:
        plate = self._plate
        if plate.is_reported:
            return []
        plate.is_reported = True
        self.is_amid_job = False
        event = plate_event(plate, self._rows_per_plate, self._rivets_per_row, at_s)
        if not event.details["unread_rows"]:
            self.settle_s = 0.0
        return [event]
