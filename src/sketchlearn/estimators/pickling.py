"""Pickles that hold no training row.

People pass a pickle around as they would a model. A plain sketch cannot go with it, because its
ranges, far shells, histograms and pair tables hold the values of single rows.
"""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from sketchlearn.base import limits
from sketchlearn.base.errors import InputError
from sketchlearn.decoding.subset import Subset
from sketchlearn.execution.driver import summarise
from sketchlearn.execution.task import Task
from sketchlearn.sketching.plain import PlainSketch
from sketchlearn.sketching.planning.calibration import UNUSED_SIZE, calibrate
from sketchlearn.summaries.moments import Moments
from sketchlearn.summaries.protocol import Summaries
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.parcels import ready
from sketchlearn.tables.schema import Schema

FEWEST_ROWS = 5  # in a sum that is pickled; a sum of fewer comes close to showing them
STAND_INS = 64  # made-up rows, which are enough to draw a plan from


class RowlessPickle(BaseEstimator):
    """A pickle replaces the attributes that show rows. A copy keeps everything."""

    def _pickled_attributes(self) -> dict[str, Any]:
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        replaced = self._pickled_attributes()  # first, because learning may set other attributes
        return super().__getstate__() | replaced

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__.copy()
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__ = copy.deepcopy(self.__dict__, memo)
        return twin


def cannot_continue(estimator: BaseEstimator) -> InputError:
    return InputError(
        f"this {type(estimator).__name__} cannot take more rows: a pickle or a model file leaves "
        "out its sketch, which could reveal rows; call fit to start again, or keep a sketch of "
        "your own with sketchlearn.sketch(rows, like=...) and call fit_sketch"
    )


def without_rows(subset: Subset) -> PlainSketch | None:
    """A sketch that has the subset's mean and covariance, and nothing else of its rows.

    Its plan and features come from made-up rows, since the true centre beside the mean would give
    away a far row. There is none if the moments are too few, noisy or partial to go on from.
    """
    names, moments = subset.schema.numbers, subset.moments
    if (
        moments.rows < FEWEST_ROWS
        or moments.directions is not None
        or len(names) > limits.COVARIANCE_WIDTH
        or any(sketch.privacy for sketch in subset.sketches)
    ):
        return None
    rng = np.random.default_rng(0)
    scores = rng.uniform(-1, 1, (STAND_INS, len(names))) * np.sqrt(3)
    rows = Batch.of_numbers(moments.mean + np.sqrt(moments.variance) * scores)
    plan = calibrate(Schema.of_numbers(names), rows, UNUSED_SIZE, rng, profiled=False)
    geometry = summarise(Task(plan, None), ready([rows])).summaries[""]["geometry"]
    part = replace(geometry.parts[0], moments=_blurred(moments))
    summaries = Summaries({"rows": moments.count, "geometry": replace(geometry, parts=(part,))})
    return PlainSketch(plan, None, {"": summaries})


def _blurred(moments: Moments) -> Moments:
    """Without the ranges, or the sum of the few rows in which some column is missing or present."""
    pattern = moments.pattern
    if pattern is not None:
        share = np.minimum(moments.missing_share, 1 - moments.missing_share)
        tilt = np.where(np.rint(share * moments.rows) < FEWEST_ROWS, 0, pattern[0])
        pattern = np.array([tilt, pattern[1]])
    low, high = (np.where(moments.present > 0, moments.mean, end) for end in (np.inf, -np.inf))
    return replace(moments, low=low, high=high, pattern=pattern)
