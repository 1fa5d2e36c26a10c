"""Small charts as inline SVG. A page holds hundreds, which matplotlib would take minutes over."""

from collections.abc import Callable, Sequence

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.base.display import share, shortened
from sketchlearn.report import binning
from sketchlearn.report.markup import (
    BLUE,
    ORANGE,
    boxes,
    label_room,
    paragraph,
    side_label,
    svg,
    text,
)
from sketchlearn.sketching.column_profiles import CategoryProfile, ContinuousProfile
from sketchlearn.sketching.lone import shown_levels, shown_range, shown_value
from sketchlearn.sketching.profile import Profile
from sketchlearn.summaries.bins import equal_runs
from sketchlearn.summaries.histograms import Histogram

WIDTH, HEIGHT = 240, 76  # of a chart, and of its tallest bar
TOWERING = 3  # times the next tallest bar, at which a pile's bar is cut short
PAIR_BINS = 7  # along each side of a pair's grid
SHADES = ("#e8f0f9", "#c6dbef", "#9ecae1", "#6baed6", "#3182bd", "#08519c")
SHADE_STEPS = (0.02, 0.08, 0.16, 0.28, 0.45, 0.7)  # the share at which each shade begins


def share_bars(
    labels: Sequence[str], shares: Array, written: Callable[[float], str] = share
) -> str:
    """A labelled bar for each level; two if `shares` has a row for each of two sketches."""
    left, line = label_room(labels, 112), 12 * len(shares) + 4
    lengths = shares / (shares.max(initial=0) or 1) * (WIDTH - left - 46)
    shapes = [side_label(left, line * (k + 0.5) + 2, label) for k, label in enumerate(labels)]
    for turn, colour in enumerate((BLUE, ORANGE)[: len(shares)]):
        tops = [line * k + 12 * turn for k in range(len(labels))]
        shapes.append(
            boxes(((left, y, w, 11) for y, w in zip(tops, lengths[turn], strict=True)), colour)
        )
        for top, length, value in zip(tops, lengths[turn], shares[turn], strict=True):
            shapes.append(text(left + length + 3, top + 10, written(value)))
    return svg(WIDTH, line * len(labels), ", ".join(labels), shapes)


def distribution(columns: Sequence[ContinuousProfile], histograms: Sequence[Histogram]) -> str:
    """A number or date in one sketch, or two: a bar for each value if it has few."""
    column = binning.finest(columns)
    values = np.unique(np.concatenate([np.r_[h.lows, h.highs] for h in histograms]))
    if not len(values) or all(np.isnan(shown_range(own)[0]) for own in columns):
        return ""
    if len(values) <= binning.MOST_LEVELS and all((h.lows == h.highs).all() for h in histograms):
        shares = [
            (values[:, None] == h.lows) @ h.counts / (h.counts.sum() or 1) for h in histograms
        ]
        return share_bars([_value_text(columns, value) for value in values], np.array(shares))
    bars = binning.bars(column, histograms)
    return _histogram(column, bars, histograms) + _remarks(column, bars, histograms)


def _value_text(columns: Sequence[ContinuousProfile], value: float) -> str:
    """A value that in each sketch only a row or two may have is not given exactly."""
    shown = [shown_value(own, value) for own in columns if own.low <= value <= own.high]
    if value in shown or not shown:
        return binning.finest(columns).text(value)
    return f"≈ {binning.finest(columns).text(shown[0])}" if np.isfinite(shown[0]) else "(rare)"


def _histogram(
    column: ContinuousProfile, bars: binning.Bars, histograms: Sequence[Histogram]
) -> str:
    """Each tail is one bar, set apart at its end of the axis."""
    edges, margin, base = bars.edges, 16, HEIGHT + 2
    places = np.linspace(margin, WIDTH - margin, len(edges))
    lefts, widths = np.r_[2, places[:-1], WIDTH - 8], np.r_[6, np.diff(places), 6]
    piled = np.concatenate([h.lows[binning.piles(h)] for h in histograms])
    others = np.delete(bars.shares, np.searchsorted(edges, piled, "right"), axis=1).max(initial=0)
    tallest = bars.shares.max()
    top = 1.3 * others if tallest > TOWERING * others > 0 else tallest
    heights = np.minimum(bars.shares / top, 1) * HEIGHT
    heights = np.where(bars.shares > 0, np.maximum(heights, 0.7), 0).round(1)
    filled = zip(lefts, widths, heights[0], strict=True)
    shapes = [
        boxes(
            ((x, base - h, w - 0.5, h) for x, w, h in filled if h),
            BLUE if len(heights) == 1 else f"{BLUE}99",
        )
    ]
    for own in heights[1:]:
        path = f"M{margin} {base}"
        path += "".join(
            f"V{base - h:.3g}H{x:.4g}" for h, x in zip(own[1:-1], places[1:], strict=True)
        )
        tails = "".join(f"M{lefts[k]:g} {base}v{-own[k]:g}h6V{base}" for k in (0, -1) if own[k])
        shapes.append(
            f'<path fill="none" stroke="{ORANGE}" stroke-width="1.5" d="{path}V{base}{tails}"/>'
        )
    cut = np.flatnonzero((bars.shares > top).any(axis=0))
    shapes.append(boxes(((lefts[k] - 1, 10, widths[k] + 2, 3) for k in cut), "white"))
    marks = binning.ticks(column, edges[0], edges[-1])
    spots = np.interp(list(marks), edges, places)
    axis = [(margin, base, WIDTH - 2 * margin, 0.7), *((x, base, 0.7, 3) for x in spots)]
    shapes.append(boxes(axis, "#718096"))
    shapes += [text(x, base + 14, s, "middle") for x, s in zip(spots, marks.values(), strict=True)]
    return svg(WIDTH, base + 18, f"The histogram of {column.name}", shapes)


def _remarks(column: ContinuousProfile, bars: binning.Bars, histograms: Sequence[Histogram]) -> str:
    """The piles and the tails in words, since their bars do not show them to scale."""
    found = {}
    for value in np.unique(np.concatenate([h.lows[binning.piles(h)] for h in histograms])):
        found[f"at {_value_text([column], value)}"] = [
            h.counts[(h.lows == value) & (h.highs == value)].sum() / (h.counts.sum() or 1)
            for h in histograms
        ]
    for end, side in ((0, "below {}"), (-1, "from {} up")):
        if bars.shares[:, end].max() > 1e-12:
            edge = np.ceil(bars.edges[end]) if column.whole else bars.edges[end]
            found[side.format(column.text(edge))] = list(bars.shares[:, end])
    words = [f"{' → '.join(map(share, shares))} {where}" for where, shares in found.items()]
    return "".join(paragraph(line, "small") for line in words)


def pair_grids(profiles: Sequence[Profile], across: str, up: str) -> list[str]:
    """For each sketch, how the rows in each range or level of `across` spread over `up`."""
    tables = np.array([p.pairs_of(across, up).table(across, up)[:-1, :-1] for p in profiles])
    shares = (tables / or_one(tables.sum(axis=(1, 2), keepdims=True))).sum(axis=0)
    if not shares.any():
        return []
    x_members, x_labels = _joined(profiles, across, shares.sum(axis=1))
    y_members, y_labels = _joined(profiles, up, shares.sum(axis=0))
    left, bottom, high = 84, 104, 100
    wide, tall = (WIDTH - left) / len(x_labels), high / len(y_labels)
    labels = [
        side_label(left, bottom - tall * (k + 0.5) + 4, label) for k, label in enumerate(y_labels)
    ]
    for k, label in enumerate(x_labels):
        turned = f"translate({left + wide * (k + 0.5) + 3:.0f} {bottom + 9}) rotate(-40)"
        labels.append(f'<g transform="{turned}">{text(0, 0, shortened(label, 11), "end")}</g>')
    longest = min(max(map(len, x_labels)), 11)
    grids = []
    for table in x_members @ tables @ y_members.T:
        shades = np.searchsorted(SHADE_STEPS, table / or_one(table.sum(axis=1, keepdims=True)))
        squares = [
            boxes(
                (
                    (left + wide * x, bottom - tall * (y + 1), wide - 1, tall - 1)
                    for x, y in np.argwhere(shades == shade)
                ),
                colour,
            )
            for shade, colour in enumerate(("#f7fafc", *SHADES))
        ]
        grids.append(
            svg(WIDTH, bottom + 16 + 4.5 * longest, f"{up} against {across}", squares + labels)
        )
    return grids


def _joined(profiles: Sequence[Profile], name: str, weights: Array) -> tuple[Array, list[str]]:
    """A few groups of a column's bins, as a row of members for each, and their labels."""
    column, pairs = profiles[0][name], profiles[0].pairs_of(name)
    used = np.flatnonzero(weights)
    if isinstance(column, CategoryProfile):
        levels, used = column.bin_labels(pairs), used[np.argsort(-weights[used], kind="stable")]
        named = len(used) if len(used) <= PAIR_BINS else PAIR_BINS - 1
        used[:named] = sorted(used[:named], key=lambda k: levels[k])
        groups = np.minimum(np.arange(len(used)), PAIR_BINS - 1)
    elif len(used) <= PAIR_BINS:
        groups = np.arange(len(used))
    else:
        groups = equal_runs(weights[used] / weights.sum(), PAIR_BINS - 1)
    members = [used[groups == group] for group in np.unique(groups)]
    if isinstance(column, ContinuousProfile):
        columns = [c for p in profiles if isinstance(c := p[name], ContinuousProfile)]
        split = [own.bin_histograms(pairs) for own in columns]
        labels = []
        for own in members:
            ends = np.concatenate([np.r_[s[k].lows, s[k].highs] for s in split for k in own])
            labels.append("≥ " * bool(ends.max() > ends.min()) + _value_text(columns, ends.min()))
    else:
        assert isinstance(column, CategoryProfile)
        shown = shown_levels(column)
        named_alone = (len(own) == 1 and levels[own[0]] in shown for own in members)
        labels = [
            levels[own[0]] if alone else "(others)"
            for own, alone in zip(members, named_alone, strict=True)
        ]
    return np.array([np.isin(np.arange(len(weights)), own) for own in members], float), labels
