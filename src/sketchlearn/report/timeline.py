"""The page that `monitor -o` writes."""

from collections.abc import Sequence
from html import escape

import numpy as np

from sketchlearn.base.display import shortened
from sketchlearn.base.errors import counted
from sketchlearn.base.files import PathLike
from sketchlearn.drift.monitoring import Monitoring, Period
from sketchlearn.report import changes
from sketchlearn.report.markup import (
    BLUE,
    RED,
    Page,
    boxes,
    key,
    label_room,
    paragraph,
    side_label,
    svg,
    text,
)

WIDTH, MOST_LEFT = 1040, 200  # of the picture, and of the names beside it
COUNTS, LINE = 70, 17  # the heights of the row counts, and of one column's line
MOST_COLUMNS = 60
MOST_CHARTS, CHARTS_PER_ALERT = 200, 6  # with more alerts than that, each still has one
UNJUDGED = "#e2e2e2"
# Each colour, and the score up to which it is used.
SHADES = {
    "#f7fafd": 0.5,
    "#e6eff9": 0.75,
    "#c9ddf1": 1,
    "#f6ad55": 2,
    "#e5532e": 4,
    "#8c1515": np.inf,
}


def write_timeline(monitoring: Monitoring, path: PathLike, title: str = "Timeline") -> None:
    """Write the result of `monitor` as one offline page, atomically.

    Parameters
    ----------
    monitoring : Monitoring
    path : str or path-like
    title : str

    Examples
    --------
    >>> from pathlib import Path
    >>> import sketchlearn as sl
    >>> days = [sl.sketch({"plan": ["free", "gold"] * 50})] * 10
    >>> sl.report.write_timeline(sl.monitor(days), "days.html", title="Days")
    >>> "<title>Days</title>" in Path("days.html").read_text("utf-8")
    True
    """
    periods, last = monitoring.periods, monitoring.periods[-1]
    outcome = "poor" if last.alert else "good" if last.judged else ""
    names = _shown_columns(periods)
    parts = [
        paragraph(f"{monitoring.headline}.", f"note {outcome}"),
        f'<div class="scrolls">{_picture(periods, names)}</div>',
        _legend(monitoring, len(names)),
        *_alerts(monitoring),
    ]
    Page.of(title, parts).save(path)


def _shown_columns(periods: Sequence[Period]) -> list[str]:
    """Those that were ever most unusual, in the table's order."""
    worst: dict[str, float] = {}
    for period in periods:
        for name, score in period.scores.items():
            worst[name] = max(worst.get(name, 0), score)
    kept = set(sorted(worst, key=lambda name: -worst[name])[:MOST_COLUMNS])
    return [name for name in worst if name in kept]


def _picture(periods: Sequence[Period], names: Sequence[str]) -> str:
    """The row counts above the heat map, on one axis of time."""
    most = max(period.rows for period in periods) or 1
    left = label_room([*names, "alerts", f"{most:,}"], MOST_LEFT)
    step, top = min((WIDTH - left) / len(periods), 60), COUNTS + 44
    lefts, bottom = left + step * np.arange(len(periods)), top + LINE * len(names)
    heights = [COUNTS * period.rows / most for period in periods]
    shapes = [
        text(left - 6, 14, f"{most:,}", "end"),
        text(left - 6, 8 + COUNTS / 2, "rows", "end"),
        text(left - 6, 4 + COUNTS, "0", "end"),
        text(left - 6, top - 8, "alerts", "end"),
        *(side_label(left, top + LINE * k + 12, name) for k, name in enumerate(names)),
    ]
    unusual = [any(finding.kind == "rows" for finding in p.findings) for p in periods]
    for wanted, colour in ((False, f"{BLUE}99"), (True, RED)):
        own = [k for k, found in enumerate(unusual) if found == wanted]
        places = ((lefts[k], 4 + COUNTS - heights[k], 0.85 * step, heights[k]) for k in own)
        shapes.append(boxes(places, colour))
    shapes += _heat_map(periods, names, left, step, top)
    room = 7 * min(max(len(period.name) for period in periods), 20) + 24  # for one label
    for k in range(0, len(periods), int(np.ceil(room / step))):
        if k == 0 or lefts[k] + room - 24 <= WIDTH:
            shapes.append(boxes([(lefts[k], COUNTS + 4, 1, 16)], "#718096"))
            shapes.append(text(lefts[k] + 3, COUNTS + 18, shortened(periods[k].name, 20)))
    for k, period in enumerate(periods):
        if period.alert:
            tip = escape(f"{period.name}: {period.findings[0].text}")
            shapes.append(
                f'<a href="#period-{k}"><title>{tip}</title>'
                f'<path fill="{RED}" d="M{lefts[k] + step / 2:.1f} {top - 4}l-4 -12h8z"/>'
                f"{boxes([(lefts[k], 0, step, bottom)], 'transparent')}</a>"
            )
    return svg(WIDTH + 6, bottom + 4, "The rows, and how unusual each column is, by period", shapes)


def _heat_map(
    periods: Sequence[Period], names: Sequence[str], left: float, step: float, top: int
) -> list[str]:
    """Neighbours of one shade are one rectangle, which keeps a long series small."""
    colours = [*SHADES, UNJUDGED]
    places: list[list[tuple[float, float, float, float]]] = [[] for _ in colours]
    for line, name in enumerate(names):
        scores = [period.scores.get(name, np.nan) if period.rows else np.nan for period in periods]
        shades = np.searchsorted(list(SHADES.values()), scores)  # NaN sorts last
        starts = np.flatnonzero(np.diff(shades, prepend=-1))
        for start, length in zip(starts, np.diff(starts, append=len(periods)), strict=True):
            box = left + step * start, top + LINE * line, step * length, LINE - 1
            places[shades[start]].append(box)
    return [boxes(own, colour) for own, colour in zip(places, colours, strict=True)]


def _legend(monitoring: Monitoring, shown: int) -> str:
    if not shown:
        return ""
    labels = [f"to {limit:g}" if limit < np.inf else "more" for limit in SHADES.values()]
    swatches = " &nbsp; ".join(
        f'<span style="background:{colour}">&emsp;</span> {label}'
        for colour, label in zip([*SHADES, UNJUDGED], [*labels, "not judged"], strict=True)
    )
    words = (
        f"Each cell is a column's distance from up to {monitoring.window} periods before, over the "
        "limit that those set. Past 1 is unusual."
    )
    if shown < (width := len(monitoring.sketches[0].profile.columns)):
        words += f" These are the {shown} most unusual of {width:,} columns."
    return f'<p class="small">{swatches}</p>{paragraph(words, "small")}'


def _alerts(monitoring: Monitoring) -> list[str]:
    alerts = [k for k, period in enumerate(monitoring.periods) if period.alert]
    if not alerts:
        return []
    most = int(np.clip(MOST_CHARTS // len(alerts), 1, CHARTS_PER_ALERT))
    parts = [
        f"<h2>{counted(len(alerts), 'alert')}, the latest first</h2>",
        key("before: the periods that it was compared with", "after: the period that alerts"),
    ]
    for k in reversed(alerts):
        period, reference = monitoring.periods[k], monitoring.references[k]
        assert reference is not None  # every alert has one
        parts.append(
            f'<h3 id="period-{k}">{escape(period.name)} '
            f'<span class="small">{counted(period.rows, "row")}</span></h3>'
        )
        parts += changes.drawn(period.findings, reference, monitoring.sketches[k], most)
    return parts
