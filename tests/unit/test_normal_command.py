"""Which alarm "This is normal" is taken to mean, when it names none."""

import uuid

import pytest

from edge_app.config.device import DeviceConfig
from edge_app.ipc.commands import AddNormal
from edge_app.ipc.messages import StretchReport
from edge_app.service.baselines import Baselines
from edge_app.service.state_cache import StateCache
from edge_app.service.storage.archive import Archive
from edge_app.service.storage.history import History
from hw.errors import InputError
from tests.support.baselines import baseline_of, observations_of
from tests.support.toy_machine import RATE_HZ, Machine


class Service:
    """The baselines of two monitors, and the alarms that it has been told of."""

    def __init__(self, folder):
        monitors = [{"name": name, "source": "alsa:m"} for name in "ab"]
        config = DeviceConfig(device="d", state_dir=folder, trusted_keys=[], monitor=monitors)
        self._state_cache = StateCache()
        self._history = History(folder)
        self.baselines = Baselines(
            config, self._state_cache, Archive(config), self._history, lambda _: None, lambda *_: None
        )
        for name in "ab":
            self.baselines.restore(name, baseline_of([Machine().work(6)], RATE_HZ).to_bytes(), "file", "Kim")

    def alarm(self, monitor, is_active, models_label=None):
        alarm_id = uuid.uuid4().hex
        event = {"kind": "alarm", "monitor": monitor, "id": alarm_id, "alarm_id": alarm_id}
        self._history.add(event | ({"label": models_label} if models_label else {"label": "unusual", "baseline": "1"}))
        self._state_cache.states[monitor] = {"alarm": "active" if is_active else "normal", "alarm_id": alarm_id}
        stretch = observations_of([Machine().work(6, speed=1.2)], RATE_HZ)
        self.baselines.take_stretch(StretchReport(monitor, alarm_id, stretch, True))
        return alarm_id

    def normal(self, **fields):
        return self.baselines.carry_out(AddNormal(by="Kim", **fields))["event"]


def test_an_active_alarm_goes_before_a_later_one_that_has_ended(tmp_path):
    service = Service(tmp_path)
    active = service.alarm("a", is_active=True)
    ended = service.alarm("b", is_active=False)
    assert (service.normal(), service.normal(monitor="b")) == (active, ended)


@pytest.mark.parametrize(("label", "is_active"), [("chatter", True), ("unusual", False)])
def test_an_answer_to_the_models_alarm_does_not_add_an_older_one(tmp_path, label, is_active):
    service = Service(tmp_path)
    older = service.alarm("a", is_active=False)
    service.alarm("a", is_active, models_label=label)
    with pytest.raises(InputError, match="the model raised that alarm"):
        service.normal()
    assert service.baselines.current["a"].additions == []
    assert service.normal(event=older) == older
