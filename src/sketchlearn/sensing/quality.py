"""How close a recovered signal is to the original."""

from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter

from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError

WINDOW = 7


def peak_of(reference: Array) -> float:
    """The range of an 8- or 16-bit type, or else that of the values."""
    if reference.dtype in (np.uint8, np.uint16):
        return float(np.iinfo(reference.dtype).max)
    values = np.abs(reference) if np.iscomplexobj(reference) else reference.astype(float)
    return float(np.ptp(values)) or 1.0


def _pair(reference: Any, signal: Any) -> tuple[Array, Array]:
    if np.shape(reference) != np.shape(signal):
        raise InputError(
            f"the reference has shape {np.shape(reference)}, and the signal {np.shape(signal)}"
        )
    return np.asarray(reference) * np.float64(1), np.asarray(signal) * np.float64(1)


def decibels(power: float, error: float) -> float:
    return float(10 * np.log10(power / error)) if error else np.inf


def psnr(reference: Any, signal: Any, peak: float | None = None) -> float:
    """The peak signal-to-noise ratio: 10·log₁₀(peak² / mean squared error).

    Parameters
    ----------
    reference, signal : array-like of the same shape
    peak : float, optional
        The full range of a value, such as 255. By default, it follows from the reference.

    Returns
    -------
    float
        In dB. Higher is better.

    Examples
    --------
    >>> from sketchlearn import sensing
    >>> round(sensing.psnr([0.0, 1.0], [0.1, 0.9], peak=1.0), 1)
    20.0
    """
    a, b = _pair(reference, signal)
    return decibels(
        (peak or peak_of(np.asarray(reference))) ** 2, float(np.mean(np.abs(a - b) ** 2))
    )


def ssim(reference: Any, signal: Any, peak: float | None = None) -> float:
    """Wang, Bovik, Sheikh and Simoncelli's structural similarity, in uniform windows of 7.

    Parameters
    ----------
    reference, signal : array-like of the same shape
        With at least 7 samples along each side. Complex values count by their magnitudes.
    peak : float, optional
        As for `psnr`.

    Returns
    -------
    float
        From −1 to 1, which is for equal signals.

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> image = np.eye(8)
    >>> round(sensing.ssim(image, image), 2), round(sensing.ssim(image, image / 2), 1)
    (1.0, 0.6)
    """
    a, b = (np.abs(x) if np.iscomplexobj(x) else x for x in _pair(reference, signal))
    peak, axes = peak or peak_of(np.asarray(reference)), tuple(range(min(a.ndim, 2)))
    if min(a.shape[:2]) < WINDOW:
        raise InputError(f"SSIM needs at least {WINDOW} samples along each side")
    inside, count = (slice(WINDOW // 2, -(WINDOW // 2)),) * len(axes), WINDOW ** len(axes)
    ma, mb, aa, bb, ab = (
        uniform_filter(x, WINDOW, axes=axes)[inside] for x in (a, b, a * a, b * b, a * b)
    )
    spread, shared = (count / (count - 1) * x for x in (aa + bb - ma**2 - mb**2, ab - ma * mb))
    low, high = (0.01 * peak) ** 2, (0.03 * peak) ** 2
    return float(
        np.mean(
            (2 * ma * mb + low) * (2 * shared + high) / ((ma**2 + mb**2 + low) * (spread + high))
        )
    )
