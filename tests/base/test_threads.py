import threading

import numpy as np
import pytest

from sketchlearn.base.threads import at_most, side_by_side
from sketchlearn.decoding.density.lbfgs import minimise


def test_parts_run_at_once_and_come_back_in_order():
    together = threading.Barrier(3, timeout=60)

    def part(first, second):
        together.wait()
        return first + second

    with at_most(3):
        assert side_by_side(part, "abc", "xyz") == ["ax", "by", "cz"]


def test_an_interrupt_stops_a_search_on_another_thread():
    started, calls, most = threading.Event(), [], 200_000

    def endless_slope(x):
        calls.append(started.set())
        return x[0], np.ones(1)

    def part(interrupts):
        if interrupts:
            started.wait(60)
            raise KeyboardInterrupt
        minimise(endless_slope, np.zeros(1), most)

    with at_most(2), pytest.raises(KeyboardInterrupt):
        side_by_side(part, [True, False])
    assert 0 < len(calls) < most
