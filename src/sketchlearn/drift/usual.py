"""The one rule for what is usual: a margin past the largest of the earlier distances."""

import math
from collections.abc import Iterable

MARGIN = 1.35  # a limit is this many times the largest usual distance, plus some slack
OUTLYING = 2.0  # an earlier period this far past the others' limit was bad, and not usual
MOST_BAD = 0.25  # of a window; a change that lasts longer has become the usual


def limit(distances: Iterable[float], slack: float, margin: float = MARGIN) -> float:
    """Earlier distances that stand far from the rest do not count, lest they hide the next."""
    ranked = sorted(distances, reverse=True) or [0.0]
    limits = [margin * distance + slack for distance in ranked]
    candidates = range(1, min(math.ceil(MOST_BAD * len(ranked)), len(ranked) - 1) + 1)
    bad = max((k for k in candidates if ranked[k - 1] > OUTLYING * limits[k]), default=0)
    return limits[bad]


def is_rare(happened: Iterable[bool]) -> bool:
    """Whether something happened in too few of the earlier periods to have become the usual."""
    marks = list(happened)
    return sum(marks) <= math.ceil(MOST_BAD * len(marks))
