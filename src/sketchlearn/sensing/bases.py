"""Orthonormal bases for signals of any size, in one or two dimensions."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import pywt
from scipy import fft
from scipy.sparse.linalg import LinearOperator

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.sensing.operators import Orthonormal, as_shape

WAVELET = "sym8"


def basis(name: str, shape: int | Sequence[int], *, block: int | None = None) -> LinearOperator:
    """An orthonormal basis D, as a map from coefficients to a flattened signal.

    Parameters
    ----------
    name : str
        "identity", "dft", "dct", "mdct", "wavelet" (which is sym8), or the name of any orthogonal
        wavelet in PyWavelets.
    shape : int or sequence of int
        The signal's shape.
    block : int, optional
        The MDCT's block: by default 1024 in one dimension, and 16 in two. It may also be part of
        the name, as in "mdct256".

    Returns
    -------
    LinearOperator
        `D.H @ signal.ravel()` gives a signal's coefficients.

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> np.abs(sensing.basis("dct", 4).H @ np.ones(4)).round(2)
    array([2., 0., 0., 0.])
    """
    shape = as_shape(shape)
    if name == "identity":
        return Orthonormal(shape, np.array, np.array)
    if name == "dft":
        return Orthonormal(
            shape, partial(fft.ifftn, norm="ortho"), partial(fft.fftn, norm="ortho"), dtype=complex
        )
    if name == "dct":
        return Orthonormal(shape, partial(fft.idctn, norm="ortho"), partial(fft.dctn, norm="ortho"))
    if named := re.fullmatch("mdct([1-9][0-9]{0,8})?", name):
        block = int(named[1]) if named[1] else block
        block = limits.check_count(
            block or (1024 if len(shape) == 1 else 16), "the block", limits.SIGNAL, 2
        )
        return Orthonormal(shape, partial(_mdct, block, True), partial(_mdct, block, False))
    name = WAVELET if name == "wavelet" else name
    if name not in pywt.wavelist(kind="discrete") or name.startswith(("bior", "rbio", "dmey")):
        raise InputError(
            "the basis must be identity, dft, dct, mdct, wavelet, or an orthogonal wavelet such as "
            f"haar, db4 or coif2, not {name!r}"
        )
    return Orthonormal(shape, partial(_wavelets, name, True), partial(_wavelets, name, False))


def _mdct(block: int, inverse: bool, values: Array) -> Array:
    """Fold a sine window across each border between blocks, then take each block's DCT-IV.

    The two ends are not folded, and the last block takes in the remainder, so nothing is padded.
    """
    values = values.copy()
    for axis in range(values.ndim):
        along = np.moveaxis(values, axis, -1)
        whole = max(along.shape[-1] // block - 1, 0) * block
        # Views of the samples on either side of each border, nearest first.
        reach = block // 2
        around = along[..., block - reach :][..., :whole].reshape(*along.shape[:-1], -1, block)
        before, after = around[..., reach - 1 :: -1], around[..., reach : 2 * reach]
        angles = np.pi / 4 * (1 + (np.arange(reach) + 0.5) / reach)
        near, far = np.sin(angles), np.cos(angles) * (-1 if inverse else 1)
        for step in ("transform", "fold") if inverse else ("fold", "transform"):
            if step == "fold":
                after[:], before[:] = near * after + far * before, near * before - far * after
            else:
                blocks = along[..., :whole].reshape(*along.shape[:-1], -1, block)
                along[..., :whole] = fft.dct(blocks, 4, norm="ortho").reshape(
                    along[..., :whole].shape
                )
                along[..., whole:] = fft.dct(along[..., whole:], 4, norm="ortho")
    return values


def _wavelets(name: str, inverse: bool, values: Array) -> Array:
    """The periodised pyramid. Of an odd length, the first sample passes on as it is."""
    values, sides, steps = values.copy(), list(values.shape), []
    while max(sides) >= 8:
        corner = tuple(slice(side) for side in sides)
        steps += [(corner, axis) for axis, side in enumerate(sides) if side >= 8]
        sides = [-(-side // 2) if side >= 8 else side for side in sides]
    for corner, axis in reversed(steps) if inverse else steps:
        along = np.moveaxis(values[corner], axis, -1)
        along = along[..., along.shape[-1] % 2 :]
        if inverse:
            along[:] = pywt.idwt(*np.split(along, 2, axis=-1), name, "periodization")
        else:
            along[:] = np.concatenate(pywt.dwt(along, name, "periodization"), axis=-1)
    return values
