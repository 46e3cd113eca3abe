"""A bundle with no real model in it, and fixed keys to sign it with."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from firmware.bundle import MODEL, SELFTEST_INPUTS, SELFTEST_SCORES, Bundle
from firmware.manifest import AlarmRule, Manifest

KEY, OTHER_KEY = (Ed25519PrivateKey.from_private_bytes(bytes([fill]) * 32) for fill in (1, 2))
TRUSTED = [KEY.public_key()]
MANIFEST = Manifest(
    model_version="1",
    application="scalpel",
    data="simulated",
    labels=["good", "bad"],
    normal=["good"],
    front_end={},
    hop_ms=5,
    alarm_rule=AlarmRule(alpha_q15=1, on_q15=2, off_q15=1, hold_ms=0),
)
UNSIGNED = Bundle.create("m.ewb", MANIFEST, {MODEL: b"model", SELFTEST_INPUTS: b"in", SELFTEST_SCORES: b"out"})
