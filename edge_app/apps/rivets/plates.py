"""The judge for rivets: a result for each, an alarm that stands for its plate, and the plate's record."""

import math
import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_app.apps.rivets.events import PLATE
from edge_app.apps.rivets.gates import UnfitRowError
from edge_app.apps.rivets.site import MAX_ROWS_PER_PLATE
from edge_app.core.events import Event, Payload
from edge_app.core.ewma import Q15
from edge_app.core.interfaces import Judge, Window
from edge_app.core.payloads import JsonObject
from firmware.manifest import Q15_ONE, Manifest
from hw.source import ScanBlock

SCAN_AGAIN = "scan_again"
_LEAST_ALARM_S = 1.0  # even if the next plate follows at once
_GRADED = re.compile(
    r"(.+?)[\s_,(-]+(mild|slight|light|minor|small|moderate|medium|severe|heavy|major|large|\d)\)?", re.IGNORECASE
)
_GRADE_WORD = re.compile(r"[\W_]+(grade|level)$", re.IGNORECASE)


class Rivet(NamedTuple):
    is_odd: bool  # unlike every normal rivet that the model has seen


@dataclass
class _Plate:
    name: str
    rows: dict[int, list[Payload]] = field(default_factory=dict)  # empty for one that is to be scanned again
    alarms: list[Event] = field(default_factory=list)
    is_reported: bool = False


def type_and_grade(label: str) -> tuple[str, str | None]:
    found = _GRADED.fullmatch(label)
    return (_GRADE_WORD.sub("", found[1]), found[2]) if found else (label, None)


def choose_label(scores_q15: Q15, is_fault: NDArray[np.bool_], on_q15: int) -> int:
    """A rivet passes only if all its faults together stay below the threshold."""
    is_defective = scores_q15[is_fault].sum() >= on_q15
    return int(np.where(is_fault == is_defective, scores_q15, -1).argmax())


class PlateJudge(Judge):
    counts_items = True
    settle_s = math.inf  # until it has seen a whole plate

    def __init__(self, manifest: Manifest, rows_per_plate: int, rivets_per_row: int) -> None:
        self._labels, self._on_q15 = manifest.labels, manifest.alarm_rule.on_q15
        self._is_fault = np.isin(manifest.labels, manifest.faults)
        self._rows_per_plate, self._rivets_per_row = rows_per_plate, rivets_per_row
        self.faults = [*manifest.faults, SCAN_AGAIN]
        self.found = []
        self.is_scanning = False  # a row has started and not ended
        self._plate = _Plate("", is_reported=True)
        self._row = self._unnamed_plates = 0
        self._standing: list[Event] = []  # they outlast their plate until the next is under way
        self._judged_at_s = 0.0
        self._pending: list[tuple[Q15, Rivet]] = []

    @property
    def active_pins(self) -> tuple[str, ...]:
        return ("instrument_pin",) if self.is_scanning else ()

    def end_of_job(self, at_s: float) -> ScanBlock | None:
        """The plate's record then says which rows are left."""
        return ScanBlock(at_s, mark="end_plate") if self.is_amid_job else None

    def note(self, window: Window) -> list[Event]:
        scene, at_s = window.scene, window.at_s
        if isinstance(scene, UnfitRowError):
            return self._refuse(scene, at_s)
        events = []
        if scene.mark == "start_row":
            events = self._start_row(scene)
        elif scene.mark == "end_plate":
            events = self._report(at_s)
        if self._standing is not self._plate.alarms and at_s - self._judged_at_s >= _LEAST_ALARM_S:
            events += self._clear_earlier(at_s)
        return events

    def update(self, scores_q15: Q15, window: Window) -> list[Event]:
        self._pending.append((scores_q15, window.scene))
        if len(self._pending) < self._rivets_per_row:
            return []
        pending, self._pending, at_s = self._pending, [], window.at_s
        rivets = [self._describe(scores, position) for position, (scores, _) in enumerate(pending, 1)]
        # A network gives one of its labels to anything, and that may be normal.
        for rivet, (_, seen) in zip(rivets, pending, strict=True):
            if seen.is_odd and not rivet["defect"]:
                reason = f"rivet {rivet['position']} is unlike those of the training; if it stays so, inspect it"
                return self._refuse(UnfitRowError("unfamiliar", reason), at_s)
        self._plate.rows[self._row] = rivets
        events = self._clear_earlier(at_s)
        for rivet in rivets:
            place = f"Plate {self._plate.name}, row {self._row}, rivet {rivet['position']}"
            message = f"{place} {'is defective' if rivet['defect'] else 'passes'}."
            details = {"plate": self._plate.name, **rivet}
            events.append(
                Event("result", at_s, message, details.pop("label"), details.pop("confidence"), details=details)
            )
            if rivet["defect"]:
                events += self._raise(replace(events[-1], kind="alarm", message=f"{message} Set the plate aside."))
        return events + self._end_row(at_s)

    def alarms(self, at_s: float) -> list[Event]:
        return [replace(alarm, at_s=at_s) for alarm in self._standing]

    def leader(self) -> tuple[str, float | None]:
        if self._standing:
            return self.found[0], self._standing[0].confidence
        return "scanning" if self.is_scanning else "waiting", None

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
        label, is_defect = self._labels[index], bool(self._is_fault[index])
        kind, grade = type_and_grade(label) if is_defect else (label, None)
        verdict = {"label": label, "type": kind, "grade": grade, "defect": is_defect}
        return {
            "row": self._row,
            "position": position,
            **verdict,
            "confidence": round(int(scores_q15[index]) / Q15_ONE, 3),
        }

    def _refuse(self, error: UnfitRowError, at_s: float) -> list[Event]:
        place: JsonObject = {"plate": self._plate.name, "row": self._row}
        message = f"Plate {self._plate.name}, row {self._row}: scan again, as {error}."
        return self._raise(Event("alarm", at_s, message, SCAN_AGAIN, cause=error.cause, details=place)) + self._end_row(
            at_s
        )

    def _start_row(self, mark: ScanBlock) -> list[Event]:
        """An unnamed row is always the next. Taken for a second try, it could fill in for a row that was never read."""
        plate, events = self._plate, []
        if mark.plate is None:
            is_same = not plate.is_reported and (mark.row is None or mark.row > self._row)
        else:
            is_open = not plate.is_reported if mark.row is None else not plate.rows.get(mark.row)
            is_same = mark.plate == plate.name and is_open
        if not is_same or len(plate.rows) > MAX_ROWS_PER_PLATE:
            events = self._report(mark.end_s)
            self._unnamed_plates += mark.plate is None
            self._plate = plate = _Plate(mark.plate or str(self._unnamed_plates))
        self._row = max(plate.rows, default=0) + 1 if mark.row is None else mark.row
        plate.rows[self._row], plate.is_reported = [], False
        self.is_scanning = True
        self.is_amid_job = True
        return events

    def _end_row(self, at_s: float) -> list[Event]:
        plate, events = self._plate, []
        self.is_scanning, self._judged_at_s = False, at_s
        if plate.rows[self._row]:
            had_alarm = bool(plate.alarms)
            plate.alarms[:] = [
                alarm for alarm in plate.alarms if (alarm.label, alarm.details["row"]) != (SCAN_AGAIN, self._row)
            ]
            self._show(plate.alarms)
            if had_alarm and not plate.alarms:
                message = f"Plate {plate.name}, row {self._row} has now been read."
                events.append(Event("clear", at_s, message, SCAN_AGAIN, details={"plate": plate.name}))
        return events + (self._report(at_s) if len(plate.rows) >= self._rows_per_plate else [])

    def _raise(self, alarm: Event) -> list[Event]:
        events = self._clear_earlier(alarm.at_s)
        # One row that fails again and again is one standing alarm.
        self._plate.alarms[:] = [*(other for other in self._plate.alarms if other.details != alarm.details), alarm]
        self._show(self._plate.alarms)
        return [*events, alarm]

    def _clear_earlier(self, at_s: float) -> list[Event]:
        earlier = [] if self._standing is self._plate.alarms else self._standing
        self._show(self._plate.alarms)
        return [
            Event("clear", at_s, "The next plate is under way.", alarm.label, details={"plate": alarm.details["plate"]})
            for alarm in earlier[:1]
        ]

    def _show(self, alarms: list[Event]) -> None:
        self._standing = alarms
        self.found = list(dict.fromkeys(alarm.label for alarm in alarms if alarm.label))

    def _report(self, at_s: float) -> list[Event]:
        plate = self._plate
        if plate.is_reported:
            return []
        plate.is_reported = True
        self.is_amid_job = False
        rows, lacking = set(plate.rows), max(0, self._rows_per_plate - len(plate.rows))
        rows.update([row for row in range(1, self._rows_per_plate + 1) if row not in rows][:lacking])
        unread = sorted(row for row in rows if not plate.rows.get(row))
        rivets = [rivet for row in sorted(plate.rows) for rivet in plate.rows[row]]
        defects = sum(rivet["defect"] for rivet in rivets)
        if not unread:
            self.settle_s = 0.0
        verdict = "defective" if defects else SCAN_AGAIN if unread else "pass"
        message = (
            f"Plate {plate.name}: {defects} of {len(rivets)} rivets read {'is' if defects == 1 else 'are'} defective."
        )
        if unread:
            message += f" Scan again: row{'s' * (len(unread) > 1)} {', '.join(map(str, unread))}."
        details: JsonObject = {
            "plate": plate.name,
            "rivets_per_row": self._rivets_per_row,
            "unread_rows": unread,
            "rivets": rivets,
        }
        return [Event(PLATE, at_s, message, verdict, details=details)]
