import itertools

import numpy as np

from sketchlearn.privacy import histograms
from sketchlearn.privacy.histograms import AT_ENDS, STATES, TRANSITIONS


def chances_by_every_path(likelihood):
    """The chance of each state in each bucket."""
    buckets, chances = np.arange(len(likelihood)), np.zeros(likelihood.shape)
    for path in map(np.array, itertools.product(range(len(STATES)), repeat=len(buckets))):
        steps = TRANSITIONS[path[:-1], path[1:]].prod() * AT_ENDS[path[[0, -1]]].prod()
        chances[buckets, path] += steps * likelihood[buckets, path].prod()
    return chances / chances.sum(axis=1, keepdims=True)


def test_chains_of_unequal_length_each_get_their_own_posterior(rng, monkeypatch):
    monkeypatch.setattr(histograms, "DRAWS", 20_000)
    likelihoods = {str(length): rng.random((length, len(STATES))) ** 4 for length in (2, 4, 1)}
    before = histograms._beliefs(likelihoods)
    after = histograms._beliefs({name: own[::-1] for name, own in likelihoods.items()})
    forward = {name: before[name] * own for name, own in likelihoods.items()}
    drawn = histograms._drawn_states(forward, rng)
    for name, likelihood in likelihoods.items():
        wanted, found = chances_by_every_path(likelihood), forward[name] * after[name][::-1]
        np.testing.assert_allclose(found / found.sum(axis=1, keepdims=True), wanted)
        shares = np.eye(len(STATES))[drawn[name]].mean(axis=0)
        np.testing.assert_allclose(shares, wanted, atol=0.015)
