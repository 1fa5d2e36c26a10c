"""Whether a sketch supports a model, and what to expect of that model."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.sketching.sketch import Sketch

PAIR_NOISE_LIMIT = 0.15  # in total variation; past it, little but the strongest ties survives
NOISE_LIMIT = 0.1  # of the cost or the variance, for a private sketch
DRIFT_REMEDY = (
    "the rows have drifted from those that the plan was made for, so a larger --size would help "
    "little; sketch them again with a plan that suits them, without --like"
)
NOISE_REMEDY = (
    "the privacy noise is the likely cause, so a larger --size would help little: more rows, "
    "tighter bounds, a larger --epsilon, a --delta or a smaller model would"
)


@dataclass(frozen=True)
class Verdict:
    """Good, unless there are `reasons`."""

    reasons: tuple[str, ...] = ()
    evidence: dict[str, Any] = field(default_factory=dict)

    @property
    def good(self) -> bool:
        return not self.reasons

    @property
    def word(self) -> str:
        return "good" if self.good else "poor"

    def fields(self) -> dict[str, Any]:
        return {"verdict": self.word, "reasons": list(self.reasons), "evidence": self.evidence}

    def with_quality(
        self,
        measure: str,
        expected: float,
        baseline: float,
        baseline_name: str,
        remarks: Sequence[str] = (),
    ) -> "Verdict":
        """The same verdict, with what to expect of the model on the rows."""
        quality = {
            "measure": measure,
            "expected": float(expected),
            "baseline": float(baseline),
            "baseline_name": baseline_name,
        }
        remarks = [*self.evidence.get("remarks", ()), *remarks]
        return Verdict(self.reasons, self.evidence | {"quality": quality, "remarks": remarks})

    def lines(self) -> list[str]:
        """The expected quality beside its baseline, any remarks, and then the verdict itself."""
        lines = []
        if quality := self.evidence.get("quality"):
            lines.append(
                f"Expected {quality['measure']}: {quality['expected']:.3f}, against "
                f"{quality['baseline']:.3f} for {quality['baseline_name']}"
            )
        return [*lines, *self.evidence.get("remarks", ()), f"Verdict: {self}"]

    def __str__(self) -> str:
        if self.reasons:
            return f"poor: {'; '.join(self.reasons)}"
        if "disagreement" in self.evidence:
            gap, limit = self.evidence["disagreement"], self.evidence["limit"]
            return f"good (two decodings disagree by {gap:.1%}; the limit is {limit:.1%})"
        if "cells" in self.evidence:
            cells, bound = self.evidence["cells"], self.evidence["cost_bound"]
            return f"good (from {cells:,} cells; the cost is at most {bound:.4g})"
        return "good (exact, from the moments)" if self.evidence.get("exact") else "good"


def warn_if_poor(verdict: Verdict) -> None:
    if not verdict.good:
        from sklearn.exceptions import ConvergenceWarning

        warnings.warn(f"the verdict is {verdict}", ConvergenceWarning, stacklevel=3)


def judge_noise(disagreement: float) -> Verdict:
    """The verdict on a model from a private sketch's moments."""
    evidence = {"disagreement": max(float(disagreement), 0), "limit": NOISE_LIMIT}
    fault = f"noise moves the model by {disagreement:.1%} of the variance (limit {NOISE_LIMIT:.0%})"
    return Verdict((fault, NOISE_REMEDY) if disagreement > NOISE_LIMIT else (), evidence)


def overall(verdicts: Sequence[Verdict], shares: Array) -> Verdict:
    """The verdict on several groups: poor if poor ones hold over a quarter of the rows."""
    order = np.argsort(-shares, kind="stable")
    poor = [index for index in order if not verdicts[index].good]
    if shares[poor].sum() > 0.25:
        return verdicts[poor[0]]
    return next(verdicts[index] for index in order if verdicts[index].good)


def noise_reasons(sketch: Sketch) -> list[str]:
    """Why a model from a private sketch's pair tables is poor, if their noise makes it so."""
    if (noise := sketch.profile.pair_noise) <= PAIR_NOISE_LIMIT:
        return []
    return [
        f"privacy noise blurs the pair tables by {noise:.0%} (limit {PAIR_NOISE_LIMIT:.0%}); more "
        "rows, fewer columns, a larger ε or a δ would help"
    ]
