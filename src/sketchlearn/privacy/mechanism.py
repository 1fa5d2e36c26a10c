"""How the budget is shared, how far one row moves each sum, and OpenDP's noise for that."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sketchlearn.base.arrays import check_positive
from sketchlearn.base.errors import InputError, need
from sketchlearn.features.fourier_kernel import LEVELS
from sketchlearn.privacy.release import lengths
from sketchlearn.sketching.plan import Plan

LEAST_EPSILON, MOST_EPSILON = 1e-4, 100.0
SUMS = ("count", "first moments", "second moments", "features")
UNITS = (LEVELS, LEVELS, LEVELS**2, LEVELS)  # the integer that stands for 1, in each of those
GAUSSIAN_SHARES, LAPLACE_SHARES = (0.02, 0.06, 0.12, 0.80), (0.03, 0.07, 0.15, 0.75)

# The four sums serve only the numbers. They get the most in a table of nothing else, and their
# share falls with the cube of the numbers' share of the columns. Laplace noise leaves less spare.
GAUSSIAN_GEOMETRY, LAPLACE_GEOMETRY, LEAST_GEOMETRY = 0.75, 0.9, 0.02
COUNT_ALONE = 0.003  # in a table without numbers
# Of the rest, the histograms get this much. Pair tables also show a column's coarse shape, so a
# histogram needs more if it is long, with many buckets to each bin.
SHORT_HISTOGRAMS, LONG_HISTOGRAMS, LONG = 0.1, 0.4, 64


@dataclass(frozen=True)
class Query:
    """A vector of integer sums: its share of the budget, and the most that one row moves it."""

    share: float
    l1: int
    l2_squared: int


@dataclass(frozen=True)
class Mechanism:
    """What adds noise to a query's integers, and the variance of that noise."""

    measure: Callable[[list[int]], Sequence[float]]
    variance: float


def check_budget(epsilon: float, delta: float) -> None:
    if not LEAST_EPSILON <= check_positive(epsilon, "epsilon") <= MOST_EPSILON:
        raise InputError(
            f"epsilon must be from {LEAST_EPSILON:g} to {MOST_EPSILON:g}, not {epsilon!r}"
        )
    if delta != 0:
        check_positive(delta, "delta, unless it is 0,", below=0.1)
    need("opendp.measurements", "privacy", "a private sketch")


def private_size(epsilon: float, delta: float) -> int | None:
    """Gaussian noise costs the same at any size. Laplace noise outgrows what more features add."""
    return None if delta else 256 if epsilon < 0.3 else 512 if epsilon < 3 else 1024


def queries(plan: Plan, pairs: int, delta: float) -> dict[str, Query]:
    """All that is released, by name. The shares follow from the bounds alone, and add up to 1."""
    made = _geometry(plan, delta)
    rest, domains = 1 - sum(query.share for query in made.values()), plan.domains or {}
    wants = {n: LONG_HISTOGRAMS if d.size > LONG else SHORT_HISTOGRAMS for n, d in domains.items()}
    whole = len(wants) if pairs else sum(wants.values())
    # A row adds 1 to one bucket of each histogram, and to one entry of each pair table.
    made |= {f"histogram {name}": Query(rest * want / whole, 1, 1) for name, want in wants.items()}
    if pairs:
        made["pairs"] = Query(rest * (1 - sum(wants.values()) / whole), pairs, pairs)
    return made


def _geometry(plan: Plan, delta: float) -> dict[str, Query]:
    if plan.encoder is None:
        return {"count": Query(COUNT_ALONE, LEVELS, LEVELS**2)}
    most = GAUSSIAN_GEOMETRY if delta else LAPLACE_GEOMETRY
    share = max(most * (len(plan.schema.numbers) / len(plan.schema)) ** 3, LEAST_GEOMETRY)
    terms = [*lengths(plan.encoder)[:3], plan.encoder.features.size]
    l1_terms = [*UNITS[:3], math.isqrt(2 * LEVELS**2) + 1]  # |a| + |b| ≤ √2 · |a + ib|
    parts = GAUSSIAN_SHARES if delta else LAPLACE_SHARES
    return {
        name: Query(share * part, count * l1, count * unit**2)
        for name, part, count, l1, unit in zip(SUMS, parts, terms, l1_terms, UNITS, strict=True)
    }


def mechanisms(
    asked: Mapping[str, Query], rows: int, epsilon: float, delta: float
) -> dict[str, Mechanism]:
    """An OpenDP measurement for each query, for a unit of privacy that has up to so many rows."""
    from opendp import combinators, domains, measurements, metrics, mod

    mod.enable_features("contrib")
    vectors = domains.vector_domain(domains.atom_domain(T="i64"))

    def laplace(scale: float) -> Any:
        return measurements.make_laplace(vectors, metrics.l1_distance(T="i64"), scale)

    def gaussian(scale: float) -> Any:
        return measurements.make_gaussian(vectors, metrics.l2_distance(T="f64"), scale)

    def approximate(scale: float) -> Any:
        return combinators.make_fix_delta(combinators.make_zCDP_to_approxDP(gaussian(scale)), delta)

    unit, total = 1 / epsilon, epsilon
    if delta:
        unit = mod.binary_search_param(approximate, 1.0, (epsilon, delta), bounds=(0.01, 1e7))
        total = gaussian(unit).map(1.0)
    made, spent = {}, 0.0
    for name, query in asked.items():
        # The factors just above 1 outweigh any rounding of these floats.
        bound = rows * math.sqrt(query.l2_squared) * (1 + 1e-12) if delta else rows * query.l1
        scale = 1.000001 * unit * bound / (math.sqrt(query.share) if delta else query.share)
        measurement = (gaussian if delta else laplace)(scale)
        made[name] = Mechanism(measurement, scale**2 * (1 if delta else 2))
        spent += measurement.map(bound)  # both ε and zero-concentrated ρ add up
    if spent > total:
        raise AssertionError("the noise is too small for the budget")
    return made
