"""One part of a sketch, in the coordinates that suit a decoder."""

from dataclasses import dataclass

import numpy as np

from sketchlearn.base.arrays import Array, or_one, principal_axes
from sketchlearn.base.errors import InputError
from sketchlearn.decoding.coordinates import Coordinates
from sketchlearn.features import Fourier, Quantised
from sketchlearn.summaries.encoder import Encoder
from sketchlearn.summaries.fourier import Part
from sketchlearn.summaries.moments import Moments

MOST_DIMENSIONS = 64  # to decode in; further directions are left to a Gaussian remainder
LEAST_VARIANCE = 1e-3  # of a coordinate, against the largest, which keeps the fit well conditioned
MOST_EXPONENT = 50  # caps the damping by the remainder, so that dividing by it cannot overflow
FINEST_KEPT = 255  # top frequencies, which are enough for a verdict to tell what they resolve
HALF_TRUST = 0.02  # the noise in a covariance, over the variance, at which moments count half
FLAT = 1e-10  # a share of variance that counts as none
FINEST = 5000.0  # radians to a standard deviation; a finer frequency is of no use


@dataclass(frozen=True)
class CentredSketch:
    """A row is `coordinates.to_rows(t)`, plus a remainder that the frequencies cannot see.

    The coordinates t have mean zero and `variances` that average 1. `target` is the mean of
    exp(−iω·t), octaves × frequencies; with a `dither`, it is the mean of cos(ω·t + dither).
    """

    coordinates: Coordinates
    variances: Array
    frequencies: Array
    target: Array
    dither: Array | None
    usable: Array  # for each entry of the target, 1; or less where a remainder hides it
    rows: int
    finest: Array  # a few of the top octave's frequencies, in the table's units
    noise: float = 0.0  # the variance that privacy added to each part of each entry
    trust: float = 1.0  # in the moments, which privacy blurs too

    @property
    def phase_spread(self) -> Array:
        """The standard deviation of the phase, for each entry of the target."""
        return np.outer(
            2.0 ** np.arange(len(self.target)), np.sqrt(self.frequencies**2 @ self.variances)
        )


def _centred_features(part: Part, encoder: Encoder) -> tuple[Array, Array, Array | None]:
    """The encoder's frequencies, and the target and dither for rows less their mean."""
    features = encoder.features_in(part.shell)
    if not isinstance(features, Fourier | Quantised):
        raise InputError(
            f"this decoder needs the phases that Fourier or Quantised features keep, and the "
            f"sketch has {features!r}; PCA and linear regression can do without them"
        )
    omega = features.projection.matrix
    phases = omega @ encoder.latent(part.moments.mean)
    target = part.sums.reshape(features.octaves, -1) / part.moments.weight
    if isinstance(features, Quantised):  # a square wave's first harmonic is 4/π times a cosine
        return omega, target * (np.pi / 4), (phases + features.dither) % (2 * np.pi)
    return omega, target * np.exp(1j * 2.0 ** np.arange(len(target))[:, None] * phases), None


def in_z_scores(part: Part, encoder: Encoder) -> CentredSketch:
    """In the columns' own z-scores."""
    omega, target, dither = _centred_features(part, encoder)
    spread, omega = np.sqrt(part.moments.variance), encoder.in_table_units(omega)
    return CentredSketch(
        coordinates=Coordinates(part.moments.mean, spread),
        variances=np.ones(len(spread)),
        frequencies=omega * spread,
        target=target,
        dither=dither,
        usable=np.ones(target.shape),
        rows=part.moments.rows,
        finest=omega,
        noise=part.noise.wave,
    )


def latent_covariances(moments: Moments, encoder: Encoder) -> tuple[Array, Array]:
    """Cov(row, z) and Cov(z, z), where z is the encoded row that the features are applied to."""
    if encoder.basis is None:
        cross = moments.covariance / encoder.scale
        return cross, cross / encoder.scale[:, None]
    to_latent, cross = encoder.basis / encoder.scale[:, None], moments.scatter / moments.weight
    cross = cross @ to_latent if moments.directions is None else cross[:, : to_latent.shape[1]]
    return cross, to_latent.T @ cross


def in_principal_axes(part: Part, encoder: Encoder) -> CentredSketch:
    """In uncorrelated coordinates, which span what the frequencies can see."""
    omega, target, dither = _centred_features(part, encoder)
    moments = part.moments
    cross, latent = latent_covariances(moments, encoder)
    spread = or_one(np.sqrt(np.maximum(latent.diagonal(), 0)))
    variances, axes = principal_axes(latent / np.outer(spread, spread))
    live = variances > FLAT
    root = np.sqrt(variances[live])
    whiten, colour = axes[:, live] / root / spread[:, None], axes[:, live] * root * spread[:, None]

    # Turn the white coordinates to the axes along which the frequencies see most variance.
    directions = omega / or_one(np.linalg.norm(omega, axis=1))[:, None] @ colour
    directions /= or_one(np.abs(directions).max(initial=0))
    seen, turn = principal_axes(directions.T @ directions)
    white = omega @ colour @ turn
    kept = int(np.sum(seen[:MOST_DIMENSIONS] > FLAT * seen[:1]))
    stretch = np.sqrt(np.maximum(seen[:kept], LEAST_VARIANCE * seen[:1]))
    stretch /= np.sqrt(np.mean(stretch**2)) if kept else 1

    octaves = 2.0 ** np.arange(len(target))[:, None]
    # The directions that were not kept damp each feature, as Gaussian noise would.
    hidden = np.exp(
        -0.5 * np.minimum(octaves**2 * (white[:, kept:] ** 2).sum(axis=1), MOST_EXPONENT)
    )
    fine = octaves * np.linalg.norm(white, axis=1) > FINEST
    loadings = (cross @ whiten @ turn[:, :kept] / stretch).T  # each column's regression on t
    return CentredSketch(
        coordinates=Coordinates(moments.mean, np.ones(len(moments.mean)), loadings),
        variances=stretch**2,
        frequencies=np.where(fine[0, :, None], 0, white[:, :kept] / stretch),
        target=target / hidden,
        dither=dither,
        usable=np.where(fine, 0, hidden**2),
        rows=moments.rows,
        finest=encoder.in_table_units(octaves[-1] * omega[:: 1 + len(omega) // FINEST_KEPT]),
        noise=part.noise.wave,
        trust=1 / (1 + part.noise.covariance / (HALF_TRUST * np.mean(spread**2)) ** 2),
    )
