"""`sketchlearn report`."""

from typing import TYPE_CHECKING

import click

from sketchlearn.base import limits
from sketchlearn.base.errors import listing, need
from sketchlearn.base.files import check_output
from sketchlearn.cli import options, predictors, tables
from sketchlearn.cli.output import plain, show

if TYPE_CHECKING:
    from sketchlearn.models.model import Model
    from sketchlearn.sketching.sketch import Sketch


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
@click.option(
    "--model", "model_path", metavar="MODEL", help="Describe this model, not new clusters."
)
@options.group
@options.seed
@options.as_json
def report(
    path: str,
    other: str | None,
    output: str,
    count: int | None,
    model_path: str | None,
    group: str | None,
    seed: int,
    as_json: bool,
) -> None:
    """Write one offline page about a sketch and, given OTHER, about what changed in that one."""
    from sketchlearn.models.model_file import load_model

    check_output(output, filter(None, [path, other, model_path]))
    sketches = [options.open_sketch(name, group) for name in filter(None, [path, other])]
    model = load_model(model_path) if model_path else None
    pages = need("sketchlearn.report", "plot", "a report")
    survey = pages.Survey.of(*sketches, n_clusters=count, model=model, random_state=seed)
    lines = list(map(plain, _printed(model, sketches[0]))) if model else []
    pages.write(survey, output, click.format_filename(path, shorten=True), model_text=lines)
    result = {"output": output, "k": len(survey.clusters.weights) if survey.has_clusters else None}
    result |= survey.model.verdict.fields() if survey.model else {}
    show(as_json, result, [f"{output}: open it in a browser"])


def _printed(model: "Model", sketch: "Sketch") -> list[str]:
    """What `fit` prints for a model that has no clusters."""
    if model.kind == "pca":
        return tables.components(model)
    if model.kind in ("blended classifier", "trees classifier"):
        return predictors.classifier(model, sketch)
    if "regression" in model.kind:
        return predictors.regression(model, sketch)
    return [f"It uses {listing(model.inputs.schema.names, 100)}."]
