import base64
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import blobs, frame
from matplotlib.figure import Figure

import sketchlearn as sl

NAMES = ["<script>document.title='x'</script>", "from $1 to $2", r"$\frac{ & 温度"]
TABLE = frame(blobs(2000, count=3)[0], NAMES)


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
    for words in ("3 clusters", "verdict on the clusters is good", "not private", "Changed"):
        assert words in text
    assert (
        "<script" not in text and "<b>" not in text and "http" not in text.replace("http-equiv", "")
    )
    pictures = [
        ElementTree.fromstring(base64.b64decode(data))
        for data in re.findall(r'base64,([^"]+)', text)
    ]
    labels = [set(picture.itertext()) for picture in pictures]
    assert [set(NAMES[1:]) <= found for found in labels] == [True, True, False, True]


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
    assert "<title>&lt;b&gt;.sketch</title>" in shown.stdout and shown.stdout.count("<img") == 4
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
