"""The report's account of a k-means model or a mixture."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from html import escape

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sketchlearn.base.display import html_table, share, shortened
from sketchlearn.base.errors import counted
from sketchlearn.models.verdict.verdict import Verdict
from sketchlearn.report import plots
from sketchlearn.report.markup import bullets, paragraph
from sketchlearn.report.survey import Survey

NOTABLE = 0.5  # standard deviations from the other rows' mean, for a sentence to name a column
NAMED = 3  # columns in one sentence, and as many levels
CLUSTERS_ACROSS = 8  # in one table, which then fits the page
MOST_COLUMNS, FOLDED_COLUMNS = 200, 12  # in the table of centres; and before it is folded away


def section(survey: Survey) -> list[str]:
    model = survey.clusters
    count = len(model.weights)
    if survey.models:
        provenance = (
            f"These are the clusters that “sketchlearn fit kmeans -k {count} --standardize” gives "
            "with the same seed."
        )
    else:
        provenance = f"These are the clusters of the {model.kind} model that was given."
    parts = [
        paragraph(provenance),
        *_verdict(model.verdict),
        bullets(sentence(survey, k) for k in range(count)),
    ]
    overviews = [plots.plot_plane] * survey.has_plane + [plots.plot_costs] * bool(survey.models)
    if overviews:
        parts.append(_picture("Where the clusters lie", overviews, survey, 4.2))
    if survey.centre_columns and not survey.is_tiny.all():
        longest = max(len(plots.label(column.name)) for column in survey.centre_columns)
        height = 1.3 + 0.05 * longest + 0.25 * min(count, 100)
        parts += [
            _picture("The profile of each cluster", [plots.plot_profiles], survey, height),
            _centres(survey),
        ]
    return parts


def _verdict(verdict: Verdict) -> list[str]:
    """A good verdict says that the rows would give such clusters, and not that they are real."""
    words, remarks = f"The verdict on the clusters is {verdict}.", verdict.evidence.get("remarks")
    details = [
        paragraph(own, "small") for own in verdict.lines()[:-1] if own not in (remarks or ())
    ]
    if verdict.good and remarks:
        ending = "So these clusters are only a way to slice the rows."
        return [paragraph(" ".join([*remarks, ending]), "note"), *details]
    return [paragraph(words, f"note {verdict.word}"), *details, *map(paragraph, remarks or ())]


def sentence(survey: Survey, cluster: int) -> str:
    """What sets a cluster apart: its furthest columns, and then its distinctive levels."""
    model, scores, phrases = survey.clusters, survey.centre_scores[cluster], []
    for j in np.argsort(-np.abs(scores), kind="stable")[:NAMED]:
        if abs(scores[j]) >= NOTABLE * (1 - model.weights[cluster]) > 1e-9:
            column = survey.centre_columns[j]
            word = (("low", "high"), ("early", "late"))[column.kind == "date"][int(scores[j] > 0)]
            values = column.text(model.centers[cluster, j]), column.text(column.mean)
            phrases.append(f"{word} {column.name} ({values[0]}, against {values[1]} overall)")
    for one in survey.distinctive_levels[cluster][:NAMED]:
        level = "missing" if one.level is None else f"= {shortened(one.level, 40)}"
        phrases.append(f"{one.column} {level} in about {one.share:.0%} (against {one.overall:.0%})")
    start = f"Cluster {cluster}, with {share(model.weights[cluster])} of the rows,"
    if survey.is_tiny[cluster]:
        return f"{start} is too small to describe without pointing at someone."
    if not phrases:
        return f"{start} is near the average in every column."
    return f"{start} has {', '.join(phrases[:-1])}{' and ' * (len(phrases) > 1)}{phrases[-1]}."


def _centres(survey: Survey) -> str:
    """The columns run down the page, since there may be many."""
    model, columns, tables = survey.clusters, survey.centre_columns[:MOST_COLUMNS], []
    centres = np.where(survey.is_tiny[:, None], np.nan, model.centers)
    for start in range(0, len(model.weights), CLUSTERS_ACROSS):
        own = range(start, min(start + CLUSTERS_ACROSS, len(model.weights)))
        rows = [["share of the rows", "100%", *(share(model.weights[k]) for k in own)]]
        rows += [
            [column.name, *map(column.text, (column.mean, *centres[own, j]))]
            for j, column in enumerate(columns)
        ]
        tables.append(html_table(["", "overall", *(f"cluster {k}" for k in own)], rows))
    return (
        f"<details{' open' * (len(columns) <= FOLDED_COLUMNS)}><summary>The centres in "
        f"{counted(len(columns), 'column')}, in the table's units</summary>"
        f'<div class="scrolls">{"".join(tables)}</div></details>'
    )


def _picture(
    words: str, draws: Sequence[Callable[[Axes, Survey], None]], survey: Survey, height: float
) -> str:
    figure, image = Figure((10.5, height), layout="constrained"), io.BytesIO()
    # The browser sets the text, so letters that matplotlib's own font lacks do no harm.
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings(action="ignore"):
        for place, draw in enumerate(draws, 1):
            draw(figure.add_subplot(1, len(draws), place), survey)
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    source = base64.b64encode(image.getvalue()).decode()
    return f'<img alt="{escape(words)}" src="data:image/svg+xml;base64,{source}">'
