"""Reading device.toml, and how its mistakes are told."""

import re
from pathlib import Path

import pytest

from edge_app.config.device import load_config
from hw.errors import InputError

CONFIG = """
device = "cart-07"
state_dir = "state"
trusted_keys = ["/etc/edgewarden/release.pub"]

[[monitor]]
name = "scalpel"
source = "file:cut.wav"
alarm_pin = "GPIO17"

[gpio]
fault_pin = "GPIO27"

[mqtt]
url = "mqtts://broker.example"
"""


def test_paths_start_from_the_file_and_windows_text_reads(tmp_path):
    (tmp_path / "device.toml").write_text(CONFIG, encoding="utf-8-sig", newline="\r\n")
    config = load_config(tmp_path / "device.toml")
    assert config.state_dir == tmp_path / "state"
    assert config.trusted_keys == [Path("/etc/edgewarden/release.pub")]
    assert config.monitor[0].source.file == tmp_path / "cut.wav"
    assert config.mqtt.address == ("broker.example", 8883)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("alarm_pin", "alram_pin", "unknown key 'monitor.1.alram_pin'; did you mean 'alarm_pin'?"),
        ("state_dir", "State-Dir", "did you mean 'state_dir'?"),
        ("[[monitor]]", "[[monitors]]", "did you mean 'monitor'?"),
        ("url =", "colour =", "the keys here are url, allow_plaintext"),
        ('device = "cart-07"', "", "device: missing"),
        ('"cart-07"', '"cart/#"', "is not a name"),
        ('"scalpel"', '".."', "is not a name"),
        ('"GPIO27"', '"GPIO17"', "the pin 'GPIO17' is used twice"),
        ("[gpio]", '[gpio]\ndriver = "pigpio"', "'gpiod', 'rpi', 'jetson' or 'none'"),
        ("mqtts://", "mqtt://", "allow_plaintext"),
        ("mqtts://", "mqtts://me:secret@", "password_file"),
        ("broker.example", "broker.example:port", "mqtt"),
        ("file:cut.wav", "cut.wav", "alsa:NAME or file:PATH"),
        ('"state"', "state", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, cause):
    (tmp_path / "device.toml").write_text(CONFIG.replace(old, new))
    with pytest.raises(InputError, match=rf"device\.toml: .*{re.escape(cause)}") as refused:
        load_config(tmp_path / "device.toml")
    assert "secret" not in str(refused.value)


def test_the_conveyor_manuals_monitor_loads(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "applications" / "conveyor.md").read_text()
    (tmp_path / "device.toml").write_text(
        CONFIG.replace("GPIO17", "GPIO4") + manual.split("```toml\n")[1].split("```")[0]
    )
    assert load_config(tmp_path / "device.toml").monitor[1].oversize_mm == 300


def test_the_manuals_example_loads(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "operating" / "device.md").read_text()
    (tmp_path / "device.toml").write_text(manual.split("```toml\n")[1].split("```")[0])
    assert load_config(tmp_path / "device.toml").device == "cart-07"
