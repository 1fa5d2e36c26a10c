"""Regression of any kind, from sketches and the name of a target."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sketchlearn.base.errors import InputError
from sketchlearn.decoding.density.denoising import best_moments
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.prediction.additive import AdditiveModel, fit_additive
from sketchlearn.models.prediction.conditional import ConditionalModel, fit_conditional
from sketchlearn.models.prediction.known_target import moments_with_target
from sketchlearn.models.prediction.linear import LinearModel, expected_r2, fit_linear
from sketchlearn.models.verdict.fits import Fit, MomentsFit, PartialTargetFit, PredictorFit
from sketchlearn.models.verdict.predictors import UNSEEN_BY_MOMENTS, remarks_on
from sketchlearn.models.verdict.table import judge
from sketchlearn.models.verdict.verdict import Quality
from sketchlearn.summaries.moments import Moments

NOISE_TRIALS = 4  # pairs of replicates for a private fit, since one pair may agree by chance
HIDDEN_VARIANCE = 0.02  # of the variance of each column, which privacy noise may have hidden


def fit_regression(
    subset: Subset, target: str, kind: str, alpha: float, rng: np.random.Generator
) -> LinearModel | ConditionalModel | AdditiveModel:
    """`target` is one of the subset's columns."""
    check_kind(kind, alpha)
    if target not in subset.schema.numbers:
        raise InputError(f"regression predicts a number, and {target} is not one; fit a classifier")
    if kind == "additive":
        return fit_additive(subset, target, rng)
    subset.numbers_only(f"{kind} regression, unlike the additive kind,")
    return (
        _linear(subset, target, alpha, rng)
        if kind == "linear"
        else fit_conditional(subset, target, rng)
    )


def _linear(subset: Subset, target: str, alpha: float, rng: np.random.Generator) -> LinearModel:
    """The rows that lack the target play no part, except in how the inputs go together."""
    columns = subset.schema.numbers
    index, (everything, replicates) = columns.index(target), best_moments(subset, rng)
    moments = moments_with_target(subset, everything, target)
    model = fit_linear(columns, moments, index, alpha)
    r2 = expected_r2(min(model.r2, 1), moments.effective_rows, len(columns) - 1)
    # A model that explains nothing is still good if it is just the one that the rows would give.
    fits: list[Fit] = [MomentsFit(subset=subset, figures={"exact": True, "explained": r2})]
    if replicates:
        pairs = [replicates, *(best_moments(subset, rng)[1] for _ in range(NOISE_TRIALS - 1))]
        moved = np.mean([_moved_by_noise(columns, pair, moments, index, alpha) for pair in pairs])
        fits = [
            MomentsFit(subset=subset, disagreement=float(moved)),
            PredictorFit(subset=subset, explained=r2),
        ]
    elif moments is not everything:
        fits = [PartialTargetFit(subset=subset, explained=r2, target=target, r2=model.r2)]
    quality = Quality("R²", r2, 0.0, "always guessing the mean", remarks_on(r2, UNSEEN_BY_MOMENTS))
    inputs = replace(model.inputs, means=np.delete(everything.mean, index))
    return replace(
        model, inputs=inputs, verdict=judge(*fits, quality=quality), r2=min(model.r2, 1.0)
    )


def _moved_by_noise(
    columns: tuple[str, ...], pair: Sequence[Moments], moments: Moments, index: int, alpha: float
) -> float:
    """The share of the target's variance by which the fits to two noisy replicates differ."""
    own, other = (fit_linear(columns, one, index, alpha).coefficients for one in pair)
    gap = np.insert(own - other, index, 0)
    # Noise can hide a direction in which the columns vary, so count some variance in each.
    blurred = pair[0].covariance + HIDDEN_VARIANCE * np.diag(moments.variance)
    return float(gap @ blurred @ gap / moments.variance[index])


def check_kind(kind: str, alpha: float) -> None:
    if kind not in ("linear", "additive", "mixture"):
        raise InputError(f'the kind must be "linear", "additive" or "mixture", not {kind!r}')
    if kind != "linear" and alpha:
        raise InputError("alpha is a ridge penalty, and applies only to the linear kind")
