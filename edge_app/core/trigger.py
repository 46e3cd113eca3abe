"""From smoothed scores to whether a fault is heard."""

from collections.abc import Sequence

from firmware.manifest import Q15_ONE, AlarmRule

_NEW_ONSET_AFTER_S = 2.0  # in which the model hears no fault
_NOTICE_S = 0.3  # how long a network may take to notice that a fault has ended
_RELABEL_S = 0.25  # another fault must lead for this long before a standing alarm takes its name
_LONE_SHARE = 0.9  # of the on-threshold: the most that a single decision may reach


def respaced(rule: AlarmRule, fitted_hop_s: float, hop_s: float) -> AlarmRule:
    """Smoothing is rescaled for the longer hop. One decision alone never raises an alarm."""
    hops = round(hop_s / fitted_hop_s)
    if hops <= 1:
        return rule
    alpha_q15 = round(Q15_ONE * (1 - (1 - rule.alpha_q15 / Q15_ONE) ** hops))
    if rule.confirm_ms < 1000 * hop_s:
        alpha_q15 = max(rule.alpha_q15, min(alpha_q15, round(_LONE_SHARE * rule.on_q15)))
    hold_ms = max(0, rule.hold_ms - round(1000 * (hop_s - fitted_hop_s)))
    return rule.model_copy(update={"alpha_q15": alpha_q15, "hold_ms": hold_ms})


def same_alarm_for_s(rule: AlarmRule) -> float:
    """From a fall to the next rise. The hold time passes before the first, and the confirmation before the second."""
    return _NEW_ONSET_AFTER_S - _NOTICE_S + (rule.confirm_ms - rule.hold_ms) / 1000


def hops_in(time_ms: int, hop_s: float) -> int:
    return round(time_ms / 1000 / hop_s)


def relabel_hops(rule: AlarmRule, hop_s: float) -> int:
    return max(hops_in(rule.confirm_ms, hop_s), round(_RELABEL_S / hop_s))


class Trigger:
    """Rises when the faults' scores together have been at the on-threshold for the confirmation time.

    Falls once they have stayed below the off-threshold for the hold time. Time is counted in
    decisions, so a stretch that the monitor did not hear changes nothing.
    """

    def __init__(self, rule: AlarmRule, hop_s: float) -> None:
        self._hop_s = hop_s
        self.tune(rule)
        self._sure_hops = 0
        self._quiet_hops = 0
        self._outvoted_hops = 0
        self.fault: int | None = None  # which fault is heard
        self.suspect: int | None = None  # that one, or the one that waits to be confirmed

    def tune(self, rule: AlarmRule) -> None:
        """What it has heard so far still counts."""
        self._rule = rule
        self._hold_hops = hops_in(rule.hold_ms, self._hop_s)
        self._confirm_hops = hops_in(rule.confirm_ms, self._hop_s)
        self._relabel_hops = relabel_hops(rule, self._hop_s)

    @property
    def is_quiet(self) -> bool:
        return self._quiet_hops > self._hold_hops

    def update(self, fault_scores_q15: Sequence[int]) -> None:
        total = sum(fault_scores_q15)
        leader = fault_scores_q15.index(max(fault_scores_q15))
        self._quiet_hops = self._quiet_hops + 1 if total < self._rule.off_q15 else 0
        if self.fault is None:
            # Between the thresholds the count neither grows nor starts again.
            if total < self._rule.off_q15:
                self._sure_hops = 0
            elif total >= self._rule.on_q15:
                self._sure_hops += 1
            self.suspect = leader if self._sure_hops else None
            if self._sure_hops > self._confirm_hops:
                self.fault = leader
                self._sure_hops = 0
                self._outvoted_hops = 0
            return
        outvoted = leader != self.fault and total >= self._rule.on_q15
        self._outvoted_hops = self._outvoted_hops + 1 if outvoted else 0
        if self.is_quiet:
            self.fault = None
        elif self._outvoted_hops > self._relabel_hops:
            self.fault = leader
            self._outvoted_hops = 0
        self.suspect = self.fault
