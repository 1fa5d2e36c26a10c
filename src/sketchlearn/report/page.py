"""The page that `report` writes."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from html import escape

import numpy as np

from sketchlearn.base.display import html_table, omission_lines, share
from sketchlearn.base.errors import counted
from sketchlearn.base.files import PathLike
from sketchlearn.report import binning, changes, charts, clusters
from sketchlearn.report.markup import Page, bullets, cards, heading, key, paragraph
from sketchlearn.report.survey import Survey
from sketchlearn.sketching.column_profiles import CategoryProfile, ContinuousProfile
from sketchlearn.sketching.lone import shown_levels, shown_range
from sketchlearn.sketching.sketch import Sketch

MOST_COLUMNS, MOST_FINDINGS, MOST_PAIRS = 120, 20, 12  # that are drawn
PAIRS_PER_COLUMN = 2  # so that one family of related columns does not fill the section
WEAKEST = 0.1  # correlation or association that is shown


def write(
    survey: Survey, path: PathLike, title: str = "Sketch", *, model_text: Sequence[str] = ()
) -> None:
    """Write a survey as one offline page, atomically.

    Parameters
    ----------
    survey : Survey
    path : str or path-like
    title : str
    model_text : sequence of str
        Lines that describe the survey's model, if it is of a kind that has no clusters.

    Examples
    --------
    >>> from pathlib import Path
    >>> import sketchlearn as sl
    >>> survey = sl.report.Survey.of(sl.sketch({"plan": ["free", "free", "gold"]}))
    >>> sl.report.write(survey, "plans.html", title="Plans")
    >>> "<title>Plans</title>" in Path("plans.html").read_text("utf-8")
    True
    """
    page(survey, title, model_text).save(path)


def page(survey: Survey, title: str, model_text: Sequence[str] = ()) -> Page:
    sections = {
        "What changed": _changes(survey),
        "Columns": _columns(survey),
        "Left out, and notes": _remarks(survey.sketch),
        "Strongest dependences": _dependences(survey),
    }
    if survey.has_clusters:
        sections[counted(len(survey.clusters.weights), "cluster")] = clusters.section(survey)
    elif survey.model:
        verdict, lines = survey.model.verdict, "\n".join(model_text)
        sections[f"The {survey.model.kind} model"] = [
            f"<pre>{escape(lines)}</pre>",
            *(paragraph(line, f"note {verdict.word}") for line in verdict.lines()),
        ]
    links, parts = [], []
    for place, (words, content) in enumerate(sections.items()):
        if content:
            links.append(f'<a href="#part-{place}">{words}</a>')
            parts += [f'<h2 id="part-{place}">{words}</h2>', *content]
    opening = [
        paragraph(_headline(survey.sketch)),
        paragraph(survey.sketch.privacy_statement, "note"),
        f"<nav>{' '.join(links)}</nav>",
    ]
    return Page.of(title, opening + parts)


def _headline(sketch: Sketch) -> str:
    kinds = Counter(column.kind for column in sketch.profile.columns.values())
    return (
        f"{'About ' * bool(sketch.privacy)}{counted(sketch.n_rows, 'row')} and "
        f"{counted(kinds.total(), 'column')}: "
        f"{', '.join(counted(count, kind) for kind, count in kinds.most_common())}."
    )


def _changes(survey: Survey) -> list[str]:
    if survey.comparison is None or survey.other is None:
        return []
    comparison = survey.comparison
    return [
        paragraph(f"{comparison.headline}.", f"note {'poor' if comparison.changed else 'good'}"),
        key("before: the first sketch", "after: the second") * comparison.changed,
        *changes.drawn(comparison.findings, survey.sketch, survey.other, MOST_FINDINGS),
    ]


def _columns(survey: Survey) -> list[str]:
    sketch, parts = survey.sketch, []
    names = list(sketch.profile.columns)
    if not all(sketch.profile.has_histograms for sketch in survey.sketches):
        words = (
            "A sketch has no histograms if it has given features, or began in format "
            "1. For such a sketch these are drawn from the decoded density, which smooths detail."
        )
        parts.append(paragraph(words, "note"))
    if survey.other:
        parts.append(key("the first sketch, which the figures describe", "the second"))
    if len(names) > MOST_COLUMNS:
        findings = survey.comparison.findings if survey.comparison else []
        changed = {name for finding in findings for name in finding.columns}
        parts.append(paragraph(f"These are {MOST_COLUMNS} of {len(names):,} columns."))
        names = sorted(names, key=lambda name: name not in changed)[:MOST_COLUMNS]
    contents = [_column(survey, name) for name in names]
    if sketch.by:
        groups = binning.level_shares([s.group_rows for s in survey.sketches if s.by == sketch.by])
        about = paragraph(counted(len(sketch.groups), "group"), "small")
        contents.append([heading(sketch.by), about, charts.share_bars(*groups)])
    return [*parts, cards(contents)]


def _column(survey: Survey, name: str) -> list[str]:
    columns = [s.profile.columns[name] for s in survey.sketches if name in s.profile.columns]
    if categories := [c for c in columns if isinstance(c, CategoryProfile)]:
        about = counted(len(categories[0].levels), "level")
        levels = [shown_levels(column) for column in categories]
        chart = charts.share_bars(*binning.level_shares(levels)) if any(levels) else ""
    else:
        numbers = [c for c in columns if isinstance(c, ContinuousProfile)]
        about, chart = _overview(numbers[0]), charts.distribution(numbers, survey.histograms(name))
    missing = ""
    if any(column.missing for column in columns):
        shares = [column.missing / column.count.weight for column in columns]
        missing = (
            f'<p class="small"><span class="gauge"><span style="width:{max(shares):.1%}">'
            "</span></span> "
            f"{' → '.join(map(share, shares))} missing</p>"
        )
    return [heading(name), paragraph(about, "small"), chart, missing]


def _overview(column: ContinuousProfile) -> str:
    """An end that only a row or two reach is given as that of the last few together."""
    low, high = shown_range(column)
    if np.isnan(low):
        return ""
    low, high = (float(np.rint(end)) if column.whole else end for end in (low, high))
    about = "about " * ((low, high) != (column.low, column.high))
    return about + replace(column, low=low, high=high).overview()


def _remarks(sketch: Sketch) -> list[str]:
    lines = omission_lines(sketch.left_out, sketch.dropped_rows, most_names=100)
    lines += sketch.notes
    return [bullets(lines)] if lines else []


def _dependences(survey: Survey) -> list[str]:
    profile = survey.sketch.profile
    paired = [name for name in profile.columns if profile.is_paired(name)]
    if len(paired) < 2:
        return _correlations(survey)
    measured = {pair: profile.association(*pair) for pair in itertools.combinations(paired, 2)}
    contents = []
    for pair in _strongest({pair: value for pair, (_, value) in measured.items()}):
        measure, value = measured[pair]
        # Levels that are drawn as one hide less when they are a strip of their own.
        across, up = sorted(pair, key=lambda name: -len(getattr(profile[name], "levels", ())))
        contents.append(
            [
                f"↑&nbsp;{heading(up)}<br>→&nbsp;{heading(across)}",
                paragraph(f"{measure} {value:.2f}", "small"),
                *charts.pair_grids([profile], across, up),
            ]
        )
    if not contents:
        return [paragraph(f"No two columns have a correlation or association of {WEAKEST}.")]
    words = (
        "Each upright strip of a grid is one range or level, and is darker where more of its rows "
        "lie. An association is Cramér's V, from 0 to 1. A column is shown with at most "
        f"{PAIRS_PER_COLUMN} others."
    )
    if len(paired) < len(profile.columns):
        words += f" The sketch has pair tables for {len(paired)} of its columns."
    return [paragraph(words, "small"), cards(contents)]


def _correlations(survey: Survey) -> list[str]:
    """Without pair tables, the decoded density still shows which numbers go together."""
    names = survey.sketch.columns[:MOST_COLUMNS]
    if len(names) < 2:
        return []
    with np.errstate(invalid="ignore", divide="ignore"):
        matrix = np.nan_to_num(np.corrcoef(survey.rows[:, : len(names)].T))
    places = itertools.combinations(range(len(names)), 2)
    measured = {(names[j], names[k]): float(matrix[j, k]) for j, k in places}
    rows = [[" and ".join(pair), f"{measured[pair]:.2f}"] for pair in _strongest(measured)]
    words = "The sketch has no pair tables, so these come from the decoded density."
    if not rows:
        return [paragraph(f"The decoded density has no correlation of {WEAKEST} or more.")]
    return [paragraph(words, "small"), html_table(["columns", "correlation"], rows)]


def _strongest(measured: dict[tuple[str, str], float]) -> list[tuple[str, str]]:
    found, times = [], Counter[str]()
    for pair in sorted(measured, key=lambda pair: -abs(measured[pair])):
        if abs(measured[pair]) >= WEAKEST and all(times[n] < PAIRS_PER_COLUMN for n in pair):
            found.append(pair)
            times.update(pair)
    return found[:MOST_PAIRS]
