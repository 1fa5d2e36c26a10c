"""`sketchlearn info`, and the summary that other commands print of a sketch that they wrote."""

import os
from typing import TYPE_CHECKING, Any

import click

from sketchlearn.cli import options
from sketchlearn.cli.output import show, table
from sketchlearn.display import number
from sketchlearn.errors import counted
from sketchlearn.sketching.private.budget import Privacy, statement

if TYPE_CHECKING:
    from sketchlearn.sketching.sketch import Sketch


def facts(sketch: "Sketch", privacy: Privacy | None) -> dict[str, Any]:
    names = ("mean", "std", "min", "max")
    vectors: dict[str, Any] = dict.fromkeys(names)
    if sketch.parts:
        moments = sketch.moments
        arrays = (moments.mean, moments.variance**0.5, moments.low, moments.high)
        vectors = {name: array.tolist() for name, array in zip(names, arrays, strict=True)}
    groups = dict.fromkeys(sketch.groups, 0)
    for part in sketch.parts if sketch.by else ():
        groups[part.group] += part.moments.rows
    return {
        "rows": sketch.n_rows,
        "dropped_rows": None if privacy else sketch.dropped_rows,
        "weight": sketch.weight,
        "columns": sketch.columns,
        **vectors,
        "size": sketch.size,
        "by": sketch.by,
        "groups": groups,
        "privacy": privacy
        and {
            "epsilon": privacy.epsilon,
            "delta": privacy.delta,
            "unit": "row",
            "releases": len(privacy.releases),
        },
    }


def headline(sketch: "Sketch", path: str) -> list[str]:
    about = "about " if sketch.privacy else ""
    groups = f" in {counted(len(sketch.groups), 'group')} by {sketch.by}" if sketch.by else ""
    lines = [
        f"{path}: {about}{counted(sketch.n_rows, 'row')} × {counted(len(sketch.columns), 'column')}"
        f"{groups}, {counted(sketch.size, 'feature')}, {os.path.getsize(path) / 1000:,.0f} kB"
    ]
    if sketch.dropped_rows:
        lines.append(
            f"{counted(sketch.dropped_rows, 'row')} dropped for missing or non-finite values"
        )
    return lines


def show_written(sketch: "Sketch", path: str, as_json: bool, more: dict[str, Any]) -> None:
    lines = headline(sketch, path) + [statement(sketch.privacy)] * (
        sketch.encoder.bounds is not None
    )
    show(as_json, {"output": path, **facts(sketch, sketch.privacy), **more}, lines)


@click.command()
@options.sketch_file
@options.disjoint
@options.as_json
def info(path: str, disjoint: bool, as_json: bool) -> None:
    """Describe a sketch."""
    sketch = options.load_sketch(path)
    privacy = sketch.privacy.if_disjoint() if disjoint and sketch.privacy else sketch.privacy
    found, lines = facts(sketch, privacy), headline(sketch, path)
    if sketch.parts:
        keys = ("mean", "std", "min", "max")
        rows = [
            [name, *(number(found[key][j], found["std"][j]) for key in keys)]
            for j, name in enumerate(sketch.columns)
        ]
        lines += ["", *table(["column", *keys], rows)]
    if sketch.by:
        lines += [
            "",
            *table([sketch.by, "rows"], [[g, f"{n:,}"] for g, n in found["groups"].items()]),
        ]
    show(as_json, found, [*lines, "", statement(privacy)])
