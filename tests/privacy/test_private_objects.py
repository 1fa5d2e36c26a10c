"""In a private sketch of Python objects or Parquet, no row affects another, or is shown."""

import contextlib
import datetime
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import sketchlearn as sl
from sketchlearn.base.errors import InputError
from sketchlearn.features.fourier_kernel import LEVELS
from sketchlearn.privacy.plan import PrivatePlan
from sketchlearn.tables.beside import level_names
from sketchlearn.tables.table import Choice, Table

CODES = [12345678901, 12345678902]
ROWS = [[k / 8, k, CODES[k % 2]] for k in range(6)]
ODD = [
    *(None, np.nan, pd.NA, pd.NaT, np.ma.masked, True, 0.5, np.float32(0.1), 1e300, 1j, "", "word"),
    *(b"\xff", b"1", "\ud800", "7312e999", Decimal("Infinity"), Decimal("sNaN"), Decimal("0.5")),
    *(2**64, 10**400, [1, [2]], [], {"k": 1}, np.eye(2), datetime.date(2026, 1, 1), object()),
    *(datetime.datetime(1, 1, 1), np.datetime64("2026"), datetime.timedelta(1), *CODES),
]
NAMES = ["x0", "x1", "x2"]


def objects(rows):
    array = np.empty((len(rows), 3), object)
    for place in np.ndindex(array.shape):
        array[place] = rows[place[0]][place[1]]
    return array


def frame(rows):
    return pd.DataFrame(objects(rows), columns=NAMES, dtype=object)


FORMS = {
    "list": lambda rows: (rows, "x2"),
    "array": lambda rows: (objects(rows), "x2"),
    "frame": lambda rows: (frame(rows), "x2"),
    "dict": lambda rows: ({n: [row[k] for row in rows] for k, n in enumerate(NAMES)}, "x2"),
    "stream": lambda rows: (iter([rows[:3], frame(rows[3:])]), "x2"),
    "beside": lambda rows: ([row[:2] for row in rows], [row[2] for row in rows]),
}


@pytest.fixture
def exact(noiseless, monkeypatch, capfd):
    """Each group's integer sums before the noise, and all that was said on the way."""
    sums, release = {}, PrivatePlan.release

    def spy(self, summaries):
        sums.update({group: own["integers"] for group, own in summaries.items()})
        return release(self, summaries)

    def run(data, by, names=NAMES[:2]):
        sums.clear()
        with warnings.catch_warnings(record=True, action="always") as caught:
            warnings.filterwarnings("ignore", "the count of rows|many cells")  # from noisy counts
            bounds = dict.fromkeys(names, (0, 8))
            sl.sketch(data, by=by, groups=CODES, bounds=bounds, epsilon=100, size=8, random_state=0)
        said = [str(warning.message) for warning in caught], capfd.readouterr()
        return {group: own.tolist() for group, own in sums.items()}, said

    monkeypatch.setattr(PrivatePlan, "release", spy)
    return run


def assert_adds_one_row_at_most(before, after):
    """One group may gain a count, and no sum more than one row's largest term."""
    assert after[1] == before[1]
    assert [sums[0] for sums in before[0].values()] == [3 * LEVELS] * 2
    changes = [np.subtract(after[0][group], sums) for group, sums in before[0].items()]
    changes = [change for change in changes if change.any()]
    assert len(changes) <= 1
    for change in changes:
        assert change[0] == LEVELS
        assert np.abs(change[1:3]).max() <= LEVELS
        assert np.abs(change[3:6]).max() <= LEVELS**2
        assert np.abs(change[6:]).max() <= LEVELS


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    form=st.sampled_from(list(FORMS)),
    cells=st.tuples(*[st.integers(0, len(ODD) - 1)] * 3),
    in_group=st.booleans(),
    place=st.integers(0, 6),
)
def test_any_one_row_moves_only_its_own_terms(exact, form, cells, in_group, place):
    row = [ODD[cells[0]], ODD[cells[1]], CODES[0] if in_group else ODD[cells[2]]]
    more = [*ROWS[:place], row, *ROWS[place:]]
    assert_adds_one_row_at_most(exact(*FORMS[form](ROWS)), exact(*FORMS[form](more)))


@pytest.mark.parametrize("row", [[], [1], [1, 2, 3, 4], None, "text", [[1], [2], [3]], np.eye(3)])
def test_a_first_row_of_any_shape(exact, row):
    assert exact([row, *ROWS], "x2") == exact(ROWS, "x2")
    assert exact(iter([[row, *ROWS]]), "x2") == exact(ROWS, "x2")


def test_a_missing_code_that_makes_pandas_retype_the_column(exact):
    before, after = (pd.DataFrame(rows, columns=NAMES) for rows in (ROWS, [*ROWS, [1, 1, None]]))
    assert after["x2"].dtype == float
    assert exact(before, "x2") == exact(after, "x2") == exact(ROWS, "x2")


@pytest.mark.parametrize("odd", [[], [1.0], [1.0, 2.0, 3.0], None])
def test_lists_of_other_lengths_and_bad_bytes_in_parquet(exact, tmp_path, odd):
    def read(lists, codes):
        text = pa.array(codes, pa.binary()).view(pa.string())
        pq.write_table(pa.table({"v": lists, "g": text}), tmp_path / "t.parquet")
        return exact(tmp_path / "t.parquet", "g", ["v[0]", "v[1]"])

    lists, codes = [row[:2] for row in ROWS], [b"%d" % row[2] for row in ROWS]
    before = read(lists, codes)
    assert_adds_one_row_at_most(before, read([odd, [1, 1], *lists], [codes[0], b"\xff", *codes]))
    in_memory = {"v": [odd, *lists], "g": [codes[0], *codes]}
    assert_adds_one_row_at_most(before, exact(in_memory, "g", ["v[0]", "v[1]"]))


@pytest.mark.parametrize(
    "values",
    [
        np.array([1e17, 12345678901, -0.0, 1e-5, 1e-7, 2.5, 1234567890123.5]),
        np.array([0.1, 3], np.float32),
        np.array([True, False]),
        np.array(["2026-01-01T00:00:00", "2026-01-01T00:00:10.5"], "datetime64[ns]"),
    ],
)
def test_a_level_is_spelled_alike_in_a_typed_column_and_alone(values):
    table = Table(np.zeros(len(values)), Choice(by=values))
    assert list(next(table.batches()).groups.levels) == level_names([*values, None])


@pytest.mark.filterwarnings("ignore:.*masked element")
@pytest.mark.parametrize("form", FORMS)
def test_a_plain_run_is_right_or_says_why_not(form):
    for odd in ODD:
        for row in ([odd, 1, CODES[0]], [1, 1, odd]):
            data, by = FORMS[form]([*ROWS, row])
            with contextlib.suppress(InputError):
                table = Table(data, Choice(by=by, columns=NAMES[:2]))
                batches = list(table.batches())
                assert np.concatenate([b.numbers[:, 1] for b in batches]).tolist() == [*range(6), 1]
                assert batches[0].groups.cells()[:2].tolist() == list(map(str, CODES))
