"""What draws the synthetic rows of a sketch. It is decoded once, and kept with the sketch."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from sketchlearn.base.errors import InputError, counted, need
from sketchlearn.decoding.choosing import choose_source
from sketchlearn.decoding.corrections import apportioned
from sketchlearn.decoding.density.density import COMPONENTS
from sketchlearn.decoding.joined import JoinedSource
from sketchlearn.decoding.source import Purpose, RowSource
from sketchlearn.decoding.subset import Subset
from sketchlearn.decoding.trees.source import has_trees
from sketchlearn.models.clustering.kmeans import fit_kmeans
from sketchlearn.models.verdict.fits import RowsFit
from sketchlearn.models.verdict.table import judge
from sketchlearn.models.verdict.verdict import Verdict, overall
from sketchlearn.sketching.lone import FEWEST_ROWS, LONE, SMALL
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.synthesis.conforming import Conformer
from sketchlearn.tables.batch import Batch, join
from sketchlearn.tables.schema import Schema

Model = Literal["density", "network"]
# These two are shared among the groups by their rows.
PRODUCTS = 4096  # components of a product mixture
POOL, POOL_CELLS = 300_000, 5_000_000  # rows drawn from the trees, and their cells at most
POOLED_PER_ROW, FEWEST_POOLED = 100, 50_000  # a small table needs fewer
ROWS_PER_GAUSSIAN = 20  # for each column, so that no Gaussian can settle on a few rows
FEWEST_GAUSSIANS = 16  # for a small group, if it has the rows to support them
TRIAL_ROWS = 6_000  # that are held against the sketch's counts
TRIAL_CLUSTERS = 6  # a density is as good as so many clusters that can be found in its z-scores
LATENT_SIZE, STEPS = 16, 3000  # of the default network


class NetworkSource(RowSource):
    name = "network"

    def __init__(self, subset: Subset, purpose: Purpose, rng: np.random.Generator) -> None:
        super().__init__(subset, purpose, rng)
        networks = need("sketchlearn.models.network", "torch", "--model network")
        self.network = networks.fit_network(subset, None, LATENT_SIZE, STEPS, rng)

    def draw(self, count: int, rng: np.random.Generator, replicate: int) -> Batch:
        weights = np.full(count, self.subset.weight / count)
        return Batch.of_numbers(self.network.sample(count, rng), weights)


@dataclass(frozen=True)
class Decoding:
    """A source for each group that may be shown, what is done to their rows, and the verdict."""

    sources: Mapping[str, RowSource]
    conformer: Conformer | None
    verdict: Verdict

    @classmethod
    def of(cls, sketch: Sketch, schema: Schema, model: Model, conditional: bool) -> "Decoding":
        """It does not depend on the seed of a sample, so that later samples can use it too."""
        conditional = conditional and not has_trees(Subset((sketch,), schema))  # they always can
        if (key := ("synthesis", model, conditional)) not in sketch.decoded:
            sketch.decoded[key] = cls._decode(sketch, schema, model, conditional)
        return sketch.decoded[key]

    @classmethod
    def _decode(cls, sketch: Sketch, schema: Schema, model: Model, conditional: bool) -> "Decoding":
        groups, rng, sources = _shown_groups(sketch), np.random.default_rng(0), {}
        shares = np.array([own.weight for own in groups.values()])
        whole, shares = Subset((sketch,), schema), shares / shares.sum()
        for (name, own), share in zip(groups.items(), shares, strict=True):
            subset = Subset((own,), schema)
            make = NetworkSource if model == "network" else choose_source
            sources[name] = make(
                subset, purpose_for(subset, share, conditional or len(groups) > 1), rng
            )
        conformer = None if model == "network" else Conformer.of(sketch, schema)
        return cls(
            sources, conformer, _judged(whole, list(sources.values()), shares, conformer, rng)
        )


def _shown_groups(sketch: Sketch) -> dict[str, Sketch]:
    """Rows like those of a very small group or table would be its rows."""
    if sketch.n_rows < FEWEST_ROWS:
        raise InputError(
            f"rows drawn from only {counted(sketch.n_rows, 'row')} would give those away; "
            f"it takes at least {FEWEST_ROWS}"
        )
    large = [name for name in sketch.groups if sketch.group_rows[name] >= FEWEST_ROWS]
    if 2 * sum(sketch.group_rows[name] for name in large) < sketch.n_rows:
        return {"": sketch}
    return {name: sketch.group(name) for name in large}


def purpose_for(subset: Subset, share: float, conditional: bool = False) -> Purpose:
    """`share` is the group's, of all the rows. It gets as much of the decoder's effort."""
    (sketch,) = subset.sketches
    gaussians = np.clip(4 * COMPONENTS * share, FEWEST_GAUSSIANS, COMPONENTS)
    width = sketch.encoder.features.projection.width if sketch.columns else 1
    affordable = max(subset.effective_rows / (ROWS_PER_GAUSSIAN * width), 1)
    pool = share * min(POOL, POOL_CELLS / len(subset.schema))
    return Purpose(
        "synthesis",
        gaussians=int(min(gaussians, affordable)),
        products=int(PRODUCTS * share),
        pool=int(min(pool, max(POOLED_PER_ROW * sketch.n_rows, FEWEST_POOLED * share))),
        standardize=True,
        conditional=conditional,
        lone_rows=LONE if sketch.n_rows >= SMALL else 0,
    )


def _judged(
    whole: Subset,
    sources: list[RowSource],
    shares: np.ndarray,
    conformer: Conformer | None,
    rng: np.random.Generator,
) -> Verdict:
    """Finished rows are held against the exact counts. A density or a network judges itself."""
    if conformer is None or not whole.is_paired or any(source.density for source in sources):
        return overall([_own_verdict(source, rng) for source in sources], shares)
    counts = zip(sources, apportioned(shares, TRIAL_ROWS, rng).tolist(), strict=True)
    rows, sound = conformer(join([own.sample(n, rng) for own, n in counts if n]), {}, rng)
    fit = RowsFit(
        subset=whole,
        source=sources[int(shares.argmax())],
        from_tables=True,
        crowded_stake=len(whole.crowded) / len(whole.schema),
        rows=rows.take(sound),
        shown=[name for name in whole.schema.names if conformer.censor.hidden.get(name, 0) < 0.05],
    )
    return judge(fit)


def _own_verdict(source: RowSource, rng: np.random.Generator) -> Verdict:
    if isinstance(source, NetworkSource):
        return source.network.verdict
    if (
        numbers := source.numbers if isinstance(source, JoinedSource) else source
    ) is None or not numbers.density:
        return Verdict(evidence={"source": source.name})
    verdict = fit_kmeans(numbers, TRIAL_CLUSTERS, rng).verdict
    evidence = {k: v for k, v in verdict.evidence.items() if k not in ("quality", "remarks")}
    return replace(verdict, evidence=evidence)
