"""The density decoder: fit a mixture of many Gaussians to one part of a sketch."""

from dataclasses import replace

import numpy as np

from sketchlearn.base.arrays import Array, principal_axes
from sketchlearn.decoding.density.atoms import Atoms, Misfit, refine
from sketchlearn.decoding.density.centred_sketch import CentredSketch

FIRST = 8  # components to start from
FULL_FROM = 18  # components from which covariances are full, not diagonal
FULL_WIDTH = 32  # dimensions past which they stay diagonal
ENTROPY = 0.3  # the reward for wide components, which keeps them from turning needle-thin
ROUNDS = 3  # of refinement, once the mixture has grown
GROWTH_STEPS, ROUND_STEPS = 40, 60  # of L-BFGS: after a split, which need not converge; in a round
SPLIT_STEP = 0.6  # standard deviations that each half moves, which leaves it 0.8 as wide
MOMENT_PENALTY = 0.1  # holds the mixture near the known moments without outweighing the features

# Frequencies are judged by the standard deviation of their phase, in radians.
UNINFORMATIVE = 0.1  # below this, a feature says no more than the mean and covariance do
COARSE = 0.3  # coarser features get no further emphasis, or they would swamp the rest
SHAPING = (1, 4)  # features in this range fix the components' widths
SHAPING_SHARE = 0.4  # with fewer of those, a noisy sketch cannot resist the full entropy reward

# A component is an outlier if it is far beyond the bulk and its signal is within the noise.
BULK = 0.9  # of the weight
FAR = 4  # times the bulk's squared radius
SIGNIFICANT = 8  # standard deviations of the noise; many, since the fit has searched for peaks

# A mixture is tried as exact points if nearly all its weight lies at a few tight components.
TIGHT_SIZE, TIGHT_WEIGHT = 0.1, 1e-4  # the most spread and the least weight of a candidate
SAME_POINT = 0.02  # means that are closer than this stand for one point
STRAY_WEIGHT = 0.05  # the most that may lie away from every candidate
POINT_STEPS, NO_WEIGHT = 100, 1e-5  # of L-BFGS; a point that it leaves lighter is dropped
# The points are accepted only if their errors are those of the float32 kernel.
EXACT_WEIGHT, EXACT_MISFIT, EXACT_VARIANCE = 1e-4, 1e-7, 1e-3


def decode(
    centred: CentredSketch,
    count: int,
    rng: np.random.Generator,
    entropy: float = ENTROPY,
    rounds: int = ROUNDS,
) -> Atoms:
    """Grow a mixture by splitting, from a few broad components to `count`.

    The result is Diracs where the sketch shows a few exact points.
    """
    width = len(centred.variances)
    if width == 0:
        return Atoms.diracs(np.ones(1), np.zeros((1, 0)))
    if count == 1 or (centred.phase_spread * centred.usable).max() < UNINFORMATIVE:
        return Atoms(np.ones(1), np.zeros((1, width)), np.sqrt(centred.variances)[None])
    misfit = misfit_of(centred)
    entropy *= _entropy_factor(centred, count)
    first, spread = min(count, FIRST), np.sqrt(centred.variances / 2)
    means = rng.normal(size=(first, width)) * spread
    atoms = refine(
        misfit, Atoms(np.full(first, 1 / first), means, np.tile(spread, (first, 1))), GROWTH_STEPS
    )
    while len(atoms) < count:
        atoms = _split(atoms, min(count - len(atoms), len(atoms) // 2), rng)
        if len(atoms) >= FULL_FROM and width <= FULL_WIDTH:
            atoms = atoms.full()
        atoms = refine(misfit, atoms, GROWTH_STEPS, entropy=entropy)
    atoms = atoms.full() if width <= FULL_WIDTH else atoms
    for _ in range(rounds):
        atoms = refine(misfit, atoms, ROUND_STEPS, entropy=entropy)
    if centred.noise:
        atoms = _without_outliers(atoms, centred)
    return _as_diracs(atoms.full(), misfit, centred) or _recentred(atoms, centred.trust)


def misfit_of(centred: CentredSketch) -> Misfit:
    """Low frequencies, which place the mass, count for more than high ones, which shape it."""
    emphasis = centred.usable / np.sqrt(np.maximum(centred.phase_spread, COARSE))
    moment_penalty = MOMENT_PENALTY * centred.trust / len(centred.variances) ** 2
    return Misfit(
        centred.frequencies,
        centred.target,
        emphasis / emphasis.sum(),
        np.diag(centred.variances),
        moment_penalty,
        centred.dither,
    )


def _entropy_factor(centred: CentredSketch, count: int) -> float:
    """Lower the reward for wide components where it would inflate them.

    The reward is in proportion to the misfit. A few rows keep that high until each has a component,
    and components then shed their weight to grow without end. Privacy noise keeps it high too, and
    loose bounds leave too few features at the scale of the components to resist it.
    """
    if not centred.noise:
        return max(1 - count / centred.rows, 0.0)
    shaping = (centred.phase_spread > SHAPING[0]) & (centred.phase_spread < SHAPING[1])
    return min(float(np.mean(shaping)) / SHAPING_SHARE, 1) ** 2


def _recentred(atoms: Atoms, trust: float) -> Atoms:
    """Give the mixture the known mean, which is 0, by the shifts that change it least.

    Each component moves in proportion to its covariance. One shift for all would carry a thin
    component off the sheet of rows that it had found.
    """
    covariances, error = atoms.covariances, trust * atoms.weights @ atoms.means
    pull = np.linalg.lstsq(np.tensordot(atoms.weights, covariances, 1), error)[0]
    return replace(atoms, means=atoms.means - covariances @ pull)


def _without_outliers(atoms: Atoms, centred: CentredSketch) -> Atoms:
    """Drop light, distant components that only fit privacy noise. Each would take a cluster."""
    covariances = atoms.covariances
    spreads = np.sum(centred.frequencies @ covariances * centred.frequencies, axis=2)
    norms = np.sqrt(
        sum(np.exp(-spreads * 4**octave).sum(axis=1) for octave in range(len(centred.target)))
    )
    centre = atoms.weights @ atoms.means
    squares = np.sum((atoms.means - centre) ** 2, axis=1) + np.trace(covariances, axis1=1, axis2=2)
    order = np.argsort(squares)
    typical = squares[order[np.searchsorted(np.cumsum(atoms.weights[order]), BULK)]]
    kept = atoms[
        (squares <= FAR * typical) | (atoms.weights * norms > SIGNIFICANT * np.sqrt(centred.noise))
    ]
    return replace(kept, weights=kept.weights / kept.weights.sum())


def _split(atoms: Atoms, more: int, rng: np.random.Generator) -> Atoms:
    """Halve the heaviest and widest components, each along a random one of its long directions."""
    weights, means, roots = atoms.weights.copy(), atoms.means.copy(), atoms.full().roots.copy()
    chosen = np.argsort(-weights * np.linalg.norm(roots, axis=(1, 2)))[:more]
    unit = np.einsum("kij,ki->kj", roots[chosen], rng.normal(size=means[chosen].shape))
    unit /= np.linalg.norm(unit, axis=1, keepdims=True) + 1e-12
    step = SPLIT_STEP * np.einsum("kij,kj->ki", roots[chosen], unit)
    roots[chosen] -= step[:, :, None] * unit[:, None] / 3  # 0.6² + 0.8² = 1 keeps the covariance
    roots = roots if atoms.roots.ndim == 3 else np.linalg.norm(roots, axis=2)
    weights[chosen] /= 2
    means[chosen] -= step
    return Atoms(
        np.r_[weights, weights[chosen]],
        np.r_[means, means[chosen] + 2 * step],
        np.r_[roots, roots[chosen]],
    )


def _as_diracs(atoms: Atoms, misfit: Misfit, centred: CentredSketch) -> Atoms | None:
    """The same density as a few exact points, if that is what the sketch shows."""
    points: list[Array] = []
    for k in np.argsort(-atoms.weights):
        tight = np.linalg.norm(atoms.roots[k]) < TIGHT_SIZE and atoms.weights[k] > TIGHT_WEIGHT
        if tight and all(np.linalg.norm(atoms.means[k] - point) > SAME_POINT for point in points):
            points.append(atoms.means[k])
    if not points:
        return None
    distances = np.linalg.norm(atoms.means[:, None] - np.array(points), axis=2)
    if atoms.weights @ (distances.min(axis=1) > SAME_POINT) > STRAY_WEIGHT:
        return None
    diracs = Atoms.diracs(np.bincount(distances.argmin(axis=1), atoms.weights), np.array(points))
    for _ in range(2):
        diracs = refine(misfit, diracs, POINT_STEPS)
        diracs = diracs[diracs.weights > NO_WEIGHT]
    # Remove the kernel's rounding: make the weights whole rows, and match the exact moments.
    weights = diracs.weights / diracs.weights.sum()
    counts = np.rint(weights * centred.rows)
    if counts.all() and np.abs(counts / centred.rows - weights).max() < EXACT_WEIGHT:
        weights = counts / counts.sum()
    white = (diracs.means - weights @ diracs.means) / np.sqrt(centred.variances)
    variances, axes = principal_axes((white.T * weights) @ white)
    if misfit(diracs)[0] > EXACT_MISFIT or np.abs(variances - 1).max() > EXACT_VARIANCE:
        return None
    return Atoms.diracs(
        weights, white @ (axes / np.sqrt(variances)) @ axes.T * np.sqrt(centred.variances)
    )
