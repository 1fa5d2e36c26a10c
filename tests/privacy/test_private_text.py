"""In a private run, no line of text changes how another is read, or what is printed."""

import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import sketchlearn as sl
from sketchlearn.privacy import mechanism
from sketchlearn.privacy.release import lengths
from sketchlearn.tables.schema import Schema
from sketchlearn.tables.table import Choice, ReadOptions, Table
from sketchlearn.tables.text import chunks


def rows(content, names="ab", **options):
    Path("t.csv").write_text(content)
    choice = Choice(schema=Schema.of_numbers(list(names)), private=True)
    batches = Table("t.csv", choice, ReadOptions(**options)).batches()
    found = [row for batch in batches for row in batch.numbers.tolist()]
    return sorted(row for row in found if np.isfinite(row).all())


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ('"a","b"\n"1",1.5,2\n"2",3,4\n', {}),
        ("a b\nMazda 1.5 2\nFiat 3 4\n", {}),
        ("a,b\n1.5,2,\n3,4,\n", {}),
        ("a,b,\n1.5,2,\n3,4\n", {}),
        (",a,b\n0,1.5,2\n1,3,4\n", {}),
        ("# a b\n1.5e0 2e0\n3 4\n", {}),
        ("# a,b\n1.5,2\n3,4\n", {}),
        ("1.5\t2\n3\t4\n", {"header": False}),
        ("1.5,2\n3,4\n", {"header": False}),
        ("1.5  2\n3    4\n", {"header": False}),
        ('a,b,c\n1.5,2,x\n5,6,"open\n3,4,5"\n', {}),
        ("a,b\n1.5,2\n7312e999,1\n\0,1\n3,4\n", {}),
        ("b a\na,b\n1.5,2\n-9,1\n3,4\n5,6\n\n", {"skip": 1, "skip_footer": 1, "na": "-9"}),
    ],
)
def test_layouts_are_read_from_the_header_alone(content, options):
    assert rows(content, **options) == [[1.5, 2], [3, 4]]


def test_one_column_with_row_names_or_decimal_commas():
    assert rows('"a"\n"1",7\n2,5\n4\n', "a") == [[2.5], [4], [7]]


@pytest.mark.parametrize("before", range(0, 12, 3))
def test_a_line_that_is_too_long_is_left_out_wherever_it_stands(monkeypatch, before):
    monkeypatch.setattr(chunks, "CHUNK", 40)
    monkeypatch.setattr(chunks, "LONGEST_ROW", 60)
    long = "".join(f"3,4,{'x' * length}\n" for length in (50, 70, 500))
    assert rows("a,b,c\n" + "1,2,\n" * before + long) == [[1, 2]] * before + [[3, 4]]


PIECES = [
    *(b"1", b"0.5", b",", b",", b",", b'"', b' "', b'\\"', b"\t", b" ", b";", b"#", b"Total"),
    *(b"7312e999", b"\0", b"\xff", b"\xef\xbb\xbf", b"\x1a", b"a,b,c", b"1,2,", b"3\t4"),
]
LINES = st.lists(st.sampled_from(PIECES), max_size=7).map(b"".join)


@settings(max_examples=30, suppress_health_check=list(HealthCheck))
@given(st.lists(LINES, max_size=5), LINES, st.integers(0, 6), st.booleans())
@example([b"1,2,x", b'1,2,5"'], b'1,2,"x', 1, True)
def test_any_one_line_moves_the_sums_by_at_most_the_sensitivity(
    noiseless, capsys, others, added, place, header
):
    def released(lines):
        Path("t.csv").write_bytes(b"\n".join([b"a,b,c" if header else b"", *lines, b""]))
        bounds = dict.fromkeys("ab", (0, 4))
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            sketch = sl.sketch("t.csv", bounds=bounds, epsilon=1, size=4, header=header)
        return sketch, (capsys.readouterr(), [str(warning.message) for warning in warned])

    others = [b"1,2,x" if header else b"1,2"] * 200 + others
    before, said = released(others)
    after, said_after = released([*others[: 200 + place], added, *others[200 + place :]])
    assert said_after == said
    moved = after.release.sums - before.release.sums
    assert (moved == released([added])[0].release.sums).all()
    queries = mechanism.queries(after.plan, 1, 0)
    blocks = np.split(moved[0], np.cumsum(lengths(after.encoder))[:-1])
    for name, block, unit in zip(mechanism.SUMS, blocks, mechanism.UNITS, strict=True):
        assert np.abs(block).sum() * unit <= queries[name].l1


def test_a_later_release_reads_its_cells_as_the_first_did(simulated, tmp_path):
    table, budget = {"age": [60.0, -999.0] * 5000}, {"epsilon": 5, "delta": 1e-6}
    sl.sketch(table, bounds={"age": (0, 100)}, na=["-999"], **budget).save(tmp_path / "first")
    later = sl.sketch(table, like=tmp_path / "first", **budget)
    assert later.mean[0] == pytest.approx(60, abs=1)
