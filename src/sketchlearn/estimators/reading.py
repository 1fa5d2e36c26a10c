"""From the X of scikit-learn's methods, an array or a frame, to a batch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError, listing
from sketchlearn.tables.batch import Batch, join
from sketchlearn.tables.identifiers import hints_at_identifier
from sketchlearn.tables.names import as_names, check_width, default_names, find, unasked
from sketchlearn.tables.schema import Schema

_NUMBERS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": False}


@dataclass(frozen=True)
class Features:
    """The columns that an estimator uses. `in_arrays` names every column of an array for it."""

    schema: Schema
    in_arrays: tuple[str, ...]
    named: bool  # whether the names came from the user, and not from the columns' places
    in_sketch: tuple[str, ...] = ()  # the columns of the sketch, if the fit was on one
    unused: Mapping[str, str] = field(default_factory=dict)  # why others were left out unasked

    @classmethod
    def of_first(
        cls,
        estimator: BaseEstimator,
        X: Any,
        columns: Sequence[Any] | None,
        exclude: Sequence[Any],
        numbers_only: bool,
    ) -> "Features":
        """The columns that are named or else the numbers, or all of them, less those to exclude."""
        X = _from_dict(X)
        if names := (X.column_names if is_arrow(X) else column_names(X)):
            plain = not is_arrow(X) and _all_numbers(X) and not any(map(hints_at_identifier, names))
            if plain and columns is None and not exclude:
                return cls(Schema.of_numbers(names), tuple(names), named=True)
            from sketchlearn.tables.table import Choice, Table

            choice = Choice(columns, exclude, numbers_only=numbers_only, skip_identifiers=True)
            table = Table(X, choice)
            return cls(table.schema, table.schema.names, True, unused=unasked(table.left_out))
        width = check_array(X, estimator=estimator, **_NUMBERS).shape[1]
        check_width(width, "X")
        names = default_names(width)
        excluded = set(find(as_names(exclude), names, "X"))
        chosen = names if columns is None else find(as_names(columns), names, "X")
        if not (chosen := [name for name in chosen if name not in excluded]):
            raise InputError("every column of X is excluded")
        return cls(Schema.of_numbers(chosen), tuple(names), named=False)

    def record_on(self, estimator: Any) -> None:
        """Set the attributes that scikit-learn looks for."""
        estimator.n_features_in_ = len(self.in_arrays)
        vars(estimator).pop("feature_names_in_", None)
        if self.named:
            estimator.feature_names_in_ = np.array(self.in_arrays, object)

    def by_name(self, X: Any) -> Any:
        """A frame's columns in the order of the fit; None if X must be taken by position."""
        labels = list(getattr(X, "columns", ()))
        given = [str(label) for label in labels]
        folded = {name.casefold() for name in given}
        has_all = folded >= {name.casefold() for name in self.schema.names}
        # A sketch cannot tell a frame's x0 and x1 from the names that it gives an array's columns.
        has_some = any(name.casefold() in folded for name in self.in_sketch)
        if not (has_all or has_some or (self.named and column_names(X))):
            return None
        label_of = dict(zip(given, labels, strict=True))
        return X[[label_of[name] for name in find(self.schema.names, given, "X")]]

    def batch(self, estimator: BaseEstimator, X: Any) -> Batch:
        X = _from_dict(X)
        if self.named and is_arrow(X):
            return self._typed_batch(X)
        if is_stream(X):
            return join([self.batch(estimator, block) for block, *_ in blocks_with(X)])
        frame, schema = self.by_name(X), self.schema
        if not schema.is_numeric or (frame is not None and not _all_numbers(frame)):
            return self._typed_batch(frame)
        if frame is not None:
            rows = check_array(frame, estimator=estimator, **_NUMBERS)
        else:
            rows = validate_data(estimator, X, reset=False, **_NUMBERS)
            if self.in_arrays != schema.names:
                rows = rows[:, [self.in_arrays.index(name) for name in schema.names]]
        return Batch.of_numbers(finite_or_missing(rows))

    def _typed_batch(self, frame: Any) -> Batch:
        from sketchlearn.tables.table import Choice, Table

        batches = [] if frame is None else list(Table(frame, Choice(schema=self.schema)).batches())
        if not batches:
            raise InputError(f"X must be a data frame with rows of {listing(self.schema.names)}")
        return join(batches)


def _from_dict(X: Any) -> Any:
    """A dict of columns as an Arrow table. SciPy has a sparse matrix that is a kind of dict."""
    if type(X) is not dict:
        return X
    import pyarrow as pa

    return pa.table(X)


def is_stream(X: object) -> bool:
    """Whether X is an Arrow stream. Arrays are told apart without importing Arrow."""
    if not any(hasattr(type(X), name) for name in ("__arrow_c_stream__", "collect_batches")):
        return False
    from sketchlearn.tables.formats.streams import is_arrow_stream

    return is_arrow_stream(X)


def is_arrow(X: object) -> bool:
    return is_stream(X) or (hasattr(type(X), "__arrow_c_stream__") and hasattr(X, "column_names"))


def blocks_with(X: Any, *beside: Any) -> Iterator[tuple[Any, ...]]:
    """X whole or, if it is a stream, a block at a time, each with its part of y or the weights."""
    if not is_stream(X):
        yield X, *beside
        return
    from sketchlearn.tables.formats.streams import stream_blocks
    from sketchlearn.tables.sampling import SAMPLE_ROWS

    given = [v if v is None or np.isscalar(v) else np.asarray(v) for v in beside]
    lengths, start = {len(values) for values in given if isinstance(values, np.ndarray)}, 0
    for block in stream_blocks(X, SAMPLE_ROWS):  # the first block settles the columns' kinds
        span = slice(start, start := start + len(block))
        if start > min(lengths, default=start):
            break
        yield block, *(v[span] if isinstance(v, np.ndarray) else v for v in given)
    if not start:
        raise InputError("the stream X has no rows; a stream that has been read is used up")
    if lengths - {start}:
        raise InputError("y and sample_weight must have one value for each row of the stream X")


def finite_or_missing(values: Array) -> Array:
    """An infinite cell is a missing one."""
    if max(np.fmax.reduce(values, None), -np.fmin.reduce(values, None)) > limits.MAGNITUDE:
        return np.where(np.abs(values) <= limits.MAGNITUDE, values, np.nan)
    return values


def column_names(X: Any) -> list[str]:
    """Those of a pandas or polars frame, if they are all text."""
    names = list(getattr(X, "columns", ()))
    return [str(name) for name in names] if all(isinstance(n, str) for n in names) else []


def _all_numbers(frame: Any) -> bool:
    return all(
        kind.is_numeric() if hasattr(kind, "is_numeric") else kind.kind in "biuf"
        for kind in frame.dtypes
    )
