"""The reference of device.toml, from the models that check it."""

from typing import get_args

from pydantic import BaseModel

from docs.generate.applications import built_in_applications
from docs.generate.markdown import key_table, page
from edge_app.config.device import DeviceConfig
from edge_app.config.monitor import MonitorConfig
from edge_app.core.applications import plugin_named
from edge_app.core.site import Site
from edgewarden.commands.text.keys import keys_of

_INTRODUCTION = """\
These are all the keys of a device's config. [Setting up a device](../operating/device.md) has a whole example, and
[`doctor`](commands.md#doctor) checks yours. Relative paths start from the file's own folder. An unknown key is an
error."""


def config_page() -> str:
    tables = _tables()
    top_keys = [key for key in keys_of(DeviceConfig) if key.name not in tables]
    blocks = [_INTRODUCTION, "## Top level", key_table(top_keys, quotes_text=True)]
    for name, model in tables.items():
        if model is MonitorConfig:
            blocks += _monitor_section()
        else:
            is_optional = DeviceConfig.model_fields[name].default is None
            note = ["Leave this table out to do without it."] if is_optional else []
            blocks += [f"## `[{name}]`", *note, key_table(keys_of(model), quotes_text=True)]
    return page("device.toml", blocks)


def _tables() -> dict[str, type[BaseModel]]:
    tables = {}
    for name, field in DeviceConfig.model_fields.items():
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and not get_args(kind) and issubclass(kind, BaseModel):
                tables[name] = kind
    return tables


def _monitor_section() -> list[str]:
    keys = sorted(keys_of(MonitorConfig), key=lambda key: not key.is_required)
    blocks = [
        "## `[[monitor]]`",
        "There is one such table for each sensor, and at least one. A key that has no use with its model is refused.",
        key_table(keys, quotes_text=True),
    ]
    for application in built_in_applications():
        plugin = plugin_named(application)
        own_keys = [key for key in keys_of(plugin.site_type) if key.name not in Site.model_fields]
        if own_keys:
            blocks += [f"### Keys for {application}", key_table(own_keys, quotes_text=True)]
        if own_keys and plugin.unused_keys:
            blocks.append(f"It has no use for {' or '.join(f'`{key}`' for key in plugin.unused_keys)}.")
    return blocks
