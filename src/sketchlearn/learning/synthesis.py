"""Synthetic rows from a sketch."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sketchlearn import limits
from sketchlearn.arrays import Array, Seed, generator
from sketchlearn.learning.density import COMPONENTS, Density, decode_density
from sketchlearn.learning.verdict import Verdict, judge_density, overall, warn_if_poor
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.sources.blocks import block_rows


@dataclass(frozen=True)
class Synthesiser:
    """A density for each group of a sketch; one in all, if it has no groups."""

    names: list[str]
    shares: Array
    densities: list[Density]
    verdict: Verdict

    @classmethod
    def of(cls, sketch: Sketch, rng: np.random.Generator) -> "Synthesiser":
        groups = [sketch.group(name) for name in sketch.groups] or [sketch]
        shares = np.array([group.weight for group in groups]) / sketch.moments.weight
        counts = np.clip(4 * COMPONENTS * shares, 16, COMPONENTS).astype(int)
        densities = [
            decode_density([g], count, rng) for g, count in zip(groups, counts, strict=True)
        ]
        verdict = overall([judge_density(density, rng) for density in densities], shares)
        return cls(sketch.groups or [""], shares, densities, verdict)

    def blocks(self, count: int, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
        """`count` rows in all, with the group of each."""
        size = block_rows(len(self.densities[0].encoder.columns))
        for start in range(0, count, size):
            numbers = rng.multinomial(min(size, count - start), self.shares)
            rows = [d.sample(n, rng) for d, n in zip(self.densities, numbers, strict=True) if n]
            order = rng.permutation(numbers.sum())
            yield (
                np.concatenate(rows)[order],
                np.repeat(np.array(self.names, object), numbers)[order],
            )


def sample(sketch: Sketch, n_rows: int, *, random_state: Seed = 0) -> Array:
    """Synthetic rows, within each column's range and whole where its values are whole.

    For one group, pass `sketch.group(value)`.
    """
    count, rng = limits.check_count(n_rows, "the number of rows", 10**15), generator(random_state)
    density = decode_density([sketch], COMPONENTS, rng)
    warn_if_poor(judge_density(density, rng))
    return density.sample(count, rng)
