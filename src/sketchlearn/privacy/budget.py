"""Whom a private sketch protects, and what it has cost."""

from dataclasses import dataclass, replace

from sketchlearn.base.errors import InputError, counted


@dataclass(frozen=True)
class Spend:
    """One release, under a random name."""

    name: str
    epsilon: float
    delta: float


@dataclass(frozen=True)
class Privacy:
    """The (ε, δ) guarantee for adding or removing one unit, in every release that may hold it.

    The unit is a row or, if `unit` names a column, all the rows that share a value of it. No
    release used more than `max_rows` of those.
    """

    epsilon: float
    delta: float
    releases: tuple[Spend, ...]
    unit: str | None = None
    max_rows: int = 1

    def merge(self, other: "Privacy", disjoint: bool) -> "Privacy":
        """Budgets add, unless no unit is on both sides."""
        if {spend.name for spend in self.releases} & {spend.name for spend in other.releases}:
            raise InputError(
                "cannot merge: both sketches hold the same release, which would count twice"
            )
        if (self.unit or "").casefold() != (other.unit or "").casefold():
            raise InputError(
                f"cannot merge: one sketch protects a {self._subject} and the other a "
                f"{other._subject}, so no one guarantee would hold; give both the same --unit"
            )
        combine = max if disjoint else sum
        epsilon, delta = combine([self.epsilon, other.epsilon]), combine([self.delta, other.delta])
        releases, max_rows = self.releases + other.releases, max(self.max_rows, other.max_rows)
        return Privacy(epsilon, min(delta, 1.0), releases, self.unit, max_rows)

    def if_disjoint(self) -> "Privacy":
        """The guarantee if no unit is in more than one release."""
        epsilon, delta = max(s.epsilon for s in self.releases), max(s.delta for s in self.releases)
        return replace(self, epsilon=epsilon, delta=delta)

    @property
    def _subject(self) -> str:
        return f"person (by {self.unit})" if self.unit else "row"

    def __str__(self) -> str:
        text = (
            f"private at ε = {self.epsilon:.6g}, δ = {self.delta:.6g} for any one {self._subject}"
        )
        if len(self.releases) > 1:
            noun = "person" if self.unit else "row"
            shared = (
                f"no {noun} is in more than one"
                if self == self.if_disjoint()
                else f"a {noun} may be in several"
            )
            text += f", over {len(self.releases)} releases where {shared}"
        if self.unit:
            return f"{text}. A release uses at most {counted(self.max_rows, 'row')} of each person"
        return f"{text}. The unit is a row, not a person"
