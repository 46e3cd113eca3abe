"""The pump's entry point on a device."""

from edge_app.apps.sound.plugin import SoundPlugin
from edge_app.core.interfaces import Application
from edgewarden_pump.commands import PumpCheck
from edgewarden_pump.site import PumpSite


class PumpPlugin(SoundPlugin):
    """Registers the pump with the device."""

    site_type = PumpSite
    commands = (PumpCheck,)

    def application_type(self) -> type[Application]:
        from edgewarden_pump.application import Pump  # only where a pump's model runs

        return Pump
