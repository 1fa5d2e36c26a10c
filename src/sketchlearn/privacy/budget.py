"""Whom a private sketch protects, and what it has cost."""

from dataclasses import dataclass, replace

from sketchlearn.base.errors import InputError, counted


@dataclass(frozen=True)
class Spend:
    """One release. Its name is its run's, which is random, then perhaps "/" and a period."""

    name: str
    epsilon: float
    delta: float

    @property
    def run(self) -> str:
        return self.name.partition("/")[0]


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
        """Budgets add, unless no unit is on both sides. The parts of one run share its budget."""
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
        runs = {spend.run: spend for spend in releases}.values()
        by_run = sum(spend.epsilon for spend in runs), sum(spend.delta for spend in runs)
        epsilon, delta = min((epsilon, delta), by_run)
        return Privacy(epsilon, min(delta, 1.0), releases, self.unit, max_rows)

    def of_part(self, name: str) -> "Privacy":
        """For one period of a run. All of them together have the same guarantee."""
        spends = (replace(spend, name=f"{spend.name}/{name}") for spend in self.releases)
        return replace(self, releases=tuple(spends))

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
        if (runs := len({spend.run for spend in self.releases})) > 1:
            noun = "person" if self.unit else "row"
            shared = (
                f"no {noun} is in more than one"
                if self == self.if_disjoint()
                else f"a {noun} may be in several"
            )
            text += f", over {runs} releases where {shared}"
        elif self.releases[0].run != self.releases[0].name:
            text += ", together with all the other periods of its run"
        if self.unit:
            return f"{text}. A release uses at most {counted(self.max_rows, 'row')} of each person"
        return f"{text}. The unit is a row, not a person"
