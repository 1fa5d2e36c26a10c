"""`sketchlearn fit`: one subcommand for each kind of model."""

import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import click

from sketchlearn.base import limits
from sketchlearn.base.display import by_reason
from sketchlearn.base.errors import InputError
from sketchlearn.cli import options, predictors, source, tables
from sketchlearn.cli.output import say, show
from sketchlearn.models import kinds

if TYPE_CHECKING:
    import numpy as np

    from sketchlearn.decoding.subset import Subset
    from sketchlearn.models.model import Model
    from sketchlearn.models.verdict.verdict import Verdict
    from sketchlearn.sketching.planning.anchors import CellChoice
    from sketchlearn.sketching.sketch import Sketch


def _counts(_context: Any, _option: Any, text: str) -> range:
    found = re.fullmatch(r"([0-9]{1,18})(?:\.\.([0-9]{1,18}))?", text)
    if not found:
        raise InputError(f"-k takes a number, or a range such as 2..20, not {text!r}")
    first = limits.check_count(int(found[1]), "K", limits.COMPONENTS)
    last = limits.check_count(int(found[2] or first), "K", limits.COMPONENTS, least=first)
    return range(first, last + 1)


_common = options.together(
    options.output("Where to write the model. Without it, the model is only printed.", False),
    options.columns,
    options.exclude,
    options.group,
    options.seed,
    options.force,
    options.as_json,
    source.arguments,
)
# The other options are those of `sketchlearn sketch`, and say how a table is to be read.
_OF_A_FIT = {"paths", "output", "columns", "exclude", "group", "seed", "force", "as_json"}
_clusters = click.option(
    "-k",
    "counts",
    required=True,
    callback=_counts,
    metavar="K",
    help="A number, or a range such as 2..20.",
)
_decoder = click.option(
    "--decoder", type=click.Choice(kinds.DECODERS), default="density", help="Default: density."
)
_standardize = click.option("--standardize", is_flag=True, help="Work in z-scores.")


@dataclass(frozen=True)
class Job:
    """What every fit shares: some columns of a sketch in, and a model out if its verdict allows."""

    sketch: "Sketch"
    subset: "Subset"
    target: str | None
    rng: "np.random.Generator"
    output: str | None
    force: bool
    as_json: bool

    @classmethod
    def of(
        cls,
        given: dict[str, Any],
        *,
        target: str | None = None,
        numbers_only: bool = True,
        groups_are_target: bool = False,
        cells: "CellChoice | None" = None,
    ) -> "Job":
        """`given` holds the options that every fit has. The rest says what this model needs."""
        from sketchlearn.base.threads import at_most
        from sketchlearn.decoding.subset import Subset, find_columns
        from sketchlearn.models.clustering.choosing import fitting_rng

        click.get_current_context().with_resource(at_most(given["threads"]))
        columns, exclude, output, seed = (
            given[n] for n in ("columns", "exclude", "output", "seed")
        )
        data = source.FitInput(
            given["paths"], {n: v for n, v in given.items() if n not in _OF_A_FIT}
        )
        if data.is_table:
            # The columns are chosen as the table is read, so that the others cost nothing.
            also = [target] if target and target != given["by"] else []
            wanted = columns and list(dict.fromkeys([*columns, *also]))
            sketch, exclude = data.sketch(output, wanted, exclude, seed, cells), []
        else:
            sketch = data.load(output)
        sketch = sketch if given["group"] is None else sketch.group(given["group"])
        if groups_are_target and target == sketch.by:
            target = None
        target = target and find_columns(sketch, [target])[0]
        if not columns:
            exclude = [
                *exclude,
                *_note_left_out(sketch, numbers_only, exclude, target, data.is_table),
            ]
        subset = Subset.of(sketch, columns, exclude, numbers_only)
        if target and target not in subset.schema.names:
            subset = subset.select([*subset.schema.names, target])
        rng = fitting_rng(seed)
        return cls(sketch, subset, target, rng, output, given["force"], given["as_json"])

    def finish(
        self, model: "Model", lines: Sequence[str], more: dict[str, Any] | None = None
    ) -> None:
        from sketchlearn.models.model_file import document, save_model

        if self.output:
            check_verdict(model.verdict, self.force, "no model was written")
            save_model(model, self.output)
        result = document(model) | (more or {}) if self.as_json else {}
        show(self.as_json, result, [*lines, "", *model.verdict.lines()])

    def cluster(self, choose: Callable[..., Any], counts: range, **settings: Any) -> None:
        """Fit each K to one decoding, and finish with the one that the table suggests."""
        from sketchlearn.base.progress import progress_bar
        from sketchlearn.models.clustering.segments import distinctive_levels

        with progress_bar("Fitting") as advance:
            found = choose(self.subset, counts, self.rng, advance=advance, **settings)
        model = found.model
        if message := found.shortfall:
            say(f"note: {message}")
        levels = distinctive_levels(self.sketch, model, len(model.weights), self.rng)
        lines = tables.clusters(self.sketch, model, model.weights, model.centers)
        more: dict[str, Any] = {"distinctive_levels": [list(map(asdict, own)) for own in levels]}
        if len(counts) > 1:
            lines = [*tables.choices(found.table(), found.best), "", *lines]
            more |= {"k": found.count, "choices": found.table()}
        self.finish(model, [*lines, *tables.distinctive(levels)], more)


def _note_left_out(
    sketch: "Sketch", numbers_only: bool, exclude: list[str], target: str | None, told: bool
) -> list[str]:
    """Say which columns the model will not use by default, and return them.

    The user has just been `told` what a table's sketch left out, but not what a file's did.
    """
    from sketchlearn.decoding.subset import empty_numbers, unused_columns
    from sketchlearn.tables.schema import IDENTIFIER

    sketch.check_has_rows()
    reasons = unused_columns(sketch, numbers_only, exclude)
    if not told:
        reasons |= {name: why for name, why in sketch.left_out.items() if why == IDENTIFIER}
    reasons |= {n: "missing in every row" for n in empty_numbers(sketch) if n not in exclude}
    reasons.pop(target or "", None)
    for text in by_reason(reasons):
        say(f"note: left out {text}")
    return list(reasons)


def check_verdict(verdict: "Verdict", force: bool, outcome: str) -> None:
    if not verdict.good and not force:
        raise InputError(f"{outcome}, as the verdict is {verdict}; --force writes it anyway")


@click.group()
def fit() -> None:
    """Learn a model from a sketch, or from a table, which is sketched on the way."""


@fit.command()
@_clusters
@_decoder
@_standardize
@_common
def kmeans(counts: range, decoder: str, standardize: bool, **common: Any) -> None:
    """K-means on the numbers, or on any numbers, dates and categories that --columns names.

    The centres are in the table's units, with or without --standardize.
    """
    from sketchlearn.sketching.planning.anchors import CellChoice

    job = Job.of(common, cells=CellChoice(clusters=counts[-1], standardize=standardize))
    from sketchlearn.models.clustering.choosing import choose_kmeans

    job.cluster(choose_kmeans, counts, standardize=standardize, decoder=decoder)


@fit.command()
@_clusters
@_decoder
@click.option("--covariance", type=click.Choice(kinds.COVARIANCE_TYPES), default="full")
@click.option(
    "--reg-covar",
    type=float,
    metavar="VARIANCE",
    help="Added to every variance. Default: a millionth of each column's own.",
)
@_common
def gmm(
    counts: range, decoder: str, covariance: str, reg_covar: float | None, **common: Any
) -> None:
    """A mixture of Gaussians. Missing cells are left out of the likelihood."""
    from sketchlearn.sketching.planning.anchors import CellChoice

    job = Job.of(common, cells=CellChoice.for_mixture(counts[-1], covariance))
    from sketchlearn.models.clustering.choosing import choose_mixture

    job.cluster(choose_mixture, counts, kind=covariance, reg_covar=reg_covar, decoder=decoder)


@fit.command()
@click.option("-k", "count", type=int, metavar="K", help="Components to keep. Default: all.")
@_standardize
@_common
def pca(count: int | None, standardize: bool, **common: Any) -> None:
    """Principal components."""
    job = Job.of(common)
    from sketchlearn.models.pca import fit_pca

    model = fit_pca(job.subset, count, standardize, job.rng)
    job.finish(model, tables.components(model))


@fit.command()
@click.option("--target", metavar="COLUMN", help="The column to predict. Default: that of --by.")
@click.option(
    "-k", "count", type=click.IntRange(1, limits.COMPONENTS), help="Gaussians for each class."
)
@click.option(
    "--kind",
    type=click.Choice(kinds.CLASSIFIERS),
    default="auto",
    help="Default: the blend, unless an input has many levels that only trees can tell apart.",
)
@_common
def classifier(target: str | None, kind: str, count: int | None, **common: Any) -> None:
    """Predict a category, or a number with few values, from the other columns."""
    job = Job.of(common, target=target, numbers_only=False, groups_are_target=True)
    from sketchlearn.synthesis.boosting import fit_classifier_of_kind

    model = fit_classifier_of_kind(job.subset, job.target, kind, count, job.rng)
    job.finish(model, predictors.classifier(model, job.sketch))


@fit.command()
@click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@click.option("--kind", type=click.Choice(kinds.REGRESSIONS), default="linear")
@click.option("--alpha", type=float, default=0.0, help="The ridge penalty of a linear model.")
@_common
def regression(target: str, kind: str, alpha: float, **common: Any) -> None:
    """Predict one column from the others."""
    numbers_only = kind not in kinds.OF_EVERY_COLUMN
    job = Job.of(common, target=target, numbers_only=numbers_only)
    from sketchlearn.synthesis.boosting import fit_regression_of_kind

    model = fit_regression_of_kind(job.subset, str(job.target), kind, alpha, job.rng)
    if numbers_only and not common["columns"] and not job.sketch.plan.schema.is_numeric:
        say("note: --columns can name categories, and --kind trees or additive uses every column")
    job.finish(model, predictors.regression(model, job.sketch))
