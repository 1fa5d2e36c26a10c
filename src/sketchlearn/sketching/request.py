"""`sketchlearn.sketch`: check what was asked for, and have it done."""

from collections.abc import Callable, Sequence
from typing import Any

from sketchlearn import limits
from sketchlearn.arrays import Seed
from sketchlearn.errors import InputError, listing
from sketchlearn.features import FeatureMap
from sketchlearn.files import PathLike
from sketchlearn.sketching.calibration import given_encoder
from sketchlearn.sketching.encoder import Encoder
from sketchlearn.sketching.scan import Scan
from sketchlearn.sketching.sketch import Sketch, load
from sketchlearn.sources.blocks import ReadOptions
from sketchlearn.sources.table import Table, as_names
from sketchlearn.threads import thread_count


def sketch(
    data: Any,
    *,
    like: "Sketch | PathLike | None" = None,
    size: int | None = None,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    by: Any = None,
    sample_weight: Any = None,
    missing: str = "stop",
    features: FeatureMap | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    _opened: Callable[[Table], None] | None = None,
) -> Sketch:
    """Read a table once and return its sketch.

    Parameters
    ----------
    data
        Paths, folders or globs of Parquet, CSV, TSV or .npy files; "-" for standard input; an
        array; a pandas, polars or Arrow table; or an iterable of arrays or tables.
    like
        A sketch, or its path, whose encoder to reuse, so that the two can be added.
    size
        The number of features. By default it follows the table's width.
    columns, exclude
        The features to use, or those to leave out. By default, every numeric column is used.
    by, sample_weight
        Group names and row weights: a column's name or, for a table in memory, one value a row.
    missing
        Rows with a missing value are dropped and counted. "stop" raises an error if that is over
        a tenth of them; "drop" accepts any loss.
    features
        A map from `sketchlearn.features`, applied to the rows as they are, with no calibration.
    random_state
        Seeds the encoder.
    n_jobs
        Threads; by default one for each core. The result does not depend on it.
    progress
        Show a progress bar, if standard error is a terminal.
    encoding, delimiter, decimal, header
        For text files, where these cannot be told from the file.
    """
    if missing not in ("stop", "drop"):
        raise InputError(f'missing must be "stop" or "drop", not {missing!r}')
    if size is not None:
        size = limits.check_count(size, "the size", limits.SIZE)
    if features is not None and not isinstance(features, FeatureMap):
        raise InputError("features must be a feature map, such as sketchlearn.features.Fourier(W)")
    if like is not None and features is not None:
        raise InputError("like and features each decide the encoder; give only one")
    threads = thread_count(n_jobs)
    encoder = None if like is None else (like if isinstance(like, Sketch) else load(like)).encoder
    fixed = encoder is not None and columns is None
    if encoder:
        columns = _columns_of(encoder, columns, exclude)

    options = ReadOptions(encoding, delimiter, decimal, header)
    table = Table(data, columns, exclude, sample_weight, by, options, fixed)
    if _opened:
        _opened(table)
    if features:
        encoder = given_encoder(table.selection.features, features)
    group_column = table.selection.by or (
        None if by is None else str(getattr(by, "name", None) or "group")
    )
    scan = Scan(table, group_column, missing == "drop", threads, progress)
    if encoder is None:
        return scan.calibrating(size, random_state)
    if size not in (None, encoder.features.size):
        raise InputError(f"the encoder's size is {encoder.features.size}, so it cannot be {size}")
    return scan.with_encoder(encoder)


def _columns_of(
    encoder: Encoder, columns: Sequence[str] | None, exclude: Sequence[str]
) -> Sequence[str]:
    """The encoder's columns, unless the user asked for others."""
    own = set(encoder.columns)
    stems = {name.rpartition("[")[0] or name for name in own}
    if (columns is not None and set(as_names(columns)) not in (own, stems)) or own & set(
        as_names(exclude)
    ):
        raise InputError(f"the encoder fixes the columns: {listing(encoder.columns, 20)}")
    return encoder.columns
