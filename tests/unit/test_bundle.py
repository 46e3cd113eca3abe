"""A bundle's file: its signature, its limits, and damage to it."""

import io
import json
import tracemalloc
import warnings
import zipfile
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firmware import keys
from firmware.atomic import new_folder
from firmware.bundle import MAX_BYTES, MODEL, unpack
from firmware.errors import FirmwareError
from tests.support.tiny_bundle import KEY, OTHER_KEY, TRUSTED, UNSIGNED

SIGNED = UNSIGNED.signed(KEY)
PACKED = SIGNED.pack()


def test_a_signed_bundle_comes_back_whole():
    assert unpack(PACKED, "m.ewb", TRUSTED) == SIGNED


@pytest.mark.parametrize(
    ("bundle", "cause"),
    [
        (UNSIGNED, "not signed; run"),
        (SIGNED.signed(OTHER_KEY), "not signed by any"),
        (replace(SIGNED, manifest_bytes=SIGNED.manifest_bytes.replace(b"simulated", b"real")), "changed since"),
        (replace(SIGNED, members={**SIGNED.members, MODEL: b"other"}), "do not match"),
        (replace(SIGNED, members={**SIGNED.members, "extra": b""}), "do not match"),
        (replace(SIGNED, manifest_bytes=json.dumps({"format_version": 3}).encode()).signed(KEY), "upgrade"),
        (replace(SIGNED, manifest_bytes=b"[" * 100_000).signed(KEY), "not valid"),
    ],
)
def test_a_device_refuses(bundle, cause):
    with pytest.raises(FirmwareError, match=rf"m\.ewb: .*{cause}"):
        unpack(bundle.pack(), "m.ewb", TRUSTED)


@given(st.integers(0, len(PACKED) - 1), st.integers(1, 255), st.booleans())
def test_damage_is_refused_or_changes_nothing(place, flip, truncate):
    damaged = PACKED[:place] + (b"" if truncate else bytes([PACKED[place] ^ flip]) + PACKED[place + 1 :])
    with suppress(FirmwareError):
        assert unpack(damaged, "m.ewb", TRUSTED) == SIGNED


def test_a_bundle_that_unpacks_past_the_limit_is_refused():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(MODEL, bytes(MAX_BYTES + 1))
    with pytest.raises(FirmwareError, match="larger than"):
        unpack(packed.getvalue(), "m.ewb")


def test_keys_are_private_and_never_overwritten(tmp_path):
    private, public = keys.generate(tmp_path / "site.v2")
    assert (private.name, private.stat().st_mode & 0o777) == ("site.v2.key", 0o600)
    assert keys.load_private(private).public_key() == keys.load_public(public)
    with pytest.raises(FirmwareError, match="already exists"):
        keys.generate(tmp_path / "site.v2")
    with pytest.raises(FirmwareError, match="not an Ed25519 private key"):
        keys.load_private(public)


def test_a_folder_appears_whole_or_not_at_all(tmp_path):
    with pytest.raises(KeyboardInterrupt), new_folder(tmp_path / "out") as folder:
        (folder / "half").touch()
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []
    with new_folder(tmp_path / "out") as folder:
        (folder / "whole").touch()
    with pytest.raises(FirmwareError, match="already exists"), new_folder(tmp_path / "out"):
        pass
    assert (tmp_path / "out" / "whole").exists()


def zipped(members, compression=zipfile.ZIP_STORED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", compression) as archive, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of a repeated name
        for name, data in members:
            archive.writestr(name, data)
    return packed.getvalue()


WHOLE = [("manifest.json", SIGNED.manifest_bytes), ("manifest.sig", SIGNED.signature), *SIGNED.members.items()]


@pytest.mark.parametrize("name", ["../extra", "/etc/extra", "selftest/../../extra", "..\\extra", "C:extra", MODEL])
def test_a_member_with_a_path_or_a_twin_is_refused(name):
    with pytest.raises(FirmwareError, match="which no bundle has"):
        unpack(zipped([*WHOLE, (name, b"")]), "m.ewb", TRUSTED)


@pytest.mark.parametrize("bomb", ["members", "manifest", "liar", "unsigned", "bzip2"])
def test_a_zip_bomb_is_refused_in_little_memory(bomb):
    if bomb == "members":
        packed = zipped((str(index), b"") for index in range(30_000))
    else:
        member = {"manifest": "manifest.json"}.get(bomb, MODEL)
        members = {**dict(WHOLE), member: bytes(30 << 20), **({"manifest.sig": b""} if bomb == "unsigned" else {})}
        packed = zipped(members.items(), zipfile.ZIP_BZIP2 if bomb == "bzip2" else zipfile.ZIP_DEFLATED)
    if bomb == "liar":
        packed = packed.replace((30 << 20).to_bytes(4, "little"), (5).to_bytes(4, "little"))
    tracemalloc.start()
    with pytest.raises(FirmwareError):
        unpack(packed, "m.ewb", TRUSTED)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 1 << 20


@settings(max_examples=400)
@given(st.lists(st.tuples(st.integers(0, len(PACKED)), st.integers(0, 8), st.binary(max_size=8)), max_size=4))
def test_spliced_bytes_are_refused_or_change_nothing(splices):
    damaged = PACKED
    for place, cut, pasted in splices:
        damaged = damaged[:place] + pasted + damaged[place + cut :]
    with suppress(FirmwareError):
        assert unpack(damaged, "m.ewb", TRUSTED) == SIGNED
