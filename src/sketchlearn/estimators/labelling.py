"""A fitted model's figures with their labels, for a frame or for a notebook."""

from typing import Any

import numpy as np

from sketchlearn.base.display import html_table, number
from sketchlearn.models.model import Model

SHOWN_ROWS, SHOWN_COLUMNS = 30, 16
Figures = tuple[str, list[Any], dict[str, Any]]  # what the rows are, their labels, and the columns


def figures(model: Any) -> Figures:
    names = model.inputs.schema.by_kind
    if model.kind in ("kmeans", "gmm"):
        levels = model.inputs.levels
        labels = [n if n not in levels else f"{n}={k}" for n in names for k in levels.get(n, [0])]
        columns = dict(zip(labels, model.centers.T, strict=True))
        return "cluster", list(range(len(model.weights))), {"(share)": model.weights, **columns}
    if model.kind == "pca":
        return "column", list(names), {f"pc{k}": own for k, own in enumerate(model.components)}
    if model.kind == "linear regression":
        terms = model.terms()
        columns = {
            key: np.array([t[key] for t in terms], float)
            for key in ("coefficient", "standard_error")
        }
        return "term", [own["name"] for own in terms], columns
    if hasattr(model, "trees"):
        return "column", list(names), {"share of the splits": model.trees.uses(len(names))}
    if hasattr(model, "priors"):
        return "class", list(model.classes), {"share": model.priors}
    terms = getattr(model, "terms", {})
    return "column", list(terms), {"spread of its effect": [own.strength for own in terms.values()]}


def as_html(model: Model) -> str:
    title, labels, columns = figures(model)
    shown = list(columns)[:SHOWN_COLUMNS]
    rows = [
        [label, *("" if np.isnan(x := columns[name][k]) else number(x) for name in shown)]
        for k, label in enumerate(labels[:SHOWN_ROWS])
    ]
    is_cut = len(labels) > SHOWN_ROWS or len(columns) > SHOWN_COLUMNS
    lines = [*["to_frame() gives the rest."] * is_cut, *model.verdict.lines()]
    table = html_table([title, *shown], rows) if rows else ""
    return table + html_table([f"The {model.kind} model"], ([line] for line in lines))
