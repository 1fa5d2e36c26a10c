import dataclasses

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_sketch, blobs, frame
from hypothesis import given
from hypothesis import strategies as st

import sketchlearn as sl

ROWS = np.r_[blobs(600)[0], [[4e3, 0, 0], [0, -9e6, 1]]]


@pytest.fixture(scope="module")
def whole():
    return sl.sketch(ROWS, size=64)


def test_values_and_moments_are_the_formulas(rng):
    frequencies = rng.normal(size=(50, 3))
    sketch = sl.sketch(ROWS, features=sl.features.Fourier(frequencies))
    wanted = np.exp(-1j * ROWS @ frequencies.T).mean(axis=0) / np.sqrt(50)
    np.testing.assert_allclose(sketch.values, wanted, atol=1e-6)
    np.testing.assert_allclose(sketch.mean, ROWS.mean(axis=0))
    np.testing.assert_allclose(sketch.covariance, np.cov(ROWS.T, ddof=0))


@given(st.sets(st.integers(1, len(ROWS) - 1), min_size=1, max_size=4))
def test_shards_add_up_and_subtract(whole, cuts):
    shards = np.split(ROWS, sorted(cuts))
    sketches = [sl.sketch(shard, like=whole) for shard in shards]
    assert_same_sketch(sum(sketches), whole)
    assert_same_sketch(sum(sketches) - sketches[-1], sl.sketch(shards[:-1], like=whole))


def test_a_sketch_cannot_be_changed(whole):
    with pytest.raises(dataclasses.FrozenInstanceError):
        whole.summaries = {}
    with pytest.raises(ValueError, match="read-only"):
        whole.parts[0].sums[0] = 0


def test_a_retried_job_cannot_count_twice(whole):
    first, second = (sl.sketch(rows, like=whole) for rows in (ROWS[:300], ROWS[300:]))
    for total, again in (
        (first + second, sl.sketch(ROWS[:300][::-1], like=whole)),
        (whole, first + second),
    ):
        with pytest.raises(sl.InputError, match="count twice"):
            total + again
    assert first.merge(first, allow_repeats=True).n_rows == 600
    assert_same_sketch(first + second - first + first, whole)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 32}, "sizes are 64 and 32"),
        ({"size": 64, "random_state": 1}, "another seed"),
        ({"size": 64, "columns": [0, 1]}, "only one has column x2"),
    ],
)
def test_another_encoder_is_refused_with_the_difference(whole, options, message):
    with pytest.raises(sl.InputError, match=f"{message}.*--like"):
        whole + sl.sketch(ROWS, **options)


def test_impossible_subtractions(whole):
    some = sl.sketch(ROWS[:100], like=whole)
    for first, second in (
        (some, whole),
        (some, sl.sketch(ROWS[:99] + 3, like=whole)),
    ):
        with pytest.raises(sl.InputError, match="cannot subtract"):
            first.subtract(second, partial=True)


def test_a_retried_or_foreign_subtraction_is_refused(whole):
    a, b, c = (sl.sketch(ROWS[start : start + 200], like=whole) for start in (0, 200, 400))
    for partial in (False, True):
        with pytest.raises(sl.InputError, match="already been subtracted"):
            (a + b + c - a).subtract(a, partial=partial)
    with pytest.raises(sl.InputError, match="no record.*--partial"):
        a + b - sl.sketch(ROWS[:5], like=whole)
    assert_same_sketch(a + b - a + a - a, b)
    assert (sl.sketch(ROWS[:400], like=whole) - (a + b)).n_rows == 0


def test_part_of_one_input_can_be_taken_out_once(whole):
    some = sl.sketch(ROWS[:100], like=whole)
    rest = whole.subtract(some, partial=True)
    assert_same_sketch(rest, sl.sketch(ROWS[100:], like=whole))
    assert_same_sketch((rest + some).subtract(some, partial=True), rest)
    with pytest.raises(sl.InputError, match="already been subtracted"):
        rest.subtract(some, partial=True)


def test_bounds_in_another_order_give_sketches_that_add():
    table, bounds = frame(ROWS[:600].round(1)), {"b": (-30, 30), "c": (-20, 40), "a": (-50, 50)}
    first = sl.sketch(table[:250], bounds=bounds, size=64)
    total = first + sl.sketch(table[250:], bounds=dict(sorted(bounds.items())), size=64)
    wanted = sl.sketch(table, bounds=bounds, size=64)
    assert_same_sketch(total, wanted)
    assert total.counts("a", "b") == wanted.counts("a", "b")
    assert total.counts("c") == wanted.counts("c")


def test_the_empty_sketch_changes_nothing(whole):
    assert_same_sketch((whole - whole) + whole, whole)


def test_threads_do_not_change_the_result(rng):
    rows = rng.normal(size=(200_000, 4))
    one, three = (sl.sketch(rows, size=32, n_jobs=count) for count in (1, 3))
    assert (one.values == three.values).all()


@pytest.mark.parametrize("by", [None, "kind"])
def test_small_files_that_are_summed_together_can_each_be_taken_out(by):
    table = frame(ROWS).assign(kind=np.resize(["u", "(missing)", None], len(ROWS)))
    paths = [f"{number}.csv" for number in range(7)]
    for number, path in enumerate(paths):
        table[number::7].to_csv(path, index=False)
    total = sl.sketch(paths, size=64, by=by)
    rest = total - sl.sketch(paths[3], like=total, by=by)
    assert total.n_rows == len(table)
    assert_same_sketch(rest, sl.sketch(table[table.index % 7 != 3], like=total, by=by))


def test_weights_equal_repetition(whole, rng):
    weights = rng.integers(0, 4, len(ROWS))
    weighted = sl.sketch(ROWS, sample_weight=weights, like=whole)
    repeated = sl.sketch(np.repeat(ROWS, weights, axis=0), like=whole)
    np.testing.assert_allclose(weighted.values, repeated.values, atol=1e-6)
    np.testing.assert_allclose(weighted.covariance, repeated.covariance)
    with pytest.raises(sl.InputError, match="negative"):
        sl.sketch(ROWS, sample_weight=weights - 1)


def test_counts_past_32_bits_and_small_integers_stay_exact():
    sketch = sl.sketch(np.array([[255], [253]], np.uint8), size=8)
    for _ in range(33):
        sketch = sketch.merge(sketch, allow_repeats=True)
    sketch.save("s")
    sketch = sl.load("s")
    assert (sketch.n_rows, sketch.mean[0], sketch.variance[0]) == (2**34, 254, 1)


def test_groups_merge_by_name_when_a_shard_lacks_one():
    table = frame(ROWS[:600]).assign(kind=np.repeat(["u", "v", "w"], 200))
    first = sl.sketch(table[:300], by="kind", size=64)
    total = first + sl.sketch(table[300:], by="kind", like=first)
    assert total.groups == ["u", "v", "w"]
    assert_same_sketch(total.group("v"), sl.sketch(table[200:400], like=first))


def test_rows_with_missing_numbers_are_dropped_and_counted_on_request():
    rows = np.r_[ROWS[:50], [[np.nan, 1, 1], [1, np.inf, 1]]]
    with pytest.warns(sl.InputWarning, match="2 rows dropped"):
        sketch = sl.sketch(rows, size=8, missing="drop")
    assert (sketch.n_rows, sketch.dropped_rows) == (50, 2)
    with pytest.raises(sl.InputError, match="every row has a missing.*gappy"):
        sl.sketch(pd.DataFrame({"full": 1.0, "gappy": [np.nan] * 5}), missing="drop")


def test_a_sorted_file_gets_the_encoder_of_a_shuffled_one(rng, monkeypatch):
    monkeypatch.setattr("sketchlearn.execution.scan.PILOT_ROWS", 20_000)
    table = frame(np.c_[np.repeat(np.arange(12), 30_000), rng.normal(size=360_000).round(6)])
    table.to_csv("t.csv", index=False)
    assert sl.sketch("t.csv", size=16).encoder.scale == pytest.approx(table.std(), rel=0.05)


def test_ten_columns_take_under_half_a_megabyte(rng, tmp_path):
    sl.sketch(rng.standard_t(2, size=(5000, 10))).save("s")
    assert (tmp_path / "s").stat().st_size < 512_000
