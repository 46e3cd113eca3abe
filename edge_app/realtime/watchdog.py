"""systemd's watchdog, as sd_notify(3) describes it."""

import os
import socket
from contextlib import suppress


def is_under_systemd() -> bool:
    return bool(os.environ.get("NOTIFY_SOCKET"))


def feed_watchdog(status: str | None = None) -> None:
    """Also tells a unit of Type=notify that the device is up. Does nothing outside systemd.

    `status` is a line for `systemctl status`, where it stays until another is given.
    """
    if address := os.environ.get("NOTIFY_SOCKET"):
        message = "READY=1\nWATCHDOG=1" if status is None else f"READY=1\nWATCHDOG=1\nSTATUS={status[:500]}"
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as channel:
            channel.sendto(message.encode(errors="replace"), "\0" + address[1:] if address.startswith("@") else address)
