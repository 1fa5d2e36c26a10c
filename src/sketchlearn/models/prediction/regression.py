"""Regression of any kind, from sketches and the name of a target."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sketchlearn.base.errors import InputError
from sketchlearn.decoding.density.denoising import best_moments
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.kinds import REGRESSIONS, check_choice
from sketchlearn.models.prediction.additive import AdditiveModel, fit_additive
from sketchlearn.models.prediction.conditional import ConditionalModel, fit_conditional
from sketchlearn.models.prediction.design import LinearDesign
from sketchlearn.models.prediction.known_target import moments_with_target
from sketchlearn.models.prediction.linear import (
    LinearModel,
    expected_r2,
    fit_linear,
    loss_between,
    loss_to_rival,
)
from sketchlearn.models.verdict.fits import Fit, InexactLinearFit, MomentsFit, PredictorFit
from sketchlearn.models.verdict.predictors import UNSEEN_BY_MOMENTS, remarks_on
from sketchlearn.models.verdict.table import judge
from sketchlearn.models.verdict.verdict import Quality
from sketchlearn.summaries.moments import Moments

NOISE_TRIALS = 4  # pairs of replicates for a private fit, since one pair may agree by chance
HIDDEN_VARIANCE = 0.02  # of the variance of each column, which privacy noise may have hidden


def fit_regression(
    subset: Subset, target: str, kind: str, alpha: float, rng: np.random.Generator
) -> LinearModel | ConditionalModel | AdditiveModel:
    """`target` is one of the subset's columns. The trees kind is `synthesis.boosting`'s."""
    if target not in subset.schema.numbers:
        raise InputError(f"regression predicts a number, and {target} is not one; fit a classifier")
    if kind == "additive":
        return fit_additive(subset, target, rng)
    if kind == "mixture":
        return fit_conditional(subset.numbers_only("mixture regression"), target, rng)
    if dates := subset.schema.dates:
        raise InputError(f"linear regression takes no dates, such as {dates[0]}; other kinds do")
    return _linear(subset, target, alpha, rng)


def _linear(subset: Subset, target: str, alpha: float, rng: np.random.Generator) -> LinearModel:
    """The rows that lack the target play no part, except in how the inputs go together."""
    numbers = subset.select(subset.schema.numbers)
    index, (everything, replicates) = numbers.schema.names.index(target), best_moments(numbers, rng)
    design = LinearDesign.of(subset, everything)
    moments, rival = moments_with_target(design, index, rng)
    model = fit_linear(design, moments, index, alpha)
    r2 = expected_r2(min(model.r2, 1), moments.effective_rows, len(model.terms()) - 1)
    remarks = remarks_on(r2, UNSEEN_BY_MOMENTS)
    # A model that explains nothing is still good if it is just the one that the rows would give.
    fits: list[Fit] = [MomentsFit(subset=subset, figures={"exact": True, "explained": r2})]
    if replicates:
        pairs = [replicates, *(best_moments(numbers, rng)[1] for _ in range(NOISE_TRIALS - 1))]
        moved = np.mean([_moved_by_noise(numbers, pair, index, alpha) for pair in pairs])
        r2 = max(r2 - float(moved), -1.0)  # it was fitted to the noise, which new rows lack
        fits = [
            MomentsFit(subset=subset, disagreement=float(moved)),
            PredictorFit(subset=subset, explained=r2, from_tables=bool(design.levels)),
        ]
    elif rival or not design.is_exact:
        doubt = loss_to_rival(design, model, rival, index, alpha)
        fits = [
            InexactLinearFit(subset=subset, explained=r2, target=target, r2=model.r2, doubt=doubt)
        ]
        remarks.append("The coefficients are close to those of the rows, and not exact.")
    quality = Quality("R²", r2, 0.0, "always guessing the mean", remarks)
    return replace(model, verdict=judge(*fits, quality=quality), r2=min(model.r2, 1.0))


def _moved_by_noise(numbers: Subset, pair: Sequence[Moments], index: int, alpha: float) -> float:
    """The share of the target's variance by which the fits to two noisy replicates differ."""
    if len(numbers.schema) < 2:
        return 0.0
    own, other = (fit_linear(LinearDesign.of(numbers, one), one, index, alpha) for one in pair)
    # Noise can hide a direction in which the columns vary, so count some variance in each.
    blurred = pair[0].scatter + HIDDEN_VARIANCE * np.diag(pair[0].squares)
    return loss_between(own, other, replace(pair[0], scatter=blurred), index)


def check_kind(kind: str, alpha: float) -> None:
    check_choice(kind, REGRESSIONS, "the kind")
    if kind != "linear" and alpha:
        raise InputError("alpha is a ridge penalty, and applies only to the linear kind")
