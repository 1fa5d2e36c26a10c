"""How nearly a given matrix keeps the lengths of sparse vectors, or of those in a subspace."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array, Seed, generator
from sketchlearn.base.errors import InputError
from sketchlearn.guarantees.figures import EXACT, LOWER, UPPER, Figure, Interval
from sketchlearn.sensing.problem import Problem

MOST_WORK = 5_000_000  # supports times their squared size, up to which all are tried
MOST_COLUMNS = 5_000
SEARCHES = 40


@dataclass(frozen=True)
class _Spectrum:
    """The least and the most that ‖Au‖² is for unit u in the set: as found, and as proved."""

    found: tuple[float, float]
    proved: tuple[float, float]
    exactly: str = ""  # how, if the two are the same

    def interval(self, lower: float, upper: float) -> Interval:
        if self.exactly:
            return Interval(*[Figure(upper, EXACT, self.exactly)] * 2)
        return Interval(
            Figure(lower, LOWER, "the worst support that a search found"),
            Figure(max(upper, lower), UPPER, "coherence and the singular values"),
        )


def rip_constant(
    A: Any, sparsity: int | None = None, *, subspace: Any = None, random_state: Seed = 0
) -> Interval:
    """The restricted isometry (RIP) constant: the largest |‖Au‖² − 1| over a set of unit vectors.

    Parameters
    ----------
    A : array-like or linear operator of shape (m, d)
    sparsity : int, optional
        The set is the vectors with this many nonzeros. For distances between vectors that have s
        each, pass 2s.
    subspace : array-like of shape (d, k), optional
        The set is the span of these columns. Give either this or `sparsity`.
    random_state : int or Generator
        Seeds the search for a lower bound, when there are too many supports to try them all.

    Returns
    -------
    Interval

    Examples
    --------
    >>> from sketchlearn import guarantees
    >>> guarantees.rip_constant([[1.0, 0.6], [0.0, 0.8]], sparsity=2)
    0.6 (exact: every support)
    """
    spectrum = _spectrum(A, sparsity, subspace, random_state)
    return spectrum.interval(
        *(max(1 - low, high - 1) for low, high in (spectrum.found, spectrum.proved))
    )


def lower_rip_constant(
    A: Any, sparsity: int | None = None, *, subspace: Any = None, random_state: Seed = 0
) -> Interval:
    """The least C for which ‖u‖ ≤ C‖Au‖ over a set of vectors: how much A can shrink one.

    Parameters
    ----------
    A : array-like or linear operator of shape (m, d)
    sparsity, subspace, random_state
        As for `rip_constant`.

    Returns
    -------
    Interval
        The constant is infinite if A maps some vector of the set to zero.

    Examples
    --------
    >>> from sketchlearn import guarantees
    >>> guarantees.lower_rip_constant([[1.0, 0.0], [0.0, 0.25]], sparsity=1)
    4 (exact: every support)
    """
    spectrum = _spectrum(A, sparsity, subspace, random_state)
    pairs = spectrum.found, spectrum.proved
    return spectrum.interval(
        *(low**-0.5 if low > 1e-14 * high else math.inf for low, high in pairs)
    )


def dense(A: Any) -> Array:
    problem = Problem(A, np.zeros(np.shape(A)[:1]))
    limits.check_count(problem.shape[1], "the number of columns", MOST_COLUMNS)
    return problem.columns(np.arange(problem.shape[1])).T


def _spectrum(A: Any, sparsity: int | None, subspace: Any, seed: Seed) -> _Spectrum:
    if (sparsity is None) == (subspace is None):
        raise InputError("give either a sparsity or a subspace")
    if subspace is not None:
        problem, frame = Problem(A, np.zeros(np.shape(A)[:1])), linalg.orth(dense(subspace))
        if len(frame) != problem.shape[1] or frame.size == 0:
            raise InputError(
                f"the subspace must be spanned by columns of length {problem.shape[1]}"
            )
        images = np.array([problem.forward(column) for column in frame.T])
        values = np.linalg.eigvalsh(images.conj() @ images.T)
        return _Spectrum((values[0], values[-1]), (values[0], values[-1]), "singular values")
    matrix = dense(A)
    gram = matrix.conj().T @ matrix
    size = limits.check_count(sparsity, "the sparsity", matrix.shape[1])
    if size <= 2 or size == len(gram) or math.comb(len(gram), size) * size**2 <= MOST_WORK:
        ends = _enumerated(gram, size)
        return _Spectrum(ends, ends, "every support")
    rng = generator(seed)
    found = -_searched(-gram, size, rng), _searched(gram, size, rng)
    return _Spectrum(found, _proved(gram, size))


def _enumerated(gram: Array, size: int) -> tuple[float, float]:
    if size == 2:  # in closed form, since there may be millions of pairs
        lengths, (i, j) = gram.diagonal().real, np.triu_indices(len(gram), 1)
        middle = (lengths[i] + lengths[j]) / 2
        half = np.hypot((lengths[i] - lengths[j]) / 2, np.abs(gram[i, j]))
        return float((middle - half).min()), float((middle + half).max())
    supports = np.array(list(itertools.combinations(range(len(gram)), size)))
    values = np.linalg.eigvalsh(gram[supports[:, :, None], supports[:, None]])
    return float(values.min()), float(values.max())


def _searched(matrix: Array, size: int, rng: np.random.Generator) -> float:
    """A large eigenvalue of some principal submatrix. Supports grow greedily from several starts,
    and then swap their weakest members for the strongest outsiders."""
    best, diagonal = -np.inf, matrix.diagonal().real
    starts = np.r_[
        diagonal.argmax(), rng.integers(len(matrix), size=max(SEARCHES * 20 // max(size, 20), 2))
    ]
    for start in starts:
        support, value = np.array([start]), -np.inf
        for _ in range(60):
            values, vectors = np.linalg.eigh(matrix[np.ix_(support, support)])
            if len(support) == size:
                if values[-1] <= value:
                    break
                value = values[-1]
            half = (diagonal - values[-1]) / 2  # what one more column would add, from a 2 × 2 block
            gains = half + np.hypot(half, np.abs(vectors[:, -1].conj() @ matrix[support]))
            gains[support] = -1
            more = max(min(size - len(support), 1 + len(support) // 4), 1)
            kept = support[np.argsort(-np.abs(vectors[:, -1]))[: size - more]]
            support = np.r_[kept, np.argsort(-gains)[:more]]
        best = max(best, value)
    return float(best)


def _proved(gram: Array, size: int) -> tuple[float, float]:
    """The best of three bounds: Gershgorin's discs, a Frobenius norm, and the whole spectrum."""
    lengths, whole = gram.diagonal().real, np.linalg.eigvalsh(gram)
    largest = np.sort(np.abs(gram - np.diag(gram.diagonal())), axis=1)[:, 1 - size :]
    radii = largest.sum(axis=1)
    spread = math.sqrt(np.sort((largest**2).sum(axis=1))[-size:].sum() * (size - 1) / size)
    low = max((lengths - radii).min(), lengths.min() - spread, whole[0], 0)
    return low, min((lengths + radii).max(), lengths.max() + spread, whole[-1])
