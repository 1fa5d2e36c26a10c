"""Parquet, .npy, and tables in memory."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import frame

import sketchlearn as sl
from sketchlearn.tables.batch import join
from sketchlearn.tables.schema import Schema
from sketchlearn.tables.table import Choice, Table
from sketchlearn.tables.writer import batch_of, write_table


def whole(data, **choice):
    return join(list(Table(data, Choice(**choice)).batches()))


def saved(name):
    def save(table):
        write_table(name, iter([batch_of(table.columns, table.to_numpy().T)]))
        return name

    return save


SOURCES = {
    "array": lambda table: table.to_numpy(),
    "lists": lambda table: table.to_numpy().tolist(),
    "polars": pl.from_pandas,
    "lazy polars": lambda table: pl.from_pandas(table).lazy(),
    "arrow": pa.Table.from_pandas,
    "blocks": lambda table: (table[start : start + 70] for start in range(0, 700, 70)),
    "reordered blocks": lambda table: iter([table[:9], table[:0], table[9:][["c", "a", "b"]]]),
    **{kind: saved(f"t.{kind}") for kind in ("csv", "tsv", "csv.gz", "parquet", "npy")},
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_source_gives_the_same_rows(rng, kind):
    rows = rng.normal(size=(500, 3))
    rows[7], rows[8] = np.nan, [np.inf, -1e200, 1]
    batch = whole(SOURCES[kind](frame(rows)), schema=Schema.of_numbers("abc"))
    rows[8, :2] = np.nan
    np.testing.assert_array_equal(batch.numbers, rows)


def test_parquet_types():
    table = {
        "nullable": pa.array([1, None, 3], pa.int16()),
        "decimal": [Decimal("1.10"), Decimal("2.20"), Decimal("3.30")],
        "flag": [True, True, False],
        "coded": pa.array([5.0, 5.0, 7.0]).dictionary_encode(),
        "word": pa.array(["a", "b", "a"]).dictionary_encode(),
        "embedding": pa.array([[1, 2], [0, 0], [3, 6]], pa.list_(pa.float32(), 2)),
    }
    pq.write_table(pa.table(table), "t.parquet")
    schema = Table("t.parquet").schema
    assert [column.form for column in schema][:3] == ["integer", "float", "boolean"]
    assert schema.numbers[3:] == ("coded", "embedding[0]", "embedding[1]")
    assert schema.categories == ("word",)
    means = np.nanmean(whole("t.parquet").numbers, axis=0)
    assert means == pytest.approx([2, 2.2, 2 / 3, 17 / 3, 4 / 3, 8 / 3])


def test_a_pandas_index_is_not_a_feature():
    pd.DataFrame({"p": [1.0, 3.0]}, index=pd.Index([70, 9], name="id")).to_parquet("t.parquet")
    assert Table("t.parquet").schema.names == ("p",)


def test_a_partitioned_folder_with_files_that_differ():
    for year, columns in ((2025, {"p": [1], "q": [10.0]}), (2026, {"q": [30], "p": [3.5]})):
        Path(f"my data/year={year}").mkdir(parents=True)
        pq.write_table(pa.table(columns), f"my data/year={year}/part [0].parquet")
    Path("my data/_SUCCESS").touch()
    pq.write_table(pa.table({"p": [1], "q": [1]})[:0], "my data/empty.parquet")
    batch = whole("my data", by="year")
    assert batch.numbers.tolist() == [[1, 10], [3.5, 30]]
    assert batch.groups.cells().tolist() == ["2025", "2026"]
    assert whole("my data").categories[0].cells().tolist() == ["2025", "2026"]


def test_a_later_block_without_a_column_is_refused_by_name(rng):
    table = frame(rng.normal(size=(5, 3)))
    with pytest.raises(sl.InputError, match="block 2 lacks column b"):
        whole(iter([table, table[["a", "c"]]]))


@pytest.mark.parametrize("data", [np.empty((0, 3)), iter([]), pd.DataFrame({"p": []}), []])
def test_an_empty_input_is_an_error(data):
    with pytest.raises(sl.InputError, match="no rows"):
        whole(data)


@pytest.mark.parametrize("name", ["t.parquet", "t.npy"])
def test_a_file_that_is_cut_short(rng, name):
    path = Path(saved(name)(frame(rng.normal(size=(500, 3)))))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(sl.InputError, match="cut short"):
        whole(path)


def test_written_text_cannot_become_a_formula():
    labels = np.array(["=1+1", "@x", "-2", "+a", "plain"], object)
    write_table("t.csv", iter([batch_of(["=name"], [labels])]))
    written = pd.read_csv("t.csv", dtype=str)
    assert written["'=name"].tolist() == ["'=1+1", "'@x", "-2", "'+a", "plain"]
