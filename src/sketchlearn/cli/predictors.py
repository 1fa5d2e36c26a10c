"""What a classifier or a regression has learned, in words and figures."""

from typing import TYPE_CHECKING, Any

from sketchlearn.base.display import number, share, shortened
from sketchlearn.cli.output import table

if TYPE_CHECKING:
    from sketchlearn.models.prediction.additive import AdditiveModel
    from sketchlearn.models.prediction.blended_classifier import BlendedClassifier
    from sketchlearn.models.prediction.terms import Term
    from sketchlearn.sketching.sketch import Sketch

SHOWN_COLUMNS, SHOWN_BINS, SHOWN_CLASSES = 8, 6, 6  # so that a summary fits on one screen
PART_NAMES = {
    "linear": "straight lines",
    "additive": "effects by range or level",
    "mixture": "Gaussian mixtures",
}


def classifier(model: Any, sketch: "Sketch") -> list[str]:
    lines = table(["class", "share"], zip(model.classes, map(share, model.priors), strict=True))
    if model.kind == "trees classifier":
        return [*lines, "", *_trees(model)]
    parts = {PART_NAMES[name]: weight for name, weight in model.blend.items()}
    parts["the classes' shares alone"] = 1 - sum(parts.values())
    shown_parts = (f"{name} {weight:.0%}" for name, weight in parts.items() if weight >= 0.005)
    lines += ["", f"The model is a blend of: {', '.join(shown_parts)}"]
    if model.mixtures:
        lines.append("The effects below leave out what the mixtures add.")
    if len(model.classes) == 2:
        effect, contrasts = f"the log-odds of {shortened(model.classes[1])}", [[-1.0], [1.0]]
        return lines + _effects(model, sketch, effect, ["effect"], contrasts)
    shown = sorted((-model.priors).argsort()[:SHOWN_CLASSES])
    contrasts = [[float(k == j) for j in shown] for k in range(len(model.classes))]
    names = [shortened(model.classes[k], 12) for k in shown]
    return lines + _effects(model, sketch, "each class's log-odds", names, contrasts)


def regression(model: Any, sketch: "Sketch") -> list[str]:
    if model.kind == "mixture regression":
        return [f"{model.target}, from a mixture of {len(model.mixture.weights)} linear models"]
    if model.kind == "trees regression":
        return _trees(model)
    if model.kind == "linear regression":
        terms = model.terms()
        header = ["column", "coefficient", *["standard error"] * (model.errors is not None)]
        rows = (
            [own["name"], number(own["coefficient"]), number(own["standard_error"] or 0)]
            for own in terms
        )
        lines = table(header, (own[: len(header)] for own in rows))
        return [*lines, "", f"R² for {model.target}: {model.r2:.4f}"]
    if not model.slopes.any() or any(own.effects.any() for own in model.terms.values()):
        centre = model.intercept + model.slopes @ model.inputs.means[: len(model.slopes)]
        start = f"{model.target} is {number(centre)}, plus one effect from each column"
        return [start, *_effects(model, sketch, model.target, ["effect"], [[1.0]])]
    slopes = [("(intercept)", model.intercept), *zip(model.columns, model.slopes, strict=True)]
    lines = table(["column", "coefficient"], [[name, number(value)] for name, value in slopes])
    return [*lines, "", "Effects by range or level do no better than these straight lines."]


def _trees(model: Any) -> list[str]:
    uses = zip(model.inputs.schema.by_kind, model.trees.uses(model.inputs.width), strict=True)
    rows = [[name, share(own)] for name, own in sorted(uses, key=lambda own: -own[1]) if own]
    lines = table(["column", "share of the splits"], rows, 2 * SHOWN_COLUMNS)
    return [f"The model is {len(model.trees.roots):,} boosted trees.", *lines]


def _effects(
    model: "AdditiveModel | BlendedClassifier",
    sketch: "Sketch",
    effect: str,
    names: list[str],
    contrasts: list[list[float]],
) -> list[str]:
    """The strongest columns. A straight line is shown as part of its column's effects."""
    from dataclasses import replace

    import numpy as np

    slopes = dict(zip(model.columns, model.slopes, strict=True))
    blocks: list[tuple[float, list[list[Any]]]] = []
    for name in model.inputs.schema.names:
        column: Any = sketch.profile[name]
        slope = np.atleast_1d(slopes.get(name, np.zeros(len(contrasts)))) @ contrasts
        if term := model.terms.get(name):
            effects = term.effects @ contrasts
            if name in slopes:
                effects[:-1] += np.outer(term.centres - column.mean, slope)
            term, levels = replace(term, effects=effects), model.inputs.levels.get(name)
            bins = _ranges(term, column) if levels is None else _levels(term, [*levels])
            strength = term.strength
        else:
            bins = [(f"each {number(column.deviation)} more", 1.0, slope * column.deviation)]
            strength = float(np.sqrt(np.mean(bins[0][2] ** 2)))
        blocks.append((strength, [[name, label, weight, own] for label, weight, own in bins]))
    blocks = sorted((block for block in blocks if block[0] > 0), key=lambda block: -block[0])
    if not blocks:
        return []
    rows: list[list[str]] = []
    for strength, own in blocks[:SHOWN_COLUMNS]:
        rows.append([f"{own[0][0]} (±{number(strength, blocks[0][0])})", "", *[""] * len(names)])
        for _, label, weight, values in own:
            signed = ["+" * bool(x > 0) + number(x, blocks[0][0]) for x in values]
            rows.append([f"  {label}", share(weight), *signed])
    lines = ["", f"Effects on {effect}, strongest column first:"]
    lines += table(["", "rows", *names], rows, most=len(rows))
    more = len(blocks) - SHOWN_COLUMNS
    return lines + [f"… and {more:,} weaker; --json gives every column and bin"] * (more > 0)


def _levels(term: "Term", levels: list[str | None]) -> list[tuple[str, float, Any]]:
    """Those that move the most rows the furthest, from the highest effect down."""
    labels = [*("(missing)" if k is None else shortened(k) for k in levels), "(other)"]
    weighty = (-term.shares * (term.effects**2).sum(axis=1)).argsort()[:SHOWN_BINS]
    shown = sorted((k for k in weighty if term.shares[k]), key=lambda k: -term.effects[k, 0])
    return [(labels[k], term.shares[k], term.effects[k]) for k in shown]


def _ranges(term: "Term", column: Any) -> list[tuple[str, float, Any]]:
    """Neighbouring ranges are merged, the most alike first, until few are left."""
    import numpy as np

    edges, shares, effects = list(term.edges), list(term.shares[:-1]), list(term.effects[:-1])
    while len(shares) > SHOWN_BINS:
        a, b = np.array(shares[:-1]), np.array(shares[1:])
        k = int(np.argmin(a * b / (a + b) * (np.diff(effects, axis=0) ** 2).sum(axis=1)))
        effects[k : k + 2] = [(a[k] * effects[k] + b[k] * effects[k + 1]) / (a[k] + b[k])]
        shares[k : k + 2] = [a[k] + b[k]]
        del edges[k]
    texts = [column.text(edge) for edge in edges]
    labels = [f"under {texts[0]}", *(f"from {text}" for text in texts)] if texts else ["present"]
    missing = [("(missing)", term.shares[-1], term.effects[-1])] if term.shares[-1] else []
    return [*zip(labels, shares, effects, strict=True), *missing]
