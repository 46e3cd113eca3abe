"""The console's routes, served from the service process. A viewer that stalls fills a buffer, and holds no thread."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from concurrent import futures
from concurrent.futures import Future
from pathlib import Path

from bottle import Bottle, HTTPResponse, request, response, static_file
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest
from waitress.server import create_server

from edge_app.config.device import ConsoleConfig, DeviceConfig
from edge_app.config.loading import validate
from edge_app.core.events import Payload
from edge_app.core.health import remedy_for
from edge_app.ipc import commands
from edge_app.ipc.commands import Command, refusal
from edge_app.service.command_handlers import CommandHandlers
from edge_app.service.console.guard import HEADERS, Guard
from edge_app.service.console.metrics import Metrics
from edge_app.service.live_feed import LiveFeed
from edge_app.service.state_cache import StateCache
from edge_app.service.updates.model_manager import ModelManager
from hw.errors import InputError
from hw.text import as_csv

_PAGE = Path(__file__).parent / "page"
_SHOWN_EVENTS = 50
_SHOWN_EVIDENCE = {"wav": "audio/wav", "png": "image/png", "jpg": "image/jpeg", "csv": "text/csv"}
_COLUMNS = ("time", "time_trusted", "device", "monitor", "kind", "label", "confidence", "status", "cause", "by")
_MORE_COLUMNS = ("verdict", "message", "model", "at_s", "id", "evidence")
_RETRY_S, _REPLY_S = 5.0, 5.0
log = logging.getLogger(__name__)


class Console:
    def __init__(
        self,
        config: DeviceConfig,
        managers: Mapping[str, ModelManager],
        state_cache: StateCache,
        live_feed: LiveFeed,
        handlers: CommandHandlers,
        obey: Callable[[Command], Future[Payload]],
    ) -> None:
        self._config, self._managers, self._state_cache = config, managers, state_cache
        self._live_feed, self._handlers, self._obey = live_feed, handlers, obey
        self._registry = CollectorRegistry()
        self._registry.register(Metrics(list(managers), state_cache))

    def start(self, settings: ConsoleConfig) -> None:
        app = Bottle()
        app.add_hook("before_request", Guard(settings).check)
        app.add_hook("after_request", lambda: response.headers.update(HEADERS))
        app.get("/", callback=lambda: _file("index.html"))
        app.get(r"/<name:re:\w+\.(?:js|css|svg)>", callback=_file)
        app.get("/api/live", callback=self._live)
        app.get("/api/events", callback=self._events)
        app.get("/events.csv", callback=self._table)
        app.get(rf"/evidence/<name:re:[0-9a-f]{{32}}\.(?:{'|'.join(_SHOWN_EVIDENCE)})>", callback=self._evidence)
        app.post("/api/command", callback=self._command)
        app.get("/metrics", callback=self._metrics)
        logging.getLogger("waitress").setLevel(logging.ERROR)
        threading.Thread(target=_serve, args=(app, settings), name="console", daemon=True).start()

    def _live(self) -> Payload:
        focus = request.query.getunicode("focus") or next(iter(self._managers))
        monitors = []
        for name, manager in self._managers.items():
            state = self._state_cache.believed_state(name)
            monitors.append(
                {
                    **state,
                    "name": name,
                    "application": manager.application,
                    "faults": manager.manifest.faults if manager.has_model else [],
                    "is_simulated": manager.has_model and manager.manifest.data == "simulated",
                    "is_on_probation": manager.is_on_trial,
                    "remedy": remedy_for(state["cause"]) if state["cause"] else None,
                    "step_ms": self._state_cache.metrics.get(name, {}).get("step_ms"),
                    "view": self._live_feed.look(name, name == focus),
                }
            )
        version = f"{self._handlers.history.version} {self._handlers.archive.changes}"  # evidence comes after its event
        return {"device": self._config.device, "monitors": monitors, "history": version}

    def _events(self) -> Payload:
        shown = [event for event in self._marked_events() if event["kind"] not in ("result", "mark")][-_SHOWN_EVENTS:]
        files = self._handlers.archive.paths_by_name()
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
        events = self._handlers.history.events()
        verdicts = {event["event"]: event["verdict"] for event in events if event["kind"] == "mark"}
        return [event | {"verdict": verdicts[event["id"]]} if event["id"] in verdicts else event for event in events]

    def _evidence(self, name: str) -> HTTPResponse:
        if not (path := self._handlers.archive.paths_by_name().get(name)):
            return HTTPResponse("The device has no such evidence. It may have expired.", 404)
        return static_file(path.name, path.parent, mimetype=_SHOWN_EVIDENCE[path.suffix[1:]])

    def _command(self) -> Payload:
        try:
            if request.content_type.partition(";")[0] != "application/json":  # which no other site's form can send
                raise InputError("a command is application/json")
            command = validate(Command, {"by": "the console", **commands.parsed(request.body.read())}, "command")
            if command.command not in ("ack", "mark"):
                raise InputError("the console takes only ack and mark")
            self._config.match_monitors(command.monitor)
            reply = self._obey(command).result(_REPLY_S)
        except InputError as error:
            reply = refusal(None, str(error))
        except futures.TimeoutError:
            reply = refusal(None, "the device does not answer")
        response.status = 200 if reply["ok"] else 400
        return reply

    def _metrics(self) -> bytes:
        response.content_type = CONTENT_TYPE_PLAIN_0_0_4
        return generate_latest(self._registry)


def _file(name: str) -> HTTPResponse:
    return static_file(name, _PAGE)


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
            if told != (told := f"The console cannot listen at {settings.url} ({error.strerror}); trying again"):
                log.error("%s", told)
            time.sleep(_RETRY_S)
        else:
            log.info("The console is at %s", settings.url)
            server.run()
