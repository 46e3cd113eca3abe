"""What a board offers, whatever its device.toml says."""

import grp
import os
import platform
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from edge_app.core.inference import RUNTIME
from edge_app.doctor.finding import Finding
from edge_app.system.clock import is_synchronized
from hw import survey
from hw.errors import InputError

_DEVICES = ("snd/pcmC*c", "video*", "gpiochip*", "gpiomem*", "ttyUSB*", "ttyACM*")
_LISTED_LINES = 40


def check_board() -> Iterator[Finding]:
    software = f"Edgewarden {version('edgewarden')}, {RUNTIME} {version(RUNTIME)}, Python {platform.python_version()}"
    yield Finding("runtime", "ok", f"{software}, {platform.machine()}")
    yield from _permissions()
    for subject, look in (("sound", _cards), ("camera", _cameras), ("gpio", _chips)):
        try:
            yield from (Finding(subject, "ok", text) for text in list(look()) or ["none found"])
        except ModuleNotFoundError as error:
            yield Finding(subject, "warning", f"{error.name} is not installed; install the `device` extra")
        except (InputError, OSError) as error:
            yield Finding(subject, "warning", str(error))
    if is_synchronized():
        yield Finding("clock", "ok", "synchronized")
    else:
        remedy = "run `timedatectl set-ntp true`, and name the plant's time server in /etc/systemd/timesyncd.conf"
        yield Finding("clock", "warning", f"not synchronized, so events have time_trusted false; {remedy}")


def _permissions() -> Iterator[Finding]:
    barred: dict[int, list[str]] = {}
    for path in (path for pattern in _DEVICES for path in sorted(Path("/dev").glob(pattern))):
        if not os.access(path, os.R_OK | os.W_OK):
            barred.setdefault(path.stat().st_gid, []).append(str(path))
    names = {group.gr_gid: group.gr_name for group in grp.getgrall()}
    for group, paths in barred.items():
        remedy = f"join the group {names.get(group, group)}" if group else "give it a group with a udev rule"
        yield Finding("permissions", "warning", f"this user cannot open {', '.join(paths)}; to use it, {remedy}")


def _cards() -> Iterator[str]:
    for card in survey.sound_cards():
        yield f"alsa:{card.name}: {card.offer}"


def _cameras() -> Iterator[str]:
    for path, name in survey.cameras().items():
        yield f"v4l2:{path}: {name}"


def _chips() -> Iterator[str]:
    for chip, lines in survey.gpio_lines().items():
        more = f" and {len(lines) - _LISTED_LINES} more" if len(lines) > _LISTED_LINES else ""
        yield f"{chip}: {' '.join(list(lines)[:_LISTED_LINES]) or 'no named lines'}{more}"
