"""A slow, obvious reference for `lockstep check`, written from the language's rules, and random schedules for it.

    straight, concurrent --> syntax --> choices --> explore: host, progress, races

It has no notion of time. A statement is one step of its thread, except that a communicator's set-up and a connection
are steps before the issue, and a barrier's host wait is a step after. An open point goes one way for a whole run.
"""

from . import concurrent, straight
from .explore import TooLarge, decide
from .straight import generate

__all__ = ["TooLarge", "case", "decide", "generate"]

MOST_STATES = 1500


def case(seed):
    """A schedule that is small enough to enumerate, and its answer."""
    author = concurrent if seed % 8 else straight
    for attempt in range(100):
        schedule = author.generate(seed * 100 + attempt)
        try:
            return schedule, decide(schedule, MOST_STATES)
        except TooLarge:
            continue
    raise TooLarge
