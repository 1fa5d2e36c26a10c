"""Checks of classifiers and regressions, and what is said of one that explains nothing."""

from sketchlearn.models.verdict.fits import (
    ClassifierFit,
    ConditionalFit,
    InexactLinearFit,
    PredictorFit,
)
from sketchlearn.models.verdict.verdict import Check

NOTHING = 0.01  # of the variance or the log-loss; a model that explains less explains nothing
UNSEEN_BY_PAIRS = (
    "The pair tables cannot show an effect that takes two or more inputs together, one that is "
    "finer than a bin, or one of a column that was left out."
)
UNSEEN_BY_FEATURES = (
    "The sketch cannot show detail that is finer than its frequencies, or the effect of a column "
    "that was left out."
)
UNSEEN_BY_MOMENTS = (
    "A linear model cannot show a curve, or an effect of several columns together; try the "
    "additive or the trees kind."
)


def remarks_on(explained: float, unseen: str) -> list[str]:
    return ["The model explains next to nothing.", unseen] if explained < NOTHING else []


def unexplained(fit: PredictorFit, limit: float) -> Check:
    """A sketch cannot tell a target that is noise from one whose causes it cannot see."""
    reason = (
        "the model explains next to nothing, and the sketch cannot tell whether another would do "
        "better"
    )
    return Check("unexplained", 1 - fit.explained, limit, reason)


def misplaced(fit: ClassifierFit, limit: float) -> Check:
    reason = (
        f"the model misplaces {fit.misplaced:.1%} of the rows in the sketch's exact tables "
        f"(limit {limit:.0%})"
    )
    helps = "fewer columns or classes would need less detail"
    return Check("misfit", fit.misplaced, limit, reason, helps)


def behind_linear(fit: ConditionalFit, limit: float) -> Check:
    reason = (
        f"its expected R² of {fit.explained:.2f} is below the {fit.linear:.2f} of the exact linear "
        "model"
    )
    return Check("behind_linear", fit.linear - fit.explained, limit, reason)


def missing_target(fit: ConditionalFit, limit: float) -> Check:
    """The share of the rows that lack the target, which a density holds at its mean."""
    share = fit.subset.moments.missing_share[fit.subset.schema.numbers.index(fit.target)]
    reason = (
        f"{fit.target} is missing in {share:.1%} of the rows, which flattens a mixture regression"
    )
    helps = "use the additive or the linear kind, or a sketch made with --missing drop"
    return Check("missing_target", share, limit, reason, helps)


def unseparated(fit: InexactLinearFit, limit: float) -> Check:
    reason = f"the sketch cannot tell the rows that lack {fit.target} from the others well enough"
    return Check("unseparated", fit.doubt, limit, reason, "make the sketch with --missing drop")


def impossible_r2(fit: InexactLinearFit, limit: float) -> Check:
    """An R² over 1 shows that the inputs' covariance was misjudged."""
    reason = f"the rows that lack {fit.target} differ too much from the others"
    return Check("estimated_r2", fit.r2, limit, reason, "make the sketch with --missing drop")
