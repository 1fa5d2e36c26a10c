"""Fit a classifier's parts to one decoding of a sketch, and weigh them on another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.base.threads import serial_blas
from sketchlearn.decoding.density.density import affordable_components, decode_density
from sketchlearn.decoding.source import REPLICATES, RowSource
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.prediction.additive import present_rows
from sketchlearn.models.prediction.blended_classifier import PARTS, BlendedClassifier, log_ratios
from sketchlearn.models.prediction.class_mixtures import (
    ClassMixtures,
    fit_class_mixtures,
    group_classes,
    natural_order,
)
from sketchlearn.models.prediction.labelled_rows import (
    GroupSources,
    Labelled,
    by_target,
    target_source,
)
from sketchlearn.models.prediction.shrinkage import GroupedDesign, logistic, with_effects
from sketchlearn.models.prediction.stacking import Scores, measure_blend, rests_on, stacking_weights
from sketchlearn.models.prediction.terms import additive_inputs, blank_terms, columns_of
from sketchlearn.models.verdict.fits import ClassMixturesFit, Fit
from sketchlearn.models.verdict.table import judge
from sketchlearn.sketching.column_profiles import CategoryProfile
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.moments import Moments

MOST_GAUSSIANS = 24  # for one class by default, which bounds the time to decode it
FEW_CLASSES = 30  # past which each gets fewer, since every row is held against every Gaussian
# These are ridge penalties on the parts' stacking weights, in log-loss for each squared weight.
# A mixture fitted to few rows can be confidently wrong, which decoded rows do not show. Its penalty
# grows with its optimism (how much it overrates its own rows' log-density), up to a limit.
OPTIMISM_PENALTY, MOST_OPTIMISM = 0.03, 10.0
# Without pair tables, the mixtures are scored on rows drawn from themselves, which flatters them.
# Their penalty then also grows with the disagreement between the two decodings.
DISAGREEMENT_PENALTY = 10.0
# Decoded rows repeat the sampling noise of the real ones, which flatters the additive and mixture
# parts. Both get this penalty, times the number of columns over the number of rows.
NONLINEAR_PENALTY = 16.0
# Rows decoded from pair tables lack interactions of three or more columns, and so underrate the
# mixtures. The odds of their weight are raised by half at this many rows, and doubled in the limit.
MANY_ROWS = 5_000


def fit_classifier(
    subset: Subset, target: str | None, components: int | None, rng: np.random.Generator
) -> BlendedClassifier:
    """Predict the column `target` or else the groups, whose mixtures have so many `components`."""
    if target is not None and components:
        raise InputError("only the groups of a sketch made with --by have Gaussians to count")
    with serial_blas():
        if target is None:
            return _of_groups(subset, components, rng)
        return _of_column(subset, target, rng)


def _of_column(subset: Subset, target: str, rng: np.random.Generator) -> BlendedClassifier:
    if not (names := [name for name in subset.schema.names if name != target]):
        raise InputError("a classifier needs at least one column beside the target")
    subset, (sketch,) = subset.select(names), subset.sketches
    if not all(map(sketch.profile.is_paired, [target, *names])):
        raise InputError(
            f"this sketch has no pair tables for all of these columns; make it with --by {target}"
        )
    of_bin = _classes_by_bin(sketch, target)
    classes = sorted(of_bin.values(), key=natural_order)
    places = np.zeros(max(of_bin) + 1, int)
    places[list(of_bin)] = [classes.index(name) for name in of_bin.values()]

    source = target_source(subset, target, rng)
    drawn = [by_target(source, replicate, rng) for replicate in REPLICATES]
    decodings = [replace(own, labels=places[own.labels]) for own in drawn]
    return _blended(subset, source, classes, decodings, present_rows(subset, target))


def _classes_by_bin(sketch: Sketch, target: str) -> dict[int, str]:
    column, pairs = sketch.profile[target], sketch.profile.pairs_of(target)
    if not column.present:
        raise InputError(f"{target} is missing in every row")
    if isinstance(column, CategoryProfile):
        distinct = len(column.others(pairs.binning[column.name])) <= 1
    else:
        bins = [own for own in sketch.profile.bin_histograms(target) if len(own.counts)]
        distinct = all(own.lows[0] == own.highs[-1] for own in bins)
    if not distinct:
        raise InputError(
            f"{target} has more values than the pair tables tell apart; make the sketch with "
            f"--by {target}, or fit a regression if it is a quantity"
        )
    labels, used = column.bin_labels(pairs), np.flatnonzero(pairs.margin(target)[:-1]).tolist()
    is_boolean = column.kind == "number" and column.column.form == "boolean"
    return {k: str(bool(labels[k]) if is_boolean else labels[k]) for k in used}


def _of_groups(
    subset: Subset, components: int | None, rng: np.random.Generator
) -> BlendedClassifier:
    classes, schema = group_classes(subset), subset.schema
    unpaired = subset.select([name for name in schema.names if name not in subset.paired])
    unpaired.numbers_only("without pair tables, a classifier")
    groups = [subset.group(name) for name in classes]
    sizes = [components or 1] * len(groups)
    if schema.numbers and not components:
        most = int(np.clip(MOST_GAUSSIANS * (FEW_CLASSES / len(groups)) ** 2, 2, MOST_GAUSSIANS))
        sizes = [affordable_components(group, most) for group in groups]
    drawn = GroupSources(groups, sizes, rng)
    mixtures = mixtures_fit = None
    if schema.numbers:
        numbers = subset.select(schema.numbers)
        densities = [
            source.density or decode_density(numbers.group(name), size, rng)
            for name, source, size in zip(classes, drawn.sources, sizes, strict=True)
        ]
        mixtures, mixtures_fit = fit_class_mixtures(numbers, densities, rng)
        # A very wide table has no covariance to draw rows from.
        if numbers.moments.directions is not None:
            return _mixtures_alone(subset, mixtures, mixtures_fit)
    decodings = [drawn.draw(replicate, rng) for replicate in REPLICATES]
    rows = sum(group.effective_rows for group in groups)
    return _blended(subset, drawn.sources[0], classes, decodings, rows, mixtures, mixtures_fit)


def _mixtures_alone(
    subset: Subset, mixtures: ClassMixtures, fit: ClassMixturesFit
) -> BlendedClassifier:
    priors, blend = mixtures.priors, dict.fromkeys(PARTS, 0.0) | {"mixture": 1.0}
    slopes = np.zeros((len(mixtures.columns), len(priors)))
    inputs, verdict = additive_inputs(subset), judge(replace(fit, decisive=False))
    return BlendedClassifier(
        inputs, verdict, mixtures.classes, priors, blend, np.log(priors), slopes, {}, mixtures
    )


def _blended(
    subset: Subset,
    source: RowSource,
    classes: Sequence[str],
    decodings: Sequence[Labelled],
    count: float,
    mixtures: ClassMixtures | None = None,
    mixtures_fit: ClassMixturesFit | None = None,
) -> BlendedClassifier:
    """`count` is the number of real rows, which sets how much the decoded ones are believed."""
    inputs, (first, second) = additive_inputs(subset), decodings
    priors = np.bincount(first.labels, first.shares)
    terms = blank_terms(subset, inputs, first.rows)
    parts: dict[str, Scores] = {}
    offsets: dict[str, Array] = {}  # each part's own intercepts, less the log of the priors
    penalties = dict.fromkeys(PARTS, 0.0)
    effects = np.zeros((sum(len(term.shares) for term in terms.values()), len(classes)))
    slopes = np.zeros((len(inputs.schema.numbers), len(classes)))

    def add_part(name: str, own: GroupedDesign, other: GroupedDesign) -> Array:
        """Fit a logistic model to the first decoding, score both, and give its coefficients."""
        fit = logistic(own, first.labels, count * first.shares)
        scores = [d.matrix @ fit.coefficients + fit.intercepts for d in (own, other)]
        scores.append(fit.held_out(scores[1], second.labels))
        parts[name] = Scores(*(x - np.log(priors) for x in scores))
        offsets[name] = fit.intercepts - np.log(priors)
        return fit.coefficients

    if terms and len(classes) > 1:
        designs = (GroupedDesign.of_terms(terms, inputs, d.rows) for d in decodings)
        effects = add_part("additive", *designs)
    if mixtures and first.values is not None and len(classes) > 1:
        centre = first.shares @ first.values
        spread = np.sqrt(first.shares @ (first.values - centre) ** 2)
        spread = np.where(spread > 1e-12 * np.abs(centre), spread, np.inf)  # no slope if constant
        designs = (GroupedDesign.of_numbers((d.values - centre) / spread) for d in decodings)
        slopes = add_part("linear", *designs) / spread[:, None]
        offsets["linear"] -= centre @ slopes
        parts["mixture"] = _mixture_part(mixtures, subset.moments, first, second, count)
        penalties["additive"] = penalties["mixture"] = NONLINEAR_PENALTY * len(slopes) / count
        optimism = float(priors @ _optimism(mixtures, count))
        penalties["mixture"] += OPTIMISM_PENALTY * min(optimism, MOST_OPTIMISM)
        if mixtures_fit and not terms:
            penalties["mixture"] += DISAGREEMENT_PENALTY * max(mixtures_fit.disagreement or 0, 0)

    mixture_odds = 1 + count / (count + MANY_ROWS) if terms else 1
    blend, intercepts = stacking_weights(parts, second, priors, penalties, mixture_odds)
    blended = Scores(*(np.tile(intercepts, (len(d.labels), 1)) for d in (first, second, second)))
    for name, part in parts.items():
        blended = Scores(*(a + blend[name] * b for a, b in zip(blended, part, strict=True)))

    columns = columns_of(inputs, second.rows)
    fit, quality = measure_blend(subset, source, terms, columns, blended, first, second, count)
    fits: list[Fit] = [fit]
    decisive = "mixture" in parts and rests_on(blended, parts["mixture"], blend["mixture"], second)
    if mixtures_fit and (decisive or not terms):
        fits.append(replace(mixtures_fit, decisive=decisive))
    return BlendedClassifier(
        inputs,
        judge(*fits, quality=quality),
        tuple(classes),
        priors,
        blend,
        intercepts + sum(blend[name] * offset for name, offset in offsets.items()),
        blend["linear"] * slopes,
        with_effects(terms, blend["additive"] * effects) if terms else {},
        mixtures if blend["mixture"] or not terms else None,
    )


def _optimism(mixtures: ClassMixtures, count: float) -> Array:
    """A class's log-density is too high at its own rows, by its parameters over their number."""
    width = mixtures.directions.shape[1]
    gaussians = np.array([len(mixture.weights) for mixture in mixtures.mixtures]) / 2  # replicates
    return np.maximum(gaussians, 1) * width * (width + 3) / 2 / (count * mixtures.priors)


def _mixture_part(
    mixtures: ClassMixtures, moments: Moments, first: Labelled, second: Labelled, count: float
) -> Scores:
    """For the held-out scores, each row's own class gives up its optimism."""
    densities = []
    for decoded in (first, second):
        assert decoded.values is not None
        values = np.where(moments.whole, decoded.values.round(), decoded.values)
        densities.append(mixtures.log_densities(values.clip(moments.low, moments.high)))
    optimism, priors = _optimism(mixtures, count), mixtures.priors
    densities.append(densities[1] - optimism * (second.labels[:, None] == np.arange(len(priors))))
    return Scores(*(log_ratios(own, priors) for own in densities))
