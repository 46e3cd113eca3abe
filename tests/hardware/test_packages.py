"""The Debian packages, on a small Debian that has no Python, no compiler and no network."""

import re
import shutil
import subprocess

import pytest

from firmware.bundle import read_bundle
from tests.support.model_variants import release
from tests.support.other_builds import compare
from tests.support.paths import ROOT
from tests.support.qemu import boot

PACKAGED = ROOT / "build" / "packaged"
# What dpkg and the user tools keep of their own
BOOKKEEPING = re.compile(r"run/|var/(log|lib/dpkg|cache)/|etc/(passwd|group|g?shadow|sub[ug]id)-?$|etc/\.pwd\.lock")
CHECK_UNIT = """[Unit]
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
Type=oneshot
ExecStart=/usr/lib/edgewarden/bin/python3 -u /srv/under_systemd.py
StandardOutput=tty
StandardError=tty
"""


class System:
    def __init__(self, root):
        self.root = root
        subprocess.run(["cp", "-a", PACKAGED / "debian", root], check=True)
        (package,) = (ROOT / "dist").glob("edgewarden_*_amd64.deb")
        shutil.copy(package, root / "tmp/edgewarden.deb")

    def run(self, script, succeeds=True):
        command = ["unshare", "--net", "--pid", "--fork", f"--root={self.root}", "--mount-proc", "sh", "-ec", script]
        done = subprocess.run(command, capture_output=True, text=True, env={"PATH": "/usr/sbin:/usr/bin"})
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
        return done.stdout + done.stderr

    def files(self, below=""):
        return {str(path.relative_to(self.root)): path for path in (self.root / below).rglob("*")}


@pytest.fixture
def system(tmp_path):
    yield System(tmp_path / "root")
    shutil.rmtree(tmp_path / "root")


def test_the_package_installs_upgrades_and_purges(system, cutter):
    shutil.copytree(cutter, system.root / "srv/cutter")
    (system.root / "srv/cutter").chmod(0o755)
    before = set(system.files())
    system.run("dpkg -i /tmp/edgewarden.deb")
    assert {"audio", "video", "gpio", "dialout"} <= set(system.run("id -Gn edgewarden").split())
    unit = "/lib/systemd/system/edgewarden.service"
    assert system.run(f"systemd-analyze verify --recursive-errors=no {unit}") == ""
    print(system.run(f"systemd-analyze security --offline=true --threshold=35 {unit}").splitlines()[-1])
    assert "site.pub: No such file" in system.run("edgewarden doctor", succeeds=False)
    system.run("cp /srv/cutter/key.pub /etc/edgewarden/site.pub")
    system.run(
        'sed -i \'s|^source.*|source = "file:/srv/cutter/cuts/0.wav"|; s/= "gpiod/= "none/\' /etc/edgewarden/*.toml'
    )
    assert "ALARM" in system.run("edgewarden flash /srv/cutter/sound.ewb; edgewarden doctor; edgewarden run")
    assert system.run("find /var/lib/edgewarden ! -user edgewarden") == ""

    def stored():
        files = system.files("etc/edgewarden") | system.files("var/lib/edgewarden")
        return {name: path.read_bytes() for name, path in files.items() if path.is_file()}

    kept = stored()
    system.run(
        "cd /tmp; dpkg-deb -R edgewarden.deb next; sed -i 's/^Version:.*/&+next/' next/DEBIAN/control;"
        "echo '# new' >> next/usr/share/edgewarden/device.toml; dpkg-deb -Znone -b next; dpkg -i next.deb; rm -r next*"
    )
    assert "+next" in system.run("dpkg-query -W edgewarden")
    assert stored() == kept
    assert "ALARM" in system.run("edgewarden run")
    assert "warning" not in system.run("dpkg --purge edgewarden")
    assert [name for name in set(system.files()) ^ before if not BOOKKEEPING.match(name)] == []
    system.run("id edgewarden", succeeds=False)


def test_the_unit_runs_under_systemd_on_a_read_only_root(system, cutter, tmp_path):
    system.run("dpkg -i /tmp/edgewarden.deb; systemd-machine-id-setup; systemctl mask getty.target")
    srv = system.root / "srv"
    etc = system.root / "etc"
    for path in (*cutter.glob("*.*"), *(ROOT / "tests/hardware" / name for name in ("guest.py", "under_systemd.py"))):
        shutil.copy(path, srv)
    release(read_bundle(cutter / "sound.ewb"), cutter / "key.key", srv / "new.ewb", "new")
    shutil.copy(cutter / "key.pub", etc / "edgewarden/site.pub")
    text = (config := etc / "edgewarden/device.toml").read_text()
    config.write_text(
        text.replace("Device,DEV=0", "Loopback,DEV=1").replace("# allow_simulated = false", "allow_simulated = true")
    )
    owner = system.run("printf uid=%s,gid=%s $(id -u edgewarden) $(id -g edgewarden)")
    (etc / "fstab").write_text(f"state /var/lib/edgewarden tmpfs {owner},mode=0750\n")
    (etc / "systemd/system/check.service").write_text(CHECK_UNIT)
    assert "all was seen" in boot(
        tmp_path, f"system={system.root} systemd.unit=check.service systemd.show_status=0", skips_waits=False
    )


@pytest.mark.parametrize("other", ["on-arm", "old-runtime/bin/edgewarden"])
def test_other_builds_replay_the_same_events(other, cutter):
    found = compare(PACKAGED / other, cutter / "sound.ewb", cutter / "cuts" / "0.wav")
    assert (found["events"], found["same_events"]) == (2, True)
    assert found["most_apart"]["at_s"] <= 0.04


def test_every_compiled_module_of_the_arm_package_loads():
    root = PACKAGED / "arm"
    modules = "alsaaudio, bz2, cv2, gpiod, lzma, PIL.Image, simplejpeg, soundfile, sqlite3, ssl, uuid"
    command = [
        "qemu-aarch64",
        "-L",
        root,
        root / "usr/lib/edgewarden/bin/python3",
        "-IBc",
        f"import {modules}, RPi.GPIO",
    ]
    assert "only be run on a Raspberry Pi" in subprocess.run(command, capture_output=True, text=True).stderr
