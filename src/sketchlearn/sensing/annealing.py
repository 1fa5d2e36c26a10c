"""Recovery of an image from any linear operator, by a denoiser whose strength falls step by step.

Each step fits the measurements, denoises, and adds momentum. Some measurements are held out at
first, to tell when the denoiser has become so weak that the steps only fit noise.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.progress import progress_bar
from sketchlearn.sensing.denoiser import Denoiser
from sketchlearn.sensing.problem import Problem, Result, flat_fit, square

WEAKEST = 2e-3  # the denoiser's last strength, over its first
SEARCH_STEPS = 20
FINAL_STEPS, FINAL_STEPS_AN_OCTAVE = 8, 3.5
COSTLY_SHARE = 0.6  # of those, with more measurements than pixels, as from several coils
# With fewer measurements a pixel than this, each step does less, so there are up to 4 times more.
SCARCE, MOST_EXTRA = 0.1, 4
HELD_SHARE, HELD_FEWEST, HELD_MOST = 0.05, 100, 2000
PATIENCE = 4  # steps without a better prediction, after which the search may end
CLEAR_RISE = 1.05  # of the held-out error over its least: the steps are fitting noise
CLEAR_GAIN = 0.98  # the held-out error over a flat image's, below which the gain is not chance
CLEAR_FIT = 0.1  # the fitted error over the held-out one: weaker steps would change little
TIE = 1.003  # among strengths that predict this nearly alike, the weakest blurs least
NOISE_OVER_RESIDUAL = 1.4  # at the best strength, about half of the noise's power has been fitted


@dataclass(frozen=True)
class Effort:
    momentum: float
    gradient_steps: int  # to fit the measurements in each step, unless the rows are orthonormal
    length: int  # times the usual number of steps
    final_from: float  # the run on every measurement starts at this share of the first strength


USUAL = Effort(momentum=0.7, gradient_steps=2, length=1, final_from=0.1)
# A bound at zero pins down much that an operator such as CT's barely sees, but only slowly.
BOUNDED = Effort(momentum=0.95, gradient_steps=5, length=3, final_from=0.3)
# Where broad shapes were not measured, only a strong denoiser moves them, and by little a step.
COARSE = Effort(momentum=0.95, gradient_steps=2, length=4, final_from=1.0)


@dataclass(frozen=True)
class Search:
    """The outcome of annealing with some measurements held out."""

    x: Array
    first_strength: float
    strength: float
    noise: float  # an estimate of its norm
    beats_flat: bool  # whether x predicts the held-out measurements better than a flat image does
    n_iter: int


def search(problem: Problem, denoiser: Denoiser, effort: Effort) -> Search:
    """Find the strength of a denoiser of flattened images that best predicts held-out values."""
    flat = flat_fit(problem)
    unexplained = problem.y - problem.forward(flat)
    held, ceiling = _held_out(problem), _noise_ceiling(unexplained)
    start = flat + _correction(problem, effort, unexplained * ~held, ~held)
    first = math.sqrt(square(start - flat) / min(problem.shape))
    if not (first and held.any()):
        return Search(flat, 0.0, 0.0, 0.0, False, 0)
    count = _step_count(problem, effort, SEARCH_STEPS)
    strengths = np.geomspace(first, WEAKEST * first, count)
    patience = _step_count(problem, effort, PATIENCE)
    least, stale, best = math.inf, 0, (start, first, ceiling)
    with progress_bar("Recovering") as advance:
        steps = _steps(problem, denoiser, effort, start, strengths, ~held)
        for step, (x, residual) in enumerate(steps):
            advance(step / count, "")
            # Absolute errors, because a few low frequencies would decide a sum of squares.
            error, fitted = np.abs(residual[held]).mean(), np.abs(residual[~held]).mean()
            left = math.sqrt(square(residual[~held]) / np.mean(~held))
            if left > ceiling and step < count - 1:
                continue
            if error <= TIE * least:
                best = x, strengths[step], min(NOISE_OVER_RESIDUAL * left, ceiling)
            least, stale = (error, 0) if error < least else (least, stale + 1)
            if stale >= patience and (error > CLEAR_RISE * least or fitted < CLEAR_FIT * error):
                break
    if not least < CLEAR_GAIN * np.abs(unexplained[held]).mean():
        return Search(flat, 0.0, 0.0, ceiling, False, step + 1)
    x, strength, noise = best
    return Search(x, first, strength, noise if strength > strengths[-1] else 0.0, True, step + 1)


def finish(
    problem: Problem, denoiser: Denoiser, effort: Effort, found: Search, noise: float
) -> Result:
    """Bring in the held-out measurements, and then whatever of the residual exceeds the noise.

    If the search did not beat a flat image, that last move starts from the flat one. It is a
    projection towards the images that fit y, which takes it no further from the true one.
    """
    x, every = found.x, np.ones(problem.shape[0], bool)
    strengths = np.empty(0)
    if found.beats_flat:
        span = max(effort.final_from * found.first_strength / found.strength, 1)
        costly = problem.shape[0] > problem.shape[1]
        usual = FINAL_STEPS + FINAL_STEPS_AN_OCTAVE * math.log2(span)
        count = _step_count(problem, effort, usual * (COSTLY_SHARE if costly else 1))
        strengths = found.strength * np.geomspace(span, 1, count)
    residual = problem.y - problem.forward(x)
    for estimate in _steps(problem, denoiser, effort, x, strengths, every):
        x, residual = estimate
    if square(residual) > noise**2:
        x = x + (1 - noise**2 / square(residual)) * _correction(problem, effort, residual, every)
    return Result(x, found.beats_flat, found.n_iter + len(strengths), method="annealed denoising")


def _step_count(problem: Problem, effort: Effort, usual: float) -> int:
    extra = SCARCE * problem.shape[1] / problem.shape[0]
    return round(usual * np.clip(extra, effort.length, MOST_EXTRA))


def _steps(
    problem: Problem,
    denoiser: Denoiser,
    effort: Effort,
    x: Array,
    strengths: Iterable[float],
    used: Array,
) -> Iterator[tuple[Array, Array]]:
    """Estimates from the `used` measurements, each with its residual in all of them."""
    residual = problem.y - problem.forward(x)
    ahead, residual_ahead, momentum = x, residual, effort.momentum
    for strength in strengths:
        new = denoiser(ahead + _correction(problem, effort, residual_ahead * used, used), strength)
        new_residual = problem.y - problem.forward(new)
        ahead = new + momentum * (new - x)
        residual_ahead = new_residual + momentum * (new_residual - residual)
        x, residual = new, new_residual
        yield x, residual


def _correction(problem: Problem, effort: Effort, residual: Array, used: Array) -> Array:
    """A short change of the image that explains much of the residual, by conjugate gradients."""
    gradient = problem.adjoint(residual)
    if problem.orthonormal_rows:
        return gradient
    change, direction = np.zeros_like(gradient), gradient
    for left in reversed(range(effort.gradient_steps)):
        response, slope = problem.forward(direction) * used, square(gradient)
        if not square(response):
            break
        length = slope / square(response)
        change += length * direction
        if left:
            residual = residual - length * response
            gradient = problem.adjoint(residual)
            direction = gradient + square(gradient) / slope * direction
    return change


def _held_out(problem: Problem) -> Array:
    """A random few of the rows, but none of those on which the image's mean rests."""
    count = problem.shape[0]
    wanted = min(max(round(HELD_SHARE * count), HELD_FEWEST), HELD_MOST, count // 5)
    held = np.random.default_rng(0).permutation(count) < wanted
    response = np.abs(problem.forward(np.ones(problem.shape[1], problem.dtype))) ** 2
    return held & (response <= 16 * response.mean())  # four deviations, which chance seldom gives


def _noise_ceiling(values: Array) -> float:
    """The norm of the largest white Gaussian noise that fits under the median of these values."""
    median_of_unit_noise = math.log(2) ** 0.5 if np.iscomplexobj(values) else 0.6745
    return float(np.median(np.abs(values))) / median_of_unit_noise * math.sqrt(len(values))
