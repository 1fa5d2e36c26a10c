"""Approximate message passing, which turns recovery into a sequence of denoising problems."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.base.progress import progress_bar
from sketchlearn.sensing.denoiser import Denoiser, as_prior
from sketchlearn.sensing.operators import as_shape
from sketchlearn.sensing.problem import Problem, Result, check_noise, flat_fit, square

PATIENCE = 5  # steps in which the error must fall by 2%, for the run to go on
ALIKE = 1.1  # steps whose errors are within this factor are averaged, which evens out their jitter


def amp(
    A: Any,
    y: Any,
    shape: int | Sequence[int],
    *,
    denoiser: str | Denoiser = "dct",
    noise: float = 0.0,
    max_iter: int = 60,
) -> Result:
    """Recover a real signal by approximate message passing (AMP) with a denoiser.

    Parameters
    ----------
    A : real matrix or linear operator of shape (m, d)
        It must be random. With orthonormal rows, as the "fast" operator has, this is orthogonal
        AMP. Otherwise it is plain AMP, which needs independent entries.
    y : array of shape (m,)
    shape : int or sequence of int
        The signal's shape.
    denoiser : {"dct", "blocks"} or callable
        `denoiser(signal, sigma)` removes white noise of that standard deviation.
    noise : float
        The norm of the noise in y.
    max_iter : int

    Returns
    -------
    Result
        Its `x` is flat. If the iteration diverges, the result is not converged, and is the best
        step or else the constant that best fits y.

    References
    ----------
    Metzler, Maleki and Baraniuk, "From Denoising to Compressed Sensing", 2016.

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> ramp = np.add.outer(np.arange(32.0), np.arange(32.0))
    >>> A = sensing.operator("fast", ramp.shape, 400)
    >>> found = sensing.amp(A, A @ ramp.ravel(), ramp.shape).x.reshape(ramp.shape)
    >>> sensing.psnr(ramp, found, peak=62) > 30
    True
    """
    problem, shape = Problem(A, y), as_shape(shape)
    size, variance = problem.shape[1], check_noise(noise) ** 2 / problem.shape[0]
    if math.prod(shape) != size or problem.complex:
        raise InputError(f"AMP needs a real A, with a column for each entry of the shape {shape}")
    rng, denoise, flat = np.random.default_rng(0), as_prior(denoiser).best, flat_fit(problem)

    def clean(noisy: Array, sigma: float) -> tuple[Array, float]:
        """The denoised signal, and the denoiser's mean derivative, from one random probe."""
        probe = rng.choice([-1.0, 1.0], size)
        x, nudged = (
            np.ravel(denoise(v.reshape(shape), sigma)) for v in (noisy, noisy + 0.1 * sigma * probe)
        )
        return x, float(probe @ (nudged - x)) / (0.1 * sigma * size)

    steps = (
        _orthogonal(problem, clean, flat, variance)
        if problem.orthonormal_rows
        else _plain(problem, clean, flat, rng.choice([-1.0, 1.0], size))
    )
    energy = square(problem.y - problem.forward(flat))
    errors, best, best_error, averaged = [energy], flat, energy, 1
    most, settled = limits.check_count(max_iter, "max_iter", 10**6), energy == 0
    with progress_bar("Recovering") as advance:
        while not settled and len(errors) <= most:
            x, error = next(steps)
            if error < best_error / ALIKE:
                best, best_error, averaged = x, error, 1
            elif error < min(ALIKE * min(errors), energy):
                averaged += 1
                best = best + (x - best) / averaged
            errors.append(error)
            advance(None, f"step {len(errors) - 1}")
            if not error < 4 * min(errors):
                break
            stalled = len(errors) > PATIENCE and min(errors) > 0.98 * min(errors[:-PATIENCE])
            settled = stalled or error < 1e-13 * energy
    settled = energy == 0 or (settled and best_error < energy and errors[-1] < 1.5 * min(errors))
    return Result(
        best,
        settled,
        len(errors) - 1,
        method="orthogonal AMP" if problem.orthonormal_rows else "AMP",
    )


Cleaner = Callable[[Array, float], tuple[Array, float]]


def _plain(
    problem: Problem, clean: Cleaner, x: Array, probe: Array
) -> Iterator[tuple[Array, float]]:
    """Estimates and their errors. The Onsager term keeps the denoiser's input noise white."""
    count, size = problem.shape
    gain = square(problem.forward(probe)) / size  # a column's squared length
    residual = problem.y - problem.forward(x)
    while True:
        x, slope = clean(
            x + problem.adjoint(residual) / gain, math.sqrt(square(residual) / count / gain)
        )
        residual = problem.y - problem.forward(x) + slope * size / count * residual
        yield x, square(residual)


def _orthogonal(
    problem: Problem, clean: Cleaner, news: Array, variance: float
) -> Iterator[tuple[Array, float]]:
    """Here each half passes on only what the other did not already know."""
    count, size = problem.shape
    ratio, residual = size / count, problem.y - problem.forward(news)
    while True:
        error = max(square(residual) / count - variance, 0.01 * variance)
        sigma = math.sqrt((ratio - 1) * error + ratio * variance)
        noisy = news + ratio * problem.adjoint(residual)
        if sigma == 0:
            yield noisy, 0.0
        x, slope = clean(noisy, sigma)
        slope, left = min(max(slope, 0), 0.95), problem.y - problem.forward(x)
        news = (x - slope * noisy) / (1 - slope)
        residual = problem.y - problem.forward(news)
        # What the measurements still disagree with is error, as far as it exceeds their noise.
        yield (
            x + max(1 - count * variance / (square(left) or 1), 0) * problem.adjoint(left),
            square(residual),
        )
