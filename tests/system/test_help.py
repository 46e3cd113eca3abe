"""What `--help` shows, and that it needs nothing from the `train` extra."""

import re
import subprocess
import sys

from edgewarden.commands.registry import COMMANDS, GROUPS


def shown(*arguments, missing=("tensorflow", "keras")):
    program = f"import sys; sys.modules.update(dict.fromkeys({missing})); from edgewarden.cli import main; main()"
    return subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True, check=True
    ).stdout


def test_the_commands_come_in_groups_with_an_example_each():
    text = shown("--help", missing=("tensorflow", "scipy", "matplotlib"))
    assert re.findall(r"\$ edgewarden (\w+)", text) == list(COMMANDS)
    assert all(f"{title}:" in text for title in GROUPS)
    assert shown().strip() == text.strip()


def test_a_mistyped_command_is_refused_with_the_right_one(refusal):
    assert "replay" in refusal("replai")


def test_train_lists_the_keys_of_each_application_or_of_the_one_named():
    titles = re.findall(r"Keys of --set for (\w+)", shown("train", "--help"))
    assert {"scalpel", "boiler", "conveyor", "rivets"} <= set(titles)
    text = shown("train", "scalpel", "--help")
    assert re.findall(r"Keys of --set for (\w+)", text) == ["scalpel"]
    assert re.search(r"epochs=24 +The most epochs", text)
    assert "edgewarden train scalpel recordings" in text


def test_train_has_help_on_a_device_too():
    assert "with its `train` extra to see the keys" in shown("train", "--help", missing=("scipy", "tqdm"))
