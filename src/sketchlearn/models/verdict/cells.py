"""Checks of clusters from cells. Whole cells are known exactly, so the doubt is what splitting
them would gain."""

import numpy as np

from sketchlearn.decoding.cells import CellSource
from sketchlearn.models.verdict.fits import CellMixtureFit, KMeansFit
from sketchlearn.models.verdict.verdict import Check
from sketchlearn.sketching.planning.anchors import cells_for, cells_for_gaussians

NEARLY_EXACT = 0.02  # of the cost; with less than this inside the cells, their number is no matter
HEAVY = 2  # a cell with this many times a cluster's mean cost should have had several centres
SHAPED = 0.1  # a mixture's components have shapes of their own, if so much follows their cells
FEW_ROWS = 8  # in a cell; smaller cells would show little more
FEWEST_EACH = 4  # cells for each component of any other mixture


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


def too_few_for_shapes(fit: CellMixtureFit, limit: float) -> Check | None:
    """The cells that a mixture needs, over those that there are.

    A component with a shape of its own needs one for each column. Nor may varied rows crowd into
    fewer cells than there are components, as they do when later rows are unlike the first.
    """
    assert isinstance(fit.source, CellSource)
    cells, width, count = fit.source.cells, len(fit.subset.schema), fit.components
    if cells.scatters.sum() <= NEARLY_EXACT * np.sum(fit.subset.moments.variance / cells.scale**2):
        return None
    found, each = len(cells.weights), width if fit.shaped > SHAPED else FEWEST_EACH
    needed = min(count * each, fit.subset.rows / FEW_ROWS)
    crowding = np.sum(cells.weights[cells.scatters > 0] ** 2)
    reason = f"the rows fill too few cells for {count} components in {width} columns"
    wanted = cells_for_gaussians(count, width)
    helps = f"sketch them again with --cells {wanted}, and without --like"
    return Check("cells_needed", max(needed / found, count * crowding), limit, reason, helps)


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
