"""A plan from public bounds and a seed alone.

Sites must arrive at the very same bits, so it is built from portable random numbers, with only the
operations that IEEE 754 rounds exactly.
"""

import math
import re

import numpy as np

from sketchlearn.base import limits, portable
from sketchlearn.base.arrays import Array, Seed
from sketchlearn.features import Fourier
from sketchlearn.sketching.domains import Domains, Range
from sketchlearn.sketching.plan import Plan
from sketchlearn.sketching.planning.bands import octaves_for
from sketchlearn.sketching.planning.bins import even_bins
from sketchlearn.sketching.planning.calibration import default_size
from sketchlearn.sketching.reordering import places
from sketchlearn.summaries.encoder import FROM_BOUNDS, Encoder
from sketchlearn.tables.schema import Schema

# The share of the frequencies below each power of two, in radians to half of a column's range.
# Most suit data that fills its bounds; the rest suit data that fills a tenth of them.
SHARES, POWERS = (0, 0.62, 1), (1, 3, 6)
# One low frequency in this many is made finer along a single column, whose bounds may be loose.
LOOSE_COLUMN = 8
LOOSE_FACTOR = 10  # how many times finer such a frequency is along that column


def bounded_plan(schema: Schema, domains: Domains, size: int | None, seed: Seed) -> Plan:
    ranges = {n: (d.low, d.high) for n in schema.numbers if isinstance(d := domains[n], Range)}
    encoder = _encoder(ranges, size, seed) if ranges else None
    grid, binning = even_bins(schema, domains)
    return Plan(schema, domains=domains).with_parts(encoder=encoder, grid=grid, binning=binning)


def _encoder(bounds: dict[str, tuple[float, float]], size: int | None, seed: Seed) -> Encoder:
    """Its z-scores run from −1 at the lower bounds to 1 at the upper."""
    low, high = table = np.array(list(bounds.values())).T
    size = size or default_size(len(low))
    octaves = octaves_for(size)
    limits.check_bytes(8 * size // octaves * len(low), "the frequencies", "lower --size")
    # The frequencies go with the names, so that the order of the bounds does not matter.
    ranks = places(tuple(sorted(bounds, key=_natural)), tuple(bounds))
    frequencies = _frequencies(size // octaves, len(low), octaves, portable.whole_seed(seed))
    features = Fourier(frequencies[:, ranks], octaves)
    centre, scale = (low + high) / 2, (high - low) / 2
    return Encoder(tuple(bounds), centre, scale, None, features, FROM_BOUNDS, bounds=table)


def _natural(name: str) -> tuple[str, str]:
    """Sort by code point, with runs of digits by their value: x2 comes before x10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name), name


def _frequencies(count: int, width: int, octaves: int, seed: int) -> Array:
    quarters = portable.words(seed, "directions", count, width, 4, dtype="<u2").astype(np.int64)
    directions = 2 * quarters.sum(axis=2) - (4 * 65535 + 1)  # close to Gaussian, and never zero
    directions = directions / np.sqrt((directions**2).sum(axis=1))[:, None]
    places = (np.arange(count) + 0.5) / count
    upper = (places > SHARES[1]).astype(int)
    shares, powers = np.array(SHARES), np.array(POWERS)
    powers = powers[upper] + (places - shares[upper]) * (np.diff(powers) / np.diff(shares))[upper]
    powers -= (octaves.bit_length() - 1) / 2 - 0.5
    frequencies = directions * np.ldexp(1 + powers % 1, np.floor(powers).astype(int))[:, None]
    closer = np.arange(0, math.floor(SHARES[1] * count), LOOSE_COLUMN)
    frequencies[closer, closer // LOOSE_COLUMN % width] *= LOOSE_FACTOR
    return frequencies
