"""`sketchlearn.compare`: what differs between two sketches, beyond noise and enough to matter."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sketchlearn.base.arrays import Seed, generator
from sketchlearn.base.display import html_table
from sketchlearn.base.errors import InputError, counted
from sketchlearn.base.threads import serial_blas
from sketchlearn.drift.clusters import ClusterChange
from sketchlearn.drift.differences import Difference, differences, rebuilt_doubt
from sketchlearn.drift.findings import Finding, explained, schema_changes
from sketchlearn.sketching.column_profiles import ContinuousProfile
from sketchlearn.sketching.sketch import Sketch

THRESHOLD = 0.03  # a Hellinger distance: about that of a shift by a tenth of a deviation
LEVEL = 0.04  # the chance of a false alarm that all the tests together may have
# Each family of tests has a share of that chance.
SHARES = {"columns": 0.4, "missing": 0.05, "dependence": 0.2, "clusters": 0.1, "joint": 0.25}
MOST_NAMED = 5  # columns in the finding of a joint change
# Of the usual weight of a column in the frequencies, for that finding to name it.
LEAST_WEIGHT = 0.9
QUANTILES = 200  # evenly spaced, at which two distributions are compared


@dataclass(frozen=True)
class Move:
    """How one number differs, in units of its standard deviation."""

    column: str
    distance: float  # the root mean square distance between its two sets of quantiles
    mean_shift: float
    spread_shift: float


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`.

    Attributes
    ----------
    findings : list of Finding
        The most important first. It is empty if nothing changed.
    changed : bool
        Whether there are any.
    rows : tuple of int
        Of each sketch.
    p_value : float
        The chance, at most, that noise alone would give as clear a difference, of whatever size.
    threshold : float
        The size from which a difference was taken to matter.
    distance, noise : float
        The MMD between the numbers under the sketch's kernel, and what noise alone would make it.
    columns : list of Move
        The numbers whose distributions changed, the largest move first.
    clusters : list of ClusterChange
        The clusters that grew or shrank, the clearest first, if both sketches have cells.
    """

    findings: list[Finding]
    changed: bool
    rows: tuple[int, int]
    p_value: float
    threshold: float
    distance: float
    noise: float
    columns: list[Move]
    clusters: list[ClusterChange] = field(default_factory=list)

    @property
    def headline(self) -> str:
        rows = f"{counted(self.rows[0], 'row')} before, and {self.rows[1]:,} after"
        if self.changed:
            return f"Changed: {counted(len(self.findings), 'finding')} ({rows})"
        if self.p_value < LEVEL:
            return (
                f"No change that matters: some differences are beyond sampling noise, but all are "
                f"under the threshold of {self.threshold:g} ({rows})"
            )
        return f"No change beyond sampling noise ({rows})"

    def __str__(self) -> str:
        return "\n".join([self.headline, *(f"{f.size:5.2f}  {f.text}" for f in self.findings)])

    def __repr__(self) -> str:
        return f"<{self}>"

    def _repr_html_(self) -> str:
        rows = [[own.text, own.kind, f"{own.size:.2f}"] for own in self.findings]
        table = html_table(["finding", "kind", "size"], rows) if rows else ""
        return f"<p><b>{self.headline}</b></p>{table}"


def compare(
    first: Sketch, second: Sketch, *, threshold: float = THRESHOLD, random_state: Seed = 0
) -> Comparison:
    """Say what changed between two sketches.

    Parameters
    ----------
    first, second : Sketch
        The rows before and after. If their plans differ, one is converted to the other's, and only
        a large change in how columns go together can be told from the error of that.
    threshold : float
        The Hellinger distance, from 0 to 1, from which a change matters. With 0, everything beyond
        sampling noise is a finding.
    random_state
        Seeds the decoder, which is needed only when the features alone show a doubtful change.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import sketchlearn as sl
    >>> before = sl.sketch({"plan": ["free", "gold"] * 500})
    >>> after = sl.sketch({"plan": ["free", "gold", "trial", "trial"] * 250}, like=before)
    >>> print(sl.compare(before, after).findings[0])
    In plan, the new level trial has 50.0% of the rows
    """
    check_threshold(threshold)
    first.check_has_rows()
    second.check_has_rows()
    first, second = under_one_plan(first, second)
    with serial_blas():
        measured = differences(first, second)
        p_values = corrected(measured)
        changes = [
            d for d, p in zip(measured, p_values, strict=True) if p < LEVEL and d.size > threshold
        ]
        findings = [*schema_changes(first, second), *explained(first, second, changes)]
        distance = noise = 0.0
        if first.columns:
            from sketchlearn.drift.joint import JointTest, discrepancy

            distance, noise = discrepancy(first, second)
            test, share = JointTest(first, second, generator(random_state)), SHARES["joint"]
            least = threshold + rebuilt_doubt(first, second)  # rebuilt features are only rough
            if not findings and (joint := test.largest_change(least, share * LEVEL)):
                findings = [_joint(first, second, joint[0])]
                p_values = [*p_values, joint[1] / share]
    moved = [
        f.columns[0] for f in findings if f.kind == "distribution" and f.columns[0] in first.columns
    ]
    moves = sorted((_move(first, second, name) for name in moved), key=lambda move: -move.distance)
    rows = first.n_rows, second.n_rows
    clusters = [cluster for change in changes for cluster in change.clusters]
    return Comparison(
        findings,
        bool(findings),
        rows,
        min([1.0, *p_values]),
        threshold,
        distance,
        noise,
        moves,
        clusters,
    )


def under_one_plan(first: Sketch, second: Sketch) -> tuple[Sketch, Sketch]:
    """That of the first, unless only the second is private: it cannot take a plan from data."""
    second = first.in_my_order(second)
    if not first.plan.difference(second.plan):
        return first, second
    from sketchlearn.conversion.converting import under_plan_of

    if second.privacy and not first.privacy:
        return under_plan_of(first, second), second
    return first, under_plan_of(second, first)


def check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise InputError(f"the threshold must be from 0 to 1, not {threshold!r}")


def corrected(measured: Sequence[Difference]) -> list[float]:
    """The p-values after Bonferroni's correction. Each family has its share of the level."""
    families = [d.kind if d.kind in SHARES else "columns" for d in measured]
    tests = Counter(families)
    return [d.p_value * tests[f] / SHARES[f] for d, f in zip(measured, families, strict=True)]


def _joint(first: Sketch, second: Sketch, size: float) -> Finding:
    """Name the columns that weigh most in the frequencies whose features differ."""
    encoder = first.encoder
    omega = encoder.in_table_units(encoder.features.projection.matrix) * first.typical_spread
    column_shares = omega**2 / np.maximum(np.sum(omega**2, axis=1, keepdims=True), 1e-300)
    gaps = (np.abs(first.values - second.values) ** 4).reshape(-1, len(omega)).sum(axis=0)
    scores = gaps @ column_shares / gaps.sum() / np.maximum(column_shares.mean(axis=0), 1e-300)
    names = [
        first.columns[k] for k in np.argsort(-scores)[:MOST_NAMED] if scores[k] >= LEAST_WEIGHT
    ]
    text = (
        "The numbers lie differently in a way that only the Fourier features see, "
        f"most of all along {', '.join(names)}"
    )
    return Finding("joint", names, size, text)


def _move(first: Sketch, second: Sketch, name: str) -> Move:
    before, after = first.profile[name], second.profile[name]
    assert isinstance(before, ContinuousProfile) and isinstance(after, ContinuousProfile)
    shift, stretch = after.mean - before.mean, after.deviation - before.deviation
    spread = np.sqrt((before.deviation**2 + after.deviation**2) / 2 + shift**2 / 4) or 1.0
    square = shift**2 + stretch**2
    if before.histogram and after.histogram:
        shares = (np.arange(QUANTILES) + 0.5) / QUANTILES
        square = max(square, np.mean((after.quantiles(shares) - before.quantiles(shares)) ** 2))
    return Move(
        name, float(np.sqrt(square) / spread), float(shift / spread), float(stretch / spread)
    )
