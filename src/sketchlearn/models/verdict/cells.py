"""Checks of k-means from cells. Its cost is exact for whole cells, so the doubt is what splitting
them would gain."""

import numpy as np

from sketchlearn.decoding.cells import CellSource
from sketchlearn.models.verdict.fits import KMeansFit
from sketchlearn.models.verdict.verdict import Check
from sketchlearn.sketching.planning.anchors import cells_for

NEARLY_EXACT = 0.02  # of the cost; with less than this inside the cells, their number is no matter
HEAVY = 2  # a cell with this many times a cluster's mean cost should have had several centres


def too_few(fit: KMeansFit, limit: float) -> Check | None:
    """Clusters for each cell. With many, the anchors decide the clusters more than the rows do."""
    if not isinstance(fit.source, CellSource):
        return None
    scatters, count = fit.source.cells.scatters, fit.components
    if scatters.sum() <= NEARLY_EXACT * fit.cost:
        return None
    reason = f"the rows fill {len(scatters):,} cells, which is too few for {count} clusters"
    wanted = cells_for(count, len(fit.subset.schema))
    helps = f"sketch them again with --cells {wanted}, and without --like"
    return Check("clusters_per_cell", count / len(scatters), limit, reason, helps)


def blur(fit: KMeansFit, limit: float) -> Check | None:
    """The share of the cost that heavy cells hold beyond their due."""
    if not isinstance(fit.source, CellSource):
        return None
    bound = fit.figures["cost_bound"]
    beyond = np.maximum(fit.source.cells.scatters - HEAVY * bound / fit.components, 0)
    share = float(beyond.sum() / (bound or 1))
    reason = (
        f"{share:.0%} of the cost lies inside a few cells, whose rows are unlike those that the "
        "plan was made for"
    )
    helps = "sketch them again without --like, or with more --cells"
    return Check("blur", share, limit, reason, helps)
