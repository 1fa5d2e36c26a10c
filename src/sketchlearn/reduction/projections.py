"""Random linear maps that keep distances. Each follows from its method, shape and seed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sketchlearn.base import limits, portable
from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError, listing
from sketchlearn.base.threads import ordered_map, thread_count
from sketchlearn.base.walsh import walsh_hadamard

METHODS = ("gaussian", "sparse", "hadamard")
PER_COLUMN = 16  # nonzeros of the sparse map


@dataclass(frozen=True)
class RandomMap:
    """A random linear map to fewer numbers, which keeps squared lengths on average.

    Parameters
    ----------
    method : {"gaussian", "sparse", "hadamard"}
        "gaussian" has independent entries. "sparse" has 16 entries of ±1/4 in each column, one in
        each band of rows. "hadamard" applies random signs and a fast Hadamard transform, and then
        adds the results, with signs, into `count` buckets.
    width, count : int
        How many numbers go in, and how many come out.
    seed : int
        The same parameters give the same map on any machine.

    Attributes
    ----------
    matrix : ndarray or sparse array of shape (count, width)

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import reduction
    >>> codes = reduction.RandomMap("sparse", 1000, 64, seed=0).encode(np.eye(3, 1000))
    >>> codes.shape, np.linalg.norm(codes, axis=1).round(2)
    ((3, 64), array([1., 1., 1.]))
    """

    method: str
    width: int
    count: int
    seed: int

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(
                f"the method must be pca or one of {listing(METHODS)}, not {self.method!r}"
            )
        limits.check_count(self.width, "the number of columns", limits.SIGNAL)
        limits.check_count(self.count, "the number of components", self.width)
        if self.method == "gaussian":
            self._check_dense("use the sparse or the hadamard method")

    def _check_dense(self, advice: str) -> None:
        limits.check_bytes(
            8 * self.count * self.width, f"a {self.count:,} × {self.width:,} matrix", advice
        )

    @cached_property
    def matrix(self) -> Any:
        """count × width; a SciPy matrix for the sparse method."""
        if self.method == "gaussian":
            return portable.matrix(self.seed, "gaussian", self.count, self.width)
        if self.method == "sparse":
            from scipy.sparse import csc_array

            each = min(PER_COLUMN, self.count)
            edges = np.arange(each + 1) * self.count // each
            words = portable.words(self.seed, "rows", self.width, each, dtype="<u4")
            places = edges[:-1] + words % np.diff(edges)
            values = portable.signs(self.seed, "signs", places.size) / np.sqrt(each)
            return csc_array(
                (values, places.ravel(), each * np.arange(self.width + 1)), (self.count, self.width)
            )
        self._check_dense("the hadamard method can encode without it")
        signs, buckets, gains = self._folding
        rows = (walsh_hadamard(gains * (buckets == k)) for k in range(self.count))
        return np.array([row[: self.width] * signs for row in rows])

    @cached_property
    def _folding(self) -> tuple[Array, Array, Array]:
        size = 1 << (self.width - 1).bit_length()
        buckets = (portable.permutation(self.seed, "buckets", size) % self.count).astype(np.uint32)
        gains = portable.signs(self.seed, "gains", size) / np.sqrt(size)
        return portable.signs(self.seed, "signs", self.width), buckets, gains

    def encode(self, rows: Any, threads: int | None = None) -> Array:
        """For dense or SciPy sparse rows. Float32 stays float32."""
        dtype = np.dtype(np.float32 if rows.dtype == np.float32 else np.float64)
        if self.method != "hadamard":
            product = rows @ self.matrix.astype(dtype, copy=False).T
            return product.toarray() if hasattr(product, "toarray") else product
        from sketchlearn.reduction.folding import fold_rows

        signs, buckets, gains = (
            a.astype(dtype) if a.dtype.kind == "f" else a for a in self._folding
        )
        out, step = np.zeros((rows.shape[0], self.count), dtype), 1 + (1 << 20) // self.width

        def fold(start: int) -> None:
            some = rows[start : start + step]
            some = np.ascontiguousarray(some.toarray() if hasattr(some, "toarray") else some, dtype)
            fold_rows(some, signs, buckets, gains, out[start : start + step])

        list(ordered_map(fold, range(0, len(out), step), thread_count(threads)))
        return out

    def decode(self, codes: Array, sparsity: int | None = None) -> Array:
        """The shortest rows with these codes or, given a `sparsity`, rows with so many nonzeros."""
        if sparsity is not None:
            from sketchlearn.sensing.greedy import omp

            return np.array([omp(self.matrix, code, sparsity).x for code in codes])
        gram = self.matrix @ self.matrix.T
        gram = gram.toarray() if hasattr(gram, "toarray") else gram
        return codes @ np.linalg.pinv(gram, 1e-13, hermitian=True) @ self.matrix


def distortions(rows: Any, codes: Array) -> Array:
    """The relative error in the squared distance between each pair of rows, after a reduction.

    Parameters
    ----------
    rows : array-like of shape (n, d)
    codes : ndarray of shape (n, k)
        The same rows, reduced.

    Returns
    -------
    ndarray
        |‖code − code′‖² / ‖row − row′‖² − 1|, for each pair of rows that differ.

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import reduction
    >>> rows = np.array([[0, 0], [3, 4], [3, 0]])
    >>> reduction.distortions(rows, rows[:, :1]).round(2)
    array([0.64, 0.  , 1.  ])
    """
    from scipy.spatial.distance import pdist

    before, after = pdist(rows, "sqeuclidean"), pdist(codes, "sqeuclidean")
    return np.abs(after[before > 0] / before[before > 0] - 1)
