"""Fitted models as readable tables."""

import shutil
from typing import TYPE_CHECKING, Any

from sketchlearn.base.display import number, share, shortened
from sketchlearn.cli.output import table

if TYPE_CHECKING:
    from sketchlearn.base.arrays import Array
    from sketchlearn.models.clustering.segments import DistinctiveLevel
    from sketchlearn.models.model import Model
    from sketchlearn.sketching.sketch import Sketch

SHOWN_LEVELS = 3  # for each cluster


def clusters(sketch: "Sketch", model: "Model", weights: "Array", centres: "Array") -> list[str]:
    """One line for each cluster or, if that is too wide, for each column."""
    schema = model.inputs.schema
    spreads = (
        dict(zip(sketch.columns, sketch.typical_spread, strict=True)) if schema.numbers else {}
    )
    columns: list[Any] = [sketch.profile[name] for name in schema.continuous]
    rows = [["cluster", "share", *schema.numbers, *schema.dates]]
    for k, (weight, centre) in enumerate(zip(weights, centres.tolist(), strict=True)):
        cells = [
            column.mean_text(x, spreads[column.name]) if column.kind == "number" else column.text(x)
            for column, x in zip(columns, centre, strict=False)
        ]
        rows.append([str(k), share(weight), *cells])
    lines = table(rows[0], rows[1:], most=len(rows))
    if len(lines[0]) > shutil.get_terminal_size((100, 24)).columns:
        head, *rest = zip(*rows, strict=True)
        lines = min(lines, table(head, rest), key=lambda lines: len(lines[0]))
    return lines


def distinctive(levels: "list[list[DistinctiveLevel]]") -> list[str]:
    def words(one: "DistinctiveLevel") -> str:
        level = "is missing" if one.level is None else f"= {shortened(one.level)}"
        return f"{one.column} {level} {one.share:.0%} ({one.overall:.0%})"

    rows = [[k, ", ".join(map(words, own[:SHOWN_LEVELS]))] for k, own in enumerate(levels) if own]
    header = ["cluster", "distinctive levels: about their share of the cluster (and of the table)"]
    return ["", *table(header, rows, words=True)] if rows else []


def choices(entries: list[dict[str, Any]], best: int) -> list[str]:
    rows = [[number(v) if isinstance(v, float) else v for v in entry.values()] for entry in entries]
    lines = table(["K", *list(entries[0])[1:]], rows, most=len(rows))
    lines[best + 1] += "  <- suggested"
    return lines


def components(model: Any) -> list[str]:
    rows = []
    for name, variance, axis in zip(
        model.outputs, model.explained_variance, model.components, strict=True
    ):
        leading = ", ".join(
            f"{axis[j]:+.2f} {model.columns[j]}" for j in (-abs(axis)).argsort()[:3]
        )
        rows.append(
            [name, number(variance), share(variance / (model.total_variance or 1)), leading]
        )
    return table(["component", "variance", "share", "largest loadings"], rows)
