"""Better moments for a private sketch, and how far to trust what follows from them."""

from dataclasses import replace

import numpy as np

from sketchlearn.base.arrays import Array, principal_axes
from sketchlearn.base.threads import serial_blas
from sketchlearn.decoding.density.centred_sketch import CentredSketch, in_principal_axes
from sketchlearn.decoding.density.decoder import decode
from sketchlearn.decoding.subset import Subset
from sketchlearn.summaries.encoder import Encoder
from sketchlearn.summaries.fourier import Part
from sketchlearn.summaries.moments import Moments
from sketchlearn.summaries.protocol import total

# Two replicates get the same made-up noise with opposite signs. It cancels in their average, and
# they end up about as far apart as each is from the truth.
JITTER = 0.6
ROUGHNESS = 0.03  # the error, as a share of the spread, in the moments of a small decoded mixture
SMALL_MIXTURE = 8  # components, which are enough for a mean and a covariance
TRIALS = 3  # decodings, of which the one with the median spread is used, since one can go astray
SMALL_ENTROPY = 0.005  # the decoder's usual reward for wide components would inflate the spread
LEAST_VARIANCE = 1e-4  # along any axis, against the largest, so that the covariance has an inverse


def denoised(part: Part, encoder: Encoder, rng: np.random.Generator) -> Part:
    """Correct a private part's noisy moments with those of a mixture fitted to its features.

    Where the stated bounds are loose, the features show the spread much better.
    """
    moments, noise, scale = part.moments, part.noise, encoder.scale
    if not noise or noise.covariance < (ROUGHNESS * moments.variance / scale**2).min() ** 2 / 4:
        return part
    if moments.missing_share.any():  # the features have those cells at the centre of the bounds
        return part
    centred = in_principal_axes(part, encoder)
    if len(centred.variances) < len(scale):
        return part
    trials = [_decoded_moments(centred, rng) for _ in range(TRIALS)]
    shift, spread = sorted(trials, key=lambda trial: np.trace(trial[1]))[TRIALS // 2]
    matrix, units = centred.coordinates.matrix, np.outer(scale, scale)
    direct, decoded = moments.covariance / units, matrix.T @ spread @ matrix / units
    # Blend the two estimates, each weighted by the other's error variance.
    error_variance = ROUGHNESS**2 * decoded.diagonal().mean() * decoded.diagonal()
    decoded_share = noise.covariance / (
        noise.covariance + np.sqrt(np.outer(error_variance, error_variance))
    )
    variances, axes = principal_axes(direct + decoded_share * (decoded - direct))
    variances = np.maximum(variances, LEAST_VARIANCE * variances[0])
    scatter = moments.weight * (axes * variances) @ axes.T * units
    step = noise.mean / (noise.mean + ROUGHNESS**2 * decoded.diagonal().mean()) * (shift @ matrix)
    mean = np.clip(moments.mean + step, moments.low, moments.high)
    noise = replace(noise, covariance=min(noise.covariance, error_variance.mean()))
    moments = replace(moments, mean=mean, squares=scatter.diagonal(), scatter=scatter)
    return replace(part, moments=moments, noise=noise)


def _decoded_moments(centred: CentredSketch, rng: np.random.Generator) -> tuple[Array, Array]:
    atoms = decode(centred, SMALL_MIXTURE, rng, entropy=SMALL_ENTROPY)
    mean = atoms.weights @ atoms.means
    offsets = atoms.means - mean
    between = (offsets.T * atoms.weights) @ offsets
    return mean, between + np.tensordot(atoms.weights, atoms.covariances, 1)


def best_moments(subset: Subset, rng: np.random.Generator) -> tuple[Moments, list[Moments]]:
    """The subset's moments and, if they are noisy, two replicates that show how noisy."""
    if not any(part.noise for sketch in subset.sketches for part in sketch.parts):
        return subset.moments, []
    seed = int(rng.integers(2**63))

    def moments(jitter: float) -> Moments:
        found = []
        for sketch in subset.sketches:
            sketch = sketch.jittered(jitter, seed)
            parts = (denoised(part, sketch.encoder, rng) for part in sketch.parts)
            found += [part.moments.select(subset.indices(sketch)) for part in parts]
        return total(found)

    with serial_blas():
        return moments(0), [moments(JITTER), moments(-JITTER)]
