"""A change in how the numbers go together, which only the Fourier features see."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.decoding.density.centred_sketch import in_principal_axes, latent_covariances
from sketchlearn.decoding.density.density import decode_density
from sketchlearn.decoding.density.shell import ShellDensity
from sketchlearn.decoding.subset import Subset
from sketchlearn.drift.counts import normal_tail
from sketchlearn.features import Fourier
from sketchlearn.features.reference import with_octaves
from sketchlearn.sketching.planning.calibration import sample_capacity
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.encoder import Encoder
from sketchlearn.summaries.fourier import Part

RANGES = 4  # of frequencies, each tested by itself
# A range's variance under no change is estimated from this many points, which are drawn from
# densities of this many Gaussians.
POINTS, COMPONENTS = 400, 32
FEW_ROWS = 20  # below this, a shell's features are too far from Gaussian to test
# A range's peak is the mean of the largest 1/PEAK_PARTS of its squared differences. Under no change
# those are exponential, and the peak is PEAK_NOISE ≈ 1 + ln PEAK_PARTS times their mean.
PEAK_PARTS, PEAK_NOISE = 50, 5
THINNING_MARGIN = 1.3  # on the variance that thinning adds, which is itself an estimate
BIAS_MARGIN = 1.3  # on the estimate of what a wide table's basis causes by itself


def discrepancy(first: Sketch, second: Sketch) -> tuple[float, float]:
    """The MMD under the encoder's kernel, and what it would be from noise alone."""
    sketches, zero = (first, second), np.zeros_like(first.values)
    shells = [{part.shell: part.sums for part in sketch.parts} for sketch in sketches]
    a, b = (
        np.array([own.get(shell, zero) for shell in sorted(shells[0] | shells[1])])
        / (sketch.weight * np.sqrt(sketch.size))
        for sketch, own in zip(sketches, shells, strict=True)
    )
    spare = max(1 - float(np.linalg.norm((a + b) / 2)) ** 2, 0)
    noise = sum(spare / s.count.effective_rows + 2 * s.parts[0].noise.wave for s in sketches)
    noise += spare * sum(s.parts[0].thinning.variance / s.weight**2 for s in sketches)
    return float(np.linalg.norm(a - b)), math.sqrt(noise)


@dataclass(frozen=True)
class FrequencyRange:
    """Some frequencies of one shell. Squared distances are in units of 1/n + 1/n′, where
    n is the effective rows for each feature.

    With no change, the squared distance is a weighted sum of χ² variables, whose mean the sketch
    gives. Its tail is taken to be a single χ²'s, the heaviest that its mean and variance allow.
    """

    parts: tuple[Part, Part]
    features: Array  # which of them
    gap: float  # the mean squared difference
    peak: float  # the mean of the largest fiftieth of those, since a change may show in few
    power: float  # the mean squared modulus, over both sketches' rows
    least_deviation: float  # from rows that coincide, and from there being only so many features
    share: float  # of the rows, in this shell

    @property
    def unit(self) -> float:
        thinning = THINNING_MARGIN * sum(part.thinning_variance for part in self.parts)
        return sum(1 / part.moments.effective_rows for part in self.parts) + thinning

    @property
    def mean(self) -> float:
        return float(np.clip(1 - self.power, 0, 1))

    @property
    def _privacy(self) -> tuple[float, float]:
        """It adds independent noise to each feature, and scales them all by a noisy count."""
        added = 2 * sum(part.noise.wave for part in self.parts)
        scaled = sum(part.noise.count for part in self.parts) * max(self.power, 0)
        return added / self.unit, scaled / self.unit

    def size(self, bias: float = 0.0) -> float:
        """About the Hellinger distance that a shift with this effect on the features would have."""
        excess = self.peak - PEAK_NOISE * (bias + self.unit * (self.mean + sum(self._privacy)))
        return math.sqrt(max(excess, 0) * self.share) / 2

    def p_value(self, deviation: float, bias: float = 0.0) -> float:
        added, scaled = self._privacy
        deviation = min(max(deviation, self.least_deviation), self.mean) + scaled
        variance = deviation**2 + added * (3 * added + 2 * self.mean) / len(self.features)
        excess = (self.gap - bias - 1e-9) / self.unit - self.mean - added - scaled
        return normal_tail(math.sqrt(max(1 + excess / (math.sqrt(variance) + 1e-12), 0)))


@dataclass(frozen=True)
class JointTest:
    first: Sketch
    second: Sketch
    rng: np.random.Generator

    @cached_property
    def ranges(self) -> list[FrequencyRange]:
        encoder, others = self.first.encoder, {part.shell: part for part in self.second.parts}
        if not isinstance(encoder.features, Fourier):
            return []
        pairs = [(part, others[part.shell]) for part in self.first.parts if part.shell in others]
        return [
            span for pair in pairs for span in self._ranges(*(p.as_encoded(encoder) for p in pair))
        ]

    def _ranges(self, first: Part, second: Part) -> Iterator[FrequencyRange]:
        if min(first.moments.effective_rows, second.moments.effective_rows) < FEW_ROWS:
            return
        both, weights = first + second, (first.moments.weight, second.moments.weight)
        gaps = np.abs(first.sums / weights[0] - second.sums / weights[1]) ** 2
        noise = first.noise.wave * weights[0] ** 2 + second.noise.wave * weights[1] ** 2
        power = (np.abs(both.sums) ** 2 - 2 * noise - both.thinning.variance) / sum(weights) ** 2
        order = np.argsort(in_principal_axes(both, self.first.encoder).phase_spread.ravel())
        ranges, share = np.array_split(order, min(RANGES, len(gaps))), sum(weights) / self._weight
        for span in ranges:
            own = float(power[span].mean())
            least = max(float(power[ranges[-1]].mean()), (1 - own) / math.sqrt(2 * len(span)))
            peak = float(np.sort(gaps[span])[-1 - len(span) // PEAK_PARTS :].mean())
            yield FrequencyRange(
                (first, second), span, float(gaps[span].mean()), peak, own, least, share
            )

    @property
    def _weight(self) -> float:
        return self.first.weight + self.second.weight

    def largest_change(self, threshold: float, level: float) -> tuple[float, float] | None:
        """The size and the p-value of the clearest range that is both large and beyond noise.

        The variance under no change takes a decoding, so it is found only if its bounds leave the
        answer open.
        """
        tests = len(self.ranges)
        for span in sorted(self.ranges, key=lambda span: -span.size()):
            if span.size() <= threshold or span.p_value(0.0) * tests >= level:
                continue
            bias, p_value = self._bias(span), span.p_value(span.mean) * tests
            if bias or p_value >= level:
                p_value = span.p_value(self._deviation(span), bias) * tests
            if span.size(bias) > threshold and p_value < level:
                return span.size(bias), p_value
        return None

    @cached_property
    def _shells(self) -> list[ShellDensity]:
        subsets = map(Subset.of, (self.first, self.second))
        return [s for own in subsets for s in decode_density(own, COMPONENTS, self.rng).shells]

    def _own_shells(self, span: FrequencyRange) -> list[ShellDensity]:
        return [shell for shell in self._shells if shell.index == span.parts[0].shell]

    def _deviation(self, span: FrequencyRange) -> float:
        """The root mean square of the kernel between independent rows, once it is centred."""
        encoder = self.first.encoder
        features = encoder.features_in(span.parts[0].shell)
        rows = np.concatenate([s.sample(POINTS // 2, self.rng) for s in self._own_shells(span)])
        waves = features(encoder.latent(np.where(np.isnan(rows), encoder.centre, rows)))
        waves = (waves[:, span.features] * np.sqrt(features.size)).astype(np.complex64)
        waves -= waves.mean(axis=0)
        gram = (waves @ waves.conj().T).real / len(span.features)
        np.fill_diagonal(gram, 0)
        return math.sqrt(np.sum(gram**2) / (len(gram) * (len(gram) - 1)))

    def _bias(self, span: FrequencyRange) -> float:
        if self.first.encoder.basis is None:
            return 0.0
        biases = _basis_bias(*span.parts, self._own_shells(span)[0], self.first.encoder)
        return BIAS_MARGIN * float(biases[span.features].mean())


def _basis_bias(first: Part, second: Part, shell: ShellDensity, encoder: Encoder) -> Array:
    """For each feature, the squared difference that a wide table's basis could cause by itself.

    The basis follows the chance spread of the rows that it was drawn from, so along it those rows
    always vary more than fresh ones. Random matrix theory says how much more, and this is what a
    stretch of that size does to the density's features.
    """
    features, width = encoder.features_in(first.shell), len(encoder.columns)
    assert encoder.basis is not None
    mixture = shell.gaussians(encoder.basis / encoder.scale[:, None])
    weights = mixture.weights / mixture.weights.sum()
    means = mixture.means - weights @ mixture.means
    squares = np.trace(mixture.covariances, axis1=1, axis2=2) + np.sum(means**2, axis=1)
    # Heavy tails make a sample behave like a smaller one.
    tails = weights @ squares**2 / max(weights @ squares, 1e-100) ** 2
    ratio = tails * width / min(first.moments.rows, second.moments.rows, sample_capacity(width))
    a, b = (latent_covariances(part.moments, encoder)[1] for part in (first, second))
    most = (2 * np.sqrt(ratio) + ratio) * (a + b).diagonal().min() / 2
    changes, axes = np.linalg.eigh(a - b)
    stretch = (axes * np.clip(changes, -most, most)) @ axes.T @ np.linalg.pinv(a + b, 1e-9)
    omega = with_octaves(features.projection.matrix, features.octaves)
    gap = np.zeros(features.size, complex)
    for sign in (1, -1):
        moved = omega + sign * omega @ stretch / 2
        for weight, mean, covariance in zip(weights, means, mixture.covariances, strict=True):
            gap += (
                sign
                * weight
                * np.exp(-1j * moved @ mean - np.sum(moved @ covariance * moved, axis=1) / 2)
            )
    return np.abs(gap) ** 2
