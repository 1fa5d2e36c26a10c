"""`sketchlearn merge`, `subtract` and `convert`."""

import os

import click

from sketchlearn.base.errors import InputError, listing
from sketchlearn.base.files import check_output, updating
from sketchlearn.cli import options
from sketchlearn.cli.info import show_written


@click.command()
@click.argument("paths", metavar="SKETCH...", nargs=-1, required=True)
@options.output("Where to write the total. It may be the first sketch, to keep a running total.")
@click.option("--allow-repeats", is_flag=True, help="Add sketches even if their rows are the same.")
@options.disjoint
@options.as_json
def merge(
    paths: tuple[str, ...], output: str, allow_repeats: bool, disjoint: bool, as_json: bool
) -> None:
    """Add sketches that share a plan."""
    check_output(output, paths[1:])
    with updating(output, paths[0]):
        total = options.open_sketch(paths[0])
        for path in paths[1:]:
            sketch = options.open_sketch(path)
            try:
                total = total.merge(sketch, allow_repeats=allow_repeats, disjoint=disjoint)
            except InputError as error:
                raise InputError(f"{path}: {error}") from None
        total.save(output)
    show_written(total, output, as_json)


@click.command()
@click.argument("whole")
@click.argument("part")
@options.output("Where to write the rest. It may be WHOLE, to keep a running total.")
@click.option(
    "--partial", is_flag=True, help="PART is only some rows of an input that WHOLE was made from."
)
@options.as_json
def subtract(whole: str, part: str, output: str, partial: bool, as_json: bool) -> None:
    """Take the rows of the sketch PART out of the sketch WHOLE."""
    check_output(output, [part])
    with updating(output, whole):
        rest = options.open_sketch(whole).subtract(options.open_sketch(part), partial=partial)
        rest.save(output)
    show_written(rest, output, as_json)


@click.command(short_help="Move a sketch to another's plan.")
@click.argument("path", metavar="SKETCH")
@click.option("--like", metavar="SKETCH", required=True, help="The sketch whose plan to take.")
@options.output("Where to write the result. It may be SKETCH, to keep a running total.")
@options.as_json
def convert(path: str, like: str, output: str, as_json: bool) -> None:
    """Move SKETCH to the plan of another, so that the two can be merged.

    Rows, missing cells, levels, means and covariances stay exact. The rest is estimated.
    """
    from sketchlearn.conversion.converting import convert, lost_columns

    check_output(output, [like])
    with updating(output, path):
        sketch, other = options.open_sketch(path), options.open_sketch(like)
        in_place = os.path.exists(output) and os.path.samefile(path, output)
        if in_place and (lost := lost_columns(sketch, other)):
            raise InputError(
                f"{like} lacks {listing(lost)}, which {path} would lose for good; make it with "
                "that among its --columns, or write to another file"
            )
        result = convert(sketch, like=other)
        result.save(output)
    show_written(result, output, as_json)
