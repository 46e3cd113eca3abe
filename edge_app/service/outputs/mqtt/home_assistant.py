"""The retained message by which Home Assistant discovers a device: its MQTT device discovery, since 2024.11."""

import json
import re

from edge_app.config.device import DeviceConfig
from edge_app.core.events import Payload
from edge_app.core.listener import listener_for
from edge_app.ipc.messages import METRICS_PERIOD_S, STATE_VALID_S
from firmware.manifest import UNUSUAL

# `None` is how Home Assistant spells unknown.
_ALARM = "{{ {'active': 'ON', 'normal': 'OFF', 'standby': 'OFF'}.get(value_json.alarm, 'None') }}"
_IS_UNUSUAL = f"value_json.alarm == 'active' and value_json.label == '{UNUSUAL}'"
_JUDGES = "value_json.baseline == 'confirmed' and value_json.alarm in ('active', 'normal', 'standby')"
_UNUSUAL = f"{{{{ 'ON' if {_IS_UNUSUAL} else 'OFF' if {_JUDGES} else 'None' }}}}"


def discovery(config: DeviceConfig, version: str) -> tuple[str, Payload]:
    """Its topic and payload."""
    root = f"edgewarden/{config.device}"
    device_id = _as_id(config.device)
    components = {}
    for monitor in config.monitor:
        name = monitor.name
        watching = {"state_topic": f"{root}/{name}/state", "expire_after": round(STATE_VALID_S)}
        problem = {"platform": "binary_sensor", "device_class": "problem", **watching}
        sensor = {"platform": "sensor", **watching}
        ack = json.dumps({"command": "ack", "monitor": name, "by": "Home Assistant"})
        entities: dict[str, Payload] = {
            "alarm": problem | {"value_template": _ALARM},
            "fault": problem | {"value_template": "{{ 'OFF' if value_json.health == 'ok' else 'ON' }}"},
            "label": sensor | {"value_template": "{{ value_json.label }}"},
            "health": sensor | {"value_template": "{{ value_json.cause or value_json.health }}"},
            "acknowledge": {"platform": "button", "command_topic": f"{root}/command", "payload_press": ack},
        }
        if listener_for(monitor, monitor.source):
            entities["unusual"] = problem | {"value_template": _UNUSUAL}
            entities["distance"] = {
                "platform": "sensor",
                "state_class": "measurement",
                "state_topic": f"{root}/{name}/metrics",
                "expire_after": round(3 * METRICS_PERIOD_S),
                "value_template": "{{ value_json.distance }}",
            }
        for role, entity in entities.items():
            key = f"{_as_id(name)}--{role}"
            components[key] = entity | {"name": f"{name} {role}", "unique_id": f"edgewarden--{device_id}--{key}"}
    return f"homeassistant/device/{device_id}/edgewarden/config", {
        "device": {"identifiers": [f"edgewarden--{device_id}"], "name": config.device, "sw_version": version},
        "origin": {"name": "Edgewarden", "sw_version": version},
        "availability_topic": f"{root}/status",
        "availability_template": "{{ value_json.status }}",
        "components": components,
    }


def _as_id(name: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]", lambda found: f"_{ord(found[0]):x}_", name)
