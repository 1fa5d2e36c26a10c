"""What draws the synthetic rows of one group, and the verdict on them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from sketchlearn.base.errors import need
from sketchlearn.decoding.choosing import JoinedSource, choose_source
from sketchlearn.decoding.density.density import COMPONENTS
from sketchlearn.decoding.products.placed import PlacedSource
from sketchlearn.decoding.source import Purpose, RowSource
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.clustering.kmeans import fit_kmeans
from sketchlearn.models.verdict.fits import RowsFit
from sketchlearn.models.verdict.table import judge
from sketchlearn.models.verdict.verdict import Verdict
from sketchlearn.synthesis.censoring import LONE, lone_weight
from sketchlearn.tables.batch import Batch

PRODUCTS = 4096  # components of the product mixture, shared among the groups by their rows
ROWS_PER_GAUSSIAN = 20  # for each column, so that no Gaussian can settle on a few rows
FEWEST_GAUSSIANS = 16  # for a small group, if it has the rows to support them
TRIAL_ROWS = 10_000  # drawn to measure the correlations, each to about 0.01
TRIAL_CLUSTERS = 6  # a density is as good as so many clusters that can be found in its z-scores
LATENT_SIZE, STEPS = 16, 3000  # of the default network


@dataclass(frozen=True)
class GroupRows:
    sample: Callable[[int, np.random.Generator], Batch]
    verdict: Verdict
    share: float = 1.0  # of the group's rows, that lie in the bins of the conditions

    @classmethod
    def of(
        cls, subset: Subset, share: float, conditions: Mapping[str, int], rng: np.random.Generator
    ) -> "GroupRows":
        """`share` is the group's, of all the rows. It gets as much of the decoder's effort."""
        (sketch,) = subset.sketches
        gaussians = np.clip(4 * COMPONENTS * share, FEWEST_GAUSSIANS, COMPONENTS)
        width = sketch.encoder.features.projection.width if sketch.columns else 1
        affordable = max(subset.effective_rows / (ROWS_PER_GAUSSIAN * width), 1)
        purpose = Purpose(
            "synthesis",
            gaussians=int(min(gaussians, affordable)),
            products=int(PRODUCTS * share),
            standardize=True,
            conditions=conditions,
            lone_rows=LONE if lone_weight(sketch) else 0,
        )
        source = choose_source(subset, purpose, rng)
        return cls(
            source.sample,
            _judged(source.numbers if isinstance(source, JoinedSource) else source, rng),
            source.share,
        )

    @classmethod
    def of_network(cls, subset: Subset, rng: np.random.Generator) -> "GroupRows":
        networks = need("sketchlearn.models.network", "torch", "--model network")
        network = networks.fit_network(subset, None, LATENT_SIZE, STEPS, rng)
        return cls(lambda count, own: Batch.of_numbers(network.sample(count, own)), network.verdict)


def _judged(source: RowSource, rng: np.random.Generator) -> Verdict:
    if not isinstance(source, PlacedSource):
        verdict = fit_kmeans(source, TRIAL_CLUSTERS, rng).verdict
        evidence = {k: v for k, v in verdict.evidence.items() if k not in ("quality", "remarks")}
        return replace(verdict, evidence=evidence)
    fit = RowsFit(
        subset=source.subset,
        source=source,
        from_tables=True,
        crowded_stake=len(source.subset.crowded) / len(source.subset.schema),
        pair_error=source.pair_error,
        numbers=source.unconditioned(TRIAL_ROWS, rng).numbers,
    )
    return judge(fit)
