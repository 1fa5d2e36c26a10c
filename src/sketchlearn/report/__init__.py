"""Pictures of a sketch. Each plot draws a `Survey` on an Axes, and two functions write pages.

The module can also be called, as `sketchlearn.report(sketch)`, for a page to show in a notebook.

Examples
--------
>>> import sketchlearn as sl
>>> page = sl.report(sl.sketch({"team": ["a", "b"] * 50}), title="Teams")
>>> "Teams" in page._repr_html_()
True
"""

import sys
from types import ModuleType
from typing import Any

from sketchlearn.report import page as _page
from sketchlearn.report.markup import Page
from sketchlearn.report.page import write
from sketchlearn.report.plots import (
    plot_changes,
    plot_column,
    plot_costs,
    plot_plane,
    plot_profiles,
)
from sketchlearn.report.survey import Survey
from sketchlearn.report.timeline import write_timeline
from sketchlearn.sketching.sketch import Sketch

__all__ = [
    "Survey",
    "plot_changes",
    "plot_column",
    "plot_costs",
    "plot_plane",
    "plot_profiles",
    "write",
    "write_timeline",
]


class _CallableModule(ModuleType):
    def __call__(
        self, sketch: Sketch, other: Sketch | None = None, *, title: str = "Sketch", **options: Any
    ) -> Page:
        """The page about a sketch. The options are those of `Survey.of`."""
        return _page.page(Survey.of(sketch, other, **options), title)


sys.modules[__name__].__class__ = _CallableModule
