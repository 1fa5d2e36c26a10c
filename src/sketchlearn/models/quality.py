"""What to expect of a classifier or a regression, and whether its sketch supports it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from sketchlearn.base.errors import listing
from sketchlearn.models.verdict import Verdict

# The next three are shares of the target's variance in a regression, or of a classifier's log-loss.
NOTHING = 0.01  # a model that explains less explains nothing
DISAGREEMENT_LIMIT = 0.1  # the most that a good model loses on a second decoding
DRIFT_LIMIT = 0.05  # the most that it may lose in columns that have outgrown their bins
MISFIT_LIMIT = 0.05  # of the rows, that a model may put in other cells than the exact tables do

UNSEEN_BY_PAIRS = (
    "the pair tables cannot show an effect that takes two or more inputs together, one that is "
    "finer than a bin, or one of a column that was left out"
)
UNSEEN_BY_FEATURES = (
    "the sketch cannot show detail that is finer than its frequencies, or the effect of a column "
    "that was left out"
)
UNSEEN_BY_MOMENTS = (
    "a linear model cannot show a curve, a category, or an effect of several columns together; "
    "try the additive or the mixture kind"
)


@dataclass(frozen=True)
class Quality:
    measure: str
    expected: float
    baseline: float
    baseline_name: str

    @classmethod
    def of_regression(cls, expected: float, linear: float) -> "Quality":
        return cls("R²", float(expected), float(linear), "a linear model of the numbers")


def assessed(
    verdict: Verdict, quality: Quality, explained: float, unseen: str, faults: Sequence[str] = ()
) -> Verdict:
    """Add the expected quality, and any further faults, to a verdict.

    A sketch cannot tell a target that is noise from one whose causes it cannot see. So a model
    that explains nothing is poor, unless it is exactly the one that the rows would have given.
    """
    remarks, reasons = [], [*verdict.reasons, *faults]
    if explained < NOTHING:
        nothing = "the model explains next to nothing"
        remarks = [f"{text[0].upper()}{text[1:]}." for text in (nothing, unseen)]
        if not verdict.evidence.get("exact"):
            reasons.append(f"{nothing}, and the sketch cannot tell whether another would do better")
    evidence = {"quality": asdict(quality), "explained": float(explained), "remarks": remarks}
    return Verdict(tuple(reasons), verdict.evidence | evidence)


def judge_decodings(disagreement: float, misfit: float = 0.0) -> Verdict:
    """From what a model loses on a second decoding, and how far it is from the exact tables."""
    reasons = []
    if disagreement > DISAGREEMENT_LIMIT:
        reasons.append(
            f"two decodings of the sketch disagree by {disagreement:.1%} "
            f"(limit {DISAGREEMENT_LIMIT:.0%}); fewer columns would need less detail"
        )
    if misfit > MISFIT_LIMIT:
        reasons.append(
            f"the model misplaces {misfit:.1%} of the rows in the sketch's exact tables (limit "
            f"{MISFIT_LIMIT:.0%}); fewer columns or classes would need less detail"
        )
    evidence = {
        "disagreement": max(float(disagreement), 0),
        "limit": DISAGREEMENT_LIMIT,
        "misfit": misfit,
    }
    return Verdict(tuple(reasons), evidence)


def drift_faults(drifted: Sequence[str], stake: float) -> list[str]:
    """`stake` is the share of the variance or the log-loss that the drift may have cost."""
    fault = (
        f"the rows have drifted past the first sketch's bins in {listing(drifted)}, whose effects "
        "are lost; sketch the rows again without --like"
    )
    return [fault] if drifted and stake > DRIFT_LIMIT else []
