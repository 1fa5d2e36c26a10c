"""Pictures of a sketch. Each plot draws a `Survey` on an Axes, and `write` puts them on a page."""

from sketchlearn.report.page import write
from sketchlearn.report.plots import (
    plot_changes,
    plot_column,
    plot_costs,
    plot_plane,
    plot_profiles,
)
from sketchlearn.report.survey import Survey

__all__ = [
    "Survey",
    "plot_changes",
    "plot_column",
    "plot_costs",
    "plot_plane",
    "plot_profiles",
    "write",
]
