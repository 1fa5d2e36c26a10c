"""A finding, with its before and after drawn. Both pages show findings this way."""

from collections.abc import Sequence
from html import escape

import numpy as np

from sketchlearn.drift.findings import Finding
from sketchlearn.report import binning, charts
from sketchlearn.report.markup import bullets, paragraph
from sketchlearn.sketching.column_profiles import CategoryProfile, ContinuousProfile
from sketchlearn.sketching.lone import shown_levels
from sketchlearn.sketching.sketch import Sketch

MOST_LISTED = 20  # findings given in words, after those that are drawn


def drawn(findings: Sequence[Finding], before: Sketch, after: Sketch, most: int) -> list[str]:
    """The first few with a chart, and the rest in words."""
    parts = []
    for finding in findings[:most]:
        pictures = "".join(f"<div>{one}</div>" for one in _charts(finding, (before, after)))
        about = f"{finding.kind}, size {finding.size:.2f}"
        words = paragraph(finding.text) + paragraph(about, "small")
        parts.append(
            f'<div class="card finding"><section>{words}</section><div>{pictures}</div></div>'
        )
    if rest := [finding.text for finding in findings[most:]]:
        more = len(rest) - MOST_LISTED
        parts.append(bullets(rest[:MOST_LISTED] + [f"… and {more:,} more"] * (more > 0)))
    return parts


def _charts(finding: Finding, sketches: tuple[Sketch, Sketch]) -> list[str]:
    if finding.kind in ("schema", "gap", "repeat", "clusters", "joint"):
        return []
    if finding.kind == "rows":
        counts = np.array([[finding.before["rows"]], [finding.after["rows"]]], float)
        return [charts.share_bars(["rows"], counts, lambda count: f"{count:,.0f}")]
    if finding.kind == "groups":
        shares = binning.level_shares([s.group_rows for s in sketches], list(finding.after))
        return [charts.share_bars(*shares)]
    if finding.kind == "missing":
        names = finding.columns[: binning.MOST_LEVELS]
        missing = [[s.profile[name].missing / s.weight for name in names] for s in sketches]
        return [charts.share_bars(names, np.array(missing))]
    if finding.kind == "dependence":
        up, across = finding.columns
        grids = charts.pair_grids([s.profile for s in sketches], across, up)
        return [
            f'<p class="small {style}">{when}<br>↑ {escape(up)}<br>→ {escape(across)}</p>{grid}'
            for when, style, grid in zip(
                ("Before", "After"), ("first", "second"), grids, strict=False
            )
        ]
    columns = [sketch.profile[finding.columns[0]] for sketch in sketches]
    if levels := [shown_levels(c) for c in columns if isinstance(c, CategoryProfile)]:
        return [charts.share_bars(*binning.level_shares(levels, list(finding.after)))]
    numbers = [c for c in columns if isinstance(c, ContinuousProfile)]
    histograms = [c.histogram for c in numbers if c.histogram is not None]
    if sum(len(own.counts) > 0 for own in histograms) < len(sketches):
        return [paragraph("There is no histogram of it to draw.", "small")]
    return [charts.distribution(numbers, histograms)]
