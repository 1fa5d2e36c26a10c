"""A single-pixel camera: stored patterns, or the numbers of Walsh patterns."""

import math

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.sensing import instruments
from sketchlearn.sensing.instruments import WalshOrder
from sketchlearn.sensing.operators import as_shape
from sketchlearn.sensing.readings.common import Readings, as_channels

# Over m patterns, chance makes one order's image smoother than another's by a share of about 1/√m.
CLEAR_LEAD = 1.5


def from_patterns(y: Array, stack: Array, shape: tuple[int, ...] | None) -> Readings:
    """The patterns lie along the first axis or the last, and may be flattened."""
    count = max(y.shape, default=1)
    if stack.ndim not in (2, 3) or count not in (stack.shape[0], stack.shape[-1]):
        raise InputError(
            f"there are {count:,} measurements, so the patterns must be {count:,} × height × "
            f"width, not of shape {stack.shape}"
        )
    stack = stack if len(stack) == count else np.moveaxis(stack, -1, 0)
    if stack.ndim == 2 and shape is None:
        raise InputError("the patterns are flattened; give the image's --shape")
    shape = shape or stack.shape[1:]
    if len(shape) != 2 or stack.shape[1:] not in (shape, (math.prod(shape),)):
        raise InputError(f"patterns of shape {stack.shape[1:]} do not make the shape {shape}")
    if stack.dtype == np.uint8 and stack.max() == 255:  # saved as pictures, where white is 1
        stack = stack / np.float32(255)
    A = instruments.patterns(stack.reshape(count, *shape))
    values = as_channels(y, count, f"there are {count:,} patterns")
    return Readings(A, values, shape, f"{count:,} patterns")


def from_walsh(
    y: Array, rows: Array, shape: tuple[int, ...] | None, order: WalshOrder | None = None
) -> Readings:
    """`rows` lists the patterns' numbers, from 0 or from 1, or is a mask over all the patterns."""
    if rows.dtype == bool:
        if not rows.any():
            raise InputError("the mask marks no pattern")
        shape = shape or (rows.shape if rows.ndim == 2 else None)
        if shape and rows.size != math.prod(shape):
            raise InputError(f"a mask of shape {rows.shape} does not fit the shape {shape}")
        rows, firsts = np.flatnonzero(rows), [0]
    else:
        firsts = [0, 1] if rows.min() >= 1 else [0]
    if shape is None or len(as_shape(shape)) != 2:
        raise InputError("give the image's height and width with --shape")
    firsts = [first for first in firsts if rows.max() - first < math.prod(shape)] or [0]
    values = as_channels(y, len(rows), f"there are {len(rows):,} patterns")
    if np.iscomplexobj(values):
        raise InputError("the measurements of Walsh patterns must be real")
    # About half of the sums over patterns of −1 and 1 are negative, and none over 0 and 1.
    binary = len(np.unique(rows)) >= 16 and values.min() >= 0

    def read(order: WalshOrder, first: int) -> Readings:
        places = instruments.natural_rows(rows - first, shape, order)
        places, signed = _as_signed(places, values) if binary else (places, values)
        description = (
            f"{len(rows):,} Walsh patterns of {'0' if binary else '−1'} and 1, "
            f"in {order} order from {first}"
        )
        A = instruments.walsh(places, shape)
        return Readings(A * 0.5 if binary else A, signed, shape, description)

    # The wrong numbering scrambles the image, so the right one gives the smoothest.
    trials = [
        min((read(name, first) for first in firsts), key=_roughness)
        for name in ([order] if order else instruments.WALSH_ORDERS)
    ]
    best, *rivals = sorted(trials, key=_roughness)
    if rivals and _roughness(rivals[0]) <= (1 + CLEAR_LEAD / len(rows) ** 0.5) * _roughness(best):
        raise InputError(
            "the measurements do not show in which order the Walsh patterns are numbered; "
            "name it with --order"
        )
    return best


def _roughness(readings: Readings) -> float:
    """The total variation of the sum of the patterns, each times its measurement."""
    image = (readings.A.T @ readings.values.sum(axis=0)).reshape(readings.sides)
    return float(np.hypot(np.diff(image, axis=0)[:, 1:], np.diff(image, axis=1)[1:]).sum())


def _as_signed(places: Array, values: Array) -> tuple[Array, Array]:
    """What patterns of −½ and ½ would have given, from what patterns of 0 and 1 gave.

    Each differs by half the image's sum. The pattern of all ones gives that exactly if there is no
    noise, but its error would go into every value. So it must agree with the mean of the others.
    """
    varied = values[:, places != 0]
    # The few coarse patterns give values far out, which would sway the mean.
    usual = np.clip(varied, *np.quantile(varied, [0.1, 0.9], axis=1, keepdims=True))
    half = usual.mean(axis=1, keepdims=True)
    if (places == 0).any():
        error = usual.std(axis=1, keepdims=True) / len(places) ** 0.5
        measured = values[:, places == 0].mean(axis=1, keepdims=True) / 2
        half = np.where(np.abs(measured - half) <= 4 * error, measured, half)
    return np.r_[0, places[places != 0]], np.c_[half, varied - half]
