"""Real-time scheduling, where the unit's LimitRTPRIO allows it.

The unit does not set a policy itself: that would put the service's disk and network work on it too, and on a
kernel that refuses it the unit would not start at all.
"""

import logging
import os
import resource

_PRIORITY = 40  # below the kernel's interrupt threads, which bring the input
log = logging.getLogger(__name__)


def raise_priority() -> None:
    """Of this thread, and of those that it starts."""
    if allowed := resource.getrlimit(resource.RLIMIT_RTPRIO)[0]:
        priority = _PRIORITY if allowed == resource.RLIM_INFINITY else min(allowed, _PRIORITY)
        try:
            os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(priority))
        except PermissionError:
            log.warning("The kernel refuses real-time priority, so a busy board may make steps late")
