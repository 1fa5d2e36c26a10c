"""What the readings of every instrument have in common: an operator, channels, and masks."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import sparray
from scipy.sparse.linalg import LinearOperator

from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.base.files import PathLike
from sketchlearn.sensing import signals
from sketchlearn.sensing.problem import Result, check_noise
from sketchlearn.sensing.recovery import recover
from sketchlearn.sensing.sounds import MOST_CHANNELS

BLURRED_MASK = 0.2  # the share of a mask's values that resizing or JPEG may have left grey


@dataclass(frozen=True)
class Method:
    """How to recover. `sigma` is the noise's deviation; the rest are options of `recover`."""

    solver: str | None = None
    basis: str | None = None
    sigma: float | None = None
    denoiser: str | None = None
    nonnegative: bool = False


@dataclass(frozen=True, eq=False)
class Readings:
    """`values` has a row for each channel, which `A` measured from a signal of these `sides`."""

    A: LinearOperator | Array | sparray
    values: Array
    sides: tuple[int, ...]
    description: str  # how the input was understood, for its user to check
    margins: tuple[tuple[int, int], ...] = ()  # to cut off, before and after, along each side
    are_coils: bool = False  # if so, the channels make one image: the root of their sum of squares
    transposed: bool = False  # if so, A measured the image's transpose, which has these sides

    @property
    def _frame(self) -> tuple[slice, ...]:
        margins = self.margins or [(0, 0)] * len(self.sides)
        return tuple(slice(a, side - b) for side, (a, b) in zip(self.sides, margins, strict=True))

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the recovered signal, with any channels last."""
        sides = tuple(part.stop - part.start for part in self._frame)
        sides = sides[::-1] if self.transposed else sides
        return sides if len(self.values) == 1 or self.are_coils else (*sides, len(self.values))

    def recover(self, method: Method) -> Result:
        sigma = method.sigma
        noise = None if sigma is None else check_noise(sigma) * math.sqrt(self.values.shape[1])
        found = recover(
            self.A,
            self.values,
            self.sides,
            solver=method.solver,
            basis=method.basis,
            noise=noise,
            denoiser=method.denoiser,
            nonnegative=method.nonnegative,
        )
        signal = np.linalg.norm(found.x, axis=-1) if self.are_coils else found.x
        signal = signal[self._frame].swapaxes(0, 1) if self.transposed else signal[self._frame]
        return replace(found, x=signal.reshape(self.shape))


def from_matrix(A: Array | sparray, y: Array, shape: tuple[int, ...] | None) -> Readings:
    if A.ndim != 2:
        raise InputError(f"A must be a matrix, not of shape {A.shape}; for a stack, use --patterns")
    values = as_channels(y, A.shape[0], f"A has shape {A.shape}")
    return Readings(A, values, shape or A.shape[1:], f"{A.shape[0]:,} measurements by a matrix")


def as_channels(y: Array, count: int, reason: str) -> Array:
    """A row of `count` measurements for each channel, whether channels came first or last."""
    rows = np.atleast_2d(y.squeeze())
    rows = rows if rows.shape[-1] == count else rows.T
    if rows.shape[1:] != (count,) or not 0 < len(rows) <= MOST_CHANNELS:
        raise InputError(
            f"{reason}, so y must have shape ({count},), or a row or column of that length for "
            f"each of up to {MOST_CHANNELS} channels, not {y.shape}"
        )
    if not np.isfinite(rows).all():
        raise InputError("y holds NaN or infinity")
    return rows.astype(np.result_type(rows, float))


def read_mask(path: PathLike) -> Array:
    """True where an image is white, or opaque if it is of one colour; or an array is nonzero."""
    if signals.is_readable_array(path):
        values = signals.read_numbers(path).squeeze()
        mask = np.atleast_1d(values != 0)
    else:
        values = np.atleast_3d(signals.read_signal(path))
        has_alpha = values.shape[2] in (2, 4)
        level = values[..., : values.shape[2] - has_alpha].max(axis=2)
        if has_alpha and np.ptp(values[..., -1]):
            level = values[..., -1]
        values = level / (level.max() or 1)
        mask = values > 0.5
    levels = np.abs(values * 1.0) if values.dtype != bool else np.ones(1)
    top = levels.max()
    if np.isnan(top) or np.mean((levels > top / 4) & (levels < 3 * top / 4)) > BLURRED_MASK:
        raise InputError(f"{path} is no mask: it should hold only 0 and 1, or black and white")
    # An array may repeat its mask for each colour or coil.
    for axis in (0, -1):
        if mask.ndim == 3 and mask.shape[axis] == min(mask.shape):
            layers = np.moveaxis(mask, axis, 0)
            mask = layers[0] if (layers == layers[0]).all() else mask
    if mask.ndim > 2:
        raise InputError(f"{path} has shape {mask.shape}; one mask must serve every channel")
    return mask
