"""Rules between columns: that they are found, counted, and kept just when they hold."""

import json

import numpy as np
import pandas as pd
import pytest

import sketchlearn as sl
from sketchlearn.sketching.rule_list import list_rules


def orders(rows, seed=0):
    rng = np.random.default_rng(seed)
    odds = 1 / np.arange(10, 910)
    branch = rng.choice(900, rows, p=odds / odds.sum())
    days = pd.bdate_range("2021-01-01", "2023-12-31").to_numpy()
    minutes = pd.to_timedelta(rng.integers(9 * 60, 17 * 60, rows), "min")
    table = pd.DataFrame(
        {
            "branch": [f"b{k}" for k in branch],
            "district": [f"d{k % 31}" for k in branch],
            "code": 100_000 + 7 * branch,
            "quantity": rng.integers(1, 9, rows),
            "price": rng.lognormal(3, 0.7, rows).round(2),
            "fee": rng.gamma(2, 3, rows).round(2),
            "when": rng.choice(days, rows) + minutes,
            "sales": np.random.default_rng(5).normal(0, 10, 900)[branch] + rng.normal(size=rows),
        }
    )
    return table.assign(
        month=table.when.dt.month_name(),
        net=lambda t: (t.quantity * t.price).round(2),
        total=lambda t: (t.net + t.fee).round(2),
        percent=lambda t: (100 * t.fee / t.total).round(1),
    )


TABLE = orders(30_000)


@pytest.fixture(scope="module")
def sketch():
    return sl.sketch(TABLE, size=16)


@pytest.fixture(scope="module")
def made(sketch):
    return sl.sample(sketch, 20_000, as_frame=True)


def unknown(made, real, columns):
    """The share of rows with a combination that no real row has."""
    known = pd.MultiIndex.from_frame(real[columns])
    return 1 - pd.MultiIndex.from_frame(made[columns]).isin(known).mean()


def test_a_key_keeps_what_it_determines(made):
    assert unknown(made, TABLE, ["branch", "district", "code"]) == 0
    assert made.branch.nunique() > 850 and (made.month == made.when.dt.month_name()).all()


def test_hundreds_of_levels_each_keep_their_own_numbers(made):
    expected = made.branch.map(TABLE.groupby("branch").sales.mean())
    assert made.sales.corr(expected) > 0.9


def test_formulas_are_kept_and_leave_the_columns_as_they_were(made):
    assert (made.net - made.quantity * made.price).abs().max() < 0.0051
    assert (made.total - made.net - made.fee).abs().max() < 1e-9
    assert (made.percent - 100 * made.fee / made.total).abs().max() < 0.051
    for name in ("net", "total", "percent"):
        deciles = [own[name].quantile([0.1, 0.5, 0.9]).tolist() for own in (made, TABLE)]
        assert deciles[0] == pytest.approx(deciles[1], rel=0.05)


@pytest.mark.parametrize("zone", [None, "America/Los_Angeles"])
def test_dates_keep_their_weekdays_and_hours(zone):
    when = TABLE.when[:5000].dt.tz_localize(zone)
    made = sl.sample(sl.sketch(when.to_frame()), 20_000, as_frame=True).when
    assert made.dtype == when.dtype and not made.dt.second.any()
    assert (made.dt.hour.between(9, 16) & (made.dt.weekday < 5)).mean() > 0.995


def test_one_date_with_a_time_does_not_give_the_others_one():
    days = pd.Series(pd.date_range("2000-01-01", periods=2000, freq="3D"))
    days[700] += pd.Timedelta("5h 17min")
    made = sl.sample(sl.sketch({"day": days}), 20_000, as_frame=True).day
    assert (made == made.dt.normalize()).mean() > 0.995


def test_info_lists_the_rules_with_their_exceptions(cli, sketch):
    shard = orders(1000, seed=1)
    shard.loc[:6, "fee"] += 1
    shard.loc[:599, "month"] = "Undecimber"
    (sketch + sl.sketch(shard, like=sketch)).save("s")
    rules = {own["rule"]: own for own in json.loads(cli("info s --json"))["rules"]}
    total, month = rules["total = fee + net"], rules["the month of when determines month"]
    assert (total["exceptions"], total["holds"]) == (7, True)
    assert (month["exceptions"], month["holds"]) == (600, False)
    assert "percent = 100 × fee / total" in cli("info s")


def test_a_rule_that_later_rows_break_is_not_enforced(sketch):
    shard = orders(30_000, seed=1).assign(total=lambda t: t.total + 500, district="elsewhere")
    made = sl.sample(sketch + sl.sketch(shard, like=sketch), 5000, as_frame=True)
    assert (made.district == "elsewhere").mean() == pytest.approx(0.5, abs=0.03)
    assert (made.total - made.net - made.fee > 100).mean() == pytest.approx(0.5, abs=0.06)


def test_keys_that_the_pilot_never_saw_keep_their_rule():
    table = TABLE[["branch", "district", "fee"]]
    is_old = table.branch.str[-1] < "7"
    first = sl.sketch(table[is_old], size=16)
    made = sl.sample(first + sl.sketch(table[~is_old], like=first), 10_000, as_frame=True)
    assert unknown(made, table, ["branch", "district"]) == 0
    assert (made.branch.str[-1] < "7").mean() == pytest.approx(is_old.mean(), abs=0.05)


def test_a_sum_is_found_beside_missing_cells_and_a_few_slips(rng):
    parts = pd.DataFrame(rng.integers(0, 500, (6000, 6)), columns=list("abcdef")).astype(float)
    table = parts.assign(
        total=parts.a + parts.b + parts.c - parts.d + (np.arange(6000) % 700 == 0) * 900
    )
    table = table.mask(rng.random(table.shape) < 0.05)
    (found,) = sl.sketch(table, size=16).profile.formulas
    slips = (table.total - table.a - table.b - table.c + table.d).abs() > 0
    assert (found.exceptions, found.holds) == (slips.sum(), True)


@pytest.mark.parametrize("rows", [20, 200, 5000])
def test_columns_that_are_only_alike_have_no_rule(rng, rows):
    base = rng.lognormal(size=rows)
    table = {f"near{k}": (base * rng.normal(1, 0.02, rows)).round(3) for k in range(3)}
    table |= {f"rare{k}": rng.random(rows) < 0.002 for k in range(4)}
    table |= {f"scale{k}": rng.integers(1, 6, rows) for k in range(4)}
    profile = sl.sketch(table, size=16).profile
    assert not profile.formulas and not profile.determinations


def test_what_only_three_categories_show_is_kept(rng):
    first, second = rng.integers(2, size=(2, 40_000))
    third = rng.random(40_000) < np.where(first == second, 0.42, 0.35)
    table = pd.DataFrame({"first": first, "second": second, "third": third})

    def odds_ratio(rows):
        (a, b), (c, d) = pd.crosstab(rows["first"] == rows.second, rows.third).to_numpy()
        return a * d / (b * c)

    made = sl.sample(sl.sketch(table, size=16), 100_000, as_frame=True)
    assert odds_ratio(made) == pytest.approx(odds_ratio(table), abs=0.03)


def test_a_key_keeps_the_values_whose_dependent_is_missing(rng):
    wind = 5 * rng.integers(4, 30, 3000)
    sketch = sl.sketch({"wind": wind, "category": np.where(wind < 65, np.nan, wind // 25)}, size=16)
    made = sl.sample(sketch, 3000, as_frame=True)
    assert (made.wind < 65).mean() == pytest.approx((wind < 65).mean(), abs=0.02)
    assert (made.category.isna() == (made.wind < 65)).mean() > 0.99


@pytest.mark.parametrize(
    ("unit", "constant", "text"),
    [
        ("D", 0, "end = length × 1 day + start"),
        ("min", 0, "end = length × 1 minute + start"),
        ("D", 365, "end = length × 1 day + start + 365 days"),
    ],
)
def test_a_formula_of_dates_is_in_lengths_of_time(rng, unit, constant, text):
    start = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 900, 1000), "D")
    length = rng.integers(1, 300, 1000)
    end = start + pd.to_timedelta(length + constant, unit)
    sketch = sl.sketch(pd.DataFrame({"start": start, "length": length, "end": end}), size=16)
    assert text in [own.rule for own in list_rules(sketch)]
