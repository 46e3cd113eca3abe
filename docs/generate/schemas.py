"""The JSON Schemas of the MQTT payloads, from the types that the device itself uses."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_args

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from docs.generate.applications import built_in_applications
from edge_app.core.applications import plugin_named
from edge_app.core.events import Kind
from edge_app.core.health import CAUSES
from edge_app.core.payloads import EventPayload, MetricsPayload, Reply
from edge_app.core.plugin import Plugin
from edge_app.ipc.commands import SHARED_COMMANDS
from edge_app.service.outputs.mqtt.payloads import PiecePayload, PublishedState, StatusPayload
from edge_app.service.outputs.mqtt.subscriptions import PING
from edge_app.service.updates.reports import UpdatePayload
from firmware.signed import SignedCommand

Schema = dict[str, Any]


class _WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def _schema_of(kind: type, required_for: Sequence[Schema] = ()) -> Schema:
    schema = TypeAdapter(kind).json_schema(schema_generator=_WithoutFieldTitles)
    del schema["title"]
    if required_for:
        schema["allOf"] = list(required_for)
    return schema


def _requires(key: str, values: Sequence[object], *fields: str) -> Schema:
    """A type cannot say that a field is needed only where another has certain values."""
    return {"if": {"properties": {key: {"enum": list(values)}}}, "then": {"required": list(fields)}}


def _optional(schema: Schema, *fields: str) -> Schema:
    """For fields that a device on an earlier release does not send."""
    schema["required"] = [field for field in schema["required"] if field not in fields]
    return schema


def _plugins() -> list[Plugin]:
    return [plugin_named(name) for name in built_in_applications()]


def _event() -> Schema:
    record_kinds = [plugin.records.event_kind for plugin in _plugins() if plugin.records]
    schema = _schema_of(
        EventPayload,
        [
            _requires("kind", ["alarm", "flicker", "clear", "ack", "result", *record_kinds], "label"),
            _requires("kind", ["health"], "status", "cause"),
            _requires("kind", ["ack", "shelve", "reset", "suppress", "standby", "running"], "by"),
            _requires("kind", ["result"], "plate", "row", "position", "type", "grade", "confidence", "defect"),
            _requires("kind", ["loss"], "cause", "lost"),
        ],
    )
    schema["properties"]["kind"] = {"enum": [*get_args(Kind), *record_kinds]}
    for plugin in _plugins():
        if plugin.event_fields:
            own = _schema_of(plugin.event_fields)
            schema["properties"].update(own["properties"])
            schema.setdefault("$defs", {}).update(own.get("$defs", {}))
    return schema


def _state() -> Schema:
    schema = _optional(_schema_of(PublishedState), "alarm_id", "at_rest")
    schema["properties"]["cause"] = {"enum": [None, "stopped", *CAUSES]}
    return schema


def _command() -> Schema:
    kinds = [*SHARED_COMMANDS, *(kind for plugin in _plugins() for kind in plugin.commands)]
    variants = [_schema_of(kind) for kind in kinds]
    for variant in variants:
        variant["required"] = ["command", *variant.get("required", [])]
    ping = {
        "description": "The device sends this to itself, to check that commands reach it.",
        "const": json.loads(PING),
    }
    return {"oneOf": [*variants, ping]}


def _signed() -> Schema:
    schema = _schema_of(
        SignedCommand,
        [
            _requires("command", ["flash"], "application", "sha256", "size_bytes"),
            _requires("command", ["rotate"], "new_key"),
        ],
    )
    schema["required"].append("signature")
    return schema


# By the file's name: the topic under edgewarden/<device>/, and what makes the schema
_SCHEMAS: Mapping[str, tuple[str, Callable[[], Schema]]] = {
    "command": ("command", _command),
    "event": ("<monitor>/event", _event),
    "evidence": ("evidence", lambda: _schema_of(PiecePayload)),
    "metrics": ("<monitor>/metrics", lambda: _optional(_schema_of(MetricsPayload), "steps", "threads", "hop_ms")),
    "reply": ("reply", lambda: _schema_of(Reply, [_requires("ok", [False], "error")])),
    "signed": ("command/signed/<subject>", _signed),
    "state": ("<monitor>/state", _state),
    "status": ("status", lambda: _schema_of(StatusPayload, [_requires("status", ["online"], "version", "monitors")])),
    "update": ("update", lambda: _schema_of(UpdatePayload)),
}
SCHEMA_NAMES = tuple(_SCHEMAS)


def schema_file(name: str) -> str:
    topic, make_schema = _SCHEMAS[name]
    heading = {"$schema": GenerateJsonSchema.schema_dialect, "title": f"edgewarden/<device>/{topic}"}
    return json.dumps({**heading, **make_schema()}, indent=2) + "\n"
