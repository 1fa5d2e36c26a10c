"""Thinning: far down a long input, a row adds to only some of the Fourier features.

The frequencies are dealt into B panels, and each row adds to one of them with B times its weight.
The sums stay unbiased and still add. B grows with the rows that came before, just slowly enough
that every feature is as precise as `WHOLE_ROWS` rows would make it.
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
MOST_PANELS = 256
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


class Thinner:
    """Sums some Fourier features, by as many panels as the rows before allow."""

    def __init__(self, features: Fourier) -> None:
        self.features = features

    @cached_property
    def _kernel(self) -> "FourierKernel":
        from sketchlearn.features.fourier_kernel import FourierKernel

        return FourierKernel(self.features.projection.matrix, self.features.octaves)

    def panels(self, before: float) -> int:
        """A power of two."""
        most = min(2 * before / WHOLE_ROWS, self.features.projection.count / PANEL, MOST_PANELS)
        return 1 << int(np.log2(max(most, 1)))

    def __call__(
        self, columns: Array, rows: Array, weights: Array | None, before: float
    ) -> tuple[Array, ThinningError]:
        """For some of the latent rows, which lie column by column. The weights are theirs."""
        panels, count = self.panels(before), len(rows)
        seed = zlib.crc32(columns[:, rows[:: 1 + count // 16]].astype(np.float32).tobytes(), count)
        seed += int(before) << 32
        # Each run of B rows gives one to each panel, from a random start. Neither a sorted input
        # nor one that repeats itself can then favour a panel.
        runs = np.arange(0, count, panels)
        starts = portable.words(seed, "panels", len(runs), dtype="u1").astype(np.intp)
        dealt = runs + ((starts + np.arange(panels)[:, None]) & (panels - 1))
        ends, dealt = np.cumsum(len(runs) - (dealt[:, -1] >= count)), dealt[dealt < count]
        own = None if weights is None else weights[dealt]
        sums = panels * self._kernel.dealt(columns, rows[dealt], own, ends)
        squares = count if weights is None else weights @ weights
        # With so few digits, adding and subtracting the probes is exact.
        mantissa, exponent = np.frexp(np.sqrt((panels - 1) * squares))
        deviation = np.ldexp(np.rint(mantissa * 1024) / 1024, exponent)
        return sums, ThinningError(deviation * portable.signs(seed, "probes", PROBES))
