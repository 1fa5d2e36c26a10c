"""`sketchlearn sketch`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from sketchlearn.base.errors import InputError, counted
from sketchlearn.cli import options
from sketchlearn.cli.info import show_written
from sketchlearn.cli.output import show

if TYPE_CHECKING:
    from sketchlearn.sketching.plain import PlainSketch


@click.command()
@options.data
@options.output("Where to write the sketch.")
@options.columns
@options.exclude
@options.categories
@click.option("--like", metavar="SKETCH", help="Reuse this sketch's plan, so that they merge.")
@options.size
@options.cells
@options.seed
@options.weights
@options.by
@click.option(
    "--missing",
    type=click.Choice(["keep", "drop"]),
    help="Whether to keep the rows that lack a number. Default: keep.",
)
@click.option(
    "--every",
    type=click.Choice(["day", "week", "month"]),
    help="Write a sketch for each period, into the folder of -o.",
)
@click.option("--on", metavar="COLUMN", help="The dates that --every goes by.")
@options.threads
@click.option("--device", type=click.Choice(["cpu", "cuda"]), help="Default: cpu.")
@click.option("--scheduler", metavar="ADDRESS", help="Spread the files over this Dask cluster.")
@click.option(
    "--bounds", metavar="FILE", help="Public ranges and levels; see `sketchlearn bounds`."
)
@click.option("--epsilon", type=float, metavar="E", help="Make the sketch private. Needs --bounds.")
@click.option(
    "--delta", type=float, default=0.0, metavar="D", help="Allows far less noise. Try 1e-6."
)
@click.option("--groups", callback=options.names, metavar="A,B", help="The public values of --by.")
@click.option("--unit", metavar="COLUMN", help="Protect each person, whom this column identifies.")
@click.option("--max-rows", type=int, metavar="N", help="The rows of each person that are used.")
@options.text_layout
@options.as_json
def sketch(
    data: tuple[str, ...],
    output: str,
    seed: int,
    weights: str | None,
    threads: int | None,
    every: Literal["day", "week", "month"] | None,
    on: str | None,
    as_json: bool,
    **rest: Any,
) -> None:
    """Read a table once, and write its sketch.

    DATA is a Parquet, CSV, TSV, JSON Lines, Excel or .npy file, a Delta table, a folder, a glob,
    the URL of any of these, or - for standard input. Text may be compressed.
    """
    from sketchlearn.base.files import check_output
    from sketchlearn.execution.request import Request

    options.keep_pandas_out()

    if (every is None) != (on is None):
        raise InputError("--every and --on COLUMN go together")
    own = [path for path in (rest["like"], rest["bounds"]) if path]
    settings = {"random_state": seed, "sample_weight": weights, "n_jobs": threads, **rest}
    if every and on:
        _check_folder(Path(output))
        if not own and (earlier := sorted(Path(output).glob("*.sketch"))):
            settings["like"] = str(earlier[-1])  # so that the series keeps one plan
        request = Request.of(data, skip_identifiers=True, **settings)
        _write_periods(request.by_period(on, every), Path(output), as_json)
        return
    check_output(output, own)
    result = Request.of(
        data,
        skip_identifiers=True,
        on_open=lambda table: check_output(output, table.inputs),
        **settings,
    ).sketch()
    result.save(output)
    show_written(result, output, as_json)


def _check_folder(folder: Path) -> None:
    from sketchlearn.base.files import check_output

    if folder.exists() and not folder.is_dir():
        raise InputError(f"with --every, the output is a folder, and {folder} is a file")
    check_output(folder / "any.sketch" if folder.exists() else folder)


def _write_periods(sketches: "Mapping[str, PlainSketch]", folder: Path, as_json: bool) -> None:
    """A folder keeps one plan, and a period that it has is replaced only by the same rows."""
    paths = {name: folder / f"{name}.sketch" for name in sketches}
    others = sorted(set(folder.glob("*.sketch")) - set(paths.values()))
    if others and sketches:
        earlier, plan = options.open_sketch(str(others[-1])), next(iter(sketches.values())).plan
        if why := earlier.plan.difference(plan):
            raise InputError(f"{others[-1]} has another plan: {why}; write to another folder")
    for name, path in paths.items():
        if (
            path.exists()
            and getattr(options.open_sketch(str(path)), "inputs", None) != sketches[name].inputs
        ):
            raise InputError(
                f"{path} holds other rows; remove it, or write to another folder and merge"
            )
    folder.mkdir(exist_ok=True)
    for name, path in paths.items():
        sketches[name].save(path)
    rows = {name: sketch.n_rows for name, sketch in sketches.items()}
    span = f", from {min(rows)} to {max(rows)}" if rows else ""
    line = f"{folder}: {counted(sum(rows.values()), 'row')} in {counted(len(rows), 'period')}{span}"
    show(as_json, {"output": str(folder), "rows": sum(rows.values()), "periods": rows}, [line])
