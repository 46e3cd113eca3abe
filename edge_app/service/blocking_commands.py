"""Commands whose sender waits for the reply, as on the console and the control socket."""

from concurrent import futures

from edge_app.core.commands import Command
from edge_app.core.payloads import Reply
from edge_app.ipc.commands import refusal
from edge_app.service.command_intake import CommandIntake, RefusedError
from edge_app.service.command_router import CommandRouter

_REPLY_S = 5.0


class BlockingCommands:
    """Checks and routes a command, and waits. It is for any thread but the service's loop, which gives the reply."""

    def __init__(self, intake: CommandIntake, router: CommandRouter) -> None:
        self._intake = intake
        self._router = router

    def carry_out(self, message: bytes) -> Reply:
        try:
            command = self._intake.check(message)
        except RefusedError as error:
            return error.reply
        if not isinstance(command, Command):
            return refusal(None, "a signed command is taken only over MQTT")
        try:
            return self._router.submit(command).result(_REPLY_S)
        except futures.TimeoutError:
            return refusal(command.id, "the device does not answer")
