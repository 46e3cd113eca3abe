"""Finding the installed applications by their entry points."""

from typing import Literal

import pytest

from edge_app.apps.rivets.commands import StartRow
from edge_app.apps.scalpel.plugin import ScalpelPlugin
from edge_app.config.loading import validate
from edge_app.config.monitor import MonitorConfig
from edge_app.core import applications
from edge_app.core.applications import ENTRY_POINT_GROUP, application_of, installed, plugin_named, plugins
from edge_app.core.commands import OwnCommand
from edge_app.core.plugin import Plugin
from edge_app.core.site import Site
from edge_app.ipc.commands import Acknowledge, any_command, command_clashes, command_types, parse_command
from firmware.bundle import Bundle
from firmware.errors import FirmwareError
from hw.errors import InputError
from tests.support.scripted import ScriptedPlugin
from tests.support.tiny_bundle import MANIFEST, UNSIGNED

BUILT_IN = {"boiler", "conveyor", "rivets", "scalpel"}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a package that has one application, and has the entry points read anew."""

    def forget():
        for cached in (installed, command_types, any_command):
            cached.cache_clear()

    def with_entry_point(target, name="press"):
        metadata = tmp_path / "a_press-1.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: a-press\nVersion: 1\n")
        (metadata / "entry_points.txt").write_text(f"[{ENTRY_POINT_GROUP}]\n{name} = {target}\n")
        (tmp_path / "press_with_a_slip.py").write_text("def (\n")
        (tmp_path / "press_that_exits.py").write_text("raise SystemExit\n")
        monkeypatch.syspath_prepend(tmp_path)
        forget()

    yield with_entry_point
    forget()


class Nameless(OwnCommand):
    command: str = "prime"


class NamelessCommandPlugin(Plugin):
    commands = (Nameless,)


class OtherStartRow(OwnCommand):
    command: Literal["start_row"] = "start_row"


class PressSite(Site):
    """Its keys are the rivet inspector's too, with other meanings, and it needs one more."""

    output_pin_keys = ("row_pin",)

    tag: str
    unit: int = 1
    row_pin: str | None = None


class ClashingPlugin(ScriptedPlugin):
    site_type = PressSite
    commands = (OtherStartRow,)


def monitor_with(**keys):
    return validate(MonitorConfig, {"name": "m", "source": "serial:/dev/ttyS0", **keys}, "device.toml")


def bundle_with(**changes):
    return Bundle.create("m.ewb", MANIFEST.model_copy(update=changes), UNSIGNED.members)


def test_an_application_in_another_package_is_found_beside_the_built_in_ones(install):
    install("tests.support.scripted:ScriptedPlugin")
    assert set(plugins()) >= BUILT_IN
    assert isinstance(plugin_named("press"), ScriptedPlugin)


@pytest.mark.parametrize(
    "target",
    [
        pytest.param("no_such_package:Plugin", id="missing module"),
        pytest.param("tests.support.scripted:NoSuchPlugin", id="missing class"),
        pytest.param("press_with_a_slip:Plugin", id="syntax error"),
        pytest.param("tests.support.scripted:Scripted", id="cannot be made"),
        pytest.param("builtins:dict", id="no plugin"),
        pytest.param("press_that_exits:Plugin", id="exits"),
        pytest.param(f"{__name__}:NamelessCommandPlugin", id="command without a name"),
    ],
)
def test_a_broken_plugin_is_left_out_and_the_log_names_it(install, caplog, target):
    install(target)
    assert set(plugins()) >= BUILT_IN
    assert "'press' of a-press does not load" in caplog.text
    assert parse_command({"command": "ack"}) == Acknowledge()
    with pytest.raises(FirmwareError, match=r"m\.ewb: The application 'press' of a-press does not load"):
        application_of(bundle_with(application="press"))


def test_no_package_replaces_a_built_in_application(install):
    install("tests.support.scripted:ScriptedPlugin", name="scalpel")
    assert isinstance(plugin_named("scalpel"), ScalpelPlugin)
    assert "has the name of another one" in installed().problems["scalpel"]


def test_no_package_takes_over_a_built_in_command(install):
    install(f"{__name__}:ClashingPlugin")
    assert parse_command({"command": "start_row"}) == StartRow()
    assert command_clashes() == ["The application 'press' has a command 'start_row', but that name is taken; rename it"]


def test_two_applications_may_share_keys(install):
    install(f"{__name__}:ClashingPlugin")
    probe = monitor_with(unit="V", row_pin="GPIO8")
    assert (probe.own_input_pins, probe.own_output_pins) == ({"row_pin": "GPIO8"}, {})
    press = monitor_with(unit=3, row_pin="GPIO8", tag="P1")
    assert (press.own_input_pins, press.own_output_pins) == ({}, {"row_pin": "GPIO8"})
    with pytest.raises(InputError, match="unit: Input should be"):
        monitor_with(unit="furlongs")


def test_a_key_that_the_model_s_application_needs_is_asked_for(install):
    install(f"{__name__}:ClashingPlugin")
    bundle = bundle_with(application="press", front_end={"is_always_at_work": False, "counts_items": False})
    with pytest.raises(InputError, match="on monitor 'm': tag: missing; add it"):
        monitor_with().check_fits(bundle)


def test_a_misspelt_key_is_named_although_the_right_one_is_then_missing():
    with pytest.raises(InputError, match="unknown key 'sorce'; did you mean 'source'"):
        validate(MonitorConfig, {"name": "m", "sorce": "file:x"}, "device.toml")


def test_a_bundle_whose_front_end_settings_make_no_sense_is_refused():
    with pytest.raises(FirmwareError, match=r"m\.ewb: its front-end settings are not valid"):
        application_of(bundle_with(front_end={"no_such_key": 1}))


def test_only_the_kinds_of_event_that_a_plugin_names_are_saved_as_files():
    assert applications.record_format_of("plate").folder == "plates"
    assert applications.record_format_of("alarm") is None
