"""A verdict: the checks that a model passed or failed, and what to expect of it."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sketchlearn.base.archive import require
from sketchlearn.base.arrays import Array

MOST_POOR = 0.25  # of the rows, in groups with a poor verdict, for the whole to be good


@dataclass(frozen=True)
class Check:
    """One measure of a model, which fails if it is over its limit."""

    name: str  # its key in the evidence
    value: float
    limit: float
    reason: str  # what a failure means
    remedy: str = ""  # what would help; checks that share one say it once

    @property
    def passed(self) -> bool:
        return not self.value > self.limit  # so a NaN passes


@dataclass(frozen=True)
class Quality:
    """What to expect of a model on the rows. A good verdict does not make it useful."""

    measure: str
    expected: float
    baseline: float
    baseline_name: str
    remarks: Sequence[str] = ()

    def evidence(self) -> dict[str, Any]:
        quality = {
            "measure": self.measure,
            "expected": float(self.expected),
            "baseline": float(self.baseline),
            "baseline_name": self.baseline_name,
        }
        return {"quality": quality, "remarks": list(self.remarks)}


@dataclass(frozen=True)
class Verdict:
    """Good, unless there are `reasons`. A file keeps those and the `evidence`, not the checks."""

    reasons: tuple[str, ...] = ()
    evidence: dict[str, Any] = field(default_factory=dict)
    checks: tuple[Check, ...] = ()

    @classmethod
    def of(cls, checks: Iterable[Check], figures: dict[str, Any]) -> "Verdict":
        """Of several checks with one name, that which comes nearest to failing counts."""
        worst: dict[str, Check] = {}
        for check in checks:
            rivals = worst.get(check.name, check), check
            worst[check.name] = max(rivals, key=lambda c: (not c.passed, c.value / (c.limit or 1)))
        failed = [check for check in worst.values() if not check.passed]
        remedies = dict.fromkeys(check.remedy for check in failed if check.remedy)
        evidence = {name: max(float(check.value), 0.0) for name, check in worst.items()}
        if leading := worst.get("disagreement") or worst.get("misfit"):
            evidence["limit"] = leading.limit
        reasons = (*(check.reason for check in failed), *remedies)
        return cls(reasons, figures | evidence, tuple(worst.values()))

    @classmethod
    def from_fields(cls, fields: Any) -> "Verdict":
        require(fields["verdict"] in ("good", "poor"))
        return cls(tuple(fields.get("reasons", ())), fields.get("evidence", {}))

    @property
    def good(self) -> bool:
        return not self.reasons

    @property
    def word(self) -> str:
        return "good" if self.good else "poor"

    def fields(self) -> dict[str, Any]:
        return {"verdict": self.word, "reasons": list(self.reasons), "evidence": self.evidence}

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
            bound = self.evidence.get("cost_bound")
            most = "" if bound is None else f"; the cost is at most {bound:.4g}"
            return f"good (from {self.evidence['cells']:,} cells{most})"
        return "good (exact, from the moments)" if self.evidence.get("exact") else "good"


def warn_if_poor(verdict: Verdict) -> None:
    if not verdict.good:
        from sklearn.exceptions import ConvergenceWarning

        warnings.warn(f"the verdict is {verdict}", ConvergenceWarning, stacklevel=3)


def overall(verdicts: Sequence[Verdict], shares: Array) -> Verdict:
    """The verdict on several groups: poor if poor ones hold too many of the rows."""
    order = np.argsort(-shares, kind="stable")
    poor = [index for index in order if not verdicts[index].good]
    if shares[poor].sum() > MOST_POOR:
        return verdicts[poor[0]]
    return next(verdicts[index] for index in order if verdicts[index].good)
