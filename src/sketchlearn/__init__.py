"""Compressive learning: read a table once, keep a small sketch, and learn models from it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sketchlearn import features, guarantees, metrics, reduction, report, sensing
    from sketchlearn.base.errors import InputError, InputWarning
    from sketchlearn.conversion.converting import convert
    from sketchlearn.drift.comparison import compare
    from sketchlearn.drift.monitoring import monitor
    from sketchlearn.estimators.classifier import Classifier
    from sketchlearn.estimators.kmeans import KMeans
    from sketchlearn.estimators.loading import load
    from sketchlearn.estimators.mixture import GaussianMixture
    from sketchlearn.estimators.network import GenerativeNetwork
    from sketchlearn.estimators.pca import PCA
    from sketchlearn.estimators.projection import RandomProjection
    from sketchlearn.estimators.regressor import Regressor
    from sketchlearn.execution.api import sketch, sketch_periods
    from sketchlearn.queries.answers import query
    from sketchlearn.sketching.sketch import Sketch
    from sketchlearn.synthesis.synthesiser import sample

__version__ = "0.1.0"
__all__ = [
    "PCA",
    "Classifier",
    "GaussianMixture",
    "GenerativeNetwork",
    "InputError",
    "InputWarning",
    "KMeans",
    "RandomProjection",
    "Regressor",
    "Sketch",
    "compare",
    "convert",
    "features",
    "guarantees",
    "load",
    "metrics",
    "monitor",
    "query",
    "reduction",
    "report",
    "sample",
    "sensing",
    "sketch",
    "sketch_periods",
]

# Each name is imported on first use, because scikit-learn and Numba take seconds to load.
_HOMES = {
    "Classifier": "estimators.classifier",
    "GaussianMixture": "estimators.mixture",
    "GenerativeNetwork": "estimators.network",
    "InputError": "base.errors",
    "InputWarning": "base.errors",
    "KMeans": "estimators.kmeans",
    "PCA": "estimators.pca",
    "RandomProjection": "estimators.projection",
    "Regressor": "estimators.regressor",
    "Sketch": "sketching.sketch",
    "compare": "drift.comparison",
    "convert": "conversion.converting",
    "monitor": "drift.monitoring",
    "load": "estimators.loading",
    "query": "queries.answers",
    "sample": "synthesis.synthesiser",
    "sketch": "execution.api",
    "sketch_periods": "execution.api",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'sketchlearn' has no attribute {name!r}")
    if name == "report":
        return import_module("sketchlearn.base.errors").need(
            "sketchlearn.report", "plot", "plotting"
        )
    module = import_module(f"sketchlearn.{_HOMES.get(name, name)}")
    return getattr(module, name) if name in _HOMES else module


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
