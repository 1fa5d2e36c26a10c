"""Private sketches of categories, dates and gaps, and of people with several rows."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

import sketchlearn as sl
from sketchlearn.privacy import mechanism, plan
from sketchlearn.privacy.plan import PrivatePlan
from sketchlearn.sketching.planning.noisy_bins import choose_binning

BOUNDS = {
    "age": {"range": [0, 110], "integer": True},
    "gain": [0, 50_000],
    "sex": {"levels": ["F", "M"]},
    "plan": {"levels": [1, 2, 3]},
    "seen": {"range": ["2020-01-01", "2026-12-31"]},
}


def people(count, seed=0):
    rng = np.random.default_rng(seed)
    age, is_woman = rng.normal(45, 12, count).clip(18, 90).round(), rng.random(count) < 0.4
    return pd.DataFrame(
        {
            "age": np.where(rng.random(count) < 0.2, np.nan, age),
            "gain": rng.gamma(4, 1000, count) * (rng.random(count) < 0.1),
            "sex": np.where(is_woman, "F", "M"),
            "plan": np.where(rng.random(count) < 0.8, 1 + is_woman, 3),
            "seen": np.datetime64("2023-01-01") + rng.integers(365, size=count),
        }
    )


TABLE = people(20_000)


def private(table=TABLE, bounds=BOUNDS, **options):
    return sl.sketch(table, **{"bounds": bounds, "epsilon": 1, "delta": 1e-6, "size": 64} | options)


def cross_error(table):
    found, wanted = (pd.crosstab(t["sex"], t["plan"], normalize=True) for t in (table, TABLE))
    return np.abs(found.to_numpy() - wanted.to_numpy()).sum() / 2


@pytest.mark.parametrize("private_options", [{}, {"epsilon": None, "delta": 0}], ids=["ε", "plain"])
def test_without_noise_the_counts_are_the_table_s(noiseless, private_options):
    private(**private_options).save("s")
    sketch = sl.load("s")
    assert sketch.n_rows == len(TABLE)
    assert sketch.profile["age"].missing == pytest.approx(TABLE["age"].isna().sum())
    assert sketch.mean == pytest.approx(TABLE[["age", "gain"]].mean(), rel=2e-3)
    assert sketch.variance == pytest.approx(TABLE[["age", "gain"]].var(), rel=0.01)
    assert sketch.counts("sex") == pytest.approx(TABLE["sex"].value_counts().to_dict())
    both = ((TABLE["sex"] == "F") & (TABLE["plan"] == 2)).sum()
    assert sketch.counts("sex", "plan")["F"]["2"] == pytest.approx(both, rel=1e-3)
    assert abs(sketch.quantile("seen", 0.5) - np.datetime64("2023-07-02")) < np.timedelta64(3, "D")


def test_synthetic_rows_keep_types_piles_gaps_and_ties(simulated):
    rows = sl.sample(private(), 20_000, as_frame=True)
    assert list(rows) == list(BOUNDS) and (rows["age"].dropna() % 1 == 0).all()
    assert (rows["gain"] == 0).mean() == pytest.approx(0.9, abs=0.02)
    assert rows["age"].isna().mean() == pytest.approx(0.2, abs=0.02)
    assert (rows["seen"].dt.year == 2023).mean() > 0.97 and cross_error(rows) < 0.02


def test_sites_with_their_own_bins_and_order_merge(simulated):
    old = TABLE["age"] > 45
    turned = dict(reversed(BOUNDS.items())) | {"sex": {"levels": ["M", "F"]}}
    private(TABLE[old]).merge(private(TABLE[~old], turned), disjoint=True).save("s")
    total = sl.load("s")
    first, second = (run.binning["age"].edges.tolist() for run in total.release.tables)
    assert first != second and total.mean[0] == pytest.approx(TABLE["age"].mean(), abs=0.5)
    assert cross_error(sl.sample(total, 20_000, as_frame=True)) < 0.03
    with pytest.raises(sl.InputError, match="different bounds for sex"):
        total + private(bounds=BOUNDS | {"sex": {"levels": ["F", "M", "X"]}})


def test_a_table_without_numbers_in_groups(simulated):
    bounds = {"plan": BOUNDS["plan"], "seen": BOUNDS["seen"]}
    sketch = private(bounds=bounds, by="sex", groups=["F", "M"])
    assert sketch.group("F").n_rows == pytest.approx((TABLE["sex"] == "F").sum(), abs=100)
    assert cross_error(sl.sample(sketch, 20_000, as_frame=True)) < 0.02


def test_bounds_ten_times_too_wide_give_sound_figures_with_error_bars(simulated, cli):
    wide = BOUNDS | {"age": {"range": [0, 1000], "integer": True}, "gain": [0, 200_000]}
    private(bounds=wide).save("s")
    facts, numbers = cli.json("info s"), TABLE[["age", "gain"]]
    for key, truth in (("mean", numbers.mean()), ("std", numbers.std())):
        assert facts[key] == pytest.approx(truth.tolist(), rel=0.15)
        assert (np.abs(facts[key] - truth) < 4 * np.array(facts["errors"][key])).all()
    lines = [line for line in cli("info s").splitlines() if line.split(" ")[0] in BOUNDS]
    assert [line.count("±") for line in lines] == [6, 6, 2, 3, 4]


def test_predictors_and_their_verdicts(simulated):
    model = sl.Classifier().fit_sketch(private(), target="sex")
    assert model.score(TABLE.drop(columns="sex"), TABLE["sex"]) > 0.88
    with pytest.warns(ConvergenceWarning, match="noise"):
        sl.sample(private(TABLE[:1500], epsilon=0.1), 10)
    with pytest.warns(ConvergenceWarning, match="noise"):
        sl.Classifier().fit_sketch(private(TABLE[:1500], epsilon=0.1), target="sex")


def test_compare_finds_changes_and_not_noise(simulated):
    first, other = private(), people(20_000, seed=1)
    assert not sl.compare(first, private(other)).changed
    assert not sl.compare(first, sl.sketch(other, like=first)).changed
    for change, kind in (
        ({"sex": other["sex"].to_numpy()[::-1]}, "dependence"),
        ({"age": other["age"] + 5}, "distribution"),
        ({"gain": other["gain"].where(other.index % 10 > 0)}, "missing"),
    ):
        finding = sl.compare(first, private(other.assign(**change))).findings[0]
        assert finding.kind == kind and set(change) <= set(finding.columns)


def test_a_category_given_a_range_is_refused_or_warned_of(simulated):
    TABLE.to_parquet("t.parquet"), TABLE.to_csv("t.csv", index=False)
    with pytest.raises(sl.InputError, match="sex holds text"):
        private("t.parquet", BOUNDS | {"sex": [0, 1]})
    for entry in ([0, 1], {"levels": ["female", "male"]}):
        with pytest.warns(sl.InputWarning, match=r"sex \(about (9.|100)%"):
            private("t.csv", BOUNDS | {"sex": entry})


@pytest.mark.parametrize(
    "entry",
    [["F", "M"], {"levels": []}, {"range": [0, 1], "levels": [1]}, {"range": [0, 1], "int": True},
     {"range": [0.5, 2], "integer": True}, {"levels": [[1]]}, ["2026-01-01", "2020-01-01"], 5],
)  # fmt: skip
def test_bad_entries_are_refused_by_name(entry):
    with pytest.raises(sl.InputError, match="sex"):
        private(bounds={"sex": entry})


def test_a_template_holds_no_value_and_must_be_filled_in(cli):
    TABLE.to_parquet("t.parquet"), TABLE.to_csv("t.csv", index=False)
    cli("bounds t.parquet -o b.json"), cli("bounds t.csv -o c.json")
    typed, text = (json.loads(Path(name).read_text()) for name in ("b.json", "c.json"))
    assert typed["sex"] == {"levels": []} and typed["plan"] == {
        "range": [None] * 2,
        "integer": True,
    }
    assert text == {name: {"range": [None, None], "levels": []} for name in TABLE}
    assert "not filled in" in cli.refuses("sketch t.csv --bounds c.json --epsilon 1 -o s")
    assert "exists" in cli.refuses("bounds t.csv -o c.json")


def test_each_person_s_rows_are_bounded_over_all_files(noiseless, cli):
    Path("1.csv").write_text("id,a\n7,1\n7,1\nsecret,2\n,3\nNA,3\n")
    Path("2.csv").write_text("a,id\n1,7.0\n1, 7\n2,secret\n")
    Path("b.json").write_text('{"a": {"levels": [1, 2, 3]}}')
    run = "sketch 1.csv 2.csv --bounds b.json --epsilon 1"
    assert "any one person (by id)" in cli(f"{run} --unit id --max-rows 3 -o s")
    assert sl.load("s").counts("a") == pytest.approx({"1": 3, "2": 2})
    assert b"secret" not in Path("s").read_bytes()
    cli(f"{run} --unit id --max-rows 1 -o t"), cli(f"{run} -o rows")
    merged = cli.json("merge s t -o both")["privacy"]
    assert (merged["unit"], merged["max_rows"], merged["epsilon"]) == ("id", 3, 2)
    assert "no person is in more than one" in cli("info both --disjoint")
    assert "same --unit" in cli.refuses("merge s rows -o x")
    assert "go together" in cli.refuses(f"{run} --unit id -o x")
    assert "cannot be in the bounds" in cli.refuses(f"{run} --unit a --max-rows 1 -o x")


def test_a_unit_is_refused_on_a_cluster():
    import dask.dataframe as dd

    with pytest.raises(sl.InputError, match="cluster"):
        private(dd.from_pandas(TABLE.assign(id=1), 2), unit="id", max_rows=1)


ODD = [
    *("", "F", " M", "1", "2.0", "-5", "1e999", "x", "12:30", "2023-02-30", "2023-03-01", "NaT"),
    *("01/02/2023", "31/01/2023", "9999-12-31T23:59:59+05:00", '"', "a,b", "\ufffd", "45", "0"),
]
OBJECTS = [
    None,
    np.nan,
    True,
    b"\xff",
    "\ud800",
    [1],
    10**400,
    pd.Timestamp("2024-01-01", tz="UTC"),
]


@settings(max_examples=15)
@given(
    st.lists(st.tuples(*[st.sampled_from(ODD + OBJECTS)] * 5), min_size=1, max_size=4),
    st.sampled_from(["text", "frame"]),
    st.sampled_from([None, 2]),
    st.integers(0, 9),
)
def test_one_unit_moves_each_query_by_at_most_its_sensitivity(
    monkeypatch, added, form, most, place
):
    """The noise is left out and the bins are held fixed, as the histograms' release fixes them."""
    asked, seen, binnings = {}, {}, []

    def recorded(queries, rows, *_):
        asked.update(queries, rows=rows)
        return {n: mechanism.Mechanism(lambda x, n=n: seen.setdefault(n, x), 0.01) for n in queries}

    def held(*arguments):
        binnings.append(choose_binning(*arguments))
        return binnings[0]

    def run(rows):
        seen.clear()
        data = pd.DataFrame(rows, columns=[*BOUNDS, "id"], dtype=object)
        if form == "text":
            lines = "\n".join(",".join(map(str, row)) for row in [data.columns, *rows])
            Path(data := "t.csv").write_text(lines, errors="replace")
        private(data, size=8, **({"unit": "id", "max_rows": most} if most else {}))
        return {name: np.array(own, object) for name, own in seen.items()}

    monkeypatch.setattr(mechanism, "mechanisms", recorded)
    monkeypatch.setattr(plan, "choose_binning", held)
    others = [[20 + k, k, "FM"[k % 2], 1 + k % 3, f"2023-01-0{k + 1}", k % 3] for k in range(9)]
    own = [[*row, "new"] for row in (added if most else added[:1])]
    before, after, alone = map(run, (others, others[:place] + own + others[place:], own))
    for name, sums in alone.items():
        assert (after[name] - before[name] == sums).all()
        assert np.abs(sums).sum() <= asked["rows"] * asked[name].l1
        assert (sums**2).sum() <= asked["rows"] ** 2 * asked[name].l2_squared
    assert set(alone) == set(asked) - {"rows"}


@pytest.mark.parametrize("delta", [0, 1e-6])
def test_the_noise_grows_with_the_rows_of_a_person(delta):
    queries = PrivatePlan(private(TABLE[:0]).plan, None, ("",), 1, delta).queries
    one, five = (mechanism.mechanisms(queries, rows, 1, delta) for rows in (1, 5))
    assert sum(query.share for query in queries.values()) == pytest.approx(1)
    assert all(five[name].variance == pytest.approx(25 * one[name].variance) for name in queries)
