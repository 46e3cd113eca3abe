"""What device.toml says of one sensor's place, which no model knows."""

import re
from dataclasses import replace
from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field, PrivateAttr, StrictBool, StrictFloat, StrictInt
from typing_extensions import Self

from edge_app.core.dial import OWN_SENSITIVITY, ConfirmMs, Dial, Sensitivity
from edge_app.core.events import Event
from edge_app.core.payloads import Priority
from firmware.manifest import Record

Pin = Annotated[str, Field(min_length=1)]


def _checked_line(text: str) -> str:
    if not text.strip() or re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", text):
        raise ValueError("give one line of text, with no control characters")
    return text


_Message = Annotated[str, Field(max_length=200), AfterValidator(_checked_line)]
_Location = Annotated[str, Field(max_length=64), AfterValidator(_checked_line)]


class Site(Record):
    """The keys of a `[[monitor]]` table that the core reads. An application adds its own in a subclass."""

    # Those of a subclass's keys that name a pin
    input_pin_keys: ClassVar[tuple[str, ...]] = ()
    output_pin_keys: ClassVar[tuple[str, ...]] = ()

    latch: StrictBool = Field(
        default=False, description="Keep the alarm pin active after the fault has ended, until it is acknowledged."
    )
    channel: StrictInt | None = Field(
        default=None, ge=0, lt=256, description="The sound card's channel, from 0. By default, the mean of all."
    )
    hop_ms: StrictFloat | None = Field(
        default=None, gt=0, description="The time between decisions on sound. By default, the device chooses."
    )
    suppress_limit_s: StrictFloat | None = Field(
        default=None,
        ge=0,
        le=4 * 3600,
        description="The longest that new alarms may be suppressed; 0 allows none. By default, the application's.",
    )
    sensitivity: Sensitivity = Field(
        default=OWN_SENSITIVITY, description="How readily it alarms. 1 is the calmest, and 5 is the model's own rule."
    )
    confirm_ms: ConfirmMs | None = Field(
        default=None, description="How long a fault must last to raise an alarm. By default, the model's own time."
    )
    location: _Location | None = Field(default=None, description="Where the sensor is, for events, states and `watch`.")
    messages: dict[str, _Message] = Field(
        default={}, description="By a fault's label: what the crew is told, in place of the application's advice."
    )
    priority: Priority = Field(default="high", description="Of its alarms for named faults.")
    label_priorities: dict[str, Priority] = Field(default={}, description="As priority, each for one fault's label.")
    _index: int = PrivateAttr(0)

    @property
    def dial(self) -> Dial:
        return Dial(sensitivity=self.sensitivity, confirm_ms=self.confirm_ms)

    def customize(self, alarm: Event, label: str) -> Event:
        """The alarm with this site's priority and advice."""
        message = alarm.message
        if label in self.messages:
            finding = "" if alarm.advice is None else message.removesuffix(alarm.advice)
            message = f"{finding.strip()} {self.messages[label]}".strip()
        priority = self.label_priorities.get(label) or alarm.priority or self.priority
        return replace(alarm, message=message, priority=priority)

    @property
    def index(self) -> int:
        """Its place among the device's monitors, by which they avoid deciding all at once."""
        return self._index

    @classmethod
    def of(cls, site: "Site") -> Self:
        """The same site, with the keys of this class read and checked."""
        if isinstance(site, cls):
            return site
        own = cls.model_validate({key: getattr(site, key) for key in site.model_fields_set if key in cls.model_fields})
        own._index = site.index
        return own


DEFAULT_SITE = Site()
