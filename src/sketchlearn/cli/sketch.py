"""`sketchlearn sketch`."""

from pathlib import Path
from typing import Any, Literal

import click

from sketchlearn.base.errors import InputError
from sketchlearn.cli import options
from sketchlearn.cli.info import show_written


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
@click.option("--add", is_flag=True, help="With --every, add late rows to the periods that exist.")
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
    add: bool,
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

    if (every is None) != (on is None) or (add and not every):
        raise InputError("--every and --on COLUMN go together, and --add needs them")
    own = [path for path in (rest["like"], rest["bounds"]) if path]
    settings = {"random_state": seed, "sample_weight": weights, "n_jobs": threads, **rest}
    if every and on:
        from sketchlearn.cli.periods import write_periods

        def sketcher(like: Path | None) -> Any:
            chosen = settings | ({"like": like, "bounds": None} if like else {})
            return Request.of(data, skip_identifiers=True, **chosen).by_period(on, every)

        write_periods(Path(output), sketcher, bool(own), add, as_json)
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
