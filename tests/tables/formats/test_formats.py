"""Each format and stream gives the sketch that the same rows give as a clean CSV or a frame."""

import json
import sys
from pathlib import Path

import deltalake
import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import assert_same_rows, blobs, frame, mixed_table

import sketchlearn as sl
from sketchlearn.base.errors import InputError
from sketchlearn.tables.table import Table
from sketchlearn.tables.text import chunks

ROWS = mixed_table(300)


def read(data, **options):
    return sl.sketch(data, size=16, **options)


def compress(path, codec, suffix):
    with pa.CompressedOutputStream(f"{path}.{suffix}", codec) as file:
        file.write(Path(path).read_bytes())


class OnlyAStream:
    """Offers nothing but the protocol, as a database driver's result does."""

    def __init__(self, schema, batches):
        self.reader = pa.RecordBatchReader.from_batches(schema, batches)

    def __arrow_c_stream__(self, requested_schema=None):
        return self.reader.__arrow_c_stream__(requested_schema)


def stream_of(rows, size=7):
    table = pa.Table.from_pandas(rows, preserve_index=False)
    return OnlyAStream(table.schema, table.to_batches(size))


def test_arrow_streams():
    for stream in (stream_of(ROWS), duckdb.from_df(ROWS), pl.from_pandas(ROWS).lazy()):
        assert_same_rows(read(stream), ROWS)


def test_a_stream_is_not_held():
    """Arrow's own count of its memory stays far below the 80 MB that pass through."""
    peak, before, schema = [], pa.total_allocated_bytes(), pa.schema({"a": pa.float64()})

    def batches():
        for _ in range(100):
            peak.append(pa.total_allocated_bytes() - before)
            yield pa.record_batch([pa.repeat(1.5, 100_000)], schema)

    assert sum(map(len, Table(OnlyAStream(schema, batches())).batches())) == 10_000_000
    assert max(peak) < 8e6


def test_a_stream_that_fails_gives_no_sketch():
    with pytest.raises(InputError, match="cannot read a table"):
        read(pa.chunked_array([[1.0]]))

    def batches():
        yield pa.record_batch({"a": [1.0, 2.0]})
        raise OSError("the connection was lost")

    with pytest.raises(InputError, match="connection was lost"):
        read(OnlyAStream(pa.schema({"a": pa.float64()}), batches()))


def test_estimators_take_streams():
    rows, labels, _ = blobs(45_000)
    table, y = frame(rows).assign(note="text"), rows @ [1, 2, 3] + 4
    line = sl.Regressor(kind="linear").fit(stream_of(table, 9000), y)
    np.testing.assert_allclose([*line.coef_, line.intercept_], [1, 2, 3, 4])
    np.testing.assert_allclose(line.predict(duckdb.from_df(table[["c", "b", "a"]])), y, atol=1e-8)
    for wrong in (y[:-1], np.r_[y, 1]):
        with pytest.raises(InputError, match="one value for each row"):
            line.fit(stream_of(table, 9000), wrong)
        assert not hasattr(line, "coef_")
    found = sl.KMeans(4, size=128).fit_predict(pl.from_pandas(table).lazy())
    assert pd.crosstab(found, labels).max().sum() > 0.999 * len(rows)
    once = stream_of(table, 9000)
    with pytest.raises(InputError, match="rows of a, b, c"):
        sl.PCA(2).fit(once).transform(once)


def test_folders_and_globs_of_compressed_text():
    Path("t").mkdir()
    for k, (codec, suffix) in enumerate([("zstd", "zst"), ("bz2", "bz2"), ("gzip", "gz")]):
        ROWS[k::3].to_csv(f"t/{k}.csv", index=False)
        compress(f"t/{k}.csv", codec, suffix)
    Path("t/1.csv").unlink()
    Path("t/2.csv").unlink()
    Path("t/README").write_text("about")
    folder = read("t")
    assert_same_rows(folder, ROWS)
    assert "0.csv.zst was skipped, as a compressed copy" in " ".join(folder.reading.notes)
    assert_same_rows(read("t/*.csv.*"), ROWS)


def write_json(path, rows):
    """As programs log it: a missing value has no key."""
    rows = rows.assign(joined=rows.joined.dt.strftime("%Y-%m-%d")).to_dict("records")
    lines = (json.dumps({k: v for k, v in row.items() if pd.notna(v)}) + "\n" for row in rows)
    Path(path).write_text("".join(lines))


def test_json_lines_with_keys_that_come_late(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK", 3000)
    rows = ROWS.assign(age=ROWS.age.mask(ROWS.index < 250), region=ROWS.region[:280].shift(200))
    rows.loc[:100, "spend"] = 0
    write_json("t.jsonl", rows)
    Path("t.jsonl").write_text(Path("t.jsonl").read_text().replace(": 0.0,", ": 0,"))
    compress("t.jsonl", "zstd", "zst")
    for name in ("t.jsonl", "t.jsonl.zst"):
        found = read(name)
        assert_same_rows(found, rows)
        assert not found.reading.notes
    forms = {column.name: column.form for column in found.plan.schema}
    assert (forms["joined"], forms["spend"], forms["visits"]) == ("date", "float", "integer")


def test_json_records_lists_and_later_files(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK", 10)
    Path("a.jsonl").write_text(
        '{"n": 1, "pos": null}\n\n{"pos": {"x": 2}, "v": [1, 3]}\n{"n": 3, "v": null}\n{}\n'
    )
    found = read("a.jsonl")
    assert (found.n_rows, found.left_out) == (4, {})
    assert dict(zip(found.columns, found.mean, strict=True)) == {
        "n": 2, "pos.x": 2, "v[0]": 1, "v[1]": 3
    }  # fmt: skip
    Path("b.jsonl").write_text('{"n": 5}\n{"n": 5, "word": "new"}\n')
    both = read("*.jsonl")
    assert "word" in both.left_out and "b.jsonl lacks pos.x" in " ".join(both.reading.notes)
    Path("b.jsonl").write_text('{"n": 5, "v": [1]}\n')
    with pytest.raises(InputError, match="not all of one length"):
        read("*.jsonl")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.jsonl", '{"a": 1}\n\n{"a": "x"}\n', "row 2, column a: 'x' is not a number"),
        ("t.jsonl", '{"a": 1}\n\n{"a": 2', "line 3: this is not valid JSON"),
        ("t.json", "[[1, 2], [3, 4]]", "must be a JSON object"),
        ("t.json", '{"a": {"0": 1, "1": 2}}', "is one object, with its rows or columns inside"),
        ("t.txt", '{"a": 1, "b": 2}\n{"a": 2, "b": 3}\n', "looks like JSON"),
        ("t.xlsx", "a,b\n1,2\n", "cannot read the workbook"),
    ],
)
def test_files_that_are_not_what_they_say(name, text, message):
    Path(name).write_text(text)
    with pytest.raises(InputError, match=message):
        read(name)


@pytest.mark.parametrize("name", ["t.jsonl", "t.xlsx"])
def test_a_private_sketch_refuses_formats_whose_rows_affect_each_other(name):
    Path(name).write_text("x")
    with pytest.raises(InputError, match="save it as CSV or Parquet"):
        read(name, bounds={"a": (0, 1)}, epsilon=1)


def test_a_workbook_as_people_save_it(cli):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet["B2"], sheet["B3"] = "Customers, by plan", "Exported on Monday"
    cells = ROWS.astype(object).where(ROWS.notna(), None).to_numpy().tolist()
    for row in [[], list(ROWS), *cells[:50], [], *cells[50:], [], ["Source: the shop"]]:
        sheet.append([None, *row])
    book.create_sheet("Empty")
    book.save("t.xlsx")
    ROWS.to_csv("t.csv", index=False)
    found = read("t.xlsx")
    assert_same_rows(found, ROWS)
    assert found.plan.schema.fields() == read("t.csv").plan.schema.fields()
    assert_same_rows(read("t.xlsx", decimal=","), ROWS)
    book.create_sheet("Notes")["A1"] = "Ask Sam"
    book.save("t.xlsx")
    assert "several sheets, Sheet, Notes" in cli.refuses("sketch t.xlsx -o s")
    assert "no sheet Nope" in cli.refuses("sketch t.xlsx -o s --sheet Nope")
    assert cli.json("sketch t.xlsx -o s --size 16 --sheet Sheet")["rows"] == 300
    sheet["B9"] = "oops"
    book.save("t.xlsx")
    assert "line 9, column age" in cli.refuses("sketch t.xlsx -o s --sheet Sheet")


@pytest.mark.parametrize("settings", [{}, {"delta.enableDeletionVectors": "true"}])
def test_a_delta_table_is_read_at_its_current_version(cli, settings):
    rows = ROWS.assign(plan=ROWS.plan.replace("gold", "gold 10%"))
    options = {"partition_by": ["plan"], "configuration": settings}
    deltalake.write_deltalake("t", rows[:200].drop(columns="age").assign(visits=-1), **options)
    deltalake.write_deltalake("t", rows[:100].drop(columns="age"), mode="overwrite")
    deltalake.write_deltalake("t", rows[100:], mode="append", schema_mode="merge")
    deltalake.DeltaTable("t").delete("visits = 2")
    current = rows.assign(age=rows.age[100:])[rows.visits != 2]
    assert_same_rows(read("t"), current)
    cli("sketch t --size 16 -o s")
    cli("fit pca s -k 1 -o m.json")
    assert cli.json("predict m.json t -o p.csv")["rows"] == len(current)
    part = next(Path("t").glob("*/*.parquet"))
    assert "also an input" in cli.refuses("predict m.json t -o", part)
    assert "give that folder itself" in cli.refuses("sketch -o s", part)


def test_a_delta_table_that_cannot_be_read_says_why(monkeypatch):
    deltalake.write_deltalake("t", ROWS[["age"]])
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
    protocol |= {"readerFeatures": ["futureThing"], "writerFeatures": ["futureThing"]}
    Path(f"t/_delta_log/{1:020}.json").write_text(json.dumps({"protocol": protocol}))
    with pytest.raises(InputError, match="Delta table t: .*futureThing"):
        read("t")
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match="needs the delta extra"):
        read("t")
