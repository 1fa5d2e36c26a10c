"""Planted faults are found and named, and samples of one table raise no alarm."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, mixed_table
from scipy import stats

import sketchlearn as sl
from sketchlearn.drift import counts

RNG = np.random.default_rng(0)
FIRST = sl.sketch(mixed_table(5000), size=256)
FAULTS = {
    "unit": ("distribution", "spend", lambda t: t.assign(spend=t.spend * 100)),
    "pile": ("distribution", "age", lambda t: t.assign(age=t.age.mask(t.index % 10 == 0, 0))),
    "level": ("levels", "plan", lambda t: t.assign(plan=t.plan.mask(t.index % 3 == 0, "trial"))),
    "missing": ("missing", "visits", lambda t: t.assign(visits=t.visits.mask(t.index % 14 == 0))),
    "shuffle": ("dependence", "plan", lambda t: t.assign(plan=RNG.permutation(t.plan.to_numpy()))),
    "dropped": ("schema", "region", lambda t: t.drop(columns="region")),
    "added": ("schema", "extra", lambda t: t.assign(extra=1.5)),
}


def shard(seed, rows=2000, change=lambda table: table):
    return sl.sketch(change(mixed_table(rows, seed)), like=FIRST)


@pytest.mark.parametrize("fault", FAULTS)
def test_one_cause_is_one_finding(fault):
    kind, column, damage = FAULTS[fault]
    (finding,) = sl.compare(FIRST, shard(1, change=damage)).findings
    assert (finding.kind, finding.columns[0]) == (kind, column) and column in finding.text


def test_findings_quote_the_values_before_and_after():
    table = mixed_table(2000, 1)
    later = table.assign(spend=table.spend * 100, visits=table.visits.mask(table.index < 1200))
    result = sl.compare(FIRST, sl.sketch(later, like=FIRST))
    found = {finding.kind: finding for finding in result.findings}
    assert (found["missing"].before, found["missing"].after) == ({"missing": 0}, {"missing": 0.6})
    assert found["missing"].size == pytest.approx(np.sqrt(1 - np.sqrt(0.4)), abs=1e-3)
    assert found["distribution"].after["mean"] == pytest.approx(later.spend.mean())
    assert result.rows == (5000, 2000) and [move.column for move in result.columns] == ["spend"]


def test_a_sketch_does_not_differ_from_itself():
    result = sl.compare(FIRST, FIRST)
    assert (result.findings, result.columns, result.changed, result.distance) == ([], [], False, 0)


@pytest.mark.parametrize("rows", [200, 3000])
def test_independent_samples_rarely_give_a_finding(rows):
    sketches = [shard(seed, rows) for seed in range(1, 62)]
    assert sum(sl.compare(*sketches[k : k + 2], threshold=0).changed for k in range(60)) <= 4


def test_a_small_change_is_beyond_noise_but_matters_only_below_the_threshold(rng):
    first = sl.sketch(rng.normal(size=300_000), size=16)
    second = sl.sketch(rng.normal(0.04, 1, 300_000), like=first)
    result = sl.compare(first, second)
    assert (
        not result.changed and result.p_value < 1e-6 and "beyond sampling noise, but" in str(result)
    )
    (finding,) = sl.compare(first, second, threshold=0.005).findings
    assert finding.size == pytest.approx(0.04 / 8**0.5, rel=0.2)


def test_a_new_group_is_a_finding():
    rows, labels, _ = blobs(3000, gap=0.01)
    first = sl.sketch(rows[:1500], by=labels[:1500] % 2, size=16)
    (finding,) = sl.compare(
        first, sl.sketch(rows[1500:], by=labels[1500:] % 3, like=first)
    ).findings
    assert finding.kind == "groups" and "new group 2" in finding.text


def test_only_the_features_see_a_change_among_three_columns(rng):
    first, second = rng.normal(size=(2, 5000, 5))
    second[:, 3] = np.abs(second[:, 3]) * np.sign(second[:, 0] * second[:, 1])
    sketch = sl.sketch(first)
    (finding,) = sl.compare(sketch, sl.sketch(second, like=sketch)).findings
    assert finding.kind == "joint" and set(finding.columns[:3]) == {"x0", "x1", "x3"}


def test_the_tests_are_scipy_s(rng):
    table = rng.multinomial([900, 400], [0.5, 0.3, 0.2]).astype(float)
    assert counts.p_value(*table) == pytest.approx(
        min(1, 1.25 * stats.chi2_contingency(table).pvalue)
    )
    a, b = rng.multinomial(2000, np.array([5, 1, 2, 1, 4, 1, 2, 1, 3]) / 20, (2, 500)).reshape(
        2, -1, 3, 3
    )
    assert stats.kstest(counts.dependence(a * 1.0, b * 1.0)[1], "uniform").pvalue > 0.01


def day(number, change=lambda table: table, rows=600):
    """Spending drifts from day to day, and the date advances."""
    scale = np.random.default_rng(number).lognormal(0, 0.3)
    today = pd.Timestamp("2024-01-01") + pd.Timedelta(days=number)
    return shard(number, rows, lambda t: change(t.assign(spend=t.spend * scale, joined=today)))


@pytest.fixture(scope="module")
def days():
    return [day(number) for number in range(1, 31)]


def test_usual_drift_and_an_advancing_date_are_no_alert(days):
    periods = sl.monitor(days).periods
    assert [period.judged for period in periods] == [False] * 7 + [True] * 23
    assert sum(period.alert for period in periods) <= 1
    assert sum(sl.compare(days[0], other).changed for other in days[1:]) == 29


@pytest.mark.parametrize("fault", FAULTS)
def test_the_monitor_names_a_fault_first(days, fault):
    kind, column, damage = FAULTS[fault]
    finding = sl.monitor([*days[15:], day(31, damage)]).periods[-1].findings[0]
    assert (finding.kind, finding.columns[0]) == (kind, column)


@pytest.mark.parametrize("rows", [0, 100])
def test_a_collapse_in_the_row_count_alerts(days, rows):
    findings = sl.monitor([*days[18:], day(31, lambda table: table[:rows])]).periods[-1].findings
    assert (findings[0].kind, findings[0].after) == ("rows", {"rows": rows})


def test_one_bad_day_does_not_hide_the_next(days):
    damage = FAULTS["missing"][2]
    series = [*days[15:], day(31, damage), day(32, damage), day(33), day(34, damage)]
    assert [period.alert for period in sl.monitor(series).periods[-4:]] == [True, True, False, True]


def test_from_a_table_to_a_check_for_cron(cli):
    table = mixed_table(6000).assign(at=pd.date_range("2026-01-01", periods=6000, freq="288s"))
    table[table["at"].dt.day != 3].to_csv("t.csv", index=False)
    made = cli.json("sketch t.csv --every day --on at --size 16 -o days")["periods"]
    assert list(made.values()) == [300, 300, 0] + [300] * 17
    cli("monitor days --check")
    assert "Too little history" in cli("monitor", *sorted(Path("days").iterdir())[:5])
    last = table[-300:].assign(plan="trial", at=pd.Timestamp("2026-01-21"))
    sl.sketch(last, like="days/2026-01-01.sketch").save("days/2026-01-21.sketch")
    assert cli.status("monitor days --check") == 1 and "new level trial" in cli.out
    period = cli.json("monitor days")["periods"][-1]
    assert (period["name"], period["alert"]) == ("2026-01-21", True)
    again = sl.sketch(table[:300], like="days/2026-01-01.sketch")
    with pytest.raises(sl.InputError, match="count twice"):
        again + sl.load("days/2026-01-01.sketch")
    table[100:].to_csv("t.csv", index=False)
    assert "holds other rows" in cli.refuses("sketch t.csv --every day --on at -o days")
    assert "not one" in cli.refuses("sketch t.csv --every day --on age -o other")


@pytest.mark.parametrize(("every", "code"), [("week", "W"), ("month", "M")])
def test_weeks_and_months_are_those_of_pandas(every, code):
    table = mixed_table(3000)
    wanted = table.joined.dt.to_period(code).value_counts().sort_index()
    found = sl.sketch_periods(table, "joined", every, size=16)
    assert [sketch.n_rows for sketch in found.values()] == wanted.tolist()
    assert pd.Timestamp(next(iter(found))) == wanted.index[0].start_time


@pytest.mark.parametrize("fault", ["absent", "renamed", "scaled"])
def test_clean_periods_after_a_bad_one_do_not_alert(rng, fault):
    def day():
        return {"paid": rng.lognormal(size=2000), "shop": rng.choice(["a", "b"], 2000)}

    days, first = [day() for _ in range(13)], sl.sketch(day(), size=64)
    if fault == "absent":
        del days[9]["shop"]
    elif fault == "renamed":
        days[9]["shop"] = np.char.upper(days[9]["shop"])
    else:
        days[9]["paid"] *= 100
    with warnings.catch_warnings(action="ignore", category=sl.InputWarning):
        periods = sl.monitor([sl.sketch(rows, like=first) for rows in days]).periods
    assert [index for index, period in enumerate(periods) if period.alert] == [9]
