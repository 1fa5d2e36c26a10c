"""A part: the sums over the rows of one group in one shell. Parts with the same name add."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from sketchlearn.arrays import Array
from sketchlearn.errors import InputError
from sketchlearn.sketching.moments import Moments

KERNEL_ERROR = 1e-4


@dataclass(frozen=True)
class Noise:
    """The variances of a private part's errors, in the encoder's z-scores."""

    count: float = 0.0  # relative to the count
    mean: float = 0.0
    covariance: float = 0.0  # in each entry
    wave: float = 0.0  # in the real or the imaginary part of a feature's mean

    def __bool__(self) -> bool:
        return bool(self.wave > 0)


@dataclass(frozen=True, eq=False)
class Part:
    group: str  # "" in a sketch without groups
    shell: int
    moments: Moments
    sums: Array  # Σ weight · ρ(W z), not yet divided by √m
    noise: Noise = field(default_factory=Noise)

    def __post_init__(self) -> None:
        self.sums.flags.writeable = False

    @property
    def key(self) -> tuple[str, int]:
        return self.group, self.shell

    def __add__(self, other: "Part") -> "Part":
        return replace(self, moments=self.moments + other.moments, sums=self.sums + other.sums)


def added(parts: Iterable[Part]) -> tuple[Part, ...]:
    """One part for each name, in order."""
    totals: dict[tuple[str, int], Part] = {}
    for part in parts:
        totals[part.key] = totals[part.key] + part if part.key in totals else part
    return tuple(totals[key] for key in sorted(totals))


def pooled(parts: Iterable[Part]) -> tuple[Part, ...]:
    """The shells, whatever their group."""
    return added(replace(part, group="") for part in parts)


def subtracted(whole: Iterable[Part], taken: Iterable[Part], bounded: bool) -> tuple[Part, ...]:
    """What is left. `bounded` says that each feature of a row has modulus 1."""
    left = {part.key: part for part in whole}
    for part in taken:
        if part.key not in left or part.moments.rows > left[part.key].moments.rows:
            raise _impossible("a negative number of rows, overall or in some group or region")
        rest = _remainder(left.pop(part.key), part, bounded)
        if rest is not None:
            left[part.key] = rest
    return added(left.values())


def _remainder(whole: Part, part: Part, bounded: bool) -> Part | None:
    all_, some = whole.moments, part.moments
    if (some.low < all_.low).any() or (some.high > all_.high).any():
        raise _impossible("values taken from outside the first sketch's range")
    sums = whole.sums - part.sums
    # Rounding: of the sums of squares, and of a mean that is large beside the spread.
    size = np.maximum(np.abs(all_.low), np.abs(all_.high))
    slack = 1e-9 * (all_.high - all_.low) + 1e-13 * size
    if some.rows == all_.rows:
        same = (
            np.isclose(some.weight, all_.weight) and (np.abs(some.mean - all_.mean) <= slack).all()
        )
        if not same or np.abs(sums).max() > KERNEL_ERROR * max(
            all_.weight, np.abs(whole.sums).max()
        ):
            raise _impossible("sums without any rows")
        return None
    if all_.weight - some.weight <= 1e-12 * all_.weight:
        raise _impossible("rows without any weight")
    rest = all_ - some
    gain = all_.weight / rest.weight
    slack = slack * gain
    if (rest.mean < rest.low - slack).any() or (rest.mean > rest.high + slack).any():
        raise _impossible("a mean outside the range of the values")
    spread = np.sqrt(all_.variance * gain)
    noise = np.sqrt(1e-9 * spread**2 + 4 * slack * spread) + slack + 1e-150
    lowest = (rest.squares / rest.weight / noise**2).min()
    if rest.probe is None:
        lowest = np.linalg.eigvalsh(rest.covariance / np.outer(noise, noise))[0] / len(noise)
    if lowest < -1 or (rest.fractions < 0).any() or (rest.fractions > rest.rows).any():
        raise _impossible("a negative variance or count")
    if bounded and np.abs(sums).max() > rest.weight + KERNEL_ERROR * all_.weight:
        raise _impossible("features larger than any rows could give")
    # A spread that is all rounding is none.
    live = rest.squares > 1e-13 * all_.squares
    scatter = rest.scatter * (np.outer(live, live) if rest.probe is None else live[:, None])
    mean = np.clip(rest.mean, rest.low, rest.high)
    rest = replace(rest, mean=mean, squares=rest.squares * live, scatter=scatter)
    return replace(whole, moments=rest, sums=sums)


def _impossible(result: str) -> InputError:
    return InputError(
        "cannot subtract: the second sketch's rows are not among the first's "
        f"(it would leave {result})"
    )
