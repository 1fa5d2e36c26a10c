"""Reduce a Gaussian mixture by merging its components two at a time (Runnalls, 2007)."""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.points.gaussians import Gaussians


def merged(mixture: Gaussians, count: int) -> Gaussians:
    """At most `count` components, with the same mean and covariance overall.

    Each merge is the one that bounds the loss in log-likelihood lowest. Components that are thin
    in the same direction therefore stay together, however far apart their means are.
    """
    weights, means, covariances = mixture.weights.copy(), mixture.means.copy(), mixture.matrices + 0
    logs, alive = np.linalg.slogdet(covariances)[1], np.ones(len(weights), bool)
    losses = np.full((len(weights), len(weights)), np.inf)

    def joined(k: int, others: Array) -> tuple[Array, Array]:
        share, steps = weights[others] / (weights[others] + weights[k]), means[others] - means[k]
        a, between = share[:, None, None], steps[:, :, None] * steps[:, None]
        spreads = (1 - a) * covariances[k] + a * covariances[others] + a * (1 - a) * between
        return means[k] + share[:, None] * steps, spreads

    def price(k: int, others: Array) -> None:
        own = np.linalg.slogdet(joined(k, others)[1])[1]
        loss = weights[k] * (own - logs[k]) + weights[others] * (own - logs[others])
        losses[k, others] = losses[others, k] = loss

    for k in range(1, len(weights)):
        price(k, np.arange(k))
    for _ in range(len(weights) - count):
        k, gone = divmod(int(losses.argmin()), len(weights))
        (means[k],), (covariances[k],) = joined(k, np.array([gone]))
        weights[k], logs[k] = weights[k] + weights[gone], np.linalg.slogdet(covariances[k])[1]
        alive[gone], losses[gone], losses[:, gone] = False, np.inf, np.inf
        price(k, np.setdiff1d(np.flatnonzero(alive), k))
    return Gaussians(weights[alive], means[alive], covariances[alive])
