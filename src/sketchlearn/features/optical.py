"""A simulated optical processing unit. It shows such a device's accuracy, never its speed."""

import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.archive import Arrays, require, shaped
from sketchlearn.base.arrays import Array, Seed, check_not_negative, check_positive, generator
from sketchlearn.features.projections import Projection

CAMERA_LEVELS = 255


@dataclass(frozen=True, eq=False, repr=False)
class Optical(Projection):
    """Light passes binary mirrors and a scattering medium, and a camera reads |Mx|², in 8 bits.

    A row is shown one bit plane at a time, with and without an anchor a of mirrors that are always
    on. Then |Mx + a|² − |Mx|² − |a|² is linear in x. That linear map is unknown until it is
    calibrated from test patterns, and decoders see only the calibration. Make one with `draw`.

    Attributes
    ----------
    matrix : ndarray of shape (m, d)
        The calibration, which is an estimate of the map that the unit applies.
    bits : int
        The number of bit planes that each input is rounded to.
    noise : float
        The camera's noise, as a share of the mean intensity.

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import features
    >>> unit = features.Optical.draw(features.gaussian(4, 50, 1.0), low=0, high=1)
    >>> rows = np.random.default_rng(0).random((20, 4))
    >>> exact = rows @ unit.matrix.T
    >>> bool(np.linalg.norm(unit(rows) - exact) < 0.1 * np.linalg.norm(exact))
    True
    """

    medium: Array  # complex, count × (width + 1); the last column is the anchor
    span: Array  # the lowest and the highest input
    bits: int
    noise: float  # the camera's, as a share of the mean intensity
    gains: Array  # applied after the camera, to give each row its length
    calibration: Array

    def __post_init__(self) -> None:
        self.__dict__.update(count=len(self.medium), width=self.medium.shape[1] - 1)

    @classmethod
    def draw(
        cls,
        like: Projection,
        low: Any,
        high: Any,
        *,
        bits: int = 8,
        noise: float = 0.01,
        random_state: Seed = 0,
    ) -> "Optical":
        """A unit whose rows are as long as those of `like`. Inputs are clipped to low and high."""
        rng, count, width = generator(random_state), like.count, like.width
        span = np.array([np.min(low), np.max(high)], float)
        check_positive(span[1] - span[0], "high − low")
        check_not_negative(noise, "the noise")
        limits.check_bytes(24 * count * width, "the medium", "use fewer features")
        medium = rng.normal(size=(count, width + 1, 2)) @ [1, 1j] / np.sqrt(width)
        medium[:, -1] /= np.abs(medium[:, -1])
        bits = limits.check_count(bits, "bits", 24)
        unit = cls(medium, span, bits, noise, np.ones(count), np.empty((count, width)))
        patterns = rng.integers(2, size=(20 * width + 1000, width)).astype(float)
        found = np.linalg.lstsq(patterns, unit._linear(patterns, rng))[0].T
        gains = like.lengths / np.linalg.norm(found, axis=1)
        return replace(unit, gains=gains, calibration=found * gains[:, None])

    def _camera(self, fields: Array, rng: np.random.Generator) -> Array:
        """Intensities average 1 without the anchor and 2 with it, and saturate at 16."""
        light = (
            fields.real**2 + fields.imag**2 + self.noise * rng.standard_normal(fields.shape, "f")
        )
        return np.rint(np.clip(light / 16, 0, 1) * CAMERA_LEVELS) * (16 / CAMERA_LEVELS)

    def _linear(self, patterns: Array, rng: np.random.Generator) -> Array:
        fields = patterns @ self.medium[:, :-1].T
        return self._camera(fields + self.medium[:, -1], rng) - self._camera(fields, rng) - 1

    def __call__(self, rows: Array) -> Array:
        rng = np.random.default_rng(zlib.crc32(rows.tobytes()))
        (low, high), top = self.span, 2**self.bits - 1
        levels = np.rint(np.clip((rows - low) / (high - low), 0, 1) * top).astype(np.int64)
        planes = sum(2**bit * self._linear(levels >> bit & 1, rng) for bit in range(self.bits))
        return planes * self.gains * ((high - low) / top) + self.calibration.sum(axis=1) * low

    @property
    def matrix(self) -> Array:
        return self.calibration

    def arrays(self) -> dict[str, Array]:
        camera = np.array([self.bits, self.noise], float)
        return {
            "medium": self.medium,
            "span": self.span,
            "camera": camera,
            "gains": self.gains,
            "frequencies": self.calibration,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, width: int) -> "Optical":
        medium = shaped(arrays["medium"], None, width + 1, kinds="c")
        bits, noise = shaped(arrays["camera"], 2)
        span, gains = shaped(arrays["span"], 2), shaped(arrays["gains"], len(medium))
        require(1 <= bits <= 24 and span[0] < span[1])
        return cls(
            medium, span, int(bits), noise, gains, shaped(arrays["frequencies"], len(medium), width)
        )
