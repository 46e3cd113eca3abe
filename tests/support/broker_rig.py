"""A real device with a fake board, watched and commanded through a real broker."""

import json
import socket
import subprocess
from contextlib import contextmanager

from edgewarden.demo.broker import HOST, free_port
from tests.support.fake_board import FakeBoard
from tests.support.mosquitto import mosquitto_program
from tests.support.processes import background, edgewarden, wait_for
from tests.support.schemas import checked
from training.scalpel.simulator import RATE_HZ


class BrokerRig:
    """A device's folder, with a broker and a subscriber on demand."""

    def __init__(self, folder, scalpel_model):
        self.folder = folder
        self.scalpel_model = scalpel_model
        self.port = free_port()
        self.config = folder / "device.toml"
        # Otherwise a busy machine could make a model fail its probation.
        self.board = FakeBoard(folder, has_priority=True)

    def configure(self, source="alsa:mic", mqtt=None, monitors=None, names="cut", gpio="", probation_s=600):
        pins = 'alarm_pin="GPIO17", label_pins={too_fast="GPIO6", too_slow="GPIO5"}'
        monitors = monitors or f'{{name="cut", source="{source}", {pins}}}'
        mqtt = mqtt or f'url = "mqtt://{HOST}:{self.port}"'
        self.config.write_text(
            f'device = "cart"\nstate_dir = "{"deep/" * 25}state"\ntrusted_keys = ["{self.scalpel_model.public_key}"]\n'
            f"allow_simulated = true\nprobation_s = {probation_s}\nmonitor = [{monitors}]\n"
            f'[gpio]\ndriver = "rpi"\nfault_pin = "GPIO27"\nheartbeat_pin = "GPIO22"\n{gpio}\n[mqtt]\n{mqtt}\n'
        )
        edgewarden("flash", self.scalpel_model.model, "--config", self.config, "--monitor", names)

    @contextmanager
    def broker(self, more_config=""):
        (self.folder / "mosquitto.conf").write_text(
            f"user root\nlistener {self.port} {HOST}\nallow_anonymous true\n{more_config}"
        )
        log = self.folder / "mqtt.log"

        def listening():
            with socket.socket() as probe:
                return probe.connect_ex((HOST, self.port)) == 0

        with background(mosquitto_program(), "-c", self.folder / "mosquitto.conf") as broker, log.open("w") as output:
            wait_for(listening)
            address = ("-h", HOST, "-p", str(self.port))
            subprocess.run(["mosquitto_pub", *address, "-t", "ready", "-r", "-m", "1"], check=True)
            with background("mosquitto_sub", *address, "-t", "#", "-q", "1", "-F", "%t %q %p", stdout=output):
                wait_for(log.read_text)
                yield broker

    def messages(self, topic, qos="01"):
        rows = [line.split(" ", 2) for line in (self.folder / "mqtt.log").read_text().split("\n")[:-1]]
        ours = [payload for name, level, payload in rows if name == f"edgewarden/cart/{topic}" and level in qos]
        return [checked(topic, json.loads(payload)) for payload in ours]

    def events(self):
        lines = (self.folder / "events.jsonl").read_text().split("\n")[:-1]
        return [checked("event", json.loads(line)) for line in lines]

    def command(self, **fields):
        address = ("-h", HOST, "-p", str(self.port), "-t", "edgewarden/cart/command", "-q", "1")
        subprocess.run(["mosquitto_pub", *address, "-m", json.dumps(checked("command", fields))], check=True)

    def levels(self, pin):
        return [level for _, level in self.board.levels(pin)]

    def play(self, sound):
        self.board.play(sound, RATE_HZ, 256)

    def device(self):
        return self.board.device(self.config)
