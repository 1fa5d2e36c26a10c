"""The operators of real instruments: an MRI scanner, a lens, a sensor with gaps, and a
single-pixel camera. Each is a SciPy `LinearOperator` on a signal that is flattened row by row.
"""

import math
from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft
from scipy.sparse.linalg import LinearOperator

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError, listing
from sketchlearn.base.walsh import walsh_hadamard
from sketchlearn.sensing.operators import Matrix, Orthonormal, as_shape

WalshOrder = Literal["natural", "sequency", "sequency-2d", "dyadic"]
WALSH_ORDERS: tuple[WalshOrder, ...] = get_args(WalshOrder)


def masked(mask: ArrayLike) -> LinearOperator:
    """Some of a signal's own samples: `A @ x.ravel()` is `x[mask]`.

    Parameters
    ----------
    mask : array of shape (height, width) or (length,)
        True, or nonzero, where a sample was measured.

    Returns
    -------
    LinearOperator

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> sensing.masked([True, False, True]) @ np.array([4.0, 5.0, 6.0])
    array([4., 6.])
    """
    mask = _as_mask(mask)
    return Orthonormal(mask.shape, np.asarray, np.asarray, np.flatnonzero(mask))


def mri(mask: ArrayLike, coils: ArrayLike | None = None, *, centred: bool = True) -> LinearOperator:
    """Samples of an image's k-space, which is its orthonormal DFT, on a Cartesian grid.

    The measurements are `kspace[mask]` or, with coils, `kspace[:, mask].ravel()`.

    Parameters
    ----------
    mask : array of shape (height, width)
        True, or nonzero, where k-space was sampled.
    coils : array of shape (n_coils, height, width), optional
        The sensitivity of each receiver coil, which multiplies the image.
    centred : bool, default=True
        Whether k-space is `fftshift(fft2(ifftshift(image)))`, as in BART, SigPy and fastMRI.
        Otherwise it is `fft2(image)`.

    Returns
    -------
    LinearOperator

    Examples
    --------
    A flat image has all its energy at the centre of k-space:

    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> mask = np.zeros((4, 4), bool)
    >>> mask[2] = True
    >>> np.abs(sensing.mri(mask) @ np.ones(16)).round(2)
    array([0., 0., 4., 0.])
    """
    mask = _as_mask(mask)
    maps = np.ones((1, *mask.shape)) if coils is None else _numbers(coils, "the coil maps")
    if mask.ndim != 2 or maps.shape[1:] != mask.shape:
        raise InputError(
            "the mask must be height × width, and the coil maps coils × height × width, "
            f"not {mask.shape} and {maps.shape}"
        )
    limits.check_bytes(16 * maps.size, "the coils' images", "use fewer coils")
    # Shifting k-space only renumbers its samples, and shifting the image only turns their phases.
    # So no product has to shift an array.
    sides, frequencies = np.array(mask.shape)[:, None], np.array(np.nonzero(mask))
    middle = sides // 2 if centred else 0 * sides
    frequencies = (frequencies - middle) % sides
    places = np.ravel_multi_index(tuple(frequencies), mask.shape)
    phases = np.exp(2j * np.pi * (frequencies * middle / sides).sum(axis=0))
    conjugates = maps.conj()

    def forward(x: Array) -> Array:
        grids = fft.fft2(maps * x.reshape(mask.shape), norm="ortho", overwrite_x=True)
        return (grids.reshape(len(maps), -1).take(places, axis=1) * phases).ravel()

    def adjoint(values: Array) -> Array:
        grids = np.zeros((len(maps), mask.size), complex)
        grids[:, places] = values.reshape(len(maps), -1) * phases.conj()
        images = fft.ifft2(grids.reshape(maps.shape), norm="ortho", overwrite_x=True)
        images *= conjugates
        return images.sum(axis=0).ravel()

    return LinearOperator((len(maps) * len(places), mask.size), forward, adjoint, dtype=complex)


def blur(kernel: ArrayLike, shape: Sequence[int]) -> LinearOperator:
    """Convolution of a scene with a kernel, wherever the kernel lies wholly inside the scene.

    That is SciPy's mode "valid". A photograph's edge holds light from outside its frame, so the
    scene is larger than the photograph, by one less than the kernel along each side.

    Parameters
    ----------
    kernel : array of shape (kernel_height, kernel_width)
        The image of one point of light.
    shape : (height, width)
        The scene's.

    Returns
    -------
    LinearOperator

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> scene = np.array([[2.0, 4.0, 8.0]])
    >>> (sensing.blur([[0.5, 0.5]], scene.shape) @ scene.ravel()).round(2)
    array([3., 6.])
    """
    kernel, shape = _numbers(kernel, "the kernel"), as_shape(shape)
    if (
        np.iscomplexobj(kernel)
        or kernel.ndim != len(shape)
        or np.greater(kernel.shape, shape).any()
    ):
        raise InputError(
            f"the kernel must be real and fit in the shape {shape}, "
            f"not be {kernel.dtype} {kernel.shape}"
        )
    # A circular convolution wraps round only in the part that is cut away.
    padded = [fft.next_fast_len(side, real=True) for side in shape]
    response, scene = fft.rfftn(kernel.astype(float), padded), tuple(map(slice, shape))
    frame = tuple(slice(reach - 1, side) for reach, side in zip(kernel.shape, shape, strict=True))
    sides = [part.stop - part.start for part in frame]

    def filtered(values: Array, gains: Array) -> Array:
        if np.iscomplexobj(values):
            return filtered(values.real, gains) + 1j * filtered(values.imag, gains)
        return fft.irfftn(fft.rfftn(values, padded) * gains, padded)

    def forward(x: Array) -> Array:
        return filtered(x.reshape(shape), response)[frame].ravel()

    def adjoint(values: Array) -> Array:
        whole = np.zeros(padded, np.result_type(values, float))
        whole[frame] = values.reshape(sides)
        return filtered(whole, response.conj())[scene].ravel()

    return LinearOperator((math.prod(sides), math.prod(shape)), forward, adjoint, dtype=float)


def patterns(stack: ArrayLike) -> LinearOperator:
    """A single-pixel camera: each measurement is the sum of the image times one pattern.

    Parameters
    ----------
    stack : array of shape (n_patterns, height, width)
        Real numbers, such as 0 and 1, or −1 and 1.

    Returns
    -------
    LinearOperator

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> top, left = [[1, 1], [0, 0]], [[1, 0], [1, 0]]
    >>> sensing.patterns([top, left]) @ np.array([[1, 2], [3, 4]]).ravel()
    array([3., 4.])
    """
    stack = np.asarray(stack)
    limits.check_bytes(8 * stack.size, "the patterns", "use Walsh patterns, which are not stored")
    if stack.ndim != 3 or np.iscomplexobj(_numbers(stack, "the patterns")):
        raise InputError(
            f"the patterns must be real, count × height × width, not {stack.dtype} {stack.shape}"
        )
    return Matrix(np.ascontiguousarray(stack, float).reshape(len(stack), -1))


def walsh(rows: ArrayLike, shape: Sequence[int], order: WalshOrder = "natural") -> LinearOperator:
    """A single-pixel camera whose patterns are rows of a Hadamard matrix, of −1 and 1.

    Parameters
    ----------
    rows : array of shape (n_patterns,)
        Which rows were shown, counted from 0. Each is folded to the image's shape, row by row.
    shape : (height, width)
        The image's. Both are powers of two.
    order : {"natural", "sequency", "sequency-2d", "dyadic"}, default="natural"
        "natural" is that of `scipy.linalg.hadamard`. In "sequency", row k changes sign k times.
        In "sequency-2d", pattern u·width + v changes sign u times down and v times across.
        "dyadic" is Paley's.

    Returns
    -------
    LinearOperator

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> sensing.walsh([0, 1], (2, 2)) @ np.array([[1.0, 2.0], [3.0, 4.0]]).ravel()
    array([10., -2.])
    """
    places, size = natural_rows(rows, shape, order), math.prod(shape)

    def forward(x: Array) -> Array:
        return walsh_hadamard(x.ravel())[places]

    def adjoint(values: Array) -> Array:
        whole = np.zeros(size, np.result_type(values, float))
        np.add.at(whole, places, values.ravel())  # a pattern may have been shown twice
        return walsh_hadamard(whole)

    return LinearOperator((len(places), size), forward, adjoint, dtype=float)


def natural_rows(rows: ArrayLike, shape: Sequence[int], order: WalshOrder) -> Array:
    """The numbers, in the natural order, of the Walsh patterns that `rows` names in another."""
    rows, shape = _numbers(rows, "the rows"), as_shape(shape)
    size, width = math.prod(shape), shape[-1]
    if size & (size - 1):
        raise InputError(f"Walsh patterns need sides that are powers of two, not {shape}")
    if rows.ndim != 1 or np.iscomplexobj(rows) or (rows % 1).any():
        raise InputError(f"the rows must be a list of whole numbers, not {rows.dtype} {rows.shape}")
    if rows.min() < 0 or rows.max() >= size:
        raise InputError(
            f"an image of shape {shape} has the Walsh patterns 0 to {size - 1:,}, "
            f"not {rows.min():,.0f} to {rows.max():,.0f}"
        )
    if order not in WALSH_ORDERS:
        raise InputError(f"the order must be one of {listing(WALSH_ORDERS)}, not {order!r}")
    rows = rows.astype(np.int64)
    if order == "sequency-2d":
        down, across = np.divmod(rows, width)
        return _with_changes(down, size // width) * width + _with_changes(across, width)
    if order == "sequency":
        return _with_changes(rows, size)
    return _reversed_bits(rows, size) if order == "dyadic" else rows


def _with_changes(changes: Array, size: int) -> Array:
    """The rows of a Hadamard matrix that change sign so many times: Gray codes, reversed."""
    return _reversed_bits(changes ^ (changes >> 1), size)


def _reversed_bits(numbers: Array, size: int) -> Array:
    result = np.zeros_like(numbers)
    for bit in range(size.bit_length() - 1):
        result = result << 1 | (numbers >> bit) & 1
    return result


def _numbers(values: ArrayLike, what: str) -> Array:
    array = np.asarray(values)
    if array.dtype.kind not in "biufc" or array.size == 0 or not np.isfinite(array).all():
        raise InputError(f"{what} must hold numbers, with no NaN or infinity")
    return array


def _as_mask(values: ArrayLike) -> Array:
    mask = _numbers(values, "the mask") != 0
    as_shape(mask.shape)
    if not mask.any():
        raise InputError("the mask marks no sample")
    return mask
