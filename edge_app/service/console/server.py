"""The console's routes, served from the service process. A viewer that stalls fills a buffer, and holds no thread."""

import logging
import threading
import time
from pathlib import Path

from bottle import Bottle, HTTPResponse, request, response, static_file
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest
from waitress.server import create_server

from edge_app.config.device import ConsoleConfig
from edge_app.core.applications import plugins
from edge_app.core.events import Payload
from edge_app.core.health import remedy_for
from edge_app.core.payloads import Reply
from edge_app.ipc import commands
from edge_app.ipc.commands import refusal
from edge_app.ipc.messages import MetricsReport, StateReport
from edge_app.service.blocking_commands import BlockingCommands
from edge_app.service.command_intake import CommandIntake
from edge_app.service.console.guard import HEADERS, Guard
from edge_app.service.console.metrics import Metrics
from edge_app.service.outputs.interface import OutputStatus
from edge_app.service.parts import ServiceParts
from hw.text import as_csv

_PAGE = Path(__file__).parent / "page"
_SHOWN_EVENTS = 50
_SHOWN_EVIDENCE = {"wav": "audio/wav", "png": "image/png", "jpg": "image/jpeg", "csv": "text/csv"}
_COLUMNS = ("time", "time_trusted", "device", "monitor", "kind", "label", "confidence", "status", "cause", "by")
_MORE_COLUMNS = ("verdict", "message", "model", "at_s", "id", "evidence")
_RETRY_S = 5.0
log = logging.getLogger(__name__)


class Console:
    """The crew's page and /metrics. It answers each request from what the service has cached and stored."""

    def __init__(self, settings: ConsoleConfig, parts: ServiceParts) -> None:
        self._parts = parts
        intake = CommandIntake(parts.config, "the console", allowed=("ack", "mark", "tune", "preview"))
        self._commands = BlockingCommands(intake, parts.router)
        self._registry = CollectorRegistry()
        self._registry.register(Metrics(list(parts.managers), parts.state_cache))
        logging.getLogger("waitress").setLevel(logging.ERROR)
        threading.Thread(target=_serve, args=(self._routes(settings), settings), name="console", daemon=True).start()

    def take(self, report: StateReport | MetricsReport) -> None:
        """The state cache has it already."""

    def tend(self, now_s: float) -> OutputStatus:
        return OutputStatus()

    def close(self) -> None:
        """Its threads end with the process, and an open page then shows that the device is gone."""

    def _routes(self, settings: ConsoleConfig) -> Bottle:
        app = Bottle()
        app.add_hook("before_request", Guard(settings).check)
        app.add_hook("after_request", lambda: response.headers.update(HEADERS))
        app.get("/", callback=lambda: _file("index.html"))
        app.get(r"/<name:re:\w+\.(?:js|css|svg)>", callback=_file)
        app.get(r"/views/<application>/<name:re:\w+\.(?:js|css)>", callback=_view_file)
        app.get("/api/live", callback=self._live)
        app.get("/api/events", callback=self._events)
        app.get("/events.csv", callback=self._table)
        app.get(rf"/evidence/<name:re:[0-9a-f]{{32}}\.(?:{'|'.join(_SHOWN_EVIDENCE)})>", callback=self._evidence)
        app.post("/api/command", callback=self._command)
        app.get("/metrics", callback=self._metrics)
        return app

    def _live(self) -> Payload:
        focus = request.query.getunicode("focus") or next(iter(self._parts.managers))
        monitors = []
        for name, manager in self._parts.managers.items():
            state = self._parts.state_cache.believed_state(name)
            metrics = self._parts.state_cache.metrics.get(name)
            monitors.append(
                {
                    **state,
                    "name": name,
                    "application": manager.application,
                    "faults": manager.manifest.faults if manager.has_model else [],
                    "is_simulated": manager.has_model and manager.manifest.data == "simulated",
                    "is_on_probation": manager.is_on_trial,
                    "remedy": remedy_for(state["cause"]) if state["cause"] else None,
                    "step_ms": metrics["step_ms"] if metrics else None,
                    "view": self._parts.live_feed.look(name, name == focus),
                }
            )
        version = f"{self._parts.history.version} {self._parts.archive.changes}"  # evidence comes after its event
        return {"device": self._parts.config.device, "monitors": monitors, "history": version}

    def _events(self) -> Payload:
        shown = [event for event in self._marked_events() if event["kind"] not in ("result", "mark")][-_SHOWN_EVENTS:]
        files = self._parts.archive.paths_by_name()
        for event in shown:
            names = (f"{event.get('evidence')}.{suffix}" for suffix in _SHOWN_EVIDENCE)
            event["files"] = [name for name in names if name in files]
        return {"events": shown[::-1]}

    def _table(self) -> bytes:
        response.content_type = "text/csv; charset=utf-8"
        response.set_header("Content-Disposition", 'attachment; filename="events.csv"')
        columns = (*_COLUMNS, *_MORE_COLUMNS)
        rows = ([event.get(column) for column in columns] for event in self._marked_events())
        return as_csv([columns, *rows]).encode("utf-8-sig")

    def _marked_events(self) -> list[Payload]:
        events = self._parts.history.events()
        verdicts = {event["event"]: event["verdict"] for event in events if event["kind"] == "mark"}
        for event in events:
            if event["id"] in verdicts:
                event["verdict"] = verdicts[event["id"]]
        return [dict(event) for event in events]

    def _evidence(self, name: str) -> HTTPResponse:
        path = self._parts.archive.paths_by_name().get(name)
        if path is None:
            return HTTPResponse("The device has no such evidence. It may have expired.", 404)
        return static_file(path.name, path.parent, mimetype=_SHOWN_EVIDENCE[path.suffix[1:]])

    def _command(self) -> Reply:
        if request.content_type.partition(";")[0] == "application/json":  # which no other site's form can send
            reply = self._commands.carry_out(request.body.read())
        else:
            reply = refusal(None, "a command is application/json")
        response.status = 200 if reply["ok"] else 400
        return reply

    def _metrics(self) -> bytes:
        response.content_type = CONTENT_TYPE_PLAIN_0_0_4
        return generate_latest(self._registry)


def _file(name: str) -> HTTPResponse:
    return static_file(name, _PAGE)


def _view_file(application: str, name: str) -> HTTPResponse:
    plugin = plugins().get(application)
    folder = plugin.console_folder if plugin else None
    if folder and (folder / name).is_file():
        return static_file(name, folder)
    if name == "view.css":  # the page always asks, and most views need none
        return HTTPResponse("", headers={"Content-Type": "text/css"})
    return HTTPResponse("This application has no such file.", 404)


def _serve(app: Bottle, settings: ConsoleConfig) -> None:
    """The alarms do not depend on it, so a port that is taken or an address that is not up yet stops nothing."""
    told = ""
    while True:
        try:
            server = create_server(
                app,
                host=str(settings.address),
                port=settings.port,
                max_request_body_size=commands.MAX_BYTES + 1,
                max_request_header_size=16 << 10,
                channel_timeout=20,
                cleanup_interval=5,
                outbuf_overflow=8 << 20,  # in memory, since the root may be read-only
                ident="edgewarden",
            )
        except OSError as error:
            complaint = f"The console cannot listen at {settings.url} ({error.strerror}); trying again"
            if complaint != told:
                log.error("%s", complaint)
            told = complaint
            time.sleep(_RETRY_S)
        else:
            log.info("The console is at %s", settings.url)
            server.run()
