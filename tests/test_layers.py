"""The rules of the source's layout. docs/architecture.md draws the layers."""

import ast
import graphlib
from collections import Counter

from helpers import ROOT

PACKAGE = ROOT / "src" / "sketchlearn"
LAYERS = [
    {"__init__", "__main__"},
    {"cli"},
    {"report", "estimators", "queries"},
    {"drift", "metrics"},
    {"conversion"},
    {"synthesis"},
    {"models"},
    {"decoding"},
    {"execution"},
    {"privacy"},
    {"sketching"},
    {"summaries", "guarantees"},
    {"reduction"},
    {"features", "points", "tables", "sensing"},
    {"base"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
TREES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): ast.parse(path.read_text())
    for path in PACKAGE.rglob("*.py")
}


def imported(tree):
    """Our modules that one imports, also inside a function or only for its types."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "sketchlearn":
            for alias in node.names:
                name = f"{node.module}.{alias.name}".removeprefix("sketchlearn.")
                home = name.rpartition(".")[0]
                names = name, f"{name}.__init__", home, f"{home}.__init__"
                yield from [known for known in names if known in TREES][:1]


def test_imports_only_go_down():
    steps = {
        (name.split(".")[0], used.split(".")[0])
        for name, tree in TREES.items()
        for used in imported(tree)
    }
    assert [(a, b) for a, b in steps if a != b and DEPTH[b] <= DEPTH[a]] == []


def test_no_imports_form_a_cycle():
    graph = {name: set(imported(tree)) - {name} for name, tree in TREES.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(TREES)


def test_no_two_classes_share_a_name():
    classes = (node for tree in TREES.values() for node in tree.body)
    names = Counter(node.name for node in classes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
