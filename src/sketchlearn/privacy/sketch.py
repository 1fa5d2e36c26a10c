"""The private sketch: noisy sums, and the estimates that follow from them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, reduce

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.base.files import PathLike
from sketchlearn.privacy.budget import Privacy
from sketchlearn.privacy.estimates import Estimates
from sketchlearn.privacy.histograms import clearly_missing
from sketchlearn.privacy.moments import NoisyMoments, estimate_moments
from sketchlearn.privacy.profile import column_profile
from sketchlearn.privacy.release import Release, lengths
from sketchlearn.sketching.column_profiles import ColumnProfile, ContinuousProfile, Errors
from sketchlearn.sketching.file import write_sketch
from sketchlearn.sketching.pair_counts import PairCounts
from sketchlearn.sketching.plain import continuous_profile
from sketchlearn.sketching.plan import Plan
from sketchlearn.sketching.profile import Profile
from sketchlearn.sketching.reading import Conventions
from sketchlearn.sketching.reordering import places
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.counts import Counts
from sketchlearn.summaries.fourier import Part
from sketchlearn.summaries.row_count import RowCount

SUSPECT_MISSING = 0.3  # of a column's cells, from which its entry in the bounds may be at fault
NOISE_DEVIATIONS = 6  # which even Laplace noise passes only once in 10,000 releases


@dataclass(frozen=True, eq=False, repr=False)
class PrivateSketch(Sketch):
    """A differentially private sketch. Everything that it shows is computed from its `release`."""

    release: Release
    options: Conventions = field(default_factory=Conventions)  # as given, never from the rows

    @property
    def conventions(self) -> Conventions:
        return self.options

    @property
    def privacy(self) -> Privacy:
        return self.release.privacy

    @property
    def privacy_statement(self) -> str:
        return f"This sketch is {self.privacy}."

    @cached_property
    def estimates(self) -> Estimates:
        """Of all the groups together."""
        pooled = self.release.pooled(self.release.groups)
        return Estimates(self.plan.schema, self.plan.domains or {}, pooled)

    @cached_property
    def count(self) -> RowCount:
        rows = max(self.estimates.rows[0], 1.0)
        return RowCount(round(rows), rows, rows)

    @property
    def rows_variance(self) -> float:
        return self.estimates.rows[1]

    @property
    def count_noise(self) -> float:
        return float(self.release.variances[:, 0].mean())

    @cached_property
    def group_rows(self) -> Mapping[str, int]:
        if len(self.release.groups) == 1:
            return {self.release.groups[0]: self.n_rows}
        return {name: self._group(name).n_rows for name in self.release.groups}

    @cached_property
    def _tabulated(self) -> dict[str, ColumnProfile]:
        """What the histograms say of each column."""
        names = self.plan.schema.names if self.release.is_tabulated else ()
        return {name: column_profile(self.estimates, name, self.count) for name in names}

    @cached_property
    def _moments(self) -> NoisyMoments:
        found = map(self._tabulated.get, self.columns)
        columns = [column for column in found if isinstance(column, ContinuousProfile)]
        return estimate_moments(self.encoder, self.estimates, self.count, columns)

    @property
    def parts(self) -> tuple[Part, ...]:
        return (self._moments.part,) if self.columns else ()

    @cached_property
    def profile(self) -> Profile:
        columns = self._tabulated | {n: self._number(k, n) for k, n in enumerate(self.columns)}
        pairs = self.estimates.pairs
        return Profile(columns, pairs, pair_noise=self.estimates.pair_noise if pairs else 0.0)

    def _number(self, index: int, name: str) -> ContinuousProfile:
        """A number's mean and deviation draw on the noisy sums as well."""
        moments = self._moments
        summed = continuous_profile(self.plan.schema[name], moments.part.moments, index, None)
        own = self._tabulated.get(name, summed)
        assert isinstance(own, ContinuousProfile)
        errors = replace(
            own.errors or Errors(self.estimates.histograms[name].deviation),
            mean=float(moments.mean_errors[index]),
            deviation=float(moments.deviation_errors[index]),
        )
        if np.isnan(own.mean):
            return own
        return replace(own, mean=summed.mean, deviation=summed.deviation, errors=errors)

    def bucket_counts(self, name: str) -> tuple[Counts, Array]:
        return self.estimates.histograms[name], self.estimates.counts[name]

    @property
    def pair_counts(self) -> PairCounts | None:
        return self.estimates.noisy_pairs

    @property
    def mostly_missing(self) -> dict[str, float]:
        """The share of missing, unreadable and unlisted cells, in each column where it is large."""
        shares = {n: clearly_missing(h) / self.weight for n, h in self.estimates.histograms.items()}
        return {name: min(share, 1.0) for name, share in shares.items() if share > SUSPECT_MISSING}

    def _group(self, name: str) -> "PrivateSketch":
        rebuilt = self.rebuilt.of_part(1 / len(self.release.groups))
        return replace(self, by=None, release=self.release.pooled([name]), rebuilt=rebuilt)

    def _reordered(self, plan: Plan) -> "PrivateSketch":
        order = places(self.plan.schema.numbers, plan.schema.numbers)
        return replace(self, plan=plan, release=self.release.reordered(order))

    def merge(
        self, other: Sketch, *, allow_repeats: bool = False, disjoint: bool = False
    ) -> "PrivateSketch":
        other = self.matching(other, "merge")
        self.plan.check_groups(len({*self.release.groups, *other.release.groups}), self.by)
        release = self.release.merge(other.release, disjoint)
        options, rebuilt = self.options + other.options, self.rebuilt + other.rebuilt
        return replace(self, release=release, options=options, rebuilt=rebuilt)

    def pooled_with(self, others: Sequence["PrivateSketch"]) -> "PrivateSketch":
        return reduce(PrivateSketch.merge, others, self)

    def subtract(self, other: Sketch, *, partial: bool = False) -> "PrivateSketch":
        self.matching(other, "subtract")
        raise InputError("cannot subtract private sketches; merge the releases that you want")

    @property
    def is_noise(self) -> bool:
        """Whether the count of rows is no more than its noise could be."""
        rows, variance = self.estimates.rows
        return rows < NOISE_DEVIATIONS * variance**0.5

    def if_disjoint(self) -> "PrivateSketch":
        """The same sketch, with the guarantee that holds if no unit is in two of its releases."""
        return replace(self, release=replace(self.release, privacy=self.privacy.if_disjoint()))

    def jittered(self, amount: float, seed: int) -> "PrivateSketch":
        release = self.release
        deviations = np.repeat(np.sqrt(release.variances), lengths(self.encoder), axis=1)
        rng = np.random.default_rng(seed)
        sums = release.sums + amount * rng.normal(0, deviations)
        tables = tuple(own.jittered(amount, rng) for own in release.tables)
        return replace(self, release=replace(release, sums=sums, tables=tables))

    def save(self, path: PathLike) -> None:
        header = self.release.fields() | {"conventions": asdict(self.options)}
        write_sketch(self, path, header, self.release.arrays())
