"""The faults of real pipelines alert and are named. Weekdays, trends and calendars do not alert."""

import numpy as np
import pandas as pd
import pytest

import sketchlearn as sl

pytestmark = pytest.mark.filterwarnings("ignore::sketchlearn.InputWarning")
DATES = pd.date_range("2026-01-12", "2026-02-10")  # from a Monday to a Tuesday
TODAY = len(DATES) - 1


def rows_of(number):
    """A shop that is shut at weekends, with a rising total and the parts of the date."""
    rng, date = np.random.default_rng(number), DATES[number]
    count = rng.poisson(60) * (date.dayofweek < 5)
    return pd.DataFrame(
        {
            "at": date + pd.to_timedelta(rng.integers(0, 86_400, count), "s"),
            "day": date.day,
            "month": date.month_name(),
            "total": (1000 + 50 * number + rng.normal(0, 5, count)).round(2),
            "lat": rng.normal(45, 0.1, count),
            "till": rng.choice(["a", "b", "c"], count),
        }
    )


@pytest.fixture(scope="module")
def days():
    first = sl.sketch(pd.concat(map(rows_of, range(5))), size=16)
    return {str(date.date()): sl.sketch(rows_of(k), like=first) for k, date in enumerate(DATES)}


def judged(days, rows):
    today = sl.sketch(rows, like=days["2026-01-12"])
    return sl.monitor(days | {"2026-02-10": today}, last=1).periods[-1]


def test_ordinary_days_are_quiet(days):
    weekdays = {name: own for name, own in days.items() if own.n_rows}
    for series in (days, weekdays, list(days.values())):
        assert [p.findings for p in sl.monitor(series).periods if p.alert] == []


FAULTS = {
    "delivered again": lambda today: rows_of(TODAY - 1),
    "2026-02-09 were": lambda today: rows_of(TODAY - 1).assign(at=DATES[-1], day=10),
    "Every row was loaded twice": lambda today: pd.concat([today, today]),
    "at has dates that are wrong for the period: 1970": lambda today: today.assign(
        at=pd.Timestamp(0)
    ),
    "total is about 100 times larger": lambda today: today.assign(total=today.total * 100),
    "total is about 100 times smaller": lambda today: today.assign(total=today.total / 102),
    "empty": lambda today: today[:0],
    "lat has an impossible value": lambda today: today.assign(
        lat=today.lat.mask(today.index == 3, 1e9)
    ),
    "new level d": lambda today: today.assign(till=today.till.mask(today.index % 3 == 0, "d")),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_fault_is_named_first(days, words):
    assert words in judged(days, FAULTS[words](rows_of(TODAY))).findings[0].text


def test_one_of_several_files_loaded_twice(days):
    today = rows_of(TODAY)
    for name, rows in {"a.csv": today[:9], "b.csv": today[:9], "c.csv": today[9:]}.items():
        rows.to_csv(name, index=False)
    assert "One of the files was loaded twice" in judged(days, "*.csv").findings[0].text


def test_missing_periods_are_named(days):
    fewer = {name: own for name, own in days.items() if name not in ("2026-02-06", "2026-02-09")}
    fewer = {name: own for name, own in fewer.items() if own.n_rows}
    (finding,) = sl.monitor(fewer, last=1).periods[-1].findings
    assert finding.text == "2 periods are missing before this one: 2026-02-06 to 2026-02-09"
    # Without names, the dates in the rows tell.
    unnamed = [*list(days.values())[:19], days["2026-02-10"]]
    assert "jumped ahead" in sl.monitor(unnamed).periods[-1].findings[0].text


def test_a_column_renamed_on_the_second_day(days):
    first = days["2026-01-12"]
    result = sl.monitor([first, sl.sketch(rows_of(1).rename(columns={"lat": "y"}), like=first)])
    assert result.alert and result.periods[-1].findings[0].columns == ["lat", "y"]


def test_a_check_opens_only_two_windows_and_agrees_with_the_whole(days):
    faulty = days | {"2026-02-10": days["2026-02-09"]}
    whole = sl.monitor(faulty, window=9).periods[-1]
    unopened = dict.fromkeys(list(days)[: -2 * 9 - 1], "no such file")
    assert sl.monitor(faulty | unopened, window=9, last=1).periods == [whole] and whole.alert


def test_a_series_may_change_its_plan(days):
    late = list(days)[-2:]
    plan = sl.sketch(rows_of(TODAY - 1), size=32)
    again = {name: sl.sketch(rows_of(k), like=plan) for k, name in enumerate(late, TODAY - 1)}
    assert not any(period.alert for period in sl.monitor(days | again, last=2).periods)
    cents = sl.sketch(FAULTS["total is about 100 times larger"](rows_of(TODAY)), size=32)
    assert (
        "total is about" in sl.monitor(days | {late[1]: cents}, last=1).periods[0].findings[0].text
    )


def test_a_new_column_does_not_hide_a_fault_in_another(days):
    wider = [rows_of(k).assign(extra=lambda rows: rows.lat.round(1)) for k in (TODAY - 1, TODAY)]
    plan = sl.sketch(wider[0], size=16)
    faulty = sl.sketch(FAULTS["new level d"](wider[1]), like=plan)
    (finding,) = sl.monitor([*list(days.values())[14:-2], plan, faulty]).periods[-1].findings
    assert finding.columns == ["till"]
