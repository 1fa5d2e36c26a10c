"""From measurements of a signal to the signal, with the solver and the basis chosen to suit."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse.linalg import aslinearoperator

from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError, counted, listing
from sketchlearn.sensing import bases
from sketchlearn.sensing.constrained import basis_pursuit
from sketchlearn.sensing.denoiser import Denoiser, Prior, as_prior
from sketchlearn.sensing.greedy import omp
from sketchlearn.sensing.imaging import recover_image
from sketchlearn.sensing.messages import amp
from sketchlearn.sensing.operators import as_shape
from sketchlearn.sensing.penalised import DEPTH, held_out, lasso
from sketchlearn.sensing.probing import unseen_pixels
from sketchlearn.sensing.problem import Problem, Result, check_noise, least_squares, square
from sketchlearn.sensing.proximal import refit_nonnegative
from sketchlearn.sensing.signals import colour_mixing

SOLVERS = ("amp", "lasso", "bpdn", "omp", "least-squares")
SMALLEST_IMAGE = 8  # pixels along each side, which make one block of the denoiser
SMALL = 1 << 14  # signals up to this size are solved tightly, and try each basis
SMALL_MATRIX = 1 << 24  # entries, up to which A times the basis is worked out
MDCT_BLOCKS = (256, 512, 1024, 2048)  # samples; speech suits the short ones, and music the long
REFIT_STEPS = 100  # at most, to fit y again once the negative values have been clipped
BRIEF_TRIAL = 40  # iterations, which are enough to rank the bases of a long vector


def recover(
    A: Any,
    y: Any,
    shape: int | Sequence[int] | None = None,
    *,
    solver: str | None = None,
    basis: str | None = None,
    noise: float | None = None,
    denoiser: str | Denoiser | None = None,
    nonnegative: bool = False,
) -> Result:
    """The signal behind y = A @ signal.ravel() + noise, in its own shape.

    Parameters
    ----------
    A : matrix or linear operator of shape (m, d)
        Real or complex, dense, sparse or matrix-free.
    y : array of shape (m,), (channels, m) or (m, channels)
        Channels that were each measured by A come back along the last axis. The first three are
        taken for red, green and blue.
    shape : int, (height, width) or (height, width, channels), optional
    solver : {"amp", "lasso", "bpdn", "omp", "least-squares"}, optional
        By default an image is recovered with a denoiser: by AMP if A is random, and otherwise by
        annealing. Other signals go to the LASSO.
    basis : str, optional
        For the sparse solvers. By default, the one that best predicts held-out measurements.
    noise : float, optional
        The norm of the noise in one channel. By default, held-out measurements stand in for it.
    denoiser : {"dct", "blocks"} or a function of a grey image and its noise's deviation, optional
        The prior for an image. "blocks" is better and slower than the default, "dct".
    nonnegative : bool, default=False
        The signal has no value below zero, as in CT or a count of photons. A and y must be real.

    Returns
    -------
    Result
        An image that predicts the measurements no better than a flat one is not converged.

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> ramp = np.add.outer(np.arange(32.0), np.arange(32.0))
    >>> A = sensing.operator("fast", ramp.shape, 400)
    >>> sensing.psnr(ramp, sensing.recover(A, A @ ramp.ravel(), ramp.shape).x, peak=62) > 30
    True
    """
    if np.ndim(y) == 2:
        alone = partial(recover, solver=solver, basis=basis, noise=noise, denoiser=denoiser)
        return _by_channel(alone, A, np.asarray(y), shape, nonnegative)
    problem, noise = Problem(A, y, nonnegative), None if noise is None else check_noise(noise)
    shape = _sides(problem.shape[1] if shape is None else shape)
    if math.prod(shape) != problem.shape[1]:
        raise InputError(f"A has {problem.shape[1]:,} columns, which do not make the shape {shape}")
    if solver not in (None, *SOLVERS):
        raise InputError(f"the solver must be one of {listing(SOLVERS)}, not {solver!r}")
    if basis and solver in ("amp", "least-squares"):
        raise InputError(f"{solver} uses no basis; choose lasso, bpdn or omp")
    image = len(shape) > 1 and min(shape[:2]) >= SMALLEST_IMAGE and not solver and not basis
    if denoiser and not (image or solver == "amp"):
        raise InputError(
            f"a denoiser is for an image of at least {SMALLEST_IMAGE} × {SMALLEST_IMAGE}, "
            "with no basis, and with the default solver or amp"
        )
    prior = as_prior(denoiser or "dct")
    complete = problem.shape[0] >= problem.shape[1] and problem.orthonormal_rows and not noise
    if solver == "least-squares" and nonnegative:  # a penalty this small only settles ties
        least = DEPTH * (np.abs(problem.correlations).max() or 1)
        found = replace(lasso(A, y, least, 1e-10, nonnegative=True), method="least squares")
    elif solver == "least-squares" or (complete and not solver):
        found = least_squares(A, y)
    elif solver == "amp":
        found = amp(A, y, shape, denoiser=prior.best, noise=noise or 0.0)
    elif image:
        found = _as_image(problem, shape, prior, noise)
    else:
        found = _as_sparse(problem, shape, solver, basis or _best_basis(problem, shape), noise)
    # A prior paints unseen pixels from their neighbours. That is right for a hole in a
    # photograph, but in a scan, whose operator is complex, they lie outside the body.
    if len(shape) > 1 and np.dtype(getattr(A, "dtype", float)).kind == "c":
        found = replace(found, x=np.where(unseen_pixels(problem), 0, found.x))
    if nonnegative and found.x.min() < 0:
        found = replace(found, x=refit_nonnegative(problem, found.x, REFIT_STEPS), gap=None)
    return replace(found, x=found.x.reshape(shape))


def _as_image(
    problem: Problem, shape: tuple[int, ...], prior: Prior, noise: float | None
) -> Result:
    found = recover_image(problem, shape, prior, noise)
    shaped = replace(found, x=found.x.reshape(shape))
    if _may_be_spikes(problem, shaped, noise) and (spikes := _as_spikes(problem, noise)):
        return replace(spikes, method="lasso, identity basis")
    return found


def _as_sparse(
    problem: Problem, shape: tuple[int, ...], solver: str | None, basis: str, noise: float | None
) -> Result:
    y, nonnegative = problem.y, problem.nonnegative and basis == "identity"
    synthesis, product = bases.basis(basis, shape), _in_basis(problem, basis, shape)
    tol = 1e-6 if problem.shape[1] <= SMALL // 8 else 1e-3
    if solver == "bpdn":
        found = basis_pursuit(product, y, noise or 0.0, tol)
    elif solver == "omp":
        most = max(min(problem.shape[0] // (2 if noise else 4), problem.shape[1]), 1)
        found = omp(product, y, most, noise=noise or 0.0, staged=most > 500)
    else:
        close = tol * np.linalg.norm(y)  # enough, where there is no noise
        found = lasso(
            product, y, noise=None if noise is None else max(noise, close), nonnegative=nonnegative
        )
    signal = synthesis @ found.x
    signal = signal if problem.complex else signal.real
    return replace(found, x=signal, method=f"{found.method}, {basis} basis")


def _sides(shape: int | Sequence[int]) -> tuple[int, ...]:
    """A signal's shape, with any channels last."""
    if isinstance(shape, Sequence) and len(shape) == 3:
        return as_shape(shape[:2]) + as_shape(shape[2])
    return as_shape(shape)


def _by_channel(
    alone: Callable[..., Result],
    A: Any,
    y: Array,
    shape: int | Sequence[int] | None,
    nonnegative: bool,
) -> Result:
    """Recover channels one by one, with colours as a brightness and two differences."""
    sides = None if shape is None else _sides(shape)
    rows = y if y.shape[1:] == np.shape(A)[:1] else y.T
    if y.dtype.kind not in "biufc" or not y.size or rows.shape[1:] != np.shape(A)[:1]:
        raise InputError(f"A has shape {np.shape(A)}, which does not go with y of shape {y.shape}")
    if sides and sides[2:] not in ((), (len(rows),)):
        raise InputError(f"y has {counted(len(rows), 'channel')}, and the shape is {sides}")
    mixing = colour_mixing(len(rows))
    found = [
        alone(A, row, sides and sides[:2], nonnegative=nonnegative and weights.min() >= 0)
        for row, weights in zip(mixing @ rows, mixing, strict=True)
    ]
    signal = np.stack([one.x for one in found], axis=-1) @ mixing
    for channel, row in enumerate(rows if nonnegative else ()):  # the differences had any sign
        refitted = refit_nonnegative(
            Problem(A, row, True), signal[..., channel].ravel(), REFIT_STEPS
        )
        signal[..., channel] = refitted.reshape(signal.shape[:-1])
    return replace(
        found[0],
        x=signal if len(rows) > 1 or (sides and sides[2:]) else signal[..., 0],
        converged=all(one.converged for one in found),
        n_iter=sum(one.n_iter for one in found),
        gap=max((one.gap for one in found if one.gap is not None), default=None),
    )


def _may_be_spikes(problem: Problem, found: Result, noise: float | None) -> bool:
    """Whether a few separate pixels hold most of the energy, or there is no sign of a picture."""

    def likeness(x: Array) -> float:
        """The correlation of neighbouring pixels."""
        return max(abs(np.vdot(x, np.roll(x, 1, axis))) for axis in (0, 1)) / (square(x) or 1)

    energies = np.sort(np.abs(found.x.ravel()) ** 2)
    if energies[-len(energies) // 10 :].sum() > 0.7 * energies.sum() and likeness(found.x) < 0.7:
        return True
    # There may be too many spikes for the denoiser to find. Aᴴy holds about m/d of a picture's
    # energy, and so that much likeness. With noise, a sparse fit would prove nothing.
    ratio = min(np.count_nonzero(problem.y) / found.x.size, 1)
    white = likeness(problem.correlations.reshape(found.x.shape)) < ratio / 3
    return not noise and (white or not found.converged)


def _as_spikes(problem: Problem, noise: float | None) -> Result | None:
    """An image of a few separate pixels is no photograph, and the LASSO does far better on it."""
    found = lasso(
        problem.restricted(),
        problem.y,
        noise=max(noise or 0, 1e-5 * np.linalg.norm(problem.y)),
        nonnegative=problem.nonnegative,
        max_iter=300,
    )
    measured = min(int(np.count_nonzero(problem.y)), problem.shape[1])  # without rows of zeros
    sparse = 0 < np.count_nonzero(found.x) < measured / 2
    return found if found.converged and sparse else None


def _in_basis(problem: Problem, basis: str, shape: tuple[int, ...]) -> Any:
    A, synthesis = problem.restricted(), bases.basis(basis, shape)
    if basis == "identity":
        return A
    if isinstance(A, np.ndarray) and A.size <= SMALL_MATRIX:
        return np.array([synthesis.rmatvec(row.conj()).conj() for row in A])
    product = aslinearoperator(A) @ synthesis
    product.orthonormal_rows = problem.orthonormal_rows
    return product


def _best_basis(problem: Problem, shape: tuple[int, ...]) -> str:
    """The usual one for such a signal, unless another predicts held-out measurements far better."""
    samples = np.count_nonzero(problem.adjoint(np.eye(1, problem.shape[0])[0])) == 1
    usual = (
        "wavelet" if not samples else "mdct" if len(shape) == 2 else "dct"
    )  # samples miss wavelets
    if problem.shape[0] < 10 or (problem.shape[1] > SMALL and len(shape) == 2):
        return usual
    lapped = [f"mdct{block}" for block in MDCT_BLOCKS if len(shape) == 1 and shape[0] >= 4 * block]
    steps = BRIEF_TRIAL if lapped and problem.matrix is None else 3000
    errors = {}
    for name in dict.fromkeys([usual, "dct", "identity", *lapped]):
        nonnegative = problem.nonnegative and name == "identity"
        trial = Problem(_in_basis(problem, name, shape), problem.y, nonnegative)
        errors[name] = held_out(trial, max_iter=steps)[0] * (
            0.8 if name == usual and not lapped else 1
        )
    errors["identity"] *= 2 if len(shape) == 2 else 1
    return min(errors, key=errors.__getitem__)
