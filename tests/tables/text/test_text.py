"""Text tables as people save them."""

import bz2
import gzip
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sketchlearn as sl
from sketchlearn.tables.table import Choice, ReadOptions, Table
from sketchlearn.tables.text import chunks

ROWS = [[1.25, 7], [2.5, 80], [-3.75, 900]]


def read(content, name="t.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    table = Table(name, Choice(numbers_only=True), ReadOptions(**options))
    return list(table.schema.names), numbers(table)


def numbers(table):
    batches = [b if b.blank is None else b.take(~b.blank) for b in table.batches()]
    return np.concatenate([batch.numbers for batch in batches]).tolist()


SAVED = {
    "clean": "p,q\n1.25,7\n2.5,80\n-3.75,900\n",
    "no final newline": "p,q\n1.25,7\n2.5,80\n-3.75,900",
    "bom": "\ufeffp,q\n1.25,7\n2.5,80\n-3.75,900\n",
    "line ends": "p,q\r\n1.25,7\r2.5,80\n-3.75,900\r\n",
    "tabs": "p\tq\n1.25\t7\n2.5\t80\n-3.75\t900\n",
    "pipes": "p|q\n1.25|7\n2.5|80\n-3.75|900\n",
    "aligned": "    p     q\n 1.25     7\n  2.5    80\n-3.75   900\n",
    "decimal comma": "p;q\n1,25;7\n2,5;80\n-3,75;900\n",
    "quoted decimal comma": 'p,q\n"1,25",7\n"2,5",80\n"-3,75",900\n',
    "excel hint": "sep=;\np;q\n1.25;7\n2.5;80\n-3.75;900\n",
    "padded": " p , q \n 1.25 , 7\n2.5, 80 \n-3.75 ,900\n",
    "title": "Sales, by region\nExported 2026-01-31\n\np,q\n1.25,7\n2.5,80\n-3.75,900\n",
    "title with a comma": "Sales, by region\np,q\n1.25,7\n2.5,80\n-3.75,900\n",
    "wide title": "Sales,2026,north,south\np,q\n1.25,7\n2.5,80\n-3.75,900\n\n* est.\nOur data\n",
    "padded title": "Sales,\n,\np,q\n1.25,7\n2.5,80\n-3.75,900\n",
    "empty rows": "p,q\n\n1.25,7\n,\n  \n2.5,80\n-3.75,900\n\n",
    "comments": "# made by a logger\np,q\n1.25,7\n# paused\n2.5,80\n-3.75,900\n",
    "savetxt": "# p q\n1.25e0 7\n2.5 8e1\n-3.75 9.0E+02\n",
    "pandas index": ",p,q\n0,1.25,7\n1,2.5,80\n2,-3.75,900\n",
    "R row names": '"p","q"\n"1",1.25,7\n"2",2.5,80\n"3",-3.75,900\n',
    "trailing comma": "p,q\n1.25,7,\n2.5,80,\n-3.75,900,\n",
    "text and dates": 'day,p,who,q\n31/01/26,1.25,"a,\nb",7\n2026-02,2.5,#1,80\nMay,-3.75,5",900\n',
    "accounting": "p,q\n$1.25,7\n$2.50,80\n($3.75),900\n",
    "total": "who,p,q\na,1.25,7\nb,2.5,80\nc,-3.75,900\nTotal,0,987\n",
    "total above filler": "w,p,q\na,1.25,7\nb,2.5,80\nc,-3.75,900\nTotal,0,987\n,,\n# end\n",
    "cp1252 text": "p,city,q\n1.25,Zürich,7\n2.5,Genève,80\n-3.75,Bern,900\n".encode("cp1252"),
    "blank before a quote": 'p, q, "w"\n1.25, 7, "a, b"\n2.5, 80, "c,"\n-3.75, 900, "d"\n',
    "backslash quotes": 'p,q,w\n1.25,7,"a \\"b, c\\""\n2.5,80,"d"\n-3.75,900,"e"\n',
    "unused last column": "p;q;closed\n1.25;7;\n2.5;80\n-3.75;900\n",
    "footnotes": "p,q\n1.25,7\n2.5,80\n-3.75,900\n\nSource: Office, 2026\nAll rights reserved\n",
    "bz2": bz2.compress(b"p,q\n1.25,7\n2.5,80\n-3.75,900\n"),
    "zstd": pa.compress(b"p,q\n1.25,7\n2.5,80\n-3.75,900\n", "zstd", asbytes=True),
    "gzip": gzip.compress(b"p,q\n1.25,7\n2.5,80\n-3.75,900\n"),
}


@pytest.mark.parametrize("kind", SAVED)
def test_every_way_of_saving_gives_the_same_rows(kind):
    assert read(SAVED[kind]) == (["p", "q"], ROWS)


def test_a_file_without_a_header_keeps_its_first_row():
    assert read("1.25,7\n2.5,80\n-3.75,900\n") == (["x0", "x1"], ROWS)


@pytest.mark.parametrize(
    "content",
    ['p,q\n"1,234.5",1\n"2,000",2\n', "p;q\n1.234,5;1\n2.000;2\n", "p;q\n1 234,5;1\n2 000;2\n"],
)
def test_thousands_separators(content):
    assert read(content)[1] == [[1234.5, 1], [2000, 2]]


REFUSED = {
    "p,q\n1,2\n3,4o\n5,6\n": "line 3, column q: '4o'",
    "p,q\n1,2\n3\n5,6\n": "line 3: this row has 1 cell",
    "p,q\n1,2\n3,4\n5,6,7\n": "line 4: this row has 3 cells",
    'p,q\n1,2\n3,"4\n5,6\n': "line 3: a quote opens",
    "p,q,p\n1,2,3\n": "column p appears twice",
    'p,q\n"1,234",1\n"2,345",2\n': "read two ways",
    "0,1\n1.5,2\n2.5,3\n": "line 1 is ambiguous",
    "1.5,2O\n2.5,3\n3.5,4\n": "line 1 is ambiguous.*--no-header",
    "w,p,q\na,1,1\nb,2,0\nTotal,9,1\n": "line 4: .*--skip-footer 1.*--skip-footer 0",
    "w,p\na,1\nb,2\nTotal,3\nMean,1.5\n": "line 4: .*--skip-footer 2",
    "w,p\na,1\nb,2\n,3\n": "line 4: .*--skip-footer 1",
    "w,p\na,1\nb,2\nTotal,7\n": "line 4: .*--skip-footer 0",
    "w,p\na,1\nb,2\nNew Zealand\n": "line 4: this row has 1 cell.*--skip-footer",
    "w,p\na,11\nb,<5\nc,12\n": "line 3, column p: .*--na",
    "": "no rows",
    "p,q\n": "no rows",
    "p,q\na,b\n": "no numeric column",
    "p,q\n1,2\n".encode("utf-16"): "--encoding utf-16",
    gzip.compress(b"p,q\n" + b"1,2\n" * 999)[:-12]: "cut short",
    b"\x00\x01\x02binary": "binary data",
}


@pytest.mark.parametrize("content", REFUSED, ids=REFUSED.values())
def test_what_cannot_be_read_is_named(content):
    with pytest.raises(sl.InputError, match=REFUSED[content]):
        read(content)


def test_options_settle_what_is_ambiguous():
    assert read("p,q\n1,2\n".encode("utf-16"), encoding="utf-16")[1] == [[1, 2]]
    assert read('p,q\n"1,234",1\n', decimal=",")[1] == [[1.234, 1]]
    assert read('p,q\n"1,234",1\n', decimal=".")[1] == [[1234, 1]]
    assert read("0,1\n1.5,2\n2.5,3\n", header=True)[1] == [[1.5, 2], [2.5, 3]]


@pytest.mark.parametrize(
    "titles", ["", "Source,Bank,,\n,,,\nUpdated,2026-01-31,,\n,,,\n", '"Source","Bank",\n\n']
)
def test_years_beside_words_are_names(titles):
    content = titles + "Land,Code,2020,2021\nA,AA,1.5,2\nB,BB,3,4\n"
    assert read(content) == (["2020", "2021"], [[1.5, 2], [3, 4]])


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ("p\n" + "1\n" * 9 + "9\n", [1] * 9 + [9]),
        ("p\n1,5\n2\n3,5\n", [1.5, 2, 3.5]),
        ("a,NaN\nb,4\nc,5\n", [np.nan, 4, 5]),
        ("a,\na,4\nc,5\n", [np.nan, 4, 5]),
        ("w,p\na,1\nb,***\nc,2\n", [1, np.nan, 2]),
        ("w,p,q\na,2020,2021\nb,1,2\nc,3,4\n", [2020, 1, 3]),
        ("w,p\na,1\n\nNew Zealand,\n", [1, np.nan]),
    ],
)
def test_no_row_is_dropped_on_a_guess(content, column):
    np.testing.assert_array_equal([row[0] for row in read(content)[1]], column)


def test_what_was_skipped_is_noted():
    Path("t.csv").write_text("Sales\n\nw,p\na,1\nb,2\nTotal,3\n\nSource: us\n")
    table = Table("t.csv")
    assert numbers(table) == [[1], [2]]
    for skipped in ("1 line of titles", "footnotes from line 8", "row of totals"):
        assert skipped in " ".join(table.notes)


@pytest.mark.parametrize("chunk", [12, 1000])
def test_lines_above_and_below_can_be_stated(monkeypatch, chunk):
    monkeypatch.setattr(chunks, "CHUNK", chunk)
    content = '7,"8\n' * 9 + "p,q\n1,2\n3,4\n" + "5,6\n\n" * 9
    assert read(content, skip=9, skip_footer=9, header=True) == (["p", "q"], [[1, 2], [3, 4]])
    assert read("w,p\na,1\nb,2\nTotal,3\n", skip_footer=0)[1] == [[1], [2], [3]]
    with pytest.raises(sl.InputError, match="line 5, column q"):
        read("x\np,q\n1,2\n1,2\n3,4o\n", skip=1)
    with pytest.raises(sl.InputError, match="number of lines"):
        read(content, skip=-1)


def test_stated_missing_cells_apply_to_every_kind(cli):
    Path("t.csv").write_text("n,w,d\n1,a,2026-01-30\n -9.0,<5,2026-01-31\n3,a,<5\n")
    (batch,) = Table("t.csv", options=ReadOptions(na=["-9", "<5"])).batches()
    np.testing.assert_array_equal(batch.numbers[:, 0], [1, np.nan, 3])
    assert batch.categories[0].cells().tolist() == ["a", None, "a"]
    assert np.isnan(batch.dates[:, 0]).tolist() == [False, False, True]
    cli("sketch t.csv --columns n --na=-9 --na x --skip 0 --skip-footer 0 --size 8 -o s")
    assert sl.load("s").mean == pytest.approx([2])


def test_stated_missing_cells_apply_to_stored_text():
    table = pa.table({"n": ["1", "<5", "3"], "w": pa.array(["a", "<5", "a"]).dictionary_encode()})
    pq.write_table(table, "t.parquet")
    for data in ("t.parquet", table, table.to_pandas(), iter([table])):
        (batch,) = Table(data, options=ReadOptions(na=["<5"])).batches()
        np.testing.assert_array_equal(batch.numbers[:, 0], [1, np.nan, 3])
        assert batch.categories[0].cells().tolist() == ["a", None, "a"]


def test_a_repeated_name_matters_only_if_it_is_read():
    Path("t.csv").write_text("p,x,x\n1,2,3\n4,5,6\n")
    for choice in (Choice(columns=["p"]), Choice(exclude=["x"])):
        assert numbers(Table("t.csv", choice)) == [[1], [4]]
    with pytest.raises(sl.InputError, match="x appears twice"):
        numbers(Table("t.csv", Choice(columns=["x"])))


def test_a_column_that_changes_late():
    whole = "p,q\n" + "1,2\n" * 1_100_000
    assert read(whole + "1,0.4\n")[1][-1] == [1, 0.4]
    with pytest.raises(sl.InputError, match="line 1100002, column q: 'closed'"):
        read(whole + "1,closed\n")


def test_files_match_by_name_whatever_their_order_case_or_delimiter():
    Path("a [1].csv").write_text("p,q\n1,10\n")
    Path("b.csv").write_text("Q;P\n30;3\n")
    assert numbers(Table("*.csv")) == [[1, 10], [3, 30]]
    assert numbers(Table("a [1].csv")) == [[1, 10]]
    Path("c.csv").write_text("p,r\n1,x\n")
    with pytest.raises(sl.InputError, match="c.csv lacks column q"):
        numbers(Table("*.csv"))


@given(
    st.lists(
        st.tuples(st.floats(-1e9, 1e9), st.integers(-999, 999), st.text('ab ,;"\n', max_size=5)),
        min_size=3,
    ),
    st.sampled_from(",;\t|"),
    st.integers(120, 400),
)
def test_any_table_reads_back_wherever_the_chunks_fall(rows, delimiter, chunk):
    rows = [(0.5, 1, "word"), (0.25, 2, "word"), *rows, (0.125, 3, "word")]
    lines = [
        delimiter.join([repr(x), str(n), '"' + s.replace('"', '""') + '"']) for x, n, s in rows
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "CHUNK", chunk)
        found = read(delimiter.join("pqr") + "\n" + "\n".join(lines))
    assert found == (["p", "q"], [[x, n] for x, n, _ in rows])


@given(
    st.lists(
        st.sampled_from([*'012,;.\n\n\t "#-ea\r\0', "Total", "NA", "1,5", "sep=;\n"]), max_size=40
    )
)
def test_any_text_is_read_or_refused_cleanly(pieces):
    Path("t.csv").write_text("".join(pieces))
    try:
        table = Table("t.csv")
        assert all(batch.width == len(table.schema) for batch in table.batches())
    except sl.InputError as error:
        assert "t.csv" in str(error)


def test_a_long_list_of_settings_above_the_table_is_not_taken_for_it():
    settings = "".join(f"setting {number},{number}\n" for number in range(20))
    rows = [[number + 0.5, 7, 8] for number in range(60)]
    text = f"name,value\n{settings}\np,q,r\n" + "".join(f"{p},{q},{r}\n" for p, q, r in rows)
    assert read(text) == (["p", "q", "r"], rows)
