"""What a monitor knows of its input besides the baseline: from its model, its input check and its commands."""

from typing import Literal, NamedTuple


class Situation(NamedTuple):
    """At the time of one observation."""

    flaw: str = ""  # of the newest input, as a cause of ill health
    alarm_label: str | None = None  # of the alarm that stands
    has_fault: bool = False  # the model finds one
    is_suspect: bool = False  # the model suspects one
    fault_score: float = 0.0  # the model's, from 0 to 1
    leading_fault: str | None = None  # with the largest part in that score
    is_passing: bool = False  # the model hears what is normal only for a while
    is_plain_work: bool = False  # the model hears familiar, normal work, and suspects nothing
    rest: Literal["", "idle", "gone"] = ""  # as the model hears it
    is_paused: bool = False  # by standby or suppression
    must_work: bool = False  # by the running pin, or since such a machine never rests
    never_heals: bool = False  # its faults last until they are repaired

    @property
    def is_deaf(self) -> bool:
        """Clipped sound is still the machine's."""
        return self.flaw not in ("", "clipping")
