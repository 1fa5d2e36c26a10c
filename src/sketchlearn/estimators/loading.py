"""`sketchlearn.load`: a sketch, or the fitted estimator behind a model file."""

from typing import Any

import sketchlearn
from sketchlearn.base.files import PathLike
from sketchlearn.execution.loading import load_sketch

# By the last word of a model's kind, so that "additive regression" is a regression. They are named
# and not imported, since scikit-learn is slow to load and a sketch does not need it.
_ESTIMATORS = {
    "kmeans": "KMeans",
    "gmm": "GaussianMixture",
    "pca": "PCA",
    "projection": "RandomProjection",
    "regression": "Regressor",
    "classifier": "Classifier",
}


def is_model_file(path: PathLike) -> bool:
    """A model is JSON, and a sketch is a zip file."""
    with open(path, "rb") as file:
        return file.peek().lstrip().startswith(b"{")


def load(path: PathLike) -> Any:
    """Read a sketch file or a model file.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Sketch or estimator
        A model file gives the fitted estimator. It holds no rows, so it refuses `partial_fit`.

    Examples
    --------
    >>> import sketchlearn as sl
    >>> sl.sketch({"age": [30, 40, 50]}).save("ages.sketch")
    >>> sl.load("ages.sketch").n_rows
    3
    """
    if not is_model_file(path):
        return load_sketch(path)
    from sketchlearn.models.model_file import load_model

    model = load_model(path)
    return getattr(sketchlearn, _ESTIMATORS[model.kind.split()[-1]])._from_model(model)
