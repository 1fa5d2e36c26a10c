"""What a bounds file says of each column, and the public buckets that its values are counted in.

Sites must get the very same buckets, so only operations that IEEE 754 rounds exactly are used.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.archive import names, require
from sketchlearn.base.arrays import Array
from sketchlearn.tables.batch import Batch, Coded
from sketchlearn.tables.dates import DAY
from sketchlearn.tables.schema import Schema

EVEN_BUCKETS = 256  # of equal width between a column's public bounds
# Amounts crowd towards zero, above all within generous bounds, so the buckets narrow there. These
# are their edges as shares of the range, four to each halving.
_NEAR_ZERO = np.ldexp(1 + np.arange(4) / 4, np.arange(-14, -6)[:, None]).ravel()


@dataclass(frozen=True)
class Range:
    """The bounds of a number or date. Its last bucket is for missing values."""

    low: float
    high: float
    step: int = 0  # 1 for whole numbers, a day's seconds for dates, and 0 for any value

    @property
    def is_enumerated(self) -> bool:
        """Whether each possible value has a bucket of its own."""
        return self.high - self.low <= self.step * EVEN_BUCKETS

    @cached_property
    def _piles(self) -> Array:
        """The bounds, which clipped values land on, and zero."""
        return np.unique([self.low, min(max(0.0, self.low), self.high), self.high])

    @cached_property
    def lows(self) -> Array:
        """The least value of each bucket."""
        if self.is_enumerated:
            return np.arange(self.low, self.high + self.step, self.step)
        span = self.high - self.low
        near_zero = span * np.r_[-_NEAR_ZERO, _NEAR_ZERO] * (self.low <= 0 <= self.high)
        cuts = np.r_[self.low + np.arange(EVEN_BUCKETS) / EVEN_BUCKETS * span, near_zero]
        if self.step:
            cuts = np.r_[np.ceil(cuts / self.step) * self.step, self._piles + self.step]
        else:
            cuts = np.r_[cuts, np.nextafter(self._piles, np.inf)]
        return np.unique(np.r_[cuts, self._piles].clip(self.low, self.high)) + 0.0

    @cached_property
    def highs(self) -> Array:
        """The greatest value of each bucket. A bucket of several days runs to its last second."""
        above = self.lows[1:]
        if not self.step:
            return np.r_[np.nextafter(above, -np.inf), self.high]
        return np.r_[np.where(np.diff(self.lows) > self.step, above - 1, self.lows[:-1]), self.high]

    @property
    def is_pile(self) -> Array:
        """Which buckets hold a single value that may be far commoner than its neighbours."""
        return np.isin(self.lows, self._piles) & (not self.is_enumerated)

    @property
    def size(self) -> int:
        return len(self.lows) + 1

    def buckets(self, values: Array) -> Array:
        """Values are clipped. Numbers go to the nearest whole one, and times to their day."""
        values = values.clip(self.low, self.high) + 0.0
        values = np.rint(values) if self.step == 1 else values
        found = np.searchsorted(self.lows, values, "right") - 1
        return np.where(np.isnan(values), len(self.lows), found)

    @property
    def examples(self) -> Array:
        """One value from each bucket."""
        return np.r_[self.lows, np.nan]


@dataclass(frozen=True)
class LevelList:
    """The public levels of a category, sorted. The last bucket has missing and other values."""

    levels: tuple[str, ...]

    @property
    def size(self) -> int:
        return len(self.levels) + 1

    @cached_property
    def places(self) -> dict[str, int]:
        return {level: place for place, level in enumerate(self.levels)}

    def buckets(self, values: Coded) -> Array:
        known, unlisted = self.places, len(self.levels)
        found = [known.get(level, known.get(level.strip(), unlisted)) for level in values.levels]
        return values.mapped(found, unlisted)

    @property
    def examples(self) -> Coded:
        """One value from each bucket."""
        return Coded.of([*self.levels, None])


Domain: TypeAlias = Range | LevelList
Domains: TypeAlias = Mapping[str, Domain]


def buckets_of(batch: Batch, schema: Schema, domains: Domains) -> dict[str, Array]:
    """The bucket of each value, by column."""
    return {name: domains[name].buckets(own) for name, own in batch.columns(schema).items()}


def domain_fields(domains: Domains) -> dict[str, Any]:
    """As a sketch file holds them."""
    return {name: asdict(domain) for name, domain in domains.items()}


def restore_domains(schema: Schema, fields: Any) -> Domains:
    domains: dict[str, Domain] = {}
    for column in schema:
        own = fields[column.name]
        if column.kind == "category":
            domains[column.name] = LevelList(names(own["levels"]))
            continue
        low, high, step = float(own["low"]), float(own["high"]), own["step"]
        require(-limits.MAGNITUDE <= low < high <= limits.MAGNITUDE and step in (0, 1, DAY))
        domains[column.name] = Range(low, high, step)
    return domains
