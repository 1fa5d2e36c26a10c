import base64
import re
import shutil
import subprocess
from dataclasses import replace
from html import escape, unescape
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, blobs, frame
from matplotlib.figure import Figure

import sketchlearn as sl
from sketchlearn.report import binning, charts

NAMES = ["<script>document.title='x'</script>", "from $1 to $2", r"$\frac{ & 温度"]
TABLE = frame(blobs(2000, count=3)[0], NAMES)
RELEASED = ROOT / "tests" / "released" / "v1"


def words(path="page.html"):
    return unescape(re.sub(r"<[^>]+>", " ", Path(path).read_text()))


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    from sketchlearn.cli.main import run

    folder = tmp_path_factory.mktemp("report")
    sl.sketch(TABLE, size=256).save(first := folder / "<b>.sketch")
    sl.sketch(TABLE * [1, 1.5, 1], like=first).save(second := folder / "second")
    assert run(["report", str(first), str(second), "-o", str(folder / "page.html")]) == 0
    return folder / "page.html"


def test_the_page_is_whole_and_names_stay_text(page):
    text = page.read_text()
    for phrase in ("3 clusters", "verdict on the clusters is good", "not private", "Changed"):
        assert phrase in text
    assert all(f"<b>{escape(name)}</b>" in text for name in NAMES)
    assert f"{NAMES[1]} has" in words(page) and "decoded density" not in text
    assert (
        "<script" not in text
        and "<b>.sketch" not in text
        and "http" not in text.replace("http-equiv", "")
    )
    pictures = [
        ElementTree.fromstring(base64.b64decode(data))
        for data in re.findall(r'base64,([^"]+)', text)
    ]
    labels = [set(picture.itertext()) for picture in pictures]
    assert [set(NAMES[1:]) <= found for found in labels] == [False, True]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_chromium_shows_every_picture_and_runs_nothing(page):
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run"]
    browser += [
        "--disable-background-networking",
        "--user-data-dir=profile",
        "--window-size=1100,1800",
    ]
    shown = subprocess.run(
        [*browser, "--dump-dom", "--screenshot=page.png", page.as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "<title>&lt;b&gt;.sketch</title>" in shown.stdout and shown.stdout.count("<img") == 2
    from PIL import Image

    pixels = np.asarray(Image.open(Path("page.png")).convert("RGB"), int)
    assert np.mean(pixels[..., 2] > pixels[..., 0] + 60) > 0.01  # the blue of the plots


@pytest.mark.parametrize(
    "rows",
    [np.array([[3.0]]), np.c_[np.arange(50) % 2, np.ones(50)]],
    ids=["one value", "two points"],
)
def test_degenerate_sketches_have_reports_too(rows):
    survey = sl.report.Survey.of(sl.sketch(rows, size=64))
    sl.report.write(survey, "page.html")
    assert f"{len(np.unique(rows, axis=0))} cluster" in Path("page.html").read_text()
    sl.report.plot_column(ax := Figure().add_subplot(), survey, "x0")
    assert ax.patches[0].get_data().values.sum() == pytest.approx(1)


def test_a_sketch_shows_itself_safely_in_a_notebook():
    sketch = sl.sketch(TABLE, size=8)
    assert "2,000 rows" in repr(sketch)
    assert "&lt;script&gt;" in sketch._repr_html_() and "$1" not in sketch._repr_html_()


def test_the_clusters_are_those_of_fit(cli, monkeypatch):
    rng, surveys = np.random.default_rng(1), []
    table = {"a": rng.gamma(2, size=900), "b": rng.random(900), "c": rng.normal(size=900)}
    sl.sketch(table, size=64).save("s")
    monkeypatch.setattr(sl.report, "write", lambda survey, *_, **__: surveys.append(survey))
    count = cli.json("report s s -o page.html --seed 5")["k"]
    fitted = cli.json(f"fit kmeans s --standardize --seed 5 -k {count}")
    assert surveys[0].model.centers.tolist() == fitted["centers"]
    assert surveys[0].model.weights.tolist() == fitted["weights"]


def test_a_given_model_is_described(cli, page):
    first = page.parent / "<b>.sketch"
    fitted = cli.json("fit gmm -k 2 --force -o gmm.json", first)
    cli("report -o page.html --model gmm.json", first)
    for k, weight in enumerate(fitted["weights"]):
        assert f"Cluster {k}, with {weight:.1%} of the rows, has" in words()
    survey = sl.report.Survey.of(sl.load(first), model=sl.load("gmm.json"))
    assert survey.model.centers.tolist() == fitted["means"]

    printed = cli("fit pca -o pca.json", first)
    cli("report -o page.html --model pca.json", first)
    assert all(line in words() for line in printed.splitlines())
    assert "<script" not in Path("page.html").read_text()

    assert "not both" in cli.refuses("report -o page.html -k 2 --model pca.json", first)
    assert "lacks" in cli.refuses("report -o page.html --model pca.json", RELEASED / "plain.sketch")
    cli.refuses("report -o pca.json --model pca.json", first)


def test_a_table_with_no_numbers(cli):
    table = {
        "plan": ["<i>free", "<i>free", "gold", None] * 50,
        "paid": ["no", "no", "yes", "yes"] * 50,
        "day": pd.date_range("2024-01-01", periods=200),
        "key": [f"user-{k}" for k in range(200)],
    }
    with pytest.warns(sl.InputWarning):
        sl.sketch(table).save("s")
    assert cli.json("report s -o page.html")["k"] is None
    for phrase in ("<i>free", "66.7%", "25.0% missing", "association 1.00", "May", "): key"):
        assert phrase in words()
    cli("fit kmeans s -k 2 --columns plan,paid -o model.json")
    cli("report s -o page.html --model model.json")
    assert "plan = <i>free in about 100% (against 50%)" in words()
    assert "<i>" not in Path("page.html").read_text()


@pytest.mark.parametrize("name", ["plain", "private"])
def test_a_sketch_without_histograms_falls_back_on_the_density(cli, name):
    cli("fit kmeans -k 2 --force -o model.json", path := RELEASED / f"{name}.sketch")
    cli("report -o page.html --model model.json", path)
    assert "drawn from the decoded density" in words()
    assert Path("page.html").read_text().count("The histogram of") == len(sl.load(path).columns)


COLUMNS = {
    "heavy tail": lambda rng: rng.lognormal(0, 2, 5000),
    "pile": lambda rng: rng.exponential(size=5000) * (rng.random(5000) < 0.3),
    "sentinel": lambda rng: np.where(rng.random(5000) < 0.25, -999, rng.normal(size=5000)),
    "whole": lambda rng: rng.poisson(3000, 5000),
    "tenths": lambda rng: rng.normal(size=5000).round(1),
    "far from zero": lambda rng: 1e9 + rng.normal(size=5000),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_bars_match_the_rows_and_resolve_their_bulk(rng, name):
    values = COLUMNS[name](rng)
    column = sl.sketch({"x": values}, size=8).profile["x"]
    bars = binning.bars(column, [column.histogram])
    expected = np.histogram(values, np.r_[-np.inf, bars.edges, np.inf])[0] / len(values)
    np.testing.assert_allclose(bars.shares[0], expected, atol=0.004)
    assert np.count_nonzero(expected > 0.005) >= 10
    assert len(set(binning.ticks(column, *bars.edges[[0, -1]]).values())) >= 2
    if name in ("pile", "sentinel"):
        pile = f"{np.mean(values == values.min()):.1%} at "
        assert pile in charts.distribution([column], [column.histogram])


def test_times_of_day_and_empty_columns_have_axes():
    table = {"at": [f"{k % 24:02}:30:00" for k in range(48)], "x": np.full(48, np.nan)}
    survey = sl.report.Survey.of(sl.sketch(table, size=8))
    sl.report.plot_column(ax := Figure().add_subplot(), survey, "at")
    assert {"06:00", "12:00"} <= {label.get_text() for label in ax.get_xticklabels()}
    sl.report.plot_column(ax := Figure().add_subplot(), survey, "x")
    assert not ax.patches[0].get_data().values.any()


def test_the_timeline_draws_each_alert(rng):
    def day(rows=400, scale=1, level="b", gaps=0, tied=1):
        x = rng.normal(size=rows)
        y = tied * x + rng.normal(size=rows) * np.sqrt(1.05 - tied)
        z = np.where(rng.random(rows) < gaps, np.nan, scale * rng.random(rows))
        return {"x": x, "y": y, NAMES[0]: z, "kind": rng.choice(["a", level], rows)}

    first = sl.sketch(day(), size=8)
    faults = [{"scale": 3}, {"level": "<i>"}, {"gaps": 0.3}, {"tied": 0}, {"rows": 30}]
    days = [sl.sketch(day(**fault), like=first) for fault in [{}] * 10 + faults]
    monitoring = sl.monitor({f"<u>{k}": sketch for k, sketch in enumerate(days)})
    sl.report.write_timeline(monitoring, "page.html")
    text = Path("page.html").read_text()
    assert not re.search("<(script|i|u)>", text)
    assert re.findall(r'href="#period-(\d+)', text) == ["10", "11", "12", "13", "14"]
    alerts = text.split("<h3")[:0:-1]
    for period, alert in zip(monitoring.periods[10:], alerts, strict=True):
        assert escape(period.findings[0].text) in alert and "<svg" in alert
    pictures = [ElementTree.fromstring(svg) for svg in re.findall("<svg.*?</svg>", text)]
    assert NAMES[0][:20] in "".join(pictures[0].itertext())

    sl.report.write_timeline(sl.monitor(days[:3]), "page.html")
    assert "Too little history" in words()

    periods = monitoring.periods[:10] + monitoring.periods[10:] * 71
    references = monitoring.references[:10] + monitoring.references[10:] * 71
    year = replace(
        monitoring, periods=periods, sketches=days[:10] + days[10:] * 71, references=references
    )
    sl.report.write_timeline(year, "page.html")
    assert "355 alerts" in words() and Path("page.html").stat().st_size < 1_500_000


def test_a_tiny_table_is_not_split_into_its_rows(rng):
    survey = sl.report.Survey.of(sl.sketch(rng.normal(size=(20, 2)), size=64))
    assert [len(model.weights) for model in survey.models] == [1, 2, 3, 4]
