"""Find what is far from the bulk of a sample, so that a plan's scales can suit the bulk."""

import numpy as np

from sketchlearn.base.arrays import Array

USUAL_QUANTILE = 0.85  # of the distances from the median of a column, which is its usual distance
# Usual distances; a row that is no further out in any column is never an outlier.
OUTLIER_DISTANCE = 30
BULK, BEYOND_BULK = 0.8, 10  # nor is one within so many times the distance of this share of rows
SENTINEL_GAP = 10  # times the range of a column's other values, between them and a sentinel
LEAST_SHARE = 0.05  # of a column, for both a common sentinel and the values that set the scale
SAME_ROWS = 0.95  # of the rows with a sentinel, which must have one in all the columns that do


def is_inlier(values: Array) -> Array:
    """Rows that are not wildly far from the rest, as sentinels such as -9999 are."""
    distance = np.abs(values - np.median(values, axis=0))
    usual = np.quantile(distance, USUAL_QUANTILE, axis=0, method="lower")
    for column in np.flatnonzero(np.isnan(usual)):  # judge by the cells that are present
        present = ~np.isnan(values[:, column])
        cells = values[present, column] if present.any() else np.zeros(1)
        own = np.abs(cells - np.median(cells))
        distance[:, column], distance[present, column] = 0, own
        usual[column] = np.quantile(own, USUAL_QUANTILE, method="lower")
    for column in np.flatnonzero(usual == 0):  # mostly one value: judge by the others
        others = distance[distance[:, column] > 0, column]
        usual[column] = np.quantile(others, 0.5, method="lower") if len(others) else 1
    with np.errstate(over="ignore"):
        outlyingness = (distance / usual).max(axis=1)
    bulk = np.quantile(outlyingness, BULK, method="lower")
    return outlyingness <= max(OUTLIER_DISTANCE, BEYOND_BULK * bulk)


def sentinel_cells(values: Array) -> Array:
    """The cells that hold a code such as 9999, in too many rows for those to be outliers.

    Left out of the scales, such rows get a shell of their own, where the features see their other
    columns. If each column has its code in different rows, that shell would be no easier than the
    whole table, so none is reported.
    """
    found = np.zeros(values.shape, bool)
    for cells, own in zip(values.T, found.T, strict=True):
        for end in (np.fmin.reduce(cells), np.fmax.reduce(cells)):
            at_end = cells == end
            others = np.abs(cells[~at_end & ~np.isnan(cells)] - end)
            common = min(at_end.sum(), len(others)) > LEAST_SHARE * len(cells)
            if common and 0 < SENTINEL_GAP * np.ptp(others) < others.min():
                own |= at_end
    coded = found[:, found.any(axis=0)]
    together = coded.all(axis=1).sum() >= SAME_ROWS * coded.any(axis=1).sum()
    return found & together
