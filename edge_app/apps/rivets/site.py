"""The keys of device.toml for an eddy-current probe and its plates."""

from pydantic import Field, StrictInt

from edge_app.core.site import Pin, Site
from hw.scan_lines import Unit

MAX_RIVETS_PER_ROW = 100
MAX_ROWS_PER_PLATE = 100


class RivetSite(Site):
    """The instrument, the plates' layout, and the wires to the robot."""

    input_pin_keys = ("row_pin",)
    output_pin_keys = ("instrument_pin",)

    rivets_per_row: StrictInt | None = Field(
        default=None, ge=1, le=MAX_RIVETS_PER_ROW, description="By default, what most training scans had."
    )
    rows_per_plate: StrictInt | None = Field(
        default=None, ge=1, le=MAX_ROWS_PER_PLATE, description="By default, what most training plates had."
    )
    baud: StrictInt = Field(default=115_200, ge=300, le=12_000_000, description="Of the instrument's serial port.")
    unit: Unit = Field(default="V", description="Of values whose header names none.")
    row_pin: Pin | None = Field(default=None, description="Input: high while the robot scans a row.")
    instrument_pin: Pin | None = Field(
        default=None, description="Output: active while a row is open, to start and stop the instrument."
    )
