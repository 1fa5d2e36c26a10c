"""Random numbers that are the same on every machine and version, as NumPy's need not be."""

import hashlib
import math

import numpy as np

from sketchlearn.base.arrays import Array, Seed, generator


def whole_seed(seed: Seed) -> int:
    """A seed that can be written down."""
    rng = generator(seed)
    return int(seed) if isinstance(seed, int | np.integer) else int(rng.integers(2**63))


def words(seed: int, label: str, *shape: int, dtype: str = "<u8") -> Array:
    """The SHAKE-128 stream of "sketchlearn LABEL SEED", as little-endian unsigned integers."""
    stream = hashlib.shake_128(f"sketchlearn {label} {seed}".encode())
    return np.frombuffer(stream.digest(math.prod(shape) * np.dtype(dtype).itemsize), dtype).reshape(
        shape
    )


def signs(seed: int, label: str, *shape: int) -> Array:
    return 1.0 - 2.0 * (words(seed, label, *shape, dtype="u1") & 1)


def permutation(seed: int, label: str, count: int) -> Array:
    return np.argsort(words(seed, label, count), kind="stable")


def matrix(seed: int, law: str, count: int, width: int) -> Array:
    """Independent "gaussian" or "bernoulli" entries of variance 1/count, a stream for each row."""
    from scipy.special import ndtri

    quantiles = ndtri((np.arange(65536) + 0.5) / 65536)
    # Rounded far above the last digits, in which libraries may differ.
    levels = np.rint(quantiles * 4096) / 4096 if law == "gaussian" else np.sign(quantiles)
    levels, rows = levels / math.sqrt(count), np.empty((count, width))
    for index, row in enumerate(rows):
        levels.take(words(seed, f"row {index}", width, dtype="<u2"), out=row, mode="wrap")
    return rows
