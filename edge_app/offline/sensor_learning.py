"""Listens to the sensors of a device that is not running, for its monitors' baselines."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing

from edge_app.config.device import DeviceConfig
from edge_app.config.monitor import MonitorConfig
from edge_app.core.baseline.learning import Learning
from edge_app.core.listener import listener_for
from edge_app.core.monitor import Monitor
from edge_app.offline.learning import take_block
from hw.errors import InputError
from hw.source import Block, Source
from hw.source_url import SourceUrl

_POLL_S = 0.2
_PATIENCE_S = 15.0  # for a sensor that gives nothing


class SensorLearning:
    """All monitors listen at once. One that has a model runs it, so that faults are left out."""

    def __init__(
        self, config: DeviceConfig, chosen: Sequence[MonitorConfig], seconds: float, despite_model: bool
    ) -> None:
        self._seconds = seconds
        monitors = {each.name: _monitor_for(config, each) for each in chosen}
        self._monitors = {name: monitor for name, monitor in monitors.items() if monitor.can_learn}
        if not self._monitors:
            raise InputError("none of these monitors listens to a microphone, so none can learn a baseline")
        self.names = list(self._monitors)
        self._configs = {each.name: each for each in chosen}
        self._learnings = {name: Learning(despite_model=despite_model) for name in self.names}
        self._errors: dict[str, Exception] = {}

    def listen(self) -> Iterator[float]:
        """Yields the seconds that have been heard. Each source has a thread, since a read has no time limit."""
        by_source = defaultdict(list)
        for name in self.names:
            by_source[self._configs[name].source].append(name)
        threads = [threading.Thread(target=self._listen_to, args=each, daemon=True) for each in by_source.items()]
        for thread in threads:
            thread.start()
        heard_s: list[float] = []
        changed_at_s = time.monotonic()
        while time.monotonic() - changed_at_s < _PATIENCE_S and (alive := [t for t in threads if t.is_alive()]):
            alive[0].join(_POLL_S)
            now_heard_s = [learning.listened_s for learning in self._learnings.values()]
            if now_heard_s != heard_s:
                heard_s = now_heard_s
                changed_at_s = time.monotonic()
                yield max(heard_s)

    def outcome(self, name: str) -> tuple[Learning, float]:
        """With the seconds that it should have heard, which a file need not have. Raises what stopped its sensor."""
        if name in self._errors:
            raise self._errors[name]
        return self._learnings[name], 0.0 if self._configs[name].source.file else self._seconds

    def _listen_to(self, url: SourceUrl, names: list[str]) -> None:
        try:
            with closing(self._open(url, names)) as source:
                for block in iter(source.read, None):
                    names = [name for name in names if self._wants_more(name, block)]
                    if not names:
                        return
        except Exception as error:
            self._errors.update(dict.fromkeys(names, error))

    def _open(self, url: SourceUrl, names: list[str]) -> Source[Block]:
        """As a device would: at a model's rate, and with every channel that is needed. A file plays at full speed."""
        application = min((self._monitors[name] for name in names), key=lambda each: each.pipeline is None).application
        widest = max((self._configs[name] for name in names), key=lambda each: each.channel or 0)
        return application.open_recording(url.file, widest) if url.file else application.open_source(url, widest, 0.0)

    def _wants_more(self, name: str, block: Block) -> bool:
        learning = self._learnings[name]
        try:
            take_block(self._monitors[name], block, learning)
        except InputError as error:
            self._errors[name] = error
            return False
        return learning.listened_s < self._seconds


def _monitor_for(config: DeviceConfig, monitor: MonitorConfig) -> Monitor:
    slots = config.slots(monitor)
    if slots.has_never_held_a_model:
        return Monitor(listener_for(monitor, monitor.source), monitor)
    bundle = slots.load().bundle
    config.check_may_run(monitor, bundle)
    return Monitor(bundle, monitor)
