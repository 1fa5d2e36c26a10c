"""One function for each picture. Each draws on the Axes that it is given."""

from typing import Any

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.ndimage import gaussian_filter

from sketchlearn.base.arrays import Array
from sketchlearn.base.display import shortened
from sketchlearn.base.errors import InputError
from sketchlearn.models.clustering.kmeans import KMeansModel
from sketchlearn.report import binning
from sketchlearn.report.markup import BLUE, ORANGE
from sketchlearn.report.survey import Survey
from sketchlearn.sketching.column_profiles import CategoryProfile, ContinuousProfile

MOST_COLUMNS = 24  # in one picture
VERBATIM = {"parse_math": False, "usetex": False}  # for names from the data, dollar signs and all


def label(name: str) -> str:
    return shortened("".join(c if c.isprintable() else " " for c in name), 28)


def _span(values: Array) -> tuple[float, float]:
    """Where nearly all the values lie."""
    low, high = np.quantile(values, [0.002, 0.998])
    margin = max(0.5 * (high == low), 1e-9 * abs(high))
    return float(low - margin), float(high + margin)


def plot_column(ax: Any, survey: Survey, column: str) -> None:
    """Draw a column's histogram or its levels, with the second sketch's as an outline.

    The first and last bars of a histogram also hold the far tails.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
    survey : Survey
    column : str

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import sketchlearn as sl
    >>> survey = sl.report.Survey.of(sl.sketch({"plan": ["free", "free", "gold"]}))
    >>> figure, ax = plt.subplots()
    >>> sl.report.plot_column(ax, survey, "plan")
    >>> [label.get_text() for label in ax.get_xticklabels()]
    ['free', 'gold']
    """
    own = survey.sketch.profile[column]
    columns = [s.profile.columns.get(own.name) for s in survey.sketches]
    if isinstance(own, ContinuousProfile):
        own = binning.finest([c for c in columns if isinstance(c, ContinuousProfile)])
        bars = binning.bars(own, survey.histograms(own.name))
        edges, shares = bars.edges, bars.shares[:, 1:-1].copy()
        shares[:, 0] += bars.shares[:, 0]
        shares[:, -1] += bars.shares[:, -1]
        marks = binning.ticks(own, edges[0], edges[-1])
        ax.set_xticks(list(marks), marks.values())
    else:
        counts = [c.levels for c in columns if isinstance(c, CategoryProfile)]
        levels, shares = binning.level_shares(counts)
        edges = np.arange(len(levels) + 1) - 0.5
        ax.set_xticks(range(len(levels)), map(label, levels), rotation=35, ha="right", **VERBATIM)
    for heights, colour, filled in zip(shares, (BLUE, ORANGE), (True, False), strict=False):
        ax.stairs(
            heights, edges, fill=filled, color=colour, alpha=0.75 if filled else 1, linewidth=1.5
        )
    ax.set_title(label(own.name), fontsize="medium", **VERBATIM)
    ax.set_yticks([])
    ax.spines[["left", "top", "right"]].set_visible(False)


def plot_plane(ax: Any, survey: Survey) -> None:
    """Draw the density on the first two principal components, with the clusters' centres.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
    survey : Survey
        One that has clusters of numbers.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import sketchlearn as sl
    >>> sketch = sl.sketch({"x": [0, 1, 8, 9] * 25, "y": [1, 0, 9, 8] * 25}, size=64)
    >>> figure, ax = plt.subplots()
    >>> sl.report.plot_plane(ax, sl.report.Survey.of(sketch, n_clusters=2))
    >>> ax.get_xlabel()
    'first component (98% of the variance)'
    """
    plane, model = survey.plane, survey.clusters
    rows = survey.rows[:, [survey.sketch.columns.index(name) for name in plane.columns]]
    points, centres = (
        np.pad(plane.predict(own), ((0, 0), (0, 1)))[:, :2]
        for own in (rows, model.centers[:, : len(plane.columns)])
    )
    spans = [_span(values) for values in points.T]
    counts = gaussian_filter(np.histogram2d(points[:, 0], points[:, 1], 120, spans)[0], 1.3)
    ax.imshow(
        counts.T,
        origin="lower",
        extent=np.ravel(spans),
        aspect="auto",
        cmap="Blues",
        norm=PowerNorm(0.6),
    )
    for number in np.flatnonzero(~survey.is_tiny):  # a far one is shown at the edge
        place = np.clip(centres[number], *np.transpose(spans))
        badge = {"boxstyle": "circle", "facecolor": "white", "edgecolor": ORANGE, "linewidth": 1.5}
        ax.text(*place, str(number), ha="center", va="center", bbox=badge, fontsize="small")
    shares = np.r_[plane.explained_variance, 0] / (plane.total_variance or 1)
    ax.set_xlabel(f"first component ({shares[0]:.0%} of the variance)")
    ax.set_ylabel(f"second component ({shares[1]:.0%})")


def plot_costs(ax: Any, survey: Survey) -> None:
    """Draw the k-means cost against K. A ring marks the chosen K, and a cross a poor verdict.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
    survey : Survey
        One that found its own clusters, and was not given a model.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import sketchlearn as sl
    >>> survey = sl.report.Survey.of(sl.sketch({"x": [0, 1, 8, 9] * 25}, size=64))
    >>> figure, ax = plt.subplots()
    >>> sl.report.plot_costs(ax, survey)
    >>> ax.lines[0].get_ydata()[:2].round(1)  # the share of the variance left by K = 1 and 2
    array([1., 0.])
    """
    if not survey.models or not isinstance(survey.model, KMeansModel):
        raise InputError("costs need a survey that chose its own clusters")
    models = [*survey.models, survey.model]
    counts, left = np.array([(len(model.centers), 1 - model.explained) for model in models]).T
    poor = np.array([not model.verdict.good for model in models])
    ax.plot(counts[:-1], left[:-1], ".-", color=BLUE)
    ax.plot(counts[poor], left[poor], "x", color="crimson", markersize=9, label="poor verdict")
    if poor.any():
        ax.legend(frameon=False)
    ax.plot(counts[-1], left[-1], "o", color=ORANGE, fillstyle="none", markersize=12)
    ax.set(xlabel="K", ylabel="cost, as a share of the variance", ylim=(0, 1.05))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.spines[["top", "right"]].set_visible(False)


def plot_profiles(ax: Any, survey: Survey) -> None:
    """Draw each cluster's centre in z-scores, for the columns in which the clusters differ most.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
    survey : Survey
        One that has clusters.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import sketchlearn as sl
    >>> sketch = sl.sketch({"minutes": [9, 10, 11, 49, 51] * 20}, size=64)
    >>> figure, ax = plt.subplots()
    >>> sl.report.plot_profiles(ax, sl.report.Survey.of(sketch, n_clusters=2))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['0 (60.0%)', '1 (40.0%)']
    """
    model, scores = survey.clusters, survey.centre_scores
    shown = np.sort(np.argsort(-(model.weights @ scores**2), kind="stable")[:MOST_COLUMNS])
    image = ax.imshow(scores[:, shown], cmap="RdBu_r", vmin=-2.5, vmax=2.5, aspect="auto")
    names = [label(survey.centre_columns[j].name) for j in shown]
    ax.set_xticks(range(len(shown)), names, rotation=35, ha="right", **VERBATIM)
    ax.set_yticks(range(len(scores)), [f"{k} ({w:.1%})" for k, w in enumerate(model.weights)])
    ax.set_ylabel("cluster")
    ax.figure.colorbar(image, ax=ax, label="z-score", extend="both", aspect=12, pad=0.02)


def plot_changes(ax: Any, survey: Survey) -> None:
    """Draw a bar for each of the columns that moved most between two sketches.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
    survey : Survey
        One of two sketches.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import sketchlearn as sl
    >>> before = sl.sketch({"price": [1, 2, 3] * 50}, size=64)
    >>> after = sl.sketch({"price": [2, 3, 3] * 50}, like=before)
    >>> figure, ax = plt.subplots()
    >>> sl.report.plot_changes(ax, sl.report.Survey.of(before, after))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['price']
    """
    if survey.comparison is None:
        raise InputError("changes need a survey of two sketches")
    moves = survey.comparison.columns[:12][::-1]
    ax.barh(range(len(moves)), [move.distance for move in moves], color=ORANGE)
    ax.set_yticks(range(len(moves)), [label(move.column) for move in moves], **VERBATIM)
    ax.set_xlabel("move, in standard deviations")
    ax.spines[["top", "right"]].set_visible(False)
