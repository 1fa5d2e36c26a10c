"""Regression of any kind, from sketches and the name of a target."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sketchlearn.base.errors import InputError
from sketchlearn.decoding.density.denoising import best_moments
from sketchlearn.decoding.density.density import COMPONENTS, decode_density
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.prediction.additive import AdditiveModel, fit_additive
from sketchlearn.models.prediction.class_mixtures import affordable_components
from sketchlearn.models.prediction.conditional import ConditionalModel, fit_conditional
from sketchlearn.models.prediction.known_target import moments_with_target
from sketchlearn.models.prediction.linear import LinearModel, expected_r2, fit_linear
from sketchlearn.models.quality import UNSEEN_BY_MOMENTS, Quality, assessed
from sketchlearn.models.verdict import Verdict, judge_noise
from sketchlearn.summaries.moments import Moments

NOISE_TRIALS = 4  # pairs of replicates for a private fit, since one pair may agree by chance
MOST_MISSING = 0.02  # of the targets; a density holds them at their mean
MOST_R2 = 1.05  # an R² over 1 shows that the inputs' covariance was misjudged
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
    columns = subset.numbers_only(f"{kind} regression, unlike the additive kind,").schema.numbers
    index = columns.index(target)
    if kind == "linear":
        return _linear(subset, target, alpha, rng)
    density = decode_density(subset, affordable_components(subset, COMPONENTS), rng)
    model = fit_conditional(density, index, rng)
    if (share := subset.moments.missing_share[index]) > MOST_MISSING:
        fault = (
            f"{target} is missing in {share:.1%} of the rows, which flattens a mixture regression; "
            "use the additive or the linear kind, or a sketch made with --missing drop"
        )
        return replace(
            model, verdict=replace(model.verdict, reasons=(fault, *model.verdict.reasons))
        )
    return model


def _linear(subset: Subset, target: str, alpha: float, rng: np.random.Generator) -> LinearModel:
    """The rows that lack the target play no part, except in how the inputs go together."""
    columns = subset.schema.numbers
    index, (everything, replicates) = columns.index(target), best_moments(subset, rng)
    moments = moments_with_target(subset, everything, target)
    model = fit_linear(columns, moments, index, alpha)
    r2 = expected_r2(min(model.r2, 1), moments.effective_rows, len(columns) - 1)
    verdict = model.verdict
    if replicates:
        pairs = [replicates, *(best_moments(subset, rng)[1] for _ in range(NOISE_TRIALS - 1))]
        moves = [_moved_by_noise(columns, pair, moments, index, alpha) for pair in pairs]
        verdict = judge_noise(float(np.mean(moves)))
    elif moments is not everything:
        fault = (
            f"the rows that lack {target} differ too much from the others; make the sketch with "
            "--missing drop"
        )
        verdict = Verdict((fault,) if model.r2 > MOST_R2 else ())
    return replace(
        model,
        inputs=replace(model.inputs, means=np.delete(everything.mean, index)),
        verdict=assessed(
            verdict, Quality("R²", r2, 0.0, "always guessing the mean"), r2, UNSEEN_BY_MOMENTS
        ),
        r2=min(model.r2, 1.0),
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
