"""The default for images: probe A, then pass messages if it is random, or else anneal."""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.sensing import annealing
from sketchlearn.sensing.denoiser import Denoiser, Prior
from sketchlearn.sensing.messages import amp
from sketchlearn.sensing.probing import condition, is_random, misses_broad_shapes
from sketchlearn.sensing.problem import Problem, Result, flat_fit, square
from sketchlearn.sensing.signals import colour_mixing

# The denoisers leave each block's mean alone. Below this many measurements a pixel, those means
# use up so much of the measurements that message passing does worse than annealing.
LEAST_AMP_RATIO = 0.08
PHASE_WINDOWS = 21  # along each side; an image's phase is taken to change little within one
EXACT = 1e-24  # a squared relative residual that is only rounding


def recover_image(
    given: Problem, shape: tuple[int, ...], prior: Prior, noise: float | None
) -> Result:
    """A flattened image, grey or with its channels last. Noise that is not given is estimated."""
    conditioned = condition(given)
    problem, noise = conditioned.problem, noise and noise * conditioned.scale
    (count, size), flat = problem.shape, flat_fit(problem)
    if square(problem.y - problem.forward(flat)) <= EXACT * square(problem.y):
        return Result(flat, count > 1, 1, method="least squares")
    if count >= size and problem.orthonormal_rows:  # nothing is missing, so only noise is left
        if not noise:
            return Result(problem.correlations, True, 1, method="least squares")
        sigma = noise / (count * (2 if problem.complex else 1)) ** 0.5
        x = _denoise_any(prior.best, problem.correlations.reshape(shape), sigma)
        return Result(x.ravel(), True, 1, method="denoising")

    def denoised(denoiser: Denoiser, x: Array, sigma: float) -> Array:
        clean = _denoise_any(denoiser, x.reshape(shape), sigma).ravel()
        return np.maximum(clean, 0) if problem.nonnegative else clean

    effort = annealing.USUAL
    if not problem.complex and misses_broad_shapes(problem, shape):
        effort = annealing.COARSE
    elif problem.nonnegative and not problem.orthonormal_rows:
        effort = annealing.BOUNDED
    gentle = partial(denoised, prior.gentle if effort is annealing.USUAL else prior.flattening)
    best = partial(denoised, prior.best)

    searched = None
    if noise is None:
        searched = annealing.search(problem, gentle, effort)
        noise = searched.noise
    suits_amp = len(shape) == 2 and not problem.complex and LEAST_AMP_RATIO <= count / size < 1
    suits_amp &= not conditioned.centred and (searched is None or searched.beats_flat)
    if suits_amp and is_random(problem, shape):
        found = amp(problem.as_operator(), problem.y, shape, denoiser=best, noise=noise)
        if found.converged:
            return replace(found, n_iter=found.n_iter + (searched.n_iter if searched else 0))
    searched = searched or annealing.search(problem, gentle, effort)
    return annealing.finish(problem, gentle, effort, searched, noise)


@lru_cache(maxsize=2)
def _windows(length: int) -> Array:
    """Overlapping triangles, a row each, that take a side to a coarse grid and back."""
    places = np.linspace(0, PHASE_WINDOWS - 1, length)
    return np.maximum(1 - np.abs(places - np.arange(PHASE_WINDOWS)[:, None]), 0).astype(complex)


def _denoise_any(denoiser: Denoiser, image: Array, sigma: float) -> Array:
    """Apply a denoiser of real grey images to one that may be complex or in colour."""
    if image.ndim == 3:
        mixing = colour_mixing(image.shape[2])
        planes = np.moveaxis(image @ mixing.T, 2, 0)
        return np.stack([_denoise_any(denoiser, plane, sigma) for plane in planes], 2) @ mixing
    if not np.iscomplexobj(image):
        return np.asarray(denoiser(image, sigma))
    # Turned back by its local phase, an image is nearly real, and its imaginary part is sparse.
    down, across = map(_windows, image.shape)
    smooth = down.T @ (down @ image @ across.T) @ across
    length = np.abs(smooth)
    phase = np.divide(smooth, length, out=np.ones_like(smooth), where=length > 0)
    turned = image * phase.conj()
    return (denoiser(turned.real, sigma) + 1j * denoiser(turned.imag, sigma)) * phase
