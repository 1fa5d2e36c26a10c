"""All that a private sketch holds. Its file is written from these fields and the plan alone."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sketchlearn.base.archive import Arrays, names, prefixed, require, shaped, under
from sketchlearn.base.arrays import Array
from sketchlearn.privacy.budget import Privacy, Spend
from sketchlearn.privacy.histograms import HistogramEstimates
from sketchlearn.sketching.domains import Domains
from sketchlearn.sketching.plan import Plan
from sketchlearn.summaries.counts import Counts
from sketchlearn.summaries.encoder import Encoder
from sketchlearn.summaries.moments import symmetric
from sketchlearn.summaries.pairs import Binning


def lengths(encoder: Encoder | None) -> list[int]:
    """Of the four sums: of 1, z, the upper triangle of zzᵀ, and each feature's two parts."""
    width, size = (len(encoder.columns), encoder.features.size) if encoder else (0, 0)
    return [1, width, width * (width + 1) // 2, 2 * size]


def as_one_measure(measures: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """Independent measures of one quantity, each with its variance."""
    values, variances = np.transpose(measures)
    return float(np.average(values, weights=1 / variances)), float(1 / np.sum(1 / variances))


@dataclass(frozen=True, eq=False)
class NoisyTables:
    """The histograms and pair tables of one run, a row for each group, with their noise."""

    domains: Domains
    groups: tuple[str, ...]
    histograms: Mapping[str, Array]
    variances: Mapping[str, float]  # of one bucket of each histogram
    binning: Binning | None
    pairs: Array
    pair_variance: float
    laplace: bool  # or else Gaussian

    def pooled(self, groups: Iterable[str]) -> "NoisyTables | None":
        """Some groups as one; None if the run had none of them."""
        if not (places := [self.groups.index(name) for name in groups if name in self.groups]):
            return None
        return self._whole if len(places) == len(self.groups) else self._summed(places)

    @cached_property
    def _whole(self) -> "NoisyTables":
        """Made once, so that the many sums that a run is part of share its `estimated` counts."""
        return self._summed(list(range(len(self.groups))))

    def _summed(self, places: list[int]) -> "NoisyTables":
        return replace(
            self,
            groups=("",),
            histograms={n: own[places].sum(axis=0)[None] for n, own in self.histograms.items()},
            variances={name: len(places) * own for name, own in self.variances.items()},
            pairs=self.pairs[places].sum(axis=0)[None],
            pair_variance=len(places) * self.pair_variance,
        )

    def histogram(self, name: str) -> Counts:
        """Of a run whose groups are pooled, as are the next two."""
        return Counts.of(self.histograms[name][0], self.variances[name], self.laplace)

    @cached_property
    def rows(self) -> tuple[float, float]:
        """The number of rows, and its variance. The total of each table is a measure of it."""
        totals = [(own.sum(), own.size * self.variances[n]) for n, own in self.histograms.items()]
        if self.binning and self.pairs.size:
            starts = np.array(list(self.binning.starts.values())) - self.binning.sizes.sum()
            variances = np.diff(starts, append=self.pairs.size) * self.pair_variance
            totals += zip(np.add.reduceat(self.pairs[0], starts), variances, strict=True)
        return as_one_measure(totals)

    @cached_property
    def estimated(self) -> Mapping[str, Array]:
        """Each column's counts by bucket, from this run's histograms alone."""
        noisy = {name: self.histogram(name) for name in self.histograms}
        return HistogramEstimates(noisy, self.domains, *self.rows).counts

    def jittered(self, amount: float, rng: np.random.Generator) -> "NoisyTables":
        def moved(counts: Array, variance: float) -> Array:
            return counts + amount * rng.normal(0, variance**0.5, counts.shape)

        histograms = {n: moved(own, self.variances[n]) for n, own in self.histograms.items()}
        return replace(self, histograms=histograms, pairs=moved(self.pairs, self.pair_variance))

    def fields(self) -> dict[str, Any]:
        return {
            "groups": self.groups,
            "variances": dict(self.variances),
            "binning": self.binning and self.binning.fields(),
            "pair_variance": self.pair_variance,
            "laplace": self.laplace,
        }

    def arrays(self) -> dict[str, Array]:
        histograms = np.hstack([self.histograms[name] for name in self.variances])
        return {"histograms": histograms, "pairs": self.pairs}

    @classmethod
    def restore(cls, plan: Plan, fields: Any, arrays: Arrays) -> "NoisyTables":
        """The variances list the columns in the run's own order."""
        groups, variances = names(fields["groups"]), dict(fields["variances"])
        assert plan.domains is not None and set(variances) == set(plan.schema.names)
        ends = np.cumsum([plan.domains[name].size for name in variances])
        counts = np.split(shaped(arrays["histograms"], len(groups), ends[-1]), ends[:-1], axis=1)
        binning, entries = None, 0
        if fields["binning"] is not None:
            binning = Binning.from_file(plan.schema.select(variances), fields["binning"], {})
            entries = binning.entries - binning.sizes.sum()
        require((shaped([*variances.values(), fields["pair_variance"]], None) > 0).all())
        return cls(
            plan.domains,
            groups,
            dict(zip(variances, counts, strict=True)),
            variances,
            binning,
            shaped(arrays["pairs"], len(groups), entries),
            fields["pair_variance"],
            bool(fields["laplace"]),
        )


@dataclass(frozen=True, eq=False)
class Release:
    """For each group, the four noisy sums end to end, and the variance of the noise in each.

    Runs choose their own bins, so their `tables` are kept side by side. A run in format 1 has none.
    """

    privacy: Privacy
    groups: tuple[str, ...]
    sums: Array
    variances: Array
    tables: Sequence[NoisyTables] = ()

    def __post_init__(self) -> None:
        self.sums.flags.writeable = self.variances.flags.writeable = False

    def merge(self, other: "Release", disjoint: bool) -> "Release":
        groups = sorted({*self.groups, *other.groups})
        sums, variances = np.zeros((len(groups), self.sums.shape[1])), np.zeros((len(groups), 4))
        for side in (self, other):
            places = [groups.index(name) for name in side.groups]
            sums[places] += side.sums
            variances[places] += side.variances
        privacy = self.privacy.merge(other.privacy, disjoint)
        return Release(privacy, tuple(groups), sums, variances, (*self.tables, *other.tables))

    @property
    def is_tabulated(self) -> bool:
        """Whether the tables cover all the rows."""
        return len(self.tables) == len(self.privacy.releases)

    def pooled(self, groups: Sequence[str]) -> "Release":
        """Some groups as one. A run that had none of them stays, as tables of nothing."""
        places = [self.groups.index(name) for name in groups]
        sums, variances = (array[places].sum(axis=0)[None] for array in (self.sums, self.variances))
        tables = tuple(own.pooled(groups) or emptied(own, ("",)) for own in self.tables)
        return Release(self.privacy, ("",), sums, variances, tables)

    def part(self, name: str, groups: Mapping[str, str]) -> "Release":
        """Of one run's release: a part such as a period, given its groups' names in the whole."""
        places, (tables,) = [self.groups.index(own) for own in groups.values()], self.tables
        histograms = {column: own[places] for column, own in tables.histograms.items()}
        tables = replace(
            tables, groups=(*groups,), histograms=histograms, pairs=tables.pairs[places]
        )
        sums, variances = self.sums[places], self.variances[places]
        return Release(self.privacy.of_part(name), (*groups,), sums, variances, (tables,))

    def reordered(self, order: Array) -> "Release":
        """With the numbers at these places, in this order. The tables go by name."""
        width, upper = len(order), np.triu_indices(len(order))
        products = symmetric(np.arange(len(upper[0])), width)[np.ix_(order, order)][upper]
        moments = np.r_[0, 1 + order, 1 + width + products.astype(int)]
        return replace(self, sums=np.c_[self.sums[:, moments], self.sums[:, len(moments) :]])

    def fields(self) -> dict[str, Any]:
        tables = [own.fields() for own in self.tables]
        return {"privacy": asdict(self.privacy), "groups": self.groups, "tables": tables}

    def arrays(self) -> dict[str, Array]:
        arrays = {"noisy_sums": self.sums, "noise_variances": self.variances}
        for place, own in enumerate(self.tables):
            arrays |= prefixed(f"tables.{place}", own.arrays())
        return arrays

    @classmethod
    def restore(cls, plan: Plan, header: Any, arrays: Arrays) -> "Release":
        groups, budget = names(header["groups"]), header["privacy"]
        spends = tuple(
            Spend(str(spend["name"]), float(spend["epsilon"]), float(spend["delta"]))
            for spend in budget["releases"]
        )
        unit, max_rows = budget.get("unit"), int(budget.get("max_rows", 1))
        privacy = Privacy(float(budget["epsilon"]), float(budget["delta"]), spends, unit, max_rows)
        sums = shaped(arrays["noisy_sums"], len(groups), sum(lengths(plan.encoder)))
        variances = shaped(arrays["noise_variances"], len(groups), 4)
        require(spends and 0 < privacy.epsilon < np.inf and 0 <= privacy.delta <= 1)
        require((variances > 0).all() and isinstance(unit, str | None) and plan.domains)
        tables = tuple(
            NoisyTables.restore(plan, fields, under(f"tables.{place}", arrays))
            for place, fields in enumerate(header.get("tables", ()))
        )
        return cls(privacy, groups, sums, variances, tables)


def emptied(tables: NoisyTables, groups: tuple[str, ...]) -> NoisyTables:
    """Zeros for these groups, which are known all but exactly."""
    return replace(
        tables,
        groups=groups,
        histograms={name: 0 * own[: len(groups)] for name, own in tables.histograms.items()},
        variances=dict.fromkeys(tables.variances, 1e-6),
        pairs=0 * tables.pairs[: len(groups)],
        pair_variance=1e-6,
    )
