"""What each command does to the monitors that it names."""

from collections.abc import Sequence

from edge_app.core.events import Payload
from edge_app.ipc.commands import Command, refusal
from edge_app.realtime.live_monitor import LiveMonitor
from hw.errors import InputError


def carry_out(command: Command, live_monitors: Sequence[LiveMonitor], now_s: float) -> Payload:
    """Returns the reply."""
    try:
        return {"id": command.id, "ok": True, **_obey(command, live_monitors, now_s)}
    except InputError as error:
        return refusal(command.id, str(error))


def _obey(command: Command, live_monitors: Sequence[LiveMonitor], now_s: float) -> Payload:
    by, seconds = command.by, command.seconds or 0.0
    match command.command:
        case "suppress" | "resume":
            granted_s = {}
            for each in live_monitors:
                suppressed_s, events = each.monitor.suppress(seconds, by, now_s)
                granted_s[each.config.name] = round(suppressed_s, 1)
                each.tell(events)
            if seconds and not any(granted_s.values()):
                raise InputError("no time is left of these monitors' suppress_limit_s")
            return {"seconds": granted_s}
        case "shelve":
            granted_s = {each.config.name: min(seconds, each.config.shelve_limit_s) for each in live_monitors}
            if not any(granted_s.values()):
                raise InputError("these monitors' shelve_limit_s is 0")
            for each in live_monitors:
                if shelved_s := granted_s[each.config.name]:
                    each.tell(each.monitor.shelve(shelved_s, by, now_s))
            return {"seconds": granted_s}
        case "ack":
            live_monitors = [each for each in live_monitors if each.acknowledge(by)]
        case "unshelve":
            for each in live_monitors:
                each.tell(each.monitor.unshelve(by))
        case "reset":
            for each in live_monitors:
                each.end_plate()
                each.tell(each.monitor.reset_alarm(by, now_s))
        case "standby" | "running":
            for each in live_monitors:
                each.tell(each.monitor.set_standby(command.command == "standby", by))
        case "start_row" | "end_row" as mark:
            if not (live_monitors := [each for each in live_monitors if each.takes_marks]):
                raise InputError("none of these monitors reads a probe on a serial port")
            if mark == "end_row" and not any(each.monitor.outputs.instrument for each in live_monitors):
                raise InputError("no row has been started")
            for each in live_monitors:
                each.mark(mark, command.plate, command.row)
    return {"monitors": [each.config.name for each in live_monitors]}
