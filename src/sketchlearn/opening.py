"""`sketchlearn.load`."""

from typing import Any

from sketchlearn import loading
from sketchlearn.files import PathLike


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
        return loading.load(path)
    from sketchlearn.estimators.loading import load_estimator  # scikit-learn is slow to import

    return load_estimator(path)
