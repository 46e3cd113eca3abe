"""A `[[monitor]]` table of device.toml."""

import re
from collections.abc import Mapping
from math import isclose
from typing import Annotated

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    PrivateAttr,
    StrictBool,
    StrictFloat,
    StrictInt,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from edge_app.config.loading import beside_config, check_part, first_mistake, unknown_key
from edge_app.core.applications import application_of, plugin_named, plugins
from edge_app.core.interfaces import Application, allowed_suppression_s, check_dial, hops_ms
from edge_app.core.plugin import Plugin
from edge_app.core.site import Pin, Site
from firmware.bundle import Bundle
from firmware.manifest import UNUSUAL
from hw.errors import InputError
from hw.source_url import SourceUrl


def checked_name(name: str) -> str:
    # Names become MQTT topic levels and folder names.
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise ValueError(f"{name!r} is not a name; use up to 64 letters, digits, '_', '-' and '.'")
    return name


def _source_url(text: object, info: ValidationInfo) -> SourceUrl:
    if not isinstance(text, str):
        raise ValueError("Input should be a valid string")
    url = SourceUrl.parse(text)
    return SourceUrl("file", str(beside_config(url.file, info))) if url.file else url


Name = Annotated[str, AfterValidator(checked_name)]
_Source = Annotated[
    SourceUrl,
    PlainValidator(_source_url, json_schema_input_type=str),
    PlainSerializer(lambda url: url.with_login, return_type=str),
]


def site_types() -> list[type[Site]]:
    """Those by which the installed applications add keys to the table."""
    return list(dict.fromkeys(plugin.site_type for plugin in plugins().values() if plugin.site_type is not Site))


def _best_site_type(table: Mapping[str, object]) -> type[Site]:
    """Of those that know the most of these keys, the first that accepts them. Two applications may share a key."""
    counts = {kind: len(table.keys() & kind.model_fields.keys()) for kind in site_types()}
    mistakes = []
    for kind in (kind for kind, count in counts.items() if count == max(counts.values())):
        try:
            check_part(kind, table)
        except ValidationError as error:
            mistakes.append(error)
        else:
            return kind
    raise mistakes[0]


class MonitorConfig(Site):
    """One sensor with its model and pins. It also holds the applications' own keys, which `Site.of` reads."""

    model_config = ConfigDict(extra="allow")

    name: Name = Field(description="Its name in topics, events and commands.")
    source: _Source = Field(
        description="The sensor: alsa:NAME, v4l2:PATH, picamera:N, rtsp://HOST/PATH or serial:PATH. Or file:PATH."
    )
    threads: StrictInt | None = Field(
        default=None, ge=1, le=64, description="For inference. By default, the device chooses."
    )
    alarm_pin: Pin | None = Field(
        default=None, description="Output: active while the alarm is active or latched, even once it is acknowledged."
    )
    label_pins: dict[str, Pin] = Field(default={}, description="Outputs: as alarm_pin, each for one fault's label.")
    unusual_pin: Pin | None = Field(
        default=None, description="Output: active while the alarm `unusual` is, for sound that is unlike the baseline."
    )
    horn_pin: Pin | None = Field(
        default=None, description="Output: active until the alarm is acknowledged or shelved. Monitors may share it."
    )
    running_pin: Pin | None = Field(
        default=None, description="Input: high while the machine is at work. Low, as with a cut wire, is standby."
    )
    suppress_pin: Pin | None = Field(
        default=None, description="Input: a rise suppresses new alarms, until it falls or suppress_limit_s has passed."
    )
    shelve_limit_s: StrictFloat = Field(
        default=8 * 3600, ge=0, le=7 * 24 * 3600, description="The longest that it may be shelved; 0 allows none."
    )
    keep_sound: StrictBool | None = Field(
        default=None, description="Keep the sound itself in evidence. By default, the application chooses."
    )
    _own_site_types: list[type[Site]] = PrivateAttr([])  # those that its applications' keys seem to belong to

    @model_validator(mode="before")
    @classmethod
    def _has_only_known_keys(cls, table: object) -> object:
        """Before all else, since a misspelt key would otherwise show as a missing one."""
        kinds: list[type[Site]] = [cls, *site_types()]
        known = dict.fromkeys(key for kind in kinds for key in kind.model_fields)
        for key in table if isinstance(table, dict) else ():
            if key not in known:
                raise unknown_key([key], list(known))
        return table

    @model_validator(mode="after")
    def _check_own_keys(self) -> "MonitorConfig":
        """Its application is not known until its model is read, when `check_fits` checks them again."""
        left = dict(self.model_extra or {})
        self._own_site_types = []
        while left:
            site_type = _best_site_type(left)
            self._own_site_types.append(site_type)
            left = {key: value for key, value in left.items() if key not in site_type.model_fields}
        return self

    @property
    def own_input_pins(self) -> dict[str, str]:
        """Those under an application's own keys, by key."""
        return self._own_pins([key for kind in self._own_site_types for key in kind.input_pin_keys])

    @property
    def own_output_pins(self) -> dict[str, str]:
        return self._own_pins([key for kind in self._own_site_types for key in kind.output_pin_keys])

    @property
    def input_pins(self) -> dict[str, str]:
        """By key."""
        pins = {"suppress_pin": self.suppress_pin, **self.own_input_pins, "running_pin": self.running_pin}
        return {key: pin for key, pin in pins.items() if pin}

    @property
    def pins(self) -> list[str]:
        """The outputs that it shares with no other monitor."""
        pins = (self.alarm_pin, self.unusual_pin, *self.own_output_pins.values(), *self.label_pins.values())
        return [pin for pin in pins if pin]

    def check_fits(self, bundle: Bundle) -> None:
        """Raises InputError if these settings do not suit the model."""
        application = application_of(bundle)
        try:
            plugin = plugin_named(bundle.manifest.application)
            self._check_keys_are_used(plugin)
            self._check_own_site(plugin.site_type)
            judge = application.judge(bundle.manifest, self)
            check_dial(self.dial, application, judge)
            self._check_hop(application)
            if self.unusual_pin and not application.has_baseline:
                raise InputError(f"`unusual_pin` has no use with a model for a {plugin.sensor}; remove the key")
            self._check_suppression(application)
        except InputError as error:
            raise InputError(f"{bundle.name} on monitor '{self.name}': {error}") from error
        self._check_labels("label_pins", judge.faults, bundle)
        for key in ("messages", "label_priorities"):
            self._check_labels(key, list(dict.fromkeys([*judge.faults, UNUSUAL])), bundle)

    def _check_labels(self, key: str, faults: list[str], bundle: Bundle) -> None:
        if unknown := [label for label in getattr(self, key) if label not in faults]:
            raise InputError(
                f"{bundle.name}: has no fault '{unknown[0]}' for the {key} of monitor '{self.name}'; "
                f"its faults are {', '.join(faults)}"
            )

    def _own_pins(self, keys: list[str]) -> dict[str, str]:
        return {key: pin for key, pin in (self.model_extra or {}).items() if key in keys and pin}

    def _check_keys_are_used(self, plugin: Plugin) -> None:
        """A setting that would do nothing is a mistake."""
        unused = [key for key in plugin.unused_keys if key in self.model_fields_set]
        unused += [key for key in self.model_extra or {} if key not in plugin.site_type.model_fields]
        if unused:
            raise InputError(f"`{unused[0]}` has no use with a model for a {plugin.sensor}; remove it from the monitor")

    def _check_own_site(self, site_type: type[Site]) -> None:
        try:
            site_type.of(self)
        except ValidationError as error:
            raise InputError(first_mistake(error, site_type)) from error
        inputs = self._own_pins(list(site_type.input_pin_keys))
        outputs = self._own_pins(list(site_type.output_pin_keys))
        if (inputs, outputs) != (self.own_input_pins, self.own_output_pins):
            raise InputError("another installed application has a key of the same name for another pin; rename one")

    def _check_hop(self, application: Application) -> None:
        possible_ms = hops_ms(application)
        if self.hop_ms and not any(isclose(self.hop_ms, each, rel_tol=0.01) for each in possible_ms):
            raise InputError(f"its hop_ms can only be {', '.join(f'{each:g}' for each in possible_ms)}")

    def _check_suppression(self, application: Application) -> None:
        given = [key for key in ("suppress_pin", "suppress_limit_s") if getattr(self, key)]
        if given and not application.is_continuous:
            raise InputError(f"`{given[0]}` has no use with it; remove the key")
        if self.suppress_pin and not allowed_suppression_s(application, self):
            raise InputError("suppress_pin needs a suppress_limit_s above 0")
