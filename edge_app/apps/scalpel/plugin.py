"""The scalpel's entry point."""

from edge_app.apps.sound.plugin import SoundPlugin
from edge_app.core.interfaces import Application


class ScalpelPlugin(SoundPlugin):
    """Registers the scalpel with the device."""

    def application_type(self) -> type[Application]:
        from edge_app.apps.scalpel.application import Scalpel

        return Scalpel
