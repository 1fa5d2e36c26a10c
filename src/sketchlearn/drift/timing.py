"""When the periods of a series are, as far as their names tell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sketchlearn.base.arrays import Array

WEEK, YEAR = 7, 12  # days and months
DATED = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_]?(0[1-9]|1[0-2])(?:[-_]?([0-3]\d))?(?!\d)")


@dataclass(frozen=True)
class Timing:
    """Each period's place in time. Periods whose names hold no rising dates are taken for days."""

    places: Array  # counted in periods, with a gap where some are missing
    first: np.datetime64 | None = None  # the day or the month of place 0
    step: int = 1  # the days or months in a period

    @classmethod
    def of(cls, names: Sequence[str]) -> "Timing":
        undated, found = cls(np.arange(len(names))), [DATED.search(name) for name in names]
        try:
            texts = ["-".join(filter(None, own.groups())) for own in found if own]
            starts = np.array(texts, "datetime64")
        except ValueError:  # such as the 31st of February
            return undated
        if len(starts) < max(len(names), 2) or (np.diff(starts).astype(int) <= 0).any():
            return undated
        if (starts == starts.astype("M8[M]")).all():
            starts = starts.astype("M8[M]")
        offsets = (starts - starts[0]).astype(int)
        step = int(np.gcd.reduce(offsets))
        return cls(offsets // step, starts[0], step)

    @property
    def cycle(self) -> int:
        """The periods after which a pattern returns, as weekends do. It is 1 if none is known."""
        monthly = self.first is not None and self.first.dtype == "M8[M]"
        whole = YEAR if monthly else WEEK
        return 1 if whole % self.step else whole // self.step

    def name(self, place: int) -> str:
        assert self.first is not None
        return str(self.first + place * self.step)

    def seconds(self, index: int) -> Array | None:
        """When a period begins and ends, if that is known."""
        if self.first is None:
            return None
        ends = self.first + (self.places[index] + np.arange(2)) * self.step
        return ends.astype("M8[s]").astype(float)
