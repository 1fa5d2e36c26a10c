"""The density decoder: fit a mixture of many Gaussians to one part of a sketch."""

from dataclasses import replace

import numpy as np

from sketchlearn.arrays import Array, principal_axes
from sketchlearn.decoding.atoms import Atoms, Misfit, refine
from sketchlearn.decoding.view import View

FIRST = 8  # components to start from
FULL_FROM = 18  # components from which covariances are full, not diagonal
FULL_WIDTH = 32  # dimensions past which they stay diagonal
ENTROPY = 0.3
ROUNDS = 3  # of refinement, once the mixture has grown


def decode(
    view: View, count: int, rng: np.random.Generator, entropy: float = ENTROPY, rounds: int = ROUNDS
) -> Atoms:
    """Grow a mixture by splitting, from a few broad components to `count`.

    The result is Diracs where the sketch shows a few exact points.
    """
    width = len(view.variances)
    if width == 0:
        return Atoms.diracs(np.ones(1), np.zeros((1, 0)))
    if count == 1 or (view.reach * view.usable).max() < 0.1:  # nothing to add to the moments
        return Atoms(np.ones(1), np.zeros((1, width)), np.sqrt(view.variances)[None])
    misfit = misfit_of(view)
    if view.noise:  # the reward follows the misfit, noise and all, and only some features resist it
        entropy *= min(np.mean((view.reach > 1) & (view.reach < 4)) / 0.4, 1) ** 2
    first, spread = min(count, FIRST), np.sqrt(view.variances / 2)
    means = rng.normal(size=(first, width)) * spread
    atoms = refine(misfit, Atoms(np.full(first, 1 / first), means, np.tile(spread, (first, 1))), 40)
    while len(atoms) < count:
        atoms = _split(atoms, min(count - len(atoms), len(atoms) // 2), rng)
        if len(atoms) >= FULL_FROM and width <= FULL_WIDTH:
            atoms = atoms.full()
        atoms = refine(misfit, atoms, 40, entropy=entropy)
    atoms = atoms.full() if width <= FULL_WIDTH else atoms
    for turn in range(rounds):
        atoms = _peeled(atoms) if turn == 1 and not view.noise else atoms
        atoms = refine(misfit, atoms, 60, entropy=entropy)
    if view.noise:
        atoms = _without_strays(atoms, view)
    exact = _as_diracs(atoms.full(), misfit, view)
    return exact or replace(atoms, means=atoms.means - view.trust * atoms.weights @ atoms.means)


def misfit_of(view: View) -> Misfit:
    """Low frequencies, which place the mass, count for more than high ones, which shape it."""
    emphasis = view.usable / np.sqrt(np.maximum(view.reach, 0.3))
    pull = 0.1 * view.trust / len(view.variances) ** 2
    return Misfit(
        view.frequencies,
        view.target,
        emphasis / emphasis.sum(),
        np.diag(view.variances),
        pull,
        view.dither,
    )


def _peeled(atoms: Atoms) -> Atoms:
    """Part each heavy, very tight component into a point and a halo.

    Such a one is usually a row that repeats, blurred by its neighbours, and splitting passes it by.
    """
    sizes = np.linalg.norm(atoms.roots.reshape(len(atoms), -1), axis=1)
    piles = (sizes < 0.01) & (atoms.weights > 0.02)
    if not piles.any() or atoms.weights[piles].sum() > 0.9:
        return atoms
    pile = atoms[piles]
    point = Atoms(0.9 * pile.weights, pile.means, 0.05 * pile.roots)
    return atoms[~piles] + point + Atoms(0.1 * pile.weights, pile.means, 4 * pile.roots)


def _without_strays(atoms: Atoms, view: View) -> Atoms:
    """Noise can buy a light, distant component, which would then claim a cluster of its own."""
    covariances = atoms.covariances
    spreads = np.sum(view.frequencies @ covariances * view.frequencies, axis=2)
    norms = np.sqrt(
        sum(np.exp(-spreads * 4**octave).sum(axis=1) for octave in range(len(view.target)))
    )
    centre = atoms.weights @ atoms.means
    squares = np.sum((atoms.means - centre) ** 2, axis=1) + np.trace(covariances, axis1=1, axis2=2)
    order = np.argsort(squares)
    typical = squares[order[np.searchsorted(np.cumsum(atoms.weights[order]), 0.9)]]
    kept = atoms[(squares <= 4 * typical) | (atoms.weights * norms > 8 * np.sqrt(view.noise))]
    return replace(kept, weights=kept.weights / kept.weights.sum())


def _split(atoms: Atoms, more: int, rng: np.random.Generator) -> Atoms:
    """Halve the heaviest and widest components, each along a random one of its long directions."""
    weights, means, roots = atoms.weights.copy(), atoms.means.copy(), atoms.full().roots.copy()
    chosen = np.argsort(-weights * np.linalg.norm(roots, axis=(1, 2)))[:more]
    unit = np.einsum("kij,ki->kj", roots[chosen], rng.normal(size=means[chosen].shape))
    unit /= np.linalg.norm(unit, axis=1, keepdims=True) + 1e-12
    step = 0.6 * np.einsum("kij,kj->ki", roots[chosen], unit)
    roots[chosen] -= step[:, :, None] * unit[:, None] / 3  # 0.6² + 0.8² = 1 keeps the covariance
    roots = roots if atoms.roots.ndim == 3 else np.linalg.norm(roots, axis=2)
    weights[chosen] /= 2
    means[chosen] -= step
    return Atoms(
        np.r_[weights, weights[chosen]],
        np.r_[means, means[chosen] + 2 * step],
        np.r_[roots, roots[chosen]],
    )


def _as_diracs(atoms: Atoms, misfit: Misfit, view: View) -> Atoms | None:
    """The same density as a few exact points, if that is what the sketch shows."""
    points: list[Array] = []
    for k in np.argsort(-atoms.weights):
        tight = np.linalg.norm(atoms.roots[k]) < 0.1 and atoms.weights[k] > 1e-4
        if tight and all(np.linalg.norm(atoms.means[k] - point) > 0.02 for point in points):
            points.append(atoms.means[k])
    if not points:
        return None
    distances = np.linalg.norm(atoms.means[:, None] - np.array(points), axis=2)
    if atoms.weights @ (distances.min(axis=1) > 0.02) > 0.05:
        return None
    diracs = Atoms.diracs(np.bincount(distances.argmin(axis=1), atoms.weights), np.array(points))
    for _ in range(2):
        diracs = refine(misfit, diracs, 100)
        diracs = diracs[diracs.weights > 1e-5]
    # Kernel error is all that may remain, and the moments, which are exact, remove even that.
    weights = diracs.weights / diracs.weights.sum()
    counts = np.rint(weights * view.rows)
    if counts.all() and np.abs(counts / view.rows - weights).max() < 1e-4:
        weights = counts / counts.sum()
    white = (diracs.means - weights @ diracs.means) / np.sqrt(view.variances)
    variances, axes = principal_axes((white.T * weights) @ white)
    if misfit(diracs)[0] > 1e-7 or np.abs(variances - 1).max() > 1e-3:
        return None
    return Atoms.diracs(
        weights, white @ (axes / np.sqrt(variances)) @ axes.T * np.sqrt(view.variances)
    )
