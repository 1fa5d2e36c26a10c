"""The built-in priors for images, each of which is a way to remove white noise."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError, listing

Denoiser = Callable[[Array, float], Array]
DENOISERS = ("dct", "blocks")
GARROTE_THRESHOLD, FIRM_THRESHOLD = 1.7, 2.2  # in deviations of the noise
# The garrote alone leaves noise in a pilot, so the groups that follow it assume somewhat more.
GENTLE_GROUP_LEVEL = 1.3
MARGIN = 7  # mirrored pixels around an image, so that as many blocks hold its edge as its middle
FLATTENING, FLATTENING_STEPS = 0.6, 10  # the weight of total variation, in deviations of the noise
FINEST = 1e-12  # noise below this share of an image's range would overflow single precision


def denoise(image: Array, sigma: float, method: str = "dct") -> Array:
    """Remove white noise from a grey image.

    Parameters
    ----------
    image : array of shape (height, width)
        Real values, on any scale.
    sigma : float
        The deviation of the noise.
    method : {"dct", "blocks"}
        "dct" shrinks the DCT of every 8 × 8 block, and takes the result as the pilot
        of a Wiener filter on the same blocks. "blocks" goes on to match 6 × 6 blocks that look
        alike, and filters each group by its own covariance. It is better, and several times slower.

    Returns
    -------
    array of shape (height, width)

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> noisy = 5 + np.random.default_rng(0).normal(size=(32, 32))
    >>> bool(sensing.denoise(noisy, sigma=1.0).std() < 0.3)
    True
    """
    if np.ndim(image) != 2 or np.iscomplexobj(image):
        raise InputError("the built-in denoiser takes real 2-D images; pass one of your own")
    return _filter(np.asarray(image), sigma, blocks=_matches_blocks(method), gentle=False)


def _matches_blocks(method: str) -> bool:
    if method not in DENOISERS:
        raise InputError(f"the denoiser must be one of {listing(DENOISERS)}, not {method!r}")
    return method == "blocks"


def _filter(image: Array, sigma: float, *, blocks: bool, gentle: bool) -> Array:
    from sketchlearn.sensing.matching import grouped_noise, match_blocks
    from sketchlearn.sensing.sliding import FIRM, GARROTE, SPARE, WIENER, sliding_noise

    centred = image - np.mean(image)
    if sigma <= FINEST * np.abs(centred).max():
        return image
    height, width = image.shape
    right = -(width + MARGIN) % SPARE + SPARE
    inside = slice(MARGIN, MARGIN + height), slice(MARGIN, MARGIN + width)

    def padded(values: Array) -> Array:
        values = np.ascontiguousarray(values, np.float32)
        return np.ascontiguousarray(
            np.pad(values, ((MARGIN, MARGIN), (MARGIN, right)), "symmetric")
        )

    noisy = padded(centred / sigma)
    if gentle:
        noise = sliding_noise(noisy, noisy, GARROTE, GARROTE_THRESHOLD)[inside]
    else:
        noise = sliding_noise(noisy, noisy, FIRM, FIRM_THRESHOLD)[inside]
        noise = sliding_noise(noisy, padded(noisy[inside] - noise), WIENER, 1.0)[inside]
    if blocks:
        pilot, level = padded(noisy[inside] - noise), GENTLE_GROUP_LEVEL if gentle else 1.0
        noise = grouped_noise(noisy, pilot, match_blocks(pilot), level)[inside]
    return image - sigma * noise.astype(float)


def reduce_variation(image: Array, weight: float, steps: int = FLATTENING_STEPS) -> Array:
    """Nearly minimise ½‖x − image‖² + weight·TV(x), by Beck and Teboulle's steps on the dual."""

    def estimate(flows: Array) -> Array:
        x = image + flows[0] + flows[1]
        x[1:] -= flows[0, :-1]
        x[:, 1:] -= flows[1, :, :-1]
        return x

    flows = ahead = np.zeros((2, *image.shape))  # into each pixel, from below and from the right
    for step in range(steps):
        x, new = estimate(ahead) / 8, ahead.copy()
        new[0, :-1] += x[1:] - x[:-1]
        new[1, :, :-1] += x[:, 1:] - x[:, :-1]
        new *= weight / np.maximum(np.sqrt(new[0] ** 2 + new[1] ** 2), weight)
        flows, ahead = new, new + step / (step + 3) * (new - flows)
    return estimate(flows)


@dataclass(frozen=True)
class Prior:
    """A denoiser for each of the two image solvers.

    Message passing hands its denoiser white noise, and wants the `best` estimate. Annealing does
    better with a `gentle` one, which shrinks large coefficients too and so keeps moving them.
    `flattening` follows that with a little total variation, which removes the wide, faint streaks
    that a block is too small to see.
    """

    best: Denoiser
    gentle: Denoiser
    flattening: Denoiser


def as_prior(denoiser: str | Denoiser) -> Prior:
    if callable(denoiser):
        return Prior(denoiser, denoiser, denoiser)
    gentle = partial(_filter, blocks=_matches_blocks(denoiser), gentle=True)

    def flattening(image: Array, sigma: float) -> Array:
        return reduce_variation(gentle(image, sigma), FLATTENING * sigma)

    return Prior(partial(denoise, method=denoiser), gentle, flattening)
