"""Fixtures for the unit tests, and the guards that keep them quick: none may train a model or load TensorFlow."""

import sys

import pytest

from edge_app.realtime import live_monitor
from tests.support.live_rig import LiveRig, ManualClock
from tests.support.toy_machine import Machine, tone
from tests.support.trained_models import TRAINED_MODELS


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Runs before any fixture, so nothing has been trained when it fails."""
    models = TRAINED_MODELS.intersection(item.fixturenames)
    if models:
        pytest.fail(f"a test that needs {min(models)} belongs in tests/system", pytrace=False)


@pytest.fixture(scope="session", autouse=True)
def without_tensorflow(request):
    """System tests load TensorFlow as they are collected, so only a run of unit tests alone can tell."""
    yield
    if all(item.nodeid.startswith("tests/unit/") for item in request.session.items):
        assert "tensorflow" not in sys.modules, "a test that imports TensorFlow belongs in tests/system"


@pytest.fixture
def live_rig(monkeypatch):
    """Makes rigs that share one clock. Each has heard two seconds of normal work, which its log leaves out."""
    clock = ManualClock()
    monkeypatch.setattr(live_monitor, "time", clock)

    def make(*arguments, **settings):
        rig = LiveRig(clock, *arguments, **settings)
        if rig.monitor.pipeline:
            rig.play("work", 2)
        rig.log.clear()
        return rig

    return make


@pytest.fixture
def machine():
    return Machine(1)


@pytest.fixture
def whine(machine):
    return lambda seconds: machine.work(seconds) + tone(1300, seconds, -6)
