"""MRI: one slice of Cartesian k-space, its mask, and any coil maps."""

from typing import Literal

import numpy as np
from scipy import fft

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array, or_one
from sketchlearn.base.errors import InputError, counted
from sketchlearn.sensing import instruments
from sketchlearn.sensing.readings.common import Readings

Origin = Literal["centre", "corner"]
MOST_COILS = 128
EMPTY = 0.25  # the share of a mask's samples that may lie in k-space's padding
DARK = 0.2  # a line with this share of another's energy lies outside the body
SMOOTH = 0.2  # cycles a pixel; the frequencies below it are densely sampled, and alias little
SEAM = 2.5  # times the energy of the steps beside it, from which a step is a picture's edge


def from_kspace(
    kspace: Array, mask: Array | None, coils: Array | None, origin: Origin | None = None
) -> Readings:
    """The operator is always the centred one. K-space in another layout is moved to suit it.

    `origin` is the pixel of the image at which the Fourier transform had its origin. Coils with
    no maps are recovered one by one.
    """
    kspace = _as_complex(kspace)
    if mask is None or mask.ndim == 1 or mask.shape in (kspace.shape[:2], kspace.shape[-2:]):
        grids, mask = _on_grid(kspace, mask)
    else:
        grids = _scattered(kspace, mask)
    if centred := _is_centred(grids):
        layout = "centred"
    else:
        grids, mask, layout = fft.fftshift(grids, (1, 2)), fft.fftshift(mask), "uncentred"
    grids = _within(grids, mask)
    maps = None if coils is None else _as_maps(coils, grids.shape)
    origin = origin or _origin(grids, mask, maps) or ("centre" if centred else "corner")
    if origin == "corner":
        grids = _origin_to_centre(grids)
    apart = maps is None and len(grids) > 1
    description = (
        f"{mask.mean():.1%} of {layout} k-space, {counted(len(grids), 'coil')}"
        f"{' without maps' if apart else ''}, origin at the image's {origin}"
    )
    values = grids[:, mask] if apart else grids[:, mask].reshape(1, -1)
    return Readings(instruments.mri(mask, maps), values, mask.shape, description, are_coils=apart)


def _as_complex(kspace: Array) -> Array:
    limits.check_bytes(16 * kspace.size, "k-space", "give one slice")
    if not np.iscomplexobj(kspace):
        if kspace.shape[-1:] != (2,):
            raise InputError(
                f"k-space must be complex, or have real and imaginary parts along its last axis, "
                f"not be {kspace.dtype} {kspace.shape}"
            )
        kspace = kspace[..., 0] + 1j * kspace[..., 1]
    if kspace.squeeze().ndim > 3:
        raise InputError(f"k-space has shape {kspace.shape}; give one slice, with any coils")
    if not np.isfinite(kspace).all() or not kspace.any():
        raise InputError("k-space holds NaN or infinity, or only zeros")
    return np.atleast_1d(kspace.squeeze()).astype(complex)


def _on_grid(kspace: Array, mask: Array | None) -> tuple[Array, Array]:
    """A grid for each coil, and a mask of the same height and width."""
    grids = kspace[None] if kspace.ndim == 2 else kspace
    if grids.ndim != 3 or (mask is None and kspace.ndim == 2 and _is_list(kspace)):
        raise InputError(
            f"k-space of shape {kspace.shape} holds only the sampled values; "
            "give a --mask of the image's height and width"
        )
    if mask is not None and mask.ndim == 2:
        coils_last = grids.shape[1:] != mask.shape
    else:
        coils_last = grids.shape[2] < grids.shape[0]
    grids = np.moveaxis(grids, 2, 0) if coils_last else grids
    filled = np.count_nonzero(grids, axis=0) > 0
    if mask is None:
        return grids, filled
    if mask.ndim == 1:  # it marks whole lines, along the axis that has its length and its gaps
        lines = [mask[None], mask[:, None]]
        fits = [line for line, n in zip(lines, filled.shape[::-1], strict=True) if n == len(mask)]
        if not fits:
            raise InputError(
                f"the mask has {len(mask):,} lines, but k-space has shape {kspace.shape}"
            )
        mask = np.broadcast_to(max(fits, key=lambda line: (filled & line).sum()), filled.shape)
    if not mask.any():
        raise InputError("the mask marks no sample")
    if (filled & ~mask).any() and np.mean(~filled[mask]) > EMPTY:
        raise InputError(
            "k-space is zero in many places that the mask marks, so the mask may be shifted, "
            "transposed or inverted; without --mask, the nonzero samples are used"
        )
    return grids, mask & filled  # scanners pad k-space with zeros, which masks seldom leave out


def _is_list(kspace: Array) -> bool:
    """Whether one axis is so short, and the other so long, that they are coils and samples."""
    return min(kspace.shape) <= MOST_COILS and max(kspace.shape) > 16 * min(kspace.shape)


def _scattered(values: Array, mask: Array) -> Array:
    """Put the sampled values in their places.

    They run along rows, as from NumPy, or down columns, as from MATLAB, with coils first or last.
    Only the right choice puts values of like size beside each other.
    """
    count, rest = divmod(values.size, mask.sum() or np.inf)
    count, lists = int(count), []
    if not rest and count <= MOST_COILS:
        if count == 1 or values.ndim == 1 or len(values) == count:
            lists.append(values.reshape(count, -1))
        if count > 1 and values.shape[-1] == count:
            lists.append(values.reshape(-1, count).T)
    if not lists:
        raise InputError(
            f"the mask has shape {mask.shape} and marks {mask.sum():,} samples, "
            f"but k-space has shape {values.shape}"
        )
    limits.check_bytes(64 * count * mask.size, "k-space", "use fewer coils")
    choices = []
    for listed in lists:
        along_rows, down_columns = np.zeros((2, count, *mask.shape), complex)
        along_rows[:, mask] = listed
        down_columns.swapaxes(1, 2)[:, mask.T] = listed
        choices += [along_rows, down_columns]
    # The first is the usual one, so another has to be clearly better.
    spreads = [_spread(grids) * (1.05 if place else 1) for place, grids in enumerate(choices)]
    return choices[np.argmin(spreads)]


def _radii(shape: tuple[int, ...]) -> Array:
    """The distance of each sample from the middle of the grid, in cycles a pixel."""
    down, across = (fft.fftshift(fft.fftfreq(side)) for side in shape)
    return np.hypot(down[:, None], across)


def _distances(grids: Array) -> tuple[float, float]:
    """How far the energy lies, on average, from the middle of the grid and from its corner."""
    energy, radii = (np.abs(grids) ** 2).sum(axis=0), _radii(grids.shape[1:])
    return np.average(radii, weights=energy), np.average(fft.ifftshift(radii), weights=energy)


def _spread(grids: Array) -> float:
    return min(_distances(grids))


def _is_centred(grids: Array) -> bool:
    """An image has most of its energy at low frequencies."""
    from_middle, from_corner = _distances(grids)
    return bool(from_middle <= from_corner)


def _within(grids: Array, mask: Array) -> Array:
    """Centred k-space, with zeros outside the mask. A whole grid shows if the mask is shifted."""
    energy = (np.abs(grids) ** 2).sum(axis=0)
    if energy[mask].sum() < 0.5 * energy.sum() and energy[fft.fftshift(mask)].sum() > (
        0.9 * energy.sum()
    ):
        raise InputError(
            "the mask misses the low frequencies: one of it and k-space is centred, and the other "
            "is not; shift one with numpy.fft.fftshift"
        )
    return grids * mask


def _as_maps(coils: Array, shape: tuple[int, ...]) -> Array:
    maps = coils.squeeze()
    if maps.shape[-1:] == (2,) and not np.iscomplexobj(maps) and maps.size == 2 * np.prod(shape):
        maps = maps[..., 0] + 1j * maps[..., 1]
    maps = maps[None] if maps.ndim == 2 else maps
    maps = np.moveaxis(maps, -1, 0) if maps.ndim == 3 and maps.shape != shape else maps
    if maps.shape != shape:
        raise InputError(
            f"k-space has {counted(shape[0], 'coil')} of {shape[1]} × {shape[2]}, "
            f"but the coil maps have shape {coils.shape}"
        )
    if not np.isfinite(maps).all() or not maps.any():
        raise InputError("the coil maps hold NaN or infinity, or only zeros")
    return maps.astype(complex)


def _images(grids: Array) -> Array:
    """The inverse of the centred transform."""
    return fft.fftshift(fft.ifft2(fft.ifftshift(grids, (1, 2)), norm="ortho"), (1, 2))


def _origin_to_centre(grids: Array) -> Array:
    """K-space as it would be had the transform's origin been the middle of the image."""
    down, across = (fft.fftshift(fft.fftfreq(side)) * (side // 2) for side in grids.shape[1:])
    return grids * np.exp(2j * np.pi * (down[:, None] + across))


def _origin(grids: Array, mask: Array, maps: Array | None) -> Origin | None:
    """The wrong origin moves the image by half its height and width. None if that does not show."""
    if maps is not None and len(maps) > 1:
        # Each coil's image is its map times one image, so the images lie along the maps.
        units = maps.conj() / or_one(np.linalg.norm(maps, axis=0))
        centre, corner = (
            np.linalg.norm((units * _images(layout)).sum(axis=0))
            for layout in (grids, _origin_to_centre(grids))
        )
        return "centre" if centre >= corner else "corner"
    # A body leaves the edges dark.
    window = np.exp(-((_radii(mask.shape) / SMOOTH) ** 2))
    edges, middles = _along_seams((np.abs(_images(grids * window)) ** 2).sum(axis=0))
    if min(edges, middles) < DARK * max(edges, middles):
        return "centre" if edges < middles else "corner"
    # A picture that fills its frame jumps where one edge meets the opposite one.
    images = _images(grids)
    steps = [np.abs(images - np.roll(images, 1, axis)) ** 2 for axis in (1, 2)]
    profiles = steps[0].sum(axis=(0, 2)), steps[1].sum(axis=(0, 1))
    at_edges = any(_is_seam(profile, 0) for profile in profiles)
    at_middles = any(_is_seam(profile, len(profile) // 2) for profile in profiles)
    return None if at_edges == at_middles else "centre" if at_edges else "corner"


def _is_seam(steps: Array, place: int) -> bool:
    beside = steps.take(np.add(place, [-3, -2, 2, 3]), mode="wrap")
    return bool(steps[place] > SEAM * beside.mean())


def _along_seams(image: Array) -> tuple[float, float]:
    """The sums along the first row and column, and along the middle ones."""
    height, width = image.shape
    return image[0].sum() + image[:, 0].sum(), image[height // 2].sum() + image[:, width // 2].sum()
