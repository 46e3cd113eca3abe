"""The pump's own keys in a `[[monitor]]` table of device.toml."""

from pydantic import Field

from edge_app.core.site import Site


class PumpSite(Site):
    """A pump's place in the plant."""

    spare_pump: str | None = Field(default=None, max_length=64, description="The pump that an alarm says to start.")
