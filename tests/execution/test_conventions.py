"""What the first sketch was told about its cells holds for those made like it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sketchlearn as sl

MONDAY = "price;count;size\n1,5;1;7\n2,5;3;8\n-999;1;9\n"
TUESDAY = "price;count;size\n4,000;1;1\n-999;2;2\n8,000;3;3\n"


@pytest.mark.parametrize("missing", ["keep", "drop"])
def test_weights_missing_marks_and_the_decimal_mark_carry_over(cli, missing):
    Path("monday.csv").write_text(MONDAY), Path("tuesday.csv").write_text(TUESDAY)
    cli(f"sketch monday.csv --weights count --na -999 --decimal , --missing {missing} -o monday")
    cli("sketch tuesday.csv --like monday -o tuesday")
    cli("merge monday tuesday -o total")
    for shard in (sl.load("tuesday"), sl.sketch("tuesday.csv", like="total")):
        assert shard.mean == pytest.approx([7, 14 / 6 if missing == "keep" else 10 / 4])


def test_options_that_are_given_win():
    rows = pd.DataFrame({"a": [1, 3, np.nan], "b": [1, 2, 6], "w": [1, 3, 4]})
    first = sl.sketch(rows, sample_weight="w", missing="drop")
    plain = sl.sketch(rows, like=first, sample_weight=np.ones(3), missing="keep")
    assert plain.mean == pytest.approx([2, 3])


def test_a_table_without_the_weights_counts_each_row_once():
    first = sl.sketch({"a": [1, 3], "w": [1, 3]}, sample_weight="w")
    with pytest.warns(sl.InputWarning, match="no column w"):
        assert sl.sketch({"a": [1, 3]}, like=first).mean == [2]


def days(first, count):
    dates = pd.date_range(first, periods=count).repeat(20)
    return pd.DataFrame({"day": dates, "sold": np.arange(len(dates)) * dates.month})


@pytest.mark.parametrize("stray", ["2006-01-01", "2200-01-01"])
def test_a_stray_date_gets_one_period_and_no_empty_ones(stray):
    table = pd.concat([days("2026-01-01", 2), days("2026-01-05", 1), days(stray, 1)[:1]])
    with pytest.warns(sl.InputWarning, match=f"nothing between.*{stray}"):
        found = sl.sketch_periods(table, "day", size=8)
    wanted = {f"2026-01-0{k + 1}": rows for k, rows in enumerate([20, 20, 0, 0, 20])}
    assert {name: own.n_rows for name, own in found.items()} == wanted | {stray: 1}


def test_a_folder_of_periods_keeps_one_plan(cli):
    days("2026-01-01", 3).to_csv("january.csv", index=False)
    days("2026-02-01", 3).to_csv("february.csv", index=False)
    for month in ("january", "february", "february"):  # the last is a retry
        cli(f"sketch {month}.csv --every day --on day -o days")
    assert sum(map(sl.load, Path("days").glob("*.sketch"))).n_rows == 120


def test_late_rows_are_added_once_and_under_their_period_s_own_plan(cli):
    table = days("2026-01-01", 3)
    table[::2].to_csv("early.csv", index=False)
    late = pd.concat([table[1::2], days("2026-01-04", 1)]).assign(extra=[1.5, 2.5] * 25)
    late.to_csv("late.csv", index=False)
    cli("sketch early.csv --every day --on day -o days")
    cli("sketch late.csv -o plan")
    line = "sketch late.csv --every day --on day --like plan -o days"
    assert "--add" in cli.refuses(line) and not Path("days/2026-01-04.sketch").exists()
    assert [cli.json(line, "--add")["known_rows"] for _ in range(2)] == [0, 50]
    found = [sl.load(path) for path in sorted(Path("days").glob("*.sketch"))]
    assert [(own.n_rows, "extra" in own.columns) for own in found] == [(20, False)] * 3 + [
        (20, True)
    ]


def test_periods_take_groups(rng):
    table = days("2026-01-30", 3).assign(shop=rng.choice(["a", "b", None], 60))
    found = sl.sketch_periods(table, "day", "month", by="shop", size=16)
    for month, rows in table.groupby(pd.to_datetime(table.day).dt.strftime("%Y-%m")):
        assert found[month].group_rows == rows.shop.fillna("(missing)").value_counts().to_dict()
        assert found[month].inputs == sl.sketch(rows, by="shop", like=found[month]).inputs


def test_private_periods_cover_the_bounds_and_share_one_budget():
    table = pd.DataFrame({"day": ["2026-01-01", "2026-01-02"] * 500, "who": np.arange(1000) // 2})
    bounds = {"day": {"range": ["2026-01-01", "2026-01-03"]}}
    options = {"bounds": bounds, "epsilon": 5, "unit": "who", "max_rows": 1}
    found, again = (sl.sketch_periods(table, "day", **options) for _ in range(2))
    # Each person's one row is their first, whichever periods the others are in.
    assert [own.n_rows for own in found.values()] == pytest.approx([500, 0, 0], abs=60)
    found["2026-01-01"].save("first")
    assert (sl.load("first") + found["2026-01-02"]).privacy.epsilon == 5
    assert (sum(found.values()) + again["2026-01-01"]).privacy.epsilon == 10
