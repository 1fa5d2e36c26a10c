"""A fitted model's figures with their labels, for a frame or for a notebook."""

from typing import Any

import numpy as np

from sketchlearn.base.display import html_table, number
from sketchlearn.models.clustering.kmeans import KMeansModel
from sketchlearn.models.clustering.mixture import MixtureModel
from sketchlearn.models.model import ClassifierModel, Model
from sketchlearn.models.pca import PCAModel
from sketchlearn.models.prediction.additive import AdditiveModel
from sketchlearn.models.prediction.boosted import BoostedClassifier, BoostedRegression
from sketchlearn.models.prediction.linear import LinearModel

SHOWN_ROWS, SHOWN_COLUMNS = 30, 16
Figures = tuple[str, list[Any], dict[str, Any]]  # what the rows are, their labels, and the columns


def figures(model: Model) -> Figures:
    names, levels = model.inputs.schema.by_kind, model.inputs.levels
    match model:
        case KMeansModel() | MixtureModel():
            labels = []
            for name in names:
                labels += [f"{name}={own}" for own in levels[name]] if name in levels else [name]
            columns = {"(share)": model.weights, **dict(zip(labels, model.centers.T, strict=True))}
            return "cluster", list(range(len(model.weights))), columns
        case PCAModel():
            return "column", list(names), {f"pc{k}": own for k, own in enumerate(model.components)}
        case LinearModel():
            terms, keys = model.terms(), ("coefficient", "standard_error")
            columns = {key: np.array([term[key] for term in terms], float) for key in keys}
            return "term", [term["name"] for term in terms], columns
        case BoostedRegression() | BoostedClassifier():
            return "column", list(names), {"share of the splits": model.trees.uses(len(names))}
        case ClassifierModel():
            return "class", list(model.classes), {"share": model.priors}
    additive = model.terms if isinstance(model, AdditiveModel) else {}
    strengths = [term.strength for term in additive.values()]
    return "column", list(additive), {"spread of its effect": strengths}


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
