"""`sketchlearn.sketch` and `sketchlearn.sketch_periods`."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from sketchlearn.base.arrays import Seed
from sketchlearn.base.files import PathLike
from sketchlearn.execution.periods import Every
from sketchlearn.execution.request import Request
from sketchlearn.features import FeatureMap
from sketchlearn.sketching.sketch import Sketch


def sketch(
    data: Any,
    *,
    like: "Sketch | PathLike | None" = None,
    size: int | None = None,
    cells: int | None = None,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    categories: Sequence[str] = (),
    by: Any = None,
    sample_weight: Any = None,
    missing: Literal["keep", "drop"] | None = None,
    features: FeatureMap | None = None,
    bounds: "Mapping[Any, Any] | PathLike | None" = None,
    epsilon: float | None = None,
    delta: float = 0.0,
    groups: Sequence[Any] | None = None,
    unit: str | None = None,
    max_rows: int | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    device: str | None = None,
    scheduler: Any = None,
    progress: bool = True,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    first_year: int | None = None,
    na: Sequence[str] = (),
    keep_na: bool = False,
    skip: int | None = None,
    skip_footer: int | None = None,
    sheet: str | None = None,
) -> Sketch:
    """Read a table once and return its sketch.

    Parameters
    ----------
    data
        Paths, URLs, folders or globs of Parquet, CSV, TSV, JSON Lines, Excel or .npy files; a Delta
        table's folder; "-" for standard input; an array; a pandas, polars or Arrow table; an Arrow
        stream, such as a DuckDB query; an iterable of arrays or tables; a Dask array or frame; a
        Spark frame; or an array on a GPU.
    like
        A sketch, or its path, whose plan to reuse, so that the two can be added. Its column of
        weights, `na`, `decimal` and `missing` hold too, unless they are given.
    size
        The number of features. By default it follows the table's width.
    cells
        How many cells to sum the rows in, for k-means with many clusters: about eight for each.
        By default a table of more than 32 numbers gets up to 1,024, and any other none.
    columns, exclude
        The columns to keep, or those to leave out. By default every number, category and date is
        kept, and identifiers and free text are left out with a warning.
    categories
        Columns to count as categories, such as codes that are saved as numbers.
    by, sample_weight
        Group names and row weights: a column's name or, for a table in memory, one value a row.
    missing
        "keep", the default, keeps the rows that have missing or infinite cells. "drop" drops, and
        counts, those that lack a number or their group.
    features
        A map from `sketchlearn.features`, applied to the numbers as they are, with no calibration.
    bounds
        {"column": [low, high], ...}, or its JSON file. An entry may also be {"levels": [...]},
        {"range": [low, high], "integer": True}, or a range of dates. It names the columns, and the
        plan then comes from it and the seed alone.
    epsilon, delta, groups
        Make the sketch differentially private for one row. This needs `bounds` and, with `by`,
        the public list of `groups`.
    unit, max_rows
        Protect a person, not a row: the column that identifies one, and how many of each person's
        rows are used. The noise grows in proportion to `max_rows`.
    random_state
        Seeds the plan, never the noise.
    n_jobs
        Threads; by default one for each core. The result does not depend on it.
    device
        "cpu" or "cuda". By default, wherever the data is.
    scheduler
        A Dask scheduler's address, or a client, whose workers are to read the files.
    progress
        Show a progress bar, if standard error is a terminal.
    encoding, delimiter, decimal, header, date_order
        For text files, where these cannot be told from the file.
    first_year
        Two-digit years lie in the hundred years from this one.
    na
        Cells that are missing, such as ``["-999", "<5"]``, beside the usual ones.
    keep_na
        NA is a level in a text file, as Namibia's code is, and not a missing cell.
    skip, skip_footer
        How many lines of each text file lie above and below the table. Empty lines below it are
        not counted. By default, lines that are plainly titles, footnotes or totals are skipped.
    sheet
        The name of the sheet to read, in a workbook that has several.

    Returns
    -------
    Sketch

    Examples
    --------
    >>> import sketchlearn as sl
    >>> monday = sl.sketch({"price": [4.0, 6.0], "shop": ["east", "west"]})
    >>> tuesday = sl.sketch({"price": [8.0, None], "shop": ["east", "north"]}, like=monday)
    >>> (monday + tuesday).mean
    array([6.])
    """
    return Request.of(**locals()).sketch()


def sketch_periods(data: Any, on: str, every: Every = "day", **options: Any) -> dict[str, Sketch]:
    """Read a table once and return a sketch for each day, week or month. They share a plan.

    Parameters
    ----------
    data
        As for `sketch`.
    on : str
        The column of dates. Rows in which it is missing are dropped, with a warning.
    every : {"day", "week", "month"}
        A week starts on Monday. A time with a zone counts by its day in that zone.
    **options
        Those of `sketch`. With `epsilon`, every period within the bounds of `on` is released, and
        all of them together cost that budget once.

    Returns
    -------
    dict
        The sketches in time order, by their first day. A period without rows has an empty one,
        except in a very long gap, such as a stray date leaves.

    Examples
    --------
    >>> import sketchlearn as sl
    >>> table = {"day": ["2026-01-30", "2026-01-31", "2026-02-01"], "sales": [3, 4, 5]}
    >>> {name: s.n_rows for name, s in sl.sketch_periods(table, "day", "month").items()}
    {'2026-01': 2, '2026-02': 1}
    """
    return Request.of(data, **options).by_period(on, every)
