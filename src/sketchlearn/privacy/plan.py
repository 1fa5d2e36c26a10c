"""A private pass: sum clipped rows as integers, and release them only with their noise."""

import itertools
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.features.fourier_kernel import LEVELS, FourierKernel
from sketchlearn.privacy import mechanism
from sketchlearn.privacy.budget import Privacy, Spend
from sketchlearn.privacy.histograms import HistogramEstimates
from sketchlearn.privacy.mechanism import Mechanism
from sketchlearn.privacy.release import NoisyTables, Release, lengths
from sketchlearn.privacy.sketch import PrivateSketch
from sketchlearn.sketching.domains import Domains, buckets_of
from sketchlearn.sketching.plan import Plan
from sketchlearn.sketching.planning.noisy_bins import bucket_runs, choose_binning
from sketchlearn.summaries.counts import Counts
from sketchlearn.summaries.encoder import Encoder
from sketchlearn.summaries.pairs import Binning
from sketchlearn.summaries.protocol import Summaries
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.schema import Schema


class IntegerSummariser:
    """The four sums of some rows, end to end. They are integers, so they add exactly."""

    def __init__(self, encoder: Encoder | None) -> None:
        self.encoder = encoder
        if encoder:
            features = encoder.features
            self._kernel = FourierKernel(features.projection.matrix, features.octaves, whole=True)

    def summarise(self, batch: Batch) -> Array:
        """Exact for up to 2³⁰ rows, since every partial sum is an integer below 2⁵³."""
        if self.encoder is None:
            return np.array([len(batch) * LEVELS], np.int64)
        scores = np.clip((batch.numbers - self.encoder.centre) / self.encoder.scale, -1, 1)
        scores[np.isnan(scores)] = 0  # a missing cell stands midway between its bounds
        levels, waves = np.rint(scores * LEVELS), self._kernel(scores)
        products = (levels.T @ levels)[np.triu_indices(scores.shape[1])]
        sums = np.r_[len(batch) * LEVELS, levels.sum(axis=0), products, waves.real, waves.imag]
        return sums.astype(np.int64)


@dataclass(frozen=True, eq=False)
class TableCounter:
    """The exact histogram of each column, and then the table of each pair's runs, end to end."""

    schema: Schema
    domains: Domains
    runs: Mapping[str, Array]

    @cached_property
    def shapes(self) -> dict[tuple[str, ...], tuple[int, ...]]:
        """Of each histogram and table, by its columns."""
        shapes: dict[tuple[str, ...], tuple[int, ...]] = {
            (name,): (self.domains[name].size,) for name in self.schema.names
        }
        for pair in itertools.combinations(self.runs, 2):
            shapes[pair] = tuple(int(self.runs[name][-1]) + 1 for name in pair)
        return shapes

    @cached_property
    def _ends(self) -> Array:
        return np.cumsum([np.prod(shape) for shape in self.shapes.values()])

    @property
    def size(self) -> int:
        return int(self._ends[-1])

    def split(self, counts: Array) -> dict[tuple[str, ...], Array]:
        """A view of each histogram and table."""
        pieces = zip(self.shapes.items(), np.split(counts, self._ends[:-1]), strict=True)
        return {names: piece.reshape(shape) for (names, shape), piece in pieces}

    def summarise(self, batch: Batch) -> Array:
        buckets, counts = (
            buckets_of(batch, self.schema, self.domains),
            np.empty(self.size, np.int64),
        )
        runs = {name: own[buckets[name]] for name, own in self.runs.items()}
        for names, out in self.split(counts).items():
            own = runs[names[0]] * out.shape[1] + runs[names[1]] if names[1:] else buckets[names[0]]
            out[:] = np.bincount(own, minlength=out.size).reshape(out.shape)
        return counts


@dataclass(frozen=True)
class PrivatePlan:
    """A plan from public bounds, the public list of groups, the budget and its unit."""

    public: Plan
    by: str | None
    groups: tuple[str, ...]
    epsilon: float
    delta: float
    unit: str | None = None
    max_rows: int = 1

    def __post_init__(self) -> None:
        if self.public.domains is None:
            raise InputError(
                "a private sketch needs a plan from public bounds, as one drawn from data "
                "would reveal that data; pass --bounds FILE"
            )
        width = len(self.public.schema)
        limits.check_count(width, "the number of private columns", limits.PRIVATE_COLUMNS)
        self.check_groups(len(self.groups), self.by)
        limits.check_bytes(
            8 * self.counter.size * len(self.groups), "the sketch", "use fewer groups"
        )

    @cached_property
    def released(self) -> Plan:
        """The plan of the private sketch."""
        return Plan(self.public.schema, domains=self.public.domains).with_parts(
            encoder=self.public.encoder
        )

    @cached_property
    def counter(self) -> TableCounter:
        schema, domains = self.public.schema, self.public.domains or {}
        return TableCounter(schema, domains, bucket_runs(schema, domains, len(self.groups)))

    @property
    def queries(self) -> dict[str, mechanism.Query]:
        pairs = len(self.counter.shapes) - len(self.public.schema)
        return mechanism.queries(self.public, pairs, self.delta)

    def check_groups(self, count: int, by: str | None, periods: float = 1) -> None:
        self.released.check_groups(count, by, periods)

    def summarisers(self, device: str = "cpu") -> dict[str, IntegerSummariser | TableCounter]:
        return {"integers": IntegerSummariser(self.public.encoder), "tables": self.counter}

    def release(self, summaries: Mapping[str, Summaries]) -> PrivateSketch:
        """Add the noise. Every public group is released, whether it had rows or not.

        A row is in one group only, so all the groups together have the sensitivity of one.
        """
        made = mechanism.mechanisms(self.queries, self.max_rows, self.epsilon, self.delta)
        return self.measured(summaries, made)

    def measured(
        self, summaries: Mapping[str, Summaries], made: Mapping[str, Mechanism]
    ) -> PrivateSketch:
        """The sketch that these mechanisms, one for each of the `queries`, make of the sums."""
        sizes, count = lengths(self.public.encoder), len(self.groups)
        sums, counts = (
            [
                summaries[g][name] if g in summaries else np.zeros(size, np.int64)
                for g in self.groups
            ]
            for name, size in (("integers", sum(sizes)), ("tables", self.counter.size))
        )
        noisy, variances = [], np.ones((count, len(sizes)))
        for k, block in enumerate(np.split(np.array(sums), np.cumsum(sizes)[:-1], axis=1)):
            if block.size:
                own, unit = made[mechanism.SUMS[k]], mechanism.UNITS[k]
                noisy.append(_measured(own, block) / unit)
                variances[:, k] = own.variance / unit**2
        spend = Spend(secrets.token_hex(16), self.epsilon, self.delta)
        privacy = Privacy(self.epsilon, self.delta, (spend,), self.unit, self.max_rows)
        counted = float(sum(noisy[0][:, 0])), float(variances[:, 0].sum())
        tables = self._tables([self.counter.split(own) for own in counts], made, counted)
        release = Release(privacy, self.groups, np.hstack(noisy), variances, (tables,))
        return PrivateSketch(self.released, self.by, release)

    def _tables(
        self,
        exact: list[dict[tuple[str, ...], Array]],
        made: Mapping[str, Mechanism],
        counted: tuple[float, float],
    ) -> NoisyTables:
        """First the histograms. What they show, and nothing else, decides the pair tables' bins."""
        schema, domains, runs = self.counter.schema, self.counter.domains, self.counter.runs
        variances = {name: made[f"histogram {name}"].variance for name in schema.names}
        histograms = {
            name: _measured(made[f"histogram {name}"], np.array([own[name,] for own in exact]))
            for name in schema.names
        }
        count, laplace = len(self.groups), not self.delta
        binning, pairs, variance = None, np.empty((count, 0)), 1.0
        if runs:
            variance = made["pairs"].variance if "pairs" in made else min(variances.values())
            pooled = {
                name: Counts.of(histograms[name].sum(axis=0), count * variances[name], laplace)
                for name in runs
            }
            together = HistogramEstimates(pooled, domains, *counted).counts
            rough = {name: own / count for name, own in together.items()}
            binning = choose_binning(schema, domains, runs, rough, variance**0.5)
        if binning and "pairs" in made:
            binned = [np.concatenate(list(self._binned(own, binning))) for own in exact]
            pairs = _measured(made["pairs"], np.array(binned))
        return NoisyTables(
            domains, self.groups, histograms, variances, binning, pairs, variance, laplace
        )

    def _binned(self, exact: Mapping[tuple[str, ...], Array], binning: Binning) -> Iterator[Array]:
        """Each run goes to one bin, so a row still adds 1 to one entry of each table."""
        bins, sizes = {}, dict(zip(binning.columns, binning.sizes.tolist(), strict=True))
        for name, runs in self.counter.runs.items():
            bins[name] = np.empty(runs[-1] + 1, int)
            bins[name][runs] = binning[name](self.counter.domains[name].examples)
        for a, b in itertools.combinations(binning.columns, 2):
            table = exact[a, b] if (a, b) in exact else exact[b, a].T
            entries = (bins[a][:, None] * sizes[b] + bins[b]).ravel()
            yield np.bincount(entries, table.ravel(), sizes[a] * sizes[b]).astype(np.int64)


def _measured(noise: Mechanism, exact: Array) -> Array:
    return np.array(noise.measure(exact.ravel().tolist()), np.float64).reshape(exact.shape)
