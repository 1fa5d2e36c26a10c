"""Estimate a column's counts from its noisy histogram.

Within generous bounds most buckets are empty, and their noise would swamp a mean or a deviation. A
hidden Markov model along the buckets tells the empty stretches from the thinly filled ones.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.sketching.domains import Domains, Range
from sketchlearn.summaries.counts import Counts

# The model's states are a bucket's true count, in deviations of the noise. The last has no limit.
STATES = np.array([0, 0.15, 0.4, 0.8, 1.4, 2.2, 3.2, 4.4, 6.0])
TOP = len(STATES) - 1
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


def clearly_missing(noisy: Counts) -> float:
    """The missing cells of a histogram, if they stand clear of the noise."""
    return float(noisy.values[-1] * _is_clear(noisy)[-1])


def _is_clear(noisy: Counts) -> Array:
    return noisy.values > (CLEAR_LAPLACE if noisy.laplace else CLEAR) * noisy.deviation


@dataclass(frozen=True, eq=False)
class HistogramEstimates:
    """The columns go through their buckets side by side, which is far quicker than in turn."""

    noisy: Mapping[str, Counts]
    domains: Domains
    rows: float  # which is itself known only to within its variance
    rows_variance: float

    @cached_property
    def counts(self) -> dict[str, Array]:
        """Each column's count in each bucket. They add up to the rows."""
        return {name: self._scaled(own) for name, own in self._unscaled.items()}

    @cached_property
    def draws(self) -> dict[str, Array]:
        """For each column, other counts that the release allows as well: draws × buckets."""
        rng, found = np.random.default_rng(0), {}
        states = _drawn_states({name: own.forward for name, own in self._chains.items()}, rng)
        for name, noisy in self.noisy.items():
            noise = noisy.deviation * rng.standard_normal((DRAWS, len(noisy.values)))
            draws = np.maximum(noisy.values + noise, 0) * _is_clear(noisy)
            if not isinstance(self.domains[name], Range):
                draws[:, :-1] = np.maximum(self._unscaled[name] + noise, 0)[:, :-1]
            elif name in states:
                buckets, own = self._chains[name].buckets, states[name]
                top = np.maximum(noisy.values + noise, 0)[:, buckets]
                draws[:, buckets] = np.where(own == TOP, top, noisy.deviation * STATES[own])
            found[name] = self._scaled(np.where(draws.any(axis=1, keepdims=True), draws, 1.0))
        return found

    def _scaled(self, counts: Array) -> Array:
        return counts * max(self.rows, 1.0) / counts.sum(axis=-1, keepdims=True)

    @cached_property
    def _unscaled(self) -> dict[str, Array]:
        return {name: self._estimated(name) for name in self.noisy}

    def _estimated(self, name: str) -> Array:
        noisy, rows = self.noisy[name], max(self.rows, 1.0)
        counts = np.where(_is_clear(noisy), noisy.values, 0.0)
        if not isinstance(self.domains[name], Range):
            counts[:-1] = _onto_simplex(noisy.values[:-1], max(rows - counts[-1], 1e-9 * rows))
        elif chain := self._chains.get(name):
            means, filled = chain.posterior()
            counts[chain.buckets] = noisy.deviation * means * filled
            # Rows that are known to exist, but show in no stretch, lie thinly in the others.
            lacking = rows - counts.sum()
            error = np.sqrt(self.rows_variance + noisy.deviation**2 * np.count_nonzero(counts))
            if (lacking > LACKING_DEVIATIONS * error or not counts.any()) and not filled.all():
                thin = (means + 1e-9) * ~filled
                counts[chain.buckets] += lacking * thin / thin.sum()
        if not counts.any():
            counts[:-1] = 1
        return counts

    @cached_property
    def _chains(self) -> dict[str, "_Chain"]:
        buckets, scores, likelihoods = {}, {}, {}
        for name, noisy in self.noisy.items():
            if isinstance(domain := self.domains[name], Range) and not domain.is_pile.all():
                buckets[name] = np.flatnonzero(~domain.is_pile)
                scores[name] = noisy.values[buckets[name]] / noisy.deviation
                likelihoods[name] = _likelihood(scores[name], noisy.laplace)
        before = _beliefs(likelihoods)
        after = _beliefs({name: own[::-1] for name, own in likelihoods.items()})
        return {
            name: _Chain(buckets[name], scores[name], before[name] * own, after[name][::-1])
            for name, own in likelihoods.items()
        }


@dataclass(frozen=True, eq=False)
class _Chain:
    """The buckets of a range that are not piles, with the weight of each one's states."""

    buckets: Array
    scores: Array  # the noisy counts, in deviations
    forward: Array  # given that bucket and those before it
    backward: Array  # given those after it

    def posterior(self) -> tuple[Array, Array]:
        """Each bucket's mean count, and whether it is taken to be filled."""
        chances = self.forward * self.backward
        chances /= chances.sum(axis=1, keepdims=True)
        top = np.maximum(self.scores, STATES[TOP - 1])
        means = chances[:, :TOP] @ STATES[:TOP] + chances[:, TOP] * top
        # One false stretch far out would spoil a deviation, so each needs a bucket beyond doubt.
        likely = chances[:, 0] < 0.5
        stretches = np.cumsum(~likely)
        return means, likely & np.isin(stretches, stretches[chances[:, 0] < SURELY_FILLED])


def _onto_simplex(noisy: Array, total: float) -> Array:
    """The nearest counts that are not negative and have this total."""
    falling = np.sort(noisy)[::-1]
    excess = (np.cumsum(falling) - total) / np.arange(1, len(noisy) + 1)
    return np.maximum(noisy - excess.max(), 0)


def _likelihood(scores: Array, laplace: bool) -> Array:
    """Buckets × states, up to a factor for each bucket."""
    gaps = np.abs(np.minimum(scores, 30) - STATES[:, None])
    gaps[TOP, scores > STATES[TOP]] = 0
    misfit = np.sqrt(2) * gaps if laplace else gaps**2 / 2
    return np.exp(np.maximum(misfit.min(axis=0) - misfit, -200)).T


def _side_by_side(chains: Mapping[str, Array]) -> Array:
    """Buckets × columns × states. The shorter chains are padded at their ends."""
    longest = max(map(len, chains.values()), default=0)
    padded = np.ones((longest, len(chains), len(STATES)))
    for column, own in enumerate(chains.values()):
        padded[: len(own), column] = own
    return padded


def _beliefs(likelihoods: Mapping[str, Array]) -> dict[str, Array]:
    """The weight of each bucket's states, given the buckets before it. A step is symmetric."""
    padded = _side_by_side(likelihoods)
    beliefs, belief = np.empty_like(padded), AT_ENDS
    for bucket, own in enumerate(padded):
        beliefs[bucket] = belief
        belief = np.dot(belief * own, TRANSITIONS)
        belief /= belief[:, :1]  # which keeps the weights within range
    return {name: beliefs[: len(own), k] for k, (name, own) in enumerate(likelihoods.items())}


def _drawn_states(forward: Mapping[str, Array], rng: np.random.Generator) -> dict[str, Array]:
    """Draws × buckets. From the last bucket back, each state is drawn given that of the next."""
    padded = _side_by_side({name: own[::-1] for name, own in forward.items()})
    steps, columns = np.c_[TRANSITIONS, AT_ENDS], len(forward)  # to each next state, or the end
    summing = np.tri(len(STATES))[:, :, None] * steps  # takes weights to their running sums
    states = np.empty((len(padded), columns, DRAWS), int)
    following, offsets = np.full((columns, DRAWS), len(STATES)), np.arange(columns) * len(steps.T)
    for bucket, own in enumerate(padded):
        sums = (own @ summing).reshape(len(STATES), -1)
        sums = sums.take(offsets[:, None] + following, axis=1)
        following = states[bucket] = (sums < rng.random(following.shape) * sums[TOP]).sum(axis=0)
    return {name: states[: len(own), k][::-1].T for k, (name, own) in enumerate(forward.items())}
