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
from edge_app.core.baseline.record import SUFFIX as BASELINE_SUFFIX
from edge_app.core.events import Payload
from edge_app.core.health import remedy_for
from edge_app.core.payloads import Reply
from edge_app.ipc import commands
from edge_app.ipc.commands import refusal
from edge_app.ipc.messages import MetricsReport, StateReport
from edge_app.service.blocking_commands import BlockingCommands
from edge_app.service.command_intake import CommandIntake
from edge_app.service.console.guard import HEADERS, Guard
from edge_app.service.console.listing import MEDIA_TYPES, csv_table, listing
from edge_app.service.console.metrics import Metrics
from edge_app.service.outputs.interface import OutputStatus
from edge_app.service.parts import ServiceParts
from hw.source_url import SourceUrl

_PAGE = Path(__file__).parent / "page"
_COMMANDS = ("ack", "mark", "tune", "preview", *commands.BASELINE_COMMANDS)
_RETRY_S = 5.0
log = logging.getLogger(__name__)


class Console:
    """The crew's page and /metrics. It answers each request from what the service has cached and stored."""

    def __init__(self, settings: ConsoleConfig, parts: ServiceParts) -> None:
        self._parts = parts
        intake = CommandIntake(parts.config, "the console", allowed=_COMMANDS)
        self._commands = BlockingCommands(intake, parts.router)
        self._views_without_model = {each.name: _view_without_model(each.source) for each in parts.config.monitor}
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
        app.get(r"/evidence/<name:re:[0-9a-f]{32}[.\w]+>", callback=self._evidence)
        app.get("/baseline", callback=self._baseline)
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
                    "application": manager.application if manager.has_model else self._views_without_model[name],
                    "has_model": manager.has_model,
                    "is_new": manager.is_new and not manager.has_model,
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
        parts = self._parts
        return listing(parts.history.events(), parts.baselines.current, parts.archive.paths_by_name())

    def _table(self) -> bytes:
        response.content_type = "text/csv; charset=utf-8"
        response.set_header("Content-Disposition", 'attachment; filename="events.csv"')
        return csv_table(self._parts.history.events())

    def _evidence(self, name: str) -> HTTPResponse:
        path = self._parts.archive.paths_by_name().get(name)
        media_type = MEDIA_TYPES.get("".join(Path(name).suffixes))
        if path is None or media_type is None:
            return HTTPResponse("The device has no such evidence. It may have expired.", 404)
        return static_file(path.name, path.parent, mimetype=media_type)

    def _baseline(self) -> bytes | HTTPResponse:
        baseline = self._parts.baselines.current.get(request.query.getunicode("monitor"))
        if baseline is None:
            return HTTPResponse("The device has no such monitor, or that has no baseline yet.", 404)
        response.content_type = MEDIA_TYPES[BASELINE_SUFFIX]
        return baseline.to_bytes()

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


def _view_without_model(source: SourceUrl) -> str:
    """The application whose view draws this source while there is no model, if any does."""
    listening = (
        name for name, each in plugins().items() if each.can_record(source) and each.application_without_model()
    )
    return next(listening, "")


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
