"""One part of a sketch, in the coordinates that suit a decoder."""

from dataclasses import dataclass

import numpy as np

from sketchlearn.arrays import Array, or_one, principal_axes
from sketchlearn.errors import InputError
from sketchlearn.features import Fourier
from sketchlearn.sketching.encoder import Encoder
from sketchlearn.sketching.part import Part

MOST_DIMENSIONS = 64
FLAT = 1e-10  # a share of variance that counts as none
FINEST = 5000.0  # radians to a standard deviation; a finer frequency is of no use


@dataclass(frozen=True)
class View:
    """A row is `mean + t @ lift`, plus a remainder that is uncorrelated with t.

    The coordinates t have mean zero and independent `variances` that average 1. They span what the
    frequencies can see; `target` is the mean of exp(−iω·t), octaves × frequencies.
    """

    lift: Array
    variances: Array
    frequencies: Array
    target: Array
    usable: Array  # for each entry of the target, 1; or less where a remainder hides it
    rows: int
    finest: Array  # a few of the top octave's frequencies, in the table's units

    @property
    def reach(self) -> Array:
        """The standard deviation of the phase, for each entry of the target."""
        return np.outer(
            2.0 ** np.arange(len(self.target)), np.sqrt(self.frequencies**2 @ self.variances)
        )


def view_of(part: Part, encoder: Encoder) -> View:
    features, moments = encoder.features_in(part.shell), part.moments
    if not isinstance(features, Fourier):
        raise InputError(f"this needs Fourier features, and the sketch has {features!r}")
    omega = features.projection.matrix
    # The encoder's own coordinates are u = (x − centre) @ to_latent.
    if encoder.basis is None:
        offset = (moments.mean - encoder.centre) / encoder.scale
        cross = moments.covariance / encoder.scale
        latent = cross / encoder.scale[:, None]
    else:
        to_latent = encoder.basis / encoder.scale[:, None]
        offset = (moments.mean - encoder.centre) @ to_latent
        cross = moments.scatter / moments.weight
        cross = cross @ to_latent if moments.probe is None else cross
        latent = to_latent.T @ cross
    spread = or_one(np.sqrt(np.maximum(latent.diagonal(), 0)))
    variances, axes = principal_axes(latent / np.outer(spread, spread))
    live = variances > FLAT
    root = np.sqrt(variances[live])
    whiten, colour = axes[:, live] / root / spread[:, None], axes[:, live] * root * spread[:, None]

    # Turn the white coordinates to the axes along which the frequencies see most variance.
    directions = omega / or_one(np.linalg.norm(omega, axis=1))[:, None] @ colour
    seen, turn = principal_axes(
        directions.T @ directions / or_one(np.abs(directions).max(initial=0)) ** 2
    )
    white = omega @ colour @ turn
    kept = int(np.sum(seen[:MOST_DIMENSIONS] > FLAT * seen[:1]))
    stretch = np.sqrt(np.maximum(seen[:kept], 1e-3 * seen[:1]))
    stretch /= np.sqrt(np.mean(stretch**2)) if kept else 1

    octaves = 2.0 ** np.arange(features.octaves)[:, None]
    target = part.sums.reshape(features.octaves, -1) / moments.weight
    target = target * np.exp(1j * octaves * (omega @ offset))
    hidden = np.exp(-0.5 * np.minimum(octaves**2 * (white[:, kept:] ** 2).sum(axis=1), 50))
    fine = octaves * np.linalg.norm(white, axis=1) > FINEST
    return View(
        lift=(cross @ whiten @ turn[:, :kept] / stretch).T,
        variances=stretch**2,
        frequencies=np.where(fine[0, :, None], 0, white[:, :kept] / stretch),
        target=target / hidden,
        usable=np.where(fine, 0, hidden**2),
        rows=moments.rows,
        finest=encoder.in_table_units(octaves[-1] * omega[:: 1 + len(omega) // 255]),
    )
