"""Which columns are kept, as what kind, and with what values."""

import os
import pickle
import threading
from datetime import UTC, date, datetime, time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sketchlearn.base.errors import InputError
from sketchlearn.tables import sampling
from sketchlearn.tables.beside import level_names
from sketchlearn.tables.dates import date_text
from sketchlearn.tables.schema import Column, Schema
from sketchlearn.tables.table import Choice, ReadOptions, Table
from sketchlearn.tables.text import chunks
from sketchlearn.tables.writer import record_batch


def cells(table):
    """Every column of a table as a list of Python values."""
    batches = [b if b.blank is None else b.take(~b.blank) for b in table.batches()]
    return pa.Table.from_batches([record_batch(table.schema, b) for b in batches]).to_pydict()


def read(data, date_order=None, **choice):
    return cells(Table(data, Choice(**choice), ReadOptions(date_order=date_order)))


def csv(text, name="t.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def kinds(data, **choice):
    table = Table(data, Choice(**choice))
    return {column.name: column.kind for column in table.schema} | table.left_out


MIXED = {
    "n": [1, None, 3],
    "word": ["a", "None", None],
    "day": [date(2026, 1, 31), None, date(1900, 2, 28)],
    "moment": [datetime(2026, 1, 31, 1, 2, 3, 456789), datetime(1960, 1, 1), None],
    "zoned": [None, datetime(2026, 1, 31, 5, tzinfo=UTC), datetime(2026, 7, 1, tzinfo=UTC)],
    "clock": [time(11, 38, 36), time(0), None],
    "flag": [True, False, None],
}


def test_every_kind_reads_back_from_every_source():
    pq.write_table(pa.table(MIXED), "t.parquet")
    pd.DataFrame(MIXED).to_csv("t.csv", index=False)
    frames = [pa.table(MIXED), pd.DataFrame(MIXED), pl.DataFrame(MIXED), iter([MIXED])]
    for source in ["t.parquet", "t.csv", *frames]:
        assert read(source) == MIXED
    selection = Table("t.csv").selection
    assert pickle.loads(pickle.dumps(selection)) == selection


def test_levels_are_as_typed_and_a_text_file_spells_its_missing_cells():
    words = ["NA", "None", "-", "?", " a", "A", "b", "true", "2.0", ""]
    assert read({"w": words})["w"] == [*map(str.strip, words[:-1]), None]
    found = read(csv("w,n\n" + "".join(f"{word},1\n" for word in words)))["w"]
    assert found == [None, "None", "-", "?", "a", "A", "b", "true", "2.0", None]


def test_codes_are_the_same_levels_however_they_are_stored():
    codes = [1, 12345678901]
    for column in (codes, [float(code) for code in codes], ["1.0", "12345678901"]):
        (batch,) = Table({"c": column}, Choice(categories=["c"])).batches()
        assert batch.categories[0].cells().tolist() == ["1", "12345678901"]
    assert read(csv("zip\n02134\n10001\n"), categories=["zip"]) == {"zip": ["02134", "10001"]}
    assert read(np.array([[1, 7], [2, 8]]), categories=[1]) == {"x0": [1, 2], "x1": [7, 8]}
    assert level_names([1, 1.0, None, 2.5]) == ["1", "2.5"]


def test_bytes_that_are_not_utf8_are_never_merged_in_silence(monkeypatch):
    cities = "1,Zürich\n2,Zärich\n".encode("cp1252")
    assert "--encoding" in kinds(csv(b"n,city\n" + cities))["city"]
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 5)
    table = Table(csv(b"n,city\n" + b"1,Bern\n" * 9 + cities))
    assert len(cells(table)["city"]) == 11
    assert "--encoding" in table.notes[0]


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%b %d, %Y"),
        *("%d-%b-%y", "%A, %B %d, %Y", "%Y-%m", "%Y-%m-%dT%H:%M:%S.%f", "%c"),
        *("%m/%d/%Y %I:%M %p", "%Y-%m-%d %H:%M:%S+05:30", "%a, %d %b %Y %H:%M:%S -0800"),
    ],
)
def test_date_spellings_against_strptime(rng, spelling):
    moments = pd.to_datetime(rng.integers(0, 2 * 10**15, 50), unit="us")
    texts = [moment.strftime(spelling) for moment in moments]
    pattern = spelling.replace("+05:30", "%z").replace("-0800", "%z")
    wanted = [datetime.strptime(text, pattern) for text in texts]
    wanted = [moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() for moment in wanted]
    pd.DataFrame({"when": texts}).to_csv("t.csv", index=False)
    (batch,) = Table("t.csv").batches()
    assert batch.dates[:, 0] == pytest.approx(wanted, abs=1e-6, rel=0)


@pytest.mark.parametrize(
    "texts",
    [
        ["17-000003", "17-000004"],
        ["2015-000001", "2015-000002"],
        ["1.2.3", "1.2.13"],
        ["18-24", "25-34"],
        ["2:1", "0:3"],
        ["2009-10", "2010-11"],
        ["Mar-2018", "Jan-2018"],
        ["12:10", "13:10", "14:10", "15:10", "45:10"],
        ["2026-01-01", "2026-01-02", "soon", "never"],
    ],
)
def test_what_only_resembles_dates_is_a_category(texts):
    assert kinds({"c": texts}) == {"c": "category"}


def test_typed_dates_of_numpy_and_pandas():
    wanted = [datetime(2026, 1, 1), datetime(2026, 4, 1)]
    frame = pd.DataFrame({"x0": pd.period_range("2026Q1", periods=2, freq="Q")})
    frame.to_parquet("t.parquet")
    for source in (frame, "t.parquet", np.array(["2026-01", "2026-04"], "datetime64[M]")):
        assert read(source) == {"x0": wanted}
    assert kinds({"n": [1], "wait": np.array([1], "m8[s]")})["wait"] == "duration"


def test_the_whole_column_settles_the_order_of_day_and_month(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK", 100)
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 5)
    early = "day,n\n" + "02/01/2026,1\n" * 99
    with pytest.raises(InputError, match="column day: '02/01/2026' .* --date-order"):
        Table(csv(early))
    assert read(csv(early), "mdy")["day"][0] == date(2026, 2, 1)
    table = Table(csv(early + "13/01/2026,1\n"))
    assert cells(table)["day"][0] == date(2026, 1, 2)
    assert read(csv(early), schema=table.schema)["day"][0] == date(2026, 1, 2)


@pytest.mark.parametrize("stray", ["2026-02-31", "soon"])
def test_a_stray_cell_among_dates_is_named(stray):
    with pytest.raises(InputError, match=f"line 7, column day: '{stray}' is not a date"):
        read(csv("day,n\n" + "2026-01-31,1\n" * 5 + f"{stray},1\n"))


def test_a_row_of_totals_under_dates_is_skipped():
    assert read(csv("day,n\n2026-01-30,1\n2026-01-31,2\nTotal,3\n"))["n"] == [1, 2]


def test_date_text():
    seconds = datetime(2026, 1, 31, 11, 38, 30, tzinfo=UTC).timestamp()
    assert date_text(seconds, "date") == "2026-01-31"
    assert date_text(seconds, "utc") == "2026-01-31T11:38:30Z"
    assert date_text(seconds + 0.25, "datetime") == "2026-01-31T11:38:30.25"
    assert date_text(3600, "time") == "01:00:00"


def test_identifiers_and_free_text(rng):
    serial, scattered = np.arange(300), rng.choice(10**6, 300, replace=False)
    numbers = dict.fromkeys(["amount_paid", "year", "x0"], serial) | {"price_index": scattered}
    numbers["store_id"] = serial % 7
    keys = dict.fromkeys(["customer_id", "CustomerID", "userid"], scattered)
    keys |= {"invoice_no": serial, "Order": serial, "PID": scattered, "key": serial + 2**62}
    texts = {"who": [f"u{n}" for n in serial], "note": [f"it was day {n}" for n in serial]}
    table = numbers | keys | texts | {"shop": [f"s{n % 50}" for n in serial]}
    assert kinds(table, skip_identifiers=True) == {
        **dict.fromkeys(numbers, "number"),
        **dict.fromkeys([*keys, "who"], "identifier"),
        "note": "free text",
        "shop": "category",
    }
    assert Table(table).identifiers == list(keys)
    assert kinds(table, columns=["who"])["who"] == "category"
    assert kinds({"n": [1, 2], "mail": ["a@b.org", "c@d.org"]})["mail"] == "identifier"


LATE = "n,x,w,d,none\n" + "1,,,,\n" * 99 + "1,2.5,a,2026-01-31,\n"


def piped(text):
    os.mkfifo("pipe")
    threading.Thread(target=csv, args=(text, "pipe"), daemon=True).start()
    return "pipe"


@pytest.mark.parametrize("source", ["file", "files", "pipe", "frames"])
def test_a_column_that_is_filled_late_is_kept(monkeypatch, source):
    monkeypatch.setattr(chunks, "CHUNK", 100)
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 5)
    data = piped(LATE) if source == "pipe" else csv(LATE)
    if source == "files":
        data = [csv("n,x,w,d,none\n1,,,,\n", "first.csv"), data]
    if source == "frames":
        whole = pd.read_csv(data, dtype=object)
        data = (whole[start : start + 10] for start in range(0, 100, 10))
    table = Table(data)
    found = cells(table)
    assert [column[-1] for column in found.values()] == [1, 2.5, "a", date(2026, 1, 31)]
    assert len(found["n"]) == 100 + (source == "files")
    assert table.left_out == {"none": "empty"}


def test_words_far_down_a_stream_ask_for_categories(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 2)
    monkeypatch.setattr(sampling, "STREAM_ROWS", 5)
    blocks = [{"n": [1], "w": [None]}] * 9 + [{"n": [1], "w": ["a"]}]
    with pytest.raises(InputError, match="block 10, row 1, column w: .*--categories"):
        read(iter(blocks))
    assert read(iter(blocks), categories=["w"])["w"] == [None] * 9 + ["a"]


def test_looking_ahead_survives_a_stream_that_refills_its_buffer():
    def refilled():
        buffer = np.zeros(2, np.int64)
        for start in range(0, 6, 2):
            buffer[:] = start, start + 1
            yield {"id": buffer, "w": ["a", "b"]}

    assert read(refilled())["id"] == list(range(6))


SCHEMA = Schema((Column("n"), Column("w", "category", "text"), Column("d", "date", "date")))


def test_with_a_schema_an_empty_shard_or_column_is_fine():
    pq.write_table(pa.table({"n": [1]})[:0], "t.parquet")
    for empty in ("t.parquet", csv("", "0.parquet"), csv("", "0.csv"), csv("n,w,d\n"), iter([])):
        assert list(Table(empty, Choice(schema=SCHEMA)).batches()) == []
    for kind in (pa.null(), pa.string(), pa.float64(), pa.date32(), pa.list_(pa.int8())):
        nulls = pa.table(dict.fromkeys("nwd", pa.nulls(1, kind)))
        assert read(nulls, schema=SCHEMA) == {name: [None] for name in "nwd"}


def test_with_a_schema_columns_that_come_and_go_are_named():
    shards = [csv("n,w,d\n1,a,2026-01-31\n", "a.csv"), csv("N,new\n2,5\n", "b.csv")]
    with pytest.raises(InputError, match="b.csv lacks columns w"):
        read(shards, schema=SCHEMA)
    table = Table(shards, Choice(schema=SCHEMA, allow_absent=True))
    assert cells(table) == {"n": [1, 2], "w": ["a", None], "d": [date(2026, 1, 31), None]}
    assert (table.absent, table.left_out) == (["w", "d"], {"new": "not chosen"})
    assert "b.csv lacks w" in table.notes[0]
    assert read(np.array([[4.0]]), schema=SCHEMA, allow_absent=True)["n"] == [4]
    with pytest.raises(InputError, match="lacks columns"):
        Table({"other": [1]}, Choice(schema=SCHEMA, allow_absent=True))


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_a_table_of_words_finds_its_layout(delimiter):
    lines = ["room,wing", "Room 12,old east", "Room 14,new west", "Room 12,old east"]
    found = read(csv("\n".join(lines).replace(",", delimiter)))
    assert found["room"] == ["Room 12", "Room 14", "Room 12"]


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("a,b\nx,p\ny,\nx,q\nx,1\nq,w\n", ["a", "b"], 5),
        ("a;b\nx;y,1\nx;z,2\n", ["a", "b"], 2),
        ("Survey\n\na,b\nx,y\nz,w\n", ["a", "b"], 2),
        ("room\nRoom 1\nRoom 2\n", ["room"], 2),
        ("2026-01-01,a\n2026-01-02,b\n", ["x0", "x1"], 2),
    ],
)
def test_a_table_of_words_loses_no_row_to_its_header(text, names, rows):
    found = read(csv(text))
    assert (list(found), len(found[names[0]])) == (names, rows)


def test_the_bins_of_pandas_are_levels():
    bins = pd.cut([1, 3, 9], [0, 2, 4])
    assert read(pd.DataFrame({"bin": bins})) == {"bin": ["(0, 2]", "(2, 4]", None]}


def test_only_a_line_of_delimiters_is_not_a_row():
    assert read(csv("p,q\n1,2\n,\nNA,NA\nNA,4\n"))["p"] == [1, None]
    assert read(csv('p\n1\n""\n  \n3\n'))["p"] == [1, None, 3]


def test_a_private_read_takes_bad_cells_as_missing():
    choice = Choice(schema=Schema.of_numbers("p"), by="g", private=True)
    for source in (csv("p,g\n1,a\noops,\n"), {"p": ["1", "oops"], "g": ["a", None]}):
        (batch,) = Table(source, choice).batches()
        np.testing.assert_array_equal(batch.numbers, [[1], [np.nan]])
        assert batch.groups.cells().tolist() == ["a", None]
