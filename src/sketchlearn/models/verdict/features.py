"""Checks of what the Fourier features could not see, on which both replicates agree blindly."""

import numpy as np

from sketchlearn.base.arrays import or_one
from sketchlearn.base.errors import listing
from sketchlearn.decoding.density.density import SHRUNK
from sketchlearn.models.verdict import fits
from sketchlearn.models.verdict.remedies import DRIFT_REMEDY, NOISE_REMEDY, remedy
from sketchlearn.models.verdict.verdict import Check
from sketchlearn.summaries.encoder import NARROW

TRIAL_POINTS = 6_000  # drawn to see which clusters each shell has
# Two centres are told apart if this share of the finest frequencies differ by a radian.
RESOLVING_SHARE = 0.05
# A curve is finer than a cluster, so it is lost once a column has shrunk this many times.
CURVE_SHRUNK = 16


def count_noise(fit: fits.Fit, limit: float) -> Check | None:
    """The relative variance of the count of rows, which every feature is divided by."""
    if not fit.density or len(fit.density.shells) > 1 or not (noise := fit.density.shells[0].noise):
        return None
    reason = "the count of rows is itself mostly noise"
    return Check("count_noise", noise.count, limit, reason, NOISE_REMEDY)


def thinned(fit: fits.Fit, limit: float) -> Check | None:
    """The variance that thinning leaves in a feature's mean, for the worst of the sketches.

    It is slight unless most of a long input has been subtracted, as rows that were thinned anew.
    """
    parts = [part for sketch in fit.subset.sketches for part in sketch.parts[:1]]
    if not fit.density or not any(part.thinning.variance for part in parts):
        return None
    reason = "the features hold mostly the noise of long inputs that were subtracted in part"
    variance = max(part.thinning_variance for part in parts)
    return Check("thinning", variance, limit, reason, "sketch the rows that are left by themselves")


def rebuilt(fit: fits.Fit, limit: float) -> Check | None:
    """The share of the rows that were converted from a sketch which had lost sight of them."""
    sketches = fit.subset.sketches
    if not (fit.density or fit.source) or not any(own.rebuilt.rows for own in sketches):
        return None
    share = sum(own.rebuilt.unfaithful_rows for own in sketches) / fit.subset.rows
    reason = f"{share:.0%} of the rows were converted from a sketch that had lost their shape"
    return Check("rebuilt", share, limit, reason, "sketch those rows again, like this sketch")


def blind(fit: fits.ClustersFit, limit: float) -> Check | None:
    """What the cost would rise by, if neighbours that no frequency tells apart were merged."""
    if not fit.density:
        return None
    coordinates, rng = fit.space.coordinates, np.random.default_rng(0)
    rise, cost = 0.0, fit.space.unseen * fit.density.moments.weight
    for shell, size in fit.density.allotted(TRIAL_POINTS):
        points, weights = shell.draw_in(coordinates, size, rng)
        labels = np.unique(fit.assign(points), return_inverse=True)[1]
        points = points - points[0]  # a far shell's own offset would round its spread away
        masses = np.maximum(np.bincount(labels, weights), 1e-300)
        means = np.array([np.bincount(labels, weights * x) / masses for x in points.T]).T
        cost += float(weights @ np.sum((points - means[labels]) ** 2, axis=1))
        frequencies = coordinates.frequencies(shell.finest)
        for k, mean in enumerate(means if len(means) > 1 and not shell.exact else ()):
            merging = masses * masses[k] / (masses + masses[k]) * ((means - mean) ** 2).sum(axis=1)
            merging[k] = np.inf
            phases = np.abs(frequencies @ (means[merging.argmin()] - mean))
            rise += merging.min() / 2 * (np.mean(phases > 1) < RESOLVING_SHARE)
    reason = "the model rests on detail that is finer than the sketch's frequencies"
    return Check("blind", rise / cost if cost else 0.0, limit, reason, remedy(fit))


def unseen_directions(fit: fits.KMeansFit, limit: float) -> Check | None:
    """The share of the cost that clusters could save outside the directions of a wide sketch.

    K clusters span K − 1 directions at most, and one that stands no higher than the next few is
    taken to be noise.
    """
    if not fit.density or fit.space.coordinates.axes is None:
        return None
    main = fit.density.shells[0]
    if (extra := fit.components - 1 - len(main.variances)) <= 0 or not main.remainder.factors.size:
        return None
    factors = main.remainder.factors / fit.space.coordinates.scale
    variances = np.linalg.svd(factors, compute_uv=False) ** 2
    gain = float(np.sum(variances[:extra] - variances[extra:][:1].sum()))
    reason = (
        f"the sketch follows {len(main.variances)} directions of this wide table, and "
        f"{fit.components} clusters may differ in more"
    )
    return Check("blind", gain / fit.cost, limit, reason, remedy(fit))


def unseen_shapes(fit: fits.MixtureFit, limit: float) -> Check | None:
    """The share of a wide table's directions in which full covariances are assumed alike."""
    if not fit.density or fit.density.basis is None or fit.kind != "full":
        return None
    width, followed = fit.density.basis.shape
    if width <= NARROW:  # a few columns of a wide table, which the next check is for
        return None
    reason = f"the components' shapes are known in only {followed} of the {width} directions"
    helps = "a sketch of fewer columns would show them, or one with --cells and no far outliers"
    if fit.is_noisy:
        helps = "a sketch of fewer columns would show them"
    return Check("unseen_shapes", 1 - followed / width, limit, reason, helps)


def assumed_columns(fit: fits.Fit, limit: float) -> Check | None:
    """The most of a chosen column's variance that lies outside the directions of a wide sketch.

    Both replicates take that part to be Gaussian, so their agreement says nothing about it.
    """
    if not fit.density or not fit.density.marginal:
        return None
    main = fit.density.shells[0]
    shares = main.remainder.variance / or_one(main.moments.variance)
    names = listing(np.array(fit.density.columns)[shares > limit])
    reason = (
        f"the sketch of this wide table keeps little more than the mean and variance of {names}"
    )
    return Check("assumed", shares.max(), limit, reason, "sketch the chosen columns by themselves")


def lost_shapes(fit: fits.Fit, limit: float) -> Check | None:
    """The variance in columns whose spread no longer suits the plan.

    For k-means it is a share of the cost, or of the price of freeing a centre if that is more:
    clusters that lie far apart are right whatever shapes hide within them. For any other model it
    is a share of the variance in z-scores.
    """
    if not (density := fit.density):
        return None
    lost = density.unresolved_variance(
        CURVE_SHRUNK if isinstance(fit, fits.ConditionalFit) else SHRUNK
    )
    if isinstance(fit, fits.KMeansFit):
        price = fit.centres.cheapest_merge() if lost.any() else 0.0
        lost = lost / fit.space.coordinates.scale**2 / max(fit.cost, price)
    else:
        lost = lost / or_one(density.moments.variance) / len(lost)
    names = [density.columns[k] for k in np.argsort(-lost) if lost[k] > lost.max() / 2]
    reason = f"the features no longer see the shape of {listing(names)}"
    return Check("drift", lost.sum(), limit, reason, DRIFT_REMEDY)


def overloaded(fit: fits.ClassMixturesFit, limit: float) -> Check | None:
    reason = "the mixtures have more unknowns than the sketch has features"
    return Check("load", fit.load, limit, reason, remedy(fit)) if fit.decisive else None


def low_rank_misfit(fit: fits.LowRankFit, limit: float) -> Check:
    """The share of the quadratic features' variance that the factor leaves."""
    reason = (
        f"a rank of {fit.components} leaves {fit.misfit:.0%} of the quadratic features unexplained"
    )
    needs = (
        f"they need to number about {fit.per_unknown} × columns × the table's own rank, and a mean "
        "that is not far larger than the spread"
    )
    return Check("misfit", fit.misfit, limit, reason, needs)


def network_misfit(fit: fits.NetworkFit, limit: float) -> Check:
    reason = f"the network's misfit is {fit.misfit:.0%} of a single Gaussian's"
    return Check("misfit", fit.misfit, limit, reason, "train it for more steps")
