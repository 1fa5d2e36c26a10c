"""Every check that a verdict makes, with its limit."""

from collections.abc import Callable
from typing import Any

from sketchlearn.models.verdict import (
    cells,
    counts,
    features,
    fits,
    opinion,
    predictors,
    replicates,
)
from sketchlearn.models.verdict.verdict import Check, Quality, Verdict
from sketchlearn.summaries.thinning import THINNED_LIMIT

# A check, the kind of fit that it is made of, and its limit. A check gives None where it does not
# apply, and its docstring says what it measures. A new one needs only a line here.
CHECKS: list[tuple[Callable[[Any, float], Check | None], type[fits.Fit], float]] = [
    (replicates.regret, fits.ClustersFit, 0.15),
    (predictors.missing_target, fits.ConditionalFit, 0.02),
    (replicates.disagreement, fits.KMeansFit, 0.1),
    (replicates.unconfirmed_disagreement, fits.KMeansFit, 0.04),
    (replicates.disagreement, fits.MixtureFit, 0.12),
    (replicates.disagreement, fits.PredictorFit, 0.1),
    (replicates.disagreement, fits.ClassMixturesFit, 0.1),
    (replicates.moved_by_noise, fits.MomentsFit, 0.1),
    (opinion.of_centres, fits.KMeansFit, 0.1),
    (opinion.of_mixture, fits.MixtureFit, 0.2),
    (features.count_noise, fits.Fit, 0.1),
    (features.thinned, fits.Fit, THINNED_LIMIT),
    (features.rebuilt, fits.Fit, 0.25),
    (features.blind, fits.ClustersFit, 0.15),
    (features.unseen_directions, fits.KMeansFit, 0.15),
    (features.unseen_shapes, fits.MixtureFit, 0.2),
    (features.assumed_columns, fits.Fit, 0.5),
    (features.lost_shapes, fits.Fit, 0.15),
    (features.overloaded, fits.ClassMixturesFit, 1.0),
    (features.low_rank_misfit, fits.LowRankFit, 0.05),
    (features.network_misfit, fits.NetworkFit, 0.25),
    (counts.pair_noise, fits.Fit, 0.15),
    # This is generous because the exact moments restore most of those columns' correlations.
    (counts.crowded, fits.KMeansFit, 1 / 3),
    (counts.crowded, fits.PredictorFit, 0.05),
    (counts.crowded, fits.RowsFit, 0.0),
    (counts.missed_spread, fits.MixtureFit, 0.25),
    (counts.column_error, fits.RowsFit, 0.15),
    (counts.pair_error, fits.RowsFit, 0.05),
    (counts.correlation_error, fits.RowsFit, 0.1),
    (cells.too_few, fits.KMeansFit, 1 / 3),
    (cells.too_few_for_shapes, fits.CellMixtureFit, 1.0),
    (cells.blur, fits.KMeansFit, 0.1),
    (predictors.misplaced, fits.ClassifierFit, 0.05),
    (predictors.unexplained, fits.PredictorFit, 1 - predictors.NOTHING),
    (predictors.behind_linear, fits.ConditionalFit, 0.1),
    (predictors.impossible_r2, fits.InexactLinearFit, 1.05),
    (predictors.unseparated, fits.InexactLinearFit, 0.02),
]


def judge(*fitted: fits.Fit, quality: Quality | None = None) -> Verdict:
    """The verdict on a model, from the fit of each of its parts."""
    checks, figures = [], dict[str, Any]()
    for fit in fitted:
        checks += [check(fit, limit) for check, kind, limit in CHECKS if isinstance(fit, kind)]
        if fit.density:  # these keys are in the evidence of every model of a density
            figures |= {"load": fit.load, "blind": 0.0, "misfit": 0.0}
        figures |= {"source": fit.source.name} if fit.source else {}
        figures |= {"explained": fit.explained} if isinstance(fit, fits.PredictorFit) else {}
        figures |= fit.figures
    return Verdict.of(filter(None, checks), figures | (quality.evidence() if quality else {}))
