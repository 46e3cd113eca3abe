"""A crew's verdict, as the service takes it."""

from types import SimpleNamespace

import pytest

from edge_app.config.device import load_config
from edge_app.core.events import Event
from edge_app.ipc.commands import parse_command
from edge_app.service.command_handlers import CommandHandlers
from edge_app.service.marks import Mark
from edge_app.service.storage.archive import Archive
from edge_app.service.storage.history import History
from edge_app.system.clock import timestamp
from firmware import keys
from hw.errors import InputError
from tests.support.schemas import checked
from tests.support.tiny_bundle import MANIFEST

LONG = "a leak in the second bank of the superheater, near the left wall, upper half"
NORMAL = ["no_machine", "soot_blowing", "idle", "no_leak"]
BOILER = MANIFEST.model_copy(
    update={"labels": [*NORMAL, "reheater", LONG], "normal": NORMAL, "normal_for_s": {"soot_blowing": 600}}
)


class Intake:
    def __init__(self, folder, has_model=True):
        keys.generate(folder / "key")
        (folder / "device.toml").write_text(
            'device = "d"\nstate_dir = "."\ntrusted_keys = ["key.pub"]\nmonitor = [{name = "m", source = "file:none"}]'
        )
        self.folder = folder
        manager = SimpleNamespace(manifest=BOILER, model_version="1", has_model=has_model)
        manager.stamp = lambda event: event.stamp("d", "m", "1", timestamp())
        config = load_config(folder / "device.toml")
        self.archive = Archive(config)
        self.history = History(folder)
        self.handlers = CommandHandlers(config, {"m": manager}, None, self.archive, self.history, None, self._remember)

    def tell(self, kind="alarm", label="reheater", at_s=10.0, kept=(".wav", ".json"), **details):
        event = Event(kind, at_s, "", label, details=details).stamp("d", "m", "1", timestamp())
        if kind == "alarm":
            event["evidence"] = event["id"] if kept else None
            self.archive.keep("m", event["id"], dict.fromkeys(kept, b"x"))
        self.history.remember(event)
        return event["id"]

    def ask(self, command="mark", **fields):
        return checked("reply", self.handlers.carry_out(parse_command({"command": command, **fields}), 0.0))

    def mark(self, **fields):
        reply = self.ask(**fields)
        return Mark.model_validate_json(next(self.folder.rglob(f"*.{reply['event']}.mark")).read_bytes())

    def _remember(self, event):
        self.history.remember(checked("event", event))


@pytest.fixture
def intake(tmp_path):
    return Intake(tmp_path)


def test_a_mistyped_label_is_refused_and_a_new_class_is_made_on_purpose(intake):
    intake.tell()
    assert "did you mean 'reheater'?" in intake.ask(verdict="right", label="rehaeter")["error"]
    assert "--new-label" in intake.ask(verdict="wrong", label="vacuum")["error"]
    assert list(intake.folder.rglob("*.mark")) == []
    assert intake.mark(verdict="right", label="Reheater").label == "reheater"
    assert intake.mark(verdict="wrong", label="vacuum", new_label=True).label == "vacuum"
    assert intake.mark(verdict="wrong", label="Vacuum").label == "vacuum"
    assert intake.mark(verdict="wrong", label=" vacuum ", new_label=True).label == "vacuum"  # as training would see it
    with pytest.raises(InputError, match="64 characters"):
        intake.ask(verdict="right", label="x" * 65, new_label=True)


def test_a_wrong_alarm_was_work_and_not_silence_or_soot_blowing(intake):
    intake.tell()
    assert intake.mark(verdict="wrong").label == "no_leak"


def test_a_label_of_over_64_characters_can_be_marked(intake):
    intake.tell(label=LONG)
    assert intake.mark(verdict="right").label == intake.mark(verdict="right", label=LONG).label == LONG


def test_a_mark_that_cannot_be_made_is_refused_and_ends_nothing(intake):
    intake.tell(label="a\nb")
    assert intake.ask(verdict="right")["ok"] is False
    assert intake.ask(verdict="wrong")["ok"] is True


@pytest.mark.parametrize(
    ("kept", "said"), [((".png",), "keep_sound = true"), ((), "kept no evidence"), ((".wav", ".json"), None)]
)
def test_a_mark_that_teaches_nothing_says_so(intake, kept, said):
    intake.tell(kept=kept)
    warning = intake.ask(verdict="wrong").get("warning")
    assert (warning is None) if said is None else ("teaches nothing" in warning and said in warning)
    assert ("teaches nothing" in intake.history.events()[-1]["message"]) == (said is not None)


def test_a_mark_follows_its_alarm_by_id_and_older_history_by_order(intake):
    hold_s = BOILER.alarm_rule.hold_ms / 1000
    old = intake.tell()
    intake.tell("clear", at_s=14.0)
    renamed = intake.tell(at_s=20.0, alarm_id="a" * 32)
    intake.tell("clear", at_s=22.0, alarm_id="b" * 32, alarm_ids=["b" * 32])
    intake.tell("clear", at_s=27.0, alarm_id="c" * 32, alarm_ids=["c" * 32, "a" * 32])
    for event, alarm_id, lasted_s in ((old, old, 4), (renamed, "a" * 32, 7)):
        mark = intake.mark(verdict="right", event=event)
        assert (mark.alarm_id, mark.lasted_s) == (alarm_id, pytest.approx(lasted_s - hold_s))
        assert intake.history.events()[-1]["alarm_id"] == alarm_id


def test_marks_are_listed_whole_or_in_pages(intake):
    ids = [intake.mark(verdict="right", event=intake.tell()).alarm["id"] for _ in range(20)]
    first = intake.ask("marks", offset=0)
    second = intake.ask("marks", offset=16)
    assert (first["more"], second["more"], first["marked"] + second["marked"]) == (True, False, sorted(ids))
    assert intake.ask("marks")["marked"] == ids


@pytest.mark.parametrize(
    ("has_model", "application", "normal"), [(True, BOILER.application, "no_leak"), (False, "", "normal")]
)
def test_an_alarm_of_the_baseline_is_marked_with_its_own_times(tmp_path, has_model, application, normal):
    intake = Intake(tmp_path, has_model)
    intake.tell(label="unusual", baseline="0123abcd")
    intake.tell("clear", "unusual", at_s=20.0)
    assert "edgewarden normal" in intake.ask(verdict="wrong")["warning"]
    assert intake.mark(verdict="wrong").label == normal
    assert not intake.ask(verdict="wrong", label="unusual")["ok"]
    assert "warning" not in intake.ask(verdict="right")
    mark = intake.mark(verdict="right", label="bearing", new_label=True)
    assert (mark.application, mark.label, mark.confirm_s, mark.lasted_s) == (application, "bearing", 3.5, 7.0)
