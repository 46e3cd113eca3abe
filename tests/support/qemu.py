"""Boots the emulated PC that `make test-hardware` builds."""

import subprocess

from tests.support.paths import ROOT

BUILT = ROOT / "build" / "hardware"


def boot(folder, option, skips_waits=True):
    """The guest's clock counts instructions, so it is the same machine however busy the host is.

    Skipping waits is quicker, but each read of a file then takes until the next timer, which a watchdog notices.
    """
    icount = f"shift=0,sleep={'off' if skips_waits else 'on'}"
    machine = ["-accel", "tcg", "-icount", icount, "-cpu", "Nehalem", "-m", "1024", "-nic", "none"]
    kernel = ["-kernel", BUILT / "pc.kernel", "-initrd", BUILT / "pc.cpio", "-no-reboot", "-nographic"]
    share = ["-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"]
    options = ["-append", f"console=ttyS0 quiet panic=-1 mitigations=off {option}"]
    with (folder / "console.log").open("w") as console:
        subprocess.run(
            ["qemu-system-x86_64", *machine, *kernel, *share, *options],
            stdin=subprocess.DEVNULL,
            stdout=console,
            check=True,
        )
    output = (folder / "console.log").read_text(errors="replace")
    print(output)
    return output
