"""A sketch's figures as pandas would give them from the rows."""

from typing import Any

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.base.errors import need
from sketchlearn.sketching.column_profiles import CategoryProfile, ContinuousProfile
from sketchlearn.sketching.profile import Profile
from sketchlearn.summaries.moments import Moments
from sketchlearn.tables.dates import as_datetimes

QUARTILES = {"25%": 0.25, "50%": 0.5, "75%": 0.75}
DESCRIBED = ("count", "missing", "unique", "top", "freq", "mean", "std", "min", *QUARTILES, "max")


def _shared(moments: Moments) -> tuple[Array, Array, Array]:
    """Over the rows that have both of two numbers: the weight, the first's mean deviation, and the
    covariance."""
    products = moments.covariance * moments.weight
    tilt, overlap = moments.pattern_or_complete()
    shifts = tilt / or_one(overlap)
    return (
        overlap,
        shifts,
        np.where(overlap > 0, products / or_one(overlap) - shifts * shifts.T, np.nan),
    )


def covariance(moments: Moments) -> Array:
    return _shared(moments)[2]


def correlation(moments: Moments, shared_squares: Array | None) -> Array:
    """Without the `shared_squares`, a number is taken to spread as much beside any other."""
    overlap, shifts, covariances = _shared(moments)
    overall = (moments.squares / or_one(moments.present))[:, None]
    variances = overall + 0 * overlap
    if shared_squares is not None:
        variances = shared_squares / or_one(overlap) - shifts**2
    variances = np.where(variances > 1e-12 * overall, variances, np.nan)
    return (covariances / np.sqrt(variances * variances.T)).clip(-1, 1)


def description(profile: Profile) -> Any:
    pd, columns = need("pandas", "pandas", "describe"), {}
    for name, column in profile.columns.items():
        figures: dict[str, Any] = {"count": column.present, "missing": column.missing}
        if isinstance(column, CategoryProfile):
            top, rows = next(iter(column.counts().items()), (None, 0))
            figures |= {"unique": len(column.levels), "top": top, "freq": rows}
        elif isinstance(column, ContinuousProfile):
            figures |= _figures(column)
        columns[name] = pd.Series(figures)
    used = [row for row in DESCRIBED if any(row in own for own in columns.values())]
    return pd.DataFrame(columns).loc[used]


def _figures(column: ContinuousProfile) -> dict[str, Any]:
    figures = {"mean": column.mean, "min": column.low, "max": column.high}
    if column.histogram is not None:
        quartiles = column.quantiles(np.array(list(QUARTILES.values())))
        figures |= dict(zip(QUARTILES, quartiles.tolist(), strict=True))
    if column.kind == "date":
        dates = as_datetimes(np.array(list(figures.values())), column.column.form)
        return dict(zip(figures, dates, strict=True))
    correction = column.present / (column.present - 1) if column.present > 1 else np.nan
    return figures | {"std": column.deviation * correction**0.5}
