"""Carries out signed commands in the order of their sequence numbers, on a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from edge_app.config.device import DeviceConfig
from edge_app.config.monitor import MonitorConfig
from edge_app.core.applications import plugin_named
from edge_app.core.payloads import Reply
from edge_app.ipc.commands import refusal
from edge_app.service.outputs.mqtt.chunks import download
from edge_app.service.outputs.mqtt.publisher import Publisher
from edge_app.service.updates.reports import CommandProgress, UpdatePayload
from edge_app.service.updates.updater import Updater
from firmware import keys
from firmware.signed import SequenceStore, SignedCommand
from hw.errors import InputError

_MAX_WAITING = 64
_REPORTED = 8
_GATHER_S = 0.5  # a broker hands over retained messages in any order
log = logging.getLogger(__name__)


class _Received(NamedTuple):
    command: SignedCommand
    topic: str


class SignedCommands:
    """Flashes, rolls back and rotates keys, as commands from the broker ask."""

    def __init__(self, config: DeviceConfig, updater: Updater) -> None:
        self._config = config
        self._updater = updater
        self._sequence_store = SequenceStore(config.state_dir)
        self._keyring = config.keyring()
        self._changed = threading.Condition()
        self._waiting: list[_Received] = []
        self._progress: dict[int, CommandProgress] = {}
        self._done = self._sequence_store.last  # lags the store until the command's effect shows too

    def start(self, publisher: Publisher) -> None:
        threading.Thread(target=self._work, args=(publisher,), name="signed-commands", daemon=True).start()

    def receive(self, command: SignedCommand, topic: str, is_retained: bool) -> None:
        """Raises InputError for one that can be refused without checking its signature."""
        if command.signature is None:
            raise InputError(f"{command.command} must be signed; send it with `edgewarden {command.command} --broker`")
        if command.device != self._config.device:
            raise InputError(f"this command is for device '{command.device}'")
        with self._changed:
            if command.sequence <= self._sequence_store.last:
                if is_retained:  # as it comes with every reconnect
                    return
                raise InputError("this command, or a later one, has been dealt with already")
            if len(self._waiting) >= _MAX_WAITING:
                raise InputError("too many commands wait already")
            if (command, topic) not in self._waiting:
                self._waiting.append(_Received(command, topic))
                self._changed.notify()

    def report(self) -> UpdatePayload:
        with self._changed:
            done = self._done
            commands = list(self._progress.values())
        return {
            "sequence": done,
            "commands": commands,
            "keys": [keys.fingerprint(key) for key in self._keyring.current],
            "monitors": {name: manager.report() for name, manager in self._updater.managers.items()},
        }

    def _work(self, publisher: Publisher) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
            time.sleep(_GATHER_S)
            while self._waiting:
                with self._changed:
                    received = min(self._waiting, key=lambda each: each.command.sequence)
                if received.command.sequence > self._sequence_store.last:
                    publisher.reply(self._deal_with(received, publisher))
                with self._changed:
                    self._waiting.remove(received)

    def _deal_with(self, received: _Received, publisher: Publisher) -> Reply:
        command = received.command
        try:
            self._keyring.check_intact()
            if not command.signer(self._keyring.current):
                raise InputError("the command is not signed by a key that this device trusts")
            try:
                self._carry_out(received, publisher)
            finally:  # not before, so that an update goes on after a power cut
                self._sequence_store.enter(command.sequence)
        except Exception as error:  # this thread is the only way to mend the device from afar
            log.warning("Refused a %s command: %s", command.command, error)
            self._note({"sequence": command.sequence, "stage": "refused", "error": str(error)})
            return refusal(str(command.sequence), str(error))
        self._note({"sequence": command.sequence, "stage": "done"})
        return {"id": str(command.sequence), "ok": True}

    def _carry_out(self, received: _Received, publisher: Publisher) -> None:
        command = received.command
        if command.command == "rotate":
            self._keyring.rotate(command)
        elif command.command == "rollback":
            self._sequence_store.enter(command.sequence)  # twice would go back twice
            self._updater.roll_back(self._config.match_monitors(command.monitor), command.model)
        else:
            monitors = self._monitors_for(command)
            data = download(publisher, command.sha256 or "", command.size_bytes or 0, self._follower(received))
            self._note({"sequence": command.sequence, "stage": "testing"})
            self._updater.flash(data, "the bundle", monitors, downgrade=command.downgrade)

    def _monitors_for(self, command: SignedCommand) -> list[MonitorConfig]:
        managers = self._updater.managers
        named = self._config.match_monitors(command.monitor)
        if monitors := [each for each in named if managers[each.name].application == command.application]:
            return monitors
        is_suited = plugin_named(command.application or "").can_record
        if monitors := [each for each in named if not managers[each.name].application and is_suited(each.source)]:
            return monitors  # their first model
        raise InputError(f"no monitor '{command.monitor}' runs {command.application} here")

    def _follower(self, received: _Received) -> Callable[[float], bool]:
        def is_wanted(share: float) -> bool:
            self._note({"sequence": received.command.sequence, "stage": "receiving", "share": round(share, 2)})
            with self._changed:
                rivals = [command for command, topic in self._waiting if topic == received.topic]
            later = (command for command in rivals if command.sequence > received.command.sequence)
            return not any(command.signer(self._keyring.current) for command in later)

        return is_wanted

    def _note(self, progress: CommandProgress) -> None:
        with self._changed:
            self._progress[progress["sequence"]] = progress
            if len(self._progress) > _REPORTED:
                del self._progress[next(iter(self._progress))]
            self._done = self._sequence_store.last
