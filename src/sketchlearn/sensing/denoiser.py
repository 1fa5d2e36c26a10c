"""The built-in image denoiser: shrinkage in shifted 8 × 8 DCT blocks."""

import numpy as np
from scipy import fft

from sketchlearn.arrays import Array
from sketchlearn.errors import InputError

BLOCK = 8
THRESHOLD = 1.7  # noise deviations
SHIFTS = [(row, (3 * row + 4 * turn) % BLOCK) for turn in range(2) for row in range(BLOCK)]
_DCT = fft.dctn(np.eye(BLOCK**2).reshape(-1, BLOCK, BLOCK), axes=(1, 2), norm="ortho")
_DCT = _DCT.reshape(BLOCK**2, -1).astype(np.float32)


def denoise(image: Array, sigma: float) -> Array:
    """Remove white noise of deviation `sigma` from a grey image.

    Each block's coefficients are shrunk by the garrote. Blocks that keep few count for more in the
    average, as they hold less of the noise.
    """
    if np.ndim(image) != 2 or np.iscomplexobj(image):
        raise InputError("the built-in denoiser takes real 2-D images; pass one of your own")
    if sigma <= 0:
        return image
    (height, width), level = image.shape, np.mean(image)
    down, across = -(-height // BLOCK) + 1, -(-width // BLOCK) + 1
    margins = ((BLOCK, down * BLOCK - height), (BLOCK, across * BLOCK - width))
    padded = np.pad(
        ((image - level) / (THRESHOLD * sigma)).astype(np.float32), margins, "symmetric"
    )
    removed, total = np.zeros_like(padded), np.zeros_like(padded)
    for top, left in SHIFTS:
        window = slice(top, top + down * BLOCK), slice(left, left + across * BLOCK)
        blocks = padded[window].reshape(down, BLOCK, across, BLOCK).swapaxes(1, 2)
        coefficients = blocks.reshape(-1, BLOCK**2) @ _DCT
        lost = 1 / np.maximum(coefficients * coefficients, 1)
        lost[:, 0] = 0
        weights = 1 / (BLOCK**2 - lost @ np.ones((BLOCK**2, 1), np.float32))
        lost *= coefficients * weights
        noise = (lost @ _DCT.T).reshape(down, across, BLOCK, BLOCK)
        removed[window] += noise.swapaxes(1, 2).reshape(down * BLOCK, -1)
        total[window] += weights.reshape(down, across).repeat(BLOCK, 1).repeat(BLOCK, 0)
    inside = slice(BLOCK, BLOCK + height), slice(BLOCK, BLOCK + width)
    return image - THRESHOLD * sigma * (removed[inside] / total[inside]).astype(float)
