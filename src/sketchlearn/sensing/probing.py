"""What kind of operator A is, found by applying it to a few vectors."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.sparse.linalg import LinearOperator

from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.sensing.problem import Problem, square

ROUNDING = 1e-4  # relative error that an operator in single precision stays within
DOMINANT = 4  # how far the gain on a flat image must exceed the usual one, to be brought down
SCATTER = 1.6  # the factor by which a random operator's scatter may differ from the theory's
WHITE = 0.2  # the most that neighbouring pixels of that scatter may correlate
BROAD = 4  # pixels; the deviation of a blur that leaves only shapes wider than a denoiser's block
SURVIVING, UNSEEN = (
    0.45,
    0.4,
)  # the shares of a shape's energy and of its gain that mark it as missed


@dataclass(frozen=True)
class Conditioned:
    """An equivalent problem that is easier to solve, with `scale` times the noise."""

    problem: Problem
    scale: float
    centred: bool  # whether a constant part was tamed


def condition(problem: Problem) -> Conditioned:
    """Drop rows of zeros, tame a constant part, scale to a gain of 1, and note orthonormal rows.

    Patterns of 0 and 1 respond far more to an image's mean than to anything else, which stalls
    every gradient method. Shrinking y along that one response is the same as centring the patterns,
    except that the mean stays measured.
    """
    rng, (count, size) = np.random.default_rng(0), problem.shape
    live = np.flatnonzero(problem.forward(rng.normal(size=size).astype(problem.dtype)))
    if not len(live):
        raise InputError("A is all zeros, so y says nothing about the signal")
    rows = slice(None) if len(live) == count else live

    def forward(x: Array) -> Array:
        return problem.forward(x)[rows]

    def adjoint(values: Array) -> Array:
        if len(live) == count:
            return problem.adjoint(values)
        whole = np.zeros(count, problem.dtype)
        whole[rows] = values
        return problem.adjoint(whole)

    response = forward(np.ones(size, problem.dtype))
    direction = response / (math.sqrt(square(response)) or 1)
    trial = rng.normal(size=len(live)).astype(problem.dtype)
    if len(live) > 1:
        trial -= direction * np.vdot(direction, trial)
    back = adjoint(trial)
    echo = forward(back)
    # An inverse FFT often stands in for the adjoint, from which it differs by this factor.
    factor = np.vdot(trial, echo).real / (square(back) or 1)
    if not factor > 0:
        raise InputError("A's rmatvec is not the adjoint of its matvec")
    back, echo = factor * back, factor * echo
    across = echo - direction * np.vdot(direction, echo) if len(live) > 1 else echo
    gain, flat_gain = square(across) / square(back), square(response) / size
    column_gain = min(square(back) / square(trial) * len(live) / size, gain)  # that of most images
    excess = 1 - math.sqrt(column_gain / flat_gain) if flat_gain > DOMINANT * gain else 0.0
    scale = 1 / math.sqrt(gain)

    def weigh(values: Array) -> Array:
        if excess:
            values = values - excess * np.vdot(direction, values) * direction
        return scale * values

    operator = LinearOperator(
        (len(live), size),
        lambda x: weigh(forward(x)),
        lambda values: adjoint(weigh(factor * values)),
        dtype=problem.dtype,
    )

    def is_kept(values: Array, returned: Array) -> bool:
        return square(returned - values) <= ROUNDING**2 * square(values)

    operator.orthonormal_rows = is_kept(trial, echo / gain) and is_kept(
        direction, operator.matvec(operator.rmatvec(direction))
    )
    easier = Problem(operator, weigh(problem.y[rows]), problem.nonnegative)
    return Conditioned(easier, scale, excess > 0)


def is_random(problem: Problem, shape: tuple[int, ...]) -> bool:
    """Whether AᴴA scatters a picture into white noise everywhere, as message passing needs.

    A mask or a blur leaves the empty half of the test picture empty, and Fourier or Walsh samples
    scatter it into smooth waves.
    """
    (count, size), half, quarter = problem.shape, shape[0] // 2, shape[0] // 4
    picture = np.zeros(shape)
    picture[:quarter], picture[quarter : 2 * quarter] = 1, -1
    spread = problem.adjoint(problem.forward(picture.ravel())).reshape(shape)
    gain, scatter = np.vdot(picture, spread) / square(picture), spread[half:]
    expected = gain**2 * np.mean(picture**2) * (size / count - problem.orthonormal_rows)
    power = np.mean(scatter**2)
    neighbours = np.mean(scatter[1:] * scatter[:-1]), np.mean(scatter[:, 1:] * scatter[:, :-1])
    return bool(
        expected / SCATTER < power < expected * SCATTER and np.abs(neighbours).max() < WHITE * power
    )


def unseen_pixels(problem: Problem) -> Array:
    """Those on which no measurement depends: in a hole, or where every coil map is zero."""
    probe = np.random.default_rng(0).normal(size=problem.shape[0]).astype(problem.dtype)
    weights = np.abs(problem.adjoint(probe))
    return weights <= 1e-12 * weights.max()  # an FFT leaves rounding in place of zeros


def misses_broad_shapes(problem: Problem, shape: tuple[int, ...]) -> bool:
    """Whether some smooth picture gives almost no response, as with Walsh rows chosen at random.

    Blurring a picture and taking away what A sees of it, in turn, leaves such a picture if there is
    one. A hole does not count, since nothing inside it is measured and longer work gains nothing.
    """
    if unseen_pixels(problem).any():
        return False
    down, across = (np.exp(-((np.pi * BROAD * np.arange(n) / n) ** 2) / 2) for n in shape[:2])
    gains = np.outer(down, across).reshape(shape[:2] + (1,) * len(shape[2:]))
    spectrum = np.random.default_rng(0).normal(size=shape) * gains**4
    for _ in range(4):
        spectrum[0, 0] = 0  # no prior can tell the mean
        picture = fft.idctn(spectrum, axes=(0, 1), norm="ortho").ravel()
        seen = problem.adjoint(response := problem.forward(picture))
        rest = picture - seen * square(response) / (square(seen) or 1)
        spectrum = fft.dctn(rest.reshape(shape), axes=(0, 1), norm="ortho") * gains
    usual = min(problem.shape[0] / problem.shape[1], 1) * square(picture)
    return square(spectrum) > SURVIVING * square(picture) and square(response) < UNSEEN * usual
