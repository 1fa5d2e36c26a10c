"""Files that change, folders that hold more than their table, and what is written to be read."""

import os
import sys
import types
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sketchlearn.base.errors import InputError
from sketchlearn.tables.batch import join
from sketchlearn.tables.table import Choice, Table
from sketchlearn.tables.writer import write_table

ROWS = np.random.default_rng(0).normal(size=(140_000, 2)).round(3)


def save(path, rows=ROWS[:5]):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    frame = pd.DataFrame(rows, columns=["a", "b"])
    if path.suffix == ".npy":
        np.save(path, rows)
    elif path.suffix == ".csv":
        frame.to_csv(path, index=False)
    else:
        frame.to_parquet(path, row_group_size=20_000)
    return path


def cut(path):
    data = path.read_bytes()
    os.truncate(path, data.index(b"\n", len(data) // 2) + 1)


def append(path):
    with path.open("ab") as file:
        file.write(b"1,2\n")


def rewrite_keeping_times(path):
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"1", b"2"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def swap(path):
    os.replace(save(path.with_stem("new"), -ROWS[:100]), path)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    return {
        kind: save(folder / f"t.{kind}", ROWS).read_bytes() for kind in ("csv", "parquet", "npy")
    }


@pytest.mark.parametrize("change", [cut, append, rewrite_keeping_times, swap, Path.unlink])
@pytest.mark.parametrize("kind", ["csv", "parquet", "npy"])
def test_a_file_that_changes_is_refused(tmp_path, originals, kind, change):
    path = tmp_path / f"t.{kind}"
    path.write_bytes(originals[kind])
    table = Table(path)
    batches = table.batches()
    next(batches)
    change(path)
    for rest in (batches, table.batches(), table.pilot(10, lambda: True)):
        with pytest.raises(InputError, match="changed while it was being read"):
            list(rest)


@pytest.mark.parametrize("rows", [ROWS, np.asfortranarray(ROWS), ROWS[:, 0], ROWS.astype(">f4")])
def test_npy_files_of_every_layout(tmp_path, rows):
    np.save(tmp_path / "t.npy", rows)
    read = join(list(Table(tmp_path / "t.npy").batches())).numbers
    np.testing.assert_array_equal(read, rows.reshape(len(rows), -1))


@pytest.mark.parametrize(
    ("kind", "log"),
    [
        ("Hudi", ".hoodie/hoodie.properties"),
        ("Iceberg", "metadata/v1.metadata.json"),
        ("Iceberg", "metadata/00001-8a1f3c52-7d1e-4b0a-9c55-0e2f6a7b8c9d.metadata.json"),
    ],
)
def test_tables_with_a_log_are_refused_however_they_are_given(tmp_path, monkeypatch, kind, log):
    file = save(tmp_path / "lake/t/data/k=1/part.parquet")
    (tmp_path / "lake/t" / log).parent.mkdir()
    (tmp_path / "lake/t" / log).touch()
    (tmp_path / "link.parquet").symlink_to(file)
    monkeypatch.chdir(file.parent)
    given = ["lake", "lake/t", "lake/t/data", "lake/**/*.parquet", "link.parquet", file]
    for path in [*(tmp_path / name for name in given), "part.parquet"]:
        with pytest.raises(InputError, match=f"{kind} table.*export"):
            Table(path)
    assert Table(save(tmp_path / "lake/t/export.csv")).schema.names == ("a", "b")


@pytest.mark.parametrize("given", ["", "**/*.parquet", "*", "*/*.parquet"])
def test_unfinished_files_are_skipped_and_named(tmp_path, given):
    kept = save(tmp_path / "k/part.parquet")
    save(tmp_path / "_temporary/part.parquet")
    (tmp_path / "_SUCCESS").touch()
    table = Table(tmp_path / given)
    assert table.files == [kept]
    assert ["_temporary" in note and "_SUCCESS" not in note for note in table.notes] == [True]
    assert len(Table(tmp_path / "_temporary/*.parquet").files) == 1


def test_only_folders_below_the_given_path_are_columns(tmp_path):
    root = tmp_path / "run=7"
    file = save(root / "year=2026/part.parquet")
    for given in (root, root / "*/*.parquet", root / "year=*", root / "**/*.parquet"):
        table = Table(given)
        assert (table.schema.names, table.left_out) == (("a", "b", "year"), {})
    for given in (file, file.parent, file.parent / "*.parquet"):
        table = Table(given)
        list(table.batches())
        assert (table.schema.names, table.left_out) == (("a", "b"), {})
    batch = next(Table(file, Choice(columns=["a", "run"], by="year")).batches())
    assert (batch.categories[0].levels, batch.groups.levels) == (["7"], ["2026"])


def test_the_fields_of_a_struct_are_columns(tmp_path):
    rows = pa.table({"pos": [{"x": 1.0, "in": {"y": 2, "k": "u"}}, None] * 3})
    pq.write_table(rows, tmp_path / "t.parquet")
    for data in (rows, tmp_path / "t.parquet"):
        table = Table(data)
        assert table.schema.names == ("pos.x", "pos.in.y", "pos.in.k")
        np.testing.assert_array_equal(next(table.batches()).numbers, [[1, 2], [np.nan] * 2] * 3)


def test_a_period_is_a_date_and_the_frame_is_left_alone():
    frame = pd.DataFrame({0: pd.period_range("2026-01", periods=3, freq="M"), 1: [1, "2", None]})
    before = frame.copy()
    seconds = next(Table(frame).batches()).dates[:, 0]
    assert seconds.tolist() == [pd.Timestamp(2026, month, 1).timestamp() for month in (1, 2, 3)]
    pd.testing.assert_frame_equal(frame, before)


def test_an_xarray_is_read_as_the_array_in_it(monkeypatch):
    class DataArray:
        data = ROWS[:9]

        def __dask_graph__(self):
            return None

    monkeypatch.setitem(sys.modules, "xarray", types.SimpleNamespace(DataArray=DataArray))
    np.testing.assert_array_equal(next(Table(DataArray()).batches()).numbers, ROWS[:9])


def test_what_is_written_reads_back_as_it_was(tmp_path):
    levels = ["=u", "-a", "'=u", "''@", "'tis", "+b", "-2"] * 5
    rows = pa.record_batch({"=x": np.arange(35.0), "-k": levels, "@g": levels})
    write_table(tmp_path / "t.csv", iter([rows]))
    assert not pd.read_csv(tmp_path / "t.csv")["'-k"].str.match("[=+@]|-a").any()
    schema = Table(rows, Choice(by="@g")).schema
    for choice in (Choice(by="@g"), Choice(by="@g", schema=schema)):
        table = Table(tmp_path / "t.csv", choice)
        batch = next(table.batches())
        assert table.schema.names == ("=x", "-k")
        assert batch.categories[0].cells().tolist() == batch.groups.cells().tolist() == levels


def test_escape_codes_do_not_reach_standard_output(capsysbinary):
    write_table("-", iter([pa.record_batch({"a\x1b[2J": ["é\x9b1m\x07"]})]))
    assert capsysbinary.readouterr().out.decode() == 'a\\x1b[2J\n"é\\x9b1m\\x07"\n'
