"""A monitor's threads and decision hop, from what its model costs on this board."""

import logging
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from statistics import median

from edge_app.config.monitor import MonitorConfig
from edge_app.core.applications import application_of
from edge_app.core.interfaces import hops_ms
from edge_app.core.monitor import Monitor
from edge_app.core.pipeline import Pipeline
from edge_app.core.site import Site
from edge_app.offline.timing import STEP_BUDGET_S, time_steps
from firmware.bundle import Bundle

_MOST_THREADS = 4
_QUICK_S = STEP_BUDGET_S / 4  # a step this short gains nothing that matters from another thread
_WORTHWHILE = 0.85  # of the time with one thread fewer
_LOOP_SHARE = 0.5  # for all monitors' steps together. The rest is for reading, resampling and bursts.
_STEPS = 7
_WARM_UP_STEPS = 2
log = logging.getLogger(__name__)


def spare_cores() -> int:
    """The cores that inference may use. One is left for reading the input and for the service."""
    return max(1, len(os.sched_getaffinity(0)) - 1)


def step_s(bundle: Bundle, threads: int) -> float:
    return median(time_steps(Monitor(bundle, threads=threads), _STEPS, _WARM_UP_STEPS))


def loop_share(bundle: Bundle, hop_ms: float, threads: int) -> float:
    """The share of each hop that a step takes.

    It is timed by the thread's own clock, so that a board which is busy for a moment does not look slow for months.
    """
    if not application_of(bundle).is_continuous:  # it works only now and then
        return 0.0
    site = Site(hop_ms=hop_ms) if hop_ms > hops_ms(application_of(bundle))[0] else Site()
    return median(time_steps(Monitor(bundle, site, threads), _STEPS, _WARM_UP_STEPS, time.thread_time)) * 1000 / hop_ms


def best_threads(bundle: Bundle) -> int:
    """The fewest threads that make a step quick, or beyond which another hardly helps."""
    threads = 1
    most = min(_MOST_THREADS, spare_cores())
    took_s = step_s(bundle, threads) if most > 1 else 0.0
    while threads < most and took_s > _QUICK_S:
        with_more_s = step_s(bundle, threads + 1)
        if with_more_s > _WORTHWHILE * took_s:
            break
        threads += 1
        took_s = with_more_s
    return threads


class Tuner:
    """Chooses the threads and hops of a device's monitors, which share one loop. What device.toml sets is kept."""

    def __init__(self, configs: Sequence[MonitorConfig], bundles: Mapping[str, Bundle]) -> None:
        self._configs = {config.name: config for config in configs}
        self._bundles = dict(bundles)
        # By model version, so that each is measured once, however many monitors run it.
        self._threads: dict[str, int] = {}
        self._shares: dict[tuple[str, float], float] = {}

    def replace(self, name: str, bundle: Bundle, threads: int | None) -> None:
        """Note a monitor's new model. `threads` are from its dry run: timing it here would hold up the running one."""
        self._bundles[name] = bundle
        if threads:
            self._threads[bundle.manifest.model_version] = threads

    def threads(self, name: str) -> int:
        bundle = self._bundles[name]
        version = bundle.manifest.model_version
        if not (self._configs[name].threads or version in self._threads):
            self._threads[version] = best_threads(bundle)
        return self._configs[name].threads or self._threads[version]

    def longer_hop_ms(self, name: str) -> float | None:
        """None if it keeps its own. The busiest models give way first, until the loop has room for all."""
        choices = {each: self._choices_ms(each) for each in self._bundles}
        own_ms = choices[name][0]
        while len(choices[name]) > 1:
            shares = {each: self._share(each, left[0]) for each, left in choices.items()}
            if sum(shares.values()) <= _LOOP_SHARE:
                break
            busiest = max(share for each, share in shares.items() if len(choices[each]) > 1)
            for each, left in choices.items():
                if shares[each] == busiest and len(left) > 1:
                    choices[each] = left[1:]
        return None if choices[name][0] == own_ms else choices[name][0]

    def pipeline(self, name: str) -> Pipeline:
        config = self._configs[name]
        if hop_ms := self.longer_hop_ms(name):
            log.warning("%s decides only every %g ms, so that this board keeps up", name, hop_ms)
            config = config.model_copy(update={"hop_ms": hop_ms})
        return Pipeline(self._bundles[name], config, self.threads(name))

    def _choices_ms(self, name: str) -> list[float]:
        fixed_ms = self._configs[name].hop_ms
        return [fixed_ms] if fixed_ms else hops_ms(application_of(self._bundles[name]))

    def _share(self, name: str, hop_ms: float) -> float:
        bundle = self._bundles[name]
        key = (bundle.manifest.model_version, hop_ms)
        if key not in self._shares:
            self._shares[key] = 0.0
            with suppress(Exception):  # a model that cannot run is its own monitor's failure, and no other's
                self._shares[key] = loop_share(bundle, hop_ms, self.threads(name))
        return self._shares[key]
