"""Starts the outputs that device.toml asks for. Each is imported only then, which spares the others' memory."""

from collections.abc import Callable

from edge_app.config.device import DeviceConfig
from edge_app.service.outputs.interface import Output
from edge_app.service.parts import ServiceParts

MQTT_CURSOR = "mqtt"


def cursor_names(config: DeviceConfig) -> list[str]:
    """One for each durable output. Its events wait for it even while it cannot start."""
    return [MQTT_CURSOR] if config.mqtt else []


def _start_console(parts: ServiceParts) -> Output | None:
    if parts.config.console is None:
        return None
    from edge_app.service.console.server import Console

    return Console(parts.config.console, parts)


def _start_mqtt(parts: ServiceParts) -> Output | None:
    if parts.config.mqtt is None:
        return None
    from edge_app.service.outputs.mqtt.output import MqttOutput

    return MqttOutput(parts.config.mqtt, parts, parts.cursors[MQTT_CURSOR])


# By the name that the log gives the output. Each returns None if it is not configured.
STARTERS: dict[str, Callable[[ServiceParts], Output | None]] = {"The console": _start_console, "MQTT": _start_mqtt}
