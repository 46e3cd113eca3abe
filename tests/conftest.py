"""Fixtures and settings for every test."""

import sys

import numpy as np
import pytest
from hypothesis import settings

from edgewarden import cli
from firmware.bundle import read_bundle
from training.scalpel import simulator

pytest_plugins = ["tests.support.trained_models"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def bundle(scalpel_model):
    return read_bundle(scalpel_model.model)


@pytest.fixture(scope="session")
def cut():
    """Three and a half seconds on an unseen blade, too fast from 1.5 s to 2 s."""
    return simulator.record(np.random.default_rng(11), [("stable", 1.5), ("too_fast", 0.5), ("stable", 1.5)])[0]


def exit_status_of(arguments, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["edgewarden", *map(str, arguments)])
    with pytest.raises(SystemExit) as stopped:
        cli.main()
    return stopped.value.code


@pytest.fixture
def refusal(monkeypatch, capsys):
    """Run a command that must fail, and return its one line."""

    def run(*arguments):
        status = exit_status_of(arguments, monkeypatch)
        assert isinstance(status, str)
        assert "\n" not in status
        assert capsys.readouterr().out == ""
        return status

    return run


@pytest.fixture
def output_of(monkeypatch, capsys):
    """Run a command that must succeed in this process, and return what it printed."""

    def run(*arguments):
        status = exit_status_of(arguments, monkeypatch)
        assert not status
        return capsys.readouterr().out

    return run
