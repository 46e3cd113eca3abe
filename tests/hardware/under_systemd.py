"""Runs inside the emulated PC, on the package's own Python, with systemd as process 1 and a read-only root."""

import os
import signal
import subprocess
import time
from pathlib import Path

from guest import ALARM, FAULT, Chip, Player, wait_for


def shell(script):
    done = subprocess.run(script, shell=True, capture_output=True, text=True)
    print(f"$ {script}\n{done.stdout}{done.stderr}")
    assert done.returncode == 0
    return done.stdout


def journal():
    time.sleep(1)  # it takes a whole process
    return subprocess.run(["journalctl", "-u", "edgewarden", "-o", "cat"], capture_output=True, text=True).stdout


def realtime_pid():
    service = shell("systemctl show --value -p MainPID edgewarden").strip()
    return int(Path(f"/proc/{service}/task/{service}/children").read_text())


def check():
    assert not os.access("/etc", os.W_OK)
    chip = Chip()
    shell("udevadm settle")
    player = Player("/srv")
    shell("edgewarden flash /srv/sound.ewb")
    checkup = shell("edgewarden doctor --pulse")
    for seen in ("CARD=Loopback,DEV=1: 48000 to 48000 Hz", "vivid", "its input is good", "lost at power-off"):
        assert seen in checkup
    assert "permissions" not in checkup

    shell("systemctl start edgewarden")
    wait_for("the active-low fault line says healthy", lambda: chip.is_high(FAULT))
    assert os.sched_getscheduler(realtime_pid()) == os.SCHED_RR
    assert "its input is good" in shell("edgewarden doctor")
    shell("edgewarden flash /srv/new.ewb")
    wait_for("the new model took over", lambda: "Now running model new" in journal())
    os.kill(realtime_pid(), signal.SIGSTOP)
    wait_for("the watchdog restarted it on the earlier model", lambda: "Model new is withdrawn" in journal())
    assert "Watchdog timeout" in journal()
    shell("mv /var/lib/edgewarden/monitors /var/lib/edgewarden/aside; systemctl restart edgewarden")
    wait_for("it says that it has no model, and stays", lambda: "Not yet monitoring" in journal())
    assert not chip.is_high(FAULT)
    shell("edgewarden flash /srv/sound.ewb")
    wait_for("a flash mended it", lambda: chip.is_high(FAULT))
    player.playing = "too_fast"
    wait_for("sound raised the alarm line", lambda: chip.is_high(ALARM))
    wait_for("its evidence was saved", lambda: list(Path("/var/lib/edgewarden/evidence").glob("*/*.png")))
    shell("systemctl stop edgewarden")
    assert shell("systemctl show --value -p Result edgewarden") == "success\n"
    assert "Traceback" not in journal()


try:
    check()
    print("all was seen")
finally:
    print(journal())
