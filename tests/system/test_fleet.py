"""`flash`, `rollback` and `rotate` through a real Mosquitto."""

import shutil
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
import soundfile

from edge_app.config.broker import Broker
from edge_app.config.device import load_config
from edgewarden.demo.broker import HOST
from edgewarden.remote.session import Session
from firmware import keys
from firmware.bundle import read_bundle
from firmware.signed import SignedCommand
from tests.support.broker_rig import BrokerRig
from tests.support.documented_broker import documented_broker
from tests.support.model_variants import false_alarming, release
from tests.support.mosquitto import Mosquitto
from tests.support.processes import edgewarden, wait_for
from tests.support.schemas import checked
from tests.support.simulated_fleet import BadCable, make_device, running
from training.scalpel.simulator import RATE_HZ

BRIEFLY = ("--wait", 0.2)  # long enough to switch, and not to pass a probation


def model_of(config_path):
    config = load_config(config_path)
    return config.slots(config.monitor[0]).load().bundle.manifest.model_version


def failure(*arguments):
    done = subprocess.run([sys.executable, "-m", "edgewarden", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 1, done.stdout
    return done.stdout + done.stderr


def retained(url, topic):
    with closing(Session(Broker(url=url), [topic])) as session:
        return {"/".join(message.levels): message.payload for message in session.messages(0.5)}


@pytest.fixture
def broker(tmp_path):
    with closing(Mosquitto(tmp_path)) as started:
        yield started


def test_a_bad_model_stops_at_the_first_and_a_good_one_reaches_all(tmp_path, broker, scalpel_model, bundle):
    old, good = (release(bundle, scalpel_model.key, tmp_path / f"{version}.ewb", version) for version in "13")
    fleet = ("--broker", broker.url, "--key", scalpel_model.key, "--all", "--wait", "3")
    with closing(BadCable(broker.port, good.stat().st_size // 3)) as cable:
        *present, late = configs = [
            make_device(tmp_path / name, read_bundle(old), scalpel_model.public_key, port, probation_s=15)
            for name, port in zip("abcde", [broker.port] * 3 + [cable.port, broker.port], strict=True)
        ]
        with running(present):
            with running([late]):
                wait_for(lambda: len(retained(broker.url, "edgewarden/+/update")) == 5)
            said = failure(
                "flash", false_alarming(bundle, scalpel_model.key, tmp_path / "2.ewb", "2"), *fleet, "--first", "2"
            )
            assert "far worse with it: in alarm for" in said
            assert sorted(map(model_of, configs)) == list("11122")
            edgewarden("rollback", "--from", "2", *fleet)
            assert set(map(model_of, configs)) == {"1"}
            assert "e: offline" in edgewarden("flash", good, *fleet, "--first", "1")
            assert list(map(model_of, configs)) == list("33331")
            assert cable.breaks >= 2
            assert cable.carried_bytes < 1.3 * good.stat().st_size
            for topic, payload in retained(broker.url, "edgewarden/#").items():
                checked("signed" if "/signed/" in topic else topic, payload)
        with running([late]):
            wait_for(lambda: model_of(late) == "3")
            wait_for(lambda: retained(broker.url, "edgewarden/e/update")["e/update"]["commands"][-1]["stage"] == "done")
            edgewarden("flash", good, *fleet[:4], "--device", "e")
    assert retained(broker.url, "edgewarden-bundles/+/size") == retained(broker.url, "edgewarden/+/command/#") == {}


def test_a_command_works_once_for_its_device_and_with_a_trusted_key(tmp_path, broker, scalpel_model, bundle):
    one, two = (release(bundle, scalpel_model.key, tmp_path / f"{version}.ewb", version) for version in ("9", "10"))
    config = make_device(tmp_path / "cart", read_bundle(two), scalpel_model.public_key, broker.port, probation_s=600)
    key = keys.load_private(scalpel_model.key)
    (stranger, _) = keys.generate(tmp_path / "stranger")
    back = SignedCommand(command="rollback", device="cart", sequence=4_000_000_000_000)

    def reply_to(command):
        with closing(Session(Broker(url=broker.url), ["edgewarden/cart/reply"])) as session:
            topic = ("-t", "edgewarden/cart/command")
            subprocess.run(
                ["mosquitto_pub", "-h", HOST, "-p", str(broker.port), *topic, "-m", command.pack()], check=True
            )
            return checked("reply", next(session.messages(30)).payload).get("error")

    fleet = ("--broker", broker.url, "--key", scalpel_model.key, "--device", "cart")
    with running([config]):
        wait_for(lambda: retained(broker.url, "edgewarden/cart/update"))
        assert "add --downgrade" in failure("flash", one, *fleet)
        assert "1 of them still on probation" in failure("flash", one, *fleet, "--downgrade", *BRIEFLY)
        assert "must be signed" in reply_to(back)
        assert "not signed by a key" in reply_to(back.signed(keys.load_private(stranger)))
        assert "for device 'other'" in reply_to(back.model_copy(update={"device": "other"}).signed(key))
        assert model_of(config) == "9"
        assert (reply_to(back.signed(key)), model_of(config)) == (None, "10")
        failure("flash", one, *fleet, "--downgrade", "--wait", 0)
        wait_for(lambda: model_of(config) == "9")  # although the last sequence number lies in the future
    with running([config]):
        wait_for(lambda: retained(broker.url, "edgewarden/cart/status")["cart/status"]["status"] == "online")
        assert "dealt with already" in reply_to(back.signed(key))


def test_a_device_that_was_away_gets_a_new_key_and_then_a_model_signed_with_it(tmp_path, scalpel_model, bundle, cut):
    """A real `edgewarden run`, under the documented access rules."""
    rig = BrokerRig(tmp_path, scalpel_model)
    (new_key, _) = keys.generate(tmp_path / "next")
    soundfile.write(tmp_path / "calm.wav", np.resize(cut[: RATE_HZ * 3 // 2], 90 * RATE_HZ), RATE_HZ)
    new = release(bundle, new_key, tmp_path / "new.ewb", "30000101")
    fleet = ("--broker", tmp_path / "engineer.toml", "--device", "cart", "--key")
    with documented_broker(tmp_path) as (port, _):
        login = 'ca_file = "ca.crt"\ncert_file = "cart.crt"\nkey_file = "cart.key"'
        rig.configure("file:calm.wav", f'url = "mqtts://{HOST}:{port}"\n{login}')
        assert "never seen it" in edgewarden("rotate", new_key, *fleet, scalpel_model.key)
        edgewarden("flash", new, *fleet, new_key)
        with rig.device():
            wait_for(lambda: [event for event in rig.events() if event["model"] == "30000101"])
            assert "not signed by a key" in failure("rollback", *fleet, scalpel_model.key)
            stale = shutil.copy(new, tmp_path / "stale.ewb")
            edgewarden("sign", stale, "--key", scalpel_model.key)
            assert "not signed by any" in failure("flash", stale, *fleet, new_key)
            assert "1 done" in edgewarden("rotate", new_key, *fleet, scalpel_model.key)
            assert "1 done" in edgewarden("rollback", *fleet, new_key)  # to a model that the retired key signed
    assert model_of(rig.config) == bundle.manifest.model_version


def test_mistakes_get_one_line(scalpel_model, refusal):
    key = ("--key", scalpel_model.key)
    assert "needs --broker" in refusal("flash", scalpel_model.model, *key, "--all")
    assert "either --device or --all" in refusal("flash", scalpel_model.model, *key, "--broker", "mqtt://localhost:1")
    assert "needs --broker, --key" in refusal("flash", scalpel_model.model, "--broker", "mqtt://localhost:1")
    assert "choose one" in refusal("flash", scalpel_model.model, "--all", "--config", "device.toml")
    assert "needs --from" in refusal("rollback", *key, "--all")
