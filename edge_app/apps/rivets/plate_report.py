"""One plate's results, and the `plate` event that sums them up."""

from dataclasses import dataclass, field

from edge_app.apps.rivets.events import PLATE, SCAN_AGAIN
from edge_app.core.events import Event, Payload
from edge_app.core.payloads import JsonObject


@dataclass
class PlateResults:
    """What has been found on one plate so far: the rivets of each row, and its alarms."""

    name: str
    rows: dict[int, list[Payload]] = field(default_factory=dict)  # empty for one that is to be scanned again
    alarms: list[Event] = field(default_factory=list)
    is_reported: bool = False


def plate_event(plate: PlateResults, rows_per_plate: int, rivets_per_row: int, at_s: float) -> Event:
    """The plate's verdict, with all of its rivets and the rows that are still to be read."""
    # Rows that were never started take the lowest free numbers.
    free_numbers = [row for row in range(1, rows_per_plate + 1) if row not in plate.rows]
    unstarted = free_numbers[: max(0, rows_per_plate - len(plate.rows))]
    unread = sorted(row for row in (*plate.rows, *unstarted) if not plate.rows.get(row))
    rivets = [rivet for row in sorted(plate.rows) for rivet in plate.rows[row]]
    defects = sum(rivet["defect"] for rivet in rivets)
    if defects:
        verdict = "defective"
    elif unread:
        verdict = SCAN_AGAIN
    else:
        verdict = "pass"

    verb = "is" if defects == 1 else "are"
    message = f"Plate {plate.name}: {defects} of {len(rivets)} rivets read {verb} defective."
    if unread:
        noun = "row" if len(unread) == 1 else "rows"
        message += f" Scan again: {noun} {', '.join(map(str, unread))}."
    details: JsonObject = {
        "plate": plate.name,
        "rivets_per_row": rivets_per_row,
        "unread_rows": unread,
        "rivets": rivets,
    }
    return Event(PLATE, at_s, message, verdict, details=details)
