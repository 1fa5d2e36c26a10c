"""Dates, codes and levels come out as a person reads them, in every format that can hold them."""

import datetime
import json
from pathlib import Path

import deltalake
import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import ROOT

import sketchlearn as sl

SAVERS = {
    "t.csv": lambda rows: rows.to_csv("t.csv", index=False),
    "t.parquet": lambda rows: rows.to_parquet("t.parquet"),
    "t.jsonl": lambda rows: rows.to_json("t.jsonl", orient="records", lines=True),
    "t.json": lambda rows: rows.to_json("t.json", orient="records", indent=2),
    "t.xlsx": lambda rows: rows.to_excel("t.xlsx", index=False),
}


def read(data, **options):
    return sl.sketch(data, **({} if "like" in options else {"size": 8}), **options)


def text(contents, name="t.csv", **options):
    Path(name).write_text(contents)
    return read(name, **options)


def workbook(rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("t.xlsx")
    return "t.xlsx"


@pytest.mark.parametrize("name", SAVERS)
def test_codes_and_levels(name):
    columns = {
        "zip": ["00501", "10001"] * 3,
        "place": ["Caf\u00e9", "Cafe\u0301", " Caf\u00e9 "] * 2,
        "account": [str(2**62 + k) for k in (1, 2)] * 3,
        "worked": ["7:30:00", "1 day, 2:00:00"] * 3,
    }
    SAVERS[name](pd.DataFrame(columns))
    found = read(name)
    assert found.counts("zip") == {"00501": 3, "10001": 3}
    assert found.counts("place") == {"Caf\u00e9": 6}
    assert found.counts("account") == dict.fromkeys(columns["account"], 3)
    assert found.left_out == {"worked": "duration"}


@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl"])
def test_long_integers_are_codes_only_if_they_repeat(name):
    SAVERS[name](pd.DataFrame({"account": [2**62 + 1, 2**62 + 2] * 3, "ns": 2**60 + np.arange(6)}))
    found = read(name)
    assert set(sl.sample(found, 20, as_frame=True).account) == {2**62 + 1, 2**62 + 2}
    assert found.columns == ["ns"]


def test_many_levels_that_repeat_are_a_category_unless_they_are_people(rng):
    codes = rng.integers(1500, size=12_000).astype(str)
    found = read({"store": np.char.add("s", codes), "user_name": np.char.add("u", codes)})
    assert len(found.counts("store")) == len(set(codes)) and list(found.left_out) == ["user_name"]


def test_na_is_a_level_where_the_source_can_tell_it_from_a_gap():
    assert text('"land","v"\n"NA",1\nNA,2\n"DE",3\n"NA",4\n').counts("land") == {"NA": 2, "DE": 1}
    bare = text("land,v\nNA,1\nDE,3\n,5\n")
    assert bare.counts("land") == {"DE": 1} and "--keep-na" in bare.notes[0]
    assert read("t.csv", keep_na=True).counts("land") == {"NA": 1, "DE": 1}
    assert read("t.csv", keep_na=True, by="land").groups == ["(missing)", "DE", "NA"]


def test_a_model_of_a_typed_table_reads_na_in_text_as_its_level(cli):
    table = pd.DataFrame({"land": ["NA", "DE", None] * 50, "v": [100.0, 50.0, 0.0] * 50})
    table.to_parquet("t.parquet")
    Path("new.csv").write_text("land\nNA\nDE\n")
    cli("fit regression t.parquet --target v --columns land -o m.json")
    cli("predict m.json new.csv -o out.csv")
    assert pd.read_csv("out.csv").iloc[:, 0].tolist() == pytest.approx([100, 50], abs=1)


def test_a_released_total_keeps_its_own_reading():
    old = sl.load(next((ROOT / "tests/released/v2").glob("plain*.sketch")))
    name = old.plan.schema.categories[0]
    assert read({name: [" a", "a"]}, like=old).counts(name) == {" a": 1, "a": 1}


def test_a_list_of_codes_is_no_decimal():
    with pytest.raises(sl.InputError, match="line 3, column codes: .* two ways"):
        text('units,codes\n2,978\n"2,2","356,064"\n')
    with pytest.raises(sl.InputError, match="line 2, column count: .* two ways"):
        text('price,count\n"2,25",1.200\n"3,5",8\n')


def test_two_digit_years_whose_century_is_in_doubt():
    with pytest.raises(sl.InputError, match="line 2, column born: .*--first-year"):
        text("born,v\n25/03/55,1\n19/01/88,2\n")
    first = read("t.csv", first_year=1930)
    assert first.schema[0]["min"] == "1955-03-25"
    assert text("born,v\n25/03/45,1\n", like=first).schema[0]["min"] == "1945-03-25"
    assert text("due,v\n25/03/31,1\n").schema[0]["min"] == "2031-03-25"


def test_a_stray_time_among_dates_is_named():
    with pytest.raises(sl.InputError, match="line 2, column day: '11:34' is not a date"):
        text("day,v\n11:34,0\n" + "".join(f"2018/01/{k:02},{k}\n" for k in range(1, 29)))


def test_far_and_infinite_dates():
    table = pa.table({"to": [datetime.datetime(9999, 12, 31), datetime.datetime(2024, 5, 1)]})
    deltalake.write_deltalake("delta", table.cast(pa.schema({"to": pa.timestamp("us", "UTC")})))
    for path in ("t.parquet", *Path("delta").glob("*.parquet")):
        pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    for source in ("t.parquet", "delta"):
        assert read(source).schema[0]["max"].startswith("9999-12-31")
    ends = f"from unnest({['infinity', '-infinity', *['2024-05-01'] * 5]}) t(s)"
    query = duckdb.sql(f"select s, s::date d, s::timestamp t, s::timestamp_ns n {ends}")
    assert [(c["missing"], c["max"][:10]) for c in read(query).schema] == [(2, "2024-05-01")] * 4


@pytest.mark.parametrize("name", ["t.parquet", "t.csv"])
def test_a_day_ends_at_its_own_midnight(name):
    times = pd.date_range("2025-03-28", "2025-04-01 23:30", freq="30min", tz="Europe/Berlin")
    SAVERS[name](pd.DataFrame({"at": times}))
    found = sl.sketch_periods(name, "at")
    wanted = times.strftime("%Y-%m-%d").value_counts().to_dict()
    assert {day: own.n_rows for day, own in found.items()} == wanted
    assert not any(period.alert for period in sl.monitor(found).periods)


def test_decimals_are_the_same_at_either_precision(rng):
    rates = rng.choice([0.1, 0.3, 0.7], 600)
    single, double = ({"rate": rates.astype(kind)} for kind in (np.float32, np.float64))
    for first, second in ((single, double), (double, single)):
        assert read(second, like=read(first)).counts("rate") == read(double).counts("rate")
    assert not sl.compare(read(single), read(double, random_state=1)).changed


def test_years_below_the_names_join_them():
    rows = [["shop", "Sales", None, "Costs", None], [None, *[2024, 2025] * 2]]
    rows += [[f"s{k % 2}", 10 + k, 20 + k, 1, 2] for k in range(5)]
    pd.DataFrame(rows, dtype=object).to_csv("t.csv", index=False, header=False)
    for source in ("t.csv", workbook(rows, ["A1:A2", "B1:C1", "D1:E1"])):
        found = read(source)
        assert found.columns == ["Sales 2024", "Sales 2025", "Costs 2024", "Costs 2025"]
        assert found.mean.tolist() == [12, 22, 1, 2] and found.counts("shop") == {"s0": 3, "s1": 2}


def test_merged_cells_errors_and_carriage_returns_in_a_workbook():
    rows = [["region", "v"], ["North", 1], [None, 2], ["#N/A", "#DIV/0!"], ["South_x000D_east", 3]]
    found = read(workbook(rows, ["A2:A3"]))
    assert (found.n_rows, found.counts("region")) == (4, {"North": 2, "South\neast": 1})


def test_subtotals_are_refused():
    rows = [
        ["region", "v"],
        ["North", 1],
        ["North", 2],
        ["North Total", 3],
        ["South", 4],
        ["Total", 7],
    ]
    with pytest.raises(sl.InputError, match="line 4: this looks like a subtotal"):
        read(workbook(rows), skip_footer=1)
    assert read("t.xlsx", skip_footer=0).n_rows == 5


def test_json_as_programs_write_it():
    rows = [{"n": k, "pos": [k, 1], "ref": k, "Ref": -k} for k in range(30_000)]
    rows += [{"n": 0.5, "pos": [], "ref": "A7"}, {"n": float("nan"), "": 1}, {"n": float("inf")}]
    found = text("".join(f"{json.dumps(row)} \n\n" for row in rows), "t.jsonl", exclude=["ref"])
    assert (found.n_rows, found.columns) == (30_003, ["n", "pos[0]", "pos[1]", "Ref"])
    assert [column["missing"] for column in found.schema] == [2, 3, 3, 3]
    assert found.mean[0] == pytest.approx((sum(range(30_000)) + 0.5) / 30_001, abs=1e-9)
    assert text('{"a": 5}\n{"a": "n/a"}\n{"a": 3}', "t.jsonl").mean == [4]


def test_a_column_that_arrow_has_no_type_for_stops_nothing():
    wide = pl.Series([1, 2**100], dtype=pl.Int128)
    frame = pl.DataFrame(
        {"v": [1.0, 3.0], "wide": wide, "lists": wide.implode().new_from_index(0, 2)}
    )
    for source in (frame, frame.lazy()):
        assert read(source, exclude=["wide", "lists"]).mean == [2]


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_delta_log_that_names_a_file_elsewhere(scheme, tmp_path):
    deltalake.write_deltalake("delta", pa.table({"v": [1.0, 3.0]}))
    (file,), (log,) = Path("delta").glob("*.parquet"), Path("delta/_delta_log").glob("*.json")
    log.write_text(
        log.read_text().replace(file.name, f"{scheme}{file.rename(tmp_path / 'p.parquet')}")
    )
    assert read("delta").mean == [2]


def test_reading_options_hold_on_every_engine_or_are_refused():
    import dask.dataframe as dd

    table = pd.DataFrame(
        {
            "a": ["1,500", "-999", "2,500"],
            "b": [1, -999, 3],
            "day": ["01/02/45", "03/02/45", "-999"],
        }
    )
    options = {"na": [-999], "decimal": ",", "date_order": "dmy", "first_year": 1900}
    sources = [table, pl.from_pandas(table), iter([table]), dd.from_pandas(table, npartitions=2)]
    table.assign(c=1).to_csv("t.csv", index=False), table.to_parquet("t.parquet")
    for source in [*sources, duckdb.from_df(table), "t.csv", "t.parquet"]:
        found = read(source, columns=list(table), **options)
        assert found.mean.tolist() == [2, 2] and found.schema[2]["max"] == "1945-02-03"
    with pytest.raises(sl.InputError, match="skip says how to read a file"):
        read(table, skip=1)
