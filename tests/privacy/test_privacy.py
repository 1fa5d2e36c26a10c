"""The noise takes no seed, so tests of it have wide margins, and tests of models simulate it."""

import hashlib
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import blobs, cost_ratio, frame
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.exceptions import ConvergenceWarning

import sketchlearn as sl
from sketchlearn.privacy import mechanism
from sketchlearn.privacy.plan import IntegerSummariser
from sketchlearn.privacy.release import lengths
from sketchlearn.sketching.planning.bounds import bounded_plan
from sketchlearn.sketching.planning.bounds_file import read_bounds
from sketchlearn.tables.batch import Batch

BOUNDS = {"a": (-1.0, 3.0), "b": (0.0, 1e-3), "c": (-1e9, 1e9)}
ROWS, LABELS, _ = blobs(40_000)
ROWS = (ROWS - ROWS.min()) / np.ptp(ROWS)
UNIT = dict.fromkeys("abc", (0, 1))


def plan_of(bounds, size, seed):
    return bounded_plan(*read_bounds(bounds), size, seed)


def bounded_encoder(*arguments):
    return plan_of(*arguments).encoder


def private(rows, bounds=UNIT, **options):
    return sl.sketch(
        frame(rows), **{"bounds": bounds, "epsilon": 1, "delta": 1e-6, "size": 512} | options
    )


@given(
    st.tuples(*[st.floats(-1e100, 1e100) | st.floats(-2, 2) | st.just(np.nan)] * 3),
    st.integers(0, 400),
    st.sampled_from([7, 256, 1024]),
)
def test_one_row_moves_the_integer_sums_by_no_more_than_the_sensitivity(row, place, size):
    encoder = bounded_encoder(BOUNDS, size, place)

    def summed(rows):
        return IntegerSummariser(encoder).summarise(Batch.of_numbers(rows))

    others = np.random.default_rng(0).normal(size=(400, 3)) * encoder.scale
    moved = summed(np.insert(others, place, row, axis=0)) - summed(others)
    assert (moved == summed(np.array([row]))).all()  # wherever it stands, and whatever is beside it
    queries = mechanism.queries(plan_of(BOUNDS, size, place), 3, 0)
    for name, block in zip(
        mechanism.SUMS, np.split(moved, np.cumsum(lengths(encoder))[:-1]), strict=True
    ):
        assert sum(map(abs, block.tolist())) <= queries[name].l1
        assert sum(value**2 for value in block.tolist()) <= queries[name].l2_squared


@pytest.mark.parametrize(("epsilon", "delta"), [(1, 1e-6), (0.1, 1e-9), (5, 1e-5)])
def test_the_noise_meets_the_exact_gaussian_privacy_curve(epsilon, delta):
    queries = mechanism.queries(plan_of(BOUNDS | {"d": {"levels": [1, 2]}}, 64, 0), 6, delta)
    made = mechanism.mechanisms(queries, 1, epsilon, delta)
    shift = sum(queries[name].l2_squared / own.variance for name, own in made.items()) ** 0.5
    spent = stats.norm.cdf(shift / 2 - epsilon / shift) - np.exp(epsilon) * stats.norm.cdf(
        -shift / 2 - epsilon / shift
    )
    assert delta / 100 < spent <= delta


@pytest.mark.parametrize("delta", [0, 1e-6])
@pytest.mark.parametrize("cut", [None, "sums", "histograms", "pairs"])
def test_an_audit_of_neighbouring_tables(monkeypatch, delta, cut):
    """Each group is one trial: half hold a person's two rows, which the attacker knows.

    The attack weighs all that is released. It must fail as built, and succeed once the noise in
    any one part is cut.
    """
    true, exact, noisy, variances = mechanism.mechanisms, [], [], []

    def watched(name, own):
        part = "sums" if name in mechanism.SUMS else "pairs" if name == "pairs" else "histograms"
        share = 0.01 if part == cut else 1

        def measure(sums):
            released = sums + share * np.subtract(own.measure(sums), sums)
            exact.append(np.reshape(sums, (1000, -1)))
            noisy.append(released.reshape(1000, -1))
            variances.append(np.full(exact[-1].shape[1], own.variance * share**2))
            return released

        return replace(own, measure=measure)

    monkeypatch.setattr(
        mechanism, "mechanisms", lambda *a: {n: watched(n, own) for n, own in true(*a).items()}
    )
    ids = np.arange(500).repeat(3)
    bounds = {"a": {"range": [0, 1], "integer": True}, "b": {"levels": ["u"]}}
    table = {"a": np.ones(1500), "b": ["u"] * 1500, "id": ids, "trial": ids}
    options = {"by": "trial", "groups": range(1000), "unit": "id", "max_rows": 2, "size": 2}
    sketch = sl.sketch(table, bounds=bounds, epsilon=1, delta=delta, **options)
    present = np.array(sketch.groups, int) < 500
    signal = np.hstack(exact)[present][0]
    odds = signal / np.concatenate(variances)
    guessed = np.hstack(noisy) @ odds > signal @ odds / 2
    hits, alarms = guessed[present].sum(), guessed[~present].sum()
    proven = np.log(
        (stats.beta.ppf(1e-5, hits, 501 - hits) - delta)
        / stats.beta.isf(1e-5, alarms + 1, 500 - alarms)
    )
    assert (proven <= 1) == (cut is None)


def test_neighbours_differ_only_in_noisy_numbers_and_the_identifier(cli):
    Path("b.json").write_text(json.dumps(UNIT))
    seen = []
    for extra in (
        "",
        "9e99,-5,1,u,x\n",
        "oops,,NA,u,\n",
        '"0,5",0,0,secret,7\n',
        "1,2\n",
        "Total,1,1,\xe9,1\n",
    ):
        Path("t.csv").write_text("Title\na,b,c,kind,note\n" + extra, encoding="latin-1")
        printed = (
            cli("sketch t.csv --bounds b.json --epsilon 1 --by kind --groups u,v --size 8 -o s")
            + cli.err
        )
        arrays = {name: array.tobytes() for name, array in np.load("s").items()}
        arrays["header"] = re.sub(rb'"[0-9a-f]{32}"', b"", arrays["header"])
        arrays["noisy_sums"] = len(arrays["noisy_sums"])
        arrays["tables.0.histograms"] = len(arrays["tables.0.histograms"])
        # The bins, and so the size of the pair tables, follow from the noisy histograms.
        arrays["header"] = json.loads(arrays["header"].replace(b'"name": ,', b""))
        arrays["header"]["tables"][0]["binning"] = arrays["tables.0.pairs"] = None
        seen.append((arrays, re.sub(r"about [0-9,]+ rows?|[0-9]+ kB", "", printed)))
    assert all(one == seen[0] for one in seen)
    assert set(arrays) == {
        "header",
        "encoder.centre",
        "encoder.scale",
        "encoder.bounds",
        "encoder.frequencies",
        "noisy_sums",
        "noise_variances",
        "tables.0.histograms",
        "tables.0.pairs",
    }


CELLS = [
    "1",
    "0.5",
    '"0,25"',
    '"1,234"',
    "1.234",
    "1e999",
    "-inf",
    "",
    "x",
    "Total",
    "7%",
    '"a\nb"',
    "\ufeff1",
    "1,2",
]


@given(st.lists(st.tuples(*[st.sampled_from(CELLS)] * 2), min_size=2, max_size=6))
def test_no_line_of_text_affects_how_another_is_read(noiseless, rows):
    def sums(rows):
        Path("t.csv").write_text("a,b\n" + "".join(f"{a},{b}\n" for a, b in rows))
        return sl.sketch(
            "t.csv", bounds=dict.fromkeys("ab", (0, 2000)), epsilon=1, size=4
        ).release.sums

    assert (sums(rows) == sums(rows[:1]) + sums(rows[1:])).all()


def test_values_are_clipped_and_incomplete_rows_kept(noiseless):
    Path("t.csv").write_text("c;B;a\n0,5;9;-9\n1;;1\n0,25;1;0\n")
    with pytest.raises(sl.InputError, match="--decimal"):
        sl.sketch("t.csv", bounds=UNIT, epsilon=1)
    sketch = sl.sketch("t.csv", bounds=UNIT, epsilon=1, size=4, decimal=",")
    assert sketch.n_rows == 3 and sketch.mean == pytest.approx([1 / 3, 1, 7 / 12], abs=1e-3)
    assert private(ROWS[:0]).release.sums.sum() == 0


def test_an_encoder_from_bounds_is_the_same_everywhere():
    frequencies = bounded_encoder(BOUNDS, 1024, 7).features.projection.matrix
    assert hashlib.sha256(frequencies.tobytes()).hexdigest()[:16] == "d4671bb404409bf8"


def test_bounds_in_another_order_merge(noiseless):
    bounds = {"c": (0, 1), "a": (0, 2), "b": (-1, 1)}
    total = private(ROWS[:900], bounds) + private(ROWS[900:2000], dict(sorted(bounds.items())))
    np.testing.assert_allclose(
        total.release.sums, private(ROWS[:2000], bounds).release.sums, atol=0.02
    )


def test_a_count_that_is_all_noise_is_warned_of(simulated, recwarn):
    private(ROWS[:5000])
    assert not recwarn
    with pytest.warns(sl.InputWarning, match="no more than its noise"):
        private(ROWS[:20])


def test_budgets_add_unless_the_rows_are_disjoint(cli):
    private(ROWS[:900]).save("a"), private(ROWS[900:2000], epsilon=0.5).save("b")
    assert cli.json("merge a b -o both")["privacy"] == {
        "epsilon": 1.5,
        "delta": 2e-6,
        "unit": "row",
        "releases": 2,
    }
    assert cli.json("info both --disjoint")["privacy"]["epsilon"] == 1
    assert cli.json("merge a b --disjoint -o apart")["privacy"]["delta"] == 1e-6
    assert "a row, not a person" in cli("info apart") and abs(sl.load("apart").n_rows - 2000) < 400
    assert "count twice" in cli.refuses("merge both a -o x")
    sl.sketch(frame(ROWS), like="a", bounds=UNIT).save("plain")
    assert "not private" in cli.refuses("merge a plain -o x")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": None}, "needs public bounds"),
        ({"bounds": None, "like": sl.sketch(frame(ROWS[:9]), size=512)}, "drawn from data"),
        ({"like": sl.sketch(frame(ROWS[:9]), size=512)}, "drawn from data"),
        ({"sample_weight": "a"}, "no weights"),
        ({"by": "a"}, "--groups"),
        ({"epsilon": 0}, "positive"),
        ({"epsilon": None}, "needs --epsilon"),
        ({"delta": 0.5}, "delta"),
        ({"bounds": {"a": (1, 0)}}, "low < high"),
    ],
)
def test_what_would_leak_is_refused(options, message):
    with pytest.raises(sl.InputError, match=message):
        private(ROWS[:9], **options)


@pytest.mark.parametrize("bounds", [(0, 1), (-2, 8)], ids=["tight", "loose"])
def test_models_allow_for_the_noise(simulated, bounds):
    sketch = private(
        ROWS, dict.fromkeys("abc", bounds), size=1024, by=LABELS, groups=range(4), epsilon=2
    )
    assert cost_ratio(ROWS, sl.KMeans(4).fit_sketch(sketch).cluster_centers_) < 1.15
    assert sl.Classifier(2).fit_sketch(sketch).score(frame(ROWS), LABELS) > 0.95
    leading = sl.PCA(1).fit_sketch(sketch)
    assert leading.transform(frame(ROWS)).var() > 0.95 * np.linalg.eigvalsh(np.cov(ROWS.T))[-1]
    assert leading.verdict_ == "good" and not leading.evidence_.get("exact")


@pytest.mark.parametrize(
    "model", [sl.KMeans(4), sl.PCA(1), sl.GaussianMixture(1), sl.KMeans(1)], ids=repr
)
def test_a_sketch_that_is_nearly_all_noise_is_poor(simulated, model):
    with pytest.warns(ConvergenceWarning, match="noise"):
        model.fit_sketch(private(ROWS[:100], epsilon=0.05))


def test_compare_allows_for_the_noise(simulated):
    first, second = private(ROWS[:20_000]), private(ROWS[20_000:])
    assert not sl.compare(first, second).changed
    assert sl.compare(first, private(ROWS[20_000:] * [1, 0.9, 1])).changed
