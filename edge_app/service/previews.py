"""What a setting of the dial would have done to the last day's scores."""

import time
from collections.abc import Callable, Mapping

import numpy as np

from edge_app.config.device import DeviceConfig
from edge_app.core.baseline.confirmation import alarm_indices
from edge_app.core.baseline.observer import PERIOD_S
from edge_app.core.dial import SENSITIVITIES, Dial
from edge_app.core.past_alarms import Times, condition_alarm_times_s, item_alarm_times_s
from edge_app.core.payloads import DialPreview, Reply
from edge_app.core.score_levels import BREAK, Scores
from edge_app.ipc.commands import Preview, acceptance, refusal
from edge_app.service.storage.score_history import KEPT_S, ScoreHistory
from edge_app.system.clock import utc
from hw.errors import InputError

FOLDER = "scores"
MAX_LISTED_TIMES = 20  # so that a reply holds up no event on a slow link


class Previews:
    """Keeps every monitor's scores, and counts alarms in them. It is for any thread but the service's loop."""

    def __init__(
        self,
        config: DeviceConfig,
        dials: Mapping[str, Dial],
        clock_s: Callable[[], float] = time.time,
    ) -> None:
        """`dials` always holds the settings in force."""
        self._config = config
        self._dials = dials
        self._clock_s = clock_s
        self._histories = {each.name: ScoreHistory(config.state_dir / FOLDER / each.name) for each in config.monitor}

    def add(self, monitor: str, scores: Scores) -> None:
        self._histories[monitor].add(scores, self._clock_s())

    def save(self) -> None:
        for history in self._histories.values():
            history.save()

    def answer(self, command: Preview) -> Reply:
        previews = {}
        for monitor in self._config.match_monitors(command.monitor):
            dial = command.applied_to(self._dials[monitor.name], monitor.dial)
            try:
                previews[monitor.name] = self.preview(monitor.name, dial, checks_bound=command.confirm_ms is not None)
            except InputError as error:
                return refusal(command.id, f"monitor '{monitor.name}': {error}")
        return acceptance(command.id, {"previews": previews})

    def preview(self, monitor: str, dial: Dial, checks_bound: bool = False) -> DialPreview:
        """With `checks_bound`, it raises InputError for a setting that `tune` would refuse."""
        scores = self._histories[monitor].last_day(self._clock_s())
        if checks_bound and scores.scale:
            dial.check(scores.scale.limits)
        times_s = {each: self._alarm_times_s(scores, dial.changed(each, None)) for each in SENSITIVITIES}
        judged_s = float(scores.runs["lasted_s"][scores.runs["level"] != BREAK].sum(dtype=np.float64))
        covered_s = min(KEPT_S, max(judged_s, PERIOD_S * len(scores.distances)))
        return {
            **dial.setting,
            "hours": round(covered_s / 3600, 4),
            "alarms": len(times_s[dial.sensitivity]),
            "times": [utc(time_s) for time_s in times_s[dial.sensitivity][-MAX_LISTED_TIMES:].tolist()],
            "by_sensitivity": [len(each) for each in times_s.values()],
        }

    def _alarm_times_s(self, scores: Scores, dial: Dial) -> Times:
        found = [np.zeros(0)]
        if scores.scale:
            found.append(condition_alarm_times_s(scores.runs, scores.scale, dial))
            found.append(item_alarm_times_s(scores.items, scores.scale, dial))
        found.append(scores.distances["at_s"][alarm_indices(scores.distances["distance"], dial)])
        return np.sort(np.concatenate(found))
