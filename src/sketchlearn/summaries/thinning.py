"""Thinning: far down a long input, a row adds to only some of the Fourier features.

The rows are dealt into B hands, and each panel of frequencies sums one hand with B times its
weight. The sums stay unbiased and still add. B grows with the rows that came before, just slowly
enough that every feature is as precise as `WHOLE_ROWS` rows would make it.
"""

import zlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sketchlearn.base import portable
from sketchlearn.base.arrays import Array
from sketchlearn.features import Fourier

if TYPE_CHECKING:
    from sketchlearn.features.fourier_kernel import FourierKernel

WHOLE_ROWS = 100_000  # at the start of each input and group, which add to every feature
THINNED_LIMIT = 1 / 2_000  # the variance of a feature's mean past which decoding suffers
PANEL = 32  # frequencies in a panel at least, which is what the kernel takes at once
MOST_HANDS = 256
PROBES = 256  # which give the variance to within about 9%


@dataclass(frozen=True, eq=False)
class ThinningError:
    """Stand-ins for the error that thinning has put in each sum, which add just as it does.

    Each thinned batch adds the deviation of its error to every probe, with signs of its own. So the
    probes of a shard cancel when that very shard is subtracted, and grow when the same rows are
    subtracted in another order. A plain sum of variances could not tell the two apart.
    """

    probes: Array = field(default_factory=lambda: np.zeros(PROBES))

    def __add__(self, other: "ThinningError") -> "ThinningError":
        return ThinningError(self.probes + other.probes)

    def __sub__(self, other: "ThinningError") -> "ThinningError":
        return ThinningError(self.probes - other.probes)

    @property
    def variance(self) -> float:
        """At most, of any one of the sums."""
        return float(np.mean(self.probes**2))


def hand_count(before: float) -> int:
    """B, a power of two, for rows that come after so many others."""
    return 1 << int(np.log2(np.clip(2 * before / WHOLE_ROWS, 1, MOST_HANDS)))


def dealing_seed(some_cells: Array, count: int, before: float) -> int:
    """It differs from batch to batch, and is the same whenever that input is read."""
    return zlib.crc32(some_cells.astype(np.float32).tobytes(), count) + (int(before) << 32)


def deal(count: int, hands: int, wanted: int, seed: int) -> tuple[Array, Array]:
    """The rows in the first few hands, end to end, and where each of those hands ends.

    Each run of B rows gives one to each hand, from a random start. Neither a sorted input nor one
    that repeats itself can then favour a hand.
    """
    runs = np.arange(0, count, hands)
    starts = portable.words(seed, "panels", len(runs), dtype="u1").astype(np.intp)
    dealt = runs + ((starts + np.arange(wanted)[:, None]) & (hands - 1))
    return dealt[dealt < count], np.cumsum(len(runs) - (dealt[:, -1] >= count))


class Thinner:
    """Sums some Fourier features, by as many hands as the rows before allow."""

    def __init__(self, features: Fourier) -> None:
        self.features = features

    @cached_property
    def _kernel(self) -> "FourierKernel":
        from sketchlearn.features.fourier_kernel import FourierKernel

        return FourierKernel(self.features.projection.matrix, self.features.octaves)

    def __call__(
        self, columns: Array, rows: Array, weights: Array | None, before: float
    ) -> tuple[Array, ThinningError]:
        """For some of the latent rows, which lie column by column. The weights are theirs."""
        hands, count = hand_count(before), len(rows)
        panels = min(hands, 1 << int(np.log2(max(self.features.projection.count / PANEL, 1))))
        seed = dealing_seed(columns[:, rows[:: 1 + count // 16]], count, before)
        dealt, ends = deal(count, hands, panels, seed)
        own = None if weights is None else weights[dealt]
        sums = hands * self._kernel.dealt(columns, rows[dealt], own, ends)
        squares = count if weights is None else weights @ weights
        # With so few digits, adding and subtracting the probes is exact.
        mantissa, exponent = np.frexp(np.sqrt((hands - 1) * squares))
        deviation = np.ldexp(np.rint(mantissa * 1024) / 1024, exponent)
        return sums, ThinningError(deviation * portable.signs(seed, "probes", PROBES))
