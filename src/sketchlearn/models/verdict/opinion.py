"""A second opinion on clusters, from rows that the tree tables give.

Two replicates share whatever their summary lacks, and so can agree on a wrong answer. The trees
owe nothing to the features or the cells. They blur far rows and tight relations, though, so they
are heard only where their rows have the exact covariance.
"""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.decoding.source import Purpose
from sketchlearn.decoding.trees.source import TreeSource, has_trees
from sketchlearn.models.verdict.fits import ClustersFit, KMeansFit, MixtureFit
from sketchlearn.models.verdict.remedies import remedy
from sketchlearn.models.verdict.verdict import Check
from sketchlearn.points.gaussians import expectation_maximisation
from sketchlearn.points.kmeans import Cloud
from sketchlearn.summaries.encoder import NARROW
from sketchlearn.tables.batch import Batch

ROWS = 4000  # that are drawn; half to fit to, and half to judge on
MOST_COMPONENTS = 32  # for so many rows to say anything
FEWEST_ROWS = 1000  # in the table, for its trees to have any detail
RARE = 0.005  # a cluster's share
STARTS, STEPS = 3, 15
MOST_UNSEEN = 0.02  # of the rows, unlike any that the trees were grown on
MOST_MISFIT = 0.15  # in the rows' covariance, relative to the exact one


def _rows(fit: ClustersFit) -> Batch | None:
    """They are kept with the sketch, since a choice of K asks again and again."""
    subset = fit.subset
    suits = 1 < fit.components <= MOST_COMPONENTS and subset.rows >= FEWEST_ROWS
    is_narrow = len(subset.sketches[0].plan.schema) <= NARROW
    if not (suits and is_narrow and has_trees(subset, MOST_UNSEEN)):
        return None
    (sketch,), rng = subset.sketches, np.random.default_rng(0)
    if (key := ("opinion", subset.schema.names)) not in sketch.decoded:
        source = TreeSource(subset, Purpose("description", pool=2 * ROWS), rng)
        sketch.decoded[key] = source.draw(ROWS, rng, 0).take(rng.permutation(ROWS))
    return sketch.decoded[key]


def _points(fit: ClustersFit) -> Array | None:
    """The trees' rows in the model's space, if they spread there as the model's own points do."""
    if (rows := _rows(fit)) is None:
        return None
    cloud, own = fit.space.cloud(rows), fit.points.covariance
    misfit = np.linalg.norm(cloud.covariance - own) / (np.linalg.norm(own) or 1)
    lacks_column = np.isnan(rows.numbers).all(axis=0).any()
    return cloud.points if misfit < MOST_MISFIT and not lacks_column else None


def of_centres(fit: KMeansFit, limit: float) -> Check | None:
    """The share of the cost on the trees' rows that centres found there would save."""
    if (points := _points(fit)) is None:
        return None
    # So few rows cannot judge the centres of rare clusters, which stand aside with their rows.
    rng, centres = np.random.default_rng(0), fit.centres.points
    is_common = fit.centres.weights >= RARE * fit.centres.weights.sum()
    points = points[is_common[Cloud(points, np.ones(len(points))).labels(centres)]]
    if len(points) < ROWS / 2:
        return None
    halves, centres = np.array_split(points, 2), centres[is_common]
    first, second = (Cloud(half, np.full(len(half), 1 / len(half))) for half in halves)
    starts = [centres, *(first.seeds(len(centres), rng) for _ in range(STARTS))]
    best = min((first.settle(start, STEPS) for start in starts), key=first.cost)
    # What the trees blur adds to both costs.
    saved = second.cost(centres) - second.cost(best)
    return _check(fit, saved / max(second.cost(centres), fit.cost), limit)


def of_mixture(fit: MixtureFit, limit: float) -> Check | None:
    """What refitting to the trees' rows would gain on them, as a share of the mixture's gain."""
    if (points := _points(fit)) is None or fit.points.missing.any():
        return None
    (first, second), weights = np.split(points, 2), np.full(ROWS // 2, 2 / ROWS)
    refitted, _ = expectation_maximisation(
        first, weights, fit.mixture, fit.kind, fit.floor, STEPS, 1e-3
    )
    ours, theirs = (own.log_density(second) for own in (fit.mixture, refitted))
    # Rows that the trees have blurred suit a blurred model, which is no sign against a sharp one.
    expected = fit.points.weights @ fit.mixture.log_density(fit.points.points)
    return _check(fit, float(theirs.mean() - max(ours.mean(), expected)) / fit.at_stake, limit)


def _check(fit: ClustersFit, share: float, limit: float) -> Check:
    reason = (
        f"on rows from the tree tables, another model is {share:.0%} better (limit {limit:.0%})"
    )
    return Check("second_opinion", share, limit, reason, remedy(fit))
