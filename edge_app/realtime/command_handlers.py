"""What each command does to the monitors that it names."""

import uuid
from collections.abc import Sequence

from edge_app.core.commands import MonitorCommand, OwnCommand
from edge_app.core.dial import DEFAULT_DIAL, MAX_CONFIRM_MS
from edge_app.core.interfaces import check_dial
from edge_app.core.payloads import DialReport, Reply, ReplyFields
from edge_app.ipc import commands
from edge_app.realtime.live_monitor import LiveMonitor
from firmware.manifest import Q15_ONE
from hw.errors import InputError


def carry_out(command: MonitorCommand, targets: Sequence[LiveMonitor], now_s: float) -> Reply:
    try:
        return commands.acceptance(command.id, _apply(command, targets, now_s))
    except InputError as error:
        return commands.refusal(command.id, str(error))


def _apply(command: MonitorCommand, targets: Sequence[LiveMonitor], now_s: float) -> ReplyFields:
    match command:
        case commands.Suppress():
            return {"seconds": _suppress(targets, command.seconds, command.by, now_s)}
        case commands.Resume():
            return {"seconds": _suppress(targets, 0.0, command.by, now_s)}
        case commands.Shelve():
            return {"seconds": _shelve(targets, command.seconds, command.by, now_s)}
        case commands.Tune():
            _tune(targets, command)
            return {"dials": {live.config.name: _dial_report(live) for live in targets}}
        case commands.Learn():
            return _learn(targets, command, now_s)
        case commands.CancelLearning():
            targets = [live for live in targets if live.learner.left_s is not None]
            for live in targets:
                live.report([live.learner.cancel(command.by)])
        case commands.Acknowledge():
            targets = [live for live in targets if live.acknowledge(command.by)]
        case commands.Unshelve():
            for live in targets:
                live.report(live.monitor.unshelve(command.by))
        case commands.Reset():
            for live in targets:
                live.end_job()
                live.report(live.monitor.reset_alarm(command.by, now_s))
        case commands.EnterStandby() | commands.LeaveStandby():
            is_off = isinstance(command, commands.EnterStandby)
            for live in targets:
                live.report(live.monitor.set_standby(is_off, command.by))
        case OwnCommand():
            targets = _feed(command, targets)
        case _:
            raise InputError(f"no monitor takes the command '{command.command}'")
    return {"monitors": [live.config.name for live in targets]}


def _suppress(targets: Sequence[LiveMonitor], seconds: float, by: str, now_s: float) -> dict[str, float]:
    """Returns the seconds that each monitor has granted."""
    granted_s = {}
    for live in targets:
        suppressed_s, events = live.monitor.suppress(seconds, by, now_s)
        granted_s[live.config.name] = round(suppressed_s, 1)
        live.report(events)
    if seconds and not any(granted_s.values()):
        raise InputError("no time is left of these monitors' suppress_limit_s")
    return granted_s


def _shelve(targets: Sequence[LiveMonitor], seconds: float, by: str, now_s: float) -> dict[str, float]:
    """Returns the seconds that each monitor has granted."""
    granted_s = {live.config.name: min(seconds, live.config.shelve_limit_s) for live in targets}
    if not any(granted_s.values()):
        raise InputError("these monitors' shelve_limit_s is 0")
    for live in targets:
        if shelved_s := granted_s[live.config.name]:
            live.report(live.monitor.shelve(shelved_s, by, now_s))
    return granted_s


def _learn(targets: Sequence[LiveMonitor], command: commands.Learn, now_s: float) -> ReplyFields:
    learners = [live for live in targets if live.monitor.can_learn]
    if not learners:
        raise InputError("none of these monitors listens to a microphone, so none can learn a baseline")
    for live in learners:
        if live.learner.left_s is not None:
            raise InputError(f"monitor '{live.config.name}' is learning already; wait for it, or cancel it")
    learning_id = uuid.uuid4().hex
    for live in learners:
        live.report([live.learner.start(learning_id, command, now_s)])
    return {"monitors": [live.config.name for live in learners], "learning": learning_id}


def _tune(targets: Sequence[LiveMonitor], command: commands.Tune) -> None:
    """If one monitor refuses it, none is changed. Only what the command sets is checked."""
    for live in targets:
        pipeline = live.monitor.pipeline
        try:
            if pipeline:
                check_dial(command.applied_to(DEFAULT_DIAL, DEFAULT_DIAL), pipeline.application, pipeline.judge)
        except InputError as error:
            raise InputError(f"monitor '{live.config.name}': {error}") from error
    for live in targets:
        live.tune(command.applied_to(live.monitor.dial, live.config.dial), command.by)


def _dial_report(live: LiveMonitor) -> DialReport:
    pipeline = live.monitor.pipeline
    return {
        **live.monitor.dial.setting,
        "configured": live.config.dial.setting,
        "max_confirm_ms": pipeline.application.dial_limits.max_confirm_ms if pipeline else MAX_CONFIRM_MS,
        "threshold": round(pipeline.rule.on_q15 / Q15_ONE, 3) if pipeline else None,
        "confirmation_ms": pipeline.rule.confirm_ms if pipeline else None,
    }


def _feed(command: OwnCommand, targets: Sequence[LiveMonitor]) -> list[LiveMonitor]:
    """Returns the monitors that have taken it."""
    takers = [live for live in targets if live.takes(command)]
    if not takers:
        raise InputError(command.refusal)
    command.check([live.monitor.running_pipeline.judge for live in takers])
    for live in takers:
        live.feed_command(command)
    return takers
