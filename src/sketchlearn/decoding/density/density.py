"""The density behind a sketch: a mixture of Gaussians for each shell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.base.threads import serial_blas, side_by_side
from sketchlearn.decoding.density.atoms import Atoms
from sketchlearn.decoding.density.centred_sketch import CentredSketch, in_principal_axes
from sketchlearn.decoding.density.decoder import ROUNDS, decode
from sketchlearn.decoding.density.denoising import JITTER, denoised
from sketchlearn.decoding.density.few_rows import candidate_rows, exact_rows
from sketchlearn.decoding.density.shell import ShellDensity
from sketchlearn.decoding.subset import Subset
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.encoder import FROM_ROWS, NARROW, Encoder
from sketchlearn.summaries.fourier import Part
from sketchlearn.summaries.moments import Moments, ordinary_spread
from sketchlearn.summaries.protocol import total

COMPONENTS = 48  # Gaussians to decode by default, which is far more than a model usually has
PER_CLUSTER = 3  # Gaussians for each cluster, so that a cluster need not be Gaussian itself
ROWS_PER_DIMENSION = 4  # that each Gaussian of a predictor should have
MANY_COMPONENTS = 256  # past this, decoding is slow, and a cluster gets half as many
# The features miss a column's shape when the typical column has DROWNED times its spread in
# z-scores, or when its spread is SHRUNK times less than the encoder expects.
DROWNED = 8
SHRUNK = 40
# A shell gets a third of the Gaussians, or LIGHT_COMPONENTS, if it has at most this share of
# the weight and of the variance. Far rows that hold much of the variance decide where centres go.
LIGHT_SHELL = 0.05
LIGHT_COMPONENTS = 16
PER_ROW = 3  # Gaussians at most. With only one for each, the search misses some of a few rows.
LEAST_SHARE = 0.05  # of the drawn rows for any shell, since a few far ones can hold much of a cost


@dataclass(frozen=True)
class Density:
    """The density of some columns, and what models need to know of the encoder behind it."""

    shells: tuple[ShellDensity, ...]  # heaviest first
    columns: tuple[str, ...]
    scale: Array  # the encoder's unit for each column
    basis: Array | None  # for a wide table, columns × the directions that the sketch follows
    sketch_size: int
    encoded_width: int  # how many numbers of each row the features were applied to
    calibration: str  # what the encoder was drawn from
    marginal: bool = False  # whether the sketch has other columns too

    @classmethod
    def of(cls, shells: Sequence[ShellDensity], encoder: Encoder) -> "Density":
        return cls(
            tuple(shells),
            columns=encoder.columns,
            scale=encoder.scale,
            basis=encoder.basis,
            sketch_size=encoder.features.size,
            encoded_width=encoder.features.projection.width,
            calibration=encoder.source,
        )

    def select(self, indices: Sequence[int] | Array) -> "Density":
        """The marginal density of the columns at these positions, in this order.

        The sketch spent its detail on all the columns, so a few are resolved less finely than a
        sketch of those alone would resolve them.
        """
        chosen, width = np.asarray(indices), len(self.columns)
        if np.array_equal(chosen, np.arange(width)):
            return self
        return replace(
            self,
            shells=tuple(shell.select(chosen) for shell in self.shells),
            columns=tuple(self.columns[index] for index in chosen),
            scale=self.scale[chosen],
            basis=None if self.basis is None else self.basis[chosen],
            marginal=self.marginal or len(chosen) < width,
        )

    @property
    def means(self) -> Array:
        """Where each column's missing cells stand."""
        return self.shells[0].means

    @cached_property
    def moments(self) -> Moments:
        return total(shell.moments for shell in self.shells)

    def unresolved_variance(self, shrunk: float) -> Array:
        """For each column, the variance whose shape the features could not see.

        Frequencies suit columns of about equal spread in the encoder's z-scores. When later rows
        stretch one column, its phases drown those of the others, and a column that shrinks moves
        no phase at all. A wide table's missing cells also stay where they were encoded. A column
        counts as lost once its spread is `shrunk` times less than the encoder expects.
        """
        variance = np.zeros(len(self.columns))
        for shell in self.shells:
            if self.calibration == FROM_ROWS and not shell.exact:
                own = shell.observed.filled(shell.encoded).variance
                lost = _is_lost(own / self.scale**2, shell.typical_z_variance, shrunk)
                variance += shell.observed.weight * own * lost
            if len(self.columns) > NARROW:
                share = shell.observed.missing_share
                variance += (
                    shell.observed.weight * share * (1 - share) * (shell.means - shell.encoded) ** 2
                )
        return variance / self.moments.weight

    @cached_property
    def replicates(self) -> list["Density"]:
        """The two decodings, each as a density of its own."""
        densities = []
        for turn in (0, -1):  # a shell of exact points has only one, which serves for both
            shells = (replace(own, replicates=(own.replicates[turn],)) for own in self.shells)
            densities.append(replace(self, shells=tuple(shells)))
        return densities

    def filled(self, rows: Array) -> Array:
        return np.where(np.isnan(rows), self.means, rows)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Independent rows, with NaN for a missing cell."""
        shares = np.array([shell.moments.weight for shell in self.shells]) / self.moments.weight
        numbers = rng.multinomial(count, shares)
        rows = [shell.sample(n, rng) for shell, n in zip(self.shells, numbers, strict=True)]
        return rng.permutation(np.concatenate(rows))

    def allotted(self, count: int) -> list[tuple[ShellDensity, int]]:
        """Each shell, with its part of about `count` weighted rows."""
        shares = (shell.moments.weight / self.moments.weight for shell in self.shells)
        sizes = [int(count * max(share, LEAST_SHARE)) for share in shares]
        return list(zip(self.shells, sizes, strict=True))

    def without_lone_shells(self, rows: int) -> "Density":
        """Without the shells that have no more than so many rows, unless there are no others."""
        shells = tuple(shell for shell in self.shells if shell.observed.rows > rows)
        return replace(self, shells=shells or self.shells)

    @property
    def ordinary_spread(self) -> Array:
        """Each column's standard deviation among the main rows, which sentinels do not inflate."""
        return ordinary_spread(self.shells[0].moments, self.moments)


def _is_lost(z_variances: Array, typical: float, shrunk: float) -> Array:
    return z_variances < max(typical / DROWNED**2, 1 / shrunk**2)


def lost_columns(subset: Subset) -> list[str]:
    """The chosen numbers of whose variance the features no longer see most."""
    names = subset.schema.numbers
    lost = np.zeros(len(names))
    for sketch in subset.sketches:
        encoder = sketch.encoder
        for part in sketch.parts if encoder.source == FROM_ROWS else ():
            own = part.as_encoded(encoder).moments
            z_variances = own.variance / encoder.scale**2
            unseen = own.variance * _is_lost(z_variances, float(z_variances.mean()), SHRUNK)
            lost += own.weight * unseen[subset.indices(sketch)]
    return [names[k] for k in np.flatnonzero(lost / subset.weight > subset.moments.variance / 2)]


def components_for(count: int) -> int:
    """How many Gaussians to decode for a model of `count` clusters."""
    wanted = PER_CLUSTER * count
    return min(max(COMPONENTS, wanted), max(MANY_COMPONENTS, wanted // 2))


def affordable_components(subset: Subset, most: int) -> int:
    """As many Gaussians as the rows can support."""
    width = subset.sketches[0].encoder.features.projection.width
    return int(np.clip(subset.effective_rows / (ROWS_PER_DIMENSION * (width + 2)), 1, most))


def decode_density(subset: Subset, components: int, rng: np.random.Generator) -> Density:
    """The density of the subset's numbers."""
    return pooled(decode_densities(subset, components, rng))


def decode_densities(
    subset: Subset,
    components: int,
    rng: np.random.Generator,
    rounds: int = ROUNDS,
    most_weight: float = np.inf,
) -> list[Density]:
    """One for each of the subset's sketches, of the shells that have at most `most_weight`."""
    densities = []
    with serial_blas():
        for sketch in subset.sketches:
            candidates, shells = candidate_rows(sketch), []
            parts = [part for part in sketch.parts if part.moments.weight <= most_weight]
            for part in sorted(parts, key=lambda part: -part.moments.weight):
                light = _is_light(part, sketch, subset.weight)
                count = max(LIGHT_COMPONENTS, components // 3) if light else components
                count = min(count, components, PER_ROW * part.moments.rows)
                shells.append(_decode_shell(part, sketch.encoder, candidates, count, rng, rounds))
            densities.append(Density.of(shells, sketch.encoder).select(subset.indices(sketch)))
    means = subset.means[: len(subset.schema.numbers)]
    return [replace(d, shells=tuple(replace(s, means=means) for s in d.shells)) for d in densities]


def pooled(densities: Sequence[Density]) -> Density:
    """The density of all their rows together."""
    shells = [shell for density in densities for shell in density.shells]
    return replace(densities[-1], shells=tuple(sorted(shells, key=lambda s: -s.observed.weight)))


def _is_light(part: Part, sketch: Sketch, weight: float) -> bool:
    whole, own = (m.filled(sketch.encoder.centre) for m in (sketch.moments, part.moments))
    squares = own.weight * (own.variance + (own.mean - whole.mean) ** 2)
    of_variance = squares / or_one(whole.weight * whole.variance)
    return bool(max(own.weight / weight, of_variance.max()) <= LIGHT_SHELL)


def _decode_shell(
    part: Part,
    encoder: Encoder,
    candidates: Array | None,
    count: int,
    rng: np.random.Generator,
    rounds: int,
) -> ShellDensity:
    part = denoised(part, encoder, rng)
    centred = in_principal_axes(part.as_encoded(encoder), encoder)
    if exact := _exact_atoms(part, encoder, candidates, centred):
        replicates = [exact]
    else:
        replicates = side_by_side(
            lambda one, own: decode(one, count, own, rounds=rounds),
            _two_replicates(centred, rng),
            rng.spawn(2),
        )
        # A decoding that found exact points needs no second opinion.
        replicates = [atoms for atoms in replicates if atoms.roots.size == 0][:1] or replicates
    return ShellDensity(
        observed=part.moments,
        encoded=encoder.centre,
        means=encoder.centre,
        index=part.shell,
        replicates=tuple(replicates),
        coordinates=centred.coordinates,
        variances=centred.variances,
        finest=centred.finest,
        typical_z_variance=float(np.mean(part.moments.variance / encoder.scale**2)),
        noise=part.noise,
    )


def _exact_atoms(
    part: Part, encoder: Encoder, candidates: Array | None, centred: CentredSketch
) -> Atoms | None:
    """The part's rows themselves, if it has so few that they can be solved for."""
    if candidates is None or not (found := exact_rows(part, encoder, candidates)):
        return None
    (rows, weights), coordinates = found, centred.coordinates
    spread = or_one(np.sqrt(part.as_encoded(encoder).moments.variance))
    scores, matrix = (rows - coordinates.centre) / spread, coordinates.matrix / spread
    points = np.linalg.lstsq(matrix.T, scores.T)[0].T
    spanned = np.allclose(points @ matrix, scores, atol=1e-6)  # a wide table's axes may not
    return Atoms.diracs(weights / weights.sum(), points) if spanned else None


def _two_replicates(centred: CentredSketch, rng: np.random.Generator) -> list[CentredSketch]:
    """Two copies to decode. Those of a private sketch get extra noise, with opposite signs."""
    if not centred.noise:
        return [centred, centred]
    jitter = rng.normal(0, JITTER * np.sqrt(centred.noise), (*centred.target.shape, 2)) @ [1, 1j]
    return [replace(centred, target=centred.target + sign * jitter) for sign in (1, -1)]
