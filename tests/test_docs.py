"""The code in the docs runs, their links lead somewhere, and the examples work."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

import sketchlearn as sl
from sketchlearn.cli.main import cli as commands

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page):
    return re.findall(r"(?ms)^```(python|sh)\n(.*?)^```", page.read_text())


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_the_code_runs(page, cli):
    Path("examples").symlink_to(ROOT / "examples")
    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
        else:
            for program, *arguments in (
                shlex.split(line, comments=True) for line in code.splitlines()
            ):
                assert program == "sketchlearn" and cli("", *arguments)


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
