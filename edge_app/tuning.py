"""A monitor's threads and decision hop, from what its model costs on this board."""

import logging
import os
import time
from statistics import median

from edge_app.applications import application_of
from edge_app.config import MonitorConfig
from edge_app.monitor import Monitor
from edge_app.site import Site
from edge_app.timing import STEP_BUDGET_S, time_steps
from firmware.bundle import Bundle

_MOST_THREADS = 4
_QUICK_S = STEP_BUDGET_S / 4  # a step this short gains nothing that matters from another thread
_WORTHWHILE = 0.85  # of the time with one thread fewer
_LOOP_SHARE = 0.5  # for all monitors' steps together. The rest is for reading, resampling and bursts.
_STEPS, _WARM_UP_STEPS = 7, 2
log = logging.getLogger(__name__)


def spare_cores() -> int:
    """One is left to read the input, and for the service."""
    return max(1, len(os.sched_getaffinity(0)) - 1)


def step_s(bundle: Bundle, threads: int) -> float:
    return median(time_steps(Monitor(bundle, threads=threads), _STEPS, _WARM_UP_STEPS))


def step_cpu_s(bundle: Bundle, hop_ms: float) -> float:
    """By the thread's own clock, so that a board which is busy for a moment does not look slow for months."""
    return median(time_steps(Monitor(bundle, Site(hop_ms=hop_ms)), _STEPS, _WARM_UP_STEPS, time.thread_time))


def best_threads(bundle: Bundle) -> int:
    """The fewest that make a step quick, or beyond which another hardly helps."""
    threads, most = 1, min(_MOST_THREADS, spare_cores())
    took_s = step_s(bundle, threads) if most > 1 else 0.0
    while threads < most and took_s > _QUICK_S:
        if (with_more_s := step_s(bundle, threads + 1)) > _WORTHWHILE * took_s:
            break
        threads, took_s = threads + 1, with_more_s
    return threads


def longer_hop_ms(bundle: Bundle, monitors: int) -> float | None:
    """The shortest that so many monitors can keep up with. None if that is the bundle's own."""
    application = own = application_of(bundle)
    while (coarser := application.coarser()) and (
        step_cpu_s(bundle, 1000 * application.hop_s) * monitors > _LOOP_SHARE * application.hop_s
    ):
        application = coarser
    return None if application is own else round(1000 * application.hop_s, 3)


class Tuner:
    """Measures a model once, however many of a device's monitors run it."""

    def __init__(self, monitors: int) -> None:
        self._monitors = monitors
        self._threads: dict[str, int] = {}  # by application: measuring again would disturb a model that runs
        self._model = b""
        self._hop_ms: float | None = None  # of that model

    def monitor(self, bundle: Bundle, config: MonitorConfig) -> Monitor:
        """What device.toml sets is kept."""
        application = bundle.manifest.application
        if not (config.threads or application in self._threads):
            self._threads[application] = best_threads(bundle)
        if not config.hop_ms and self._model != bundle.manifest_bytes:
            self._model, self._hop_ms = bundle.manifest_bytes, longer_hop_ms(bundle, self._monitors)
        if not config.hop_ms and self._hop_ms:
            log.warning("%s decides only every %g ms, so that this board keeps up", config.name, self._hop_ms)
            config = config.model_copy(update={"hop_ms": self._hop_ms})
        return Monitor(bundle, config, config.threads or self._threads[application])
