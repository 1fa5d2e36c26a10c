"""The verdict on a model that was fitted to a decoded density.

Every density is decoded twice, from different random starts. Where the sketch pins a model down,
the best model for one replicate is as good on the other; where it does not, each fills the gaps in
its own way. How much worse they do on each other's replicate is their *disagreement*.
K-means may disagree by more where its points also match the exact pair tables.
"""

import numpy as np
import scipy  # its slow parts load only when used, so k-means does not wait for them

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array, or_one
from sketchlearn.base.errors import listing
from sketchlearn.decoding.density.density import SHRUNK, Density
from sketchlearn.decoding.space import ROUGH, Points, Space
from sketchlearn.models.verdict import DRIFT_REMEDY, NOISE_LIMIT, NOISE_REMEDY, Verdict, judge_noise
from sketchlearn.points.kmeans import Cloud
from sketchlearn.summaries.encoder import GIVEN, NARROW

# The most disagreement in a good k-means model, as a share of its cost. The second, looser limit
# applies where the decoded points also match the exact pair tables.
CLUSTER_LIMIT = 0.04
CHECKED_LIMIT = 0.1
# Points match the pair tables if they are within this squared Hellinger distance of them.
MISFIT_LIMIT = 0.04
# The most of the k-means cost that may depend on detail finer than the sketch's frequencies.
BLIND_LIMIT = 0.15
# The most of the k-means cost that may lie in columns whose spread no longer suits the plan.
DRIFT_LIMIT = 0.15
# The most of a chosen column's variance that may lie outside the directions that a wide table's
# sketch follows. The decoder takes that part to be Gaussian without evidence.
REMAINDER_LIMIT = 0.5
# The most of a mixture's gain in log-likelihood that it may lose by understating the covariance.
SPREAD_LIMIT = 0.25
COUNT_NOISE_LIMIT = 0.1  # past this much privacy noise in the count of rows, no model is good
SPREAD_RATIO = 4  # a column has drifted if its spread is this many times more or less than planned
# Drift is blamed if more of the rows are far out, or more of the columns drifted.
DRIFTED_SHARE = 0.2
FEATURES_PER_UNKNOWN = 16  # for each coordinate of each centre, in the sketch size that is advised
SETTLING_STEPS = 30  # Lloyd steps that adapt the centres to one replicate
# Two centres are told apart if this share of the finest frequencies differ by a radian.
RESOLVING_SHARE = 0.05
TRIAL_CLUSTERS = 6  # a density is judged by a k-means model of this many clusters


def judge(
    density: Density,
    count: int,
    disagreement: float,
    limit: float,
    blind: float = 0,
    lost: Array | None = None,
    misfit: float = 0,
) -> Verdict:
    """The verdict on a model of `count` clusters, from its own measure of disagreement.

    `lost` is the share of the model's cost that each column's unseen shape puts at stake, and by
    default `lost_shapes`. `misfit` is how far the model's points are from the pair tables.
    """
    lost = lost_shapes(density) if lost is None else lost
    drift = float(lost.sum())
    load = count * density.encoded_width / density.sketch_size
    # With more unknowns than features, both replicates are the same blur, and agree too easily.
    limit /= max(load, 1) ** 0.5
    if density.shells[0].noise:  # the replicates then differ by about the model's error
        limit = max(limit, NOISE_LIMIT)
    evidence = {
        "disagreement": max(float(disagreement), 0),
        "limit": limit,
        "load": load,
        "blind": blind,
        "drift": drift,
        "misfit": misfit,
    }
    faults = []
    if disagreement > limit:
        faults.append(
            f"two decodings of the sketch disagree by {disagreement:.1%} (limit {limit:.1%})"
        )
    if density.shells[0].noise.count > COUNT_NOISE_LIMIT and len(density.shells) == 1:
        faults.append("the count of rows is itself mostly noise")
    if blind > BLIND_LIMIT:
        faults.append("the model rests on detail that is finer than the sketch's frequencies")
    if drift > DRIFT_LIMIT:
        names = [density.columns[k] for k in np.argsort(-lost) if lost[k] > lost.max() / 2]
        faults.append(f"the features no longer see the shape of {listing(names)}: {DRIFT_REMEDY}")
    elif faults:
        faults.append(_remedy(density, count))
    if assumed := _assumed_columns(density):
        faults.append(
            "the sketch of this wide table keeps little more than the mean and variance of "
            f"{listing(assumed)}; sketch the chosen columns by themselves"
        )
    return Verdict(tuple(faults), evidence)


def lost_shapes(density: Density, shrunk: float = SHRUNK) -> Array:
    """Each column's share of the variance in z-scores, where the features hardly see its shape."""
    variance = density.moments.variance
    return density.unresolved_variance(shrunk) / or_one(variance) / len(variance)


def check_spread(
    verdict: Verdict, space: Space, points: Points, floor: Array, at_stake: float
) -> Verdict:
    """Hold the points of a mixture against the exact covariance.

    A few rows that break a tight relation between columns escape the features and the pair tables,
    and a mixture that has not seen them gives them next to no likelihood.
    """
    moments, scale = space.density.moments, space.coordinates.scale
    if space.density.shells[0].noise or len(scale) > NARROW or moments.directions is not None:
        return verdict
    offsets = points.columns - (points.columns @ points.weights)[:, None]
    own, exact = (offsets * points.weights) @ offsets.T, moments.covariance / np.outer(scale, scale)
    blur = np.diag(floor + 1e-9 * exact.diagonal())
    ratios = scipy.linalg.eigvalsh(exact + blur, own + blur).clip(1)
    missed = float(np.sum(ratios - 1 - np.log(ratios)) / 2 / at_stake)  # in log-likelihood
    fault = (
        f"along one direction the rows have {ratios.max():.0f} times the model's variance, as when "
        "a few break a tight relation between columns; a larger --reg-covar would allow for them"
    )
    faults = (fault,) if missed > SPREAD_LIMIT else ()
    return Verdict(verdict.reasons + faults, verdict.evidence | {"missed_spread": missed})


def explains_nothing(density: Density | None) -> str:
    """The remark on clusters that do no better than their baseline."""
    unseen = "small groups, or ones that differ only in detail finer than it keeps"
    if density is None:
        unseen = "groups that show only in three or more columns at once, or within one bin"
    elif density.basis is not None:
        unseen = f"groups that differ outside the {density.basis.shape[1]} directions it follows"
    elif density.shells[0].noise:
        unseen = "groups that are too small to stand out from its privacy noise"
    return (
        f"The sketch shows no groups: these clusters do next to no better than the baseline. "
        f"It could not have seen {unseen}."
    )


def _assumed_columns(density: Density) -> list[str]:
    """Chosen columns that lie mostly outside the directions that a wide table's sketch follows.

    Both replicates take such a column to be Gaussian, so their agreement says nothing about it.
    """
    if not density.marginal:
        return []
    main = density.shells[0]
    assumed = main.remainder.variance > REMAINDER_LIMIT * main.moments.variance
    return [density.columns[index] for index in np.flatnonzero(assumed)]


def judge_single(density: Density) -> Verdict:
    """One cluster follows from the moments, which are exact unless they are private."""
    main = density.shells[0]
    if not main.noise:
        return Verdict((), {"exact": True})
    spread = np.mean(main.moments.variance / density.scale**2)
    return judge_noise(max(main.noise.mean / spread, main.noise.count))


def _remedy(density: Density, count: int) -> str:
    main = density.shells[0].moments
    far = (
        sum(shell.moments.weight for shell in density.shells if shell.index)
        / density.moments.weight
    )
    if density.shells[0].noise:
        return NOISE_REMEDY
    ratios = np.sqrt(main.variance) / density.scale
    misfits = (ratios > SPREAD_RATIO) | ((ratios < 1 / SPREAD_RATIO) & (ratios > 0))
    if density.calibration != GIVEN and (far > DRIFTED_SHARE or misfits.mean() > DRIFTED_SHARE):
        return DRIFT_REMEDY
    size = density.sketch_size
    wanted = min(
        1
        << int(
            np.ceil(np.log2(max(4 * size, FEATURES_PER_UNKNOWN * count * density.encoded_width)))
        ),
        limits.SIZE,
    )
    more = f"sketching again with --size {wanted} (now {size}) would keep more detail, and " * (
        wanted > size
    )
    return f"{more}a smaller model needs less"


def crossed_cost(first: Cloud, second: Cloud, centres: Array) -> float:
    """How much more two replicates cost with each other's best centres than with their own."""
    own = [cloud.settle(centres, SETTLING_STEPS) for cloud in (first, second)]
    return first.cost(own[1]) + second.cost(own[0]) - first.cost(own[0]) - second.cost(own[1])


def judge_clusters(space: Space, points: Points, centres: Array) -> Verdict:
    cost = points.cost(centres) + space.unseen
    crossed = crossed_cost(*points.by_replicate(), centres)
    if cost == 0:
        return Verdict((), {"exact": True})
    checked = space.counts is not None and space.counts.pairs is not None
    misfit = space.misfit(points)
    limit = CHECKED_LIMIT if checked and misfit <= MISFIT_LIMIT else CLUSTER_LIMIT
    blind = unresolved(space, points, points.labels(centres))
    lost = space.density.unresolved_variance() / space.coordinates.scale**2 / cost
    verdict = judge(space.density, len(centres), crossed / cost, limit, blind, lost, misfit)
    if (stake := space.unseen_between(len(centres)) / cost) > BLIND_LIMIT:
        seen = len(space.density.shells[0].variances)
        reason = (
            f"the sketch follows {seen} directions of this wide table, and {len(centres)} clusters "
            "may differ in more; --size would not help, but fewer clusters or columns would"
        )
        return Verdict((*verdict.reasons, reason), verdict.evidence | {"blind": stake})
    return verdict


def unresolved(space: Space, points: Points, labels: Array) -> float:
    """What the cost would rise by, if neighbours that no frequency tells apart were merged."""
    rise, cost = 0.0, space.unseen
    for index, shell in enumerate(space.density.shells):
        own = np.flatnonzero(points.shells == index)
        present, codes = np.unique(labels[own], return_inverse=True)
        weights, columns = points.weights[own], points.columns[:, own] - points.columns[:, own[:1]]
        masses = np.maximum(np.bincount(codes, weights), 1e-300)
        means = np.array([np.bincount(codes, weights * column) / masses for column in columns]).T
        cost += float(weights @ ((columns - means[codes].T) ** 2).sum(axis=0))
        if len(present) < 2 or shell.exact:
            continue
        frequencies = space.coordinates.frequencies(shell.finest)
        for k, mean in enumerate(means):
            merging = masses * masses[k] / (masses + masses[k]) * ((means - mean) ** 2).sum(axis=1)
            merging[k] = np.inf
            phases = np.abs(frequencies @ (means[merging.argmin()] - mean))
            rise += merging.min() / 2 * (np.mean(phases > 1) < RESOLVING_SHARE)
    return float(rise / cost) if cost else 0.0


def judge_density(density: Density, rng: np.random.Generator) -> Verdict:
    """A density is as good as the few clusters that can be found in its z-scores."""
    space = Space.of(density, np.sqrt(density.moments.variance))
    points = space.draw(2 * ROUGH, rng)
    start = points.seeds(min(TRIAL_CLUSTERS, density.moments.rows), rng)
    return judge_clusters(space, points, points.settle(start))
