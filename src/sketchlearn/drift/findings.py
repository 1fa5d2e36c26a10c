"""From the differences that matter to findings: one for each cause, in plain words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from sketchlearn.base.display import share, shortened
from sketchlearn.base.errors import listing
from sketchlearn.drift import counts
from sketchlearn.drift.differences import ChangeKind, Difference, by_level
from sketchlearn.sketching.column_profiles import CategoryProfile, ContinuousProfile
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.tables.schema import FREE_TEXT, NEW, RETYPED

OUTWEIGHS = 2  # a pair's change is its own cause if it is this many times its columns' own
EXPLAINS = 0.8  # of the clusters' change, for a column or a pair to be its cause
TOGETHER = 0.8  # of two columns' missing cells in the same rows, for them to have one cause
QUANTILES = {"median": 0.5, "5th percentile": 0.05, "95th percentile": 0.95}
SHOWN = 3  # levels or columns in one sentence


@dataclass(frozen=True)
class Finding:
    """One change.

    Attributes
    ----------
    kind : str
        "schema", "groups", "missing", "levels", "distribution", "dependence", "clusters" or
        "joint"; and from `monitor` also "rows", "gap" or "repeat".
    columns : list of str
        The likeliest cause comes first.
    size : float
        The Hellinger distance, from 0 to 1.
    text : str
    before, after : dict
        The figures that the text quotes, by name.
    """

    kind: ChangeKind
    columns: list[str]
    size: float
    text: str
    before: Mapping[str, float | str | None] = field(default_factory=dict)
    after: Mapping[str, float | str | None] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.text


def explained(first: Sketch, second: Sketch, changes: Sequence[Difference]) -> list[Finding]:
    """The findings for these differences, the largest first. An absent column has none."""
    gone = {*first.absent, *second.absent}
    changes = sorted((d for d in changes if not gone & set(d.columns)), key=lambda d: -d.size)
    own = [d for d in changes if d.kind not in ("dependence", "clusters")]
    found = list(_missing(first, second, [d for d in own if d.kind == "missing"]))
    for change in own:
        name = change.columns[0]
        if change.kind == "groups":
            found.append(_levels(change, "group", first.group_rows, second.group_rows))
        elif change.kind == "levels":
            before, after = first.profile[name], second.profile[name]
            assert isinstance(before, CategoryProfile) and isinstance(after, CategoryProfile)
            found.append(_levels(change, "level", before.levels, after.levels))
        elif change.kind == "distribution":
            found.append(_distribution(first, second, change))
    # A column whose own values changed moves every pair that it is in.
    pairs = [
        pair
        for pair in changes
        if pair.kind == "dependence"
        and not any(d.columns[0] in pair.columns and OUTWEIGHS * d.size > pair.size for d in own)
    ]
    # So does it move the clusters. They are their own cause unless a few columns explain them.
    for change in (d for d in changes if d.kind == "clusters"):
        causes = {d.columns[0] for d in [*own, *pairs] if d.size > EXPLAINS * change.size}
        if not 0 < len(causes) <= SHOWN:
            found.append(_clusters(change))
    return sorted([*found, *_dependences(first, second, pairs)], key=lambda finding: -finding.size)


def column_names(sketch: Sketch) -> frozenset[str]:
    """The columns that its rows had and its plan counted, or did not know of."""
    unknown = [name for name, reason in sketch.left_out.items() if reason == NEW]
    return frozenset(sketch.profile.columns.keys() - set(sketch.absent)).union(unknown)


def schema_changes(first: Sketch, second: Sketch) -> Iterator[Finding]:
    """A column that one sketch saw and chose to leave out has neither come nor gone."""
    had, has = column_names(first), column_names(second)
    gone, new = sorted(had - has - {*second.left_out}), sorted(has - had - {*first.left_out})
    if len(gone) == len(new) == 1:
        text = f"{gone[0]} is no longer in the table, and {new[0]} is new: it may have been renamed"
        yield Finding("schema", gone + new, 1.0, text)
    else:
        for names, words in ((gone, "no longer in the table"), (new, "new in the table")):
            if names:
                verb = "is" if len(names) == 1 else "are"
                yield Finding("schema", names, 1.0, f"{listing(names)} {verb} {words}")
    for name in sorted(had - has):
        if second.left_out.get(name) == FREE_TEXT and name not in second.absent:
            text = f"{name} has so many levels that it is now {FREE_TEXT}"
            yield Finding("schema", [name], 1.0, text)
    for name in sorted(had ^ has):
        if RETYPED in (first.left_out.get(name), second.left_out.get(name)):
            yield Finding("schema", [name], 1.0, f"{name} holds another kind of value than before")


def _missing(first: Sketch, second: Sketch, changes: list[Difference]) -> Iterator[Finding]:
    """Columns that went missing in the same rows, or came back in them, make one finding."""
    while changes:
        lead = changes[0].columns[0]
        before, after = (s.profile[lead].missing / s.weight for s in (first, second))
        gappier = second if after > before else first
        names = [d.columns[0] for d in changes if _missing_together(gappier, lead, d.columns[0])]
        also = f", and in the same rows so is {listing(names[1:])}" * (len(names) > 1)
        text = (
            f"{lead} is missing in {share(after)} of the rows, against {share(before)} before{also}"
        )
        yield Finding(
            "missing", names, changes[0].size, text, {"missing": before}, {"missing": after}
        )
        changes = [d for d in changes if d.columns[0] not in names]


def _missing_together(sketch: Sketch, lead: str, other: str) -> bool:
    profile = sketch.profile
    if lead == other or not (profile.is_paired(lead) and profile.is_paired(other)):
        return lead == other
    both = profile.pairs_of(lead, other).table(lead, other)[-1, -1]
    return bool(both >= TOGETHER * max(profile[lead].missing, profile[other].missing) > 0)


def _levels(
    change: Difference, noun: str, first: Mapping[str, float], second: Mapping[str, float]
) -> Finding:
    levels, a, b = by_level(first, second)
    before, after = a / a.sum(), b / b.sum()
    # Each level's part in the distance, and those that noise could explain after all the others.
    parts = (np.sqrt(before) - np.sqrt(after)) ** 2 * (1e-9 + (counts.entry_p_values(a, b) < 0.01))
    shown = [k for k in np.argsort(-parts)[:SHOWN].tolist() if parts[k] >= 0.1 * parts.max()]

    def words(k: int) -> str:
        level = shortened(levels[k], 40)
        if not a[k]:
            return f"the new {noun} {level} has {share(after[k])} of the rows"
        if not b[k]:
            return f"the {noun} {level} is gone, from {share(before[k])} of the rows"
        return f"{level} went from {share(before[k])} to {share(after[k])}"

    text = f"In {change.columns[0]}, {'; '.join(map(words, shown))}"
    figures = ({levels[k]: float(own[k]) for k in shown} for own in (before, after))
    return Finding(change.kind, list(change.columns), change.size, text, *figures)


def _clusters(change: Difference) -> Finding:
    """Clusters are numbered from 0, as in `Comparison.clusters`."""
    shown = {f"cluster {k}": own for k, own in enumerate(change.clusters[:SHOWN])}
    phrases = [
        f"{name}, which stands out in {listing(own.columns)}, "
        f"{'grew' if own.after > own.before else 'shrank'} "
        f"from {share(own.before)} to {share(own.after)}"
        for name, own in shown.items()
    ]
    if more := len(change.clusters) - len(shown):
        phrases.append(f"and {more} more changed")
    before = {name: own.before for name, own in shown.items()}
    after = {name: own.after for name, own in shown.items()}
    text = f"Among the rows, {'; '.join(phrases)}"
    return Finding("clusters", list(change.columns), change.size, text, before, after)


def _distribution(first: Sketch, second: Sketch, change: Difference) -> Finding:
    """Quote the centre, and whichever other figure moved furthest."""
    before, after = first.profile[change.columns[0]], second.profile[change.columns[0]]
    assert isinstance(before, ContinuousProfile) and isinstance(after, ContinuousProfile)
    with_quantiles = before.histogram is not None and after.histogram is not None
    old, new = (_figures(column, with_quantiles) for column in (before, after))
    centre = "median" if with_quantiles else "mean"
    weight = {"minimum": 0.1, "maximum": 0.1}  # they rest on one row
    others = [name for name in old if name != centre]
    moved = max(others, key=lambda name: abs(new[name] - old[name]) * weight.get(name, 1))
    quoted = [name for name in (centre, moved) if before.text(old[name]) != after.text(new[name])]
    phrases = [f"its {n} went from {before.text(old[n])} to {after.text(new[n])}" for n in quoted]
    if with_quantiles and (pile := _moved_pile(before, after, change.size)):
        phrases = [pile, *phrases[:1]]
    text = f"{before.name} has shifted: {', and '.join(phrases) or 'its shape changed'}"
    if not phrases or (with_quantiles and abs(after.mean - before.mean) < 0.05 * before.deviation):
        text = text.replace("has shifted", "has changed shape", 1)
    figures = (
        {name: c.value(x) for name, x in own.items()} for c, own in ((before, old), (after, new))
    )
    return Finding("distribution", [before.name], change.size, text, *figures)


def _figures(column: ContinuousProfile, with_quantiles: bool) -> dict[str, float]:
    figures = {"mean": column.mean}
    if with_quantiles:
        figures |= dict(
            zip(QUANTILES, column.quantiles(np.array([*QUANTILES.values()])), strict=True)
        )
        return figures | {"minimum": column.low, "maximum": column.high}
    return figures | {"standard deviation": column.deviation}


def _moved_pile(before: ContinuousProfile, after: ContinuousProfile, size: float) -> str | None:
    """One value, such as zero, if the change in its share is much of the whole change."""
    piles = []
    for histogram in (before.known_histogram(), after.known_histogram()):
        points = histogram.lows == histogram.highs
        shares = histogram.counts[points] / histogram.counts.sum()
        piles.append(dict(zip(histogram.lows[points].tolist(), shares.tolist(), strict=True)))
    values, a, b = by_level(*piles)
    parts = 0.5 * (np.sqrt(a) - np.sqrt(b)) ** 2
    if not len(parts) or parts.max() < 0.4 * size**2:
        return None
    k = int(parts.argmax())
    return f"the share at {after.text(float(values[k]))} went from {share(a[k])} to {share(b[k])}"


def _dependences(first: Sketch, second: Sketch, pairs: list[Difference]) -> Iterator[Finding]:
    """Blame the column that accounts for most of the changed pairs, and repeat for the rest."""
    while pairs:
        names = dict.fromkeys(name for pair in pairs for name in pair.columns)
        cause = max(names, key=lambda name: sum(p.size**2 for p in pairs if name in p.columns))
        own = [pair for pair in pairs if cause in pair.columns]
        partners = [name for pair in own for name in pair.columns if name != cause]
        (measure, before), (_, after) = (
            s.profile.association(cause, partners[0]) for s in (first, second)
        )
        also = f" It has also changed with {listing(partners[1:], SHOWN)}." * (len(partners) > 1)
        was, now = f"{before:z.2f}", f"{after:z.2f}"
        how = f": their {measure} went from {was} to {now}"
        if was == now:
            how = f", though their {measure} is still {now}"
        text = f"{cause} goes differently with {partners[0]}{how}.{also}".rstrip(".")
        yield Finding(
            "dependence",
            [cause, partners[0]],
            own[0].size,
            text,
            {measure: before},
            {measure: after},
        )
        pairs = [pair for pair in pairs if cause not in pair.columns]
