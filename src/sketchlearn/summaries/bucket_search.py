"""Find each cell's bucket among sorted edges, about twice as fast as a binary search.

The leading bits of a value's distance from the middle edge give a key that rises with the value,
in steps that grow with the distance. A table gives the first bucket that each key can be in, and
the right one is nearly always that or one of the next two.
"""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled

NEAREST, FARTHEST = -10, 8  # the powers of two, of the middle edges' spread, that keys tell apart
FINE_BITS, COARSE_BITS, MANY_EDGES = 9, 4, 256  # so many keys to each power of two, as bits


class BucketSearch:
    """`edges[starts[k]:starts[k + 1]]` holds the lower edge of each of column k's buckets.

    Each column's first edge is −∞. Its last is +∞, and that bucket is for the missing cells.
    """

    def __init__(self, edges: Array, starts: Array) -> None:
        self.edges, self.starts, lengths = edges, starts, np.diff(starts)
        self.bits = FINE_BITS if lengths.max(initial=0) > MANY_EDGES else COARSE_BITS
        finite = np.where(np.isfinite(edges), edges, 0)
        low, self.centres, high = (
            finite[starts[:-1] + (share * lengths).astype(int)] for share in (0.35, 0.5, 0.65)
        )
        self.factors = 1 / np.where(high - low > 1e-300, high - low, 1)
        self.tables = np.empty((len(lengths), 2 * _half(self.bits) + 1), np.uint16)
        for k, table in enumerate(self.tables):
            own, keys = (
                edges[starts[k] + 1 : starts[k + 1] - 1],
                np.empty(lengths[k] - 2, np.uint32),
            )
            _keys(own, self.centres[k], self.factors[k], self.bits, keys)
            table[:] = np.searchsorted(keys, np.arange(len(table)))

    def __call__(self, columns: Array) -> Array:
        """Each cell's bucket within its column, as columns × rows."""
        buckets, keys = np.empty(columns.shape, np.uint16), np.empty(columns.shape[1], np.uint32)
        for k, (cells, out) in enumerate(zip(columns, buckets, strict=True)):
            edges, centre, factor = (
                self.edges[self.starts[k] : self.starts[k + 1]],
                self.centres[k],
                self.factors[k],
            )
            _keys(cells, centre, factor, self.bits, keys)
            _buckets(cells, keys, edges, self.tables[k], out)
        return buckets


def _half(bits: int) -> int:
    """The keys on each side of the centre."""
    return ((FARTHEST - NEAREST) << bits) + 1


@compiled
def _keys(values: Array, centre: float, factor: float, bits: int, out: Array) -> None:
    half, least = ((FARTHEST - NEAREST) << bits) + 1, (1023 + NEAREST) << bits
    for i in range(len(values)):
        offset = (values[i] - centre) * factor
        distance = abs(offset) + 2.0**NEAREST
        distance = distance if distance < 2.0**FARTHEST else 2.0**FARTHEST
        step = (np.float64(distance).view(np.int64) >> (52 - bits)) - least
        out[i] = half - 1 - step if offset < 0 else half + step


@compiled
def _buckets(values: Array, keys: Array, edges: Array, table: Array, out: Array) -> None:
    above, missing = edges[1:], len(edges) - 1
    for i in range(len(values)):
        value, place = values[i], np.uintp(table[keys[i]])
        place += np.uintp(value >= above[place])
        place += np.uintp(value >= above[place])
        if value >= above[place]:  # bisect for the last edge that is at most the value
            last = np.uintp(table[keys[i] + 1])
            while place < last:
                middle = (place + last + np.uintp(1)) >> np.uintp(1)
                below = value < edges[middle]
                place, last = (place, middle - np.uintp(1)) if below else (middle, last)
        out[i] = place if value == value else missing
