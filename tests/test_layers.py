"""A folder imports only from the rows below its own. docs/architecture.md draws them."""

import ast

import pytest
from helpers import ROOT

PACKAGE = ROOT / "src" / "sketchlearn"
LAYERS = [
    {"__init__", "__main__"},
    {"cli"},
    {"opening"},
    {"report", "estimators"},
    {"models", "metrics"},
    {"decoding", "execution"},
    {"loading"},
    {"privacy"},
    {"sketching", "guarantees"},
    {"summaries"},
    {"reduction"},
    {"features", "sensing"},
    {"numerics", "tables"},
    {"archive", "portable", "threads"},
    {"arrays", "display", "files", "limits", "progress"},
    {"errors"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@pytest.mark.parametrize(
    "home", sorted({p.stem for p in PACKAGE.iterdir()} - {"py", "__pycache__"})
)
def test_imports_only_go_down(home):
    for path in [*PACKAGE.glob(f"{home}.py"), *PACKAGE.glob(f"{home}/**/*.py")]:
        used = {name.split(".")[1] for name in imported(path) if name.startswith("sketchlearn.")}
        assert [
            name for name in used - {home, "__version__"} if DEPTH[name] <= DEPTH[home]
        ] == [], path
