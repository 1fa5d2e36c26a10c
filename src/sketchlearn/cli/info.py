"""`sketchlearn info`, and the summary that other commands print of a sketch that they wrote."""

import os
from collections import Counter
from typing import TYPE_CHECKING, Any

import click

from sketchlearn.base.display import MOST_NAMES, MOST_NOTES, omission_lines, shortened
from sketchlearn.base.errors import counted, listing
from sketchlearn.cli import options
from sketchlearn.cli.output import show, table

if TYPE_CHECKING:
    from sketchlearn.sketching.column_profiles import (
        CategoryProfile,
        ColumnProfile,
        ContinuousProfile,
    )
    from sketchlearn.sketching.sketch import Sketch

MOST_COLUMNS = 100  # of one kind that are printed
BAR = 2  # standard errors in an error bar
NUMBER_QUANTILES = {"25%": 0.25, "median": 0.5, "75%": 0.75}


def facts(sketch: "Sketch") -> dict[str, Any]:
    from sketchlearn.privacy.sketch import PrivateSketch
    from sketchlearn.sketching.rule_list import list_rules

    numbers: list[Any] = [sketch.profile.columns[name] for name in sketch.columns]
    figures = {"mean": "mean", "std": "deviation", "min": "low", "max": "high"}
    privacy: dict[str, object] | None = None
    if isinstance(sketch, PrivateSketch):
        budget = sketch.privacy
        privacy = {"epsilon": budget.epsilon, "delta": budget.delta}
        privacy |= {"unit": budget.unit or "row", "releases": len(budget.releases)}
        privacy |= {"max_rows": budget.max_rows} if budget.unit else {}
    return {
        "rows": sketch.n_rows,
        "dropped_rows": None if privacy else sketch.dropped_rows,
        "weight": sketch.weight,
        "columns": sketch.columns,
        **{
            key: [getattr(column, name) for column in numbers] if sketch.n_rows else None
            for key, name in figures.items()
        },
        "schema": sketch.schema,
        "rules": [rule._asdict() for rule in list_rules(sketch)],
        "left_out": dict(sketch.left_out),
        "notes": list(sketch.notes),
        "converted_rows": sketch.rebuilt.rows,
        "size": sketch.size,
        "by": sketch.by,
        "groups": dict(sketch.group_rows) if sketch.by else {},
        "privacy": privacy,
    } | ({"errors": _errors(sketch)} if privacy else {})


def _rows_error(sketch: "Sketch") -> float:
    return sketch.rows_variance**0.5


def _errors(sketch: "Sketch") -> dict[str, Any]:
    """The standard errors of a private sketch's figures. Each column's others are in its schema."""
    numbers = [own for name in sketch.columns if (own := sketch.profile.columns[name].errors)]
    return {
        "rows": _rows_error(sketch),
        "mean": [own.mean for own in numbers],
        "std": [own.deviation for own in numbers],
        "groups": {name: _rows_error(sketch.group(name)) for name in sketch.groups},
    }


def _barred(text: str, error: float, unit: str = "") -> str:
    """A figure with its error bar, to two digits."""
    bar = float(f"{BAR * error:.2g}")
    return f"{text} ±{bar:{',.0f' if bar >= 10 else 'g'}}{unit}" if text else ""


def _share_text(column: "ColumnProfile", weight: float) -> str:
    assert column.errors is not None
    rows = column.count.weight
    return _barred(f"{weight / rows:.1%}", 100 * column.errors.count / rows)


def _private_row(column: "ContinuousProfile", shares: list[float]) -> list[str]:
    import numpy as np

    from sketchlearn.tables.dates import DAY

    errors = column.errors
    assert errors is not None
    days, unit = (DAY, " days") if column.kind == "date" else (1, "")
    quantiles = column.quantiles(np.array(shares)) if shares else ()
    spread = [
        "" if np.isnan(value) else _barred(column.mean_text(value, column.deviation), error)
        for value, error in ((column.mean, errors.mean), (column.deviation, errors.deviation))
        if column.kind == "number"
    ]
    middles = [
        _barred(column.text(value), errors.quantiles.get(share, 0) / days, unit)
        for share, value in zip(shares, quantiles, strict=True)
    ]
    low, high = column.text(column.low), column.text(column.high)
    return [column.name, _share_text(column, column.missing), *spread, low, *middles, high]


def headline(sketch: "Sketch", path: str) -> str:
    kinds = Counter(column.kind for column in sketch.profile.columns.values())
    columns = counted(kinds.total(), "column")
    if set(kinds) != {"number"}:
        present = [kind for kind in ("number", "category", "date") if kinds[kind]]
        columns += f" ({', '.join(counted(kinds[kind], kind) for kind in present)})"
    about = "about " if sketch.privacy else ""
    groups = f" in {counted(len(sketch.groups), 'group')} by {sketch.by}" if sketch.by else ""
    return (
        f"{path}: {about}{counted(sketch.n_rows, 'row')} × {columns}{groups}, "
        f"{counted(sketch.size, 'feature')}, {os.path.getsize(path) / 1000:,.0f} kB"
    )


def show_written(sketch: "Sketch", path: str, as_json: bool) -> None:
    """Whoever gives bounds may take the sketch for private, so those are told either way."""
    bounded = sketch.plan.domains is not None
    lines = [headline(sketch, path), *[sketch.privacy_statement] * bounded]
    show(as_json, {"output": path, **facts(sketch)} if as_json else {}, lines)


def _continuous(kind: str, columns: "list[ContinuousProfile]") -> list[str]:
    import numpy as np

    shares = NUMBER_QUANTILES if kind == "number" else {"median": 0.5}
    shares = shares if columns[0].histogram is not None else {}
    rows = []
    for column in columns[:MOST_COLUMNS]:
        if column.errors:
            rows.append(_private_row(column, list(shares.values())))
            continue
        quantiles = column.quantiles(np.array(list(shares.values()))) if shares else np.empty(0)
        spread = [
            "" if np.isnan(value) else column.mean_text(value, column.deviation)
            for value in (column.mean, column.deviation)
        ]
        ends = map(column.text, (column.low, *quantiles, column.high))
        rows.append([column.name, column.missing_text(), *spread * (kind == "number"), *ends])
    header = [kind, "missing", *["mean", "std"] * (kind == "number"), "min", *shares, "max"]
    return table(header, rows + rows[:1] * (len(columns) - len(rows)), MOST_COLUMNS)


def _categories(columns: "list[CategoryProfile]") -> list[str]:
    rows = [[c.name, c.missing_text(), f"{len(c.levels):,}", c.commonest()] for c in columns]
    for row, column in zip(rows, columns, strict=True):
        if column.errors:
            ranked = list(column.counts().items())[:3]
            row[1] = _share_text(column, column.missing)
            row[3] = ", ".join(f"{shortened(k)} {_share_text(column, n)}" for k, n in ranked)
    return table(["category", "missing", "levels", "commonest"], rows, MOST_COLUMNS, words=True)


def _profile(sketch: "Sketch") -> list[str]:
    lines: list[str] = []
    for kind in ("number", "date", "category") if sketch.n_rows else ():
        own: list[Any] = [c for c in sketch.profile.columns.values() if c.kind == kind]
        if own:
            lines += ["", *(_categories(own) if kind == "category" else _continuous(kind, own))]
    if sketch.by:
        rows = [[name, f"{count:,}"] for name, count in sketch.group_rows.items()]
        for row in rows if sketch.privacy else ():
            row[1] = _barred(row[1], _rows_error(sketch.group(row[0])))
        lines += ["", *table([sketch.by, "rows"], rows)]
    return lines


def _rules(sketch: "Sketch") -> list[str]:
    from sketchlearn.sketching.rule_list import list_rules

    rows = [
        [
            "many" if own.exceptions is None else f"{own.exceptions:,.0f}",
            "yes" if own.holds else "no",
            own.rule,
        ]
        for own in list_rules(sketch)
    ]
    return ["", *table(["exceptions", "holds", "rule"], rows, words=True)] if rows else []


def _remarks(sketch: "Sketch") -> list[str]:
    lines = omission_lines(sketch.left_out, sketch.dropped_rows, MOST_NAMES)
    if sketch.rebuilt.rows:
        lines.append(
            f"{counted(sketch.rebuilt.rows, 'row')} came from another plan, so their cross-tables "
            "and their geometry are estimates."
        )
    if sketch.privacy:
        lines.append(
            f"Rows: {_barred(f'{sketch.n_rows:,}', _rows_error(sketch))}. Each ± is two standard "
            "errors of the privacy noise; min and max are the public bounds."
        )
    return lines + [f"Note: {note}" for note in sketch.notes[-MOST_NOTES:]]


def _show_model(path: str, as_json: bool) -> None:
    from sketchlearn.models.model_file import document, load_model

    model = load_model(path)
    lines = [
        f"{path}: a model ({model.kind})",
        f"It reads {listing(model.inputs.schema.names, MOST_COLUMNS)}",
        f"It writes {listing(model.outputs)}",
    ]
    show(as_json, document(model) if as_json else {}, [*lines, *model.verdict.lines()])


@click.command(short_help="Profile the table behind a sketch, or describe a model.")
@click.argument("path", metavar="SKETCH | MODEL")
@options.disjoint
@options.as_json
def info(path: str, disjoint: bool, as_json: bool) -> None:
    """Profile the table behind a sketch: kinds, missing shares, quantiles and levels.

    Of a model file, say which columns it needs, and what to expect of it.
    """
    from sketchlearn.estimators.loading import is_model_file
    from sketchlearn.privacy.sketch import PrivateSketch

    if is_model_file(path):
        _show_model(path, as_json)
        return
    sketch = options.open_sketch(path)
    if disjoint and isinstance(sketch, PrivateSketch):
        sketch = sketch.if_disjoint()
    lines = [headline(sketch, path), *_profile(sketch), *_rules(sketch), "", *_remarks(sketch)]
    show(as_json, facts(sketch) if as_json else {}, [*lines, sketch.privacy_statement])
