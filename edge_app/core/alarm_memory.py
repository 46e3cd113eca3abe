"""An alarm's state, as it is stored."""

from edge_app.core.payloads import Priority
from firmware.manifest import Record


class Memory(Record):
    """What outlasts a restart. Times are on the monotonic clock."""

    standing: list[str] = []  # the labels whose alarm is active
    unacknowledged: list[str] = []
    acknowledged_by: str | None = None
    acknowledged_at: str | None = None
    shelved_until_s: float | None = None
    alarm_ids: list[str] = []  # the onsets that the next `clear` ends, the first one first
    unacknowledged_ids: list[str] = []
    owed_clear: str | None = None  # the label of a flickering alarm that has ended, while its `clear` waits
    onset_s: float | None = None
    stood_s: float = 0.0  # until the latest change
    fault_levels_db: list[float] = []  # in bands, by which another model can tell whether the fault's sound is covered
    priorities: dict[str, Priority] = {}  # by label, as each was last announced

    def after_reboot(self, now_s: float) -> "Memory":
        """Nothing tells how long the board was off. So shelving ends, and that time counts in no duration."""
        shelved_until_s = None if self.shelved_until_s is None else 0.0
        return self.model_copy(update={"shelved_until_s": shelved_until_s, "onset_s": now_s - self.stood_s})
