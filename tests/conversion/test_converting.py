"""A converted sketch against the sketch of the same rows that was made under that plan."""

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, cost_ratio, frame, mixed_table

import sketchlearn as sl

pytestmark = pytest.mark.filterwarnings("ignore::sketchlearn.InputWarning")
TABLE = mixed_table(6000)
FIRST, SECOND = TABLE[:3000], TABLE[3000:]


@pytest.fixture(scope="module")
def halves():
    first, second = sl.sketch(FIRST, size=256), sl.sketch(SECOND, size=128, random_state=1)
    return first, second, sl.convert(second, like=first)


def assert_exact_parts(found, wanted):
    assert found.n_rows == wanted.n_rows
    assert [c["missing"] for c in found.schema] == [c["missing"] for c in wanted.schema]
    for name in found.plan.schema.categories:
        assert found.counts(name) == wanted.counts(name)
    for figure in ("mean", "covariance", "correlation"):
        np.testing.assert_allclose(getattr(found, figure), getattr(wanted, figure), 1e-9, 1e-9)


def test_what_was_exact_stays_exact(halves):
    first, _, converted = halves
    converted.save("converted")
    total = first + sl.load("converted")
    assert_exact_parts(total, sl.sketch(TABLE, like=first))
    assert total.counts("visits") == TABLE.visits.value_counts().to_dict()
    means = [a for a in sl.query(total, by=["plan"], mean=["age"]).answers if a["column"]]
    wanted = TABLE.groupby("plan").age.mean()
    assert [(a["value"], a["error"]) for a in means] == [(pytest.approx(m), 0) for m in wanted]
    assert total.rebuilt_share == 0.5


def test_a_count_that_was_rebuilt_is_not_called_exact(halves):
    wanted = SECOND.groupby(["plan", "region"]).size()
    for answer in sl.query(halves[2], by=["plan", "region"]).answers:
        if answer["group"]["region"]:
            miss = abs(answer["value"] - wanted.get(tuple(answer["group"].values()), 0))
            assert miss <= answer["error"] > 0


@pytest.mark.parametrize("shared", [["visits", "plan", "age"], ["region"], ["spend"]])
def test_columns_come_and_go(shared):
    old = SECOND[[*shared, "joined"]].rename(columns={"joined": "gone"})
    like = sl.sketch(FIRST, size=64)
    converted = sl.convert(sl.sketch(old, size=64), like=like)
    wanted = sl.sketch(old, like=like)
    assert_exact_parts(like + converted, like + wanted)
    assert (converted.absent, converted.left_out) == (wanted.absent, wanted.left_out)


def test_groups_and_weights_are_kept(halves, rng):
    options = {"by": "plan", "sample_weight": rng.integers(1, 4, 3000)}
    like = sl.sketch(FIRST, by="plan", size=64)
    converted = sl.convert(sl.sketch(SECOND, size=64, **options), like=like)
    assert_exact_parts(
        converted.group("gold"), sl.sketch(SECOND, like=like, **options).group("gold")
    )


def test_converted_and_merged_halves_give_the_clusters_of_the_whole():
    rows, labels, _ = blobs(6000, count=6, gap=4)
    rows[:9] += 500  # a rare far group, which only one half has
    first, second = (sl.sketch(frame(rows[own]), size=512) for own in (labels < 3, labels >= 3))
    for total in (first + sl.convert(second, like=first), sl.convert(first, like=second) + second):
        assert cost_ratio(rows, sl.KMeans(7).fit_sketch(total).cluster_centers_) < 1.03


def test_halves_sketched_apart_raise_no_finding_and_faults_still_do(halves, rng):
    first, second, _ = halves
    assert sl.compare(first, second).findings == []
    faulty = SECOND.assign(age=SECOND.age * 12, plan=rng.permutation(SECOND.plan.to_numpy()))
    faulty = faulty.rename(columns={"visits": "calls"})
    found = {(f.kind, f.columns[0]) for f in sl.compare(first, sl.sketch(faulty, size=64)).findings}
    assert {("distribution", "age"), ("schema", "visits")} < found
    assert "dependence" in dict(found)


def test_only_the_very_sketch_that_was_added_can_be_subtracted(halves):
    first, _, converted = halves
    rest = (first + converted) - converted
    assert rest.rebuilt_share == 0 and rest.counts("plan", "region") == {
        level: pytest.approx(own) for level, own in first.counts("plan", "region").items()
    }
    exact = sl.sketch(SECOND, like=first)
    with pytest.raises(sl.InputError, match="subtract first"):
        (first + converted) - exact
    with pytest.raises(sl.InputError, match="count twice"):
        converted + exact


def test_rows_that_the_old_plan_had_lost_make_the_verdict_poor():
    rows = blobs(3000)[0]
    lost = sl.sketch(rows / 1000, like=sl.sketch(rows, size=128))
    converted = sl.convert(lost, like=sl.sketch(rows[:500] / 1000, size=128))
    with pytest.warns(Warning, match="converted from a sketch that had lost"):
        sl.KMeans(4).fit_sketch(converted)


def test_a_private_sketch_stays_private_at_no_cost(halves, cli):
    bounds = {"age": [0, 100], "plan": {"levels": ["free", "basic", "gold"]}}
    ours, theirs = (
        sl.sketch(rows, bounds=bounds | more, epsilon=3, delta=1e-6, size=32)
        for rows, more in ((FIRST, {}), (SECOND, {"age": [10, 90], "visits": [0, 30]}))
    )
    theirs.save("theirs"), ours.save("ours")
    cli("convert theirs --like ours -o moved")
    moved = sl.load("moved")
    assert moved.privacy == theirs.privacy and moved.rebuilt_share > 0.99
    assert moved.mean == pytest.approx(SECOND.age.mean(), abs=1.5)
    assert (ours + moved).counts("plan")["gold"] == pytest.approx(
        sum(TABLE.plan == "gold"), rel=0.1
    )
    assert sl.compare(ours, theirs, threshold=0.1).findings == []
    with pytest.raises(sl.InputError, match="would reveal"):
        sl.convert(theirs, like=halves[0])


def test_a_column_of_another_kind_is_refused():
    codes = pd.DataFrame({"zip": [1, 2, 3] * 9, "x": np.arange(27) / 7})
    number, category = sl.sketch(codes, size=8), sl.sketch(codes, categories=["zip"], size=8)
    with pytest.raises(sl.InputError, match="different kinds of column zip"):
        sl.convert(number, like=category)
    assert "another kind" in sl.compare(number, category).findings[0].text


def test_a_running_total_does_not_lose_a_column_in_place(cli):
    sl.sketch(FIRST[["age", "plan"]], size=16).save("total")
    sl.sketch(SECOND[["age"]], size=16).save("plan")
    assert "would lose for good" in cli.refuses("convert total --like plan -o total")
    assert cli("convert total --like plan -o other") and "lacks plan" in cli.err
