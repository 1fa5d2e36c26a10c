"""`sketchlearn predict`."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from sketchlearn.base.errors import InputError, counted
from sketchlearn.cli import options
from sketchlearn.cli.output import say, show

if TYPE_CHECKING:
    from sketchlearn.base.arrays import Array
    from sketchlearn.models.inputs import Inputs
    from sketchlearn.tables.table import Table


@click.command(short_help="Apply a model to a table.")
@click.argument("path", metavar="MODEL")
@options.data
@options.output("A CSV, TSV, Parquet or .npy file, or - for standard output.")
@click.option(
    "--keep",
    callback=options.names,
    default="",
    metavar="A,B",
    help="Start the output with these columns of the input.",
)
@click.option("--scores", is_flag=True, help="Add `score`, which is higher for a stranger row.")
@click.option(
    "--probabilities", is_flag=True, help="Add the probability of each class or component."
)
@options.exclude
@options.text_layout
@options.as_json
def predict(
    path: str,
    data: tuple[str, ...],
    output: str,
    keep: list[str],
    scores: bool,
    probabilities: bool,
    exclude: list[str],
    as_json: bool,
    **layout: Any,
) -> None:
    """Apply a model to a table: one row out for each row in, empty where it cannot be scored."""
    import numpy as np

    from sketchlearn.models.model import Probabilistic
    from sketchlearn.models.model_file import load_model
    from sketchlearn.tables.table import Choice, ReadOptions, Table

    model = load_model(path)
    choice = Choice(exclude=exclude, carry=keep, schema=model.inputs.schema)
    table = Table(data, choice, ReadOptions(**layout))
    options.check_table_output(output, [path, *table.inputs], as_json)
    names = model.outputs + ["score"] * scores
    if probabilities:
        if not isinstance(model, Probabilistic):
            raise InputError("--probabilities is for a classifier or a Gaussian mixture")
        names += [f"probability of {name}" for name in model.classes]

    def apply(rows: "Array") -> "list[Array]":
        if probabilities and isinstance(model, Probabilistic):
            shares = model.probabilities(rows)
            result, last = np.array(model.classes)[shares.argmax(axis=1)], list(shares.T)
        else:
            result, last = model.predict(rows), []
        first = [result] if result.ndim == 1 else list(result.T)
        return first + ([model.anomaly_score(rows)] if scores else []) + last

    counts = write_rows(table, model.inputs, apply, names, output, takes_gaps=model.takes_gaps)
    finish_rows(output, as_json, counts)


def write_rows(
    table: "Table",
    inputs: "Inputs",
    apply: "Callable[[Array], list[Array]]",
    names: Sequence[str],
    output: str,
    *,
    takes_gaps: bool = False,
) -> dict[str, Any]:
    """Stream a table through a function of the rows that can be scored. Every row stays put."""
    import numpy as np

    from sketchlearn.base.progress import progress_bar
    from sketchlearn.base.threads import ordered_map, serial_blas, thread_count
    from sketchlearn.tables.carrying import Carrier
    from sketchlearn.tables.writer import batch_of, write_table

    counts = {"rows": 0, "unscored_rows": 0}
    carrier = Carrier(table.selection.carry, names, output)

    def scored(batch: Any) -> tuple[Any, Any, int]:
        vectors = inputs.vectors(batch)
        absent: Any = np.isnan(vectors).any(axis=1) & (not takes_gaps)
        if batch.blank is not None:
            absent |= batch.blank
        complete = apply(vectors[~absent] if absent.any() else vectors)
        places = np.maximum(np.cumsum(~absent) - 1, 0)
        columns = (c[places] if len(c) else np.empty(len(batch), c.dtype) for c in complete)
        return batch, batch_of(names, columns, absent), int(absent.sum())

    def batches() -> Iterator[Any]:
        for batch, results, unscored in ordered_map(scored, table.batches(), thread_count(None)):
            yield carrier.beside(batch, results)
            counts["rows"] += len(batch)
            counts["unscored_rows"] += unscored
            advance(batch.done, counted(counts["rows"], "row"))

    with serial_blas(), progress_bar("Writing") as advance:
        write_table(output, batches())
    options.tell_notes(table)
    return counts


def finish_rows(
    output: str, as_json: bool, result: dict[str, Any], lines: Sequence[str] = ()
) -> None:
    if result.get("unscored_rows"):
        say(f"note: left empty for missing values: {counted(result['unscored_rows'], 'row')}")
    if output != "-":
        show(
            as_json,
            {"output": output, **result},
            [f"{output}: {counted(result['rows'], 'row')}", *lines],
        )
