"""Signed commands, their sequence numbers, and the rotation of keys."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_app.service.command_intake import CommandIntake, RefusedError
from firmware import keys
from firmware.keyring import Keyring
from firmware.signed import SequenceStore, SignedCommand
from tests.support.device_configs import DEVICE
from tests.support.schemas import checked
from tests.support.tiny_bundle import KEY, OTHER_KEY, TRUSTED

FIELDS = {"command": "flash", "device": "cart", "sequence": 7, "application": "scalpel", "sha256": "a" * 64}
FLASH = SignedCommand(**FIELDS, size_bytes=9).signed(KEY)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(["rollback", "ack", "*"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)


def accepted(message):
    """The signed commands that get past the parser and the signature. Anything else must get a reply."""
    try:
        command = CommandIntake(DEVICE, "a test").check(message)
    except RefusedError as error:
        assert checked("reply", json.loads(json.dumps(error.reply)))["error"]
        return []
    return [command] if isinstance(command, SignedCommand) and command.signer(TRUSTED) else []


def test_the_signature_is_made_as_the_schema_says():
    fields = checked("signed", json.loads(FLASH.pack()))
    signature = bytes.fromhex(fields.pop("signature"))
    TRUSTED[0].verify(
        signature, b"edgewarden command\n" + json.dumps(dict(sorted(fields.items()))).replace(" ", "").encode()
    )
    assert accepted(FLASH.pack()) == [FLASH]
    assert accepted(FLASH.signed(OTHER_KEY).pack()) == []


@settings(max_examples=400)
@given(st.sampled_from([*SignedCommand.model_fields, "id", "other"]), JSON)
def test_no_field_can_be_changed_or_added(name, value):
    assert accepted(json.dumps(json.loads(FLASH.pack()) | {name: value}).encode()) in ([], [FLASH])


@settings(max_examples=400)
@given(st.integers(0, len(FLASH.pack())), st.integers(0, 8), st.binary(max_size=8))
def test_no_bytes_can_be_changed(place, cut, pasted):
    assert accepted(FLASH.pack()[:place] + pasted + FLASH.pack()[place + cut :]) in ([], [FLASH])


def test_the_sequence_number_outlasts_a_restart(tmp_path):
    for sequence in (9, 10):
        SequenceStore(tmp_path).enter(sequence)
    assert (SequenceStore(tmp_path).last, len(list(tmp_path.glob("*/*")))) == (10, 1)


@pytest.mark.parametrize("tampering", [None, "forged", "damaged", "withdrawn"])
def test_keys_follow_only_a_chain_that_starts_in_the_config(tmp_path, tampering):
    paths = [keys.generate(tmp_path / name) for name in "abc"]
    a, b, c = (keys.load_private(private) for private, _ in paths)
    for sequence, (old, new) in enumerate([(a, b), (c if tampering == "forged" else b, c)], 9):
        raw = new.public_key().public_bytes_raw().hex()
        command = SignedCommand(command="rotate", device="cart", sequence=sequence, new_key=raw).signed(old)
        Keyring(tmp_path, [paths[0][1]]).rotate(command)
    if tampering == "damaged":
        max(tmp_path.glob("keys/*")).write_text("{")
    keyring = Keyring(tmp_path, [] if tampering == "withdrawn" else [paths[0][1]])
    expected = {None: [a, b, c], "withdrawn": []}.get(tampering, [a, b])
    assert [*keyring.retired, *keyring.current] == [key.public_key() for key in expected]
    assert (len(keyring.damaged), bool(keyring.current)) == (tampering == "damaged", tampering in (None, "forged"))
