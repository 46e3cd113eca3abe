"""What a monitor without a model has in place of a pipeline: a front end, and the checks that need no training."""

from edge_app.core.applications import plugins
from edge_app.core.baseline.situation import Situation
from edge_app.core.input_check import InputCheck
from edge_app.core.interfaces import Application, Window
from edge_app.core.site import DEFAULT_SITE, Site
from hw.source import Block
from hw.source_url import SourceUrl


class Listener:
    """Shows a sensor's level and its flaws, and keeps its sound for evidence."""

    def __init__(self, application: Application, site: Site = DEFAULT_SITE) -> None:
        self.application = application
        self._site = site
        self.reset()

    def reset(self) -> None:
        self.front_end = self.application.front_end(self._site)
        self.flaw = ""  # why the newest window had nothing to check
        self._input_check = InputCheck(None)
        self._checked_flaw = ""

    @property
    def input_problem(self) -> str:
        return self._input_check.cause

    def situation(self) -> Situation:
        return Situation(flaw=self.flaw or self._checked_flaw)

    def push(self, block: Block) -> list[Window]:
        windows = self.front_end.push(block)
        if windows:
            self.flaw = windows[-1].cause
        return windows

    def check(self, window: Window, is_in_standby: bool) -> None:
        input_stats = None if window.cause else self.front_end.input_stats(window)
        if input_stats:
            self._checked_flaw = input_stats.flaw
            is_excused = is_in_standby and input_stats.flaw != "looped"
            self._input_check.take("" if is_excused else input_stats.flaw)

    def assume_input_problem(self, cause: str) -> None:
        self._input_check.assume(cause)


def listener_for(site: Site = DEFAULT_SITE, url: SourceUrl | None = None) -> Listener | None:
    """None if that source is of a kind that has no baseline."""
    for plugin in plugins().values():
        application = plugin.application_without_model() if url is None or plugin.can_record(url) else None
        if application:
            return Listener(application, site)
    return None
