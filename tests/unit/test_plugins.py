"""Finding the installed applications by their entry points."""

import pytest

from edge_app.core import applications
from edge_app.core.applications import ENTRY_POINT_GROUP, application_of, plugin_named, plugins
from firmware.bundle import Bundle
from firmware.errors import FirmwareError
from tests.support.scripted import ScriptedPlugin
from tests.support.tiny_bundle import MANIFEST, UNSIGNED

BUILT_IN = {"boiler", "conveyor", "rivets", "scalpel"}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a package that has one application, `press`, and has the entry points read anew."""

    def with_entry_point(target):
        metadata = tmp_path / "edgewarden_press-1.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: edgewarden-press\nVersion: 1\n")
        (metadata / "entry_points.txt").write_text(f"[{ENTRY_POINT_GROUP}]\npress = {target}\n")
        (tmp_path / "press_with_a_slip.py").write_text("def (\n")
        monkeypatch.syspath_prepend(tmp_path)
        plugins.cache_clear()

    yield with_entry_point
    plugins.cache_clear()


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
    ],
)
def test_a_broken_plugin_is_left_out_and_the_log_names_it(install, caplog, target):
    install(target)
    assert set(plugins()) >= BUILT_IN
    assert "'press' does not load" in caplog.text
    with pytest.raises(FirmwareError, match=r"m\.ewb: application 'press' is not known here; install its package"):
        application_of(bundle_with(application="press"))


def test_a_bundle_whose_front_end_settings_make_no_sense_is_refused():
    with pytest.raises(FirmwareError, match=r"m\.ewb: its front-end settings are not valid"):
        application_of(bundle_with(front_end={"no_such_key": 1}))


def test_only_the_kinds_of_event_that_a_plugin_names_are_saved_as_files():
    assert applications.record_format_of("plate").folder == "plates"
    assert applications.record_format_of("alarm") is None
