"""Estimate a column's counts from its noisy histogram.

Within generous bounds most buckets are empty, and their noise would swamp a mean or a deviation. A
hidden Markov model along the buckets tells the empty stretches from the thinly filled ones.
"""

from dataclasses import dataclass

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.sketching.domains import Domain, Range
from sketchlearn.summaries.counts import Counts

# The model's states are a bucket's true count, in deviations of the noise. The last has no limit.
STATES = np.array([0, 0.15, 0.4, 0.8, 1.4, 2.2, 3.2, 4.4, 6.0])
EDGE = 0.005  # the weight of a step between an empty bucket and a filled one, against staying
JUMP = 0.03  # the same between filled buckets of very different counts
STAYING = 0.93  # a filled stretch's weight for each bucket, so that noise alone does not prolong it
CLEAR, CLEAR_LAPLACE = 3.5, 6.0  # deviations that noise passes in about one bucket of 5,000
SURELY_FILLED = 0.02  # the chance of being empty below which a bucket is surely filled
DRAWS = 40  # from the posterior, for error bars
# The factor on the weight of a step between filled buckets, for each state that it moves.
DECAY = 0.35
LACKING_DEVIATIONS = 3  # a shortfall of rows counts once it is this many times its standard error


def _transitions() -> Array:
    places = np.arange(len(STATES) - 1)
    filled = DECAY ** np.abs(places[:, None] - places) + JUMP
    steps = np.full((len(STATES),) * 2, EDGE)
    steps[1:, 1:] = STAYING * filled / np.sqrt(np.outer(filled.sum(axis=0), filled.sum(axis=0)))
    steps[0, 0] = 1
    return steps


TRANSITIONS = _transitions()
AT_ENDS = np.r_[1.0, np.full(len(STATES) - 1, 0.1)]  # the weight of each state at either bound


@dataclass(frozen=True, eq=False)
class Estimate:
    """A column's count in each bucket, and other counts that the release allows as well."""

    counts: Array
    draws: Array


def clearly_missing(noisy: Counts) -> float:
    """The missing cells of a histogram, if they stand clear of the noise."""
    return float(noisy.values[-1] * _is_clear(noisy)[-1])


def _is_clear(noisy: Counts) -> Array:
    return noisy.values > (CLEAR_LAPLACE if noisy.laplace else CLEAR) * noisy.deviation


def estimate(noisy: Counts, domain: Domain, rows: float, rows_variance: float) -> Estimate:
    """Counts that add up to `rows`, which is itself known only to within its variance."""
    clear = _is_clear(noisy)
    deviation, rng, rows = noisy.deviation, np.random.default_rng(0), max(rows, 1.0)
    noise = deviation * rng.standard_normal((DRAWS, len(noisy.values)))
    counts = np.where(clear, noisy.values, 0.0)
    draws = np.maximum(counts + noise, 0) * clear
    if not isinstance(domain, Range):
        present = max(rows - counts[-1], 1e-9 * rows)
        counts[:-1] = _onto_simplex(noisy.values[:-1], present)
        draws[:, :-1] = np.maximum(counts + noise, 0)[:, :-1]
    elif len(chain := np.flatnonzero(~domain.is_pile)):
        means, filled, states = _posterior(noisy.values[chain] / deviation, noisy.laplace, rng)
        counts[chain] = deviation * means * filled
        top = np.maximum(noisy.values[chain] + noise[:, chain], 0)
        draws[:, chain] = np.where(states == len(STATES) - 1, top, deviation * STATES[states])
        # Rows that are known to exist, but show in no stretch, lie thinly in the others.
        lacking = rows - counts.sum()
        lacking_error = np.sqrt(rows_variance + deviation**2 * np.count_nonzero(counts))
        if (lacking > LACKING_DEVIATIONS * lacking_error or not counts.any()) and not filled.all():
            thin = (means + 1e-9) * ~filled
            counts[chain] += lacking * thin / thin.sum()
    if not counts.any():
        counts[:-1] = 1
    draws = np.where(draws.any(axis=1, keepdims=True), draws, np.ones(len(counts)))
    return Estimate(counts * rows / counts.sum(), draws * rows / draws.sum(axis=1)[:, None])


def _onto_simplex(noisy: Array, total: float) -> Array:
    """The nearest counts that are not negative and have this total."""
    falling = np.sort(noisy)[::-1]
    excess = (np.cumsum(falling) - total) / np.arange(1, len(noisy) + 1)
    return np.maximum(noisy - excess.max(), 0)


def _posterior(
    scores: Array, laplace: bool, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Each bucket's mean count, whether it is taken to be filled, and drawn states."""
    gaps = np.abs(np.minimum(scores, 30)[:, None] - STATES)
    gaps[scores > STATES[-1], -1] = 0
    misfit = np.sqrt(2) * gaps if laplace else gaps**2 / 2
    likelihood = np.exp(np.maximum(misfit.min(axis=1, keepdims=True) - misfit, -200))
    forward, backward = _beliefs(likelihood) * likelihood, _beliefs(likelihood[::-1])[::-1]
    chances = forward * backward
    chances /= chances.sum(axis=1, keepdims=True)
    means = chances[:, :-1] @ STATES[:-1] + chances[:, -1] * np.maximum(scores, STATES[-2])
    # One false stretch far out would spoil a deviation, so each needs a bucket beyond doubt.
    likely = chances[:, 0] < 0.5
    stretches = np.cumsum(~likely)
    filled = likely & np.isin(stretches, stretches[chances[:, 0] < SURELY_FILLED])
    return means, filled, _drawn_states(forward, rng)


def _beliefs(likelihood: Array) -> Array:
    """The weight of each bucket's states, given the buckets before it. A step is symmetric."""
    beliefs, belief = np.empty_like(likelihood), AT_ENDS
    for bucket, own in enumerate(likelihood):
        beliefs[bucket] = belief
        belief = np.dot(belief * own, TRANSITIONS) / np.dot(belief, own)
    return beliefs


def _drawn_states(forward: Array, rng: np.random.Generator) -> Array:
    """Draws × buckets. Each bucket's state is drawn given that of the next."""
    # For each bucket and next state, or the end, the distribution function of its own state.
    ends = np.cumsum(forward[:, None] * np.vstack([TRANSITIONS, AT_ENDS]), axis=2)
    ends /= ends[:, :, -1:]
    shares = rng.random((len(forward), DRAWS, 1))[::-1]
    states, following = np.empty((len(forward), DRAWS), int), np.full(DRAWS, -1)
    for bucket in reversed(range(len(forward))):
        following = (ends[bucket].take(following, axis=0) >= shares[bucket]).argmax(axis=1)
        states[bucket] = following
    return states.T
