"""`sketchlearn reduce`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from sketchlearn.base.errors import InputError, counted
from sketchlearn.cli import options
from sketchlearn.cli.predict import finish_rows, write_rows

if TYPE_CHECKING:
    from sketchlearn.base.arrays import Array
    from sketchlearn.models.model import Model
    from sketchlearn.tables.table import Table

SAMPLE = 300  # rows on which the result is measured


@click.command(short_help="Write a table with fewer columns.")
@options.data
@options.output("A CSV, TSV, Parquet or .npy file, or - for standard output.")
@click.option("-k", "count", type=int, metavar="K", help="The number of columns out.")
@click.option(
    "--distortion",
    type=float,
    metavar="D",
    help="Choose K for this relative error in squared distances or, for PCA, this loss of "
    "variance.",
)
@click.option(
    "--method",
    type=click.Choice(["pca", "gaussian", "sparse", "hadamard"]),
    default="hadamard",
    help="Default: hadamard.",
)
@click.option(
    "--map",
    "map_path",
    metavar="FILE",
    help="Where to save the map. Default: the output's name + .map.json.",
)
@click.option("--like", metavar="MAP", help="Apply a saved map.")
@options.columns
@options.exclude
@options.seed
@options.text_layout
@options.as_json
def reduce(
    data: tuple[str, ...],
    output: str,
    count: int | None,
    distortion: float | None,
    method: str,
    map_path: str | None,
    like: str | None,
    columns: list[str] | None,
    exclude: list[str],
    seed: int,
    as_json: bool,
    **layout: Any,
) -> None:
    """Write a table with fewer columns: one row out for each row in, empty where one is missing."""
    import numpy as np

    from sketchlearn.base.files import check_output
    from sketchlearn.execution.reservoir import Reservoir
    from sketchlearn.models.model_file import load_model, save_model
    from sketchlearn.tables.batch import Batch
    from sketchlearn.tables.table import Choice, ReadOptions, Table

    if sum(choice is not None for choice in (count, distortion, like)) != 1:
        raise InputError("give exactly one of -k, --distortion and --like")
    model = load_model(like) if like else None
    if model and model.kind not in ("pca", "projection"):
        raise InputError(f"{like} is a {model.kind} model, not a map")
    schema = model.inputs.schema if model else None
    choice = Choice(None if model else columns, exclude, schema=schema, numbers_only=True)
    table = Table(data, choice, ReadOptions(**layout))
    if others := table.schema.categories + table.schema.dates:
        raise InputError(f"only numbers can be reduced, and {others[0]} is not one")
    options.check_table_output(output, [*table.inputs, *filter(None, [like])], as_json)
    map_path = map_path or (None if like or output == "-" else f"{output}.map.json")
    if map_path:
        check_output(map_path, [*table.inputs, output])
    options.tell_left_out(table)
    model = model or _fit(table, method, count, distortion, seed)
    sample = Reservoir(SAMPLE, np.random.default_rng(seed))

    def apply(rows: "Array") -> "list[Array]":
        sample.add(Batch.of_numbers(rows))
        return list(model.predict(rows).T)

    result = write_rows(table, model.inputs, apply, model.outputs, output) | {
        "k": len(model.outputs),
        "map": map_path,
    }
    lines = [f"{counted(len(model.columns), 'column')} became {len(model.outputs):,}"]
    if map_path:
        save_model(model, map_path)
        lines.append(f"Later data gets the same map with --like {map_path}")
    figures, line = _measured(model, sample.sample().numbers) if sample.seen else ({}, "")
    finish_rows(output, as_json, result | figures, [*lines, *filter(None, [line])])


def _fit(
    table: "Table", method: str, count: int | None, distortion: float | None, seed: int
) -> "Model":
    from sketchlearn.base.arrays import check_positive, generator
    from sketchlearn.base.threads import thread_count
    from sketchlearn.decoding.subset import Subset
    from sketchlearn.execution.scan import Scan
    from sketchlearn.models.inputs import Inputs
    from sketchlearn.models.pca import fit_pca
    from sketchlearn.models.projection import ProjectionModel, dimension_for
    from sketchlearn.models.verdict.verdict import Verdict
    from sketchlearn.reduction.projections import RandomMap
    from sketchlearn.sketching.planning.calibration import UNUSED_SIZE
    from sketchlearn.sketching.reading import Conventions

    if table.once and (method == "pca" or count is None):
        raise InputError(
            "PCA and --distortion read the data twice; for a stream, use -k with a random "
            "method, or --like"
        )
    names = table.schema.numbers
    share = 0.0 if count is not None else check_positive(distortion, "the distortion", 1)
    inputs = Inputs.of_numbers(names)  # with no means, so that an incomplete row stays empty
    if method == "pca":
        scan = Scan(table, threads=thread_count(None), conventions=Conventions(missing="drop"))
        sketch = scan.sketch(*scan.calibrating(UNUSED_SIZE, seed, profiled=False))
        wanted = 1 - share if count is None else count
        return replace(fit_pca(Subset.of(sketch), wanted, False, generator(seed)), inputs=inputs)
    if count is None:
        count = dimension_for(sum(map(len, table.batches())), len(names), share)
    return ProjectionModel(inputs, Verdict(), RandomMap(method, len(names), count, seed))


def _measured(model: Any, rows: "Array") -> tuple[dict[str, Any], str]:
    from sketchlearn.reduction.projections import distortions

    codes, where = model.predict(rows), f"On a sample of {counted(len(rows), 'row')}"
    if model.kind == "pca":
        error = float(
            ((model.restore(codes) - rows) ** 2).sum() / (((rows - model.mean) ** 2).sum() or 1)
        )
        return {"reconstruction_error": error}, f"{where}, {error:.1%} of the variance is lost"
    errors = distortions(rows, codes)
    worst, mean = float(errors.max(initial=0)), float(errors.sum() / max(len(errors), 1))
    line = f"{where}, squared distances are off by {mean:.1%} on average and {worst:.1%} at worst"
    return {"distortion": worst, "mean_distortion": mean}, line
