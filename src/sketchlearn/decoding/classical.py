"""The classical decoders, which fit K atoms straight to the sketch: CL-OMP, CL-OMPR and descent."""

from dataclasses import replace

import numpy as np
import scipy  # its slow parts load only when used, so the default decoder does not wait for them

from sketchlearn.base.arrays import Array
from sketchlearn.decoding.density.atoms import Atoms, Misfit, refine
from sketchlearn.decoding.density.centred_sketch import CentredSketch

STARTS, SEARCH_STEPS = 32, 18  # the correlation has many peaks, so many short climbs beat one long
FIRST_STEP, GROW, SHRINK = 0.5, 1.3, 0.4  # a climb's step in z-scores; after a gain; after a loss
START_DEVIATIONS = (0.2, 1)  # a component is seldom wider than its column
DEVIATIONS = (0.01, 2)  # a climb stays within these, where the gradient does not vanish
LEAST_NORM = 1e-6  # added to a squared norm, which is near zero for a very wide atom
LEAST_WEIGHT = 1e-4  # an atom with no weight has no gradient, and could never return
TOLERANCE = 1e-4  # the relative gain at which refinement stops
ROUND_STEPS, FINAL_STEPS = 25, 200  # of refinement: brief while atoms come and go, then thorough
DESCENTS, DESCENT_STEPS = 5, 300  # plain descent often stops in a local optimum, so it is repeated


class Pursuit:
    """A sketch, the box that atoms lie in, and whether they are Gaussians or Diracs."""

    def __init__(
        self, centred: CentredSketch, box: Array, gaussian: bool, rng: np.random.Generator
    ) -> None:
        self.centred, self.box, self.gaussian, self.rng = centred, box, gaussian, rng
        self.emphasis = np.full(centred.target.shape, 1 / centred.target.size)
        self.misfit = self._misfit_to(centred.target)
        # An atom's squared norm is the overlap of a centred one, twice as wide, with all ones.
        self._ones = Misfit(centred.frequencies, np.ones(centred.target.shape), self.emphasis)

    def _misfit_to(self, target: Array) -> Misfit:
        return Misfit(self.centred.frequencies, target, self.emphasis, dither=self.centred.dither)

    def random_atoms(self, count: int) -> Atoms:
        """Half spread as the rows are, and half evenly over the box."""
        shape, rng = (count, len(self.box.T)), self.rng
        means = np.where(
            rng.random((count, 1)) < 0.5,
            rng.normal(size=shape),
            rng.uniform(self.box[0], self.box[1], shape),
        )
        roots = (
            np.ones(shape) * rng.uniform(*START_DEVIATIONS, (count, 1))
            if self.gaussian
            else np.empty((count, 0))
        )
        return Atoms(np.full(count, 1 / count), np.clip(means, *self.box), roots)

    def correlations(self, residual: Misfit, atoms: Atoms) -> Atoms:
        """Re⟨atom / ‖atom‖, residual⟩ in place of the weights, and its gradients."""
        overlap = residual.overlaps(atoms)
        if not self.gaussian:
            return overlap
        wider = self._ones.overlaps(Atoms(atoms.weights, 0 * atoms.means, np.sqrt(2) * atoms.roots))
        norms = np.sqrt(wider.weights + LEAST_NORM)[:, None]
        values = overlap.weights[:, None] / norms
        by_roots = overlap.roots / norms - values * wider.roots / (np.sqrt(2) * norms**2)
        return Atoms(values[:, 0], overlap.means / norms, by_roots)

    def best_atom(self, residual: Array) -> Atoms:
        """Climb from many starts as one batch, each with a step length of its own."""
        target = self._misfit_to(residual)
        atoms, steps = self.random_atoms(STARTS), np.full((STARTS, 1), FIRST_STEP)
        found = self.correlations(target, atoms)
        for _ in range(SEARCH_STEPS):
            slopes = np.linalg.norm(np.c_[found.means, found.roots], axis=1)
            pace = steps / (slopes[:, None] + 1e-30)
            means = np.clip(atoms.means + pace * found.means, *self.box)
            roots = np.clip(atoms.roots + pace * found.roots, *DEVIATIONS)
            trial = Atoms(atoms.weights, means, roots)
            tried = self.correlations(target, trial)
            better = tried.weights > found.weights
            keep = np.arange(STARTS) + STARTS * better
            atoms, found = (atoms + trial)[keep], (found + tried)[keep]
            steps *= np.where(better, GROW, SHRINK)[:, None]
        return atoms[found.weights.argmax(0, keepdims=True)]

    def weighted(self, atoms: Atoms, most: int) -> Atoms:
        """Non-negative least squares, without the atoms that matter least if there are too many."""
        target = self.centred.target
        ones = replace(atoms, weights=np.ones(len(atoms)))
        each = (ones[np.array([k])] for k in range(len(atoms)))
        waves = np.array([(self.misfit.residual(atom) + target).ravel() for atom in each])
        columns, goal = waves.real.T, target.real.ravel()
        if self.centred.dither is None:
            columns, goal = np.r_[columns, waves.imag.T], np.r_[goal, target.imag.ravel()]
        kept, nnls = np.arange(len(atoms)), scipy.optimize.nnls
        if len(atoms) > most:
            kept = np.argsort(-nnls(columns, goal)[0] * np.linalg.norm(columns, axis=0))[:most]
        weights = np.maximum(nnls(columns[:, kept], goal)[0], LEAST_WEIGHT)
        return replace(atoms[kept], weights=weights)

    def refined(self, atoms: Atoms, steps: int) -> Atoms:
        atoms = refine(self.misfit, atoms, steps, TOLERANCE, normalised=False)
        return replace(atoms, means=np.clip(atoms.means, *self.box))


def clomp(pursuit: Pursuit, count: int, replacing: bool = False) -> Atoms:
    """Add the atom that best correlates with the residual, refit the weights, and repeat.

    With `replacing`, which is CL-OMPR, there are twice as many rounds. Each prunes to `count` and
    refines all the atoms together.
    """
    atoms, residual = pursuit.random_atoms(1)[np.arange(0)], pursuit.centred.target
    for _ in range(count * (1 + replacing)):
        atoms = pursuit.weighted(atoms + pursuit.best_atom(residual), count)
        atoms = pursuit.refined(atoms, ROUND_STEPS) if replacing else atoms
        residual = -pursuit.misfit.residual(atoms)
    return pursuit.refined(atoms, FINAL_STEPS)


def descent(pursuit: Pursuit, count: int) -> Atoms:
    """Move all the atoms at once from a random start; the best of a few such runs."""
    starts = [pursuit.random_atoms(count) for _ in range(DESCENTS)]
    runs = [
        pursuit.refined(replace(start, means=start.means / 2), DESCENT_STEPS) for start in starts
    ]
    return min(runs, key=lambda atoms: pursuit.misfit(atoms)[0])
