"""What clusters are measured against: a single one, and as many in rows that have no groups."""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.decoding.cells import CellSource
from sketchlearn.decoding.source import RowSource
from sketchlearn.models.space import Points, Space
from sketchlearn.models.verdict.fits import MomentsFit
from sketchlearn.models.verdict.verdict import Quality
from sketchlearn.points.kmeans import Cloud
from sketchlearn.sketching.planning.calibration import sample_capacity

BASELINE_STEPS = 10  # of Lloyd's
FEWEST_PER_CLUSTER = 10  # points of the baseline
NO_TIGHTER = 0.04  # of the baseline's cost; clusters that save less are not groups
CLEARLY_MORE = 1.2  # times the baseline: a sign of groups in wide rows, where none explain much


def single_fit(source: RowSource) -> MomentsFit:
    """One cluster follows from the moments, which are exact unless they are noisy."""
    subset, moments = source.subset, source.moments
    if not (noise := subset.sketches[0].parts[0].noise):
        return MomentsFit(subset=subset, figures={"exact": True})
    scale = subset.sketches[0].encoder.scale[subset.indices(subset.sketches[0])]
    moved = max(noise.mean / np.mean(moments.variance / scale**2), noise.count)
    return MomentsFit(subset=subset, disagreement=moved)


def explained_quality(
    space: Space, points: Points, count: int, explained: float, rng: np.random.Generator
) -> Quality:
    """The explained variance, beside what as many clusters explain of one Gaussian."""
    variances = _principal_variances(space, points)
    # Clusters fit the chance detail of their own rows, so the baseline has about as many.
    size = min(space.source.subset.rows, sample_capacity(len(variances)))
    size = max(size, FEWEST_PER_CLUSTER * count)
    rows = rng.normal(size=(size, len(variances)))
    cloud = Cloud((rows - rows.mean(axis=0)) * np.sqrt(variances), np.full(size, 1 / size))
    centres = cloud.settle(cloud.quick_seeds(count, rng), BASELINE_STEPS)
    total = cloud.points.var(axis=0).sum() + space.unseen
    baseline = max(1 - (cloud.cost(centres) + space.unseen) / (total or 1), 0)
    no_tighter = 1 - explained > (1 - NO_TIGHTER) * (1 - baseline)
    nothing = no_tighter and explained < CLEARLY_MORE * baseline
    return Quality(
        "explained variance",
        explained,
        baseline,
        f"{count} clusters of one Gaussian with the same covariance",
        [shows_no_groups(space.source)] if nothing else [],
    )


def _principal_variances(space: Space, points: Points) -> Array:
    scale = space.coordinates.scale
    if space.coordinates.axes is not None or not space.inputs.schema.is_numeric:
        return np.linalg.eigvalsh(points.covariance).clip(0)
    if space.moments.directions is not None:  # the covariance was not kept
        return space.moments.variance / scale**2
    return np.linalg.eigvalsh(space.moments.covariance / np.outer(scale, scale)).clip(0)


def shows_no_groups(source: RowSource) -> str:
    """The remark on clusters that do no better than their baseline."""
    density = source.density
    if isinstance(source, CellSource):
        unseen = "groups that are smaller than one of its cells"
    elif density is None:
        unseen = "groups that show only in three or more columns at once, or within one bin"
    elif density.basis is not None:
        unseen = f"groups that differ outside the {density.basis.shape[1]} directions it follows"
    elif density.shells[0].noise:
        unseen = "groups that are too small to stand out from its privacy noise"
    else:
        unseen = "small groups, or ones that differ only in detail finer than it keeps"
    return (
        "The sketch shows no groups: these clusters do next to no better than the baseline. "
        f"It could not have seen {unseen}."
    )
