"""What device.toml says of one sensor's place, which no model knows."""

from typing import Annotated, ClassVar

from pydantic import Field, PrivateAttr, StrictBool, StrictFloat, StrictInt
from typing_extensions import Self

from firmware.manifest import Record

Pin = Annotated[str, Field(min_length=1)]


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
    _index: int = PrivateAttr(0)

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
