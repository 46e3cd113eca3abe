"""Keeps the unit tests quick: none may train a model or load TensorFlow."""

import sys

import pytest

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
