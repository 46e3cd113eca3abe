"""The generated reference pages, and the descriptions that they and `--help` are made of."""

import shlex

import pytest
import typer
from pydantic import Field

from docs.generate.commands import parameters_of
from docs.generate.pages import PAGES
from edgewarden.commands.parser import app_for
from edgewarden.commands.registry import COMMANDS
from edgewarden.commands.text.keys import keys_of
from firmware.manifest import Record


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_page_is_what_the_code_gives(path):
    assert path.read_text(encoding="utf-8") == PAGES[path](), "run `make docs`"


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_every_key_and_option_has_a_description(path):
    assert [row for row in PAGES[path]().splitlines() if row.endswith("|  |")] == []


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_the_examples_parse(command):
    parser = typer.main.get_command(app_for([command.name])).commands[command.name]
    assert command.examples
    for example in command.examples:
        context = parser.make_context(command.name, shlex.split(example))
        assert set(context.params) == {parameter.name for parameter in parameters_of(command)}


def test_a_key_with_another_default_keeps_its_description():
    class Base(Record):
        epochs: int = Field(16, ge=1, description="The most epochs.")

    class Derived(Base):
        epochs: int = Field(24, ge=2, lt=100)

    (key,) = keys_of(Derived)
    assert (key.description, key.default) == ("The most epochs.", "24")
    assert key.values == "whole number, at least 2 and below 100"
