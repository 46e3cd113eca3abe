"""What is plugged into this board. Looking claims no pin."""

import re
from pathlib import Path
from typing import NamedTuple

from hw.errors import InputError


class Card(NamedTuple):
    """A sound card that can capture."""

    name: str
    offer: str  # its rates and channels, or why they cannot be told


def sound_cards() -> list[Card]:
    """The cards that capture, by names that stay the same from boot to boot."""
    import alsaaudio

    cards = []
    for path in sorted(Path("/proc/asound").glob("card*/pcm*c")):
        name = f"hw:CARD={(path.parent / 'id').read_text().strip()},DEV={path.name[3:-1]}"
        try:
            pcm = alsaaudio.PCM(alsaaudio.PCM_CAPTURE, alsaaudio.PCM_NONBLOCK, device=name)
        except alsaaudio.ALSAAudioError as error:
            cards.append(Card(name, "in use" if "busy" in str(error) else str(error)))
            continue
        lowest_hz, highest_hz = pcm.getratebounds()
        channels = pcm.getchannels()
        pcm.close()
        cards.append(Card(name, f"{lowest_hz} to {highest_hz} Hz, up to {max(channels, default=0)} channels"))
    return cards


def cameras() -> dict[str, str]:
    """Each camera's name by its path. The path is the stable one where udev has made such."""
    stable_paths = {path.resolve().name: path for path in Path("/dev/v4l/by-id").glob("*")}
    return {
        str(stable_paths.get(folder.name, f"/dev/{folder.name}")): (folder / "name").read_text().strip()
        for folder in sorted(Path("/sys/class/video4linux").glob("video*"))
    }


def gpio_lines() -> dict[str, dict[str, str | None]]:
    """By chip, who holds each named line."""
    import gpiod

    chips = {}
    for path in sorted(Path("/dev").glob("gpiochip*")):
        try:
            with gpiod.Chip(str(path)) as chip:
                holders: dict[str, str | None] = {}
                for line in map(chip.get_line_info, range(chip.get_info().num_lines)):
                    if line.name and line.name != "-":
                        holder = line.consumer or "the kernel"
                        holders[line.name] = holder if line.used else None
                chips[path.name] = holders
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}; join the gpio group") from error
    return chips


def outputs_persist() -> bool:
    """Whether a line keeps its level after its process has died, as on Raspberry Pi kernels."""
    switches = Path("/sys/module").glob("pinctrl_*/parameters/persist_gpio_outputs")
    return any(path.read_text().strip() in ("Y", "1") for path in switches)


def is_in_memory(folder: Path) -> bool:
    """Whether the folder is held in RAM, as under the overlay with which a Pi makes its root read-only."""
    mounts = re.findall(r"^\S+ (\S+) (\S+) (\S+)", Path("/proc/self/mounts").read_text(), re.MULTILINE)
    _, kind, options = max(
        (mount for mount in reversed(mounts) if folder.resolve().is_relative_to(mount[0])),
        key=lambda mount: len(mount[0]),
        default=("", "", ""),
    )
    in_memory = [place for place, each, _ in mounts if each in ("tmpfs", "ramfs")]
    return kind in ("tmpfs", "ramfs") or any(f"upperdir={place}/" in options for place in in_memory)
