"""Gaussians and Diracs as atoms of a Fourier sketch: their misfit to it, and its gradient."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.vectors import LANES
from sketchlearn.decoding.density.lbfgs import minimise
from sketchlearn.decoding.density.misfit import MisfitTerms, Workspace, workspace
from sketchlearn.decoding.density.refinement import Start, evaluated

POINT_VARIANCE = 1e-7  # an atom with less in every direction is a point, and is not widened
# Atoms this light add nothing to the model, so the misfit's gradient is their overlap with the
# target.
NEGLIGIBLE_WEIGHT = 1e-7
LIGHTEST = 0.1  # of an equal share; a lighter atom takes no longer steps, which would overshoot
LEAST_VARIANCE = 1e-3  # added when scaling steps, so that a point can still move
RIDGE = 1e-12  # added to a covariance, so that a flat one has a Cholesky factor


@dataclass(frozen=True)
class Atoms:
    """A mixture. `roots` are empty for Diracs (L × 0), or else standard deviations (L × d) or
    square roots of covariances (L × d × d)."""

    weights: Array
    means: Array
    roots: Array

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, chosen: Array) -> "Atoms":
        return Atoms(self.weights[chosen], self.means[chosen], self.roots[chosen])

    def __add__(self, other: "Atoms") -> "Atoms":
        """Both sets of atoms."""
        return Atoms(
            np.concatenate([self.weights, other.weights]),
            np.concatenate([self.means, other.means]),
            np.concatenate([self.roots, other.roots]),
        )

    @classmethod
    def diracs(cls, weights: Array, means: Array) -> "Atoms":
        return cls(weights, means, np.empty((len(means), 0)))

    def full(self) -> "Atoms":
        """The same mixture, with roots as matrices."""
        count, width = self.means.shape
        if self.roots.ndim == 3:
            return self
        deviations = self.roots if self.roots.size else np.zeros((count, width))
        return replace(self, roots=deviations[:, :, None] * np.eye(width))

    @property
    def covariances(self) -> Array:
        roots = self.full().roots
        return roots @ roots.transpose(0, 2, 1)

    @property
    def blocks(self) -> Array:
        """Each atom's mean beside its root, as the compiled misfit takes them."""
        roots = [self.roots.reshape(*self.means.shape, -1)] if self.roots.size else []
        return np.concatenate([self.means[:, :, None], *roots], axis=2, dtype=np.float64).copy()

    def with_blocks(self, weights: Array, blocks: Array) -> "Atoms":
        """Other atoms of the same kind."""
        return Atoms(weights, blocks[:, :, 0].copy(), blocks[:, :, 1:].reshape(self.roots.shape))


class Misfit:
    """½ Σ emphasis · |model − target|², where the target is a mean of exp(−iω·x).

    `target` and `emphasis` are octaves × frequencies. Given the `covariance` of data with mean
    zero, the model's first two moments are also drawn to the data's, by `moment_penalty`.
    Given a `dither`, the target is a mean of cos(ω·x + dither), and has no imaginary part.
    """

    def __init__(
        self,
        frequencies: Array,
        target: Array,
        emphasis: Array,
        covariance: Array | None = None,
        moment_penalty: float = 0.0,
        dither: Array | None = None,
    ) -> None:
        self.size, self.width = frequencies.shape
        self._terms: dict[tuple[int, ...], MisfitTerms] = {}  # by the shape of an atom's root
        self._of_diracs = MisfitTerms(
            frequencies=self._padded(frequencies.T),
            dither=self._padded(np.zeros(self.size) if dither is None else dither / (2 * np.pi)),
            target=self._padded(np.stack([target.real, -target.imag], axis=1)),
            emphasis=self._padded(np.stack([emphasis, emphasis * (dither is None)], axis=1)),
            entries=np.empty((0, 2), np.intp),
            products=self._padded(np.empty((0, self.size))),
            covariance=np.empty((0, 0)) if covariance is None else covariance.astype(float, "C"),
            moment_penalty=0.0 if covariance is None else float(moment_penalty),
        )

    def _padded(self, array: Array) -> Array:
        padding = [(0, 0)] * (array.ndim - 1) + [(0, -self.size % LANES)]
        return np.ascontiguousarray(np.pad(array, padding), np.float32)

    def terms(self, atoms: Atoms) -> MisfitTerms:
        """What the compiled misfit needs for atoms of this kind."""
        shape, frequencies = atoms.roots.shape[1:], self._of_diracs.frequencies
        if shape not in self._terms:
            i, j = np.triu_indices(self.width) if len(shape) == 2 else np.diag_indices(shape[0])
            products = frequencies[i] * frequencies[j]
            products *= np.where(i == j, -0.5, -1.0)[:, None]  # Σ has the others twice
            self._terms[shape] = self._of_diracs._replace(entries=np.c_[i, j], products=products)
        return self._terms[shape]

    def __call__(self, atoms: Atoms) -> tuple[float, Atoms]:
        """The value, and its gradient in each of the atoms' three arrays."""
        value, work = self._evaluated(atoms)
        return value, atoms.with_blocks(work.by_weights, work.by_blocks)

    def residual(self, atoms: Atoms) -> Array:
        """The model minus the target, octaves × frequencies."""
        parts = self._evaluated(atoms)[1].residual
        return (parts[:, 0] - 1j * parts[:, 1])[:, : self.size].astype(complex)

    def _evaluated(self, atoms: Atoms) -> tuple[float, Workspace]:
        terms, fixed = self.terms(atoms), np.zeros((*atoms.means.shape, 1))
        start = Start(atoms.blocks, fixed, np.empty(0), normalised=False)
        work = workspace(terms, start.blocks)
        return evaluated(terms, start, work, start.at(atoms.weights))[0], work

    def overlaps(self, atoms: Atoms) -> Atoms:
        """Each atom's inner product with the target in place of its weight, and its gradients."""
        by = self(replace(atoms, weights=np.full(len(atoms), NEGLIGIBLE_WEIGHT)))[1]
        return Atoms(-by.weights, by.means / -NEGLIGIBLE_WEIGHT, by.roots / -NEGLIGIBLE_WEIGHT)


def refine(
    misfit: Misfit,
    atoms: Atoms,
    steps: int,
    tolerance: float = 0.0,
    entropy: float = 0.0,
    normalised: bool = True,
) -> Atoms:
    """Move all the atoms at once, with positive weights that sum to 1 if `normalised`.

    A sketch rarely pins down every full covariance, and left alone they turn needle-thin. So
    their log-determinants earn a reward of `entropy` times the misfit at the start, which fades as
    the fit becomes exact.
    """
    count, width = atoms.means.shape
    # Steps are scaled so that light components move as fast as heavy, and thin ones with care.
    step_scale = np.maximum(atoms.weights, LIGHTEST / count)[:, None] ** -0.5
    if atoms.roots.ndim == 3:
        covariances = atoms.covariances
        variances, axes = np.linalg.eigh(covariances)
        scales = step_scale**2 * np.sqrt(np.maximum(variances, 0) + LEAST_VARIANCE)
        preconditioners = np.linalg.cholesky((axes * scales[:, None]) @ axes.transpose(0, 2, 1))
        atoms = replace(atoms, roots=np.linalg.cholesky(covariances + RIDGE * np.eye(width)))
        shares = np.sqrt(atoms.weights) / np.sqrt(atoms.weights).sum()
        shares[variances[:, -1] < POINT_VARIANCE] = 0
        rewards = entropy * misfit(atoms)[0] * shares / width
    else:
        scales = (atoms.roots**2 + LEAST_VARIANCE) ** 0.25 if atoms.roots.size else np.ones(width)
        preconditioners, rewards = (step_scale * scales)[:, :, None], np.empty(0)
    start = Start(atoms.blocks, np.ascontiguousarray(preconditioners), rewards, normalised)
    work = workspace(terms := misfit.terms(atoms), start.blocks)
    objective = partial(evaluated, terms, start, work)
    objective(minimise(objective, start.at(atoms.weights), steps, tolerance)[0])
    return atoms.with_blocks(work.weights, work.blocks)
