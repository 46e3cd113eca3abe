"""The `rpi` driver on real RPi.GPIO, on an emulated Raspberry Pi 3 whose registers are read from outside."""

import json
import shutil
import socket
import subprocess

from tests.support.paths import ROOT
from tests.support.qemu import BUILT

FUNCTIONS = 0x3F200000
LEVELS = 0x3F200034
INPUT = 0
OUTPUT = 1
# RPi.GPIO looks for the lines that Raspberry Pi's own kernel adds to cpuinfo.
INIT = """#!/bin/busybox sh
/bin/busybox mkdir -p /proc /dev /sys
/bin/busybox mount -t proc proc /proc
/bin/busybox mount -t devtmpfs dev /dev
/bin/busybox mount -t sysfs sys /sys
/bin/busybox printf 'Hardware\\t: BCM2835\\nRevision\\t: a02082\\n' > /cpuinfo
/bin/busybox mount --bind /cpuinfo /proc/cpuinfo
/usr/bin/python3 -u /steps.py
"""
STEPS = """
import time
from hw.gpio import open_inputs, open_pins
def step(name):  # the emulated console takes no input, so the guest cannot wait for an answer
    print("step:", name)
    time.sleep(5)
pins, inputs = open_pins("rpi", {"GPIO17": False, "GPIO27": True}), open_inputs("rpi", ["GPIO23"])
step(f"claimed, reading {inputs.read('GPIO23')}")
pins.write("GPIO17", True)
pins.write("GPIO27", False)
step("written")
pins.write("GPIO27", True)
pins.close()
step("closed")
"""


def test_the_rpi_driver_sets_the_bcm2835s_registers(tmp_path):
    shutil.copytree(ROOT / "hw", (root := tmp_path / "root") / "hw")
    (root / "steps.py").write_text(STEPS)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    ours = subprocess.run("find . | cpio --quiet -o -H newc", shell=True, cwd=root, capture_output=True, check=True)
    (tmp_path / "initrd").write_bytes((BUILT / "pi.cpio").read_bytes() + ours.stdout)
    control, theirs = socket.socketpair()
    kernel = ["-kernel", BUILT / "pi.kernel", "-dtb", BUILT / "pi.dtb", "-initrd", tmp_path / "initrd"]
    machine = ["-M", "raspi3b", "-display", "none", "-no-reboot", "-serial", "null", "-serial", "stdio"]
    monitor = ["-chardev", f"socket,id=qmp,fd={theirs.fileno()}", "-mon", "qmp,mode=control"]
    options = ["-append", "console=ttyS1,115200 quiet panic=-1 iomem=relaxed"]
    command = ["qemu-system-aarch64", *machine, *kernel, *monitor, *options]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True, "errors": "replace"}
    with (
        control,
        theirs,
        control.makefile("rw") as qmp,
        subprocess.Popen(command, pass_fds=[theirs.fileno()], **pipes) as pi,
    ):

        def ask(name, **arguments):
            print(json.dumps({"execute": name, "arguments": arguments}), file=qmp, flush=True)
            return next(answer["return"] for answer in map(json.loads, qmp) if "return" in answer)

        def register(address):
            return int(ask("human-monitor-command", **{"command-line": f"xp /1wx {address:#x}"}).split()[-1], 16)

        try:
            ask("qmp_capabilities")
            seen = []
            for line in pi.stdout:
                print(line, end="")
                if "step: " in line:
                    functions = [register(FUNCTIONS + pin // 10 * 4) >> pin % 10 * 3 & 7 for pin in (17, 27, 23)]
                    assert functions == [OUTPUT, OUTPUT, INPUT]
                    seen.append(
                        (line.partition("step: ")[2].strip(), *(register(LEVELS) >> pin & 1 for pin in (17, 27)))
                    )
                if len(seen) == 3 or "Kernel panic" in line:
                    break
        finally:
            pi.kill()
    assert seen == [("claimed, reading False", 0, 1), ("written", 1, 0), ("closed", 1, 1)]
