"""`sketchlearn report`."""

import click

from sketchlearn import limits
from sketchlearn.cli import options
from sketchlearn.cli.output import show
from sketchlearn.errors import need
from sketchlearn.files import check_output


@click.command(short_help="Write one offline page about a sketch.")
@options.sketch_file
@click.argument("other", required=False)
@options.output("An HTML file.")
@click.option(
    "-k",
    "count",
    type=click.IntRange(1, limits.COMPONENTS),
    metavar="K",
    help="Clusters to show. Default: the best of 2 to 10.",
)
@options.group
@options.seed
@options.as_json
def report(
    path: str,
    other: str | None,
    output: str,
    count: int | None,
    group: str | None,
    seed: int,
    as_json: bool,
) -> None:
    """Write one offline page about a sketch and, given OTHER, about what changed in that one."""
    check_output(output, filter(None, [path, other]))
    sketches = [options.load_sketch(name, group) for name in filter(None, [path, other])]
    pages = need("sketchlearn.report", "plot", "a report")
    survey = pages.Survey.of(*sketches, n_clusters=count, random_state=seed)
    pages.write(survey, output, title=click.format_filename(path, shorten=True))
    result = {"output": output, "k": len(survey.model.centers), **survey.model.verdict.fields()}
    show(as_json, result, [f"{output}: open it in a browser"])
