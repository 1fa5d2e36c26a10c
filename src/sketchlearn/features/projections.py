"""Projections: the linear half of a feature map."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.archive import Arrays, shaped
from sketchlearn.base.arrays import Array, frozen
from sketchlearn.base.errors import InputError

Summer = Callable[[Array, Array | None], Array]  # rows and weights to summed features


class Projection(ABC):
    """The base class of projections: a linear map W from d columns to m numbers.

    Call one on an n × d array to get `rows @ W.T`. A subclass need not store W as a matrix.

    Attributes
    ----------
    count, width : int
        m and d.
    matrix : ndarray of shape (m, d)
    lengths : ndarray of shape (m,)
        The length of each row of W.

    Examples
    --------
    >>> from sketchlearn import features
    >>> W = features.gaussian(3, 100, bandwidth=1.0)
    >>> isinstance(W, features.Projection), W.count, W.width
    (True, 100, 3)
    """

    count: int
    width: int

    @abstractmethod
    def __call__(self, rows: Array) -> Array:
        """`rows @ W.T`."""

    @property
    @abstractmethod
    def matrix(self) -> Array:
        """W, as a decoder knows it."""

    @property
    def lengths(self) -> Array:
        """Of W's rows."""
        return np.linalg.norm(self.matrix, axis=1)

    def adjoint(self, values: Array) -> Array:
        """`values @ W`."""
        return values @ self.matrix

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """What a file must hold to rebuild it."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Arrays, width: int) -> "Projection": ...

    def fourier_kernel(self, octaves: int) -> Summer | None:
        """A fused way to sum exp(−i W row), if there is one."""
        return None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.count} × {self.width})"


class Dense(Projection):
    """A projection by a given matrix.

    Parameters
    ----------
    matrix : array-like of shape (m, d)
        Finite real numbers, with one row for each frequency.

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import features
    >>> features.Dense([[1, 0], [1, 1], [0, 2]])(np.array([[3, 4]]))
    array([[3., 7., 8.]])
    """

    def __init__(self, matrix: Any) -> None:
        if np.ndim(matrix) != 2 or np.iscomplexobj(matrix) or not np.isfinite(matrix).all():
            raise InputError("a projection must be an m × d matrix of finite real numbers")
        self._matrix = frozen(matrix)
        self.count = limits.check_count(len(self._matrix), "the number of features", limits.SIZE)
        self.width = limits.check_count(self._matrix.shape[1], "the width", limits.COLUMNS)

    def __call__(self, rows: Array) -> Array:
        return rows @ self._matrix.T

    @property
    def matrix(self) -> Array:
        return self._matrix

    def arrays(self) -> dict[str, Array]:
        return {"frequencies": self._matrix}

    @classmethod
    def from_arrays(cls, arrays: Arrays, width: int) -> "Dense":
        return cls(shaped(arrays["frequencies"], None, width))

    def fourier_kernel(self, octaves: int) -> Summer:
        from sketchlearn.features.fourier_kernel import FourierKernel

        return FourierKernel(self._matrix, octaves)
