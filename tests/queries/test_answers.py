"""Answers are held against pandas on the rows."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, mixed_table, without_trees

import sketchlearn as sl

TABLE = mixed_table(30_000)
BOUNDS = {
    "age": (0, 100),
    "plan": {"levels": ["free", "basic", "gold"]},
    "spend": (0, 250),
    "visits": {"range": [0, 20], "integer": True},
    "region": {"levels": ["north", "east", "west"]},
}


@pytest.fixture(scope="module")
def sketch():
    return sl.sketch(TABLE, size=128)


def found(answers, statistic, column=None):
    """The values and the errors, by group."""
    chosen = [a for a in answers.answers if (a["statistic"], a["column"]) == (statistic, column)]
    keys = [next(iter(a["group"].values())) if a["group"] else () for a in chosen]
    return ({k: a[part] for k, a in zip(keys, chosen, strict=True)} for part in ("value", "error"))


def assert_exact(answers, statistic, column, wanted):
    values, errors = found(answers, statistic, column)
    wanted = {None if pd.isna(key) else key: value for key, value in wanted.items()}
    assert values == pytest.approx(wanted, rel=1e-10)
    assert not any(errors.values())


@pytest.mark.parametrize("how", ["plain", "grouped", "merged", "subtracted", "saved"])
def test_means_and_sums_by_a_category_are_exact(sketch, how):
    rows = TABLE
    if how == "grouped":
        sketch = sl.sketch(rows, by="plan", size=32)
    elif how == "merged":
        first, second = (rows[(rows["region"] == "west") == side] for side in (True, False))
        sketch = sl.sketch(first, like=sketch) + sl.sketch(second, like=sketch)
    elif how == "subtracted":
        gone = rows["region"] == "west"
        sketch = sketch.subtract(sl.sketch(rows[gone], like=sketch), partial=True)
        rows = rows[~gone]
    elif how == "saved":
        sketch.save("t.sketch")
        sketch = sl.load("t.sketch")
    for by in ("region", "plan"):
        answers, groups = (
            sl.query(sketch, by=by, mean="age", sum="spend"),
            rows.groupby(by, dropna=False),
        )
        assert_exact(answers, "count", None, groups.size())
        assert_exact(answers, "mean", "age", groups["age"].mean())
        assert_exact(answers, "sum", "spend", groups["spend"].sum())


def test_weights_count_as_repeated_rows(rng):
    weights = rng.integers(1, 5, len(TABLE))
    groups = TABLE.loc[TABLE.index.repeat(weights)].groupby("plan")
    answers = sl.query(sl.sketch(TABLE, sample_weight=weights, size=32), by="plan", mean="spend")
    assert_exact(answers, "count", None, groups.size())
    assert_exact(answers, "mean", "spend", groups["spend"].mean())


def test_thousands_of_levels_have_exact_means(rng):
    rows = pd.DataFrame(
        {"shop": rng.integers(3000, size=40_000), "sold": rng.gamma(2, size=40_000)}
    )
    rows["shop"] = "shop " + rows["shop"].astype(str)
    answers = sl.query(sl.sketch(rows, categories=["shop"], size=8), by="shop", mean="sold")
    assert_exact(answers, "mean", "sold", rows.groupby("shop")["sold"].mean())


def test_what_the_tables_hold_is_exact(sketch):
    rows = TABLE[TABLE["visits"] >= 3]
    assert_exact(
        sl.query(sketch, ["visits >= 3"], "plan"), "count", None, rows.groupby("plan").size()
    )
    medians = TABLE.groupby("plan")["visits"].median()
    assert_exact(sl.query(sketch, by="plan", median="visits"), "median", "visits", medians)


@pytest.mark.parametrize(("every", "period"), [("week", "W"), ("month", "M"), ("year", "Y")])
def test_dates_are_grouped_by_their_period(every, period):
    rows = TABLE[TABLE["joined"] < "2025-03-01"]
    answers = sl.query(sl.sketch(rows, size=8), by="joined", every=every)
    starts = rows["joined"].dt.to_period(period).dt.start_time
    spelling = {"week": "%Y-%m-%d", "month": "%Y-%m", "year": "%Y"}[every]
    assert_exact(answers, "count", None, starts.dt.strftime(spelling).value_counts())


def questions(rng, count):
    """Pairs of conditions, each with the rows that meet them."""
    while count:
        texts, met = [], np.ones(len(TABLE), bool)
        for name in rng.choice(list(BOUNDS), 2, replace=False):
            cells = TABLE[name]
            value = rng.choice(cells.dropna().to_numpy())
            sign = "=" if name in ("plan", "region") else rng.choice(["<=", ">"])
            met &= {"=": cells.eq, "<=": cells.le, ">": cells.gt}[sign](value).to_numpy()
            texts.append(f"{name} {sign} {value}")
        if met.sum() >= 500:
            count -= 1
            yield texts, TABLE[met]


@pytest.mark.parametrize(("how", "widest"), [("trees", 0.06), ("older", 0.06), ("private", 0.2)])
def test_intervals_cover_the_truth_and_are_narrow(sketch, rng, how, widest):
    if how == "older":
        sketch = without_trees(sketch)
    elif how == "private":
        sketch = sl.sketch(TABLE[list(BOUNDS)], bounds=BOUNDS, epsilon=1, delta=1e-6, size=64)
    covered, widths = [], []
    for texts, rows in questions(rng, 150):
        answers = sl.query(sketch, texts, mean="age", sum="visits", median="spend").answers
        truths = len(rows), rows["age"].mean(), rows["visits"].sum(), rows["spend"].median()
        both = zip(answers, truths, strict=True)
        covered.append([abs(a["value"] - truth) <= a["error"] + 1e-6 for a, truth in both])
        widths.append(answers[0]["error"] / len(rows))
    # The private noise is never seeded, and one draw of it serves every question.
    assert np.mean(covered, axis=0).min() >= (0.7 if how == "private" else 0.9)
    assert np.median(widths) <= widest


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_released_sketches_answer(version):
    old = sl.load(ROOT / "tests" / "released" / version / "plain.sketch")
    name = old.columns[0]
    assert_exact(sl.query(old, mean=name), "mean", name, {(): old.mean[0]})
    low, high = (sl.query(old, [f"{name} {sign} {old.mean[0]}"]).answers[0] for sign in ("<=", ">"))
    assert low["value"] > 0 and low["value"] + high["value"] == pytest.approx(old.weight)


def test_no_rows_meet_the_conditions(sketch):
    count, mean = sl.query(sketch, ["age > 1000"], mean="spend").answers
    assert (count["value"], count["error"], mean["value"]) == (0, 0, None)
    assert repr(sl.query(sketch, ["age > 1000"], by="plan")) == "No rows meet the conditions."


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"mean": "plan"}, "not a number"),
        ({"by": "nothing"}, "nothing"),
        ({"by": "plan", "every": "month"}, "needs a date"),
        ({"by": "joined", "every": "decade"}, "a period is"),
        ({"by": "age"}, "age"),
        ({"where": ["age ~ 3"]}, "age ~ 3"),
    ],
)
def test_bad_questions(sketch, question, message):
    with pytest.raises(sl.InputError, match=message):
        sl.query(sketch, **question)


def test_the_command_gives_pythons_answers(sketch, cli):
    sketch.save("t.sketch")
    line = "query t.sketch --where age>40 --by plan,region --mean spend --median age"
    answers = sl.query(sketch, ["age>40"], ["plan", "region"], mean=["spend"], median=["age"])
    assert cli.json(line)["answers"] == answers.answers
    assert cli(line).strip() == repr(answers)
    frame = answers.to_frame()
    assert list(frame) == ["plan", "region", "statistic", "column", "value", "error"]
    assert len(frame) == 3 * TABLE.groupby(["plan", "region"], dropna=False).ngroups


def test_levels_stay_text_in_a_notebook():
    html = sl.query(sl.sketch({"tag": ["<b>", "x"] * 5}), by="tag")._repr_html_()
    assert "<b>" not in html and "&lt;b&gt;" in html


def test_a_bare_date_is_its_whole_day_and_an_unknown_level_is_named():
    times = pd.date_range("2026-03-28", periods=72, freq="h", tz="Europe/Berlin")
    sketch = sl.sketch(pd.DataFrame({"at": times, "kind": "storm"}))
    counts = [sl.query(sketch, where=f"at {sign} 2026-03-29") for sign in ("=", "<", "<=", ">")]
    assert [own.answers[0]["value"] for own in counts] == [23, 24, 47, 25]
    with pytest.warns(sl.InputWarning, match="no level Storm; it has storm"):
        sl.query(sketch, where="kind=Storm")
