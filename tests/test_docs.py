"""The code in the docs prints what they show, their links lead somewhere, and the examples work."""

import re
import runpy
import shlex
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest
from helpers import ROOT

import sketchlearn as sl
from sketchlearn.cli.main import cli as commands

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
NUMBER = re.compile(r"-?\d+(?:,\d{3})*(?:\.\d+)?(?:e-?\d+)?")


def blocks(page):
    return re.findall(r"(?ms)^```(python|sh|output)\n(.*?)^```", page.read_text())


def words(line):
    return re.findall(r"\w+", NUMBER.sub(" ", line))


def numbers(line):
    return [float(text.replace(",", "")) for text in NUMBER.findall(line)]


def about(text):
    """A number as it is shown: within 5%, or a few of its last digit."""
    number = Decimal(text.replace(",", ""))
    digit = 10.0 ** number.as_tuple().exponent
    return pytest.approx(float(number), rel=0.05, abs=(2 if digit >= 1 else 6) * digit)


def assert_shows(printed, shown, noisy):
    """Each line shown was printed, in that order, with the same words and nearly the same numbers.

    Decoding varies a little between machines. Privacy noise takes no seed, so on a `noisy` page
    only the words are compared.
    """
    remaining = iter(printed.splitlines())
    for line in filter(None, shown.splitlines()):
        roughly = [about(text) for text in NUMBER.findall(line)]
        assert any(
            words(other) == words(line) and (noisy or numbers(other) == roughly)
            for other in remaining
        ), f"{line}\nis not in\n{printed}"


@pytest.mark.parametrize("wrong", ["R² 0.14", "R² 0.8", "R² 1.9"])
def test_a_wrong_figure_would_be_noticed(wrong):
    assert_shows("R² 0.95", "R² 0.94", noisy=False)
    with pytest.raises(AssertionError):
        assert_shows(wrong, "R² 0.94", noisy=False)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_the_code_runs(page, cli, capfd):
    Path("examples").symlink_to(ROOT / "examples")
    names, printed = {}, ""
    for language, code in blocks(page):
        if language == "output":
            assert_shows(printed, code, noisy="--epsilon" in page.read_text())
        elif language == "python":
            exec(code, names)
            printed = capfd.readouterr().out
        else:
            printed = ""
            for program, *arguments in (
                shlex.split(line, comments=True) for line in code.splitlines()
            ):
                assert program == "sketchlearn" and cli("", *arguments)
                printed += cli.out


def test_the_readme_links_every_page():
    text = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in text] == []


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            assert not anchor or re.search(
                f"(?im)^#+ {anchor.replace('-', '[ -]')}$", path.read_text()
            )


def test_the_reference_names_everything():
    text = (ROOT / "docs/reference.md").read_text()
    assert [name for name in sl.__all__ if f"sl.{name}" not in text] == []
    assert [name for name in commands.commands if f"`{name}" not in text] == []


def test_the_three_sites():
    total = runpy.run_path(str(ROOT / "examples/three_sites.py"))["total"]
    assert (total.privacy.epsilon, len(total.privacy.releases)) == (1, 3)


def test_the_gallery_draws_every_figure():
    subprocess.run([sys.executable, ROOT / "examples/gallery", "--small"], check=True)
    scripts = {path.stem for path in ROOT.glob("examples/gallery/[a-z]*.py")}
    assert {path.stem for path in Path("build/gallery").glob("*.png")} == scripts
