"""Columns whose later rows have piled into one bin, so that the pair tables lose their ties."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sketchlearn.base.arrays import or_one, principal_axes
from sketchlearn.decoding.subset import Subset
from sketchlearn.tables.batch import Batch


def crowded_columns(subset: Subset, names: Sequence[str]) -> list[str]:
    return [name for name in names if any(s.profile.is_crowded(name) for s in subset.sketches)]


def with_linear_ties(rows: Batch, subset: Subset) -> Batch:
    """Give each crowded number its exact covariance with the others, which stay as they are."""
    names = subset.schema.numbers
    crowded = np.isin(names, crowded_columns(subset, names))
    if not crowded.any():
        return rows
    moments, weights = subset.moments, rows.weights_or_empty
    spread = or_one(np.sqrt(moments.variance))
    correlation = moments.covariance / np.outer(spread, spread)
    scores = np.nan_to_num((rows.numbers - moments.mean) / spread)
    scores -= np.average(scores, axis=0, weights=weights)
    roots = np.sqrt(weights / weights.sum())[:, None]
    known, lost = scores[:, ~crowded], scores[:, crowded]
    # What the other numbers leave unexplained keeps its shape, and takes on the right size.
    lost = lost - known @ np.linalg.lstsq(known * roots, lost * roots)[0]
    lost /= or_one(np.linalg.norm(lost * roots, axis=0))
    cross = correlation[np.ix_(~crowded, crowded)]
    slopes = np.linalg.lstsq(correlation[np.ix_(~crowded, ~crowded)], cross, 1e-3)[0]
    variances, axes = principal_axes(correlation[np.ix_(crowded, crowded)] - cross.T @ slopes)
    scores[:, crowded] = known @ slopes + lost @ (axes * np.sqrt(variances)) @ axes.T
    tied = np.clip(moments.mean + scores * spread, moments.low, moments.high)
    return replace(rows, numbers=np.where(crowded & ~np.isnan(rows.numbers), tied, rows.numbers))
