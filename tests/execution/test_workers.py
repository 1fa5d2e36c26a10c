"""Workers take parcels from bytes to sums, and their number changes nothing."""

from pathlib import Path

import pandas as pd
import pytest
from helpers import assert_same_rows, mixed_table

import sketchlearn as sl
from sketchlearn.tables.text import chunks

ROWS = mixed_table(6000)
WRITERS = {
    "t.parquet": lambda rows, path: rows.to_parquet(path, row_group_size=300),
    "t.csv": lambda rows, path: rows.to_csv(path, index=False, quoting=2),
    "t.jsonl": lambda rows, path: rows.to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
}


@pytest.fixture(autouse=True)
def small_parcels(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(chunks, "CHUNK", 10_000)
    monkeypatch.setattr("sketchlearn.tables.table.BUNDLE", 500)
    monkeypatch.setattr("sketchlearn.execution.scan.PILOT_ROWS", 1000)
    monkeypatch.setattr("sketchlearn.sketching.planning.calibration.MOST_SAMPLED", 500)


@pytest.mark.parametrize("options", [{}, {"by": "plan"}], ids=str)
@pytest.mark.parametrize("name", WRITERS)
def test_any_number_of_threads_writes_the_same_file(name, options):
    WRITERS[name](ROWS.sort_values("age"), name)  # so that the pilot misleads
    for threads in (1, 2, 5):
        sl.sketch(name, size=64, n_jobs=threads, **options).save(f"{threads}.sketch")
    assert len({Path(f"{threads}.sketch").read_bytes() for threads in (1, 2, 5)}) == 1
    assert_same_rows(sl.load("5.sketch"), ROWS, **options)


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize(
    ("name", "place"),
    [("t.csv", "line 4002"), ("t.jsonl", "row 4,001"), ("t.parquet", "row 4,001")],
)
def test_the_first_bad_cell_is_the_one_named(name, place, threads):
    rows = ROWS.assign(joined=ROWS.joined.dt.strftime("%Y-%m-%d"))
    plan = sl.sketch(rows, size=64)
    rows.loc[[4000, 4300, 4600], "joined"] = "soon"
    WRITERS[name](rows, name)
    with pytest.raises(sl.InputError, match=f"{place}, column joined"):
        sl.sketch(name, like=plan, n_jobs=threads)


@pytest.mark.parametrize("threads", [1, 4])
def test_a_quote_left_open_among_closed_ones_is_named(threads):
    lines = ["x,shop", *(f'{k},"east"' for k in range(5000))]
    lines[3000] = '7,"west'
    Path("t.csv").write_text("\n".join(lines))
    with pytest.raises(sl.InputError, match="line 3001: a quote opens"):
        sl.sketch("t.csv", n_jobs=threads)


@pytest.mark.parametrize("threads", [1, 4])
def test_later_chunks_take_the_decimal_mark_and_the_totals_from_earlier_ones(threads):
    cells = ["3"] * 3000 + ["1,5"] + ["2.000"] * 3000
    lines = ["shop\tx", *(f"east\t{cell}" for cell in cells), "Total\t6009001,5"]
    Path("t.tsv").write_text("\n".join(lines))
    with pytest.warns(sl.InputWarning, match="row of totals"):
        assert sl.sketch("t.tsv", n_jobs=threads).mean * 6001 == pytest.approx([6_009_001.5])


def test_a_dictionary_column_reads_like_its_text():
    shops = pd.Categorical(
        ["east", "", None, "gone", "west"] * 20, ["west", "unused", "", "east", "gone"]
    )
    pd.DataFrame({"shop": shops}).to_parquet("t.parquet")
    assert sl.sketch("t.parquet", na=["gone"]).counts("shop") == {"east": 20, "west": 20}
