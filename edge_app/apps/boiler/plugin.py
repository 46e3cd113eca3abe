"""The boiler's entry point."""

from edge_app.apps.sound.plugin import SoundPlugin
from edge_app.core.interfaces import Application


class BoilerPlugin(SoundPlugin):
    """Registers the boiler with the device."""

    def application_type(self) -> type[Application]:
        from edge_app.apps.boiler.application import Boiler

        return Boiler
