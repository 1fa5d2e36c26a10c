import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, farthest, frame
from hypothesis import given
from hypothesis import strategies as st

import sketchlearn as sl
from sketchlearn.models.model_file import document, load_model

ROWS, LABELS, CENTRES = blobs(1500, count=3)
TABLE = frame(ROWS).assign(kind=np.array(["=u", "v", "w"])[LABELS])


@pytest.fixture(autouse=True)
def _sketched(cli, _own_folder):
    TABLE.to_csv("t.csv", index=False)
    cli("sketch t.csv --by kind --size 256 -o s")


def test_sketch_names_what_it_left_out_and_info_describes_it(cli):
    TABLE.assign(who=[f"person {n}" for n in range(1500)]).to_csv("t.csv", index=False)
    cli("sketch t.csv --size 16 -o s")
    assert "left out (identifier): who" in cli.err and b"person" not in Path("s").read_bytes()
    info = cli.json("info s")
    wanted = {
        "rows": 1500,
        "dropped_rows": 0,
        "columns": ["a", "b", "c"],
        "size": 16,
        "privacy": None,
        "left_out": {"who": "identifier"},
    }
    assert wanted.items() <= info.items() and info["mean"] == pytest.approx(ROWS.mean(axis=0))
    assert "not private" in cli("info s")


def test_linear_regression_names_the_categories_that_it_cannot_use(cli):
    cli("sketch t.csv --size 16 -o s")
    cli("fit regression s --target a")
    assert "left out (not a number): kind" in cli.err and "--kind trees" in cli.err
    cli("fit regression s --target a --columns b,c")
    assert not cli.err


def test_merge_and_subtract(cli):
    TABLE[:500][["c", "kind", "b", "a"]].to_parquet("more.parquet")
    cli("sketch more.parquet --by kind --like s -o more")
    assert cli.json("merge s more -o total")["rows"] == 2000
    assert "count twice" in cli.refuses("merge total more -o total")
    assert cli.json("subtract total s -o rest")["mean"] == pytest.approx(ROWS[:500].mean(axis=0))


def test_kmeans_prints_and_writes_centres(cli):
    assert cli("fit kmeans s -k 3 --standardize -o m").split()[:5] == ["cluster", "share", *"abc"]
    model = json.loads(Path("m").read_text())
    assert farthest(model["centers"], CENTRES) < 0.2 and model["verdict"] == "good"


@pytest.mark.parametrize("kind", ["kmeans", "gmm"])
def test_a_range_of_k_suggests_the_true_one(cli, kind):
    result = cli.json(f"fit {kind} t.csv -k 2..5")
    assert result["k"] == 3 and [choice["k"] for choice in result["choices"]] == [2, 3, 4, 5]


def test_info_describes_a_model(cli):
    fitted = cli("fit kmeans s -k 3 --columns a,c -o m")
    described = cli("info m")
    assert "It reads a, c\n" in described and described.endswith(fitted.splitlines()[-1] + "\n")
    assert cli.json("info m")["centers"] == json.loads(Path("m").read_text())["centers"]


def test_a_mean_year_has_no_thousands_separator(cli):
    pd.DataFrame({"year": [2001, 2002, 2006], "price": [3001, 3002, 3006]}).to_csv("y.csv")
    cli("sketch y.csv -o y")
    for printed in (cli("info y"), cli("fit kmeans y -k 1")):
        assert " 2003.00 " in printed and " 3,003.00" in printed


def test_one_group(cli):
    model = cli.json("fit gmm s -k 1 --covariance diag --group v")
    np.testing.assert_allclose(
        model["covariances"], [np.diag(ROWS[LABELS == 1].var(axis=0))], rtol=1e-5
    )
    assert "has no group z" in cli.refuses("fit gmm s -k 1 --group z")


@pytest.mark.parametrize(
    "fit",
    [
        "kmeans s -k 3",
        "gmm s -k 3",
        "pca s -k 2",
        "classifier s -k 2",
        "regression s --target c",
        "regression s --target c --kind mixture",
    ],
)
def test_predict_keeps_rows_aligned_with_every_model(cli, fit):
    cli(f"fit {fit} -o m")
    Path("new.csv").write_text("B;c;a\n1,5;2;3\n;2;3\n;;\n-4;5;6\n")
    assert cli.json("predict m new.csv -o p.csv")["unscored_rows"] == 1
    found, model = pd.read_csv("p.csv"), load_model("m")
    assert found.columns.tolist() == (["pc1", "pc2"] if "pca" in fit else ["prediction"])
    assert found.isna().all(axis=1).tolist() == [False, False, True, False]
    gap = np.nan if "gmm" in fit else ROWS[:, 1].mean()
    wanted = model.predict(
        np.array([[3, 1.5, 2], [3, gap, 2], [6, -4, 5]])[:, : len(model.columns)]
    )
    if "classifier" in fit:
        wanted = np.array([name.replace("=", "'=") for name in wanted])
    assert found.dropna().to_numpy().ravel().tolist() == pytest.approx(wanted.ravel().tolist())


def test_a_poor_verdict_writes_nothing_unless_forced(cli):
    sl.sketch(blobs(5000, 8, 20)[0], size=24).save("tiny")
    assert "--size" in cli.refuses("fit kmeans tiny -k 20 -o m")
    assert not Path("m").exists()
    assert cli.json("fit kmeans tiny -k 20 -o m --force")["verdict"] == "poor"
    assert load_model("m").verdict.word == "poor"


def test_sample_then_compare(cli):
    cli("sample s -n 900 -o fake.parquet")
    fake = pd.read_parquet("fake.parquet")
    assert len(fake) == 900
    np.testing.assert_allclose(fake.groupby("kind").mean(), CENTRES, atol=0.3)
    fake.assign(b=fake.b + (fake.kind == "w")).to_csv("moved.tsv", sep="\t", index=False)
    cli("sketch moved.tsv --by kind --like s -o moved")
    result = cli.json("compare s moved --group w")
    assert result["changed"] and result["columns"][0]["column"] == "b"
    assert not cli.json("compare s moved --group v")["changed"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sketch nothing.csv -o x", "no file matches"),
        ("sketch t.csv --columns a,z -o x", "lacks column z"),
        ("sketch t.csv --by a -o x", "too many groups"),
        ("sketch t.csv -o t.csv", "also an input"),
        ("sketch t.csv -o no/folder/x", "cannot write"),
        ("sketch t.csv", "--output"),
        ("fit kmeans s -k 0", "from 1 to"),
        ("fit kmeans s -k 2 -o s", "also an input"),
        ("info t.csv", "not a sketch"),
        ("compare s t.csv", "`sketchlearn sketch` makes one"),
        ("fit regression s --target z", "lacks column z"),
        ("predict s t.csv -o x", "not a model"),
    ],
)
def test_a_mistake_is_one_line_and_loses_nothing(cli, line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in cli.refuses(line)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@given(place=st.floats(0, 1, exclude_max=True), bit=st.integers(0, 8))
def test_a_damaged_model_is_refused_or_unharmed(place, bit):
    sl.PCA(2).fit_sketch("s").save("m")
    content = bytearray(Path("m").read_bytes())
    index = int(place * len(content))
    content[index] ^= (1 << bit) % 256
    Path("damaged").write_bytes(content if bit < 8 else content[:index])
    try:
        assert document(load_model("damaged")) == document(load_model("m"))
    except sl.InputError as error:
        assert "damaged" in str(error)


def test_sample_from_a_network(cli, monkeypatch):
    monkeypatch.setattr("sketchlearn.synthesis.sources.STEPS", 300)
    cli("sample s --group v --model network -n 2000 -o fake.npy")
    fake, real = np.load("fake.npy"), ROWS[LABELS == 1]
    np.testing.assert_allclose(
        [fake.mean(axis=0), fake.std(axis=0)], [real.mean(axis=0), real.std(axis=0)], atol=0.2
    )
