"""What a pass is to sum, and which rows it leaves out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from sketchlearn.base import limits
from sketchlearn.execution.periods import Periods, by_period
from sketchlearn.summaries.fourier import Device
from sketchlearn.tables.batch import Batch


class Summing(Protocol):
    """What the driver needs of a plan, plain or private."""

    def summarisers(self, device: Device = "cpu") -> Mapping[str, Any]: ...

    def check_groups(self, count: int, by: str | None, periods: float = 1) -> None: ...


@dataclass(frozen=True)
class Task:
    """What to sum, and over which rows."""

    plan: Summing
    by: str | None = None
    drop_missing: bool = False
    groups: frozenset[str] | None = None  # if given, the rows of other groups are ignored
    device: Device = "cpu"
    periods: Periods | None = (
        None  # which split each group further; a row without a date is dropped
    )
    weighted: bool = False

    @property
    def counts_first(self) -> bool:
        """Whether a row's place in its input fails to tell how much has been summed before it."""
        return bool(self.by or self.periods or self.drop_missing or self.weighted)

    def check_groups(self, keys: Collection[str]) -> None:
        """Refuse rows that are summed under too many keys."""
        if not self.periods:
            self.plan.check_groups(len(keys), self.by)
            return
        periods = by_period(keys)
        limits.check_count(
            len(periods) or 1, f"the periods of {self.periods.column}", limits.PERIODS
        )
        groups = len(set().union(*periods.values())) or 1
        self.plan.check_groups(groups, self.by, len(keys) / groups)


def screened(
    batch: Batch, drop_missing: bool, periods: Periods | None = None
) -> tuple[Batch, int, int]:
    """The rows to sum, how many rows there were, and how many were dropped for a missing cell.

    A row with no weight cannot be counted, so it is always dropped. One of weight zero is repeated
    no times, so it is neither kept nor dropped.
    """
    if batch.blank is not None:
        batch = replace(batch.take(~batch.blank), blank=None)
    dropped = np.zeros(len(batch), bool)
    if drop_missing:
        dropped |= np.isnan(batch.numbers).any(axis=1)
        if batch.groups is not None:
            dropped |= batch.groups.codes < 0
    if periods:
        dropped |= np.isnan(batch.dates[:, periods.place])
    unused = dropped
    if batch.weights is not None:
        dropped |= np.isnan(batch.weights)
        unused = dropped | (batch.weights == 0)
    return batch.take(~unused) if unused.any() else batch, len(batch), int(dropped.sum())
