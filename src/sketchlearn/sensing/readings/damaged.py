"""A signal that is itself the measurement: it has gaps, or it is blurred."""

import numpy as np
from scipy import ndimage

from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.sensing import instruments
from sketchlearn.sensing.readings.common import Readings, as_channels

# If a share p of the samples is scattered at random, the nearest is on average about 0.5/√p away in
# an image, and 0.5/p in a vector. Scratches, letters and clicks leave it several times as far.
CLUMPED = 1.0
FAINT = 1e-6  # of a kernel's peak; borders below it are padding


def from_gaps(signal: Array, mask: Array, *, marks_missing: bool = False) -> Readings:
    """`signal` is whole, with anything in its gaps, or holds only the measured samples."""
    sides, whole = mask.shape, signal.shape[: mask.ndim] == mask.shape
    if whole and signal.ndim <= mask.ndim + 1:
        known = known_samples(signal, mask, marks_missing=marks_missing)
        signal = signal[known]
    else:
        known = ~mask if marks_missing else mask
        if known.sum() not in signal.shape:
            raise InputError(
                f"the mask has shape {sides} and marks {known.sum():,} samples as measured, "
                f"but the signal has shape {signal.shape}"
            )
    A = instruments.masked(known)
    values = as_channels(signal, A.shape[0], f"the mask marks {A.shape[0]:,} samples")
    return Readings(A, values, sides, f"{A.shape[0]:,} of {known.size:,} samples")


def known_samples(signal: Array, mask: Array, *, marks_missing: bool) -> Array:
    """The mask, or its opposite if it is said or seen to mark the gaps, as many masks do."""
    if mask.all() if marks_missing else not mask.any():
        raise InputError("the mask leaves no sample as measured")
    if marks_missing:
        return ~mask
    marked_blank, rest_blank = _is_blank(signal[mask]), _is_blank(signal[~mask])
    if marked_blank or rest_blank:
        return mask if rest_blank else ~mask
    if mask.mean() < 0.5:
        distance = ndimage.distance_transform_edt(~mask).mean()
        regular = mask.ndim == 2 and _is_whole_lines(mask) and distance < 1 / mask.mean()
        if distance * mask.mean() ** (1 / mask.ndim) > CLUMPED and not regular:
            raise InputError(
                f"the mask marks only {mask.mean():.1%} of the signal as measured, in strokes or "
                "patches; if those are the damage, give it with --missing instead"
            )
    return mask


def _is_whole_lines(mask: Array) -> bool:
    return bool((mask == mask[0]).all() or (mask[:, 0] == mask.T).all())


def _is_blank(samples: Array) -> bool:
    """Whether they all hold one value, or one colour."""
    return bool(np.isnan(samples).all() or (samples == samples[:1]).all())


def from_blur(image: Array, kernel: Array, gaps: Readings | None = None) -> Readings:
    """A blurred image, which may have `gaps` too. The kernel is scaled to a sum of 1."""
    if image.ndim not in (2, 3):
        raise InputError(f"a blurred image has a height and a width, not the shape {image.shape}")
    seen = gaps or from_gaps(image, np.ones(image.shape[:2], bool))
    kernel = _trimmed(kernel)
    if len(seen.sides) != 2 or np.greater(kernel.shape, seen.sides).any():
        raise InputError(f"the kernel, of shape {kernel.shape}, is larger than the image")
    margins = tuple(((side - 1) // 2, side // 2) for side in kernel.shape)
    sides = tuple(side + sum(margin) for side, margin in zip(seen.sides, margins, strict=True))
    A = instruments.blur(kernel / kernel.sum(), sides)
    description = "a blur of {} × {} pixels".format(*kernel.shape)
    if gaps:
        A, description = gaps.A @ A, f"{gaps.description} and {description}"
    return Readings(A, seen.values, sides, description, margins)


def _trimmed(kernel: Array) -> Array:
    """Without the empty border of a kernel that was padded, often to the size of the image."""
    if kernel.ndim == 3 and kernel.shape[2] <= 4:  # a grey picture that was saved in colour
        colours = kernel[..., : 3 if kernel.shape[2] >= 3 else 1]
        kernel = colours[..., 0] if (colours == colours[..., :1]).all() else kernel
    if kernel.ndim != 2 or np.iscomplexobj(kernel):
        raise InputError(
            "the kernel must be real, with a height, a width and no colour, "
            f"not {kernel.dtype} {kernel.shape}"
        )
    kernel = kernel.astype(float)
    if not kernel.sum() > 0:
        raise InputError(f"a blur kernel must have a positive sum, not {kernel.sum():g}")
    lit = np.abs(kernel) > FAINT * np.abs(kernel).max()
    middle = tuple(side // 2 for side in kernel.shape)
    if kernel[0, 0] > kernel.max() / 2 and not (lit[middle[0]].any() or lit[:, middle[1]].any()):
        # It is centred on the corner, ready for an FFT.
        kernel, lit = np.fft.fftshift(kernel), np.fft.fftshift(lit)
    reaches = [np.abs(at - centre).max() for at, centre in zip(lit.nonzero(), middle, strict=True)]
    return kernel[tuple(slice(c - r, c + r + 1) for c, r in zip(middle, reaches, strict=True))]
